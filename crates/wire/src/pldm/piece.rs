//! Cutting the answer to a multipart request out of the whole.

use super::firmware::{DataPart, UpdateError};
use super::{TransferFlag, TransferOperation};
use crate::Rest;

/// Its handle is its offset, so a transfer keeps no state.
pub struct Piece {
    pub data: Vec<u8>,
    pub first: bool,
    pub last: bool,
    pub next_handle: u32,
}

/// Each PLDM type has its own completion codes for these.
pub enum NoPiece {
    Handle,
    Operation,
}

impl Piece {
    pub fn of(
        whole: &[u8],
        operation: TransferOperation,
        handle: u32,
        max_size: usize,
    ) -> Result<Self, NoPiece> {
        let offset = match operation {
            TransferOperation::FIRST => 0,
            TransferOperation::NEXT if (1..whole.len()).contains(&(handle as usize)) => handle as usize,
            TransferOperation::NEXT => return Err(NoPiece::Handle),
            _ => return Err(NoPiece::Operation),
        };
        let data: Vec<u8> = whole.iter().skip(offset).take(max_size).copied().collect();
        let (end, first) = (offset + data.len(), offset == 0);
        let last = end == whole.len();
        Ok(Self { data, first, last, next_handle: if last { 0 } else { end as u32 } })
    }
}

impl DataPart {
    pub fn of(
        whole: &[u8],
        operation: TransferOperation,
        handle: u32,
        max_size: usize,
    ) -> Result<Self, UpdateError> {
        let piece = Piece::of(whole, operation, handle, max_size).map_err(|why| match why {
            NoPiece::Handle => UpdateError::INVALID_HANDLE,
            NoPiece::Operation => UpdateError::INVALID_OPERATION,
        })?;
        let transfer_flag = TransferFlag::new(piece.first, piece.last);
        Ok(Self { next_data_transfer_handle: piece.next_handle, transfer_flag, data: Rest(piece.data) })
    }
}
