//! Firmware updates, from the journal's side.

mod faults;
mod limits;
mod load;
mod outages;

use sideband_model::command::Action;
use sideband_model::event::EventKind;
use sideband_model::inventory::{AttestationStatus, Module};
use sideband_model::platform::AttestationPolicy;
use sideband_model::update::{Failure, Job, Rejection, Remedy, Stage, Step};
use sideband_sim::Fault;
use sideband_sim::image::{self, SampleOptions};
use sideband_wire::package::Package;

use crate::boards::{bridged, flat};
use crate::rig::{Rig, wait};

const STAGED: Stage = Stage::Staged { reported: true };

fn options(version: &str) -> SampleOptions {
    SampleOptions { version: version.into(), size: 4096, revision: 2, self_contained: false }
}

fn file(package: &Package) -> Vec<u8> {
    let mut bytes = package.encode_header().unwrap();
    package.components.iter().for_each(|component| image::write_image(component, &mut bytes).unwrap());
    bytes
}

fn stages(job: &Job, slot: &str) -> Vec<Stage> {
    job.devices[slot].parts.iter().map(|part| part.stage.clone()).collect()
}

fn failure(job: &Job, slot: &str, part: usize) -> Failure {
    match &job.devices[slot].parts[part].stage {
        Stage::Failed(failure) => failure.clone(),
        other => panic!("{other:?} in {job:#?}"),
    }
}

fn active(module: &Module) -> Vec<String> {
    module.firmware.iter().map(|firmware| firmware.active.clone().unwrap()).collect()
}

impl Rig {
    fn package(&self, options: &SampleOptions) -> Package {
        image::sample(self.sku(), options).unwrap()
    }

    fn sample(&self, version: &str) -> Vec<u8> {
        file(&self.package(&options(version)))
    }

    fn sample_of(&self, size: u32) -> Vec<u8> {
        file(&self.package(&SampleOptions { size, ..options("2") }))
    }

    fn submit(&self, bytes: &[u8], job: Job) {
        let file = self.state.path().join("staged");
        std::fs::write(&file, bytes).unwrap();
        assert!(self.handle.updates.submit(Job { task: "1".into(), file, ..job }));
    }

    fn job(&self) -> Job {
        self.handle.updates.look(Job::clone)
    }

    /// Whatever happened, each part has a result, no device is left in update mode, and the package is gone.
    async fn ended(&self, seconds: u64) -> Job {
        self.until(seconds, |rig| rig.handle.updates.look(|job| job.ended)).await;
        let slots = || self.sku().slots.iter().filter(|slot| self.hardware.is_updating(&slot.name).unwrap());
        self.until(10, |_| slots().count() == 0).await;
        wait(0.5).await;
        let job = self.job();
        assert!(job.parts().all(|part| part.stage.is_over()) && !self.state.path().join("staged").exists());
        job
    }

    async fn update(&self, bytes: &[u8], job: Job) -> Job {
        self.submit(bytes, job);
        self.ended(300).await
    }

    async fn until_transferring(&self) {
        self.until(30, |rig| rig.job().parts().any(|part| part.sent > 0)).await;
    }

    /// The test of "the next update works".
    async fn takes_an_update(self) {
        let job = self.update(&self.sample("9.0"), Job::default()).await;
        assert!(job.parts().count() > 0 && job.parts().all(|part| part.stage == STAGED), "{job:#?}");
        let rig = self.cycle_ac().await;
        assert!(rig.modules().iter().flat_map(|module| active(module)).all(|version| version == "9.0"));
    }
}

#[tokio::test(start_paused = true)]
async fn staged_firmware_runs_after_an_ac_cycle_and_is_then_attested_and_confirmed() {
    let rig = Rig::ready(bridged(), "devices.downstream_devices = true").await;
    let measurements =
        |rig: &Rig| rig.module("OAM_2").attestation.report.clone().unwrap().measurements.clone();
    let before = measurements(&rig);
    let job = rig.update(&rig.sample("2.0.0"), Job::default()).await;
    let ids: Vec<_> = job.devices["OAM_2"].parts.iter().map(|part| part.firmware.as_str()).collect();
    assert_eq!(ids, ["GPU_2_Downstream_40", "GPU_2_FW_10", "GPU_2_FW_11"]);
    assert!(job.parts().count() == 15 && job.parts().all(|part| part.stage == STAGED), "{job:#?}");
    let firmware = rig.module("OAM_2").firmware[0].clone();
    assert_eq!((firmware.active.as_deref(), firmware.pending.as_deref()), (Some("1.0.0"), Some("2.0.0")));

    let rig = rig.cycle_ac().await;
    wait(1.0).await;
    let module = rig.module("OAM_2");
    assert_eq!(
        (active(&module), module.attestation.status),
        (vec!["2.0.0".to_owned(); 3], AttestationStatus::Passed)
    );
    assert_ne!(measurements(&rig), before);
    assert_eq!(rig.events("OAM_2", |event| matches!(event, EventKind::FirmwareActivated { .. })).len(), 3);
}

#[tokio::test(start_paused = true)]
async fn a_self_contained_activation_ends_only_when_the_new_version_is_attested() {
    let rig = Rig::ready(flat(2), "devices.downstream_devices = true").await;
    let package = rig.package(&SampleOptions { self_contained: true, ..options("2.0") });
    let job = rig.update(&file(&package), Job::default()).await;
    assert_eq!(stages(&job, "OAM_1"), vec![Stage::Active; 3]);
    let module = rig.module("OAM_1");
    assert_eq!(
        (active(&module), module.attestation.status),
        (vec!["2.0".to_owned(); 3], AttestationStatus::Passed)
    );
}

#[tokio::test(start_paused = true)]
async fn the_same_version_is_skipped_and_an_older_one_needs_force() {
    let rig = Rig::ready(flat(1), "default").await;
    assert_eq!(
        stages(&rig.update(&rig.sample("1.0.0"), Job::default()).await, "OAM_0"),
        vec![Stage::Skipped; 2]
    );
    let refused = failure(&rig.update(&rig.sample("0.9"), Job::default()).await, "OAM_0", 0);
    assert_eq!((refused.step, refused.remedy), (Step::Start, Remedy::Force));
    for force in [true, false] {
        let job = rig.update(&rig.sample("0.9"), Job { force, ..Job::default() }).await;
        assert_eq!(stages(&job, "OAM_0"), [STAGED, STAGED]);
    }
    rig.command("OAM_0", Action::Reset, false).await.unwrap();
    rig.until(30, |rig| active(&rig.module("OAM_0")) == ["0.9", "0.9"]).await;
}

#[tokio::test(start_paused = true)]
async fn only_the_targets_change_and_no_target_is_no_failure() {
    let rig = Rig::ready(flat(2), "default").await;
    let job = rig.update(&rig.sample("2"), Job { targets: Some(Vec::new()), ..Job::default() }).await;
    assert!(job.devices.is_empty() && !job.has_failed());
    rig.update(&rig.sample("2"), Job { targets: Some(vec!["GPU_1_FW_11".into()]), ..Job::default() }).await;
    let rig = rig.cycle_ac().await;
    assert_eq!(
        [active(&rig.module("OAM_0")), active(&rig.module("OAM_1"))],
        [["1.0.0", "1.0.0"], ["1.0.0", "2"]]
    );
}

#[tokio::test(start_paused = true)]
async fn a_refused_device_takes_no_update_unless_it_is_forced() {
    let mut board = flat(2);
    board.attestation.policy = AttestationPolicy::Enforce;
    let rig = Rig::ready(board, &crate::rig::with_fault(Fault::BadSignature)).await;
    let job = rig.update(&rig.sample("2"), Job::default()).await;
    assert_eq!((stages(&job, "OAM_0"), failure(&job, "OAM_1", 0).remedy), (vec![STAGED; 2], Remedy::Force));
    let job = rig.update(&rig.sample("2"), Job { force: true, ..Job::default() }).await;
    assert_eq!(stages(&job, "OAM_1"), [STAGED, STAGED]);
}

#[tokio::test(start_paused = true)]
async fn a_damaged_or_foreign_package_reaches_no_device() {
    let rig = Rig::ready(flat(1), "default").await;
    let mut damaged = rig.sample("2");
    damaged[40] ^= 1;
    let job = rig.update(&damaged, Job::default()).await;
    assert!(
        matches!(&job.rejection, Some(Rejection::Damaged(why)) if why.contains("header-checksum")),
        "{job:?}"
    );
    let mut foreign = rig.package(&options("2"));
    foreign.devices[0].descriptors[1].data[0] ^= 1;
    assert_eq!(rig.update(&file(&foreign), Job::default()).await.rejection, Some(Rejection::Foreign));
    rig.takes_an_update().await;
}

#[tokio::test(start_paused = true)]
async fn a_second_job_is_refused_and_a_cancelled_one_changes_nothing() {
    let rig = Rig::ready(flat(2), "default").await;
    rig.submit(&rig.sample_of(1 << 20), Job::default());
    rig.until_transferring().await;
    assert!(!rig.handle.updates.submit(Job::default()));
    assert_eq!(rig.command("OAM_0", crate::control::cap_at(300.0), false).await, Ok(()));
    rig.handle.updates.cancel("1");
    assert!(failure(&rig.ended(5).await, "OAM_1", 0).cause.contains("cancelled"));
    let rig = rig.cycle_ac().await;
    assert_eq!(active(&rig.module("OAM_1")), ["1.0.0", "1.0.0"]);
    rig.takes_an_update().await;
}

#[tokio::test(start_paused = true)]
async fn package_data_of_many_parts_reaches_the_device() {
    let rig = Rig::ready(flat(1), "default").await;
    let mut package = rig.package(&options("2"));
    package.devices[0].package_data = vec![7; 60_000];
    package.lay_out().unwrap();
    let before = rig.hardware.time_used("smbus").unwrap();
    assert_eq!(stages(&rig.update(&file(&package), Job::default()).await, "OAM_0"), [STAGED, STAGED]);
    assert!((rig.hardware.time_used("smbus").unwrap() - before).as_secs_f64() > 64_000.0 * 9.0 / 400_000.0);
}

#[tokio::test(start_paused = true)]
async fn a_request_can_put_activation_off_and_a_cancel_cannot_take_it_back() {
    let rig = Rig::ready(flat(1), "default").await;
    let bytes = |version| file(&rig.package(&SampleOptions { self_contained: true, ..options(version) }));
    assert_eq!(
        stages(&rig.update(&bytes("2"), Job { deferred: true, ..Job::default() }).await, "OAM_0"),
        [STAGED, STAGED]
    );

    rig.submit(&bytes("3"), Job::default());
    rig.until(30, |rig| rig.state("OAM_0") != sideband_model::inventory::ModuleState::Ready).await;
    rig.handle.updates.cancel("1");
    assert_eq!(stages(&rig.ended(30).await, "OAM_0"), [Stage::Active, Stage::Active]);
}
