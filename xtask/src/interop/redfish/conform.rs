//! `sideband conform URL` with OCP's UBB profile, and its JUnit report in another program's hands.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::daemon::{PASSWORD, URL};
use super::hardware::UBB8;
use crate::interop::Bench;
use crate::tools;

/// As published, with its mistakes.
const PROFILE: &str = "redfish/profiles/OCP_UBB_BaselineManagement.v1.1.0.json";
const MIN_PROFILE_CHECKS: usize = 200;

pub(crate) fn ubb8(bench: &Bench) -> Result<String> {
    let python = tools::python_packages("junit", &["junitparser==5.0.3"])?;
    let folder = tools::scratch_dir("conform-ubb8")?;
    let daemon = UBB8.start(bench, &folder)?;
    super::update::leave_traces(bench, &daemon, &folder)?;
    let mut conform = daemon.client(bench.sideband().get_program());
    conform
        .args(["conform", URL, "--json", "--junit", "report.xml", "--html", "report.html"])
        .current_dir(&folder);
    conform.arg("--cacert").arg(daemon.certificate()).arg("--root").arg(daemon.device_root());
    conform.arg("--ubb-profile").arg(bench.corpus.join(PROFILE)).env("SIDEBAND_PASSWORD", PASSWORD);
    let output = tools::capture(&mut conform)?;
    let see =
        format!("see {}: {}", folder.join("report.html").display(), String::from_utf8_lossy(&output.stderr));
    ensure!(output.status.success(), "it ended with {}: {see}", output.status);
    let report: Value = serde_json::from_slice(&output.stdout)?;
    let summary = report.get("summary").context("no summary")?;
    ensure!(summary.get("skipped").is_some_and(|count| count == 1), "more than UBB-7 was skipped: {see}");
    let checks = report.pointer("/results/3/checks").and_then(Value::as_array).map_or(0, Vec::len);
    ensure!(checks >= MIN_PROFILE_CHECKS, "UBB-4 made only {checks} checks: {see}");
    tools::run(Command::new(python.join("junitparser")).arg("verify").arg(folder.join("report.xml")))?;
    Ok(format!("{summary}, with {checks} checks of the published profile; junitparser reads the report"))
}
