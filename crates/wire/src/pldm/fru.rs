//! Type 4: FRU data (DSP0257 1.0).

use super::text::StringType;
use super::{PldmType, TransferFlag, TransferOperation};
use crate::checksum::crc32;
use crate::command::{Protocol, commands};
use crate::{DecodeError, Reader, Rest, Wire, codes, layout, write_sized};

commands! {
    Protocol::Pldm(PldmType::FRU);
    0x01 "GetFRURecordTableMetadata" GetTableMetadata => TableMetadata,
    0x02 "GetFRURecordTable" GetTable => TablePart,
}

codes! {
    pub struct RecordType(u8) { GENERAL = 1 "general", OEM = 254 "OEM" }
    /// In a general record.
    pub struct FieldType(u8) {
        CHASSIS_TYPE = 1 "chassis type", MODEL = 2 "model", PART_NUMBER = 3 "part number",
        SERIAL_NUMBER = 4 "serial number", MANUFACTURER = 5 "manufacturer", MANUFACTURE_DATE = 6 "manufacture date",
        VENDOR = 7 "vendor", NAME = 8 "name", SKU = 9 "SKU", VERSION = 10 "version",
    }
}

layout! {
    pub struct GetTableMetadata {}
    pub struct TableMetadata {
        pub major_version: u8,
        pub minor_version: u8,
        pub table_maximum_size: u32,
        pub table_length: u32,
        pub record_set_count: u16,
        pub record_count: u16,
        pub crc32: u32,
    }

    pub struct GetTable { pub data_transfer_handle: u32, pub transfer_operation_flag: TransferOperation }
    /// The parts join to the table, its padding and its CRC-32.
    pub struct TablePart { pub next_data_transfer_handle: u32, pub transfer_flag: TransferFlag, pub data: Rest }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Record {
    pub record_set: u16,
    pub record_type: RecordType,
    pub encoding: StringType,
    pub fields: Vec<(FieldType, Vec<u8>)>,
}

impl Record {
    pub fn text(&self, wanted: FieldType) -> Option<String> {
        self.fields.iter().find(|(field, _)| *field == wanted).map(|(_, value)| self.encoding.text(value))
    }
}

/// The checksum of a table, which is padded with zeros to a multiple of four bytes.
pub fn table_crc32(table: &[u8]) -> u32 {
    let mut padded = table.to_vec();
    padded.resize(table.len().next_multiple_of(4), 0);
    crc32(&padded)
}

impl Wire for Record {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let (record_set, record_type) = (reader.read("record_set")?, reader.read("record_type")?);
        let count: u8 = reader.read("field_count")?;
        let encoding = reader.read("encoding")?;
        let fields = reader.list(count.into(), |field| {
            Ok((field.read("field_type")?, field.sized_bytes::<u8>("field_length", "field_value")?.to_vec()))
        })?;
        Ok(Self { record_set, record_type, encoding, fields })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let count = u8::try_from(self.fields.len()).unwrap_or(u8::MAX);
        (self.record_set, (self.record_type, (count, self.encoding))).write(out);
        for (field, value) in self.fields.iter().take(count.into()) {
            field.write(out);
            write_sized::<u8>(value, out);
        }
    }
}
