//! `sideband-bench` on the emulated BMC, judging the simulator through the kernel's MCTP stack.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Lab;
use super::bmc::Bmc;
use crate::{parts, tools};

const LINK: &str = "kernel:mctpserial0 --mctp-serial /dev/ttyS0 --root /etc/sideband/sim-ca.pem";
const MIN_PASSES: u64 = 20;

pub(super) fn check(lab: &Lab) -> Result<String> {
    let program = parts::bench(lab.board)?;
    let size = fs::metadata(&program)?.len();
    // No image has it, so it goes in a copy of the parts.
    tools::run(Command::new("cp").current_dir(&lab.folder).args([
        "-aH",
        &format!("target/parts/{}", lab.board),
        "parts",
    ]))?;
    fs::copy(program, lab.folder.join("parts/rootfs/bin/sideband-bench"))?;
    let mut bmc = Bmc::power_on(lab, "console", "--parts parts --chassis-id ASRR")?;
    bmc.wait_until_up()?;
    // The daemon is started again whenever it ends. This one leaves the UART alone, and still feeds the watchdog.
    bmc.shell("echo SIDEBAND_OPTIONS= >>/etc/default/sideband")?;
    bmc.restart_daemon()?;

    let tree =
        bmc.shell(&format!("sideband-bench probe {LINK} --record /run/twin.json 2>&1; echo status $?"))?;
    let is_whole =
        ["GPU_Temp", "certificates in slot 0: trusted", "status 0"].iter().all(|text| tree.contains(text));
    ensure!(is_whole, "probe printed:\n{tree}");

    let conform =
        format!("sideband-bench conform {LINK} --capture /run/bus.pcap --json >/run/report.json; echo $?");
    let status = bmc.shell(&conform)?;
    let summary = bmc.shell(r#"sed -n '/"summary"/,/}/p' /run/report.json | tr -d ' \n'"#)?;
    let reasons = bmc.shell(r#"grep -A6 '^      "verdict": "fail"' /run/report.json"#)?;
    ensure!(status == "0", "conform ended with {status}: {summary}\n{reasons}");
    let summary: Value =
        serde_json::from_str(summary.trim_start_matches("\"summary\":").trim_end_matches(','))?;
    let passes = summary.get("pass").and_then(Value::as_u64).context("no count of passes")?;
    ensure!(passes >= MIN_PASSES, "too few rules passed: {summary}");
    let captured: u64 = bmc.shell("wc -c </run/bus.pcap")?.parse()?;
    ensure!(captured > 10_000, "the capture has only {captured} bytes");

    let written =
        bmc.shell("sideband-bench provision --eeprom /run/unit.bin --create --serial BENCH-1 2>&1")?;
    ensure!(written.contains("BENCH-1"), "provision printed:\n{written}");
    Ok(format!("sideband-bench has {} KiB, and over kernel: finds {summary}", size >> 10))
}
