//! Benchmarks of the release build, each beside a baseline from the same run.

mod board;
mod upload;

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::tools;

/// A benchmark's name, and what runs it, given the folder of our built programs, and prints its table.
type Benchmark = (&'static str, fn(&Path) -> Result<()>);

const BENCHMARKS: &[Benchmark] = &[("board-check", board::check), ("upload-memory", upload::memory)];

const RUNS: usize = 21;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the benchmarks whose names start with this
    #[arg(long, value_name = "NAME", default_value = "")]
    only: String,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let chosen: Vec<_> = BENCHMARKS.iter().filter(|(name, _)| name.starts_with(&args.only)).collect();
    ensure!(!chosen.is_empty(), "no benchmark's name starts with {:?}", args.only);
    let programs = tools::build_programs(true)?;
    for (name, benchmark) in chosen {
        println!("\n{name}");
        benchmark(&programs)?;
    }
    Ok(())
}

/// The median times of our way and the baseline. They take turns, so that other load slows both alike.
fn race(
    mut ours: impl FnMut() -> Result<()>,
    mut baseline: impl FnMut() -> Result<()>,
) -> Result<[Duration; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..RUNS {
        let runners: [&mut dyn FnMut() -> Result<()>; 2] = [&mut ours, &mut baseline];
        for (runner, times) in runners.into_iter().zip(&mut times) {
            let start = Instant::now();
            runner()?;
            times.push(start.elapsed());
        }
    }
    Ok(times.map(|mut times| *times.select_nth_unstable(RUNS / 2).1))
}
