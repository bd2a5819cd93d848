//! MCTP packets in a pcap file, as Linux captures them: a "cooked" header with protocol `0x00fa`, then the packet.

use std::time::Duration;

use super::Packet;
use crate::{DecodeError, Wire};

const MICROSECONDS: u32 = 0xa1b2_c3d4;
const NANOSECONDS: u32 = 0xa1b2_3c4d;
const PCAPNG: u32 = 0x0a0d_0d0a;
const LINUX_SLL: u32 = 113;
const LINUX_SLL2: u32 = 276;
const SNAP_LENGTH: u32 = 0x4_0000;
const ARPHRD_MCTP: u16 = 290;
const ETH_P_MCTP: u16 = 0x00fa;
const PACKET_HOST: u8 = 0;
const PACKET_OUTGOING: u8 = 4;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Captured {
    /// Since 1970.
    pub time: Duration,
    /// By whoever made the capture.
    pub sent: bool,
    /// Seven bits. Sideband writes the far end's in both directions, and Linux the sender's.
    pub address: Option<u8>,
    pub packet: Packet,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PcapError {
    #[error("it does not start as a pcap file does")]
    NotPcap,
    #[error("it is pcapng. Convert it: editcap -F pcap IN OUT")]
    Pcapng,
    #[error("its link type is {0}, and MCTP is captured with 113 or 276 (Linux cooked)")]
    LinkType(u32),
    #[error("the file ends inside this record")]
    CutShort,
    #[error("it is not MCTP")]
    OtherProtocol,
    #[error("only {kept} of its {size} bytes were captured")]
    Snapped { kept: u32, size: u32 },
    #[error(transparent)]
    Packet(#[from] DecodeError),
}

/// One item for each record, so that they number as in Wireshark.
pub struct Records<'a> {
    rest: &'a [u8],
    swapped: bool,
    nanoseconds: bool,
    link_type: u32,
}

pub fn file_header() -> Vec<u8> {
    // Version 2.4, then two fields that are no longer used.
    [MICROSECONDS, 0x0004_0002, 0, 0, SNAP_LENGTH, LINUX_SLL].map(u32::to_le_bytes).concat()
}

pub fn read(file: &[u8]) -> Result<Records<'_>, PcapError> {
    let mut records = Records { rest: file, swapped: false, nanoseconds: false, link_type: 0 };
    let [magic, .., link_type] = records.words::<6>().ok_or(PcapError::NotPcap)?;
    records.swapped = [MICROSECONDS, NANOSECONDS].contains(&magic.swap_bytes());
    let [magic, link_type] = [magic, link_type].map(|word| records.in_order(word));
    (records.nanoseconds, records.link_type) = (magic == NANOSECONDS, link_type & 0xffff);
    match (magic, records.link_type) {
        (MICROSECONDS | NANOSECONDS, LINUX_SLL | LINUX_SLL2) => Ok(records),
        (MICROSECONDS | NANOSECONDS, other) => Err(PcapError::LinkType(other)),
        (PCAPNG, _) => Err(PcapError::Pcapng),
        _ => Err(PcapError::NotPcap),
    }
}

impl Captured {
    pub fn record(&self) -> Vec<u8> {
        let direction = if self.sent { PACKET_OUTGOING } else { PACKET_HOST };
        let cooked = [direction.into(), ARPHRD_MCTP, self.address.is_some().into()].map(u16::to_be_bytes);
        let address = [self.address.unwrap_or(0), 0, 0, 0, 0, 0, 0, 0];
        let data =
            [cooked.as_flattened(), &address, &ETH_P_MCTP.to_be_bytes(), &self.packet.encode()].concat();
        let size = data.len() as u32;
        let header =
            [self.time.as_secs() as u32, self.time.subsec_micros(), size, size].map(u32::to_le_bytes);
        [header.as_flattened(), &data].concat()
    }
}

impl Records<'_> {
    fn in_order(&self, word: u32) -> u32 {
        if self.swapped { word.swap_bytes() } else { word }
    }

    fn words<const COUNT: usize>(&mut self) -> Option<[u32; COUNT]> {
        let words = *self.rest.as_chunks::<4>().0.first_chunk::<COUNT>()?;
        self.rest = self.rest.get(4 * COUNT..)?;
        Some(words.map(|word| self.in_order(u32::from_le_bytes(word))))
    }

    fn record(&mut self) -> Result<Captured, PcapError> {
        let [seconds, fraction, kept, size] = self.words().ok_or(PcapError::CutShort)?;
        let data = self.rest.split_off(..kept as usize).ok_or(PcapError::CutShort)?;
        let (protocol, direction, address_size, address, packet) = match (self.link_type, data) {
            (
                LINUX_SLL,
                &[_, way, _, _, _, size, address, _, _, _, _, _, _, _, high, low, ref packet @ ..],
            )
            | (
                LINUX_SLL2,
                &[
                    high,
                    low,
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    way,
                    size,
                    address,
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    _,
                    ref packet @ ..,
                ],
            ) => (u16::from_be_bytes([high, low]), way, size, address, packet),
            _ => return Err(PcapError::OtherProtocol),
        };
        if protocol != ETH_P_MCTP {
            return Err(PcapError::OtherProtocol);
        }
        if kept < size {
            return Err(PcapError::Snapped { kept, size });
        }
        let fraction = u64::from(fraction) * if self.nanoseconds { 1 } else { 1000 };
        Ok(Captured {
            time: Duration::from_secs(seconds.into()) + Duration::from_nanos(fraction),
            sent: direction == PACKET_OUTGOING,
            address: (address_size == 1).then_some(address),
            packet: Packet::decode(packet)?,
        })
    }
}

impl Iterator for Records<'_> {
    type Item = Result<Captured, PcapError>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = (!self.rest.is_empty()).then(|| self.record())?;
        if record == Err(PcapError::CutShort) {
            self.rest = &[];
        }
        Some(record)
    }
}
