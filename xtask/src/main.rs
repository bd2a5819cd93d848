//! `cargo xtask`: checks that need outside programs or data.

mod bench;
mod interop;
mod linux;
mod tools;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the product against third-party data and outside programs, which this installs
    Interop(interop::Args),
    /// Time the release build beside its baselines
    Bench(bench::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Interop(args) => interop::run(args),
        Task::Bench(args) => bench::run(args),
    }
}
