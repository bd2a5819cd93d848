//! The programs that are measured. Each is built when it is first wanted, so that one benchmark waits only for its own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::Args;
use crate::tools;

/// `sideband-bmc` for this machine, built as for a board.
pub(super) fn daemon(args: &Args) -> Result<PathBuf> {
    if let Some(given) = &args.daemon {
        return given.canonicalize().with_context(|| format!("--daemon {}", given.display()));
    }
    let mut cargo = tools::cargo();
    // The daemon gets no feature that only the workstation tool asks for.
    cargo.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
    build(cargo, "firmware", "sideband-bmc", "sideband-bmc")
}

/// `sideband`.
pub(super) fn tool(args: &Args) -> Result<PathBuf> {
    match &args.tool {
        Some(given) => given.canonicalize().with_context(|| format!("--tool {}", given.display())),
        None => build(tools::cargo(), "release", "sideband", "sideband"),
    }
}

pub(super) fn quiet_day() -> Result<PathBuf> {
    build(tools::cargo(), "release", "xtask", "quiet-day")
}

fn build(mut cargo: Command, profile: &str, package: &str, program: &str) -> Result<PathBuf> {
    cargo.args(["build", "--profile", profile, "--package", package, "--bin", program]);
    ensure!(cargo.status()?.success(), "the build of {program} failed");
    Ok(tools::target_dir().join(profile).join(program))
}
