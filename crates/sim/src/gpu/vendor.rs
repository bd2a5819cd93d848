//! The GPU's side of NVIDIA's public command set. It writes its answers by hand, not from the BMC's table.

use std::time::Duration;

use sideband_responder::{Call, Outbox};
use sideband_wire::command::{CompletionCode as Code, Direction, Header, Protocol};
use sideband_wire::mctp::Eid;
use sideband_wire::pldm::Bitmap;
use sideband_wire::vdm::{self, Aggregate, Data, Event, Format, LongResult, NVIDIA, Sample, VendorId};
use sideband_wire::{Reader, Rest, Wire};

use super::Product;
use super::design::LINKS;
use super::load::{Load, Source};
use crate::Random;

const ALL_SENSORS: u8 = 0xff;
const PUSH: u8 = 2;
/// No ID in the PCI registry, so that nothing takes this for a real product.
const PCI_VENDOR: u32 = 0xfffe;
const DISCOVERY: &[u8] = &[0x00, 0x01, 0x02, 0x05, 0x06, 0x09];
/// By message type.
const GPU_COMMANDS: [&[u8]; 4] =
    [DISCOVERY, &[0x01, 0x41, 0x42, 0x43], &[0x04], &[0x00, 0x03, 0x06, 0x0b, 0x0c, 0x0f, 0x47, 0x7d]];
const PCIE_PART_COMMANDS: [&[u8]; 4] = [DISCOVERY, &[], &[0x04], &[0x00, 0x03]];

#[derive(Debug)]
pub(super) struct Vendor {
    product: Product,
    link_is_down: bool,
    binding: VendorId,
    wants_acknowledgement: bool,
    pub(super) receiver: Option<Eid>,
    pub(super) outbox: Outbox,
    /// By message type, a bit for each event.
    sources: [u8; 4],
    errors: u32,
}

enum Answer {
    Data(Vec<u8>),
    Samples(Vec<Sample>),
    /// The data follow in an event.
    Later(Vec<u8>),
}

fn words(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

impl Vendor {
    pub(super) fn new(product: Product, binding: VendorId, wants_acknowledgement: bool) -> Self {
        Self {
            product,
            link_is_down: false,
            binding,
            wants_acknowledgement,
            receiver: None,
            outbox: Outbox::default(),
            sources: [0; 4],
            errors: 0,
        }
    }

    /// For control command 06. With OCP's number, the PCI vendor says whose commands these are.
    pub(super) fn vendors(&self) -> Vec<VendorId> {
        [self.binding].into_iter().chain((self.binding != NVIDIA.vendor).then_some(NVIDIA.vendor)).collect()
    }

    pub(super) fn serve(
        &mut self,
        call: &Call<'_>,
        link_is_down: bool,
        load: &Load,
        random: &mut Random,
    ) -> Option<Vec<u8>> {
        self.link_is_down = link_is_down;
        let Protocol::Vendor { vendor, message_type, format } = call.header.protocol else { return None };
        if vendor != self.binding {
            return None;
        }
        let mut reader = Reader::new(call.body);
        let data = vdm::read_request(&mut reader, format, |data| Ok(data.rest("data")?.to_vec()));
        let data = data.and_then(|data| reader.finish().map(|()| data)).map_err(|_| Code::INVALID_LENGTH);
        let Header { command, instance, .. } = call.header;
        Some(match data.and_then(|data| self.answer(message_type, command, &data, load, random)) {
            Ok(Answer::Data(data)) => call.header.respond(Code::SUCCESS, &Data(data)),
            Ok(Answer::Samples(samples)) => call.header.respond(Code::SUCCESS, &Aggregate(samples)),
            Ok(Answer::Later(data)) => {
                let result = LongResult { instance, code: Code::SUCCESS, reason: 0, data: Rest(data) };
                self.raise(0, 2, u16::from_le_bytes([message_type, command]), result.encode());
                call.header.respond(Code::ACCEPTED, &0u16)
            }
            Err(code) => call.header.respond(code, &0u16),
        })
    }

    pub(super) fn report_error(&mut self, now: Duration) {
        const ROW_REMAPPED: u32 = 63;
        self.errors += 1;
        let head = [words(&[0, ROW_REMAPPED, self.errors]), (now.as_nanos() as u64).encode()].concat();
        self.raise(3, 1, 0, [head.as_slice(), b"Simulated memory error"].concat());
    }

    fn will_send(&self, message_type: u8, id: u8) -> bool {
        let enabled = self.sources.get(usize::from(message_type)).is_some_and(|mask| mask >> id & 1 != 0);
        enabled && self.receiver.is_some()
    }

    fn raise(&mut self, message_type: u8, id: u8, state: u16, data: Vec<u8>) {
        if self.will_send(message_type, id) {
            let protocol = Protocol::Vendor { vendor: self.binding, message_type, format: Format::Short };
            let flags = if self.wants_acknowledgement { Event::ACKNOWLEDGE } else { 0 };
            let header = Header { protocol, direction: Direction::Datagram, instance: 0, command: flags };
            self.outbox.push(header, &Event { id, class: 0, state, data }, self.wants_acknowledgement);
        }
    }

    fn answer(
        &mut self,
        kind: u8,
        command: u8,
        data: &[u8],
        load: &Load,
        random: &mut Random,
    ) -> Result<Answer, Code> {
        let offered = if self.product == Product::Gpu { GPU_COMMANDS } else { PCIE_PART_COMMANDS };
        let commands = offered.get(usize::from(kind)).ok_or(Code::UNSUPPORTED_VENDOR_TYPE)?;
        if !commands.contains(&command) {
            return Err(Code::UNSUPPORTED_COMMAND);
        }
        let mut read = |source| load.read(source, random);
        let busy = |idle: f64, full: f64| (idle + (full - idle) * load.utilisation) as u32;
        Ok(Answer::Data(match (kind, command, data) {
            (0, 0x00, []) => Vec::new(),
            (0, 0x01, []) => Bitmap::<32>::of(0..4).encode(),
            (0, 0x02, &[asked]) => {
                let commands = offered.get(usize::from(asked)).ok_or(Code::INVALID_DATA)?;
                Bitmap::<32>::of(commands.iter().copied()).encode()
            }
            (0, 0x05, &[asked, mask, _, _, _, _, _, _, _]) => {
                *self.sources.get_mut(usize::from(asked)).ok_or(Code::INVALID_DATA)? = mask;
                Vec::new()
            }
            (0, 0x06, &[mode, receiver]) => {
                self.receiver = (mode == PUSH).then_some(Eid(receiver));
                Vec::new()
            }
            (0, 0x09, []) => vec![if self.product == Product::Gpu { 0 } else { 2 }, 0],
            (1, 0x41, []) => vec![LINKS],
            (1, 0x01 | 0x42 | 0x43, &[port]) if !(1..=LINKS).contains(&port) => {
                return Err(Code::INVALID_DATA);
            }
            (1, 0x43, [1]) if self.link_is_down => vec![1, 2],
            (1, 0x43, [_]) => vec![2, 2],
            (1, 0x42, [_]) => words(&[0, 100_000, 97_000_000, 2]),
            (1, 0x01, &[port]) => port_counters(load, port),
            (2, 0x04, [0, 0]) => match self.product {
                Product::Gpu => words(&[PCI_VENDOR, 0x0700, PCI_VENDOR, 0x0001]),
                Product::Switch { .. } => words(&[PCI_VENDOR, 0x0500, PCI_VENDOR, 0x0001]),
                // A retimer has no configuration space.
                Product::Retimer => return Err(Code::INVALID_DATA),
            },
            (2, 0x04, [0, 1]) => words(&[5, 5, 5, 5, 5]),
            (2, 0x04, [0, 2]) => words(&[0; 4]),
            (2, 0x04, [_, _]) => return Err(Code::INVALID_DATA),
            (3, 0x00, &[sensor]) => {
                return sensors(
                    sensor,
                    &[1.0, 0.8].map(|share| ((read(Source::Heat(share)) * 256.0) as i32).encode()),
                );
            }
            (3, 0x03, &[sensor, _]) => {
                return sensors(sensor, &[((read(Source::Power(1.0)) * 1e3) as u32).encode()]);
            }
            (3, 0x06, &[sensor]) => {
                return sensors(sensor, &[((read(Source::Energy) * 1e3) as u64).encode()]);
            }
            (3, 0x0f, &[sensor]) => {
                return sensors(sensor, &[((read(Source::Voltage(0.85)) * 1e6) as u32).encode()]);
            }
            (3, 0x0b, [0]) => words(&[busy(900.0, 1900.0)]),
            (3, 0x0b, [1]) => words(&[2600]),
            (3, 0x0b, [_]) => return Err(Code::INVALID_DATA),
            (3, 0x0c, [7]) => words(&[128 * 1024]),
            (3, 0x0c, [26]) => words(&[900]),
            (3, 0x0c, [27]) => words(&[1900]),
            (3, 0x0c, [28]) => words(&[1600]),
            (3, 0x0c, [29]) => words(&[2600]),
            (3, 0x0c, [_]) => return Err(Code::INVALID_DATA),
            (3, 0x47, []) => {
                let utilisation = words(&[busy(0.0, 100.0), busy(0.0, 70.0)]);
                return Ok(if self.will_send(0, 2) {
                    Answer::Later(utilisation)
                } else {
                    Answer::Data(utilisation)
                });
            }
            (3, 0x7d, []) => [vec![0, 0], words(&[0, 0, 0, self.errors, 0])].concat(),
            _ => return Err(Code::INVALID_LENGTH),
        }))
    }
}

fn sensors(asked: u8, values: &[Vec<u8>]) -> Result<Answer, Code> {
    if asked == ALL_SENSORS {
        let samples = (0..).zip(values).map(|(tag, value)| Sample { tag, valid: true, value: value.clone() });
        return Ok(Answer::Samples(samples.collect()));
    }
    values.get(usize::from(asked)).cloned().map(Answer::Data).ok_or(Code::INVALID_DATA)
}

/// Traffic grows with the work done.
fn port_counters(load: &Load, port: u8) -> Vec<u8> {
    let packets = (load.joules * (1000.0 + f64::from(port))) as u64;
    let counters =
        [(0, packets), (1, packets * 256), (6, 0), (7, packets), (9, packets * 256), (19, 0), (20, 0)];
    let supported: u32 = counters.iter().map(|(slot, _)| 1 << slot).sum();
    let slots =
        (0..32).map(|slot| counters.iter().find(|counter| counter.0 == slot).map_or(0, |counter| counter.1));
    supported.encode().into_iter().chain(slots.flat_map(u64::to_le_bytes)).collect()
}
