//! Bytes from devices and files. Beyond not panicking, what decodes must survive being encoded again.

use sideband_attest::{Direction, Evidence, Message, Policy};
use sideband_model::inventory::AttestationStatus;
use sideband_wire::checksum::crc32;
use sideband_wire::command::{Described, Header};
use sideband_wire::mctp::{Binding, Deframer, MAX_MESSAGE, Packet, Reassembler};
use sideband_wire::package::Package;
use sideband_wire::pldm::pdr::Pdr;
use sideband_wire::vdm::{Aggregate, Event};
use sideband_wire::{Reader, Wire, fru, pldm, spdm};

use crate::items;

pub fn fru(image: &[u8]) {
    let decoded = fru::decode(image);
    // The daemon reads only these spans from an EEPROM.
    let mut sparse = vec![0xaa; image.len()];
    for span in fru::spans(image) {
        sparse[span.clone()].copy_from_slice(&image[span]);
    }
    assert_eq!(fru::decode(&sparse), decoded);
    if let Some(encoded) = decoded.ok().and_then(|decoded| decoded.fru.encode().ok()) {
        fru::decode(&encoded).unwrap();
    }
}

fn describe(bytes: &[u8]) -> Option<Described> {
    let mut reader = Reader::listing(bytes);
    reader.read::<Header>("header").ok()?.describe(&mut reader).ok()
}

/// From the type byte.
fn message(bytes: &[u8]) {
    if let Some(first) = describe(bytes) {
        assert_eq!(describe(&first.encoded), Some(first));
    }
}

/// As a control message, as a stream of frames, and as packets whose frames had good checksums.
pub fn mctp(input: &[u8]) {
    message(&[&[0], input].concat());
    for binding in [Binding::Smbus, Binding::Serial] {
        let frames = |piece: usize| {
            let mut deframer = Deframer::new(binding);
            let mut frames = Vec::new();
            for piece in input.chunks(piece) {
                deframer.push(piece);
                frames.extend(deframer.by_ref().flatten());
            }
            frames
        };
        assert_eq!(frames(7), frames(usize::MAX), "frames depend on how the stream was cut");
    }
    let mut reassembler = Reassembler::default();
    for packet in items(input).filter_map(|bytes| Packet::decode(bytes).ok()) {
        if let Ok(Some(whole)) = reassembler.push(packet) {
            assert!(whole.bytes.len() <= MAX_MESSAGE);
        }
    }
}

pub fn pldm(input: &[u8]) {
    message(&[&[1], input].concat());
    if let Ok(encoded) = Pdr::decode(input).map(|record| record.encode()) {
        assert_eq!(Pdr::decode(&encoded).unwrap().encode(), encoded);
    }
    if let Ok(record) = pldm::fru::Record::decode(input) {
        assert!(input.starts_with(&record.encode()));
    }
}

pub fn vdm(input: &[u8]) {
    message(&[&[0x7e], input].concat());
    message(&[&[0x7f], input].concat());
    if let Ok(samples) = Aggregate::decode(input) {
        assert_eq!(Aggregate::decode(&samples.encode()), Ok(samples));
    }
    if let Ok(event) = Event::decode(input) {
        assert_eq!(Event::decode(&event.encode()), Ok(event));
    }
}

pub fn package(input: &[u8]) {
    let _ = Package::read(input);
    // No mutation would get past the header's checksum.
    let [_, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _, revision, low, high, ..] = *input else { return };
    let covered =
        usize::from(u16::from_le_bytes([low, high])).saturating_sub(if revision >= 4 { 8 } else { 4 });
    let mut mended = input.to_vec();
    let Some(checksum) = mended.get_mut(covered..covered + 4) else { return };
    checksum.copy_from_slice(&crc32(&input[..covered]).to_le_bytes());
    if let Ok(package) = Package::read(mended.as_slice()) {
        let _ = package.release_time_text();
        package.encode_header().unwrap();
    }
}

/// A conversation: each message alone, and all of them as evidence.
pub fn spdm(input: &[u8]) {
    let mut evidence = Evidence::default();
    for (bytes, direction) in items(input).zip([Direction::Request, Direction::Response].into_iter().cycle())
    {
        let _ = spdm::describe(&mut Reader::listing(bytes));
        if let Ok((version, request)) = spdm::Request::decode(bytes) {
            assert_eq!(spdm::Request::decode(&request.encode(version)), Ok((version, request)));
        }
        evidence.messages.push(Message { direction, bytes: bytes.to_vec() });
    }
    let verdict = sideband_attest::verify(&evidence, &Policy::default(), None);
    assert_ne!(verdict.status, AttestationStatus::Passed, "it passed with no trusted root");
}
