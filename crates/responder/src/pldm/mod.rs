//! A PLDM terminus. The device describes itself with PDRs, puts its readings in, and takes settings out.

mod effecters;
mod events;
mod files;
mod repository;
mod sensors;
mod update;

use sideband_wire::command::{CompletionCode as Code, Protocol};
use sideband_wire::pldm::base::{
    Commands, GetCommands, GetTid, GetTypes, GetVersion, SetTid, Tid, Types, UNASSIGNED_TID, VersionList,
    Versions,
};
use sideband_wire::pldm::fru::{self, GetTable, GetTableMetadata, TableMetadata, TablePart};
use sideband_wire::pldm::piece::{NoPiece, Piece};
use sideband_wire::pldm::repository::{GetTerminusUid, TerminusUid};
use sideband_wire::pldm::{Bitmap, PldmType, TransferFlag, TransferOperation};
use sideband_wire::version::{PldmVersion, Version};
use sideband_wire::{Rest, Wire};

pub use effecters::Effecters;
pub use events::Events;
pub use files::Files;
pub use repository::Repository;
pub use sensors::Sensors;
pub use update::{FirmwareDevice, Flash, Habits};

use crate::{Call, Served};

const INVALID_HANDLE: Code = Code(0x80);
const INVALID_OPERATION: Code = Code(0x81);
const INVALID_TYPE: Code = Code(0x83);
const INVALID_VERSION: Code = Code(0x84);
const FRU_PART_SIZE: usize = 48;

#[derive(Debug, Default)]
pub struct Terminus {
    pub tid: u8,
    /// Types 2, 4, 5 and 7 are each offered if they are there.
    pub platform: Option<Platform>,
    pub fru: Option<Vec<fru::Record>>,
    pub firmware: Option<FirmwareDevice>,
    pub files: Option<Files>,
}

#[derive(Debug, Default)]
pub struct Platform {
    pub uuid: [u8; 16],
    pub repository: Repository,
    pub sensors: Sensors,
    pub effecters: Effecters,
    pub events: Events,
}

impl Terminus {
    pub fn serve(&mut self, call: &Call<'_>) -> Vec<u8> {
        let Protocol::Pldm(pldm_type) = call.header.protocol else {
            return call.refuse(Code::INVALID_PLDM_TYPE);
        };
        let response = match (pldm_type, &mut *self) {
            (PldmType::BASE, _) => self.serve_base(call).or_else(|| self.files.as_mut()?.serve(call)),
            (PldmType::PLATFORM, Self { platform: Some(platform), tid, .. }) => platform.serve(call, *tid),
            (PldmType::FRU, Self { fru: Some(records), .. }) => serve_fru(call, records),
            (PldmType::FIRMWARE, Self { firmware: Some(firmware), .. }) => firmware.serve(call),
            (PldmType::FILE, Self { files: Some(files), .. }) => files.serve(call),
            _ => Some(call.refuse(Code::INVALID_PLDM_TYPE)),
        };
        response.unwrap_or_else(|| call.refuse(Code::UNSUPPORTED_COMMAND))
    }

    /// The version and commands of a type that is offered.
    fn offer(&self, pldm_type: PldmType) -> Result<(PldmVersion, Vec<u8>), Code> {
        let multipart: &[u8] = if self.files.is_some() { &[0x07, 0x09] } else { &[] };
        let (version, commands) = match (pldm_type, &self.firmware) {
            (PldmType::BASE, _) => {
                (Version::new(1, 1, 0), [&[0x01, 0x02, 0x03, 0x04, 0x05], multipart].concat())
            }
            (PldmType::PLATFORM, _) if self.platform.is_some() => {
                (Version::new(1, 2, 2), Platform::COMMANDS.into())
            }
            (PldmType::FRU, _) if self.fru.is_some() => (Version::new(1, 0, 1), vec![0x01, 0x02]),
            (PldmType::FIRMWARE, Some(firmware)) => (Version::new(1, 2, 0), firmware.commands()),
            (PldmType::FILE, _) if self.files.is_some() => (Version::new(1, 0, 0), Files::COMMANDS.into()),
            _ => return Err(INVALID_TYPE),
        };
        Ok((PldmVersion(version), commands))
    }

    fn serve_base(&mut self, call: &Call<'_>) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|GetTid {}| Ok(Tid { tid: self.tid })))
            .or_else(|| {
                call.serve(|SetTid { tid }| match tid {
                    UNASSIGNED_TID | 0xff => Err(Code::INVALID_DATA),
                    _ => {
                        self.tid = tid;
                        Ok(())
                    }
                })
            })
            .or_else(|| {
                let offered = (0..64).filter(|&number| self.offer(PldmType(number)).is_ok());
                call.serve(|GetTypes {}| Ok(Types { types: Bitmap::of(offered) }))
            })
            .or_else(|| call.serve(|request| self.versions(request)))
            .or_else(|| {
                call.serve(|GetCommands { pldm_type, version }| match self.offer(pldm_type)? {
                    (offered, commands) if offered == version => {
                        Ok(Commands { commands: Bitmap::of(commands) })
                    }
                    _ => Err(INVALID_VERSION),
                })
            })
    }

    fn versions(&self, request: GetVersion) -> Served<GetVersion> {
        match request.transfer_operation_flag {
            TransferOperation::FIRST => Ok(Versions {
                next_data_transfer_handle: 0,
                transfer_flag: TransferFlag::WHOLE,
                versions: VersionList::new(vec![self.offer(request.pldm_type)?.0]),
            }),
            TransferOperation::NEXT => Err(INVALID_HANDLE),
            _ => Err(INVALID_OPERATION),
        }
    }
}

impl Platform {
    const COMMANDS: &[u8] = &[
        0x03, 0x04, 0x05, 0x0b, 0x0c, 0x0d, 0x10, 0x11, 0x12, 0x20, 0x21, 0x30, 0x31, 0x32, 0x38, 0x39, 0x3a,
        0x50, 0x51, 0x53,
    ];

    /// Adds a record, and the sensor or effecter that it describes.
    pub fn describe(&mut self, body: sideband_wire::pldm::pdr::Body) {
        self.sensors.describe(&body);
        self.effecters.describe(&body);
        self.repository.add(body);
    }

    fn serve(&mut self, call: &Call<'_>, tid: u8) -> Option<Vec<u8>> {
        (self.sensors.serve(call))
            .or_else(|| self.effecters.serve(call))
            .or_else(|| self.repository.serve(call))
            .or_else(|| self.events.serve(call, tid))
            .or_else(|| call.serve(|GetTerminusUid {}| Ok(TerminusUid { uuid: self.uuid })))
    }
}

fn serve_fru(call: &Call<'_>, records: &[fru::Record]) -> Option<Vec<u8>> {
    let mut table: Vec<u8> = records.iter().flat_map(Wire::encode).collect();
    let (table_length, crc32) = (table.len() as u32, fru::table_crc32(&table));
    table.resize(table.len().next_multiple_of(4), 0);
    crc32.write(&mut table);
    let metadata = TableMetadata {
        major_version: 1,
        minor_version: 0,
        table_maximum_size: 0,
        table_length,
        record_set_count: 1,
        record_count: records.len() as u16,
        crc32,
    };
    call.serve(|GetTableMetadata {}| Ok(metadata)).or_else(|| {
        call.serve(|request: GetTable| {
            let part =
                piece(&table, request.transfer_operation_flag, request.data_transfer_handle, FRU_PART_SIZE)?;
            let transfer_flag = TransferFlag::new(part.first, part.last);
            Ok(TablePart {
                next_data_transfer_handle: part.next_handle,
                transfer_flag,
                data: Rest(part.data),
            })
        })
    })
}

fn piece(whole: &[u8], operation: TransferOperation, handle: u32, max_size: usize) -> Result<Piece, Code> {
    Piece::of(whole, operation, handle, max_size).map_err(|why| match why {
        NoPiece::Handle => INVALID_HANDLE,
        NoPiece::Operation => INVALID_OPERATION,
    })
}
