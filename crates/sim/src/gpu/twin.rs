//! A recorded device in a simulated one's place. It says of itself what its original said, and its EID, TID,
//! events and effecters are live.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;

use sideband_probe::twin::Twin;
use sideband_responder::pldm::{Platform, Terminus};
use sideband_responder::{Call, Control};
use sideband_wire::command::{CompletionCode, Direction, Header, Protocol, Request};
use sideband_wire::mctp::control::{GetEndpointUuid, GetMessageTypeSupport};
use sideband_wire::pldm::PldmType;
use sideband_wire::pldm::base::{GetTid, GetTypes};
use sideband_wire::pldm::effecter::*;
use sideband_wire::pldm::firmware::RequestUpdate;
use sideband_wire::pldm::pdr::{Body, Pdr, Scale};
use sideband_wire::pldm::repository::{GetPdr, PdrPart};
use sideband_wire::pldm::sensor::*;
use sideband_wire::pldm::vocabulary::StateSet;
use sideband_wire::{Rest, Wire};

const INVALID_RECORD_HANDLE: CompletionCode = CompletionCode(0x82);
const UNABLE_TO_INITIATE_UPDATE: CompletionCode = CompletionCode(0x8a);

pub(super) struct Replay {
    twin: Arc<Twin>,
    /// By request. One is removed when a command has changed what it describes.
    answers: HashMap<Vec<u8>, Vec<u8>>,
    /// Each PDR's place in the responder's repository, from 1, by its handle in the original's.
    positions: HashMap<u32, u32>,
    records: Vec<Body>,
}

impl Replay {
    /// Makes the responders those of the recorded device.
    pub(super) fn install(twin: Arc<Twin>, control: &mut Control, terminus: &mut Terminus) -> Self {
        let answers = twin.answers.iter().map(|it| (it.request.clone(), it.response.clone())).collect();
        let records = twin.pdrs.iter().filter_map(|it| Some(Pdr::decode(&it.bytes).ok()?.body)).collect();
        let own_first_handle =
            twin.pdrs.first().and_then(|first| u32::decode(&first.bytes).ok()).map(|it| (it, 1));
        let positions = own_first_handle.into_iter().chain(twin.pdrs.iter().map(|it| it.handle).zip(1..));
        let mut replay = Self { positions: positions.collect(), twin, answers, records };
        control.uuid = replay.recorded(GetEndpointUuid {}).map_or([0; 16], |it| it.uuid);
        control.message_types =
            replay.recorded(GetMessageTypeSupport {}).map(|it| it.message_type.0).unwrap_or_default();
        control.vendors.clear();
        let tid = replay.recorded(GetTid {}).map_or(0, |it| it.tid);
        replay.forget(GetTid {});
        let has_platform = replay.offers(PldmType::PLATFORM);
        let platform = terminus.platform.take().unwrap_or_default();
        let platform = Platform { uuid: control.uuid, events: platform.events, ..Platform::default() };
        *terminus = Terminus {
            tid,
            platform: has_platform.then(|| replay.describe(platform)),
            ..Terminus::default()
        };
        replay
    }

    fn recorded<R: Request>(&self, request: R) -> Option<R::Response> {
        let response = self.answers.get(&Header::request::<R>(0).with_body(&request))?;
        R::Response::decode(response.strip_prefix(&[CompletionCode::SUCCESS.0])?).ok()
    }

    fn forget<R: Request>(&mut self, request: R) {
        self.answers.remove(&Header::request::<R>(0).with_body(&request));
    }

    fn offers(&self, pldm_type: PldmType) -> bool {
        self.recorded(GetTypes {}).is_some_and(|it| it.types.contains(pldm_type.0))
    }

    fn describe(&mut self, mut platform: Platform) -> Platform {
        for record in self.records.clone() {
            let numeric = match &record {
                Body::NumericSensor(pdr) => Some((pdr.sensor_id, Scale::new(pdr.units, pdr.conversion))),
                Body::CompactSensor(pdr) => Some((pdr.sensor_id, Scale::power_of_ten(pdr.unit_modifier))),
                _ => None,
            };
            platform.describe(record);
            let Some((sensor_id, scale)) = numeric else { continue };
            let Some(&value) = self.twin.readings.get(&sensor_id) else { continue };
            platform.sensors.set_value(sensor_id, Some(value));
            let request = GetSensorReading { sensor_id, rearm_event_state: 0 };
            let is_as_recorded = self.recorded(request.clone()).is_some_and(|it| {
                it.operational_state == SensorOperation::ENABLED
                    && (scale.value(it.present_reading) - value).abs() <= value.abs() * 1e-12
            });
            if !is_as_recorded {
                self.forget(request);
            }
        }
        platform.repository.records = self.twin.pdrs.iter().map(|it| it.bytes.clone()).collect();
        platform
    }

    /// `None` leaves the request to the live responders.
    pub(super) fn serve(&mut self, call: &Call<'_>, terminus: &mut Terminus) -> Option<Vec<u8>> {
        if call.header.direction != Direction::Request {
            return None;
        }
        if let Some(response) = self.answers.get(&key(call)) {
            let (code, body) = response.split_first()?;
            return Some(call.header.respond(CompletionCode(*code), &Rest(body.into())));
        }
        match call.header.protocol {
            _ if call.header.is::<GetPdr>() => call.serve(|request| self.pdr(call, request, terminus)),
            _ if call.header.is::<RequestUpdate>() && self.offers(PldmType::FIRMWARE) => {
                Some(call.refuse(UNABLE_TO_INITIATE_UPDATE))
            }
            Protocol::Pldm(PldmType::PLATFORM) => {
                let response = terminus.serve(call);
                if body_of(&response).is_ok() {
                    self.follow_change(call);
                }
                Some(response)
            }
            Protocol::Pldm(other) if other != PldmType::BASE && self.offers(other) => {
                Some(call.refuse(CompletionCode::UNSUPPORTED_COMMAND))
            }
            Protocol::Vendor { .. } => Some(call.refuse(CompletionCode::UNSUPPORTED_COMMAND)),
            _ => None,
        }
    }

    /// From now on, the effecter reads as it was set.
    fn follow_change(&mut self, call: &Call<'_>) {
        let Ok(effecter_id) = u16::decode(call.body) else { return };
        if call.header.is::<SetNumericEffecterValue>() {
            self.forget(GetNumericEffecterValue { effecter_id });
        } else if call.header.is::<SetStateEffecterStates>() {
            self.forget(GetStateEffecterStates { effecter_id });
        }
    }

    /// A requester may choose other part sizes than the probe did, so these are served afresh.
    fn pdr(
        &self,
        call: &Call<'_>,
        request: GetPdr,
        terminus: &mut Terminus,
    ) -> Result<PdrPart, CompletionCode> {
        let position = *self.positions.get(&request.record_handle).ok_or(INVALID_RECORD_HANDLE)?;
        let body = GetPdr { record_handle: position, ..request }.encode();
        let response = terminus.serve(&Call { body: &body, ..*call });
        let part = PdrPart::decode(body_of(&response)?).map_err(|_| CompletionCode::ERROR)?;
        let next_record_handle = self.twin.pdrs.get(position as usize).map_or(0, |next| next.handle);
        Ok(PdrPart { next_record_handle, ..part })
    }

    /// Takes up new settings. Breaks if it has been told to restart.
    pub(super) fn work(&self, platform: &mut Platform) -> ControlFlow<()> {
        platform.effecters.settle_values();
        for record in &self.records {
            let Body::StateEffecter(pdr) = record else { continue };
            match platform.effecters.take_request(pdr.effecter_id).and(pdr.members.0.first()).map(|it| it.set)
            {
                Some(
                    StateSet::RESTART_CAUSE | StateSet::RESTART_REQUEST | StateSet::SOFTWARE_TERMINATION,
                ) => {
                    return ControlFlow::Break(());
                }
                Some(StateSet::RESET_TO_DEFAULTS) => platform.effecters.restore_defaults(),
                _ => {}
            }
        }
        ControlFlow::Continue(())
    }
}

/// The request as the probe would have sent it: with instance ID 0, and without re-arming a sensor.
fn key(call: &Call<'_>) -> Vec<u8> {
    let mut body = call.body.to_vec();
    if call.header.is::<GetSensorReading>() || call.header.is::<GetStateSensorReadings>() {
        body.iter_mut().skip(size_of::<u16>()).for_each(|byte| *byte = 0);
    }
    Header { instance: 0, ..call.header }.with_body(&Rest(body))
}

fn body_of(response: &[u8]) -> Result<&[u8], CompletionCode> {
    match Call::read(response).and_then(|it| it.body.split_first()) {
        Some((0, body)) => Ok(body),
        other => Err(other.map_or(CompletionCode::ERROR, |(code, _)| CompletionCode(*code))),
    }
}
