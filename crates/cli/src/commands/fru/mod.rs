//! `sideband fru`: IPMI FRU images.

mod build;
mod description;
mod report;
mod show;

use anyhow::Result;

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
