//! An OpenBMC port's entity-manager files, to entries of `platform.toml`.

mod cooling;
mod record;
mod sensors;

use std::collections::{BTreeMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use record::{Reason, Record};

use crate::Soc;

/// entity-manager's own files have a few hundred at most.
const MAX_RECORDS: usize = 4096;
/// A name has 64 characters, which leaves room for a number that tells two apart.
const MAX_STEM: usize = 58;

/// The entries of each section are lines of TOML.
#[derive(Debug, Default)]
pub struct Import {
    pub sensors: Vec<String>,
    pub fans: Vec<String>,
    pub zones: Vec<String>,
    /// By reason, the names of what was not carried over, in whole or in part.
    pub left_out: IndexMap<String, IndexSet<String>>,
    pub assumptions: IndexSet<&'static str>,
    /// By bus and address, the I2C parts that the entries name, each with its driver if that is known.
    parts: BTreeMap<(u16, u16), Option<String>>,
}

#[derive(Debug, thiserror::Error)]
#[error("{file}: {cause}")]
pub struct ImportError {
    file: String,
    cause: String,
}

#[derive(Default)]
struct Importer {
    soc: Option<Soc>,
    result: Import,
    fans: cooling::Fans,
    /// In lower case.
    taken_keys: HashSet<String>,
    /// By entity-manager's names, the keys of the entries that were made.
    sensor_keys: IndexMap<String, String>,
    fan_keys: IndexMap<String, String>,
}

/// Each file is its name and its text. They are read as one, since a chassis's binds fans to its board's connectors.
pub fn import(files: &[(String, String)], soc: Option<Soc>) -> Result<Import, ImportError> {
    let mut records = Vec::new();
    for (file, text) in files {
        let refuse = |cause| ImportError { file: file.clone(), cause };
        records.extend(record::parse(text).map_err(refuse)?);
        if records.len() > MAX_RECORDS {
            return Err(refuse(format!("`Exposes` has more than the limit of {MAX_RECORDS} entries")));
        }
    }
    let mut importer = Importer { soc, ..Importer::default() };
    records.retain(|record| {
        // A connector is disabled until a fan is bound to it.
        let is_on = record.text("Status") != Some("disabled") || cooling::is_connector(record);
        if !is_on {
            importer.leave(record.name(), "its `Status` is \"disabled\"");
        }
        is_on
    });
    let (zones, others): (Vec<_>, Vec<_>) = records.iter().partition(|record| record.kind() == "Pid.Zone");
    for record in others.into_iter().chain(zones) {
        if let Err(reason) = importer.take(record, &records) {
            importer.leave(record.name(), &reason);
        }
    }
    importer.write_fans();
    Ok(importer.result)
}

impl Importer {
    fn take(&mut self, record: &Record, all: &[Record]) -> Result<(), Reason> {
        if record.name().contains('$') {
            return Err("its name comes from probing".into());
        }
        match record.kind() {
            "AspeedFan" | "NuvotonFan" | "I2CFan" => self.rotor(record, all)?,
            _ if cooling::is_connector(record) => self.connector(record, all)?,
            "Pid.Zone" => self.zone(record, all)?,
            "Pid" | "Stepwise" => {
                let zones = record.texts("Zones")?;
                let has_zone = all.iter().any(|it| it.kind() == "Pid.Zone" && zones.contains(&it.name()));
                return if has_zone { Ok(()) } else { Err("its zone is in none of the files".into()) };
            }
            _ if self.sensors(record)? => {}
            kind => return Err(format!("the type {kind} is not imported")),
        }
        self.leave_unread(record);
        Ok(())
    }

    fn leave(&mut self, name: &str, reason: &str) {
        self.result.left_out.entry(reason.into()).or_default().insert(name.into());
    }

    fn leave_unread(&mut self, record: &Record) {
        let keys = record.unread();
        if !keys.is_empty() {
            self.leave(record.name(), &format!("imported without `{}`", keys.join("`, `")));
        }
    }

    fn assume(&mut self, assumption: &'static str) {
        self.result.assumptions.insert(assumption);
    }

    fn soc(&mut self) -> Soc {
        self.soc.unwrap_or_else(|| {
            self.assume("the SoC is an AST2500: name another with --soc");
            Soc::Ast2500
        })
    }

    /// A key that no other entry has.
    fn claim(&mut self, name: &str) -> String {
        let words =
            name.split(|it: char| !it.is_ascii_alphanumeric() && it != '-').filter(|it| !it.is_empty());
        let mut stem = Vec::from_iter(words).join("_");
        stem.truncate(MAX_STEM);
        let stem = if stem.is_empty() { "Unnamed".into() } else { stem };
        let (mut key, mut number) = (stem.clone(), 1);
        while !self.taken_keys.insert(key.to_ascii_lowercase()) {
            number += 1;
            key = format!("{stem}_{number}");
        }
        if !name.is_ascii() {
            self.leave(name, &format!("a name is ASCII, so it is imported as `{key}`"));
        }
        key
    }

    fn i2c_part(&mut self, record: &Record, driver: Option<&str>) -> Result<String, Reason> {
        let (bus, address) = (record.whole("Bus")?, record.whole("Address")?);
        if address > 0x7f {
            return Err(format!("`Address` is {address:#x}, which has more than seven bits"));
        }
        let is_plain = |name: &&str| name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        self.result.parts.insert((bus, address), driver.filter(is_plain).map(str::to_ascii_lowercase));
        Ok(format!("i2c{bus}/{address:#04x}"))
    }
}

impl Import {
    pub fn toml(&self) -> String {
        let section =
            |name, lines: &[String]| (!lines.is_empty()).then(|| format!("[{name}]\n{}\n", lines.join("\n")));
        let sections = [section("sensors", &self.sensors), section("fans", &self.fans)].into_iter().flatten();
        Vec::from_iter(sections.chain(self.zones.iter().map(|zone| format!("{zone}\n")))).join("\n")
    }

    /// `dbus-sensors` makes these devices as it runs, so a port's dts may lack them. Here the dts must have them.
    pub fn dts_nodes(&self) -> Vec<String> {
        let node = |(&(bus, address), driver): (&(u16, u16), &Option<String>)| {
            let driver = driver.as_deref().unwrap_or("DRIVER");
            format!(
                "&i2c{bus} {{ sensor@{address:x} {{ compatible = \"{driver}\"; reg = <{address:#04x}>; }}; }};"
            )
        };
        self.parts.iter().map(node).collect()
    }
}

/// As TOML writes it.
fn decimal(number: f64) -> String {
    let text = format!("{number:?}");
    text.strip_suffix(".0").unwrap_or(&text).into()
}
