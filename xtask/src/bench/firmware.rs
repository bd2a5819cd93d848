//! The daemon as a board gets it: cross-built for ARMv7, with every feature.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Args;
use super::table::{MEBIBYTES, PERCENT, Row, SECONDS};
use crate::{boot_test, parts, tools};

const MEBIBYTE: f64 = 1024.0 * 1024.0;

pub(super) fn size(_: &Args) -> Result<Vec<Row>> {
    tools::debian_packages(&["xz-utils"])?;
    let daemon = parts::daemon_for(sideband_board::Soc::Ast2600)?;
    let packed = tools::capture(Command::new("xz").arg("--stdout").arg(&daemon))?;
    ensure!(packed.status.success(), "xz failed");
    Ok(vec![
        Row::new("The ARMv7 daemon, compressed by xz", packed.stdout.len() as f64 / MEBIBYTE, MEBIBYTES)
            .beside(fs::metadata(daemon)?.len() as f64 / MEBIBYTE, "uncompressed")
            .at_most(3.0),
    ])
}

pub(super) fn in_qemu(args: &Args) -> Result<Vec<Row>> {
    let seen = boot_test::footprint::measure(args.programs.tool()?.parent().context("no folder")?)?;
    Ok(vec![
        Row::new("In QEMU: from the daemon's start to serving, at the first boot", seen.first_start, SECONDS),
        Row::new("In QEMU: the same at a later start", seen.later_start, SECONDS),
        Row::new("In QEMU: from that start to the first GPU attested and read", seen.first_device, SECONDS),
        Row::new("In QEMU: resident memory", seen.resident_kib / 1024.0, MEBIBYTES).at_most(16.0),
        Row::new("In QEMU: idle CPU, of one emulated core", seen.idle_cpu * 100.0, PERCENT),
    ])
}
