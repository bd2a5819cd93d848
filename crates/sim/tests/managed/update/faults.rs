//! Images and devices that go wrong.

use super::*;
use crate::rig::with_fault;

#[tokio::test(start_paused = true)]
async fn one_bad_image_costs_that_component_alone_even_on_a_device_that_wants_a_whole_set() {
    let rig = Rig::ready(flat(2), &with_fault(Fault::WholeSetOnly)).await;
    let (package, mut bytes) = (rig.package(&options("2")), rig.sample("2"));
    bytes[package.components[0].offset as usize + 1000] ^= 1;
    let job = rig.update(&bytes, Job::default()).await;
    for slot in ["OAM_0", "OAM_1"] {
        let Failure { step, remedy, cause } = failure(&job, slot, 0);
        assert_eq!((step, remedy, &stages(&job, slot)[1]), (Step::Verify, Remedy::OtherPackage, &STAGED));
        assert!(cause.contains("security"), "{cause}");
    }
    let rig = rig.cycle_ac().await;
    assert_eq!(active(&rig.module("OAM_1")), ["1.0.0", "2"]);
    rig.takes_an_update().await;
}

#[tokio::test(start_paused = true)]
async fn a_package_may_forbid_going_on_after_a_failure() {
    let rig = Rig::ready(flat(1), "default").await;
    let mut package = rig.package(&options("2"));
    package.devices[0].options = 0;
    let mut bytes = file(&package);
    bytes[package.components[1].offset as usize] ^= 1;
    assert!(failure(&rig.update(&bytes, Job::default()).await, "OAM_0", 0).cause.contains("forbids"));
    assert_eq!(active(&rig.cycle_ac().await.module("OAM_0")), ["1.0.0", "1.0.0"]);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_misbehaves_is_named_keeps_its_firmware_and_stops_no_other() {
    for (fault, step, said) in [
        (Fault::StalledUpdate, Step::Transfer, "stopped asking for data"),
        (Fault::OverreachingUpdate, Step::Transfer, "beyond the image"),
        (Fault::WornFlash, Step::Apply, "could not be written"),
    ] {
        let rig = Rig::ready(flat(2), &with_fault(fault)).await;
        let job = rig.update(&rig.sample("2"), Job::default()).await;
        let failure = failure(&job, "OAM_1", 0);
        assert!(failure.step == step && failure.cause.contains(said), "{failure:?}");
        assert_eq!(stages(&job, "OAM_0"), [STAGED, STAGED]);
        rig.clear("OAM_1");
        let rig = rig.cycle_ac().await;
        assert_eq!(active(&rig.module("OAM_1")), ["1.0.0", "1.0.0"]);
        rig.takes_an_update().await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_device_that_falls_back_to_its_old_firmware_is_found_out() {
    let rig = Rig::ready(flat(1), &with_fault(Fault::RollsBack)).await;
    let package = rig.package(&SampleOptions { self_contained: true, ..options("2") });
    let failure = failure(&rig.update(&file(&package), Job::default()).await, "OAM_0", 0);
    assert!(failure.step == Step::Activate && failure.cause.contains("runs 1.0.0"), "{failure:?}");

    rig.update(&rig.sample("2"), Job::default()).await;
    let rig = rig.cycle_ac().await;
    wait(1.0).await;
    assert_eq!(rig.events("OAM_0", |event| matches!(event, EventKind::FirmwareLost { .. })).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_is_lost_in_the_middle_ends_its_part_and_one_that_only_pauses_goes_on() {
    let rig = Rig::ready(flat(3), "default").await;
    rig.submit(&rig.sample_of(100_000), Job::default());
    wait(3.0).await;
    [("OAM_0", Fault::Silent), ("OAM_1", Fault::Removed), ("OAM_2", Fault::Reset)]
        .into_iter()
        .for_each(|(slot, fault)| rig.inject(slot, fault));
    wait(20.0).await;
    rig.clear("OAM_0");
    let job = rig.ended(200).await;
    assert_eq!(stages(&job, "OAM_0"), [STAGED, STAGED]);
    assert!(
        failure(&job, "OAM_1", 0).cause.contains("gone")
            && failure(&job, "OAM_2", 0).cause.contains("restarted")
    );
}

#[tokio::test(start_paused = true)]
async fn lost_and_damaged_messages_cost_only_time() {
    for seed in 0..30 {
        let rig = Rig::ready(flat(2), &format!("seed = {seed}\ndevices.downstream_devices = true")).await;
        rig.inject("OAM_0", Fault::Lossy);
        rig.inject("OAM_1", Fault::WrongPec);
        let job = rig.update(&rig.sample("2"), Job::default()).await;
        assert!(
            job.parts().count() == 6 && job.parts().all(|part| part.stage == STAGED),
            "seed {seed}: {job:#?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn nothing_starts_without_a_journal() {
    let rig = Rig::ready(flat(1), "default").await;
    std::fs::create_dir(rig.state.path().join("update.json")).unwrap();
    let job = rig.update(&rig.sample("2"), Job::default()).await;
    assert!(matches!(&job.rejection, Some(Rejection::Local(why)) if why.contains("journal")), "{job:?}");
    std::fs::remove_dir(rig.state.path().join("update.json")).unwrap();
    rig.takes_an_update().await;
}

#[tokio::test(start_paused = true)]
async fn a_device_that_could_not_be_asked_fails_the_job_and_condemns_no_package() {
    let rig = Rig::start(flat(1), &with_fault(Fault::Silent));
    wait(70.0).await;
    let job = rig.update(&rig.sample("2"), Job::default()).await;
    assert!(job.has_failed() && job.rejection.is_none() && job.unasked == ["OAM_0"], "{job:?}");
}

#[tokio::test(start_paused = true)]
async fn what_an_earlier_job_staged_is_still_watched() {
    let rig = Rig::ready(flat(2), &with_fault(Fault::RollsBack)).await;
    for target in ["GPU_1_FW_10", "GPU_0_FW_10", "GPU_0_FW_11"] {
        rig.update(&rig.sample("2"), Job { targets: Some(vec![target.into()]), ..Job::default() }).await;
    }
    let rig = rig.cycle_ac().await;
    wait(1.0).await;
    assert_eq!(rig.events("OAM_1", |event| matches!(event, EventKind::FirmwareLost { .. })).len(), 1);
    assert_eq!(rig.events("OAM_0", |event| matches!(event, EventKind::FirmwareActivated { .. })).len(), 2);
}
