//! `sideband board check`, from start to exit, beside merely compiling the same device trees.

use std::process::Command;
use std::time::Instant;

use anyhow::Result;

use super::table::{MILLISECONDS, Row};
use super::{Args, medians};
use crate::{linux, tools};

const ROUNDS: usize = 21;

pub(super) fn check(args: &Args) -> Result<Vec<Row>> {
    let kernel = linux::tree()?;
    let dtb = tools::scratch_dir("bench-board")?.join("board.dtb");
    let mut rows = Vec::new();
    for (board, sources) in linux::EXAMPLES {
        let mut check = Command::new(args.programs.tool()?);
        check.args(["board", "check", "--strict", board, "--kernel"]).arg(&kernel);
        let compile = |dts: &&str| linux::compile(&kernel, &tools::workspace_root().join(dts), &dtb);
        let [ours, baseline] = medians(ROUNDS, || {
            Ok([
                milliseconds(|| tools::run(&mut check).map(drop))?,
                milliseconds(|| sources.iter().try_for_each(compile))?,
            ])
        })?;
        let row = Row::new(format!("`board check --strict {board}`"), ours, MILLISECONDS);
        rows.push(row.beside(baseline, "`cc -E` and `dtc`").at_most(200.0));
    }
    Ok(rows)
}

fn milliseconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    work().map(|()| start.elapsed().as_secs_f64() * 1000.0)
}
