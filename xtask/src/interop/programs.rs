//! Our programs as a user starts them, seen through a shell, `curl` and `socat`.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::background::Background;
use crate::tools;

const PASSWORD: &str = "it's \"only\" $on loopback";

/// The first start makes a password, the second keeps it, and the third is given one that needs quoting.
pub(super) fn printed_lines(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["curl"])?;
    let (folder, mut count) = (tools::scratch_dir("printed lines")?, 0);
    for password in ["", "", PASSWORD] {
        let mut run = bench.sideband();
        run.args(["run", "--listen", "127.0.0.1:0"])
            .current_dir(&folder)
            .env("SIDEBAND_ADMIN_PASSWORD", password);
        let mut run = Background::start(&mut run, folder.join("run.log"))?;
        let log = run.printed("Press Ctrl-C")?;
        let lines: Vec<_> = log
            .lines()
            .filter(|line| line.starts_with("  curl ") || line.contains(" inject --state "))
            .collect();
        ensure!(lines.len() == 4, "it printed:\n{log}");
        for line in lines {
            let output = tools::run(Command::new("sh").args(["-c", line]).env("no_proxy", "*"))?;
            let has_answer = output.contains("\"Reading\"") || output.contains("\"Members\"");
            ensure!(has_answer || !line.starts_with("  curl "), "{line} gave {output}");
            count += 1;
        }
    }
    Ok(format!("a shell ran the {count} lines that three starts of `run` printed"))
}

pub(super) fn sim_and_daemon(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["curl", "socat"])?;
    let folder = tools::scratch_dir("sim-and-daemon")?;
    tools::run(bench.sideband().args(["board", "gen", "ubb8", "--out", "."]).current_dir(&folder))?;
    // Relative paths, since a socket's may have only 107 bytes.
    manage(bench, &folder, "smbus:bus.sock", "smbus:bus.sock")?;
    manage(bench, &folder, "serial:line.sock", "serial:line.sock")?;
    let mut socat = Command::new("socat");
    socat.args(["-d", "-d", "pty,link=near", "pty,link=far"]).current_dir(&folder);
    let mut cable = Background::start(&mut socat, folder.join("socat.log"))?;
    cable.printed("starting data transfer")?;
    manage(bench, &folder, "serial:far", "serial:near")?;
    Ok("sideband-bmc attests and reads the 8 GPUs of `sideband sim` over smbus:, and over serial: on a socket \
        and on a pair of terminals, and comes back from a reset"
        .into())
}

fn manage(bench: &Bench, folder: &Path, far_end: &str, near_end: &str) -> Result<()> {
    let mut sim = bench.sideband();
    sim.args(["sim", "--state", "devices", "--link", far_end]).current_dir(folder);
    let mut sim = Background::start(&mut sim, folder.join("sim.log"))?;
    sim.printed("Press Ctrl-C")?;

    let mut bmc = Command::new(bench.programs.join("sideband-bmc"));
    bmc.args([
        "--platform",
        "platform.json",
        "--state",
        "bmc",
        "--staging",
        "staging",
        "--listen",
        "127.0.0.1:0",
    ])
    .current_dir(folder);
    bmc.args(["--trust", "devices/sim/ca.pem", "--link", &format!("smbus={near_end}")]);
    let mut bmc = Background::start(bmc.env("SIDEBAND_ADMIN_PASSWORD", PASSWORD), folder.join("bmc.log"))?;
    let url =
        bmc.wait_for("URL", |log| Some(log.split_once("serving ")?.1.split_once('\n')?.0.to_owned()))?;
    let get = |path: &str| -> Option<Value> {
        let mut curl = tools::curl(&folder.join("bmc/tls/cert.pem"));
        tools::run_json(curl.args(["--user", &format!("admin:{PASSWORD}"), &format!("{url}/{path}")])).ok()
    };
    for slot in (0..8).map(|number| format!("OAM_{number}")) {
        bmc.wait_for(&format!("reading from {slot} over {near_end}"), |_| {
            get(&format!("Chassis/{slot}/Sensors/GPU_Temp"))?.get("Reading")?.as_f64()
        })?;
        bmc.printed(&format!("{slot}: attestation passed"))?;
    }
    tools::run(tools::curl(&folder.join("bmc/tls/cert.pem")).args([
        "--json",
        "{}",
        "--user",
        &format!("admin:{PASSWORD}"),
        &format!("{url}/Managers/BMC/Actions/Manager.Reset"),
    ]))?;
    bmc.wait_for("second start", |log| log.matches("OAM_7: attestation passed").nth(1).map(drop))?;
    Ok(())
}
