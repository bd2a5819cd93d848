//! One module for each command.

mod attest;
mod board;
mod dts;
mod fru;

use anyhow::Result;
use clap::Subcommand;

use crate::output::Outcome;

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Start, check and generate from a board's three files
    Board(board::Args),
    /// Show the GPIO names, partitions, SPI controllers and MACs of a dts or dtb
    Dts(dts::Args),
    /// Verify SPDM evidence offline, or record reference values from it
    Attest(attest::Args),
    /// Show or build an IPMI FRU image
    Fru(fru::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Board(args) => board::run(args),
            Self::Dts(args) => dts::run(args),
            Self::Attest(args) => attest::run(args),
            Self::Fru(args) => fru::run(args),
        }
    }
}
