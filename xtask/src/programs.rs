//! Optimised builds of our programs. Each is built when it is first wanted, so that a task waits only for its own.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::tools;

#[derive(clap::Args, Default)]
pub(crate) struct Programs {
    /// Use this build of `sideband`, in place of the checkout's
    #[arg(long, value_name = "FILE")]
    tool: Option<PathBuf>,
    /// Use this build of `sideband-bmc`, in place of the checkout's
    #[arg(long, value_name = "FILE")]
    daemon: Option<PathBuf>,
}

impl Programs {
    /// `sideband-bmc` for this machine, built as for a board.
    pub(crate) fn daemon(&self) -> Result<PathBuf> {
        if let Some(given) = &self.daemon {
            return given.canonicalize().with_context(|| format!("--daemon {}", given.display()));
        }
        let mut cargo = tools::cargo();
        // The daemon gets no feature that only the workstation tool asks for.
        cargo.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
        build(cargo, "firmware", "sideband-bmc", "sideband-bmc")
    }

    /// `sideband`.
    pub(crate) fn tool(&self) -> Result<PathBuf> {
        match &self.tool {
            Some(given) => given.canonicalize().with_context(|| format!("--tool {}", given.display())),
            None => build(tools::cargo(), "release", "sideband", "sideband"),
        }
    }
}

pub(crate) fn quiet_day() -> Result<PathBuf> {
    build(tools::cargo(), "release", "xtask", "quiet-day")
}

fn build(mut cargo: Command, profile: &str, package: &str, program: &str) -> Result<PathBuf> {
    cargo.args(["build", "--locked", "--profile", profile, "--package", package, "--bin", program]);
    ensure!(cargo.status()?.success(), "the build of {program} failed");
    Ok(tools::target_dir().join(profile).join(program))
}
