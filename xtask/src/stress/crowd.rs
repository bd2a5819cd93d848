//! Slow connections, a flood of logins and a flood of handshakes, beside the same daemon left in peace.

use std::collections::{BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::node::members;
use crate::background::Background;
use crate::process::{forget_peak, mebibytes};
use crate::programs::Programs;
use crate::rack::{REFERENCE, Rack};
use crate::tools;

const PERIOD: Duration = Duration::from_secs(1);
const WATCH_SECONDS: usize = 40;
/// Of each device's sensors, which is often enough to see every reading.
const LOOKS_A_SECOND: usize = 3;
/// Between the administrator's requests.
const PAUSE: Duration = Duration::from_millis(100);
/// Of each kind: those that never start TLS, and those that trickle a header.
const SLOW_CLIENTS: usize = 100;
const FLOODERS: usize = 32;
/// One password hash takes 7, and the rest is for 128 connections.
const MAX_RISE_MIB: f64 = 16.0;

struct Seen {
    longest_gap: Duration,
    /// Sorted.
    answers: Vec<Duration>,
    failures: usize,
    peak_mib: f64,
}

/// Between two readings of any sensor, as a client sees it that keeps its connection.
fn longest_gap(rack: &Rack, token: &str) -> Result<Duration> {
    let (devices, url) = (REFERENCE.devices(), |device| format!("{}{}", rack.url, Rack::sensors_of(device)));
    let mut curl = rack.curl(&url(0));
    curl.args(["--header", token, "--fail-early", "--rate", &format!("{}/s", devices * LOOKS_A_SECOND)]);
    curl.args((1..devices * LOOKS_A_SECOND * WATCH_SECONDS).map(|look| url(look % devices)));
    let mut taken = HashMap::<String, BTreeSet<OffsetDateTime>>::new();
    for collection in serde_json::Deserializer::from_str(&tools::run(&mut curl)?).into_iter::<Value>() {
        let collection = collection?;
        ensure!(members(&collection, "/Reading").iter().all(Value::is_number), "a reading is stale");
        for (sensor, time) in
            members(&collection, "/@odata.id").iter().zip(members(&collection, "/ReadingTime"))
        {
            let time = OffsetDateTime::parse(time.as_str().context("a reading has no time")?, &Rfc3339)?;
            taken.entry(sensor.to_string()).or_default().insert(time);
        }
    }
    let gaps = taken.values().flat_map(|times| times.iter().zip(times.iter().skip(1)).map(|(a, b)| *b - *a));
    Ok(gaps.max().context("no sensor was read twice")?.unsigned_abs())
}

/// The administrator has a session, and makes a new connection for each request, which is the harder case.
fn watch(rack: &Rack, token: &str) -> Result<Seen> {
    forget_peak(rack.bmc.id())?;
    thread::scope(|scope| {
        let observer = scope.spawn(|| longest_gap(rack, token));
        let (mut answers, mut failures) = (Vec::new(), 0);
        while !observer.is_finished() {
            let mut curl = rack.curl(&format!("{}{}", rack.url, Rack::sensors_of(0)));
            let asked = Instant::now();
            match tools::run(curl.args(["--header", token, "--max-time", "10"])) {
                Ok(_) => answers.push(asked.elapsed()),
                Err(_) => failures += 1,
            }
            thread::sleep(PAUSE);
        }
        answers.sort();
        let longest_gap = observer.join().map_err(|_| anyhow!("the observer panicked"))??;
        Ok(Seen { longest_gap, answers, failures, peak_mib: mebibytes(rack.bmc.id(), "VmHWM")? })
    })
}

/// A real client has its own processor, so these take only what the daemon and the simulator leave.
fn remote(program: &str) -> Command {
    let mut nice = Command::new("nice");
    nice.args(["-n", "19", program]);
    nice
}

/// Connects again a second after it is thrown out.
fn stay_silent(address: &str, is_over: &AtomicBool, made: &AtomicUsize) {
    while !is_over.load(Relaxed) {
        if let Ok(mut stream) = TcpStream::connect(address) {
            made.fetch_add(1, Relaxed);
            let _ = stream.read(&mut [0]);
        }
        thread::sleep(Duration::from_secs(1));
    }
}

/// The same, with TLS and a header that never ends.
fn trickle(address: &str, is_over: &AtomicBool, made: &AtomicUsize) -> Result<()> {
    while !is_over.load(Relaxed) {
        let mut client = remote("openssl");
        client.args(["s_client", "-brief", "-no-CAfile", "-connect", address]);
        let mut client = client.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
        let (mut keyboard, said) = client.stdin.take().zip(client.stderr.take()).context("no pipe")?;
        let mut said = BufReader::new(said).lines().map_while(Result::ok);
        made.fetch_add(usize::from(said.any(|line| line == "CONNECTION ESTABLISHED")), Relaxed);
        let mut line = "GET /redfish/v1 HTTP/1.1\r\n";
        while !is_over.load(Relaxed) && keyboard.write_all(line.as_bytes()).is_ok() {
            line = "X-Slow: yes\r\n";
            thread::sleep(Duration::from_secs(3));
        }
        client.kill()?;
        client.wait()?;
    }
    Ok(())
}

/// Returns what `during` gave, and how many of the flood's requests were answered.
fn flooded<T>(rack: &Rack, path: &str, header: &str, during: impl FnOnce() -> Result<T>) -> Result<(T, u64)> {
    let mut wrk = remote("wrk");
    wrk.args(["--threads=1", "--duration=10m", "--timeout=30s", &format!("--connections={FLOODERS}")]);
    wrk.args(["--header", header, &format!("{}{path}", rack.url)]);
    let mut flood = Background::start(&mut wrk, rack.folder.join("wrk.log"))?;
    let outcome = during()?;
    flood.interrupt()?;
    let count = flood.wait_for("its count", |log| {
        log.split_once(" requests in ")?.0.split_whitespace().last()?.parse().ok()
    })?;
    ensure!(count > 0, "the flood got no answer");
    Ok((outcome, count))
}

pub(super) fn trial(programs: &Programs) -> Result<String> {
    tools::debian_packages(&["curl", "openssl", "wrk"])?;
    let rack = Rack::start(programs, "crowd", REFERENCE)?;
    let (token, address) = (rack.log_in()?, rack.url.trim_start_matches("https://"));
    let calm = watch(&rack, &token)?;

    let (is_over, silent, slow) = (AtomicBool::new(false), AtomicUsize::new(0), AtomicUsize::new(0));
    // It also locks the account.
    let guess = format!("Authorization: {}", sideband_client::http::basic("admin", "wrong"));
    let (crowded, guesses) = flooded(&rack, "/redfish/v1/Systems", &guess, || {
        thread::scope(|scope| {
            let mut tricklers = Vec::new();
            for _ in 0..SLOW_CLIENTS {
                scope.spawn(|| stay_silent(address, &is_over, &silent));
                tricklers.push(scope.spawn(|| trickle(address, &is_over, &slow)));
                thread::sleep(Duration::from_millis(40));
            }
            let seen = watch(&rack, &token);
            is_over.store(true, Relaxed);
            tricklers
                .into_iter()
                .try_for_each(|it| it.join().map_err(|_| anyhow!("a client panicked"))?)?;
            seen
        })
    })?;
    let (silent, slow) = (silent.into_inner(), slow.into_inner());
    ensure!(silent.min(slow) >= SLOW_CLIENTS, "only {silent} silent and {slow} slow clients connected");
    let (stormed, handshakes) = flooded(&rack, "/redfish/v1", "Connection: close", || watch(&rack, &token))?;

    let (mut found, mut holds) = (String::new(), true);
    for (load, Seen { longest_gap, answers, failures, peak_mib }) in [
        ("in peace".into(), &calm),
        (format!("{silent} silent and {slow} slow connections, and {guesses} wrong logins"), &crowded),
        (format!("{handshakes} handshakes"), &stormed),
    ] {
        let [median, slowest] =
            [answers.get(answers.len() / 2), answers.last()].map(|it| it.copied().unwrap_or_default());
        found += &format!(
            "\n        {load}: longest gap {} ms; peak {peak_mib:.1} MiB; the administrator got {} \
             answers (median {median:.0?}, slowest {slowest:.0?}) and lost {failures}",
            longest_gap.as_millis(),
            answers.len(),
        );
        holds &= *failures == 0 && *longest_gap <= PERIOD && *peak_mib <= calm.peak_mib + MAX_RISE_MIB;
    }
    ensure!(holds, "{found}");
    Ok(found)
}
