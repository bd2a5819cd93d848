//! Files for reading: type 7, and type 0's multipart transfer.

use std::collections::BTreeMap;

use sideband_wire::checksum::crc32;
use sideband_wire::command::CompletionCode as Code;
use sideband_wire::pldm::base::{MultipartReceive, Part, ReceiveOperation, TransferParameters};
use sideband_wire::pldm::file::{Close, Heartbeat, HeartbeatInterval, Open, Opened};
use sideband_wire::pldm::{Bitmap, PldmType, TransferFlag};

use crate::{Call, Served};

const INVALID_CONTEXT: Code = Code(0x21);
const INVALID_HANDLE: Code = Code(0x22);
const UNEXPECTED_OPERATION: Code = Code(0x23);
const INVALID_OFFSET: Code = Code(0x24);
const NOT_NEGOTIATED: Code = Code(0x83);
const INVALID_DESCRIPTOR: Code = Code(0x80);
const INVALID_ATTRIBUTE: Code = Code(0x81);
const TRUNCATION_NOT_ALLOWED: Code = Code(0x82);
const INVALID_FILE: Code = Code(0x86);
const MIN_PART: u16 = 256;
const MAX_PART: u16 = 1024;
/// One more takes the place of the oldest, which a restarted requester has left open.
const MAX_OPEN: usize = 8;

#[derive(Debug, Default)]
pub struct Files {
    /// By file identifier.
    pub contents: BTreeMap<u16, Vec<u8>>,
    part_size: Option<u16>,
    /// Each descriptor with the file as it was when opened, oldest first.
    open: Vec<(u16, Vec<u8>)>,
    last_descriptor: u16,
    transfer: Option<Transfer>,
}

#[derive(Debug)]
struct Transfer {
    descriptor: u16,
    section: Vec<u8>,
    /// Where the part that was last sent starts.
    current: usize,
}

impl Files {
    pub(super) const COMMANDS: &[u8] = &[0x01, 0x02, 0x03];

    pub(super) fn serve(&mut self, call: &Call<'_>) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|request| self.negotiate(request)))
            .or_else(|| call.serve(|request| self.receive(request)))
            .or_else(|| call.serve(|request| self.open(request)))
            .or_else(|| {
                call.serve(|Close { file_descriptor, options }| {
                    self.file(file_descriptor).ok_or(INVALID_DESCRIPTOR)?;
                    if options != 0 {
                        return Err(TRUNCATION_NOT_ALLOWED);
                    }
                    self.open.retain(|(open, _)| *open != file_descriptor);
                    Ok(())
                })
            })
            .or_else(|| {
                call.serve(|Heartbeat { file_descriptor, requester_max_interval }| {
                    self.file(file_descriptor).ok_or(INVALID_DESCRIPTOR)?;
                    Ok(HeartbeatInterval { responder_max_interval: requester_max_interval })
                })
            })
    }

    fn file(&self, descriptor: u16) -> Option<&[u8]> {
        self.open.iter().find(|(open, _)| *open == descriptor).map(|(_, bytes)| bytes.as_slice())
    }

    fn negotiate(&mut self, offer: TransferParameters) -> Served<TransferParameters> {
        if offer.part_size < MIN_PART || !offer.part_size.is_power_of_two() {
            return Err(Code::INVALID_DATA);
        }
        let part_size = *self.part_size.insert(offer.part_size.min(MAX_PART));
        let shared = offer.protocol_support.items().filter(|pldm_type| *pldm_type == PldmType::FILE.0);
        Ok(TransferParameters { part_size, protocol_support: Bitmap::of(shared) })
    }

    fn open(&mut self, Open { file_identifier, attributes }: Open) -> Served<Open> {
        let content = self.contents.get(&file_identifier).ok_or(INVALID_FILE)?;
        if attributes != 0 {
            return Err(INVALID_ATTRIBUTE);
        }
        if self.open.len() == MAX_OPEN {
            self.open.remove(0);
        }
        self.last_descriptor = self.last_descriptor % u16::MAX + 1;
        self.open.push((self.last_descriptor, content.clone()));
        Ok(Opened { file_descriptor: self.last_descriptor })
    }

    /// A part's handle is its offset in the section, so a repeated request gets the same part.
    fn receive(&mut self, request: MultipartReceive) -> Served<MultipartReceive> {
        let part_size = usize::from(self.part_size.ok_or(NOT_NEGOTIATED)?);
        if request.pldm_type != PldmType::FILE {
            return Err(Code::INVALID_PLDM_TYPE);
        }
        let descriptor = u16::try_from(request.transfer_context).map_err(|_| INVALID_CONTEXT)?;
        if request.transfer_operation == ReceiveOperation::FIRST {
            let file = self.file(descriptor).ok_or(INVALID_CONTEXT)?;
            let rest = file.get(request.section_offset as usize..).ok_or(INVALID_OFFSET)?;
            let length = Some(request.section_length as usize).filter(|length| *length != 0);
            let section = rest.iter().take(length.unwrap_or(usize::MAX)).copied().collect();
            self.transfer = Some(Transfer { descriptor, section, current: 0 });
        }
        // Some requesters name the descriptor only in the first request.
        let transfer =
            self.transfer.as_mut().filter(|transfer| [0, transfer.descriptor].contains(&descriptor));
        let Transfer { section, current, .. } = transfer.ok_or(INVALID_CONTEXT)?;
        match (request.transfer_operation, request.data_transfer_handle as usize) {
            (ReceiveOperation::FIRST | ReceiveOperation::REPEAT, _) => {}
            (ReceiveOperation::NEXT, handle) if (1..section.len()).contains(&handle) => *current = handle,
            (ReceiveOperation::NEXT, _) => return Err(INVALID_HANDLE),
            (ReceiveOperation::COMPLETE | ReceiveOperation::ABORT, _) => {
                self.transfer = None;
                let transfer_flag = TransferFlag::COMPLETE;
                return Ok(Part {
                    transfer_flag,
                    next_data_transfer_handle: 0,
                    data: Vec::new(),
                    crc32: None,
                });
            }
            _ => return Err(UNEXPECTED_OPERATION),
        }
        let end = section.len().min(*current + part_size);
        let so_far = section.get(..end).unwrap_or_default();
        Ok(Part {
            transfer_flag: TransferFlag::new(*current == 0, end == section.len()),
            next_data_transfer_handle: if end == section.len() { 0 } else { end as u32 },
            data: so_far.get(*current..).unwrap_or_default().to_vec(),
            crc32: Some(crc32(so_far)),
        })
    }
}
