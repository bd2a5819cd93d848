//! Putting one record together from the parts that GetPDR gives (DSP0248 1.2, 26.2).

use super::Pdr;
use crate::checksum::crc8;
use crate::pldm::TransferOperation;
use crate::pldm::repository::{GetPdr, PdrPart};

/// A transfer is broken off beyond this.
pub const MAX_RECORD_SIZE: usize = 4096;
/// Asked for at a time. On a 400 kHz bus a reading waits about 7 ms behind so many.
const PART_SIZE: u16 = 256;

pub struct Transfer {
    request: GetPdr,
    bytes: Vec<u8>,
}

pub struct Transferred {
    pub bytes: Vec<u8>,
    /// Whether the last part came, and its CRC fits.
    pub is_intact: bool,
    pub next_handle: u32,
}

impl Transfer {
    pub fn new(record_handle: u32) -> Self {
        let request = GetPdr {
            record_handle,
            data_transfer_handle: 0,
            transfer_operation_flag: TransferOperation::FIRST,
            request_count: PART_SIZE,
            record_change_number: 0,
        };
        Self { request, bytes: Vec::new() }
    }

    pub fn request(&self) -> GetPdr {
        self.request.clone()
    }

    /// Takes the answer to [`Self::request`]. `None` while there is more to ask for.
    pub fn take(&mut self, part: PdrPart) -> Option<Transferred> {
        self.bytes.extend(&part.record_data);
        let is_last = part.transfer_flag.is_last();
        if is_last || part.record_data.is_empty() || self.bytes.len() > MAX_RECORD_SIZE {
            let bytes = std::mem::take(&mut self.bytes);
            let is_intact = is_last && part.transfer_crc8.is_none_or(|crc| crc == crc8(&bytes));
            return Some(Transferred { bytes, is_intact, next_handle: part.next_record_handle });
        }
        self.request.data_transfer_handle = part.next_data_transfer_handle;
        self.request.transfer_operation_flag = TransferOperation::NEXT;
        self.request.record_change_number = Pdr::change_number_of(&self.bytes).unwrap_or(0);
        None
    }
}
