//! Reading a device's files: PLDM type 7, with type 0's multipart transfer.

use sideband_bus::{CallError, Priority::Bulk};
use sideband_model::diagnostics::MAX_LOG_BYTES;
use sideband_model::inventory::LogFile;
use sideband_wire::checksum::Crc32;
use sideband_wire::pldm::base::{MultipartReceive, ReceiveOperation, TransferParameters};
use sideband_wire::pldm::file::{Close, FileClass, Open};
use sideband_wire::pldm::pdr::Body;
use sideband_wire::pldm::{Bitmap, PldmType};

use crate::session::Session;

const MAX_FILES: usize = 64;
/// The device answers no reading while a part is on its way, so parts are kept short.
const PART_SIZE: u16 = 512;
/// For one part whose CRC is wrong.
const MAX_REPEATS: u32 = 3;

pub(crate) fn listed(records: &[Body]) -> Vec<LogFile> {
    let files = records.iter().filter_map(|record| match record {
        Body::FileDescriptor(file) if FileClass(file.classification) != FileClass::DIRECTORY => {
            Some(LogFile {
                id: file.file_identifier,
                name: file.name.clone(),
                class: (file.oem_classification.clone().map(|(_, name)| name))
                    .unwrap_or_else(|| FileClass(file.classification).to_string()),
                max_size: file.maximum_size,
            })
        }
        _ => None,
    });
    files.take(MAX_FILES).collect()
}

pub(super) async fn read(session: &Session<'_>, file_identifier: u16) -> Result<Vec<u8>, String> {
    let file = session.slot.module().logs.iter().find(|file| file.id == file_identifier).cloned();
    let length = file.ok_or("the device no longer lists it")?.max_size.min(MAX_LOG_BYTES as u32);
    let opening = async {
        let offer =
            TransferParameters { part_size: PART_SIZE, protocol_support: Bitmap::of([PldmType::FILE.0]) };
        session.call(Bulk, offer).await?;
        session.call(Bulk, Open { file_identifier, attributes: 0 }).await
    };
    let file_descriptor = opening.await.map_err(|error: CallError| error.to_string())?.file_descriptor;
    let content = receive(session, file_descriptor, length).await;
    // What was read is whole, whatever the device says to this.
    let _ = session.call(Bulk, Close { file_descriptor, options: 0 }).await;
    content
}

async fn receive(session: &Session<'_>, descriptor: u16, length: u32) -> Result<Vec<u8>, String> {
    let mut request = MultipartReceive {
        pldm_type: PldmType::FILE,
        transfer_operation: ReceiveOperation::FIRST,
        transfer_context: descriptor.into(),
        data_transfer_handle: 0,
        section_offset: 0,
        section_length: length,
    };
    let (mut content, mut crc, mut repeats) = (Vec::new(), Crc32::default(), 0);
    loop {
        let part = session.call(Bulk, request.clone()).await.map_err(|error| error.to_string())?;
        let mut with_part = crc.clone();
        with_part.add(&part.data);
        request.section_length = 0;
        if part.crc32 != Some(with_part.so_far()) {
            if repeats == MAX_REPEATS {
                return Err(format!(
                    "the part at byte {} has a wrong CRC, {} times",
                    content.len(),
                    repeats + 1
                ));
            }
            (request.transfer_operation, repeats) = (ReceiveOperation::REPEAT, repeats + 1);
            continue;
        }
        content.extend(&part.data);
        // A device may send more than was asked for, and a length of 0 asks for all.
        if part.transfer_flag.is_last() || content.len() >= MAX_LOG_BYTES {
            content.truncate(MAX_LOG_BYTES);
            return Ok(content);
        }
        if part.data.is_empty() {
            return Err(format!("the part at byte {} is empty, and not the last", content.len()));
        }
        (crc, repeats) = (with_part, 0);
        (request.transfer_operation, request.data_transfer_handle) =
            (ReceiveOperation::NEXT, part.next_data_transfer_handle);
    }
}
