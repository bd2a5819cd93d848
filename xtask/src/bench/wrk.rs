//! One second of `wrk`.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::CpuTimer;
use crate::tools;

pub(super) const CLIENTS: usize = 16;

/// In microseconds.
pub(super) struct Cost {
    /// Of the server, for each request.
    pub(super) cpu: f64,
    pub(super) median_latency: f64,
}

/// `server` is the process that answers `url`. Each client keeps its connection, and asks again at once.
pub(super) fn load(server: u32, url: &str, header: &str, clients: usize) -> Result<Cost> {
    let mut wrk = Command::new("wrk");
    wrk.args(["--threads", "1", "--duration", "1", "--latency", "--header", header, url]);
    let timer = CpuTimer::start(server)?;
    let report = tools::run(wrk.args(["--connections", &clients.to_string()]))?;
    let cpu = timer.seconds()? * 1e6;
    ensure!(!report.contains("Non-2xx") && !report.contains("Socket errors"), "requests failed:\n{report}");
    let (requests, median_latency) = read(&report).with_context(|| format!("cannot read:\n{report}"))?;
    Ok(Cost { cpu: cpu / requests, median_latency })
}

fn read(report: &str) -> Option<(f64, f64)> {
    let requests = report.split_once(" requests in ")?.0.split_whitespace().last()?.parse().ok()?;
    let median = report.lines().find_map(|line| line.trim().strip_prefix("50%"))?.trim();
    let in_unit = |(unit, scale): (&str, f64)| Some(median.strip_suffix(unit)?.parse::<f64>().ok()? * scale);
    Some((requests, [("us", 1.0), ("ms", 1e3), ("s", 1e6)].into_iter().find_map(in_unit)?))
}
