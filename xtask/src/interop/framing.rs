//! Packets and frames: against libmctp's recorded bytes, and live against Code Construct's `mctp-estack`.

use anyhow::{Context, Result, anyhow, ensure};
use futures_util::FutureExt;
use mctp_estack::fragment::SendOutput;
use mctp_estack::i2c::MctpI2cEncap;
use mctp_estack::serial::MctpSerialHandler;
use serde::Deserialize;
use sideband_wire::Wire;
use sideband_wire::mctp::{Binding, Deframer, Eid, Frame, Message, Reassembler, Tag};

use super::Bench;
use crate::tools;

#[derive(Deserialize)]
struct Vector {
    name: String,
    dest_eid: u8,
    source_eid: u8,
    tag_owner: u8,
    tag: u8,
    message: String,
    packets: Vec<String>,
    serial_frames: Vec<String>,
    smbus_dest_7bit: u8,
    smbus_source_7bit: u8,
    smbus_frames: Vec<String>,
}

pub(super) fn frames(
    binding: Binding,
    (to, from): (u8, u8),
    message: &Message,
    sequence: u8,
) -> Vec<Vec<u8>> {
    message.packets(sequence).map(|packet| binding.frame(&Frame { to, from, packet })).collect()
}

/// The one message in these frames, with its first sequence number.
pub(super) fn receive(binding: Binding, frames: &[u8]) -> Result<(Message, u8)> {
    let (mut deframer, mut reassembler, mut first_sequence) =
        (Deframer::new(binding), Reassembler::default(), None);
    deframer.push(frames);
    for frame in deframer {
        let packet = frame?.packet;
        let sequence = *first_sequence.get_or_insert(packet.sequence);
        if let Some(message) = reassembler.push(packet)? {
            return Ok((message, sequence));
        }
    }
    Err(anyhow!("the frames hold no whole message"))
}

pub(super) fn check_recorded(bench: &Bench) -> Result<String> {
    let vectors: Vec<Vector> = tools::read_json(&bench.corpus.join("mctp/framing.json"))?;
    ensure!(!vectors.is_empty(), "no vectors");
    for vector in &vectors {
        let tag = Tag { owner: vector.tag_owner == 1, value: vector.tag };
        let (destination, source) = (Eid(vector.dest_eid), Eid(vector.source_eid));
        let message = Message { destination, source, tag, bytes: hex::decode(&vector.message)? };
        let packets: Vec<_> = message.packets(0).map(|packet| hex::encode(packet.encode())).collect();
        ensure!(packets == vector.packets, "{}: our packets differ", vector.name);
        let addresses = (vector.smbus_dest_7bit, vector.smbus_source_7bit);
        for (binding, expected) in
            [(Binding::Serial, &vector.serial_frames), (Binding::Smbus, &vector.smbus_frames)]
        {
            let ours: Vec<_> = frames(binding, addresses, &message, 0).into_iter().map(hex::encode).collect();
            ensure!(ours == *expected, "{}: our {binding:?} frames differ", vector.name);
            let (received, _) =
                receive(binding, &hex::decode(expected.concat())?).context(vector.name.clone())?;
            ensure!(received == message, "{}: we read another message from {binding:?}", vector.name);
        }
    }
    Ok(format!("{} messages, as packets, serial frames and SMBus frames, both ways", vectors.len()))
}

const OURS: (Eid, u8) = (Eid(8), 0x10);
const THEIRS: (Eid, u8) = (Eid(0x7e), 0x32);
/// The most that the peer is built to reassemble.
const PEER_MAX_MESSAGE: usize = 1032;

pub(super) fn check_peer(_: &Bench) -> Result<String> {
    let mut peer = mctp_estack::Stack::new(mctp::Eid(THEIRS.0.0), 68, 0);
    for size in 1..=PEER_MAX_MESSAGE {
        // The peer takes PLDM's type byte apart. The rest runs through every value, flags and escapes too.
        let bytes = std::iter::once(1).chain((1..size).map(|index| (index * 37 + size) as u8)).collect();
        let tag = Tag { owner: true, value: (size % 8) as u8 };
        let request = Message { destination: THEIRS.0, source: OURS.0, tag, bytes };
        for binding in [Binding::Serial, Binding::Smbus] {
            let echoed = echo(&mut peer, binding, &request, size as u8);
            let (response, _) =
                receive(binding, &echoed.with_context(|| format!("{size} bytes on {binding:?}"))?)?;
            let expected = request.response(THEIRS.0, request.bytes.clone());
            ensure!(response == expected, "{size} bytes came back changed on {binding:?}");
        }
    }
    Ok(format!(
        "every size from 1 to {PEER_MAX_MESSAGE} bytes came back through mctp-estack, on serial and SMBus"
    ))
}

/// The peer takes our frames apart, reassembles the request, and sends the same bytes back in its own frames.
fn echo(peer: &mut mctp_estack::Stack, binding: Binding, request: &Message, sequence: u8) -> Result<Vec<u8>> {
    let refused = |error: mctp::Error| anyhow!("the peer refuses it: {error:?}");
    let (mut serial, smbus) = (MctpSerialHandler::new(), MctpI2cEncap::new(THEIRS.1));
    let mut received = None;
    for frame in frames(binding, (THEIRS.1, OURS.1), request, sequence) {
        let packet = match binding {
            Binding::Serial => {
                serial.recv_async(&mut frame.as_slice()).now_or_never().context("it waits for more")?
            }
            Binding::Smbus => smbus.decode(&frame, true).map(|(packet, _)| packet),
        };
        if let Some((message, handle)) = peer.receive(packet.map_err(refused)?).map_err(refused)? {
            received = Some((message.source, message.typ, message.tag.tag(), message.payload.to_vec()));
            peer.finished_receive(handle);
        }
    }
    let (source, message_type, tag, payload) = received.context("the peer reassembled nothing")?;
    let tag = Some(mctp::Tag::Unowned(tag));
    let mut fragmenter =
        peer.start_send(source, message_type, tag, true, mctp::MsgIC(false), None, None).map_err(refused)?;
    let (mut out, mut buffer) = (Vec::new(), [0; 68]);
    while let SendOutput::Packet(packet) = fragmenter.fragment(&payload, &mut buffer) {
        let mut frame = [0; 160];
        let size = match binding {
            Binding::Smbus => smbus.encode(OURS.1, packet, &mut frame, true).map_err(refused)?.len(),
            Binding::Serial => {
                let mut unused = frame.as_mut_slice();
                serial
                    .send_async(packet, &mut unused)
                    .now_or_never()
                    .context("it waits to write")?
                    .map_err(refused)?;
                160 - unused.len()
            }
        };
        out.extend(frame.iter().take(size));
    }
    Ok(out)
}
