//! `sideband board`: porting.

mod check;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use sideband_board::{Board, Report};

use crate::output::Outcome;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Find a board's mistakes, in every SKU
    Check(check::Args),
}

#[derive(clap::Args)]
struct Selection {
    /// A board's folder, or the name of a built-in board
    #[arg(default_value = "ubb8")]
    board: String,
    /// A Linux source tree, whose device tree includes then come before the built-in outlines
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::Check(args) => check::run(&args),
    }
}

/// Reads and checks a board, and prints what is wrong with it. `None` if it has errors.
pub(crate) fn load(board: &str, kernel: Option<&Path>) -> Result<Option<Board>> {
    let mut report = Report::default();
    let board = Board::load(board, kernel, &mut report);
    print_report(&report);
    Ok(board?)
}

pub(super) fn print_report(report: &Report) {
    let mut stderr = std::io::stderr();
    let colour = stderr.is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    // There is nowhere left to say that this failed, and the exit status still tells.
    let _ = stderr.write_all(report.render(colour).as_bytes());
}
