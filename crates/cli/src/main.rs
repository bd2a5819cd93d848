//! `sideband`, the workstation tool.

mod commands;

use std::process::ExitCode;

use clap::Parser;
use sideband_bench::output;

/// Describe a board once; check it, simulate it and manage its accelerators.
///
/// Exit status: 0 good, 1 the input or device failed the check, 2 wrong usage or cannot run.
#[derive(Parser)]
#[command(name = "sideband", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    output::exit_code(Cli::parse().command.run())
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn no_two_arguments_conflict() {
        super::Cli::command().debug_assert();
    }
}
