//! Who may log in.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ring::hmac;
use serde::{Deserialize, Serialize};
use sideband_store::{Access, Document, Store};
use tokio::sync::OwnedMutexGuard;

use crate::password::PasswordHash;
use crate::{Privilege, Role, ServiceError, Sessions, lock, random};

/// The first account.
pub const ADMIN: &str = "admin";
pub const MAX_PASSWORD_BYTES: usize = 256;
/// How long a login waits for its turn to be hashed.
pub const LOGIN_WAIT: Duration = Duration::from_secs(5);
/// The only role that this build enforces. An account with another, from a newer build, cannot log in.
const ADMINISTRATOR: &str = "Administrator";

/// Someone whose credentials were accepted.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Caller {
    pub user: Arc<str>,
    pub role: Role,
}

impl Caller {
    pub fn may(&self, privilege: Privilege) -> bool {
        self.role.privileges().contains(&privilege)
    }
}

pub struct Accounts {
    store: Store,
    sessions: Arc<Sessions>,
    file: Mutex<AccountsFile>,
    /// Held for each hash and each change, so that there is one at a time.
    turn: Arc<tokio::sync::Mutex<()>>,
    /// Each user's last accepted password, under a key that lives only in memory. Basic authentication
    /// sends the password with every request, and only the first has to pay for Argon2.
    accepted: Mutex<BTreeMap<String, hmac::Tag>>,
    key: hmac::Key,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct AccountsFile {
    accounts: BTreeMap<String, Account>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Account {
    role: String,
    argon2id: PasswordHash,
}

impl Document for AccountsFile {
    const NAME: &'static str = "accounts.json";
    const VERSION: u32 = 1;
    const ACCESS: Access = Access::Secret;
}

type Turn = Arc<OwnedMutexGuard<()>>;

impl Accounts {
    pub(crate) fn open(store: Store, sessions: Arc<Sessions>) -> Result<Self, ServiceError> {
        Ok(Self {
            file: Mutex::new(store.load()?.unwrap_or_default()),
            store,
            sessions,
            turn: Arc::default(),
            accepted: Mutex::default(),
            key: hmac::Key::new(hmac::HMAC_SHA256, &random::<32>()?),
        })
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.file).accounts.is_empty()
    }

    /// Makes [`ADMIN`] if there is no account yet, and says whether it did.
    pub async fn create_admin(&self, password: &str) -> Result<bool, ServiceError> {
        let turn = self.turn().await;
        let is_first = self.is_empty();
        if is_first {
            self.save_admin(&turn, password).await?;
        }
        Ok(is_first)
    }

    /// Makes sure that [`ADMIN`] exists with this password. A change ends its sessions; no change
    /// costs no write.
    pub async fn reset_admin(&self, password: &str) -> Result<(), ServiceError> {
        let turn = self.turn().await;
        if self.verify(&turn, ADMIN, password).await.unwrap_or(false) {
            return Ok(());
        }
        self.save_admin(&turn, password).await
    }

    pub async fn authenticate(&self, user: &str, password: &str) -> Result<Caller, ServiceError> {
        if !self.was_accepted(user, password) {
            let turn = tokio::time::timeout(LOGIN_WAIT, self.turn()).await.map_err(|_| ServiceError::Busy)?;
            // Clients that start together need one hash between them.
            if !self.was_accepted(user, password) && !self.verify(&turn, user, password).await? {
                return Err(ServiceError::Denied);
            }
        }
        Ok(Caller { user: user.into(), role: Role::Administrator })
    }

    async fn turn(&self) -> Turn {
        Arc::new(self.turn.clone().lock_owned().await)
    }

    fn was_accepted(&self, user: &str, password: &str) -> bool {
        let tag = lock(&self.accepted).get(user).copied();
        tag.is_some_and(|tag| hmac::verify(&self.key, password.as_bytes(), tag.as_ref()).is_ok())
    }

    fn accept(&self, user: &str, password: &str) {
        lock(&self.accepted).insert(user.to_owned(), hmac::sign(&self.key, password.as_bytes()));
    }

    async fn verify(&self, turn: &Turn, user: &str, password: &str) -> Result<bool, ServiceError> {
        let account =
            lock(&self.file).accounts.get(user).filter(|account| account.role == ADMINISTRATOR).cloned();
        let hash = account.map_or_else(PasswordHash::of_nobody, |account| account.argon2id);
        let offered = password.to_owned();
        let matches = off_thread(turn, move || hash.matches(&offered)).await?;
        if matches {
            self.accept(user, password);
        }
        Ok(matches)
    }

    async fn save_admin(&self, turn: &Turn, password: &str) -> Result<(), ServiceError> {
        if !(1..=MAX_PASSWORD_BYTES).contains(&password.len()) || password.contains(char::is_control) {
            return Err(ServiceError::UnfitPassword);
        }
        let (store, mut file, new) = (self.store.clone(), lock(&self.file).clone(), password.to_owned());
        let saved = off_thread(turn, move || {
            let admin = Account { role: ADMINISTRATOR.into(), argon2id: PasswordHash::new(&new)? };
            file.accounts.insert(ADMIN.into(), admin);
            store.save(&file)?;
            Ok(file)
        });
        let saved = saved.await?;
        *lock(&self.file) = saved;
        self.accept(ADMIN, password);
        self.sessions.close_all_of(ADMIN);
        Ok(())
    }
}

/// The thread keeps the turn, so a client that hangs up cannot make two hashes overlap.
async fn off_thread<T: Send + 'static>(
    turn: &Turn,
    work: impl FnOnce() -> Result<T, ServiceError> + Send + 'static,
) -> Result<T, ServiceError> {
    let turn = turn.clone();
    let done = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        work()
    });
    done.await.map_err(|error| ServiceError::Internal(error.to_string()))?
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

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
        let (_, token) = service.sessions().open(caller, [127, 0, 0, 1].into()).unwrap();
        service.accounts().reset_admin("old").await.unwrap();
        assert!(service.sessions().authenticate(token.as_bytes()).is_some());
        service.accounts().reset_admin("new").await.unwrap();
        assert!(service.sessions().authenticate(token.as_bytes()).is_none());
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
}
