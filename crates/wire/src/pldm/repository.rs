//! Type 2: the terminus and its repository of PDRs (DSP0248 1.2, clauses 16 and 26).

use super::{PlatformTransferFlag, PldmType, TransferOperation};
use crate::command::{Protocol, commands};
use crate::{DecodeError, Reader, Wire, codes, layout, write_sized};

commands! {
    Protocol::Pldm(PldmType::PLATFORM);
    0x03 "GetTerminusUID" GetTerminusUid => TerminusUid,
    0x50 "GetPDRRepositoryInfo" GetRepositoryInfo => RepositoryInfo,
    0x51 "GetPDR" GetPdr => PdrPart,
    0x53 "GetPDRRepositorySignature" GetRepositorySignature => RepositorySignature,
}

codes! {
    pub struct RepositoryState(u8) { AVAILABLE = 0 "available", UPDATING = 1 "updating", FAILED = 2 "failed" }
}

layout! {
    pub struct GetTerminusUid {}
    pub struct TerminusUid { pub uuid: [u8; 16] }

    pub struct GetRepositoryInfo {}
    pub struct RepositoryInfo {
        pub repository_state: RepositoryState,
        pub update_time: [u8; 13],
        pub oem_update_time: [u8; 13],
        pub record_count: u32,
        pub repository_size: u32,
        pub largest_record_size: u32,
        pub handle_timeout: u8,
    }

    pub struct GetPdr {
        /// 0 asks for the first record.
        pub record_handle: u32,
        pub data_transfer_handle: u32,
        pub transfer_operation_flag: TransferOperation,
        pub request_count: u16,
        /// 0 for a first part, and the record's own for later ones.
        pub record_change_number: u16,
    }

    pub struct GetRepositorySignature {}
    pub struct RepositorySignature { pub signature: u32 }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PdrPart {
    /// 0 after the last record.
    pub next_record_handle: u32,
    pub next_data_transfer_handle: u32,
    pub transfer_flag: PlatformTransferFlag,
    pub record_data: Vec<u8>,
    /// Of the whole record, and only on the last of several parts.
    pub transfer_crc8: Option<u8>,
}

impl Wire for PdrPart {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let next_record_handle = reader.read("next_record_handle")?;
        let next_data_transfer_handle = reader.read("next_data_transfer_handle")?;
        let transfer_flag = reader.read("transfer_flag")?;
        let record_data = reader.sized_bytes::<u16>("response_count", "record_data")?.to_vec();
        let transfer_crc8 =
            (transfer_flag == PlatformTransferFlag::END).then(|| reader.read("transfer_crc8")).transpose()?;
        Ok(Self { next_record_handle, next_data_transfer_handle, transfer_flag, record_data, transfer_crc8 })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.next_record_handle.write(out);
        self.next_data_transfer_handle.write(out);
        self.transfer_flag.write(out);
        write_sized::<u16>(&self.record_data, out);
        self.transfer_crc8.write(out);
    }
}
