//! Framing packets for SMBus (DSP0237) and for a serial line (DSP0253).

use super::{BASELINE_UNIT, Packet};
use crate::checksum::{crc8, fcs16};
use crate::{DecodeError, Wire};

const SMBUS_COMMAND: u8 = 0x0f;
const FLAG: u8 = 0x7e;
const ESCAPE: u8 = 0x7d;
const ESCAPE_BIT: u8 = 0x20;
const SERIAL_REVISION: u8 = 1;
const PACKET_HEADER: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Smbus,
    Serial,
}

/// A packet with its seven-bit physical addresses, which are 0 on a serial line.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Frame {
    pub to: u8,
    pub from: u8,
    pub packet: Packet,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    #[error("the checksum is {got:#x}, and should be {expected:#x}")]
    Checksum { expected: u16, got: u16 },
    #[error("the frame is shorter or longer than its count says")]
    Length,
    #[error(transparent)]
    Packet(#[from] DecodeError),
}

impl Binding {
    /// The packet must fit the one-byte count, as any from [`super::Message::packets`] does.
    pub fn frame(self, frame: &Frame) -> Vec<u8> {
        let packet = frame.packet.encode();
        let count = |extra| u8::try_from(packet.len() + extra).unwrap_or(u8::MAX);
        match self {
            Self::Smbus => {
                let mut out =
                    [&[frame.to << 1, SMBUS_COMMAND, count(1), frame.from << 1 | 1], &*packet].concat();
                out.push(crc8(&out));
                out
            }
            Self::Serial => {
                let mut out = vec![FLAG, SERIAL_REVISION, count(0)];
                for &byte in &packet {
                    match byte {
                        FLAG | ESCAPE => out.extend([ESCAPE, byte ^ ESCAPE_BIT]),
                        _ => out.push(byte),
                    }
                }
                out.extend(fcs16(&[&[SERIAL_REVISION, count(0)], &*packet].concat()).to_be_bytes());
                out.push(FLAG);
                out
            }
        }
    }

    /// The bit times that a message takes in baseline packets, escapes aside.
    pub fn bits_for(self, message_size: usize) -> u64 {
        let framing = match self {
            Self::Smbus => 5,
            Self::Serial => 6,
        };
        let bytes = message_size + message_size.div_ceil(BASELINE_UNIT) * (PACKET_HEADER + framing);
        bytes as u64 * self.bits_per_byte()
    }

    /// With SMBus's acknowledge bit, or a UART's start and stop bits.
    pub fn bits_per_byte(self) -> u64 {
        match self {
            Self::Smbus => 9,
            Self::Serial => 10,
        }
    }
}

/// Finds frames in a stream of bytes. A damaged frame costs that frame alone.
#[derive(Debug)]
pub struct Deframer {
    binding: Binding,
    buffer: Vec<u8>,
    start: usize,
}

enum Scan {
    NeedMore,
    NotAFrame,
    /// The frame and how many bytes it took.
    Frame(Result<Frame, FrameError>, usize),
}

impl Deframer {
    pub fn new(binding: Binding) -> Self {
        Self { binding, buffer: Vec::new(), start: 0 }
    }

    /// Take every frame before the next push, and no more than one frame stays buffered.
    pub fn push(&mut self, bytes: &[u8]) {
        self.buffer.drain(..std::mem::take(&mut self.start));
        self.buffer.extend(bytes);
    }
}

impl Iterator for Deframer {
    type Item = Result<Frame, FrameError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let unread = self.buffer.get(self.start..)?;
            let scan = match self.binding {
                Binding::Smbus => scan_smbus(unread),
                Binding::Serial => scan_serial(unread),
            };
            match scan {
                Scan::NeedMore => return None,
                Scan::NotAFrame => self.start += 1,
                Scan::Frame(frame, size) => {
                    self.start += size;
                    return Some(frame);
                }
            }
        }
    }
}

fn scan_smbus(bytes: &[u8]) -> Scan {
    let &[to, command, count, from, version, ..] = bytes else { return Scan::NeedMore };
    if to & 1 != 0 || command != SMBUS_COMMAND || from & 1 == 0 || version & 0x0f != 1 || count < 5 {
        return Scan::NotAFrame;
    }
    let size = usize::from(count) + 4;
    let Some((&pec, covered)) = bytes.get(..size).and_then(<[u8]>::split_last) else { return Scan::NeedMore };
    let expected = crc8(covered);
    if pec != expected {
        // The count may be what was damaged, so the next frame can start anywhere.
        return Scan::Frame(Err(FrameError::Checksum { expected: expected.into(), got: pec.into() }), 1);
    }
    let packet = Packet::decode(covered.get(4..).unwrap_or_default());
    Scan::Frame(packet.map(|packet| Frame { to: to >> 1, from: from >> 1, packet }).map_err(Into::into), size)
}

/// The count and the check are sent raw and may equal the flag, so bytes are counted.
fn scan_serial(bytes: &[u8]) -> Scan {
    let &[flag, revision, count, ref body @ ..] = bytes else { return Scan::NeedMore };
    if flag != FLAG || revision != SERIAL_REVISION {
        return Scan::NotAFrame;
    }
    let damaged = |error| Scan::Frame(Err(error), 1);
    let mut covered = vec![revision, count];
    let mut rest = body;
    for _ in 0..count {
        let (byte, after) = match rest {
            [] | [ESCAPE] => return Scan::NeedMore,
            [FLAG, ..] | [ESCAPE, FLAG, ..] => return damaged(FrameError::Length),
            [ESCAPE, byte, after @ ..] => (byte ^ ESCAPE_BIT, after),
            [byte, after @ ..] => (*byte, after),
        };
        covered.push(byte);
        rest = after;
    }
    let &[high, low, closing, ..] = rest else { return Scan::NeedMore };
    let (expected, got) = (fcs16(&covered), u16::from_be_bytes([high, low]));
    if closing != FLAG {
        return damaged(FrameError::Length);
    }
    if got != expected {
        return damaged(FrameError::Checksum { expected, got });
    }
    let packet = Packet::decode(covered.get(2..).unwrap_or_default());
    // The closing flag is left, since it may also open the next frame.
    let size = bytes.len() - rest.len() + 2;
    Scan::Frame(packet.map(|packet| Frame { to: 0, from: 0, packet }).map_err(Into::into), size)
}
