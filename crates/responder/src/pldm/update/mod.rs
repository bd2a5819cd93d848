//! A firmware device (DSP0267): its states, and the commands that an update agent sends it.

mod pulling;

use std::fmt::Debug;
use std::time::Duration;

use sideband_wire::Wire;
use sideband_wire::command::{CompletionCode as Code, Header};
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::firmware::*;

use crate::{Call, Served};
use pulling::Request;

/// Of metadata and of the downstream tables.
const PART_SIZE: usize = 64;

/// Where a device keeps its images, and how it judges them.
pub trait Flash: Debug + Send {
    fn descriptors(&self) -> Vec<Descriptor>;
    fn parameters(&self) -> FirmwareParameters;
    /// Each by its index.
    fn downstream(&self) -> Vec<(u16, Vec<Descriptor>, Banks)>;
    fn judge(&self, component: ComponentId, stamp: u32, version: &VersionString) -> Objection;
    /// Erases the spare bank.
    fn begin(&mut self, component: &UpdateComponent);
    /// The image's next bytes.
    fn write(&mut self, bytes: &[u8]);
    fn verify(&mut self) -> VerifyResult;
    fn apply(&mut self) -> ApplyResult;
    /// Makes all that was applied pending. Gives the seconds that a self-contained activation takes.
    fn activate(&mut self, self_contained: bool) -> Result<u16, UpdateError>;
    /// Forgets all that was applied and not activated.
    fn abandon(&mut self);
}

/// The choices that the specification leaves to a device.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Habits {
    pub transfer_size: u32,
    /// FD_T1.
    pub give_up_after: Duration,
    /// FD_T2.
    pub ask_again_after: Duration,
    /// For verifying, and again for applying.
    pub work_time: Duration,
    /// Handed to the agent before the update, and asked for again before an image is applied.
    pub metadata: Vec<u8>,
    /// Refuses to activate unless every component of the table was applied.
    pub wants_whole_set: bool,
    /// Breaks the rules, by asking for bytes far beyond the image.
    pub overreaches: bool,
}

impl Default for Habits {
    fn default() -> Self {
        Self {
            transfer_size: 4096,
            give_up_after: Duration::from_secs(120),
            ask_again_after: Duration::from_secs(2),
            work_time: Duration::from_millis(500),
            metadata: Vec::new(),
            wants_whole_set: false,
            overreaches: false,
        }
    }
}

#[derive(Debug)]
pub struct FirmwareDevice {
    pub habits: Habits,
    flash: Box<dyn Flash>,
    now: Duration,
    state: State,
    previous_state: State,
    idle_reason: IdleReason,
    last_heard: Duration,
    instance: u8,
    update: Update,
}

/// All that is forgotten on going idle.
#[derive(Debug, Default)]
struct Update {
    transfer_size: u32,
    is_downstream: bool,
    table: Vec<PassComponentTable>,
    applied: Vec<ComponentId>,
    metadata_is_with_agent: bool,
    component: Option<UpdateComponent>,
    received: u32,
    /// The bytes of package data or metadata so far.
    pulled: Vec<u8>,
    /// The result that has stopped this component.
    failure: Option<u8>,
    /// What to ask next, and when.
    request: Option<(Request, Duration)>,
    asked: Option<Header>,
    active_from: Duration,
}

impl FirmwareDevice {
    pub fn new(flash: Box<dyn Flash>, habits: Habits) -> Self {
        Self {
            habits,
            flash,
            now: Duration::ZERO,
            state: State::IDLE,
            previous_state: State::IDLE,
            idle_reason: IdleReason::INITIALISED,
            last_heard: Duration::ZERO,
            instance: 0,
            update: Update::default(),
        }
    }

    pub fn state(&self) -> State {
        self.state
    }

    pub(super) fn commands(&self) -> Vec<u8> {
        let downstream = [0x03, 0x04, 0x05, 0x20].into_iter().filter(|_| !self.flash.downstream().is_empty());
        let metadata = (!self.habits.metadata.is_empty()).then_some(0x12);
        [0x01, 0x02, 0x10, 0x13, 0x14, 0x1a, 0x1b, 0x1c, 0x1d]
            .into_iter()
            .chain(downstream)
            .chain(metadata)
            .collect()
    }

    pub(super) fn serve(&mut self, call: &Call<'_>) -> Option<Vec<u8>> {
        if !self.commands().contains(&call.header.command) {
            return None;
        }
        None.or_else(|| self.serve_inventory(call))
            .or_else(|| call.serve(|GetStatus {}| Ok(self.status())))
            .or_else(|| {
                call.serve(|request: RequestUpdate| {
                    self.open(request.max_transfer_size, request.package_data_length, false)
                })
            })
            .or_else(|| {
                call.serve(|request: RequestDownstreamUpdate| {
                    self.open(request.max_transfer_size, request.package_data_length, true)
                })
            })
            .or_else(|| call.serve(|request| self.give_metadata(request)))
            .or_else(|| call.serve(|request| self.learn(request)))
            .or_else(|| call.serve(|request| self.start(request)))
            .or_else(|| call.serve(|request| self.activate(request)))
            .or_else(|| {
                call.serve(|CancelUpdateComponent {}| {
                    self.expect(&[State::DOWNLOAD, State::VERIFY, State::APPLY])?;
                    self.enter(State::READY);
                    Ok(())
                })
            })
            .or_else(|| {
                call.serve(|CancelUpdate {}| {
                    self.expect(&[State::LEARN, State::READY, State::DOWNLOAD, State::VERIFY, State::APPLY])?;
                    self.go_idle(IdleReason::CANCELLED);
                    Ok(Cancelled { non_functioning_indication: 0, non_functioning_bitmap: 0 })
                })
            })
    }

    fn serve_inventory(&self, call: &Call<'_>) -> Option<Vec<u8>> {
        let downstream = || self.flash.downstream().into_iter();
        None.or_else(|| {
            call.serve(|QueryDeviceIdentifiers {}| Ok(DeviceIdentifiers(self.flash.descriptors())))
        })
        .or_else(|| call.serve(|GetFirmwareParameters {}| Ok(self.flash.parameters())))
        .or_else(|| {
            call.serve(|QueryDownstreamDevices {}| {
                let count = downstream().len() as u16;
                Ok(DownstreamSupport {
                    update_supported: 1,
                    device_count: count,
                    max_device_count: count,
                    capabilities: 0,
                })
            })
        })
        .or_else(|| {
            call.serve(|request: QueryDownstreamIdentifiers| {
                let table = DownstreamIdentifiers(downstream().map(|(index, ids, _)| (index, ids)).collect());
                table_part(&table, request.transfer_operation_flag, request.data_transfer_handle)
            })
        })
        .or_else(|| {
            call.serve(|request: GetDownstreamParameters| {
                let devices = downstream().map(|(index, _, banks)| (index, banks)).collect();
                let table = DownstreamParameters { proxy_capabilities: 0, devices };
                table_part(&table, request.transfer_operation_flag, request.data_transfer_handle)
            })
        })
    }

    /// A command in its right state also shows that the agent is still there.
    fn expect(&mut self, states: &[State]) -> Result<(), Code> {
        match self.state {
            State::IDLE => Err(UpdateError::NOT_IN_UPDATE_MODE.into()),
            state if !states.contains(&state) => Err(UpdateError::INVALID_STATE.into()),
            _ => {
                self.last_heard = self.now;
                Ok(())
            }
        }
    }

    fn enter(&mut self, state: State) {
        (self.previous_state, self.state) = (self.state, state);
        (self.update.request, self.update.asked, self.update.failure) = (None, None, None);
    }

    fn go_idle(&mut self, reason: IdleReason) {
        self.flash.abandon();
        self.enter(State::IDLE);
        (self.idle_reason, self.update) = (reason, Update::default());
    }

    fn status(&self) -> Status {
        let Update { component, received, failure, .. } = &self.update;
        let component = component.as_ref().filter(|_| (State::DOWNLOAD..=State::APPLY).contains(&self.state));
        let percent = component
            .filter(|_| self.state == State::DOWNLOAD)
            .and_then(|component| (u64::from(*received) * 100).checked_div(component.image_size.into()));
        Status {
            current_state: self.state,
            previous_state: self.previous_state,
            aux_state: match failure {
                _ if self.state <= State::READY => AuxState::NONE,
                Some(_) => AuxState::FAILED,
                None if percent == Some(100) => AuxState::SUCCEEDED,
                None => AuxState::WORKING,
            },
            aux_state_status: failure.unwrap_or(0),
            progress_percent: percent.map_or(PROGRESS_NOT_REPORTED, |percent| percent as u8),
            reason_code: if self.state == State::IDLE { self.idle_reason } else { IdleReason::INITIALISED },
            update_option_flags_enabled: component.map_or(0, |c| c.update_option_flags & FORCE_UPDATE),
        }
    }

    fn open(&mut self, transfer_size: u32, package_data: u16, is_downstream: bool) -> Served<RequestUpdate> {
        if self.state != State::IDLE {
            return Err(UpdateError::ALREADY_IN_UPDATE_MODE.into());
        }
        if transfer_size < BASELINE_TRANSFER {
            return Err(Code::INVALID_DATA);
        }
        self.enter(State::LEARN);
        self.last_heard = self.now;
        self.update = Update {
            transfer_size: transfer_size.min(self.habits.transfer_size),
            is_downstream,
            request: (package_data > 0).then_some((Request::PackageData(None), self.now)),
            ..Update::default()
        };
        Ok(UpdateGranted {
            device_metadata_length: self.habits.metadata.len() as u16,
            will_send_get_package_data: (package_data > 0).into(),
            get_package_data_max_size: None,
        })
    }

    fn give_metadata(&mut self, request: GetDeviceMetadata) -> Served<GetDeviceMetadata> {
        self.expect(&[State::LEARN])?;
        let part =
            part(&self.habits.metadata, request.transfer_operation_flag, request.data_transfer_handle)?;
        self.update.metadata_is_with_agent |= part.transfer_flag.is_last();
        Ok(part)
    }

    fn objection(&self, component: ComponentId, stamp: u32, version: &VersionString) -> Objection {
        match component.is_downstream() == self.update.is_downstream {
            true => self.flash.judge(component, stamp, version),
            false => Objection::UNSUPPORTED,
        }
    }

    fn learn(&mut self, entry: PassComponentTable) -> Served<PassComponentTable> {
        self.expect(&[State::LEARN])?;
        let objection = self.objection(entry.component, entry.comparison_stamp, &entry.version);
        if entry.transfer_flag.is_last() {
            self.enter(State::READY);
        }
        self.update.table.retain(|known| known.component != entry.component);
        self.update.table.extend((objection != Objection::UNSUPPORTED).then_some(entry));
        Ok(verdict(objection))
    }

    fn start(&mut self, request: UpdateComponent) -> Served<UpdateComponent> {
        self.expect(&[State::READY])?;
        let forced = request.update_option_flags & FORCE_UPDATE;
        let is_listed = self.update.table.iter().any(|entry| {
            (entry.component, entry.comparison_stamp, &entry.version)
                == (request.component, request.comparison_stamp, &request.version)
        });
        let objection = match self.objection(request.component, request.comparison_stamp, &request.version) {
            Objection::SAME_STAMP | Objection::SAME_VERSION | Objection::LOWER_STAMP if forced != 0 => {
                Objection::NONE
            }
            objection => objection,
        };
        let objection = if objection == Objection::NONE && !is_listed {
            Objection::DIFFERS_FROM_TABLE
        } else {
            objection
        };
        if objection == Objection::NONE {
            self.flash.begin(&request);
            self.enter(State::DOWNLOAD);
            self.update.applied.retain(|applied| *applied != request.component);
            (self.update.component, self.update.received) = (Some(request), 0);
            self.ask_for_more();
        }
        Ok(ComponentAccepted {
            verdict: verdict(objection),
            update_option_flags_enabled: forced,
            seconds_before_request_data: 0,
        })
    }

    fn activate(&mut self, request: ActivateFirmware) -> Served<ActivateFirmware> {
        self.expect(&[State::READY])?;
        let Update { table, applied, .. } = &self.update;
        if applied.is_empty() || (self.habits.wants_whole_set && applied.len() < table.len()) {
            return Err(UpdateError::INCOMPLETE_UPDATE.into());
        }
        let estimated_seconds = self.flash.activate(request.self_contained != 0)?;
        self.enter(State::ACTIVATE);
        self.update.active_from = self.now + Duration::from_secs(estimated_seconds.into());
        if estimated_seconds == 0 {
            self.go_idle(IdleReason::ACTIVATED);
        }
        Ok(Activating { estimated_seconds })
    }
}

fn verdict(objection: Objection) -> ComponentVerdict {
    ComponentVerdict { declined: (objection != Objection::NONE).into(), objection }
}

fn part(whole: &[u8], operation: TransferOperation, handle: u32) -> Result<DataPart, Code> {
    Ok(DataPart::of(whole, operation, handle, PART_SIZE)?)
}

fn table_part<T: Wire>(table: &T, operation: TransferOperation, handle: u32) -> Result<TablePart<T>, Code> {
    let DataPart { next_data_transfer_handle, transfer_flag, data } =
        part(&table.encode(), operation, handle)?;
    Ok(TablePart::Piece { next_data_transfer_handle, transfer_flag, data: data.0 })
}
