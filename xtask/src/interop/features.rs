//! The daemon without D-Bus, SNMP and IPMI.

use anyhow::{Result, ensure};

use super::Bench;
use crate::tools;

/// The whole workspace is selected so that the other crates keep the features that `cargo test` built them with.
pub(super) fn all_off(bench: &Bench) -> Result<String> {
    let mut cargo = tools::cargo();
    cargo.args(["test", "--workspace", "--no-default-features", "--test", "run"]);
    let printed = tools::run(&mut cargo)?;
    let state = tools::scratch_dir("features-off")?;
    let run = ["run", "--listen", "127.0.0.1:0", "--ipmi", "127.0.0.1:0", "--state"];
    let refusal = tools::capture(bench.sideband().args(run).arg(state))?.stderr;
    ensure!(String::from_utf8_lossy(&refusal).contains("this build has no IPMI"), "--ipmi is not refused");
    Ok(format!("{} tests pass", printed.lines().filter(|line| line.ends_with("... ok")).count()))
}
