//! `sideband attest`: SPDM evidence, offline.

mod record;
mod report;
mod verify;

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use sideband_attest::{Evidence, Policy};
use sideband_bench::files;
use time::format_description::well_known::Rfc3339;
use time::macros::format_description;
use time::{Date, OffsetDateTime};

use crate::output::Outcome;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Check a device's certificate chain, signatures, freshness and measurements
    Verify(verify::Args),
    /// Take reference values from the evidence of a known-good device, for a board's reference/ folder
    Record(record::Args),
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::Verify(args) => verify::run(&args),
        Action::Record(args) => record::run(&args),
    }
}

/// Evidence, and what its chain is judged by.
#[derive(clap::Args)]
struct Inputs {
    /// Recorded SPDM messages: JSON with "messages": [{"direction", "hex"}]
    file: PathBuf,
    /// Trust each certificate in this file. May be repeated
    #[arg(long, value_name = "PEM", required = true)]
    root: Vec<PathBuf>,
    /// Check certificates at this time, such as 2027-01-01 (UTC) or 2027-01-01T12:00:00Z [default: now]
    #[arg(long, value_name = "DATE", value_parser = parse_time)]
    at: Option<SystemTime>,
}

impl Inputs {
    fn policy(&self) -> Result<Policy> {
        let mut policy = Policy::default();
        for path in &self.root {
            policy
                .roots
                .add_pem(&read_text(path)?)
                .with_context(|| format!("cannot trust {}", path.display()))?;
        }
        Ok(policy)
    }

    /// The inner error says why a file that could be read is not evidence, which fails the check.
    fn evidence(&self) -> Result<Result<Evidence, String>> {
        let evidence = Evidence::from_json(&read_text(&self.file)?);
        Ok(evidence.map_err(|why| format!("{} is not SPDM evidence: {why}", self.file.display())))
    }

    fn time(&self) -> Option<SystemTime> {
        Some(self.at.unwrap_or_else(SystemTime::now))
    }
}

fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    let day =
        Date::parse(text, format_description!("[year]-[month]-[day]")).map(|day| day.midnight().assume_utc());
    let time = day.or_else(|_| OffsetDateTime::parse(text, &Rfc3339));
    time.map(SystemTime::from).map_err(|_| "write it as 2027-01-01 or 2027-01-01T12:00:00Z")
}

fn read_text(path: &Path) -> Result<String> {
    Ok(files::read_text(path, files::MAX_EVIDENCE_BYTES)?)
}
