//! One module for each command.

mod fru;

use anyhow::Result;
use clap::Subcommand;

use crate::output::Outcome;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Show or build an IPMI FRU image
    Fru(fru::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Fru(args) => fru::run(args),
        }
    }
}
