//! The web page, driven in Chromium by `peers/drive_page.py`.

use std::process::Command;

use anyhow::Result;

use super::Bench;
use crate::tools;

/// The browser and the daemon share a network namespace that has only loopback.
pub(super) fn in_chromium(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["chromium", "iproute2", "util-linux"])?;
    let python = tools::python_packages("playwright", &["playwright==1.66.1"])?.join("python");
    let mut command = Command::new("unshare");
    command.args(["--net", "sh", "-c", "ip link set lo up && exec \"$@\"", "sh"]).arg(python);
    command
        .arg(tools::workspace_root().join("xtask/peers/drive_page.py"))
        .arg(bench.sideband().get_program());
    Ok(tools::run(command.arg(tools::scratch_dir("web-page")?))?.trim().into())
}
