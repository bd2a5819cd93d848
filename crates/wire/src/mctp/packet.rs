//! Packets, and cutting a message into them.

use super::Eid;
use crate::{DecodeError, Reader, Wire};

/// The payload size that every endpoint takes.
pub const BASELINE_UNIT: usize = 64;
/// How many tags one endpoint can have open towards another.
pub const TAGS: u8 = 8;

const HEADER_VERSION: u8 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tag {
    /// Set in a request, clear in its response.
    pub owner: bool,
    pub value: u8,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Packet {
    pub destination: Eid,
    pub source: Eid,
    pub first: bool,
    pub last: bool,
    pub sequence: u8,
    pub tag: Tag,
    pub payload: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub destination: Eid,
    pub source: Eid,
    pub tag: Tag,
    /// From the message type byte.
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn packets(&self, first_sequence: u8) -> impl Iterator<Item = Packet> {
        let count = self.bytes.len().div_ceil(BASELINE_UNIT);
        let sequences = (0..4).cycle().skip((first_sequence % 4).into());
        self.bytes.chunks(BASELINE_UNIT).zip(sequences).enumerate().map(
            move |(index, (payload, sequence))| Packet {
                destination: self.destination,
                source: self.source,
                first: index == 0,
                last: index + 1 == count,
                sequence,
                tag: self.tag,
                payload: payload.to_vec(),
            },
        )
    }

    /// The response to this request, from an endpoint whose EID is now `source`.
    pub fn response(&self, source: Eid, bytes: Vec<u8>) -> Self {
        Self { destination: self.source, source, tag: Tag { owner: false, value: self.tag.value }, bytes }
    }
}

impl Wire for Packet {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let version = reader.read::<u8>("header_version")? & 0x0f;
        if version != HEADER_VERSION {
            return Err(reader.invalid("header_version", format!("version {version} is unknown")));
        }
        let (destination, source) = (reader.read("destination_eid")?, reader.read("source_eid")?);
        let flags: u8 = reader.read("packet_flags")?;
        let (first, last, sequence) = (flags & 0x80 != 0, flags & 0x40 != 0, flags >> 4 & 3);
        let tag = Tag { owner: flags & 0x08 != 0, value: flags % TAGS };
        reader.explain(|| {
            Some(format!(
                "first {first}, last {last}, sequence {sequence}, tag owner {}, tag {}",
                tag.owner, tag.value
            ))
        });
        Ok(Self {
            destination,
            source,
            first,
            last,
            sequence,
            tag,
            payload: reader.rest("payload")?.to_vec(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let flags = u8::from(self.first) << 7
            | u8::from(self.last) << 6
            | (self.sequence & 3) << 4
            | u8::from(self.tag.owner) << 3
            | (self.tag.value % TAGS);
        out.extend([HEADER_VERSION, self.destination.0, self.source.0, flags]);
        out.extend(&self.payload);
    }
}
