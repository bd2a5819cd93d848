//! The rules for a discrete device: its FRU, and all that it answers over MCTP.
//!
//! Requests and expected answers are written here as bytes. Of `wire`, only the decoders of PDRs, FRU images,
//! firmware tables and packages are used, and outside data check those.

mod arguments;
mod catalogue;
mod fru;
mod line;
mod mctp;
mod options;
mod pldm;
mod reply;
mod restarts;
mod spdm;
mod subject;
mod vdm;

use std::time::Duration;

use sideband_probe::{Session, SessionError};

pub use arguments::DeviceArgs;
pub use catalogue::DEVICE_RULES;
pub use fru::judge_fru;
pub use options::{Change, FruSource, Hook, Options, Switch, UpdateFile};

use crate::{Check, Findings, Rule, Run};
use subject::Device;

/// For each rule on each endpoint. Sweeps, restarts and updates add their own.
const RULE_TIME: Duration = Duration::from_secs(120);

/// Judges every endpoint that the session finds, one after another, so that none delays another's answers.
pub async fn judge_link(session: &Session, options: &Options, run: &mut Run<'_>) -> Result<(), SessionError> {
    let found = session.discover().await?;
    let mut devices = Vec::new();
    for endpoint in &found {
        devices.push(Device::meet(session, options, endpoint, &found).await);
    }
    // One image cannot belong to several cards, so then it is judged by itself.
    let lone_fru =
        options.fru.is_some() && devices.iter().filter(|device| !device.is_only_a_bridge()).count() != 1;
    let rules_for = |device: &Device<'_>| -> Vec<&'static Rule> {
        let applies = |rule: &&Rule| match device.is_only_a_bridge() {
            true => rule.id.starts_with("MCTP"),
            false => !(lone_fru && fru::takes_image(rule)),
        };
        options.rules().filter(applies).collect()
    };
    run.plan(devices.iter().map(|device| rules_for(device).len()).sum());
    let fru_without_power = restarts::perform(&devices, options, run).await;
    if lone_fru {
        fru::judge_image(options, fru_without_power, run).await;
    } else {
        let card = devices.iter().find(|device| !device.is_only_a_bridge());
        card.zip(fru_without_power).into_iter().for_each(|(card, check)| card.observe("FRU-2", check));
    }
    if devices.is_empty() {
        report_nobody(run);
    }
    for device in &mut devices {
        device.fru = options.fru.as_ref().filter(|_| !lone_fru);
        for rule in rules_for(device) {
            run.start(rule, &device.name);
            let findings = judge(rule, device).await;
            run.record(rule, &device.name, findings);
        }
    }
    Ok(())
}

async fn judge(rule: &Rule, device: &Device<'_>) -> Findings {
    let mut findings = device.take_observed(rule.id);
    if device.options.is_interrupted() {
        findings.skip("the run was interrupted");
        return findings;
    }
    device.line.allow(RULE_TIME);
    catalogue::judge(rule, device, &mut findings).await;
    if device.line.overran() {
        let expected = format!("answers that let the rule end in {} s", RULE_TIME.as_secs());
        findings.add(Check::new("Time", false, expected, "the rule was cut short"));
    }
    findings
}

/// An empty bus must not look like a clean report.
fn report_nobody(run: &mut Run<'_>) {
    for rule in DEVICE_RULES.iter().filter(|rule| rule.id == "MCTP-6") {
        let mut findings = Findings::default();
        findings.add(Check::new(
            "Get Endpoint ID",
            false,
            "an endpoint on the link",
            "no answer at any address",
        ));
        run.plan(1);
        run.start(rule, "the link");
        run.record(rule, "the link", findings);
    }
}
