//! DSP0220 files: a multi-record points to a table of them, which lies behind the IPMI areas.

use super::{Record, RecordType};
use crate::Wire;

/// The DMTF's enterprise number, 6836.
const DMTF: [u8; 3] = [0xb4, 0x1a, 0x00];
pub(super) const TABLE_IDENTIFIER: u16 = 0x1ab4;
pub(super) const TABLE_VERSION: u8 = 1;
pub(super) const TABLE_HEADER_BYTES: usize = 8;
pub(super) const ENTRY_BYTES: usize = 40;
pub(super) const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);

/// A file's contents are not interpreted.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct File {
    /// A UUID, in the order of its text form.
    pub format: [u8; 16],
    pub version: u32,
    pub flags: u16,
    pub context: u32,
    pub data: Vec<u8>,
}

impl File {
    /// Of these flags, the value 1 means MessagePack and 2 gzip.
    pub const ENCODING: u16 = 0b11;
    pub const CHECKSUM_PRESENT: u16 = 1 << 2;
    pub const RESIDENT: u16 = 1 << 5;
}

pub(super) use table::{Entry, TableHeader};

#[expect(unreachable_pub, reason = "`layout!` declares only public items")]
mod table {
    crate::layout! {
        pub struct TableHeader {
            pub identifier: u16,
            pub version: u8,
            pub count: u8,
            pub reserved: u32,
        }

        pub struct Entry {
            pub format: [u8; 16],
            pub version: u32,
            pub size: u32,
            /// From the table's header.
            pub offset: u32,
            pub flags: u16,
            pub reserved: u16,
            pub context: u32,
            pub crc: u32,
        }
    }
}

pub(super) fn pointer_to(table: u32) -> Record {
    Record { kind: RecordType::OEM, data: [&DMTF[..], &table.encode()].concat() }
}

/// Where the table lies, if this record is the pointer.
pub(super) fn pointed_at(record: &Record) -> Option<u32> {
    let offset = record.data.strip_prefix(&DMTF).filter(|_| record.kind == RecordType::OEM)?;
    offset.try_into().ok().map(u32::from_le_bytes)
}
