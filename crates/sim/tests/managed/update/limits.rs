//! How long a device is waited for, and how much it may fetch.

use sideband_model::inventory::ModuleState;
use sideband_wire::Wire;
use sideband_wire::pldm::firmware::*;
use tokio::time::Instant;

use super::*;

const SLOT: &str = "OAM_0";

/// One device, with nothing on the bus but the update.
async fn quiet() -> Rig {
    Rig::ready(flat(1), "devices = { pldm_monitoring = false, vendor_binding = 'none' }").await
}

/// The device has accepted its one image, and asks for nothing by itself.
async fn stalled() -> Rig {
    let rig = quiet().await;
    rig.inject(SLOT, Fault::StalledUpdate);
    rig.submit_one_image();
    rig.until_stage(Stage::Transferring).await;
    wait(0.1).await;
    rig
}

fn status(current_state: State, progress_percent: u8) -> Status {
    Status { current_state, progress_percent, ..Status::decode(&[0; 10]).unwrap() }
}

impl Rig {
    fn submit_one_image(&self) {
        self.submit(&self.sample("2"), Job { targets: Some(vec!["GPU_0_FW_10".into()]), ..Job::default() });
    }

    async fn until_stage(&self, stage: Stage) {
        self.until(30, |rig| rig.handle.updates.look(|job| job.parts().any(|part| part.stage == stage)))
            .await;
    }

    fn image_size(&self) -> u32 {
        self.job().devices[SLOT].parts[0].size
    }

    fn has_given_up(&self) -> bool {
        self.handle.updates.look(Job::has_failed)
    }

    /// The agent looks at its deadline between requests for the status, which are 5 s apart.
    async fn gives_up_after(&self, seconds: f64, step: Step, cause: &str) {
        wait(seconds - 1.0).await;
        assert!(!self.has_given_up(), "before {seconds} s: {:#?}", self.job());
        self.until(7, Self::has_given_up).await;
        self.script.answer(|_| None);
        let failure = failure(&self.ended(30).await, SLOT, 0);
        assert!(failure.step == step && failure.cause.contains(cause), "{failure:?}");
    }

    /// The answer's completion code and data.
    async fn fetch(&self, offset: u32, length: u32) -> Vec<u8> {
        self.script.send(&RequestFirmwareData { offset, length });
        wait(0.1).await;
        self.script.take_replies().concat()
    }
}

#[tokio::test(start_paused = true)]
async fn the_next_request_for_data_is_awaited_for_90_seconds() {
    let rig = stalled().await;
    wait(80.0).await;
    rig.fetch(0, 32).await;
    rig.script.answer(|call| call.serve(|GetStatus {}| Ok(status(State::DOWNLOAD, 0))));
    rig.gives_up_after(90.0, Step::Transfer, "stopped asking for data").await;
}

#[tokio::test(start_paused = true)]
async fn verifying_and_applying_are_awaited_for_600_seconds_or_180_after_progress() {
    for (state, step) in [(State::VERIFY, Step::Verify), (State::APPLY, Step::Apply)] {
        for has_progress in [false, true] {
            let (rig, start) = (stalled().await, Instant::now());
            rig.script.answer(move |call| {
                // It gains one percent every 10 s, for 700 s.
                let percent = (start.elapsed().as_secs() / 10).min(70) as u8;
                call.serve(|GetStatus {}| {
                    Ok(status(state, if has_progress { percent } else { PROGRESS_NOT_REPORTED }))
                })
            });
            rig.script.send(&TransferComplete { result: TransferResult::SUCCESS });
            if state == State::APPLY {
                rig.script.send(&VerifyComplete { result: VerifyResult::SUCCESS });
            }
            rig.gives_up_after(if has_progress { 880.0 } else { 600.0 }, step, "stopped making progress")
                .await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn an_activation_is_awaited_for_60_seconds_beyond_the_estimate() {
    let (rig, mut is_activating) = (quiet().await, false);
    rig.script.answer(move |call| {
        is_activating |= call.header.is::<ActivateFirmware>();
        let estimate = call.serve(|_: ActivateFirmware| Ok(Activating { estimated_seconds: 100 }));
        estimate
            .or_else(|| call.serve(|GetStatus {}| Ok(status(State::ACTIVATE, 0))).filter(|_| is_activating))
    });
    rig.submit_one_image();
    rig.until_stage(Stage::Applied).await;
    rig.gives_up_after(160.0, Step::Activate, "its activation does not end").await;
}

#[tokio::test(start_paused = true)]
async fn a_silent_device_is_awaited_for_150_seconds_or_30_at_the_start() {
    let lose = async |rig: &Rig| {
        rig.inject(SLOT, Fault::Silent);
        rig.until(30, |rig| rig.state(SLOT) != ModuleState::Ready).await;
    };
    let rig = stalled().await;
    lose(&rig).await;
    rig.gives_up_after(150.0, Step::Transfer, "for 150 s").await;

    let rig = quiet().await;
    lose(&rig).await;
    rig.submit_one_image();
    rig.until_stage(Stage::Waiting).await;
    rig.gives_up_after(30.0, Step::Start, "for 30 s").await;
}

#[tokio::test(start_paused = true)]
async fn fetching_the_image_more_than_four_times_is_no_progress() {
    let rig = stalled().await;
    rig.script.answer(|call| call.serve(|GetStatus {}| Ok(status(State::DOWNLOAD, 0))));
    let fetch_slowly = async |times| {
        for _ in 0..times {
            wait(9.9).await;
            assert_eq!(rig.fetch(0, 256).await.len(), 1 + 256);
        }
    };
    fetch_slowly(4 * rig.image_size() / 256).await;
    // These take 80 of the last 90 s, and gain no time.
    fetch_slowly(8).await;
    rig.gives_up_after(10.0, Step::Transfer, "the same bytes without end").await;
}

#[tokio::test(start_paused = true)]
async fn a_request_that_ends_over_32_bytes_beyond_the_image_is_refused() {
    let rig = stalled().await;
    assert_eq!(rig.fetch(rig.image_size(), 32).await, [0; 1 + 32]);
    for offset in [rig.image_size() + 1, u32::MAX] {
        assert_eq!(rig.fetch(offset, 32).await, [UpdateError::DATA_OUT_OF_RANGE.0]);
    }
}

#[tokio::test(start_paused = true)]
async fn package_data_is_offered_for_30_seconds_and_then_8_more_times() {
    let (rig, (sender, openings)) = (quiet().await, std::sync::mpsc::channel());
    rig.script.answer(move |call| {
        call.serve(|_: RequestUpdate| {
            sender.send(Instant::now()).unwrap();
            Ok(UpdateGranted {
                device_metadata_length: 0,
                will_send_get_package_data: 1,
                get_package_data_max_size: None,
            })
        })
    });
    let mut package = rig.package(&options("2"));
    package.devices[0].package_data = vec![7; 100];
    package.lay_out().unwrap();
    let job = rig.update(&file(&package), Job::default()).await;
    assert!(failure(&job, SLOT, 0).cause.contains("did not fetch the package data"), "{job:#?}");
    let openings = Vec::from_iter(openings.try_iter());
    // A pause of 2 s follows each.
    assert_eq!(Vec::from_iter(openings.windows(2).map(|pair| (pair[1] - pair[0]).as_secs())), [30 + 2; 8]);
}
