//! DMTF's Service Validator, and its Interop Validator with OCP's UBB profiles.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::daemon::{Daemon, PASSWORD, URL, USER};
use super::hardware::{ARM_NODE, UBB8, peer, python};
use crate::interop::Bench;
use crate::tools;

// A validator exits with 0 when it has checked nothing, so each run has a floor.
const UBB8_MIN_PASSES: u64 = 20_000;
pub(super) const ARM_NODE_MIN_PASSES: u64 = 4_800;
const PROFILE_MIN_PASSES: u64 = 5_000;

pub(super) struct Report {
    pub(super) passes: u64,
    pub(super) warnings: u64,
    failures: u64,
    folder: PathBuf,
}

pub(crate) fn service_on_ubb8(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-ubb8")?;
    let schemas = gather_schemas(bench, &folder)?;
    validate(&UBB8.start(bench, &folder)?, &schemas, &folder.join("healthy"), UBB8_MIN_PASSES)
}

/// Faults and power change the payloads, and the smaller board shows that in less time.
pub(crate) fn service_on_arm_node(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-arm-node")?;
    let schemas = gather_schemas(bench, &folder)?;
    let validate =
        |daemon: &Daemon, name| validate(daemon, &schemas, &folder.join(name), ARM_NODE_MIN_PASSES);
    let mut daemon = ARM_NODE.start(bench, &folder)?;
    super::update::leave_traces(bench, &daemon, &folder)?;
    let healthy = validate(&daemon, "healthy")?;

    daemon.inject(bench, &["fault", "SLOT_1", "silent"])?;
    daemon.inject(bench, &["fault", "SLOT_2", "bad-signature"])?;
    daemon.wait_for_verdicts("Failed", 1)?;
    daemon.wait_for_chassis("UnavailableOffline", 1)?;
    let faulty = validate(&daemon, "faulty")?;

    daemon.inject(bench, &["power-off"])?;
    daemon.wait_for_chassis("StandbyOffline", ARM_NODE.devices + 1)?;
    let off = validate(&daemon, "off")?;
    Ok(format!("healthy: {healthy}; with a silent card and a bad signature: {faulty}; powered off: {off}"))
}

/// DMTF's and ours, in one folder.
pub(super) fn gather_schemas(bench: &Bench, folder: &Path) -> Result<PathBuf> {
    let all = folder.join("csdl");
    fs::create_dir(&all)?;
    for source in [bench.corpus.join("redfish/csdl"), tools::workspace_root().join("crates/redfish/csdl")] {
        for file in fs::read_dir(source)? {
            let file = file?;
            symlink(file.path(), all.join(file.file_name()))?;
        }
    }
    Ok(all)
}

pub(super) fn validate(daemon: &Daemon, schemas: &Path, logs: &Path, floor: u64) -> Result<String> {
    let mut validator = daemon.client(python()?.join("python"));
    validator.arg(peer("validate_service.py"));
    let report =
        Report::of(validator.arg("--skipschema").arg("--schema_directory").arg(schemas), logs, floor)?;
    let (Report { passes, warnings, failures, .. }, see) = (&report, logs.display());
    ensure!(*failures == 0, "{failures} failures: see {see}");
    let log = report.file("log")?;
    ensure!(!log.contains("Unable to locate the schema"), "a schema is missing: see {see}");
    // It only warns of a wrong OEM part.
    let warning = log.lines().find(|line| line.contains("WARN - ") && !line.contains("Deprecated"));
    ensure!(warning.is_none(), "{}: see {see}", warning.unwrap_or_default());
    Ok(format!("{passes} passed, {warnings} warnings, 0 failed"))
}

pub(crate) fn ubb_profiles(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-profiles")?;
    let daemon = UBB8.start(bench, &folder)?;
    // The profiles want a log entry with an origin and a resolution.
    daemon.inject(bench, &["fault", "OAM_0", "gpu-error"])?;
    super::update::leave_traces(bench, &daemon, &folder)?;
    let mut found = Vec::new();
    for version in ["1.1.0", "2.0.0"] {
        let profile = format!("redfish/profiles/corrected/OCP_UBB_BaselineManagement.v{version}.json");
        let mut validator = daemon.client(python()?.join("rf_interop_validator"));
        validator.arg(bench.corpus.join(profile)).args(["--collectionlimit", "LogEntry", "100"]);
        let report = Report::of(&mut validator, &folder.join(version), PROFILE_MIN_PASSES)?;
        let failed = report.failed_requirements()?;
        ensure!(report.failures == 0, "{version} fails on {failed:?}: see {}", report.folder.display());
        found.push(format!("{version}: {} passed, {} warnings, 0 failed", report.passes, report.warnings));
    }
    Ok(found.join("; "))
}

impl Report {
    pub(super) fn of(validator: &mut Command, logs: &Path, floor: u64) -> Result<Self> {
        validator
            .args(["-r", URL, "-u", USER, "-p", PASSWORD, "--authtype", "Session", "--logdir"])
            .arg(logs);
        let output = tools::capture(validator)?;
        let printed = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let [passes, warnings, failures, _] =
            totals(&printed).with_context(|| format!("no totals in:\n{printed}"))?;
        ensure!(output.status.success() == (failures == 0), "it ended with {}:\n{printed}", output.status);
        // Each run has a folder of its own, named by its time.
        let folder = fs::read_dir(logs)?.next().context("it left no report")??.path();
        ensure!(passes >= floor, "only {passes} passed, and the floor is {floor}: see {}", folder.display());
        Ok(Self { passes, warnings, failures, folder })
    }

    fn file(&self, extension: &str) -> Result<String> {
        let mut files = fs::read_dir(&self.folder)?.flatten().map(|entry| entry.path());
        let path = files.find(|path| path.extension().is_some_and(|found| found == extension));
        Ok(fs::read_to_string(
            path.with_context(|| format!("no .{extension} in {}", self.folder.display()))?,
        )?)
    }

    /// From the HTML report, since the log leaves out missing resources.
    pub(super) fn failed_requirements(&self) -> Result<BTreeSet<String>> {
        let html = self.file("html")?;
        let rows = html.split("<tr><td>").skip(1).filter_map(|rest| rest.split_once("</tr>"));
        let failed =
            rows.filter(|(row, _)| row.contains(r#"<td class="res-fail">"#)).filter_map(|(row, _)| {
                let kind = if row.contains("Required Resource Error") { "resource" } else { "property" };
                Some(format!("{kind} {}", row.split_once("</td>")?.0))
            });
        let failed = Vec::from_iter(failed);
        ensure!(
            failed.len() as u64 == self.failures,
            "{} failed, but the report names {failed:?}",
            self.failures
        );
        Ok(failed.into_iter().collect())
    }
}

/// The last row of the table of passes, warnings, failures and untested checks.
pub(super) fn totals(printed: &str) -> Option<[u64; 4]> {
    let numbers =
        |line: &str| line.split('|').filter_map(|cell| cell.trim().parse().ok()).collect::<Vec<_>>();
    printed.lines().rev().find_map(|line| numbers(line).try_into().ok())
}
