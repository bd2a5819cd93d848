//! `sideband attest verify`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use sideband_attest::{Evidence, Reference, Subject, Verdict, verify};
use sideband_model::inventory::AttestationStatus;
use sideband_wire::spdm::Nonce;

use super::report::Report;
use super::{Inputs, read_text};
use crate::output::{Outcome, print, print_json};

#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Compare the measurements with these reference values
    #[arg(long, value_name = "FILE")]
    reference: Option<PathBuf>,
    /// The 32-byte nonce that you chose, which the signed measurements must cover
    #[arg(long, value_name = "HEX", value_parser = parse_nonce)]
    nonce: Option<Nonce>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let mut policy = args.inputs.policy()?;
    if let Some(path) = &args.reference {
        let reference = Reference::from_json(&read_text(path)?);
        policy
            .references
            .push(reference.with_context(|| format!("{} does not hold reference values", path.display()))?);
    }
    let evidence = args.inputs.evidence()?;
    let subject = evidence.as_ref().map(|evidence| evidence.subject.clone()).unwrap_or_default();
    let verdict = match evidence.and_then(|evidence| prepare(evidence, policy.references.first(), args.nonce))
    {
        Ok(evidence) => verify(&evidence, &policy, args.inputs.time()),
        Err(why) => Verdict::unreadable(why),
    };
    let report = Report::new(&verdict, &subject);
    if args.json { print_json(&report) } else { print(&report.to_text()) }?;
    // Whoever names a root wants to know that the device leads to it, so unverified is no success.
    Ok(if verdict.status == AttestationStatus::Passed { Outcome::Good } else { Outcome::FailedCheck })
}

/// A reference that was asked for is never passed over: it applies, or the check fails.
fn prepare(
    mut evidence: Evidence,
    reference: Option<&Reference>,
    nonce: Option<Nonce>,
) -> Result<Evidence, String> {
    if let Some(nonce) = nonce {
        evidence.nonces = vec![nonce];
    }
    if let Some(reference) = reference {
        evidence.subject.model = evidence.subject.model.or(reference.subject().model);
        if !reference.describes(&evidence.subject) {
            let Subject { model, firmware_version } = evidence.subject;
            let subject: Vec<_> = model.into_iter().chain(firmware_version).collect();
            return Err(format!(
                "the evidence is of {}, but the reference values are for {reference}",
                subject.join(" ")
            ));
        }
    }
    Ok(evidence)
}

fn parse_nonce(text: &str) -> Result<Nonce, &'static str> {
    hex::FromHex::from_hex(text).map_err(|_| "a nonce is 64 hexadecimal digits")
}
