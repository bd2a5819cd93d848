//! Starting a round, and starting each of its components.

use std::time::Duration;

use sideband_model::update::{DeviceJob, Part, Phase, Remedy, Round, Stage};
use sideband_wire::package::{Component, Record};
use sideband_wire::pldm::firmware::*;
use sideband_wire::pldm::{TransferFlag, TransferOperation};

use super::agent::{Agent, Next, Stumble, open_parts, round};
use super::{plan, transfer};
use crate::lock;

const MAX_OPENINGS: u8 = 8;
/// Of components that the device has dropped without a word.
const MAX_RESENDS: u32 = 3;

impl Agent<'_> {
    fn record(&self, round: Round) -> Option<&Record> {
        plan::record(&self.staged.as_ref().ok()?.package, round)
    }

    pub(super) fn package_data(&self, job: &DeviceJob) -> &[u8] {
        round(job).and_then(|round| self.record(round)).map_or(&[], |record| &record.package_data)
    }

    pub(super) fn image(&self, part: &Part) -> Result<&Component, Stumble> {
        let package = &self.staged.as_ref()?.package;
        Ok(package.components.get(part.image).ok_or("the journal does not fit the package")?)
    }

    /// The device is asked again, since another may have taken its place.
    fn component(&self, part: &Part) -> Result<ComponentId, Stumble> {
        let entries = lock(&self.session.slot.firmware).clone();
        let entry = entries.iter().find(|entry| entry.info.id == part.firmware);
        let fitting =
            entry.filter(|entry| self.record(part.round).is_some_and(|it| it.matches(&entry.descriptors)));
        Ok(fitting.ok_or("the device in the slot no longer fits the package")?.component)
    }

    pub(super) async fn open_round(&mut self, job: &DeviceJob) -> Result<Next, Stumble> {
        if !self.force && !self.session.is_trusted() {
            let cause = "the device has not passed attestation, and the policy is to enforce it";
            return Ok(self.give_up(cause, Remedy::Force).await);
        }
        let Some(round) = round(job) else { return Ok(Next::Step) };
        let mut table = Vec::new();
        for (_, part) in open_parts(job) {
            let Component { comparison_stamp, version, .. } = self.image(part)?.clone();
            table.push((self.component(part)?, comparison_stamp, version));
        }
        self.change(|job| {
            (job.phase, job.may_be_updating) = (Phase::Opening, true);
            job.rounds_opened = job.rounds_opened.saturating_add(1);
        });
        if let Err(cause) = self.updater.save().await {
            return Ok(self.give_up(&cause, Remedy::Retry).await);
        }
        match self.announce(job, round, table).await {
            Ok(metadata) => {
                self.change(|job| (job.phase, job.metadata) = (Phase::Open, hex::encode(metadata)))
            }
            Err(Stumble(cause)) if job.rounds_opened >= MAX_OPENINGS => {
                return Ok(self.give_up(&cause, Remedy::Inspect).await);
            }
            Err(stumble) => return Err(stumble),
        }
        (self.has_activated, self.waiting_since) = (false, None);
        Ok(Next::Step)
    }

    /// Gives the device's metadata.
    async fn announce(
        &mut self,
        job: &DeviceJob,
        round: Round,
        table: Vec<(ComponentId, u32, VersionString)>,
    ) -> Result<Vec<u8>, Stumble> {
        if job.rounds_opened > MAX_OPENINGS {
            return Err("the device restarts whenever an update begins".into());
        }
        let max_transfer_size = transfer::size(self.session.endpoint.bus());
        let (package_data_length, max_outstanding_requests) = (self.package_data(job).len() as u16, 1);
        self.requests.clear();
        let granted = match round {
            Round::Downstream(_) => {
                self.call(RequestDownstreamUpdate {
                    max_transfer_size,
                    max_outstanding_requests,
                    package_data_length,
                })
                .await?
            }
            Round::Device(_) => {
                self.call(RequestUpdate {
                    max_transfer_size,
                    component_count: table.len() as u16,
                    max_outstanding_requests,
                    package_data_length,
                    version: self.record(round).map(|record| record.version.clone()).unwrap_or_default(),
                })
                .await?
            }
        };
        if granted.will_send_get_package_data != 0 && package_data_length > 0 {
            self.serve_package_data(job, granted.get_package_data_max_size).await?;
        }
        let metadata = self.read_metadata(granted.device_metadata_length.into()).await?;
        let count = table.len();
        for (position, (component, comparison_stamp, version)) in table.into_iter().enumerate() {
            let transfer_flag = TransferFlag::new(position == 0, position + 1 == count);
            // An objection here is not final: only UpdateComponent can force.
            self.call(PassComponentTable { transfer_flag, component, comparison_stamp, version }).await?;
        }
        Ok(metadata)
    }

    async fn read_metadata(&self, length: usize) -> Result<Vec<u8>, Stumble> {
        let mut metadata = Vec::new();
        let mut request =
            GetDeviceMetadata { data_transfer_handle: 0, transfer_operation_flag: TransferOperation::FIRST };
        while metadata.len() < length {
            let part = self.call(request).await?;
            metadata.extend(&part.data.0);
            if part.transfer_flag.is_last() || part.data.0.is_empty() {
                break;
            }
            let data_transfer_handle = part.next_data_transfer_handle;
            request =
                GetDeviceMetadata { data_transfer_handle, transfer_operation_flag: TransferOperation::NEXT };
        }
        match metadata.len() {
            given if given == length => Ok(metadata),
            given => Err(format!("the device announced {length} bytes of metadata, and gave {given}").into()),
        }
    }

    /// The device is between two components.
    pub(super) async fn go_on(&mut self, job: &DeviceJob, status: &Status) -> Result<Next, Stumble> {
        if let Some((position, part)) = open_parts(job).find(|(_, part)| part.stage.is_under_way()) {
            // A failure is in the journal before the device is told to leave that state.
            let has_left_apply = status.previous_state == State::APPLY && part.stage != Stage::Transferring;
            if self.applied.take() == Some(position) || has_left_apply {
                self.change_part(position, |part| part.stage = Stage::Applied);
                return Ok(Next::Step);
            }
            self.resends += 1;
            if self.resends > MAX_RESENDS {
                return Ok(self
                    .fail_part(position, "the device does not take the image".into(), Remedy::Inspect)
                    .await);
            }
        }
        let round = round(job).unwrap_or_default();
        let goes_on = matches!(round, Round::Downstream(_))
            || self.record(round).is_some_and(|record| record.options & Record::CONTINUE_AFTER_FAILURE != 0);
        if let Some(failed) =
            job.parts.iter().find(|part| part.round == round && part.has_failed() && !goes_on)
        {
            let cause =
                "another component of the device has failed, and the package forbids going on without it";
            let remedy =
                if let Stage::Failed(failure) = &failed.stage { failure.remedy } else { Remedy::Retry };
            return Ok(self.give_up(cause, remedy).await);
        }
        match open_parts(job).find(|(_, part)| part.stage != Stage::Applied) {
            Some((position, part)) => self.offer(position, part).await,
            None => self.activate(job).await,
        }
    }

    async fn offer(&mut self, position: usize, part: &Part) -> Result<Next, Stumble> {
        let Component { comparison_stamp, size, options, version, .. } = self.image(part)?.clone();
        let component = self.component(part)?;
        // A restarted daemon must know which image the device is asking for.
        self.change_part(position, |part| (part.stage, part.sent) = (Stage::Transferring, 0));
        if let Err(cause) = self.updater.save().await {
            return Ok(self.give_up(&cause, Remedy::Retry).await);
        }
        self.requests.clear();
        let update_option_flags =
            if self.force || options & Component::FORCE != 0 { FORCE_UPDATE } else { 0 };
        let request =
            UpdateComponent { component, comparison_stamp, image_size: size, update_option_flags, version };
        let answer = self.call(request).await?;
        self.erase_time = Duration::from_secs(answer.seconds_before_request_data.into());
        if answer.verdict.declined == 0 {
            return Ok(Next::Step);
        }
        // A device may call it the same by its stamp alone, or while another version is about to take over.
        let known = self.session.slot.module().firmware.iter().find(|it| it.id == part.firmware).cloned();
        let is_pending = known.as_ref().is_some_and(|it| it.pending.as_ref() == Some(&part.version));
        let is_active =
            known.is_some_and(|it| it.pending.is_none() && it.active.as_ref() == Some(&part.version));
        let objection = answer.verdict.objection;
        let is_same = [Objection::SAME_STAMP, Objection::SAME_VERSION].contains(&objection);
        let is_older = [Objection::LOWER_STAMP, Objection::LOWER_VERSION].contains(&objection);
        self.change_part(position, |part| {
            part.stage = Stage::Waiting;
            let cause = format!("the device declines the image: {objection}");
            match () {
                () if is_same && is_pending => part.stage = Stage::Staged { reported: true },
                () if is_same && is_active => part.stage = Stage::Skipped,
                () if (is_same || is_older) && update_option_flags == 0 => part.fail(cause, Remedy::Force),
                () => part.fail(cause, Remedy::OtherPackage),
            }
        });
        self.close_if_over(part.round).await;
        Ok(Next::Step)
    }

    /// A round in which nothing was applied ends with no activation.
    pub(super) async fn close_if_over(&self, ending: Round) {
        self.change(|job| {
            if round(job) != Some(ending) {
                (job.phase, job.rounds_opened, job.metadata) = (Phase::Closed, 1, String::new());
            }
        });
        self.updater.save_or_warn().await;
    }
}
