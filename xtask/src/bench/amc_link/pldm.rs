//! `GetSensorReading` for each sensor in turn, with bytes and time counted as on an SMBus or an I3C bus.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use sideband_responder::Call;
use sideband_wire::Wire;
use sideband_wire::command::{Header, Request};
use sideband_wire::mctp::{Binding, Deframer, Eid, Frame, Message, Reassembler, Tag};
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::pdr::{Body, Pdr};
use sideband_wire::pldm::repository::GetPdr;
use sideband_wire::pldm::sensor::{GetSensorReading, SensorOperation};

use super::{Heard, Way};

/// With SMBus's acknowledge bit, or I3C's parity bit.
pub(super) const BITS_A_BYTE: f64 = 9.0;

pub(super) struct Pldm {
    stream: UnixStream,
    deframer: Deframer,
    bits_a_second: f64,
    bits: u64,
    /// By ID.
    sensors: BTreeMap<u16, String>,
}

impl Pldm {
    /// Reads the PDRs at full speed.
    pub(super) fn connect(socket: &Path, bits_a_second: f64) -> Result<Self> {
        let (stream, deframer) = (UnixStream::connect(socket)?, Deframer::new(Binding::Serial));
        stream.set_read_timeout(Some(Duration::from_secs(10)))?;
        let mut pldm = Self { stream, deframer, bits_a_second, bits: 0, sensors: BTreeMap::new() };
        let mut record_handle = 1;
        while record_handle != 0 {
            let part = pldm.call(GetPdr {
                record_handle,
                data_transfer_handle: 0,
                transfer_operation_flag: TransferOperation::FIRST,
                request_count: 2048,
                record_change_number: 0,
            })?;
            if let Body::SensorNames(names) = Pdr::decode(&part.record_data)?.body {
                let name = names.members.0.first().and_then(|names| names.preferred());
                pldm.sensors.insert(names.id, name.context("a sensor has no name")?.into());
            }
            record_handle = part.next_record_handle;
        }
        Ok(pldm)
    }

    pub(super) fn names(self) -> Vec<String> {
        self.sensors.into_values().collect()
    }

    pub(super) fn only(mut self, wanted: &BTreeMap<String, String>) -> Self {
        self.sensors.retain(|_, name| wanted.contains_key(name));
        self
    }

    fn call<R: Request>(&mut self, request: R) -> Result<R::Response> {
        let (bytes, tag) = (Header::request::<R>(0).with_body(&request), Tag { owner: true, value: 0 });
        self.bits += Binding::Smbus.bits_for(bytes.len());
        for packet in (Message { destination: Eid::NULL, source: Eid(8), tag, bytes }).packets(0) {
            self.stream.write_all(&Binding::Serial.frame(&Frame { to: 0, from: 0, packet }))?;
        }
        let (mut reassembler, mut buffer) = (Reassembler::default(), [0; 4096]);
        loop {
            for frame in self.deframer.by_ref() {
                let Some(answer) = reassembler.push(frame?.packet)?.filter(|it| !it.tag.owner) else {
                    continue;
                };
                self.bits += Binding::Smbus.bits_for(answer.bytes.len());
                let body = Call::read(&answer.bytes).and_then(|call| call.body.strip_prefix(&[0]));
                return Ok(R::Response::decode(body.context("the AMC refuses a request")?)?);
            }
            let length = self.stream.read(&mut buffer)?;
            ensure!(length > 0, "the AMC has closed the link");
            self.deframer.push(buffer.get(..length).unwrap_or_default());
        }
    }
}

impl Way for Pldm {
    fn sweep(&mut self) -> Result<Vec<Heard>> {
        let (start, bits_before, mut heard) = (Instant::now(), self.bits, Vec::new());
        for (sensor_id, sensor) in self.sensors.clone() {
            let reading = self.call(GetSensorReading { sensor_id, rearm_event_state: 0 })?;
            let on_the_wire = Duration::from_secs_f64((self.bits - bits_before) as f64 / self.bits_a_second);
            std::thread::sleep(on_the_wire.saturating_sub(start.elapsed()));
            if reading.operational_state == SensorOperation::ENABLED {
                let thousandths = reading.present_reading.to_f64() as i64;
                heard.push(Heard { sensor, thousandths, at: SystemTime::now(), taken: None });
            }
        }
        Ok(heard)
    }

    fn bytes(&self) -> u64 {
        (self.bits as f64 / BITS_A_BYTE) as u64
    }
}
