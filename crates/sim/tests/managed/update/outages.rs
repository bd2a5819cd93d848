//! The daemon dies, or the whole board does, at every step of an update.

use std::collections::BTreeSet;

use sideband_model::update::Phase;

use super::*;

/// With no sensors, nearly every frame on the bus belongs to the update.
const SCENARIO: &str = "devices = { pldm_monitoring = false, vendor_binding = 'none' }";

/// Starts an update, and lets it take so many steps. A step is a frame on the bus, or a change in the job.
/// `None` if it ends before.
async fn update_until(steps: usize, self_contained: bool) -> Option<Rig> {
    let rig = Rig::ready(flat(1), SCENARIO).await;
    wait(1.0).await;
    let bytes = file(&rig.package(&SampleOptions { size: 1024, self_contained, ..options("2") }));
    rig.submit(&bytes, Job::default());
    // Before the job is in the journal, no device has been touched.
    while !rig.state.path().join("update.json").exists() {
        tokio::task::yield_now().await;
    }
    for _ in 0..steps {
        let (used, job) = (rig.hardware.time_used("smbus"), rig.job().devices);
        while rig.hardware.time_used("smbus") == used && rig.job().devices == job {
            wait(0.001).await;
        }
    }
    (!rig.job().ended).then_some(rig)
}

/// Gives the steps at which it struck, and how many of those updates still succeeded.
async fn strike_at_every_step(self_contained: bool, outage: impl AsyncFn(Rig) -> Rig) -> (usize, usize) {
    let (mut seen, mut steps, mut successes) = (BTreeSet::new(), 0, 0);
    while let Some(rig) = update_until(steps, self_contained).await {
        let device = &rig.job().devices["OAM_0"];
        seen.insert(format!("{:?} {:?}", device.phase, device.parts[0].stage));
        let rig = outage(rig).await;
        let job = rig.ended(200).await;
        assert_eq!((job.task.as_str(), job.parts().count()), ("1", 2), "step {steps}: the task is lost");
        successes += usize::from(!job.has_failed());

        // What the task says is what the device then runs.
        let rig = rig.cycle_ac().await;
        let promised: Vec<_> =
            job.parts().map(|part| if part.has_failed() { "1.0.0" } else { "2" }).collect();
        assert_eq!(active(&rig.module("OAM_0")), promised, "step {steps}: {job:#?}");
        assert_eq!(rig.module("OAM_0").attestation.status, AttestationStatus::Passed);
        let job = rig.update(&rig.sample("3"), Job::default()).await;
        assert_eq!(stages(&job, "OAM_0"), [STAGED, STAGED], "step {steps}");
        steps += 1;
    }
    for (phase, stage) in [
        (Phase::Opening, Stage::Waiting),
        (Phase::Open, Stage::Transferring),
        (Phase::Open, Stage::Verifying),
        (Phase::Open, Stage::Applying),
        (Phase::Open, Stage::Applied),
        (Phase::Activating, Stage::Applied),
    ] {
        assert!(seen.contains(&format!("{phase:?} {stage:?}")), "no strike at {phase:?} {stage:?}");
    }
    println!("{steps} steps, and {successes} updates went on to succeed");
    (steps, successes)
}

#[tokio::test(start_paused = true)]
async fn a_killed_daemon_finishes_the_update() {
    for self_contained in [false, true] {
        let (steps, successes) = strike_at_every_step(self_contained, async |rig| rig.restart().await).await;
        assert_eq!(successes, steps);
    }
}

#[tokio::test(start_paused = true)]
async fn an_ac_cut_leaves_working_firmware_and_a_true_result() {
    let (steps, successes) = strike_at_every_step(false, async |rig| rig.cycle_ac().await).await;
    assert!(0 < successes && successes < steps);
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_loses_the_staged_file_cancels_cleanly() {
    let lose = async |rig: &Rig| drop(std::fs::remove_file(rig.state.path().join("staged")));
    let (steps, successes) = strike_at_every_step(false, async |rig| rig.restart_after(lose).await).await;
    assert!(0 < successes && successes < steps);
}

#[tokio::test(start_paused = true)]
async fn a_restart_in_a_long_transfer_does_not_start_it_again() {
    let rig = Rig::ready(flat(1), SCENARIO).await;
    rig.submit(&rig.sample_of(1 << 20), Job::default());
    rig.until(60, |rig| rig.job().percent() > 70).await;
    let rig = rig.restart().await;
    assert_eq!(stages(&rig.ended(20).await, "OAM_0"), [STAGED, STAGED]);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_is_left_in_update_mode_is_freed_even_without_a_journal() {
    let rig = Rig::ready(flat(1), SCENARIO).await;
    rig.submit(&rig.sample("2"), Job::default());
    rig.until_transferring().await;
    let lose_the_journal = async |rig: &Rig| {
        std::fs::write(rig.state.path().join("update.json"), "{").unwrap();
        assert!(rig.hardware.is_updating("OAM_0").unwrap());
    };
    let rig = rig.restart_after(lose_the_journal).await;
    rig.until(3, |rig| !rig.hardware.is_updating("OAM_0").unwrap()).await;
    rig.takes_an_update().await;
}
