//! `sideband board`: porting.

mod check;
mod import;
mod show;
mod write;

use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Subcommand;
use serde::Serialize;
use sideband_board::{Board, Report};

use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// List the built-in boards
    List {
        /// Print one JSON document
        #[arg(long)]
        json: bool,
    },
    /// Start a board that checks clean and runs
    New(write::NewArgs),
    /// Turn an OpenBMC port's entity-manager files into entries for platform.toml
    Import(import::Args),
    /// Find a board's mistakes, in every SKU
    Check(check::Args),
    /// Give every value, with the file and line that set it
    Show(show::Args),
    /// Write the header, the BitBake include, the GPIO table, platform.json, and settings for Linux and U-Boot
    Gen(write::GenArgs),
    /// Print the JSON Schema of platform.toml, for completion in editors
    Schema,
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

impl Selection {
    fn load(&self) -> Result<Option<Board>> {
        load(&self.board, self.kernel.as_deref())
    }
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::List { json } => list(json).map(|()| Outcome::Good),
        Action::New(args) => write::new(&args),
        Action::Import(args) => import::run(&args),
        Action::Check(args) => check::run(&args),
        Action::Show(args) => show::run(&args),
        Action::Gen(args) => write::generate(&args),
        Action::Schema => output::print_json(&sideband_board::platform_schema()).map(|()| Outcome::Good),
    }
}

fn list(json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Listed {
        name: &'static str,
        soc: &'static str,
        summary: &'static str,
    }
    let boards = sideband_board::examples().map(|it| Listed {
        name: it.name,
        soc: it.soc.name(),
        summary: it.summary,
    });
    if json {
        return output::print_json(&boards.collect::<Vec<_>>());
    }
    output::print(&output::table(boards.map(|it| [it.name, it.soc, it.summary].map(str::to_owned))))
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
