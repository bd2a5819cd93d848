//! What the kernel has counted of a process.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;

use anyhow::{Context, Result};

/// A line of its `status`, such as `VmRSS`.
pub(crate) fn mebibytes(process: u32, field: &str) -> Result<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse::<f64>()? / 1024.0)
}

/// Sets `VmHWM` to the present level.
pub(crate) fn forget_peak(process: u32) -> Result<()> {
    Ok(fs::write(format!("/proc/{process}/clear_refs"), "5")?)
}

/// Counts time on a processor, in user and kernel mode. Time spent waiting for one does not count.
pub(crate) struct CpuTimer {
    process: u32,
    start: HashMap<OsString, u64>,
}

impl CpuTimer {
    pub(crate) fn start(process: u32) -> Result<Self> {
        Ok(Self { process, start: nanoseconds_by_thread(process)? })
    }

    pub(crate) fn seconds(&self) -> Result<f64> {
        let threads = nanoseconds_by_thread(self.process)?.into_iter();
        let spent = threads.map(|(thread, now)| now - self.start.get(&thread).unwrap_or(&0));
        Ok(spent.sum::<u64>() as f64 / 1e9)
    }
}

/// `stat` has the whole process, but only in ticks of 10 ms.
fn nanoseconds_by_thread(process: u32) -> Result<HashMap<OsString, u64>> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))?.flatten().filter_map(|thread| {
        let counters = fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((thread.file_name(), counters.split(' ').next()?.parse().ok()?))
    });
    Some(HashMap::from_iter(threads)).filter(|it| !it.is_empty()).context("the kernel keeps no schedstat")
}
