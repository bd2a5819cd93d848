//! Updates that were recorded from libpldm's device, played from both ends.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use sideband_model::update::{Stage, Step};
use sideband_responder::Call;
use sideband_responder::pldm::{FirmwareDevice, Flash, Habits, Terminus};
use sideband_wire::Wire;
use sideband_wire::command::{CompletionCode, Request};
use sideband_wire::package::{self, Package, Record};
use sideband_wire::pldm::firmware::*;

use super::managed;
use crate::interop::{Bench, vectors};
use crate::tools;

const RECORDINGS: [&str; 5] =
    ["two-components", "short-tail", "verify-fails", "retry-and-timeout", "refusals"];

#[derive(Deserialize)]
pub(crate) struct Recording {
    #[serde(default)]
    images: Vec<String>,
    messages: Vec<Message>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Message {
    #[serde(default)]
    t_ms: u64,
    #[serde(default)]
    sender: String,
    /// From the MCTP type byte.
    #[serde(rename = "hex", deserialize_with = "with_type_byte")]
    pub(super) bytes: Vec<u8>,
}

fn with_type_byte<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Vec<u8>, D::Error> {
    hex::decode(format!("01{}", String::deserialize(deserializer)?)).map_err(serde::de::Error::custom)
}

pub(super) fn messages(path: &Path) -> Result<Vec<Message>> {
    Ok(tools::read_json::<Recording>(path)?.messages)
}

impl Message {
    fn is<R: Request>(&self) -> bool {
        Call::read(&self.bytes).is_some_and(|call| call.header.is::<R>())
    }

    fn request<R: Request>(&self) -> Option<R> {
        R::decode(Call::read(&self.bytes).filter(|call| call.is_request() && self.is::<R>())?.body).ok()
    }

    fn response<R: Request>(&self) -> Option<R::Response> {
        let call = Call::read(&self.bytes).filter(|call| !call.is_request() && self.is::<R>())?;
        R::Response::decode(call.body.strip_prefix(&[0])?).ok()
    }
}

/// The recorded device, as it describes itself in the one recording that asks.
#[derive(Debug, Clone)]
pub(crate) struct Described {
    identifiers: DeviceIdentifiers,
    parameters: FirmwareParameters,
    verdict: VerifyResult,
    written: Arc<Mutex<Vec<u8>>>,
}

pub(crate) fn load(bench: &Bench, name: &str) -> Result<(Recording, Described)> {
    let path = |name| bench.corpus.join(format!("pldm/exchange-update-{name}.json"));
    let (recording, inventory) =
        (tools::read_json::<Recording>(&path(name))?, messages(&path("two-components"))?);
    let described = Described {
        identifiers: inventory
            .iter()
            .find_map(Message::response::<QueryDeviceIdentifiers>)
            .context("no identifiers")?,
        parameters: inventory
            .iter()
            .find_map(Message::response::<GetFirmwareParameters>)
            .context("no parameters")?,
        verdict: recording
            .messages
            .iter()
            .find_map(Message::request)
            .map_or(VerifyResult::SUCCESS, |it: VerifyComplete| it.result),
        written: Arc::default(),
    };
    Ok((recording, described))
}

impl Flash for Described {
    fn descriptors(&self) -> Vec<Descriptor> {
        self.identifiers.0.clone()
    }

    fn parameters(&self) -> FirmwareParameters {
        self.parameters.clone()
    }

    fn downstream(&self) -> Vec<(u16, Vec<Descriptor>, Banks)> {
        Vec::new()
    }

    fn judge(&self, component: ComponentId, stamp: u32, _: &VersionString) -> Objection {
        match self.parameters.components.iter().find(|(id, _)| *id == component) {
            None => Objection::UNSUPPORTED,
            Some((_, banks)) if stamp == banks.active.comparison_stamp => Objection::SAME_STAMP,
            Some((_, banks)) if stamp < banks.active.comparison_stamp => Objection::LOWER_STAMP,
            Some(_) => Objection::NONE,
        }
    }

    fn begin(&mut self, _: &UpdateComponent) {}

    fn write(&mut self, bytes: &[u8]) {
        self.written.lock().unwrap_or_else(PoisonError::into_inner).extend(bytes);
    }

    fn verify(&mut self) -> VerifyResult {
        self.verdict
    }

    fn apply(&mut self) -> ApplyResult {
        ApplyResult::SUCCESS
    }

    fn activate(&mut self, self_contained: bool) -> Result<u16, UpdateError> {
        Ok(if self_contained { 7 } else { 0 })
    }

    fn abandon(&mut self) {}
}

/// Where we depart from libpldm on purpose: whether `ours` is what the specification calls for in its place.
fn is_known_departure(recorded: &Message, ours: &[u8]) -> bool {
    let ours = Message { bytes: ours.to_vec(), ..recorded.clone() };
    let states = |it: &Message| {
        it.response::<GetStatus>().map(|it| (it.current_state, it.previous_state, it.reason_code))
    };
    let (tail, our_tail) = (recorded.request::<RequestFirmwareData>(), ours.request::<RequestFirmwareData>());
    match (recorded.bytes.get(4), tail) {
        // It asks for a tail below the baseline.
        (_, Some(tail)) => {
            tail.length < BASELINE_TRANSFER
                && our_tail == Some(RequestFirmwareData { length: BASELINE_TRANSFER, ..tail })
        }
        // It says "not ready", with its buffer's old contents, for "not in update mode".
        (Some(&4), _) => ours.bytes.get(4..) == Some(&[UpdateError::NOT_IN_UPDATE_MODE.0]),
        // It rounds its percentage in steps, and keeps the auxiliary state of a component that is over.
        _ => states(recorded).is_some() && states(recorded) == states(&ours),
    }
}

pub(crate) fn our_device(bench: &Bench) -> Result<String> {
    let (mut same, mut departures) = (0, 0);
    for name in RECORDINGS {
        let (recording, flash) = load(bench, name)?;
        let written = flash.written.clone();
        let habits = Habits {
            transfer_size: 64,
            ask_again_after: Duration::from_secs(1),
            work_time: Duration::ZERO,
            ..Habits::default()
        };
        let mut ours =
            Terminus { firmware: Some(FirmwareDevice::new(Box::new(flash), habits)), ..Terminus::default() };
        let (mut response, mut activation) = (Vec::new(), Duration::ZERO);
        for message in &recording.messages {
            if message.bytes.get(4) != Some(&CompletionCode::NOT_READY.0) {
                vectors::check_round_trip(&message.bytes).with_context(|| hex::encode(&message.bytes))?;
            }
            let call = Call::read(&message.bytes).context("a message has no header")?;
            let device = ours.firmware.as_mut().context("no device")?;
            // The recorded device is idle at once, whatever it says that its activation takes.
            device.advance(Duration::from_millis(message.t_ms) + activation);
            activation += message
                .response::<ActivateFirmware>()
                .map_or(Duration::ZERO, |it| Duration::from_secs(it.estimated_seconds.into()));
            let sent = match (message.sender.as_str(), call.is_request()) {
                ("agent", true) => {
                    response = ours.serve(&call);
                    continue;
                }
                ("agent", false) => {
                    // An agent pads a tail to the length that was asked for.
                    let mut body = call.body.to_vec();
                    if message.response::<RequestFirmwareData>().is_some() {
                        body.resize(body.len().max(1 + BASELINE_TRANSFER as usize), 0);
                    }
                    device.take_answer(&Call { body: &body, ..call });
                    continue;
                }
                (_, true) => device.due().unwrap_or_default(),
                (_, false) => std::mem::take(&mut response),
            };
            match () {
                () if sent == message.bytes => same += 1,
                () if is_known_departure(message, &sent) => departures += 1,
                () => {
                    bail!("{name}: we send {} in place of {}", hex::encode(sent), hex::encode(&message.bytes))
                }
            }
        }
        let written = hex::encode(&*written.lock().unwrap_or_else(PoisonError::into_inner));
        let is_whole =
            written == recording.images.concat() || (name == "retry-and-timeout" && written.len() == 128);
        ensure!(is_whole, "{name}: our device wrote {written}");
    }
    Ok(format!(
        "in {} recordings our device sends {same} messages byte for byte, and departs as listed in {departures}",
        RECORDINGS.len()
    ))
}

/// The package that the recorded agent must have had.
fn package(recording: &Recording, device: &Described) -> Result<Vec<u8>> {
    let requests = || recording.messages.iter();
    let self_contained =
        requests().find_map(Message::request).is_some_and(|it: ActivateFirmware| it.self_contained != 0);
    let components: Vec<_> = requests()
        .filter_map(Message::request)
        .map(|it: UpdateComponent| package::Component {
            classification: it.component.classification,
            identifier: it.component.identifier,
            comparison_stamp: it.comparison_stamp,
            requested_activation: if self_contained { activation::SELF_CONTAINED } else { 0 },
            size: it.image_size,
            version: it.version,
            ..package::Component::default()
        })
        .collect();
    let record = Record {
        version: requests().find_map(Message::request::<RequestUpdate>).context("no RequestUpdate")?.version,
        components: (0..components.len()).collect(),
        descriptors: device.descriptors(),
        ..Record::default()
    };
    let mut package = Package { revision: 1, devices: vec![record], components, ..Package::default() };
    package.lay_out()?;
    Ok([package.encode_header()?, hex::decode(recording.images.concat())?].concat())
}

/// Plays the device's side, while the agent sends the recorded bytes. An agent may ask for the inventory and the
/// status whenever it likes, so those are answered from where the recording stands.
struct Playback {
    script: VecDeque<Message>,
    device: Described,
    states: (State, State),
    reason: IdleReason,
}

impl Playback {
    fn take(&mut self, message: &[u8]) -> Option<Vec<Vec<u8>>> {
        let call = Call::read(message)?;
        let status = Status {
            current_state: self.states.0,
            previous_state: self.states.1,
            aux_state: AuxState::NONE,
            aux_state_status: 0,
            progress_percent: PROGRESS_NOT_REPORTED,
            reason_code: self.reason,
            update_option_flags_enabled: 0,
        };
        let anytime = (call.serve(|GetStatus {}| Ok(status)))
            .or_else(|| call.serve(|QueryDeviceIdentifiers {}| Ok(self.device.identifiers.clone())))
            .or_else(|| call.serve(|GetFirmwareParameters {}| Ok(self.device.parameters())));
        if anytime.is_some() {
            return Some(Vec::from_iter(anytime));
        }
        // With no component left, cancelling the update is enough.
        if call.header.is::<CancelUpdate>() {
            self.script.retain(|recorded| !recorded.is::<CancelUpdateComponent>());
        }
        let skip = if call.is_request() { 2 } else { 0 };
        self.script.pop_front_if(|next| next.bytes.get(skip..) == message.get(skip..))?;
        let (state, reason) = match (call.header.command, call.body.first()) {
            (RequestUpdate::COMMAND, _) => (State::LEARN, self.reason),
            (PassComponentTable::COMMAND, Some(4 | 5)) | (ApplyComplete::COMMAND, _) => {
                (State::READY, self.reason)
            }
            (UpdateComponent::COMMAND, _) => (State::DOWNLOAD, self.reason),
            (TransferComplete::COMMAND, _) => (State::VERIFY, self.reason),
            (VerifyComplete::COMMAND, _) if self.device.verdict == VerifyResult::SUCCESS => {
                (State::APPLY, self.reason)
            }
            (ActivateFirmware::COMMAND, _) => (State::IDLE, IdleReason::ACTIVATED),
            (CancelUpdate::COMMAND, _) => (State::IDLE, IdleReason::CANCELLED),
            _ => (self.states.0, self.reason),
        };
        if state != self.states.0 {
            (self.states, self.reason) = ((state, self.states.0), reason);
        }
        let sent = std::iter::from_fn(|| self.script.pop_front_if(|next| next.sender == "device"));
        let is_request = |it: &Message| Call::read(&it.bytes).is_some_and(|call| call.is_request());
        Some(
            sent.map(|it| if is_request(&it) { it.bytes } else { managed::answer_with(&call, &it.bytes) })
                .collect(),
        )
    }
}

/// The other two recordings are of an agent that misbehaves.
pub(crate) fn our_agent(bench: &Bench) -> Result<String> {
    let mut count = 0;
    // The recorded device never shows a new version, so a self-contained activation cannot be confirmed.
    let endings = [Some(Step::Activate), None, Some(Step::Verify)];
    for (name, failing_step) in RECORDINGS.into_iter().zip(endings) {
        let (recording, device) = load(bench, name)?;
        let package = package(&recording, &device)?;
        let is_anytime = |it: &Message| {
            it.is::<GetStatus>() || it.is::<QueryDeviceIdentifiers>() || it.is::<GetFirmwareParameters>()
        };
        let script: VecDeque<_> = recording.messages.into_iter().filter(|it| !is_anytime(it)).collect();
        count += script.iter().filter(|it| it.sender == "agent" && !it.is::<CancelUpdateComponent>()).count();
        let playback = Arc::new(Mutex::new(Playback {
            script,
            device,
            states: (State::IDLE, State::IDLE),
            reason: IdleReason::INITIALISED,
        }));
        let (shared, strays) = (playback.clone(), Arc::new(Mutex::new(Vec::new())));
        let seen = strays.clone();
        let play = move |message: &[u8]| {
            shared.lock().unwrap_or_else(PoisonError::into_inner).take(message).unwrap_or_else(|| {
                seen.lock().unwrap_or_else(PoisonError::into_inner).push(hex::encode(message));
                Vec::new()
            })
        };
        let job = managed::update(bench, &package, Box::new(play))?;
        let strays = strays.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let left = playback.lock().unwrap_or_else(PoisonError::into_inner).script.len();
        ensure!(
            strays.is_empty() && left == 0,
            "{name}: we also sent {strays:?}, and {left} messages are left"
        );
        let stage = &job.parts().next().context("nothing was planned")?.stage;
        let failed_at = if let Stage::Failed(failure) = stage { Some(failure.step) } else { None };
        ensure!(failed_at == failing_step, "{name}: it ended as {stage:?}");
    }
    Ok(format!("in 3 recordings our agent sends the {count} recorded messages byte for byte, and no other"))
}
