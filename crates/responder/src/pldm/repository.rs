//! The repository of PDRs.

use sideband_wire::Wire;
use sideband_wire::checksum::{crc8, crc32};
use sideband_wire::command::CompletionCode as Code;
use sideband_wire::pldm::pdr::{Body, Pdr};
use sideband_wire::pldm::repository::*;
use sideband_wire::pldm::{PlatformTransferFlag, TransferOperation};

use super::piece;
use crate::{Call, Served};

const INVALID_RECORD_HANDLE: Code = Code(0x82);
const INVALID_CHANGE_NUMBER: Code = Code(0x83);

#[derive(Debug, Default)]
pub struct Repository {
    /// Encoded. A record's handle is its position, from 1.
    pub records: Vec<Vec<u8>>,
}

impl Repository {
    pub(super) fn add(&mut self, body: Body) {
        let record_handle = self.records.len() as u32 + 1;
        self.records.push(Pdr { record_handle, record_change_number: 0, body }.encode());
    }

    pub(super) fn serve(&self, call: &Call<'_>) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|request| self.part(request)))
            .or_else(|| call.serve(|GetRepositoryInfo {}| Ok(self.info())))
            .or_else(|| {
                call.serve(|GetRepositorySignature {}| {
                    Ok(RepositorySignature { signature: crc32(&self.records.concat()) })
                })
            })
    }

    fn info(&self) -> RepositoryInfo {
        let sizes = || self.records.iter().map(|record| record.len() as u32);
        RepositoryInfo {
            repository_state: RepositoryState::AVAILABLE,
            update_time: [0; 13],
            oem_update_time: [0; 13],
            record_count: self.records.len() as u32,
            repository_size: sizes().sum(),
            largest_record_size: sizes().max().unwrap_or(0),
            handle_timeout: 0,
        }
    }

    fn part(&self, request: GetPdr) -> Served<GetPdr> {
        let handle = request.record_handle.max(1);
        let record = self.records.get(handle as usize - 1).ok_or(INVALID_RECORD_HANDLE)?;
        let operation = request.transfer_operation_flag;
        if operation == TransferOperation::NEXT
            && Pdr::change_number_of(record) != Some(request.record_change_number)
        {
            return Err(INVALID_CHANGE_NUMBER);
        }
        let part = piece(record, operation, request.data_transfer_handle, request.request_count.into())?;
        let transfer_flag = PlatformTransferFlag::new(part.first, part.last);
        Ok(PdrPart {
            next_record_handle: if handle as usize == self.records.len() { 0 } else { handle + 1 },
            next_data_transfer_handle: part.next_handle,
            transfer_flag,
            record_data: part.data,
            transfer_crc8: (transfer_flag == PlatformTransferFlag::END).then(|| crc8(record)),
        })
    }
}
