//! Benchmarks of optimised builds, each beside a baseline from the same run.

mod amc_link;
mod board;
mod bring_up;
mod day;
mod firmware;
mod memory;
mod nginx;
mod requests;
mod scale;
mod table;
mod upload;
mod wrk;

use anyhow::{Result, ensure};

use crate::programs::Programs;
use crate::tools;
use table::Row;

/// A benchmark's name, and what runs it.
type Benchmark = (&'static str, fn(&Args) -> Result<Vec<Row>>);

const BENCHMARKS: &[Benchmark] = &[
    ("get", requests::one_sensor),
    ("expand", requests::expanded),
    ("memory", memory::with_clients),
    ("day", day::run),
    ("bring-up", bring_up::run),
    ("scale", scale::run),
    ("size", firmware::size),
    ("qemu", firmware::in_qemu),
    ("amc-link", |args| amc_link::compare(&args.programs).map(|()| Vec::new())),
    ("board-check", board::check),
    ("upload-memory", upload::memory),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the benchmarks whose names start with one of these: get, expand, memory, day, bring-up, scale, size,
    /// qemu, amc-link, board-check, upload-memory
    #[arg(long, value_name = "NAME", default_value = "", value_delimiter = ',')]
    only: Vec<String>,
    /// How long `day` simulates
    #[arg(long, default_value_t = 24, value_parser = clap::value_parser!(u32).range(2..))]
    hours: u32,
    #[command(flatten)]
    programs: Programs,
}

pub(crate) fn run(args: Args) -> Result<()> {
    for start in &args.only {
        let is_known = BENCHMARKS.iter().any(|(name, _)| name.starts_with(start));
        ensure!(is_known, "no benchmark's name starts with {start:?}");
    }
    let is_wanted = |(name, _): &&Benchmark| args.only.iter().any(|start| name.starts_with(start));
    tools::debian_packages(&["curl", "nginx", "wrk"])?;
    let (mut rows, mut failed) = (Vec::new(), 0);
    for (name, benchmark) in BENCHMARKS.iter().filter(is_wanted) {
        let started = std::time::Instant::now();
        match benchmark(&args) {
            Ok(measured) => {
                eprintln!("ran     {name} ({:.0?})", started.elapsed());
                rows.extend(measured);
            }
            Err(error) => {
                eprintln!("FAILED  {name}: {error:#}");
                failed += 1;
            }
        }
    }
    println!("\n{}", table::markdown(&rows));
    ensure!(failed == 0, "{failed} benchmarks could not run");
    Ok(())
}

/// The median of each of `N` figures, of which `round` measures one after the other. Taking turns in short rounds
/// makes other load on the machine slow them all alike.
fn medians<const N: usize>(rounds: usize, mut round: impl FnMut() -> Result<[f64; N]>) -> Result<[f64; N]> {
    let rounds = (0..rounds).map(|_| round()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|figure| {
        let mut values: Vec<f64> = rounds.iter().filter_map(|round| round.get(figure).copied()).collect();
        *values.select_nth_unstable_by(rounds.len() / 2, f64::total_cmp).1
    }))
}
