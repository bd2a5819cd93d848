//! `sideband fru`: IPMI FRU images.

mod build;
mod description;
mod report;
mod show;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};

use crate::output::Outcome;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print all that can be read from an image, and a named warning for each fault
    Show(show::Args),
    /// Make an image from a TOML description. It is checked before it is written, and read back after
    Build(build::Args),
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::Show(args) => show::run(&args),
        Action::Build(args) => build::run(&args),
    }
}

/// The first `limit` bytes, since the file may be a device.
fn read_start(path: &Path, limit: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit as u64).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    Ok(bytes)
}
