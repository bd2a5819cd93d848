//! Writing an image, with its areas in the order that the standard asks for.

use super::files::{self, ENTRY_BYTES, Entry, TABLE_HEADER_BYTES, TableHeader};
use super::{
    Area, BLOCK, END_OF_FIELDS, FORMAT_VERSION, File, Fru, InfoArea, LAST_RECORD, Language, MAX_IMAGE_BYTES,
    MAX_RECORDS, RECORD_VERSION, Record, checksum,
};
use crate::Wire;

/// OCP asks accelerators for a product area of at least this size.
const MIN_PRODUCT_BYTES: usize = 80;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {why}")]
pub struct EncodeError {
    /// Such as `board.serial_number`.
    pub place: String,
    pub why: String,
}

fn error(place: impl Into<String>, why: impl Into<String>) -> EncodeError {
    EncodeError { place: place.into(), why: why.into() }
}

impl Fru {
    /// The image, no longer than it needs to be.
    pub fn encode(&self) -> Result<Vec<u8>, EncodeError> {
        let internal_use = self.internal_use.as_ref().map(|data| Ok([&[FORMAT_VERSION], &data[..]].concat()));
        let chassis =
            self.chassis.as_ref().map(|a| info_area(Area::Chassis, &[a.kind.0], Language::ENGLISH, a));
        let board = self.board.as_ref().map(|area| {
            info_area(
                Area::Board,
                &[&[area.language.0], &area.date.to_bytes()[..]].concat(),
                area.language,
                area,
            )
        });
        let product = self.product.as_ref().map(|a| info_area(Area::Product, &[a.language.0], a.language, a));
        let areas = [
            (Area::InternalUse, internal_use),
            (Area::Chassis, chassis),
            (Area::Board, board),
            (Area::Product, product),
        ];

        let mut header = vec![FORMAT_VERSION];
        let mut body = Vec::new();
        for (area, bytes) in areas {
            header.push(if bytes.is_some() { offset_in_blocks(area, BLOCK + body.len())? } else { 0 });
            body.extend(bytes.transpose()?.unwrap_or_default());
            body.resize(body.len().next_multiple_of(BLOCK), 0);
        }
        let tail = self.records_and_files(BLOCK + body.len())?;
        header.extend([
            if tail.is_empty() { 0 } else { offset_in_blocks(Area::Records, BLOCK + body.len())? },
            0,
        ]);
        header.push(checksum(&header));

        let image = [header, body, tail].concat();
        if image.len() > MAX_IMAGE_BYTES {
            return Err(error(
                "image",
                format!("it takes {} bytes, and the limit is {MAX_IMAGE_BYTES}", image.len()),
            ));
        }
        Ok(image)
    }

    fn records_and_files(&self, start: usize) -> Result<Vec<u8>, EncodeError> {
        if self.files.is_empty() {
            return record_list(&self.records);
        }
        let with_pointer = |table| record_list(&[&self.records[..], &[files::pointer_to(table)]].concat());
        let table = (start + with_pointer(0)?.len()).next_multiple_of(BLOCK);
        let mut bytes = with_pointer(table as u32)?;
        bytes.resize(table - start, 0);
        bytes.extend(file_table(&self.files)?);
        Ok(bytes)
    }
}

fn offset_in_blocks(area: Area, offset: usize) -> Result<u8, EncodeError> {
    u8::try_from(offset / BLOCK).map_err(|_| {
        error(area.name(), format!("it would start at byte {offset}, and the header reaches only 2040"))
    })
}

fn info_area(
    kind: Area,
    lead: &[u8],
    language: Language,
    area: &impl InfoArea,
) -> Result<Vec<u8>, EncodeError> {
    let mut body = lead.to_vec();
    let named = area.fields().into_iter().map(|(name, field)| (name.to_owned(), field));
    let custom = area.custom().iter().enumerate().map(|(index, field)| (format!("custom[{index}]"), field));
    for (name, field) in named.chain(custom) {
        let encoded = field.encode(language.is_wide(&name));
        body.extend(encoded.map_err(|why| error(format!("{}.{name}", kind.name()), why))?);
    }
    body.push(END_OF_FIELDS);

    let least = if kind == Area::Product { MIN_PRODUCT_BYTES } else { 0 };
    let size = (2 + body.len() + 1).next_multiple_of(BLOCK).max(least);
    let blocks = u8::try_from(size / BLOCK)
        .map_err(|_| error(kind.name(), format!("it takes {size} bytes, and an area holds 2040")))?;
    let mut bytes = [&[FORMAT_VERSION, blocks], &body[..]].concat();
    bytes.resize(size - 1, 0);
    bytes.push(checksum(&bytes));
    Ok(bytes)
}

fn record_list(records: &[Record]) -> Result<Vec<u8>, EncodeError> {
    if records.len() > MAX_RECORDS {
        return Err(error("records", format!("there are {}, and the limit is {MAX_RECORDS}", records.len())));
    }
    let mut bytes = Vec::new();
    for (index, Record { kind, data }) in records.iter().enumerate() {
        let length = u8::try_from(data.len()).map_err(|_| {
            error(
                format!("records[{index}]"),
                format!("it takes {} bytes, and a record holds 255", data.len()),
            )
        })?;
        let last = if index + 1 == records.len() { LAST_RECORD } else { 0 };
        let header = [kind.0, RECORD_VERSION | last, length, checksum(data)];
        bytes.extend([&header[..], &[checksum(&header)], data].concat());
    }
    Ok(bytes)
}

/// Sizes and offsets that do not fit 32 bits make an image that is refused as a whole.
fn file_table(list: &[File]) -> Result<Vec<u8>, EncodeError> {
    let count = u8::try_from(list.len())
        .map_err(|_| error("files", format!("there are {}, and a table holds 255", list.len())))?;
    let mut table = TableHeader {
        identifier: files::TABLE_IDENTIFIER,
        version: files::TABLE_VERSION,
        count,
        reserved: 0,
    }
    .encode();
    let mut contents = Vec::new();
    for &File { format, version, flags, context, ref data } in list {
        let offset = (TABLE_HEADER_BYTES + list.len() * ENTRY_BYTES + contents.len()) as u32;
        let crc = if flags & File::CHECKSUM_PRESENT == 0 { 0 } else { files::CRC.checksum(data) };
        Entry { format, version, size: data.len() as u32, offset, flags, reserved: 0, context, crc }
            .write(&mut table);
        contents.extend(data);
    }
    Ok([table, contents].concat())
}
