//! The live daemon before DMTF's Service Validator, and our messages against DMTF's registries.

mod daemon;
#[path = "../../../../crates/redfish/src/messages.rs"]
mod messages;

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use crate::tools;
use daemon::{Daemon, PASSWORD, URL, USER};

const GPUS: usize = 8;
/// The validator exits with 0 when it has checked nothing.
const MIN_PASSES: u64 = 7500;
const INTEGRITY: &str = "/redfish/v1/ComponentIntegrity?$expand=.";
const VERIFICATION: &str = "/SPDM/IdentityAuthentication/ResponderAuthentication/VerificationStatus";

/// Once with every GPU healthy, and once with faults, which change the payloads.
pub(super) fn service_validator(bench: &Bench) -> Result<String> {
    let programs = tools::python_packages("redfish", &["redfish_service_validator==3.1.8"])?;
    let folder = tools::scratch_dir("redfish")?;
    let mut daemon = Daemon::start(bench, &folder)?;
    let count = |collection: &Value, pointer: &str, wanted: &str| {
        let members = collection.get("Members").and_then(Value::as_array).into_iter().flatten();
        members.filter(|member| member.pointer(pointer).is_some_and(|found| found == wanted)).count()
    };
    let processors = "/redfish/v1/Systems/UBB/Processors?$expand=.";

    daemon.wait_for("every GPU attested", INTEGRITY, |all| count(all, VERIFICATION, "Success") == GPUS)?;
    daemon.wait_for("every GPU ready", processors, |all| count(all, "/Status/State", "Enabled") == GPUS)?;
    let healthy = validate(bench, &daemon, &programs, &folder.join("healthy"))?;

    daemon.inject(bench, &["fault", "OAM_3", "silent"])?;
    daemon.inject(bench, &["fault", "OAM_5", "bad-signature"])?;
    daemon.wait_for("a failed attestation", INTEGRITY, |all| count(all, VERIFICATION, "Failed") == 1)?;
    daemon.wait_for("two faulty GPUs", processors, |all| count(all, "/Status/Health", "Critical") == 2)?;
    let faulty = validate(bench, &daemon, &programs, &folder.join("faulty"))?;
    Ok(format!("healthy: {healthy}; with a silent GPU and a bad signature: {faulty}"))
}

fn validate(bench: &Bench, daemon: &Daemon, programs: &Path, logs: &Path) -> Result<String> {
    let mut validator = daemon.client(programs.join("rf_service_validator"));
    validator.args(["-r", URL, "-u", USER, "-p", PASSWORD, "--authtype", "Session", "--skipschema"]);
    validator.arg("--schema_directory").arg(bench.corpus.join("redfish/csdl")).arg("--logdir").arg(logs);
    let output = tools::capture(&mut validator)?;
    let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    let see = format!("see {}", logs.display());

    let [passes, warnings, failures, _] =
        totals(&printed).with_context(|| format!("no totals in:\n{printed}"))?;
    ensure!(output.status.success() && failures == 0, "{failures} failures: {see}");
    ensure!(
        !(read_logs(logs)? + &printed).contains("Unable to locate the schema"),
        "a schema is missing: {see}"
    );
    ensure!(passes >= MIN_PASSES, "only {passes} checks passed, and the floor is {MIN_PASSES}: {see}");
    Ok(format!("{passes} passed, {warnings} warnings, 0 failed"))
}

/// The last row of the table of passes, warnings, failures and untested checks.
fn totals(printed: &str) -> Option<[u64; 4]> {
    let numbers =
        |line: &str| line.split('|').filter_map(|cell| cell.trim().parse().ok()).collect::<Vec<_>>();
    printed.lines().rev().find_map(|line| numbers(line).try_into().ok())
}

fn read_logs(folder: &Path) -> Result<String> {
    let mut text = String::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() {
            text += &read_logs(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "log") {
            text += &fs::read_to_string(path)?;
        }
    }
    ensure!(!text.is_empty(), "the validator left no log in {}", folder.display());
    Ok(text)
}

pub(super) fn message_registries(bench: &Bench) -> Result<String> {
    let files = fs::read_dir(bench.corpus.join("redfish/registries"))?.collect::<Result<Vec<_>, _>>()?;
    for message @ messages::Message { id, severity, .. } in messages::ALL {
        let (registry, key) = id.rsplit_once('.').with_context(|| format!("{id} names no registry"))?;
        let release =
            messages::REGISTRIES.iter().find(|release| release.starts_with(&format!("{registry}.")));
        let release =
            release.with_context(|| format!("{registry} is not among the registries that are served"))?;
        let file = files.iter().find(|file| file.file_name() == *format!("{release}.json"));
        let document: Value =
            tools::read_json(&file.with_context(|| format!("there is no registry {registry}"))?.path())?;
        let entry =
            document.pointer(&format!("/Messages/{key}")).with_context(|| format!("{id} does not exist"))?;

        let arguments = message.parameter_types();
        let ours = json!([severity, arguments.len(), arguments, null]);
        let types = entry.get("ParamTypes").cloned().unwrap_or(json!([]));
        let theirs =
            json!([entry.get("MessageSeverity"), entry.get("NumberOfArgs"), types, entry.get("Deprecated")]);
        ensure!(
            ours == theirs,
            "{id}: severity, arguments and deprecation are {ours}, and should be {theirs}"
        );
    }
    Ok(format!("{} messages match their registries in ID, severity and arguments", messages::ALL.len()))
}
