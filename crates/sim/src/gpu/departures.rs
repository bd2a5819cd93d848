//! Departures from the OCP specification, each of which a conformance rule must find. They are made by spoiling
//! what the healthy firmware has written.

use std::collections::BTreeSet;

use sideband_wire::checksum::crc32;
use sideband_wire::fru::{Field, Fru};
use sideband_wire::pldm::pdr::Body;
use sideband_wire::pldm::vocabulary::{EntityType, StateSet};

use super::design::{self, CARD};
use crate::{Fault, Random};

type Faults = BTreeSet<Fault>;

const UNSUPPORTED_COMMAND: u8 = 5;
/// A PLDM request that nobody asked for, as long as one packet.
pub(super) const CHATTER: [u8; 64] = {
    let mut message = [0; 64];
    (message[0], message[1], message[2], message[3]) = (0x01, 0x80, 0x02, 0x0a);
    message
};

/// Where a vendor message's command is, or an event's flags.
fn vendor_command_at(message: &[u8]) -> Option<usize> {
    match message.first() {
        Some(0x7e) => Some(6),
        Some(0x7f) => Some(8),
        _ => None,
    }
}

pub(super) fn is_vendor_message(message: &[u8]) -> bool {
    vendor_command_at(message).is_some()
}

/// `None` if it is not sent.
pub(super) fn response(faults: &Faults, mut message: Vec<u8>, random: &mut Random) -> Option<Vec<u8>> {
    for fault in faults {
        match (fault, message.as_mut_slice()) {
            (Fault::Flood, _) | (Fault::IgnoresUnknown, [0x00, _, _, UNSUPPORTED_COMMAND]) => return None,
            (Fault::OldMctp, [0x00, _, 0x04, 0, _, _, minor, update, _]) => (*minor, *update) = (0xf2, 0xf0),
            (Fault::EarlyMctp, [0x00, _, 0x04, 0, _, _, 0xf3, update, _]) => *update = 0xf1,
            (Fault::NoVersionCommand, [0x00, _, 0x04, ..]) | (Fault::NoVendorList, [0x00, _, 0x06, ..]) => {
                message.splice(3.., [UNSUPPORTED_COMMAND]);
            }
            (Fault::LaxLengths, [0x00, _, _, code @ 3] | [0x01, _, _, _, code @ 3]) => *code = 0,
            (Fault::OldSpdm, [0x05, 0x10, 0x04, ..]) => drop(message.splice(6.., [1, 0x00, 0x11])),
            (Fault::SpdmAnyOrder, [0x05, _, code @ 0x7f, 0x04, _]) => *code = 0x01,
            (Fault::OldPldm, [0x01, _, 0x00, 0x03, 0, ..]) => {
                let version = [0x00, 0xf0, 0xf0, 0xf1];
                message.splice(10.., version.into_iter().chain(crc32(&version).to_le_bytes()));
            }
            (Fault::NoPldmFru, [0x01, _, 0x00, 0x04, 0, types, ..]) => *types &= !(1 << 4),
            (Fault::UpdateAnyOrder, [0x01, _, 0x05, _, code @ 0x80]) => *code = 0,
            (Fault::BadFileCrc, [0x01, _, 0x00, 0x09, 0, .., last]) => *last ^= 0x55,
            (Fault::GenericVendorErrors, [0x7e | 0x7f, ..]) => {
                let code = vendor_command_at(&message).and_then(|at| message.get_mut(at + 1));
                code.into_iter().filter(|code| (2..=6).contains(&**code)).for_each(|code| *code = 1);
            }
            // Discovery is left alone, so that the garbage reaches every protocol.
            (Fault::Garbage, [0x00, _, 0x01 | 0x02 | 0x05, ..]) => {}
            (Fault::Garbage, _) => garble(&mut message, random),
            _ => {}
        }
    }
    Some(message)
}

/// Keeps enough of the header for the answer to be taken as one.
fn garble(message: &mut Vec<u8>, random: &mut Random) {
    let header = vendor_command_at(message).map_or(4, |at| at + 1);
    let mut below = |limit: usize| random.number() as usize % limit.max(1);
    match below(4) {
        0 => message.truncate(header + below(message.len().saturating_sub(header))),
        1 => message.extend((0..=below(80)).map(|_| below(256) as u8)),
        2 => message.iter_mut().skip(header + 1).for_each(|byte| *byte = below(256) as u8),
        _ => {
            let at = header + below(message.len().saturating_sub(header));
            message.iter_mut().skip(at).take(1).for_each(|byte| *byte = below(256) as u8);
        }
    }
}

pub(super) fn unasked(faults: &Faults, message: &mut [u8]) {
    const ACKNOWLEDGE: u8 = 0x10;
    let flags = vendor_command_at(message).and_then(|at| message.get_mut(at));
    if let Some(flags) = flags.filter(|_| faults.contains(&Fault::NoEventRetry)) {
        *flags |= ACKNOWLEDGE;
    }
}

/// `None` if the record is left out.
pub(super) fn record(faults: &Faults, mut record: Body) -> Option<Body> {
    for fault in faults {
        match (fault, &mut record) {
            (Fault::NoController, Body::EntityAssociation(association)) => {
                association.contained.0.retain(|entity| *entity != design::CONTROLLER);
            }
            (Fault::WrongContainer, Body::EntityAssociation(association)) => association.container_id += 1,
            (Fault::OrphanSensor, Body::NumericSensor(sensor))
                if sensor.sensor_id == design::INLET_SENSOR =>
            {
                sensor.entity.entity_instance = 9;
            }
            (Fault::NoHealth, Body::StateSensor(sensor))
                if sensor.entity.entity_type == EntityType::ACCELERATOR =>
            {
                return None;
            }
            (Fault::SimpleHealth, Body::StateSensor(sensor)) => {
                sensor.members.0.retain(|it| it.set == StateSet::HEALTH)
            }
            (Fault::NoPowerCap, Body::NumericEffecter(cap)) if cap.effecter_id == design::CARD_CAP => {
                return None;
            }
            (Fault::MisplacedReset, Body::StateEffecter(effecter)) => effecter.entity = CARD,
            _ => {}
        }
    }
    Some(record)
}

pub(super) fn eeprom(faults: &Faults, mut fru: Fru) -> Option<Vec<u8>> {
    if faults.contains(&Fault::FruNoBoard) {
        fru.board = None;
    }
    if let Some(product) = fru.product.as_mut().filter(|_| faults.contains(&Fault::FruNoSerial)) {
        product.serial_number = Field::from("N/A");
    }
    if faults.contains(&Fault::FruNoPointer) {
        fru.files.clear();
    }
    let mut image = fru.encode().ok()?;
    let file_byte = image.iter().rposition(|byte| ![0, 0xff].contains(byte));
    // The first area's language code, and the end of the DSP0220 file.
    for (fault, at) in [(Fault::FruBadChecksum, Some(10)), (Fault::FruBadFile, file_byte)] {
        if let Some(byte) = at.and_then(|at| image.get_mut(at)).filter(|_| faults.contains(&fault)) {
            *byte ^= 25;
        }
    }
    Some(image)
}
