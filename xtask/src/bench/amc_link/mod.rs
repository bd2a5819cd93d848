//! The ways for a host's BMC to get an AMC's thermal and power readings: their age, their bytes and the AMC's CPU.
//!
//! The AMC is the daemon on `ubb8`, with its devices in another process. The host is this program, and each link is
//! a local socket that is held to the link's bit rate.

mod pldm;
mod redfish;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, anyhow, ensure};

use crate::background::Background;
use crate::process::CpuTimer;
use crate::programs::Programs;
use crate::rack::command;
use crate::tools::{self, PASSWORD};
use pldm::Pldm;
use redfish::Redfish;

const WINDOW: Duration = Duration::from_secs(12);
const SECOND: Duration = Duration::from_secs(1);
const QUARTER: Duration = Duration::from_millis(250);
const SMBUS: f64 = 400e3;
const I3C: f64 = 12.5e6;

/// One reading, as the host got it.
struct Heard {
    /// Such as `OAM_0_GPU_Temp`.
    sensor: String,
    thousandths: i64,
    at: SystemTime,
    /// When the AMC read it from its module. PLDM does not say.
    taken: Option<SystemTime>,
}

/// Gets every sensor's reading once.
trait Way {
    fn sweep(&mut self) -> Result<Vec<Heard>>;
    /// So far, both ways together.
    fn bytes(&self) -> u64;
}

struct Cost {
    bytes_a_second: f64,
    /// Of one processor.
    cpu: f64,
}

/// Prints a table of its own, since each way has several figures.
pub(super) fn compare(programs: &Programs) -> Result<()> {
    let folder = tools::scratch_dir("bench-amc-link")?;
    let (tool, daemon) = (programs.tool()?, programs.daemon()?);
    tools::run(&mut command(&tool, &folder, "board gen ubb8 --out ."))?;
    let mut sim = command(&tool, &folder, "sim --state devices --link smbus:bus.sock");
    let mut sim = Background::start(&mut sim, folder.join("sim.log"))?;
    sim.printed("Press Ctrl-C")?;
    let arguments = "--platform platform.json --state amc --staging staging --run-dir run --listen 127.0.0.1:0 \
                     --link smbus=smbus:bus.sock --serve-mctp serial:amc.sock";
    let mut amc = Background::start(&mut command(&daemon, &folder, arguments), folder.join("amc.log"))?;
    let address =
        amc.wait_for("URL", |log| log.split_once("serving https://")?.1.split_once('/')?.0.parse().ok())?;
    let connect = || Redfish::connect(address, &folder.join("amc/tls/cert.pem"));
    amc.wait_for("the devices", |_| connect().and_then(|mut it| it.has_settled()).ok()?.then_some(()))?;
    let socket = folder.join("amc.sock");
    let names = Pldm::connect(&socket, f64::INFINITY)?.names();
    let sensors = connect()?.define_report(&names)?;

    let (_, idle) = listen(amc.id(), &mut Idle, SECOND)?;
    println!(
        "{} sensors; asked for nothing, the AMC takes {:.1}% of a processor",
        sensors.len(),
        idle.cpu * 100.0
    );
    println!(
        "| Way | Link | Asked every | Mean age | Worst age | Bytes a second | Of the link | AMC's CPU, over idle |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    let row =
        |way: &str, (link, bytes_a_second): (&str, f64), period: Duration, heard: &[Heard], cost: Cost| {
            let (mean, worst) = ages(heard, sensors.len())?;
            println!(
                "| {way} | {link} | {period:?} | {mean:.2} s | {worst:.2} s | {:.1} kB | {:.1}% | {:.1}% |",
                cost.bytes_a_second / 1e3,
                cost.bytes_a_second / bytes_a_second * 100.0,
                (cost.cpu - idle.cpu) * 100.0
            );
            anyhow::Ok(())
        };
    for (link, bits, period) in [("SMBus", SMBUS, SECOND), ("I3C", I3C, SECOND), ("I3C", I3C, QUARTER)] {
        let mut way = Pldm::connect(&socket, bits)?.only(&sensors);
        let (_, cost) = listen(amc.id(), &mut way, period)?;
        let heard = with_times(connect, || Ok(listen(amc.id(), &mut way, period)?.0))?;
        row("PLDM polling", (link, bits / pldm::BITS_A_BYTE), period, &heard, cost)?;
    }
    let run = |name, way: &mut dyn Way, period, wait| {
        let (heard, cost) = listen(amc.id(), way, wait)?;
        row(name, ("USB network", redfish::BYTES_A_SECOND), period, &heard, cost)
    };
    run("Redfish polling", &mut connect()?.polling(sensors.values().cloned().collect()), SECOND, SECOND)?;
    run("Metric report", &mut connect()?, SECOND, SECOND)?;
    run("Metric report", &mut connect()?, QUARTER, QUARTER)?;
    run("Metric report by SSE", &mut connect()?.streaming(&sensors)?, SECOND, Duration::ZERO)
}

struct Idle;

impl Way for Idle {
    fn sweep(&mut self) -> Result<Vec<Heard>> {
        Ok(Vec::new())
    }

    fn bytes(&self) -> u64 {
        0
    }
}

fn listen(amc: u32, way: &mut dyn Way, period: Duration) -> Result<(Vec<Heard>, Cost)> {
    // The first pays for the handshake and the login.
    way.sweep()?;
    let (start, bytes_before, cpu, mut heard) =
        (Instant::now(), way.bytes(), CpuTimer::start(amc)?, Vec::new());
    while start.elapsed() < WINDOW {
        let began = Instant::now();
        heard.extend(way.sweep()?);
        thread::sleep(period.saturating_sub(began.elapsed()));
    }
    let seconds = start.elapsed().as_secs_f64();
    let bytes_a_second = (way.bytes() - bytes_before) as f64 / seconds;
    Ok((heard, Cost { bytes_a_second, cpu: cpu.seconds()? / seconds }))
}

/// Finds when each of PLDM's readings was taken, by its value in reports that are read meanwhile.
fn with_times(
    connect: impl Fn() -> Result<Redfish> + Sync,
    listen: impl FnOnce() -> Result<Vec<Heard>>,
) -> Result<Vec<Heard>> {
    let is_over = AtomicBool::new(false);
    let (heard, reported) = thread::scope(|scope| {
        let witness = scope.spawn(|| {
            let (mut redfish, mut times) = (connect()?, HashMap::<_, Vec<_>>::new());
            while !is_over.load(Relaxed) {
                for Heard { sensor, thousandths, taken, .. } in redfish.sweep()? {
                    times.entry((sensor, thousandths)).or_default().extend(taken);
                }
                thread::sleep(QUARTER);
            }
            anyhow::Ok(times)
        });
        thread::sleep(SECOND);
        let heard = listen();
        thread::sleep(SECOND);
        is_over.store(true, Relaxed);
        (heard, witness.join())
    });
    let (mut heard, reported) = (heard?, reported.map_err(|_| anyhow!("the witness panicked"))??);
    for reading in &mut heard {
        let times = reported.get(&(reading.sensor.clone(), reading.thousandths)).into_iter().flatten();
        reading.taken = times.filter(|taken| **taken <= reading.at).max().copied();
    }
    Ok(heard)
}

/// In seconds, of the reading that the host holds: the mean over time and sensors, and the worst.
fn ages(heard: &[Heard], sensors: usize) -> Result<(f64, f64)> {
    let (mut held, mut area, mut span, mut worst) = (HashMap::new(), 0.0, 0.0, 0.0_f64);
    let untimed = heard.iter().filter(|reading| reading.taken.is_none()).count();
    for reading in heard {
        if let Some(Heard { at, taken: Some(taken), .. }) = held.insert(&reading.sensor, reading) {
            let [from, to] =
                [*at, reading.at].map(|time| time.duration_since(*taken).unwrap_or_default().as_secs_f64());
            (area, span, worst) = (area + (to - from) * (to + from) / 2.0, span + to - from, worst.max(to));
        }
    }
    ensure!(held.len() == sensors, "only {} of {sensors} sensors were heard", held.len());
    ensure!(untimed * 50 <= heard.len(), "{untimed} of {} readings have no time", heard.len());
    Ok((area / span, worst))
}
