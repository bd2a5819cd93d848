use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use super::*;
use crate::Service;

fn open(folder: &tempfile::TempDir) -> Service {
    Service::open(Store::open(folder).unwrap()).unwrap()
}

async fn admits(service: &Service, user: &str, password: &str) -> bool {
    match service.accounts().authenticate(user, password).await {
        Err(ServiceError::Denied) => false,
        result => &*result.unwrap().user == user,
    }
}

#[tokio::test]
async fn the_first_password_survives_a_restart_in_a_private_file() {
    let folder = tempfile::tempdir().unwrap();
    assert!(open(&folder).accounts().create_admin("first").await.unwrap());
    let service = open(&folder);
    assert!(!service.accounts().create_admin("second").await.unwrap());
    assert!(admits(&service, ADMIN, "first").await);
    assert!(!admits(&service, ADMIN, "second").await && !admits(&service, "root", "first").await);
    let file = folder.path().join("accounts.json");
    assert_eq!(file.metadata().unwrap().mode() & 0o777, 0o600);
    assert!(!std::fs::read_to_string(file).unwrap().contains("first"));
}

#[tokio::test]
async fn a_reset_ends_the_old_password_and_its_sessions_unless_nothing_changes() {
    let folder = tempfile::tempdir().unwrap();
    let service = open(&folder);
    service.accounts().reset_admin("old").await.unwrap();
    let caller = service.accounts().authenticate(ADMIN, "old").await.unwrap();
    let (_, token) = service.sessions().open(&caller.user, [127, 0, 0, 1].into()).unwrap();
    service.accounts().reset_admin("old").await.unwrap();
    assert!(service.resume(token.as_bytes()).is_some());
    service.accounts().reset_admin("new").await.unwrap();
    assert!(service.resume(token.as_bytes()).is_none());
    assert!(!admits(&service, ADMIN, "old").await && admits(&service, ADMIN, "new").await);
    assert!(matches!(service.accounts().reset_admin("").await, Err(ServiceError::UnfitPassword)));
}

#[tokio::test(start_paused = true)]
async fn a_known_password_is_served_while_others_queue_for_the_hash() {
    let folder = tempfile::tempdir().unwrap();
    let service = open(&folder);
    service.accounts().create_admin("right").await.unwrap();
    let _hashing = service.accounts().turn().await;
    assert!(admits(&service, ADMIN, "right").await);
    assert!(matches!(service.accounts().authenticate(ADMIN, "wrong").await, Err(ServiceError::Busy)));
}

async fn with_admin(folder: &tempfile::TempDir) -> Service {
    let service = open(folder);
    service.accounts().create_admin("right").await.unwrap();
    service
}

#[tokio::test(start_paused = true)]
async fn guesses_that_hang_up_at_once_still_lock_out_the_remembered_password() {
    let folder = tempfile::tempdir().unwrap();
    let service = with_admin(&folder).await;
    let (accounts, mut lockouts) = (service.accounts(), service.accounts().lockouts());
    let hashing = accounts.turn().await;
    for _ in 0..accounts.policy().lockout_threshold {
        assert!(admits(&service, ADMIN, "right").await);
        assert!(tokio::time::timeout(Duration::ZERO, accounts.authenticate(ADMIN, "guess")).await.is_err());
    }
    drop(hashing);
    assert_eq!(lockouts.try_recv().unwrap(), ADMIN);
    assert!(accounts.get(ADMIN).unwrap().locked && !admits(&service, ADMIN, "right").await);

    // Attempts on a locked account do not prolong the lock.
    tokio::time::advance(Duration::from_secs(59)).await;
    assert!(!admits(&service, ADMIN, "guess").await && !admits(&service, ADMIN, "right").await);
    tokio::time::advance(Duration::from_secs(1)).await;
    assert!(!admits(&service, ADMIN, "guess").await && admits(&service, ADMIN, "right").await);
}

#[tokio::test(start_paused = true)]
async fn failures_count_before_any_good_login_and_are_forgotten_with_time() {
    let folder = tempfile::tempdir().unwrap();
    let two = |policy: &mut LoginPolicy| {
        policy.lockout_threshold = 2;
        Ok::<_, ServiceError>(())
    };
    with_admin(&folder).await.accounts().change_policy(two).await.unwrap();
    let service = open(&folder);
    assert!(!admits(&service, ADMIN, "guess").await);
    tokio::time::advance(Duration::from_secs(60)).await;
    assert!(!admits(&service, ADMIN, "guess").await && !service.accounts().get(ADMIN).unwrap().locked);
    assert!(!admits(&service, ADMIN, "guess").await && !admits(&service, ADMIN, "right").await);
}

#[tokio::test]
async fn a_provisioned_password_must_be_changed_to_another_even_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    open(&folder).accounts().provision_admin(&crate::hash_password("on the label").unwrap()).await.unwrap();
    let service = open(&folder);
    let accounts = service.accounts();
    let caller = accounts.authenticate(ADMIN, "on the label").await.unwrap();
    assert!(caller.must_change_password);
    let change = |password: &str| {
        accounts.change(
            ADMIN,
            AccountChange { password: Some(password.into()), ..Default::default() },
            &caller,
        )
    };
    assert!(matches!(change("on the label").await, Err(ServiceError::SamePassword)));
    change("in my head").await.unwrap();
    assert!(!open(&folder).accounts().authenticate(ADMIN, "in my head").await.unwrap().must_change_password);
}
