//! What the daemon costs on the emulated AST2600, for `cargo xtask bench`.

use std::path::Path;

use anyhow::{Context, Result};

use super::bmc::Bmc;
use super::{Lab, PASSWORD};
use crate::{parts, tools};

const BOARD: &str = "arm-node";
const PROCESS: &str = "/proc/$(cat /run/sideband.pid)";
const IDLE_SECONDS: u32 = 10;

/// Times are in seconds, by the daemon's own log.
pub(crate) struct Footprint {
    /// This makes the HTTPS key and hashes the first password.
    pub(crate) first_start: f64,
    pub(crate) later_start: f64,
    pub(crate) first_device: f64,
    pub(crate) resident_kib: f64,
    /// As a fraction.
    pub(crate) idle_cpu: f64,
}

pub(crate) fn measure(programs: &Path) -> Result<Footprint> {
    tools::debian_packages(&["qemu-system-arm"])?;
    let lab = Lab::new(programs, BOARD, "footprint", &parts::build(BOARD, "")?)?;
    let mut bmc = Bmc::power_on(&lab, "console", "")?;
    bmc.wait_until_up()?;
    let first_start = logged(&mut bmc, "serving https://", 0)?;
    logged(&mut bmc, "SLOT_1: ready", 0)?;
    bmc.trust_certificate()?;
    bmc.restart_daemon()?;
    let (later_start, first_device) =
        (logged(&mut bmc, "serving https://", 1)?, logged(&mut bmc, "SLOT_1: ready", 1)?);
    bmc.get(PASSWORD, "AccountService/Accounts/admin")?;

    // Both count in hundredths of a second.
    let clocks =
        format!("$(awk '{{print $14 + $15}}' {PROCESS}/stat) $(awk '{{print $1 * 100}}' /proc/uptime)");
    let share = "awk '{print ($3 - $1) / ($4 - $2)}'";
    let idle_cpu =
        bmc.shell(&format!("echo {clocks} $(sleep {IDLE_SECONDS}) {clocks} | {share}"))?.parse()?;
    let resident_kib = bmc.shell(&format!("awk '/VmRSS/ {{print $2}}' {PROCESS}/status"))?.parse()?;
    Ok(Footprint { first_start, later_start, first_device, resident_kib, idle_cpu })
}

/// When the daemon logged `text`, having done so `earlier` times before.
fn logged(bmc: &mut Bmc, text: &str, earlier: usize) -> Result<f64> {
    let line = bmc
        .console
        .wait_for(text, |log| log.lines().filter(|it| it.contains(text)).nth(earlier).map(String::from))?;
    let seconds = line.split_whitespace().find_map(|word| word.strip_suffix('s')?.parse().ok());
    seconds.with_context(|| format!("no time in {line:?}"))
}
