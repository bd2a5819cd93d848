//! A device's FRU data, from an EEPROM's image and by PLDM type 4.

use serde::Serialize;
use serde_json::{Map, Value};
use sideband_wire::Reader;
use sideband_wire::fru::{self, InfoArea};
use sideband_wire::pldm::TransferOperation;
use sideband_wire::pldm::fru::{FieldType, GetTable, GetTableMetadata, Record, RecordType, table_crc32};

use super::Asker;

const MAX_TABLE: usize = 16 * 1024;
/// The padding and the CRC that follow a table.
const TABLE_TRAILER: usize = 7;
/// DSP0257's vendor IANA, which like the date is a number.
const VENDOR_IANA: FieldType = FieldType(15);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Fru {
    pub(super) source: String,
    pub(super) fields: Map<String, Value>,
}

pub(super) fn of_eeprom(asker: &mut Asker) -> Option<Fru> {
    let decoded = (!asker.twin.eeprom.is_empty()).then(|| fru::decode(&asker.twin.eeprom))?;
    let decoded = decoded.inspect_err(|why| asker.note(format!("its EEPROM holds no FRU: {why}"))).ok()?;
    decoded.warnings.iter().for_each(|warning| asker.note(format!("its EEPROM: {warning}")));
    let areas = [
        ("chassis", decoded.fru.chassis.as_ref().map(InfoArea::fields)),
        ("board", decoded.fru.board.as_ref().map(InfoArea::fields)),
        ("product", decoded.fru.product.as_ref().map(InfoArea::fields)),
    ];
    let mut fields = Map::new();
    for (area, given) in areas {
        for (name, field) in given.into_iter().flatten().filter(|(_, field)| !field.text().is_empty()) {
            fields.insert(format!("{area} {}", name.replace('_', " ")), field.text().into());
        }
    }
    Some(Fru { source: "EEPROM".into(), fields })
}

pub(super) async fn of_table(asker: &mut Asker) -> Vec<Fru> {
    let table = read_table(asker).await.unwrap_or_default();
    let (mut reader, mut records) = (Reader::new(&table), Vec::new());
    // What is left may be padding, which some devices count in the length.
    while reader.peek().iter().any(|byte| *byte != 0) {
        match reader.read::<Record>("record") {
            Ok(record) => records.push(describe(&record)),
            Err(why) => {
                asker.note(format!("its PLDM FRU table is malformed: {why}"));
                break;
            }
        }
    }
    records
}

fn describe(record: &Record) -> Fru {
    let is_general = record.record_type == RecordType::GENERAL;
    let field = |(field, value): &(FieldType, Vec<u8>)| {
        let is_text = is_general && ![FieldType::MANUFACTURE_DATE, VENDOR_IANA].contains(field);
        let name =
            field.name().filter(|_| is_general).map_or_else(|| format!("field {}", field.0), String::from);
        (name, if is_text { record.encoding.text(value) } else { hex::encode(value) }.into())
    };
    Fru {
        source: format!("PLDM record set {}, {}", record.record_set, record.record_type),
        fields: record.fields.iter().map(field).collect(),
    }
}

async fn read_table(asker: &mut Asker) -> Option<Vec<u8>> {
    let metadata = asker.ask(GetTableMetadata {}).await?;
    let (length, mut table) = (metadata.table_length as usize, Vec::new());
    let mut request = GetTable { data_transfer_handle: 0, transfer_operation_flag: TransferOperation::FIRST };
    loop {
        let part = asker.ask(request).await?;
        table.extend(&part.data.0);
        if part.transfer_flag.is_last() {
            table.truncate(length);
            if table_crc32(&table) != metadata.crc32 {
                asker.note("the checksum of its PLDM FRU table is wrong");
            }
            return Some(table);
        }
        if part.data.0.is_empty() || table.len() > length.min(MAX_TABLE) + TABLE_TRAILER {
            asker.note(format!("its PLDM FRU table does not end within {} bytes", length.min(MAX_TABLE)));
            return None;
        }
        let data_transfer_handle = part.next_data_transfer_handle;
        request = GetTable { data_transfer_handle, transfer_operation_flag: TransferOperation::NEXT };
    }
}
