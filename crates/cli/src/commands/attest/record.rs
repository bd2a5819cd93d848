//! `sideband attest record`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use sideband_attest::{Reference, Verdict, verify};
use sideband_model::inventory::AttestationStatus;

use super::Inputs;
use crate::output::{Outcome, print, printable};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The device's model [default: the one in the evidence]
    #[arg(long)]
    model: Option<String>,
    /// Its firmware version [default: the one in the evidence]
    #[arg(long, value_name = "VERSION")]
    firmware_version: Option<String>,
    /// Leave out these indices, such as ones that differ between units or boots
    #[arg(long, value_name = "INDEX", value_delimiter = ',')]
    skip: Vec<u8>,
    /// Write to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let policy = args.inputs.policy()?;
    let evidence = match args.inputs.evidence()? {
        Ok(evidence) => evidence,
        Err(why) => return Ok(refuse(&why)),
    };
    let measurements = match verify(&evidence, &policy, args.inputs.time()) {
        Verdict { status: AttestationStatus::Passed, report: Some(report), .. } => report.measurements,
        Verdict { cause, .. } => return Ok(refuse(&cause.unwrap_or_default())),
    };
    let model = args.model.as_ref().or(evidence.subject.model.as_ref());
    let version = args.firmware_version.as_ref().or(evidence.subject.firmware_version.as_ref());
    let model = model.context("the evidence names no model: give --model")?;
    let version = version.context("the evidence names no firmware version: give --firmware-version")?;
    if let Some(index) =
        args.skip.iter().find(|index| measurements.iter().all(|found| found.index != **index))
    {
        bail!("--skip {index}: the evidence has no such measurement");
    }
    let kept = measurements.iter().filter(|measurement| !args.skip.contains(&measurement.index));
    let text = Reference::record(model, version, kept).context("cannot make a reference")?.to_json();
    match &args.out {
        Some(path) => {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?
        }
        None => print(&text)?,
    }
    Ok(Outcome::Good)
}

fn refuse(why: &str) -> Outcome {
    eprintln!("error: nothing is recorded from evidence that does not pass: {}", printable(why));
    Outcome::FailedCheck
}
