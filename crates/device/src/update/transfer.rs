//! Serving what the device asks for while it downloads, verifies and applies one image.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use sideband_bus::Bus;
use sideband_model::update::{DeviceJob, Part, Remedy, Stage};
use sideband_wire::command::CompletionCode;
use sideband_wire::pldm::firmware::*;
use sideband_wire::{Rest, Wire};
use tokio::time::{Instant, timeout, timeout_at};

use super::agent::{Agent, Next, Stumble, open_parts};
use super::requests::Asked;
use crate::firmware;

/// The longest that one piece of an image may keep readings off the bus.
const MAX_PIECE_TIME: Duration = Duration::from_millis(15);
/// The type byte, the header and the completion code. A request is 12 bytes.
const RESPONSE_HEAD: usize = 5;
/// UA_T2, UA_T3 and UA_T6: for a request for data, for reported progress, and for an end without reports.
const DATA_PATIENCE: Duration = Duration::from_secs(90);
const PROGRESS_PATIENCE: Duration = Duration::from_secs(180);
const END_PATIENCE: Duration = Duration::from_secs(600);
const STATUS_INTERVAL: Duration = Duration::from_secs(5);
const PACKAGE_DATA_PATIENCE: Duration = Duration::from_secs(30);
/// A device may ask for bytes again. Asking for the image more often than this is no progress.
const MAX_PASSES: u64 = 4;

/// The most that a device may ask for at a time on this bus.
pub(super) fn size(bus: &Bus) -> u32 {
    let mut sizes = (6..=12).rev().map(|power| 1 << power);
    sizes.find(|size| bus.time_for(*size as usize + RESPONSE_HEAD) <= MAX_PIECE_TIME).unwrap_or(64)
}

/// On a bus that carries nothing else.
pub(super) fn bytes_per_second(bus: &Bus) -> f64 {
    f64::from(size(bus)) / (bus.time_for(12) + bus.time_for(size(bus) as usize + RESPONSE_HEAD)).as_secs_f64()
}

/// What is known of one component's way, beside the journal.
struct Watch {
    deadline: Instant,
    served: u64,
    best_percent: Option<u8>,
    has_reported_failure: bool,
    /// The last request for data that could not be served.
    complaint: Option<String>,
}

impl Agent<'_> {
    fn answer(&self, asked: &Asked, answer: Result<impl Wire, UpdateError>) {
        let response = match answer {
            Ok(body) => asked.header.respond(CompletionCode::SUCCESS, &body),
            Err(error) => asked.header.respond(error.into(), &()),
        };
        self.session.endpoint.reply(&asked.incoming, &response);
    }

    pub(super) async fn serve_package_data(
        &mut self,
        job: &DeviceJob,
        max_size: Option<u16>,
    ) -> Result<(), Stumble> {
        let own_size = size(self.session.endpoint.bus());
        let size = max_size.map_or(own_size, |size| own_size.min(size.max(1).into()));
        let (mut deadline, mut furthest) = (Instant::now() + PACKAGE_DATA_PATIENCE, 0);
        while Instant::now() < deadline && timeout_at(deadline, self.requests.peek()).await.is_ok() {
            self.session.endpoint.wait_for_image_turn(size as usize).await;
            let Some(asked) = self.requests.take() else { continue };
            let part = asked.is::<GetPackageData>().ok_or(UpdateError::NOT_EXPECTED).and_then(|request| {
                DataPart::of(
                    self.package_data(job),
                    request.transfer_operation_flag,
                    request.data_transfer_handle,
                    size as usize,
                )
            });
            self.answer(&asked, part.clone());
            match part {
                Ok(part) if part.transfer_flag.is_last() => return Ok(()),
                Ok(part) if part.next_data_transfer_handle > furthest => {
                    (deadline, furthest) =
                        (Instant::now() + PACKAGE_DATA_PATIENCE, part.next_data_transfer_handle);
                }
                _ => {}
            }
        }
        Err("the device did not fetch the package data that it asked for".into())
    }

    /// Until the device has left this component, for better or worse.
    pub(super) async fn follow(&mut self, job: &DeviceJob) -> Result<Next, Stumble> {
        let Some((position, part)) = open_parts(job).find(|(_, part)| part.stage.is_under_way()) else {
            self.call(CancelUpdateComponent {}).await?;
            return Ok(Next::Step);
        };
        let mut part = part.clone();
        let patience =
            if part.stage == Stage::Transferring { DATA_PATIENCE + self.erase_time } else { END_PATIENCE };
        let deadline = Instant::now() + patience;
        let mut watch =
            Watch { deadline, served: 0, best_percent: None, has_reported_failure: false, complaint: None };
        let (cause, remedy) = loop {
            if self.is_cancelled() {
                return Ok(Next::Step);
            }
            if Instant::now() >= watch.deadline {
                let what =
                    if part.stage == Stage::Transferring { "asking for data" } else { "making progress" };
                break (
                    watch.complaint.unwrap_or_else(|| format!("the device stopped {what}")),
                    Remedy::Retry,
                );
            }
            let before = part.stage.clone();
            let outcome = match timeout(STATUS_INTERVAL, self.requests.peek()).await {
                Ok(first) => self.serve(&first, job, &mut part, &mut watch).await?,
                Err(_) => self.check_status(&mut watch).await?,
            };
            let slot = &self.session.slot.slot.name;
            self.updater.updates.note(|job| {
                let known = job.devices.get_mut(slot).and_then(|device| device.parts.get_mut(position));
                known.into_iter().for_each(|known| known.clone_from(&part));
            });
            match outcome {
                Outcome::Failed(cause, remedy) => break (cause, remedy),
                Outcome::Applied => {
                    self.applied = Some(position);
                    return Ok(Next::Step);
                }
                Outcome::Left => return Ok(Next::Step),
                Outcome::Going if part.stage != before => self.updater.save_or_warn().await,
                Outcome::Going => {}
            }
        };
        self.change_part(position, |part| part.fail(cause, remedy));
        self.close_if_over(part.round).await;
        Ok(Next::Step)
    }

    async fn serve(
        &mut self,
        first: &Asked,
        job: &DeviceJob,
        part: &mut Part,
        watch: &mut Watch,
    ) -> Result<Outcome, Stumble> {
        let size = size(self.session.endpoint.bus());
        if let Some(request) = first.is::<RequestFirmwareData>() {
            self.session
                .endpoint
                .wait_for_image_turn(request.length.min(size) as usize + RESPONSE_HEAD)
                .await;
        }
        let Some(asked) = self.requests.take() else { return Ok(Outcome::Going) };
        if let Some(request) = asked.is::<RequestFirmwareData>() {
            return self.serve_data(&asked, request, part, watch).map(|()| Outcome::Going);
        }
        if let Some(request) = asked.is::<GetMetadata>() {
            let metadata = hex::decode(&job.metadata).ok().filter(|metadata| !metadata.is_empty());
            let part = |whole: Vec<u8>| {
                DataPart::of(
                    &whole,
                    request.transfer_operation_flag,
                    request.data_transfer_handle,
                    size as usize,
                )
            };
            self.answer(&asked, metadata.ok_or(UpdateError::NO_METADATA).and_then(part));
            return Ok(Outcome::Going);
        }
        let mut enter = |from: &[Stage], stage: Stage| {
            if from.contains(&part.stage) {
                (part.stage, part.sent) = (stage, part.size);
                (watch.deadline, watch.best_percent) = (Instant::now() + END_PATIENCE, None);
            }
        };
        let outcome = if let Some(TransferComplete { result }) = asked.is() {
            if result == TransferResult::SUCCESS {
                enter(&[Stage::Transferring], Stage::Verifying);
                Outcome::Going
            } else {
                let is_image = [TransferResult::CORRUPT, TransferResult::MISMATCH].contains(&result);
                match watch.complaint.take() {
                    Some(complaint) => Outcome::Failed(complaint, Remedy::Inspect),
                    None => Outcome::failed(result, is_image),
                }
            }
        } else if let Some(VerifyComplete { result }) = asked.is() {
            enter(&[Stage::Transferring], Stage::Verifying);
            if result == VerifyResult::SUCCESS {
                enter(&[Stage::Verifying], Stage::Applying);
                Outcome::Going
            } else {
                Outcome::failed(result, (VerifyResult::FAILED..=VerifyResult::INCOMPLETE).contains(&result))
            }
        } else if let Some(ApplyComplete { result, activation_methods_modification: methods }) = asked.is() {
            enter(&[Stage::Transferring, Stage::Verifying], Stage::Applying);
            if result == ApplyResult::METHODS_CHANGED {
                part.activation = firmware::methods(methods);
                part.self_contained &= methods & activation::SELF_CONTAINED != 0;
            }
            match result {
                ApplyResult::SUCCESS | ApplyResult::METHODS_CHANGED => Outcome::Applied,
                _ => Outcome::Failed(format!("the device reports: {result}"), Remedy::Inspect),
            }
        } else {
            self.answer(&asked, Err::<(), _>(UpdateError::NOT_EXPECTED));
            return Ok(Outcome::Going);
        };
        self.answer(&asked, Ok(()));
        Ok(outcome)
    }

    /// A tail below the baseline is served too: devices that are built on libpldm ask for one.
    fn serve_data(
        &self,
        asked: &Asked,
        RequestFirmwareData { offset, length }: RequestFirmwareData,
        part: &mut Part,
        watch: &mut Watch,
    ) -> Result<(), Stumble> {
        let max = size(self.session.endpoint.bus());
        let refusal = if part.stage != Stage::Transferring {
            Some((UpdateError::NOT_EXPECTED, "after the transfer had ended".into()))
        } else if !(1..=max).contains(&length) {
            Some((UpdateError::INVALID_TRANSFER_LENGTH, format!("and may have 1 to {max} at a time")))
        } else if u64::from(offset) + u64::from(length) > u64::from(part.size) + u64::from(BASELINE_TRANSFER)
        {
            Some((UpdateError::DATA_OUT_OF_RANGE, format!("beyond the image of {} bytes", part.size)))
        } else {
            None
        };
        if let Some((error, why)) = refusal {
            watch.complaint = Some(format!("the device asked for {length} bytes at {offset}, {why}"));
            self.answer(asked, Err::<(), _>(error));
            return Ok(());
        }
        let mut data = vec![0; length.min(part.size.saturating_sub(offset)) as usize];
        // A few KiB from tmpfs or eMMC take less time than a hand-over to another thread would.
        let read = self
            .staged
            .as_ref()?
            .file
            .read_exact_at(&mut data, u64::from(self.image(part)?.offset) + u64::from(offset));
        read.map_err(|error| format!("the staged package cannot be read: {error}"))?;
        part.sent = part.sent.max(offset.saturating_add(data.len() as u32).min(part.size));
        data.resize(length as usize, 0);
        self.answer(asked, Ok(Rest(data)));
        watch.served += u64::from(length);
        if watch.served <= MAX_PASSES * u64::from(part.size.max(max)) {
            watch.deadline = Instant::now() + DATA_PATIENCE;
        } else {
            watch.complaint = Some("the device asks for the same bytes without end".into());
        }
        Ok(())
    }

    async fn check_status(&self, watch: &mut Watch) -> Result<Outcome, Stumble> {
        let status = match self.call(GetStatus {}).await {
            Ok(status) => status,
            // If it is gone, its session ends. If not, the deadline stands.
            Err(_) => return Ok(Outcome::Going),
        };
        if !(State::DOWNLOAD..=State::APPLY).contains(&status.current_state) {
            return Ok(Outcome::Left);
        }
        // At the first sight of a failure, the request that explains it may be on its way.
        let has_failed = status.aux_state == AuxState::FAILED;
        if std::mem::replace(&mut watch.has_reported_failure, has_failed) && has_failed {
            let cause = format!(
                "the device reports error {:#04x} while {}",
                status.aux_state_status, status.current_state
            );
            return Ok(Outcome::Failed(cause, Remedy::Retry));
        }
        let percent = Some(status.progress_percent).filter(|percent| *percent < PROGRESS_NOT_REPORTED);
        if status.current_state != State::DOWNLOAD && percent > watch.best_percent {
            (watch.best_percent, watch.deadline) = (percent, Instant::now() + PROGRESS_PATIENCE);
        }
        Ok(Outcome::Going)
    }
}

enum Outcome {
    Going,
    Applied,
    /// The device is in another state, without having said why.
    Left,
    Failed(String, Remedy),
}

impl Outcome {
    fn failed(result: impl std::fmt::Display, is_the_image: bool) -> Self {
        Self::Failed(
            format!("the device reports: {result}"),
            if is_the_image { Remedy::OtherPackage } else { Remedy::Retry },
        )
    }
}
