//! Type 0: discovery and multipart transfer (DSP0240 1.1).

use super::{Bitmap, PldmType, TransferFlag, TransferOperation};
use crate::checksum::crc32;
use crate::command::{Protocol, commands};
use crate::version::PldmVersion;
use crate::{DecodeError, Reader, Wire, codes, layout, write_sized};

commands! {
    Protocol::Pldm(PldmType::BASE);
    0x01 "SetTID" SetTid => (),
    0x02 "GetTID" GetTid => Tid,
    0x03 "GetPLDMVersion" GetVersion => Versions,
    0x04 "GetPLDMTypes" GetTypes => Types,
    0x05 "GetPLDMCommands" GetCommands => Commands,
    0x07 "NegotiateTransferParameters" TransferParameters => TransferParameters,
    0x09 "MultipartReceive" MultipartReceive => Part,
}

pub const UNASSIGNED_TID: u8 = 0;

codes! {
    pub struct ReceiveOperation(u8) {
        FIRST = 0 "first part", NEXT = 1 "next part", ABORT = 2 "abort", COMPLETE = 3 "complete",
        REPEAT = 4 "current part again",
    }
}

layout! {
    pub struct SetTid { pub tid: u8 }
    pub struct GetTid {}
    pub struct Tid { pub tid: u8 }

    pub struct GetVersion {
        pub data_transfer_handle: u32,
        pub transfer_operation_flag: TransferOperation,
        pub pldm_type: PldmType,
    }
    pub struct Versions {
        pub next_data_transfer_handle: u32,
        pub transfer_flag: TransferFlag,
        pub versions: VersionList,
    }

    pub struct GetTypes {}
    pub struct Types { pub types: Bitmap<8> }

    pub struct GetCommands { pub pldm_type: PldmType, pub version: PldmVersion }
    pub struct Commands { pub commands: Bitmap<32> }

    pub struct TransferParameters { pub part_size: u16, pub protocol_support: Bitmap<8> }

    pub struct MultipartReceive {
        pub pldm_type: PldmType,
        pub transfer_operation: ReceiveOperation,
        pub transfer_context: u32,
        pub data_transfer_handle: u32,
        pub section_offset: u32,
        pub section_length: u32,
    }
}

/// Versions to the end of the message, then their CRC-32.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionList {
    pub versions: Vec<PldmVersion>,
    pub crc32: Option<u32>,
}

impl VersionList {
    pub fn new(versions: Vec<PldmVersion>) -> Self {
        let crc32 = Some(crc32(&Self { versions: versions.clone(), crc32: None }.encode()));
        Self { versions, crc32 }
    }
}

impl Wire for VersionList {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        // Some devices send one version and no CRC.
        let count = (reader.peek().len() / 4).saturating_sub(1).max(1);
        Ok(Self { versions: reader.list(count, |item| item.read("version"))?, crc32: reader.read("crc32")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.versions.iter().for_each(|version| version.write(out));
        self.crc32.write(out);
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Part {
    pub transfer_flag: TransferFlag,
    pub next_data_transfer_handle: u32,
    pub data: Vec<u8>,
    /// Of the section so far. Absent from the answer to "complete".
    pub crc32: Option<u32>,
}

impl Wire for Part {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let transfer_flag = reader.read("transfer_flag")?;
        Ok(Self {
            transfer_flag,
            next_data_transfer_handle: reader.read("next_data_transfer_handle")?,
            data: reader.sized_bytes::<u32>("data_length", "data")?.to_vec(),
            crc32: (transfer_flag != TransferFlag::COMPLETE).then(|| reader.read("crc32")).transpose()?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.transfer_flag.write(out);
        self.next_data_transfer_handle.write(out);
        write_sized::<u32>(&self.data, out);
        self.crc32.write(out);
    }
}
