//! `sideband decode`: one message field by field, or a capture, through the daemon's own decoders.

mod conversation;

use anyhow::{Result, bail};
use clap::ValueEnum;
use serde::Serialize;
use sideband_wire::command::Header;
use sideband_wire::mctp::MessageType;
use sideband_wire::pldm::pdr::Pdr;
use sideband_wire::{DecodeError, Field, Reader, Value, spdm};
use std::path::Path;

use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A pcap file, or what the bytes are: mctp, pldm, pdr, spdm or vdm
    ///
    /// mctp and vdm start at the type byte, pldm and pdr at their header, and spdm at the version byte.
    #[arg(value_name = "FILE|PROTOCOL")]
    what: String,
    /// The bytes, as hex or as an array from C or Python
    #[arg(value_name = "HEX")]
    hex: Vec<String>,
    /// Show every field of each message in a capture
    #[arg(long)]
    fields: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Protocol {
    /// Any MCTP message, from its type byte
    Mctp,
    /// From the PLDM header
    Pldm,
    /// From the record's header
    Pdr,
    /// From the version byte
    Spdm,
    /// An OCP vendor message, from its type byte, 7E or 7F
    Vdm,
}

#[derive(Serialize)]
struct Report {
    protocol: Protocol,
    name: Option<String>,
    #[serde(flatten)]
    header: Option<HeaderReport>,
    /// On an error, those that were read before it.
    fields: Vec<FieldReport>,
    error: Option<String>,
}

#[derive(Serialize)]
struct HeaderReport {
    direction: &'static str,
    instance_id: u8,
    command: u8,
}

#[derive(Serialize)]
struct FieldReport {
    name: String,
    offset: usize,
    hex: String,
    value: serde_json::Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    meaning: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let protocol = match (Protocol::from_str(&args.what, true), args.hex.as_slice()) {
        (Ok(protocol), [_, ..]) => protocol,
        (Ok(_), []) => bail!("give the bytes after {}", args.what),
        (Err(_), []) => return conversation::run(Path::new(&args.what), args.json, args.fields),
        (Err(_), _) => {
            bail!("{:?} is no protocol: give mctp, pldm, pdr, spdm or vdm, or a capture alone", args.what)
        }
    };
    let bytes = match parse_hex(&args.hex.join(" ")) {
        Ok(bytes) => bytes,
        Err(error) => {
            eprintln!("error: {error}");
            return Ok(Outcome::FailedCheck);
        }
    };
    let report = decode(protocol, &bytes);
    if args.json {
        output::print_json(&report)?;
    } else {
        output::print(&render(&report))?;
    }
    let Some(error) = report.error else { return Ok(Outcome::Good) };
    eprintln!("error: {error}");
    Ok(Outcome::FailedCheck)
}

fn parse_hex(text: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let text = text.replace("\\x", " 0x");
    let is_between = |c: char| c.is_whitespace() || ",:;-[]{}\"'\u{feff}".contains(c);
    for word in text.split(is_between).filter(|word| !word.is_empty()) {
        let prefixed = word.strip_prefix("0x").or_else(|| word.strip_prefix("0X"));
        let digits = match prefixed {
            Some(digit) if digit.len() == 1 => format!("0{digit}"),
            _ => prefixed.unwrap_or(word).to_owned(),
        };
        match hex::decode(digits) {
            Ok(more) => bytes.extend(more),
            Err(cause) => bail!("{word:?}, after {} bytes, is not hex: {cause}", bytes.len()),
        }
    }
    Ok(bytes)
}

fn decode(protocol: Protocol, bytes: &[u8]) -> Report {
    let (mut reader, mut header) = (Reader::listing(bytes), None);
    let name = read(protocol, &mut reader, &mut header);
    let field = |Field { name, offset, size, value, meaning }| FieldReport {
        name,
        offset,
        hex: hex::encode(bytes.get(offset..offset + size).unwrap_or_default()),
        value: match value {
            Value::Unsigned(number) => number.into(),
            Value::Signed(number) => number.into(),
            Value::Float(number) if number.is_finite() => f64::from(number).into(),
            Value::Float(number) => number.to_string().into(),
            Value::Bytes(bytes) => hex::encode(bytes).into(),
            Value::Text(text) => text.into(),
        },
        meaning,
    };
    Report {
        protocol,
        header: header.map(|Header { direction, instance, command, .. }| HeaderReport {
            direction: direction.name(),
            instance_id: instance,
            command,
        }),
        fields: reader.into_fields().into_iter().map(field).collect(),
        error: name.as_ref().err().map(DecodeError::to_string),
        name: name.ok(),
    }
}

fn read(
    protocol: Protocol,
    reader: &mut Reader<'_>,
    header: &mut Option<Header>,
) -> Result<String, DecodeError> {
    let message_type = match protocol {
        Protocol::Pdr => None,
        Protocol::Pldm => Some(MessageType::PLDM),
        Protocol::Spdm => Some(MessageType::SPDM),
        Protocol::Mctp => Some(reader.read("message_type")?),
        Protocol::Vdm => match reader.read("message_type")? {
            vendor @ (MessageType::VENDOR_PCI | MessageType::VENDOR_IANA) => Some(vendor),
            _ => return Err(reader.invalid("message_type", "a vendor message starts with 7E or 7F")),
        },
    };
    let name = match message_type {
        None => reader.read::<Pdr>("record")?.body.name().to_owned(),
        Some(MessageType::SPDM) => spdm::describe(reader)?,
        Some(message_type) => header.insert(Header::read_after(message_type, reader)?).describe(reader)?.name,
    };
    if !reader.is_empty() {
        reader.rest("unread")?;
    }
    Ok(name)
}

fn render(report: &Report) -> String {
    let direction = report.header.as_ref().map(|header| format!(" {}", header.direction)).unwrap_or_default();
    let title = report.name.as_ref().map(|name| format!("{name}{direction}\n\n")).unwrap_or_default();
    let rows = report.fields.iter().map(|FieldReport { name, offset, hex, value, meaning }| {
        let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let shown = if *hex == value || hex.len() > 16 { String::new() } else { hex.clone() };
        let meaning = meaning.as_ref().map(|meaning| format!("  ({meaning})")).unwrap_or_default();
        [offset.to_string(), name.clone(), shown, value + &meaning]
    });
    title + &output::table(std::iter::once(["AT", "FIELD", "BYTES", "VALUE"].map(String::from)).chain(rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hex_is_taken_as_people_paste_it() {
        for text in [
            "00800a",
            "00 80 0A",
            "0x00, 0X80, 0xa",
            "00:80:0a\r\n",
            "{0x00, 0x80, 0x0a};",
            r"\x00\x80\x0a",
            "00-80-0A",
        ] {
            assert_eq!(parse_hex(text).unwrap(), [0, 0x80, 0x0a], "{text}");
        }
        assert!(parse_hex("00 8").unwrap_err().to_string().starts_with("\"8\", after 1 bytes"));
    }

    #[test]
    fn a_cut_message_keeps_the_fields_before_the_cut() {
        let report = decode(Protocol::Pldm, &[0x9e, 0x02, 0x11, 0x62]);
        assert_eq!(report.error.as_deref(), Some("sensor_id at byte 3: cut short: needs 2 bytes, 1 left"));
        assert_eq!(report.fields.last().unwrap().meaning.as_deref(), Some("GetSensorReading"));
    }
}
