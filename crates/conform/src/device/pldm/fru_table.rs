//! FRU-8: FRU data by PLDM type 4 (DSP0257 1.0).

use sideband_wire::Reader;
use sideband_wire::checksum::crc32;
use sideband_wire::pldm::fru::{FieldType, Record};

use super::{FIRST_PART, NEXT_PART};
use crate::device::fru;
use crate::device::reply::{INVALID_DATA, u16_at, u32_at};
use crate::device::subject::Device;
use crate::tally::Tally;
use crate::{Check, Exchange, Findings};

const FRU: u8 = 4;
const GET_METADATA: [u8; 2] = [FRU, 0x01];
const GET_TABLE: [u8; 2] = [FRU, 0x02];
const GENERAL: u8 = 1;
const MAX_TABLE_BYTES: usize = 1 << 16;
/// A table is followed by up to three bytes of padding, and its CRC-32.
const TRAILER: usize = 7;

pub(in crate::device) struct Table {
    records: Vec<Record>,
    pub(in crate::device) check: Check,
}

pub(in crate::device) async fn read(device: &Device<'_>) -> Result<Table, Check> {
    device.check_pldm_type(FRU).await?;
    let metadata = device.line.pldm("GetFRURecordTableMetadata", GET_METADATA, &[]).await;
    let fields = |body: &[u8]| Some((u32_at(body, 6)? as usize, u16_at(body, 12)?, u32_at(body, 14)?));
    let (length, count, sum) =
        (metadata.body().and_then(fields).filter(|(length, ..)| *length <= MAX_TABLE_BYTES))
            .ok_or_else(|| metadata.check(false, "18 bytes of metadata, for a table of at most 64 KiB"))?;
    let (mut table, mut request) = (Vec::new(), [0, 0, 0, 0, FIRST_PART]);
    loop {
        let reply = device.line.pldm("GetFRURecordTable", GET_TABLE, &request).await;
        let Some(&[a, b, c, d, flag, ref part @ ..]) = reply.body() else {
            return Err(reply.check(false, "a part of the table"));
        };
        table.extend_from_slice(part);
        if flag & 4 != 0 {
            break;
        } else if part.is_empty() || table.len() > length + TRAILER {
            let got = format!("{} bytes, and no end", table.len());
            return Err(reply.says(false, format!("a table of {length} bytes"), got));
        }
        request = [a, b, c, d, NEXT_PART];
    }
    let whole = Exchange {
        what: "The FRU record table".into(),
        received: Some(table.clone()),
        ..Exchange::default()
    };
    let check = |met, got: String| {
        let expected = format!("{count} records in {length} bytes, with the CRC-32 {sum:#010x}");
        Check::new("The FRU record table", met, expected, got)
            .with([metadata.exchange.clone(), whole.clone()])
    };
    let content = table.get(..length).ok_or_else(|| check(false, format!("{} bytes", table.len())))?;
    let mut padded = content.to_vec();
    padded.resize(length.next_multiple_of(4), 0);
    if crc32(&padded) != sum {
        return Err(check(false, format!("the CRC-32 {:#010x}", crc32(&padded))));
    }
    let records = Reader::new(content).list(count.into(), |reader| reader.read("record"));
    let records = records.map_err(|cause| check(false, cause.to_string()))?;
    Ok(Table { records, check: check(true, "those".into()) })
}

pub(in crate::device) async fn offered(device: &Device<'_>, findings: &mut Findings) {
    if let Err(check) = device.check_pldm_type(FRU).await {
        return match device.has_listed_pldm_types().await {
            true => findings.add(check.advisory()),
            false => findings.skip("it does not say which PLDM types it has"),
        };
    }
    let Table { records, check } = match read(device).await {
        Ok(table) => table,
        Err(check) => return findings.add(check),
    };
    let bytes = check.bytes.clone();
    findings.add(check);
    let field = |kinds: &[u8]| {
        let general = records.iter().filter(|record| record.record_type.0 == GENERAL);
        let mut texts =
            general.flat_map(|record| kinds.iter().filter_map(|kind| record.text(FieldType(*kind))));
        texts.next().unwrap_or_default().trim().to_owned()
    };
    let mut valid = Tally::default();
    let fields: [(&str, &[u8]); 4] =
        [("manufacturer", &[5, 7]), ("name", &[2, 8]), ("part number", &[3]), ("serial number", &[4])];
    for (name, kinds) in fields {
        valid.note(fru::invalid(&field(kinds)).map(|why| format!("the {name} {why}")), &[]);
    }
    let check = valid.check("Its fields", "a valid manufacturer, name, part number and serial number");
    findings.checks.extend(check.map(|check| check.advisory().with(bytes)));
    if let Some(serials) = fru::serial_numbers(device).await {
        let serial = field(&[4]);
        let expected = format!("one of the EEPROM's, {serials:?}");
        findings.add(
            Check::new("Its serial number", serials.contains(&serial), expected, format!("{serial:?}"))
                .advisory(),
        );
    }
    let bad = device
        .line
        .pldm("GetFRURecordTable with a bad handle", GET_TABLE, &[0xf0, 0xff, 0xff, 0xff, NEXT_PART])
        .await;
    // A table that always comes whole has no use for handles.
    findings.add(bad.is_refused(&[0x80, INVALID_DATA]).advisory());
}
