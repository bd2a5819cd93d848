//! What `fru show` says of an image. These structs are its JSON.

use serde::Serialize;
use serde_json::{Map, Value};
use sideband_wire::fru::{self, Date, Decoded, Field, InfoArea, RecordType};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// Management access records up to this subtype hold a URL, a name or an address.
const LAST_TEXT_SUBTYPE: u8 = 6;

#[derive(Serialize)]
pub(super) struct Report {
    /// In hex, as all bytes are.
    pub(super) internal_use: Option<String>,
    pub(super) chassis: Option<Area<ChassisLead>>,
    pub(super) board: Option<Area<BoardLead>>,
    pub(super) product: Option<Area<ProductLead>>,
    pub(super) records: Vec<Record>,
    pub(super) files: Vec<File>,
    pub(super) warnings: Vec<Warning>,
}

#[derive(Serialize)]
pub(super) struct Area<Lead> {
    #[serde(flatten)]
    pub(super) lead: Lead,
    /// Each named field's text, without its padding.
    #[serde(flatten)]
    texts: Map<String, Value>,
    custom: Vec<String>,
    /// Every field again, exactly as it is stored.
    pub(super) fields: Vec<StoredField>,
}

#[derive(Serialize)]
pub(super) struct ChassisLead {
    #[serde(rename = "type")]
    pub(super) kind: u8,
    pub(super) type_name: Option<&'static str>,
}

#[derive(Serialize)]
pub(super) struct BoardLead {
    language: u8,
    pub(super) manufactured: Option<String>,
    pub(super) manufactured_inferred: bool,
    manufactured_minutes: u32,
}

#[derive(Serialize)]
pub(super) struct ProductLead {
    language: u8,
}

#[derive(Serialize)]
pub(super) struct StoredField {
    pub(super) name: &'static str,
    pub(super) encoding: &'static str,
    pub(super) stored: String,
}

#[derive(Serialize)]
pub(super) struct Record {
    #[serde(rename = "type")]
    pub(super) kind: u8,
    pub(super) type_name: Option<&'static str>,
    pub(super) values: Map<String, Value>,
    /// What follows the values.
    pub(super) hex: String,
    /// The same, where the standard says that it is text.
    pub(super) text: Option<String>,
}

#[derive(Serialize)]
pub(super) struct File {
    pub(super) format: String,
    pub(super) version: u32,
    pub(super) flags: u16,
    context: u32,
    pub(super) size: usize,
    hex: String,
}

#[derive(Serialize)]
pub(super) struct Warning {
    name: &'static str,
    area: &'static str,
    offset: usize,
    message: String,
}

impl Report {
    pub(super) fn new(Decoded { fru, warnings }: &Decoded) -> Self {
        let warning = |w: &fru::Warning| Warning {
            name: w.kind.name(),
            area: w.area.name(),
            offset: w.offset,
            message: w.detail.clone(),
        };
        Self {
            internal_use: fru.internal_use.as_ref().map(hex::encode),
            chassis: fru
                .chassis
                .as_ref()
                .map(|a| area(a, ChassisLead { kind: a.kind.0, type_name: a.kind.name() })),
            board: fru.board.as_ref().map(|a| area(a, board_lead(a.language.0, a.date))),
            product: fru.product.as_ref().map(|a| area(a, ProductLead { language: a.language.0 })),
            records: fru.records.iter().map(record).collect(),
            files: fru.files.iter().map(file).collect(),
            warnings: warnings.iter().map(warning).collect(),
        }
    }
}

fn board_lead(language: u8, date: Date) -> BoardLead {
    let time = date.unix_seconds().and_then(|seconds| OffsetDateTime::from_unix_timestamp(seconds).ok());
    BoardLead {
        language,
        manufactured: time.and_then(|time| time.format(&Rfc3339).ok()),
        manufactured_inferred: date.is_inferred(),
        manufactured_minutes: date.stored_minutes(),
    }
}

fn area<Lead>(area: &impl InfoArea, lead: Lead) -> Area<Lead> {
    let stored = |(name, field): (_, &Field)| {
        let (encoding, stored) = match field {
            Field::Text(text) => ("text", text.clone()),
            Field::SixBit(text) => ("six_bit", text.clone()),
            Field::BcdPlus(text) => ("bcd_plus", text.clone()),
            Field::Binary(bytes) => ("hex", hex::encode(bytes)),
        };
        StoredField { name, encoding, stored }
    };
    let custom = area.custom().iter().map(|field| ("custom", field));
    Area {
        lead,
        texts: area.fields().into_iter().map(|(name, field)| (name.into(), field.text().into())).collect(),
        custom: area.custom().iter().map(Field::text).collect(),
        fields: area.fields().into_iter().chain(custom).map(stored).collect(),
    }
}

fn record(record: &fru::Record) -> Record {
    let is_text = record.kind == RecordType::MANAGEMENT_ACCESS
        && matches!(record.data.first(), Some(1..=LAST_TEXT_SUBTYPE));
    Record {
        kind: record.kind.0,
        type_name: if record.kind.is_oem() { RecordType::OEM } else { record.kind }.name(),
        values: record.values().into_iter().map(|(name, value)| (name.into(), value.into())).collect(),
        hex: hex::encode(record.rest()),
        text: is_text.then(|| String::from_utf8_lossy(record.rest()).into_owned()),
    }
}

fn file(file: &fru::File) -> File {
    File {
        format: uuid::Uuid::from_bytes(file.format).to_string(),
        version: file.version,
        flags: file.flags,
        context: file.context,
        size: file.data.len(),
        hex: hex::encode(&file.data),
    }
}
