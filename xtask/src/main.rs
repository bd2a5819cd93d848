//! `cargo xtask`: checks that need outside programs or data.

mod background;
mod bench;
mod boot_test;
mod dist;
mod fuzz;
mod interop;
#[cfg(test)]
mod layers;
mod linux;
mod parts;
mod process;
mod programs;
mod rack;
mod stress;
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
    /// Build and cache a board's kernel, U-Boot, root file system and daemon
    Parts(parts::Args),
    /// Fuzz every decoder and parser
    Fuzz(fuzz::Args),
    /// Cut the daemon's power, fill its disk, crowd its port and go past every limit
    Stress(stress::Args),
    /// Build the release archive, and try it
    Dist(dist::Args),
    /// Boot real images in QEMU
    BootTest(boot_test::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Interop(args) => interop::run(args),
        Task::Bench(args) => bench::run(args),
        Task::Fuzz(args) => fuzz::run(&args),
        Task::Stress(args) => stress::run(&args),
        Task::Dist(args) => dist::run(&args),
        Task::Parts(args) => parts::run(&args),
        Task::BootTest(args) => boot_test::run(&args),
    }
}
