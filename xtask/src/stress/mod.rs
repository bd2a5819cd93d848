//! `cargo xtask stress`: the daemon under power cuts, a full disk and hostile load.

mod crowd;
mod disk;
mod full_disk;
mod node;
mod power_cuts;

use std::path::Path;

use anyhow::{Result, ensure};

use crate::tools;

/// A trial's name, and what runs it, given the folder of our built programs, and says what it found.
type Trial = (&'static str, fn(&Path) -> Result<String>);

const TRIALS: &[Trial] =
    &[("power-cuts", power_cuts::trial), ("full-disk", full_disk::trial), ("crowd", crowd::trial)];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the trials whose names start with one of these
    #[arg(long, value_name = "NAME", default_value = "", value_delimiter = ',')]
    only: Vec<String>,
    /// Use the debug build, whose figures mean little
    #[arg(long)]
    debug: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let chosen: Vec<_> =
        TRIALS.iter().filter(|(name, _)| args.only.iter().any(|start| name.starts_with(start))).collect();
    ensure!(!chosen.is_empty(), "no trial's name starts with {:?}", args.only);
    let programs = tools::build_programs(!args.debug)?;
    let mut failed = 0;
    for (name, trial) in chosen {
        match trial(&programs) {
            Ok(found) => println!("ok      {name}: {found}"),
            Err(error) => {
                failed += 1;
                println!("FAILED  {name}: {error:#}");
            }
        }
    }
    ensure!(failed == 0, "{failed} trials failed");
    Ok(())
}
