//! DMTF's own tools for updates and dumps, against the live daemon.

use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::daemon::{Daemon, PASSWORD, URL, USER};
use super::hardware::{ARM_NODE, members, python};
use crate::interop::Bench;
use crate::tools;

const FIRMWARE: &str = "/redfish/v1/UpdateService/FirmwareInventory?$expand=.";

fn tacklebox(daemon: &Daemon, script: &str) -> Result<Command> {
    let mut client = daemon.client(python()?.join(script));
    client.args(["-r", URL, "-u", USER, "-p", PASSWORD]);
    Ok(client)
}

/// Leaves a staged version, a finished update and a dump behind, for a validator to look at.
pub(super) fn leave_traces(bench: &Bench, daemon: &Daemon, folder: &std::path::Path) -> Result<()> {
    let package = folder.join("traces.pldm");
    tools::run(
        bench
            .sideband()
            .args(["pkg", "sample", "--version", "2.0.0", "--size", "1024", "--out"])
            .arg(&package),
    )?;
    let ours = |command: &[&str]| {
        let mut client = daemon.client(bench.sideband().get_program());
        client
            .args(command)
            .args(["--url", URL, "--password", PASSWORD, "--cacert"])
            .arg(daemon.certificate());
        tools::run(client.current_dir(folder))
    };
    ours(&["dump", "manager"])?;
    ours(&["dump", "devices"])?;
    ours(&["update", "traces.pldm", "--target", "GPU_1_FW_10"]).map(drop)
}

pub(crate) fn with_tacklebox(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-update")?;
    let (mut daemon, package) = (ARM_NODE.start(bench, &folder)?, folder.join("sample.pldm"));
    tools::run(
        bench.sideband().args(["pkg", "sample", "arm-node", "--version", "2.0.0", "--out"]).arg(&package),
    )?;
    tools::run(tacklebox(&daemon, "rf_update.py")?.arg("--image").arg(&package))?;
    daemon.inject(bench, &["ac-off"])?;
    daemon.inject(bench, &["ac-on"])?;
    let is_new = |member: &&Value| member.get("Version").is_some_and(|version| version == "2.0.0");
    daemon.wait_for("the new versions", FIRMWARE, |all| {
        members(all).filter(is_new).count() == 2 * ARM_NODE.devices
    })?;

    let dumps = folder.join("dumps");
    std::fs::create_dir(&dumps)?;
    let mut collect = tacklebox(&daemon, "rf_diagnostic_data.py")?;
    tools::run(
        collect
            .args([
                "--system",
                "--log",
                "Dump",
                "--type",
                "OEM",
                "--oemtype",
                "DiagnosticType=SelfTest",
                "--directory",
            ])
            .arg(&dumps),
    )?;
    let mut tar = Command::new("sh");
    let report = tools::run_json(tar.args(["-c", "tar -xOf * selftest_report.json"]).current_dir(&dumps))?;
    ensure!(
        report.pointer("/header/summary/test-case-passed") == Some(&8.into()),
        "the self test gave {report}"
    );
    Ok("rf_update.py updates both cards; rf_diagnostic_data.py downloads a self test, which GNU tar reads"
        .into())
}
