//! Each layer of IPMI over LAN by itself, since no mutation gets past the keys and checksums between them.

use sideband_gateway::ipmi::codec::{handshake, message, packet, request};

pub fn ipmi(input: &[u8]) {
    let _ = (packet::decode(input), message::decode(input));
    let [kind, command, ref data @ ..] = *input else { return };
    let _ = handshake::decode(kind, data);
    let with_checksum =
        |bytes: &[u8]| [bytes, &[bytes.iter().fold(0, |sum: u8, byte| sum.wrapping_sub(*byte))]].concat();
    let whole = [with_checksum(&[0x20, kind]), with_checksum(&[&[0x81, 0, command], data].concat())].concat();
    if let Some((header, data)) = message::decode(&whole) {
        let _ = request::decode(header, data);
    }
}
