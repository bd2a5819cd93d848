//! Memory and flash over a long, quiet time. The program `quiet-day` simulates it, since that needs a release build.

use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use super::Args;
use super::table::{COUNT, MEBIBYTES, Row};
use crate::{programs, tools};

#[derive(Deserialize)]
struct Hour {
    heap_kib: f64,
    written: Vec<String>,
}

pub(super) fn run(args: &Args) -> Result<Vec<Row>> {
    let folder = tools::scratch_dir("bench-day")?;
    let mut day = Command::new(programs::quiet_day()?);
    let lines = tools::run(day.arg(folder.join("state")).arg(args.hours.to_string()))?;
    std::fs::write(folder.join("hours.jsonl"), &lines)?;
    let hours = lines.lines().map(serde_json::from_str).collect::<Result<Vec<Hour>, _>>()?;
    let (first, last) = hours.first().zip(hours.last()).context("no hour has passed")?;
    let written: Vec<_> = hours.iter().flat_map(|hour| &hour.written).collect();
    written.iter().for_each(|file| eprintln!("written: {file}"));
    let span = format!("{} simulated hours", hours.len());
    Ok(vec![
        Row::new(
            format!("Heap and stacks after {span}, with the simulator's"),
            last.heap_kib / 1024.0,
            MEBIBYTES,
        )
        .beside(first.heap_kib / 1024.0, "after one")
        .at_most_times(1.05),
        Row::new(format!("Writes to flash in {span}"), written.len() as f64, COUNT).at_most(0.0),
    ])
}
