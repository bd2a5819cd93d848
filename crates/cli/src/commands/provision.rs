//! `sideband provision`, which on a workstation takes the EEPROM's layout from the board's files.

use std::path::PathBuf;

use anyhow::Result;
use sideband_bench::provision;
pub(super) use sideband_bench::provision::check_size;

use super::board;
use crate::output::Outcome;

#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct Args {
    /// A board's folder, or the name of a built-in board
    board: String,
    #[command(flatten)]
    unit: provision::Args,
    /// A Linux source tree, for a board that uses the kernel's own device tree
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    match board::load(&args.board, args.kernel.as_deref())? {
        Some(board) => provision::run(&args.unit, board.platform()),
        None => Ok(Outcome::FailedCheck),
    }
}
