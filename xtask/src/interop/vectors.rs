//! MCTP control, PLDM and PDR vectors: `sideband decode` gives their values, and we encode their bytes.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;
use sideband_wire::command::Header;
use sideband_wire::pldm::pdr::Pdr;
use sideband_wire::{Reader, Wire};

use super::Bench;
use crate::tools;

#[derive(Deserialize)]
struct Vector {
    name: String,
    hex: String,
    direction: Option<String>,
    instance_id: Option<u8>,
    /// Name, type and value, in wire order after the message's header.
    fields: Vec<(String, String, Value)>,
}

#[derive(Deserialize)]
struct Decoded {
    name: String,
    direction: Option<String>,
    instance_id: Option<u8>,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    name: String,
    offset: usize,
    hex: String,
    value: Value,
}

pub(super) fn check(bench: &Bench) -> Result<String> {
    let mut counts = Vec::new();
    for (file, protocol) in [
        ("mctp/control.json", "mctp"),
        ("pldm/type0.json", "pldm"),
        ("pldm/type2.json", "pldm"),
        ("pldm/pdr.json", "pdr"),
        ("pldm/type5.json", "pldm"),
        ("pldm/type7.json", "pldm"),
    ] {
        let vectors: Vec<Vector> = tools::read_json(&bench.corpus.join(file))?;
        ensure!(!vectors.is_empty(), "{file} has no vectors");
        for vector in &vectors {
            let checked =
                check_values(bench, protocol, vector).and_then(|()| check_encoding(protocol, vector));
            checked.with_context(|| format!("{file}: {} {}", vector.name, vector.hex))?;
        }
        counts.push(format!("{} of {file}", vectors.len()));
    }
    Ok(format!("decoded and encoded {}", counts.join(", ")))
}

fn check_values(bench: &Bench, protocol: &str, vector: &Vector) -> Result<()> {
    let decoded = tools::run_json(bench.sideband().args(["decode", protocol, &vector.hex, "--json"]))?;
    let Decoded { name, direction, instance_id, fields } = serde_json::from_value(decoded)?;
    ensure!(
        (&name, &direction, instance_id) == (&vector.name, &vector.direction, vector.instance_id),
        "read as {name}"
    );
    let header_size = if protocol == "pdr" { 0 } else { 3 };
    let mut ours = fields.iter().filter(|field| field.offset >= header_size && !field.hex.is_empty());
    for (name, kind, expected) in vector.fields.iter().filter(|(.., value)| value != "") {
        if kind == "bytes" {
            // We may split such a field, as a list of versions into its versions.
            let (expected, mut joined) = (expected.as_str().context("bytes are not text")?, String::new());
            while joined.len() < expected.len() {
                joined += &ours.next().with_context(|| format!("{name} is missing"))?.hex;
            }
            ensure!(joined == expected, "{name} is {joined}, not {expected}");
            continue;
        }
        let field = ours.next().with_context(|| format!("{name} is missing"))?;
        let same = match kind.as_str() {
            "f32" => {
                field.value.as_f64().map(|ours| ours as f32) == expected.as_f64().map(|theirs| theirs as f32)
            }
            _ => field.value == *expected,
        };
        ensure!(same, "{name} is {expected}, and we read {} = {}", field.name, field.value);
    }
    match ours.next() {
        Some(extra) => bail!("we read a field too many: {}", extra.name),
        None => Ok(()),
    }
}

fn check_encoding(protocol: &str, vector: &Vector) -> Result<()> {
    let bytes = hex::decode(&vector.hex)?;
    match protocol {
        "pdr" => ensure!(Pdr::decode(&bytes)?.encode() == bytes, "it encodes differently"),
        "pldm" => check_round_trip(&[&[1], bytes.as_slice()].concat())?,
        _ => check_round_trip(&bytes)?,
    }
    Ok(())
}

/// Decodes a whole MCTP message to its typed value, and encodes that again.
pub(super) fn check_round_trip(message: &[u8]) -> Result<()> {
    let mut reader = Reader::new(message);
    let encoded = reader.read::<Header>("header")?.describe(&mut reader)?.encoded;
    ensure!(encoded == message, "it encodes as {}", hex::encode(encoded));
    Ok(())
}
