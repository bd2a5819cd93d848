//! `cargo xtask`: checks that need outside programs or data.

mod interop;
mod tools;

use anyhow::Result;
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Check the product against third-party data and outside programs, which this installs
    Interop(interop::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Interop(args) => interop::run(args),
    }
}
