//! `sideband fru show`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use sideband_bench::files;
use sideband_wire::fru::{self, MAX_IMAGE_BYTES};

use super::report::{Record, Report, StoredField};
use crate::output::{Outcome, print, print_json, printable, table};

/// Longer runs of bytes are cut here. `--json` gives them whole.
const MAX_HEX_DIGITS: usize = 64;

#[derive(clap::Args)]
pub(super) struct Args {
    /// An image, or an EEPROM's file in sysfs
    file: PathBuf,
    /// Exit with status 1 if there is any warning
    #[arg(long)]
    strict: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Refusal {
    error: String,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let decoded = match fru::decode(&files::read_start(&args.file, MAX_IMAGE_BYTES as u64)?) {
        Ok(decoded) => decoded,
        Err(why) => {
            let error = format!("{} holds {why}", args.file.display());
            eprintln!("error: {}", printable(&error));
            if args.json {
                print_json(&Refusal { error })?;
            }
            return Ok(Outcome::FailedCheck);
        }
    };
    let report = Report::new(&decoded);
    if args.json {
        print_json(&report)?;
    } else {
        let warnings: String =
            decoded.warnings.iter().map(|warning| format!("warning: {warning}\n")).collect();
        print(&(table(rows(&report)) + &warnings))?;
    }
    if args.strict && !decoded.warnings.is_empty() {
        eprintln!("error: with --strict, a warning fails the check");
        return Ok(Outcome::FailedCheck);
    }
    Ok(Outcome::Good)
}

type Row = [String; 2];

fn rows(report: &Report) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(hex) = &report.internal_use {
        rows.push(["Internal use".into(), bytes(hex)]);
    }
    if let Some(area) = &report.chassis {
        let kind = format!("{} ({:#04x})", area.lead.type_name.unwrap_or("undefined"), area.lead.kind);
        rows.extend([heading("Chassis"), row("type", kind)].into_iter().chain(fields(&area.fields)));
    }
    if let Some(area) = &report.board {
        let mut date = area.lead.manufactured.clone().unwrap_or_else(|| "unspecified".into());
        if area.lead.manufactured_inferred {
            date += " (inferred: the stored date is before 2006, so it is taken to have wrapped in 2027)";
        }
        rows.extend([heading("Board"), row("manufactured", date)].into_iter().chain(fields(&area.fields)));
    }
    if let Some(area) = &report.product {
        rows.extend([heading("Product")].into_iter().chain(fields(&area.fields)));
    }
    rows.extend(report.records.iter().enumerate().flat_map(record));
    for (index, file) in report.files.iter().enumerate() {
        let facts = format!(
            "{}, version {}, flags {:#06x}, {} bytes",
            file.format, file.version, file.flags, file.size
        );
        rows.push([format!("File {index}"), facts]);
    }
    rows
}

fn heading(title: &str) -> Row {
    [title.into(), String::new()]
}

fn row(name: &str, value: String) -> Row {
    [format!("  {name}"), value]
}

fn fields(fields: &[StoredField]) -> impl Iterator<Item = Row> {
    fields.iter().filter_map(|field| {
        let stored = field.stored.trim_end_matches([' ', '\0']);
        let value = if field.encoding == "hex" { format!("hex {stored}") } else { stored.to_owned() };
        (!stored.is_empty()).then(|| row(field.name, value))
    })
}

fn record((index, record): (usize, &Record)) -> Vec<Row> {
    let title = format!("{} ({:#04x})", record.type_name.unwrap_or("undefined"), record.kind);
    let mut rows = vec![[format!("Record {index}"), title]];
    rows.extend(record.values.iter().map(|(name, value)| row(name, value.to_string())));
    match &record.text {
        Some(text) => rows.push(row("text", text.clone())),
        None if record.hex.is_empty() => {}
        None => rows.push(row("data", bytes(&record.hex))),
    }
    rows
}

fn bytes(hex: &str) -> String {
    match hex.split_at_checked(MAX_HEX_DIGITS) {
        Some((start, rest)) if !rest.is_empty() => format!("hex {start}... ({} bytes)", hex.len() / 2),
        _ => format!("hex {hex}"),
    }
}
