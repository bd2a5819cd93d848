//! `cargo xtask stress`: the daemon under power cuts, a full disk and hostile load, and past each limit.

mod crowd;
mod disk;
mod full_disk;
mod limits;
mod node;
mod power_cuts;

use anyhow::{Result, ensure};

use crate::programs::Programs;

/// A trial's name, and what runs it and says what it found.
type Trial = (&'static str, fn(&Programs) -> Result<String>);

const TRIALS: &[Trial] = &[
    ("power-cuts", power_cuts::trial),
    ("full-disk", full_disk::trial),
    ("crowd", crowd::trial),
    ("limits", limits::trial),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the trials whose names start with one of these: power-cuts, full-disk, crowd, limits
    #[arg(long, value_name = "NAME", default_value = "", value_delimiter = ',')]
    only: Vec<String>,
    #[command(flatten)]
    programs: Programs,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let chosen: Vec<_> =
        TRIALS.iter().filter(|(name, _)| args.only.iter().any(|start| name.starts_with(start))).collect();
    ensure!(!chosen.is_empty(), "no trial's name starts with {:?}", args.only);
    let mut failed = 0;
    for (name, trial) in chosen {
        match trial(&args.programs) {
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
