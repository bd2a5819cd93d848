//! A slot's FRU: from its EEPROM or file, or else from the device by PLDM type 4.

use std::time::Duration;

use sideband_bus::{CallError, Endpoint, Priority};
use sideband_host::eeprom::{self, FruError};
use sideband_model::inventory::Asset;
use sideband_wire::Reader;
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::fru::{FieldType, GetTable, GetTableMetadata, Record, RecordType, table_crc32};

use crate::identity::Identity;
use crate::session::{End, answered};
use crate::slot::SlotState;

const ATTEMPTS: u32 = 3;
const RETRY_DELAY: Duration = Duration::from_millis(50);
/// A virtual FRU can fail and recover while its device goes on working.
const CHECK_WHEN_SILENT: Duration = Duration::from_secs(5);
const CHECK_WHEN_GOOD: Duration = Duration::from_secs(60);
const MAX_TABLE: usize = 16 * 1024;
/// The padding and the CRC that follow a table.
const TABLE_TRAILER: usize = 7;

/// What a slot's EEPROM or file says of whether the slot is filled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Source {
    Answers,
    Silent,
    /// The board has none for this slot.
    None,
}

async fn read(slot: &SlotState) -> Result<Asset, FruError> {
    let mut attempt = 1;
    loop {
        match slot.shared.fru.read(&slot.slot.fru).await {
            Err(FruError::Unreadable { .. }) if attempt < ATTEMPTS => tokio::time::sleep(RETRY_DELAY).await,
            Err(error) => return Err(error),
            Ok(decoded) => {
                decoded
                    .warnings
                    .iter()
                    .for_each(|warning| tracing::debug!("{}: FRU: {warning}", slot.slot.name));
                return Ok(eeprom::asset(&decoded));
            }
        }
        attempt += 1;
    }
}

pub(crate) async fn read_source(slot: &SlotState) -> Source {
    let (asset, source) = match read(slot).await {
        Ok(asset) => (Some(asset), Source::Answers),
        Err(FruError::NotFru { .. }) => (None, Source::Answers),
        Err(FruError::Unreadable { .. }) => (None, Source::Silent),
        Err(FruError::NoStorage) => (None, Source::None),
    };
    slot.set_asset(asset);
    source
}

/// Ends the session if another module's FRU appears under a device that never went silent.
pub(crate) async fn watch(slot: &SlotState) -> End {
    let (mut wait, mut has_answered) = (CHECK_WHEN_SILENT, false);
    loop {
        tokio::time::sleep(wait).await;
        let asset = read(slot).await.ok();
        wait = if asset.is_some() { CHECK_WHEN_GOOD } else { CHECK_WHEN_SILENT };
        let known = slot.module().asset.clone().and_then(|asset| asset.serial_number);
        match asset {
            Some(asset) if has_answered && asset.serial_number != known => {
                return End::Restarted("its FRU has changed");
            }
            // The first good read may follow one by PLDM, whose serial number can be written differently.
            Some(asset) if slot.module().asset.as_ref() != Some(&asset) => {
                slot.update(|module| module.asset = Some(asset))
            }
            Some(_) => {}
            None if has_answered => slot.set_asset(None),
            None => continue,
        }
        has_answered = true;
    }
}

/// Asks the device, unless its EEPROM has just answered.
pub(crate) async fn read_device(
    slot: &SlotState,
    device: &Endpoint,
    identity: &Identity,
) -> Result<(), CallError> {
    if slot.module().asset.as_ref().is_some_and(|asset| !asset.stale) || !identity.offers::<GetTable>() {
        return Ok(());
    }
    match read_table(device).await? {
        Ok(table) => slot.set_asset(asset(&table)),
        Err(defect) => slot.report_defect(format!("its PLDM FRU table cannot be used: {defect}")),
    }
    Ok(())
}

async fn read_table(device: &Endpoint) -> Result<Result<Vec<u8>, String>, CallError> {
    let metadata = match answered(device.call(Priority::Bulk, GetTableMetadata {}).await)? {
        Ok(metadata) if metadata.table_length as usize <= MAX_TABLE => metadata,
        Ok(_) => return Ok(Err(format!("it is over the limit of {MAX_TABLE} bytes"))),
        Err(refusal) => return Ok(Err(refusal.to_string())),
    };
    let (length, mut table) = (metadata.table_length as usize, Vec::new());
    let mut request = GetTable { data_transfer_handle: 0, transfer_operation_flag: TransferOperation::FIRST };
    loop {
        let part = match answered(device.call(Priority::Bulk, request).await)? {
            Ok(part) => part,
            Err(refusal) => return Ok(Err(refusal.to_string())),
        };
        table.extend(&part.data.0);
        if part.transfer_flag.is_last() {
            table.truncate(length);
            return Ok(if table_crc32(&table) == metadata.crc32 {
                Ok(table)
            } else {
                Err("its checksum is wrong".into())
            });
        }
        if part.data.0.is_empty() || table.len() > length + TABLE_TRAILER {
            return Ok(Err(format!("it does not end after its {length} bytes")));
        }
        let data_transfer_handle = part.next_data_transfer_handle;
        request = GetTable { data_transfer_handle, transfer_operation_flag: TransferOperation::NEXT };
    }
}

/// From the first general record.
fn asset(table: &[u8]) -> Option<Asset> {
    let mut reader = Reader::new(table);
    let mut records = std::iter::from_fn(|| reader.read::<Record>("record").ok());
    let record = records.find(|record| record.record_type == RecordType::GENERAL)?;
    let text = |field| record.text(field).map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    Some(Asset {
        manufacturer: text(FieldType::MANUFACTURER).or_else(|| text(FieldType::VENDOR)),
        model: text(FieldType::MODEL).or_else(|| text(FieldType::NAME)),
        part_number: text(FieldType::PART_NUMBER),
        serial_number: text(FieldType::SERIAL_NUMBER),
        version: text(FieldType::VERSION),
        stale: false,
    })
}
