//! Ten times the reference load, beside the reference load.

use std::time::{Duration, Instant};

use anyhow::Result;

use super::table::{MEBIBYTES, MICROSECONDS, PERCENT, Row};
use super::{Args, medians, wrk};
use crate::process::{CpuTimer, mebibytes};
use crate::rack::{Load, REFERENCE, Rack};

const ROUNDS: usize = 9;
const BASELINE: &str = "the reference load";

pub(super) fn run(args: &Args) -> Result<Vec<Row>> {
    let small = Rack::start(&args.programs, "scale-8", REFERENCE)?;
    let large = Rack::start(&args.programs, "scale-80", Load { buses: 10, ..REFERENCE })?;
    let target = |rack: &Rack| anyhow::Ok((format!("{}{}", rack.url, rack.live_sensor()?), rack.log_in()?));
    let (of_small, of_large) = (target(&small)?, target(&large)?);

    let [small_cpu, large_cpu] = medians(ROUNDS, || {
        let (timers, start) = ([&small, &large].map(|rack| CpuTimer::start(rack.bmc.id())), Instant::now());
        std::thread::sleep(Duration::from_secs(1));
        let [small, large] =
            timers.map(|timer| anyhow::Ok(timer?.seconds()? / start.elapsed().as_secs_f64()));
        Ok([small? * 100.0, large? * 100.0])
    })?;
    let [small_latency, large_latency] = medians(ROUNDS, || {
        let latency = |rack: &Rack, (url, token): &(String, String)| {
            wrk::load(rack.bmc.id(), url, token, 1).map(|cost| cost.median_latency)
        };
        Ok([latency(&small, &of_small)?, latency(&large, &of_large)?])
    })?;
    small.live_sensor()?;
    large.live_sensor()?;
    let memory = |field| anyhow::Ok([mebibytes(small.bmc.id(), field)?, mebibytes(large.bmc.id(), field)?]);
    let ([small_memory, large_memory], [small_own, large_own]) = (memory("VmRSS")?, memory("RssAnon")?);
    Ok(vec![
        Row::new("Idle CPU under the reference load, of one core", small_cpu, PERCENT),
        Row::new("80 devices and 5,120 sensors on 10 buses: idle CPU", large_cpu, PERCENT)
            .beside(small_cpu, BASELINE)
            .at_most_times(11.0),
        Row::new("Their resident memory", large_memory, MEBIBYTES)
            .beside(small_memory, BASELINE)
            .at_most_times(11.0),
        Row::new("Of that, heap and stacks", large_own, MEBIBYTES)
            .beside(small_own, BASELINE)
            .at_most_times(11.0),
        Row::new("The median latency of one GET among them", large_latency, MICROSECONDS)
            .beside(small_latency, BASELINE)
            .at_most_times(1.2),
    ])
}
