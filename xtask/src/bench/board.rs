//! `sideband board check`, from start to exit, beside merely compiling the same device trees.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::{RUNS, race};
use crate::{linux, tools};

pub(super) fn check(programs: &Path) -> Result<()> {
    let kernel = linux::tree()?;
    let dtb = tools::scratch_dir("bench-board")?.join("board.dtb");
    println!("median of {RUNS} runs, with Linux 6.1's includes; the budget is 200 ms");
    println!("{:10}  {:>11}  {:>11}", "board", "board check", "cc -E + dtc");
    for (board, sources) in linux::EXAMPLES {
        let mut check = Command::new(programs.join("sideband"));
        check.args(["board", "check", "--strict", board, "--kernel"]).arg(&kernel);
        let compile = |dts: &&str| linux::compile(&kernel, &tools::workspace_root().join(dts), &dtb);
        let times = race(|| tools::run(&mut check).map(drop), || sources.iter().try_for_each(compile))?;
        let [ours, baseline] = times.map(|time| time.as_secs_f64() * 1000.0);
        println!("{board:10}  {ours:8.1} ms  {baseline:8.1} ms");
    }
    Ok(())
}
