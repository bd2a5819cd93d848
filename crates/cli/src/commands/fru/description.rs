//! The TOML from which `fru build` makes an image. Each value is checked as it is parsed, so that an
//! error shows its line.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use sideband_bench::files;
use sideband_wire::fru::{
    self, BoardArea, ChassisArea, ChassisType, Date, Fru, Language, MAX_IMAGE_BYTES, ProductArea, RecordType,
};
use time::format_description::well_known::Rfc3339;
use toml::Value;
use toml::value::{Datetime, Offset, Time};
use unicode_normalization::UnicodeNormalization;

const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Description {
    version: Option<u32>,
    internal_use: Option<Hex>,
    chassis: Option<Chassis>,
    board: Option<Board>,
    product: Option<Product>,
    #[serde(default)]
    records: Vec<Record>,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Chassis {
    #[serde(rename = "type")]
    kind: Option<ChassisKind>,
    part_number: Field,
    serial_number: Field,
    custom: Vec<Field>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Board {
    language: Option<u8>,
    manufactured: Manufactured,
    manufacturer: Field,
    name: Field,
    serial_number: Field,
    part_number: Field,
    file_id: Field,
    custom: Vec<Field>,
}

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Product {
    language: Option<u8>,
    manufacturer: Field,
    name: Field,
    part_number: Field,
    version: Field,
    serial_number: Field,
    asset_tag: Field,
    file_id: Field,
    custom: Vec<Field>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Record {
    #[serde(rename = "type")]
    kind: RecordKind,
    #[serde(default)]
    values: BTreeMap<String, i64>,
    hex: Option<Hex>,
    text: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    format: String,
    /// From the description's folder.
    path: PathBuf,
    #[serde(default)]
    version: u32,
    flags: Option<u16>,
    #[serde(default)]
    context: u32,
}

pub(super) fn parse(text: &str, folder: &Path) -> Result<Fru> {
    let Description { version, internal_use, chassis, board, product, records, files } =
        toml::from_str(text)?;
    ensure!(
        version.is_none_or(|version| version == FORMAT_VERSION),
        "this build reads only version = {FORMAT_VERSION}"
    );
    ensure!(files.len() <= u8::MAX.into(), "there are {} files, and a table holds 255", files.len());
    let custom = |fields: Vec<Field>| fields.into_iter().map(|field| field.0).collect();
    let language = |code: Option<u8>| code.map_or(Language::ENGLISH, Language);
    let records =
        records.into_iter().zip(0..).map(|(it, n)| record(it).with_context(|| format!("records[{n}]")));
    let files =
        files.into_iter().zip(0..).map(|(it, n)| file(it, folder).with_context(|| format!("files[{n}]")));
    Ok(Fru {
        internal_use: internal_use.map(|hex| hex.0),
        chassis: chassis.map(|area| ChassisArea {
            kind: area.kind.map_or(ChassisType::UNKNOWN, |kind| kind.0),
            part_number: area.part_number.0,
            serial_number: area.serial_number.0,
            custom: custom(area.custom),
        }),
        board: board.map(|area| BoardArea {
            language: language(area.language),
            date: area.manufactured.0,
            manufacturer: area.manufacturer.0,
            name: area.name.0,
            serial_number: area.serial_number.0,
            part_number: area.part_number.0,
            file_id: area.file_id.0,
            custom: custom(area.custom),
        }),
        product: product.map(|area| ProductArea {
            language: language(area.language),
            manufacturer: area.manufacturer.0,
            name: area.name.0,
            part_number: area.part_number.0,
            version: area.version.0,
            serial_number: area.serial_number.0,
            asset_tag: area.asset_tag.0,
            file_id: area.file_id.0,
            custom: custom(area.custom),
        }),
        records: records.collect::<Result<_>>()?,
        files: files.collect::<Result<_>>()?,
    })
}

fn record(Record { kind, values, hex, text }: Record) -> Result<fru::Record> {
    ensure!(hex.is_none() || text.is_none(), "give hex or text, not both");
    let rest = hex.map(|hex| hex.0).or(text.map(String::into_bytes)).unwrap_or_default();
    let values = values.iter().map(|(name, value)| (name.as_str(), *value));
    fru::Record::from_values(kind.0, values, &rest).map_err(anyhow::Error::msg)
}

fn file(File { format, path, version, flags, context }: File, folder: &Path) -> Result<fru::File> {
    let data = files::read(&folder.join(&path), MAX_IMAGE_BYTES as u64)?;
    Ok(fru::File {
        format: uuid::Uuid::try_parse(&format).ok().context("format is not a UUID")?.into_bytes(),
        version,
        flags: flags.unwrap_or(fru::File::CHECKSUM_PRESENT | fru::File::RESIDENT),
        context,
        data,
    })
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Hex(Vec<u8>);

impl TryFrom<String> for Hex {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits: String = text.split(|c: char| c.is_whitespace() || c == ':').collect();
        hex::decode(digits).map(Self).map_err(|why| format!("{why}: write bytes in hex, as in \"c0 ff ee\""))
    }
}

#[derive(Deserialize, Default)]
#[serde(try_from = "Value")]
struct Field(fru::Field);

impl TryFrom<Value> for Field {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let only_entry =
            value.as_table().filter(|table| table.len() == 1).and_then(|table| table.iter().next());
        let (encoding, text) = only_entry.map_or(("text", &value), |(key, text)| (key.as_str(), text));
        Ok(Self(match (encoding, text.as_str().map(str::to_owned)) {
            ("text", Some(text)) if text.contains(char::is_control) => {
                return Err("text cannot hold a control character: use { hex = \"...\" }".into());
            }
            // Latin-1 has "é" only as one character, and some editors save it as two.
            ("text", Some(text)) => fru::Field::Text(text.nfc().collect()),
            ("six_bit", Some(text)) => fru::Field::SixBit(text),
            ("bcd_plus", Some(text)) => fru::Field::BcdPlus(text),
            ("hex", Some(text)) => fru::Field::Binary(Hex::try_from(text)?.0),
            _ => return Err(
                "give text in quotes, or { six_bit = \"...\" }, { bcd_plus = \"...\" } or { hex = \"...\" }"
                    .into(),
            ),
        }))
    }
}

#[derive(Deserialize, Default)]
#[serde(try_from = "Value")]
struct Manufactured(Date);

impl TryFrom<Value> for Manufactured {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        const FORM: &str = "give a date such as 2026-03-01 or 2026-03-01T14:30:00Z";
        let given = value.as_datetime().copied().or_else(|| value.as_str()?.parse().ok()).ok_or(FORM)?;
        let midnight = Time { hour: 0, minute: 0, second: 0, nanosecond: 0 };
        let whole = Datetime {
            time: given.time.or(Some(midnight)),
            offset: given.offset.or(Some(Offset::Z)),
            ..given
        };
        let time = time::OffsetDateTime::parse(&whole.to_string(), &Rfc3339).map_err(|_| FORM)?;
        Date::from_unix_seconds(time.unix_timestamp()).map(Self).ok_or(
            "a FRU holds dates from 2006-01-01 to 2037-11-24T20:15Z, except the minute 2027-11-24T20:16Z",
        )
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct ChassisKind(ChassisType);

impl TryFrom<Value> for ChassisKind {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        code(&value, |code| ChassisType(code).name()).map(|code| Self(ChassisType(code)))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "Value")]
struct RecordKind(RecordType);

impl TryFrom<Value> for RecordKind {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        code(&value, |code| RecordType(code).name()).map(|code| Self(RecordType(code)))
    }
}

/// A byte, or its name in any case and with any punctuation.
fn code(value: &Value, name_of: impl Fn(u8) -> Option<&'static str>) -> Result<u8, String> {
    let letters = |name: &str| name.replace(|c: char| !c.is_alphanumeric(), "").to_lowercase();
    let named = || (0..=u8::MAX).filter_map(|code| Some((code, name_of(code)?)));
    let found = match value {
        Value::Integer(number) => u8::try_from(*number).ok(),
        Value::String(given) => {
            named().find(|(_, name)| letters(name) == letters(given)).map(|(code, _)| code)
        }
        _ => None,
    };
    found.ok_or_else(|| {
        let names: Vec<_> = named().map(|(_, name)| name).collect();
        format!("give a number up to 255, or one of: {}", names.join(", "))
    })
}
