//! 200 slow or idle connections and a flood of logins, beside the same daemon left in peace.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::node::{Node, members};
use crate::background::Background;
use crate::tools;

const PERIOD: Duration = Duration::from_secs(1);
/// Between the administrator's requests.
const PAUSE: Duration = Duration::from_millis(100);
const WATCH: Duration = Duration::from_secs(40);
/// Of each kind: those that never start TLS, and those that trickle a header.
const SLOW_CLIENTS: usize = 100;
const GUESSERS: &str = "32";
const SENSORS: &str = "Chassis/OAM_0/Sensors";

struct Seen {
    longest_gap: Duration,
    answers: Vec<Duration>,
    failures: usize,
    peak_kib: u64,
}

/// The administrator has a session, and makes a new connection for each request, which is the harder case.
fn watch(node: &Node) -> Result<Seen> {
    std::fs::write(format!("/proc/{}/clear_refs", node.process.id()), "5")?;
    let (start, mut answers, mut failures, mut taken) = (Instant::now(), Vec::new(), 0, Vec::new());
    while start.elapsed() < WATCH {
        let asked = Instant::now();
        match node.each(SENSORS, "/ReadingTime") {
            Ok(times) => {
                answers.push(asked.elapsed());
                taken.resize(times.len(), BTreeSet::new());
                for (taken, time) in taken.iter_mut().zip(&times) {
                    taken.insert(OffsetDateTime::parse(
                        time.as_str().context("a reading is stale")?,
                        &Rfc3339,
                    )?);
                }
            }
            Err(_) => failures += 1,
        }
        std::thread::sleep(PAUSE);
    }
    let gaps = taken.iter().flat_map(|times| times.iter().zip(times.iter().skip(1)).map(|(a, b)| *b - *a));
    let status = std::fs::read_to_string(format!("/proc/{}/status", node.process.id()))?;
    let peak =
        status.split_once("VmHWM:").and_then(|(_, after)| after.split_whitespace().next()?.parse().ok());
    answers.sort();
    Ok(Seen {
        longest_gap: gaps.max().context("no sensor was read twice")?.unsigned_abs(),
        answers,
        failures,
        peak_kib: peak.context("no peak of memory")?,
    })
}

/// Connects again a second after it is thrown out.
fn stay_silent(address: &str, is_over: &AtomicBool, made: &AtomicUsize) {
    while !is_over.load(Relaxed) {
        if let Ok(mut stream) = TcpStream::connect(address) {
            made.fetch_add(1, Relaxed);
            let _ = stream.read(&mut [0]);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
}

/// The same, with TLS and a header that never ends.
fn trickle(address: &str, is_over: &AtomicBool, made: &AtomicUsize) -> Result<()> {
    while !is_over.load(Relaxed) {
        let mut client = Command::new("openssl");
        client.args(["s_client", "-quiet", "-connect", address]).stdout(Stdio::null()).stderr(Stdio::null());
        let mut client = client.stdin(Stdio::piped()).spawn()?;
        made.fetch_add(1, Relaxed);
        let mut keyboard = client.stdin.take().context("no pipe")?;
        let mut line = "GET /redfish/v1 HTTP/1.1\r\n";
        while !is_over.load(Relaxed) && keyboard.write_all(line.as_bytes()).is_ok() {
            line = "X-Slow: yes\r\n";
            std::thread::sleep(Duration::from_secs(3));
        }
        client.kill()?;
        client.wait()?;
    }
    Ok(())
}

pub(super) fn trial(programs: &Path) -> Result<String> {
    tools::debian_packages(&["openssl", "wrk"])?;
    let folder = tools::scratch_dir("stress-crowd")?;
    let mut node = Node::start(programs, &[], "ubb8 --scenario reference", &folder.join("state"))?;
    node.until("Chassis?$expand=.", |all| members(all, "/Status/State").iter().all(|it| it == "Enabled"))?;
    node.until(&format!("{SENSORS}?$expand=."), |all| members(all, "/Reading").iter().all(Value::is_number))?;
    node.log_in()?;
    let calm = watch(&node)?;

    let (is_over, made, address) = (AtomicBool::new(false), AtomicUsize::new(0), &node.address.clone());
    let mut wrk = Command::new("wrk");
    // `admin:wrong`, which also locks the account.
    wrk.args([
        "-t1",
        "-c",
        GUESSERS,
        "-d",
        "45s",
        "--timeout",
        "30s",
        "-H",
        "Authorization: Basic YWRtaW46d3Jvbmc=",
    ]);
    let mut flood =
        Background::start(wrk.arg(format!("https://{address}/redfish/v1/Systems")), folder.join("wrk.log"))?;
    let crowded = std::thread::scope(|scope| {
        for _ in 0..SLOW_CLIENTS {
            scope.spawn(|| stay_silent(address, &is_over, &made));
            scope.spawn(|| trickle(address, &is_over, &made));
            std::thread::sleep(Duration::from_millis(40));
        }
        let seen = watch(&node);
        is_over.store(true, Relaxed);
        seen
    })?;
    let guesses = flood.wait_for("its count", |log| {
        log.split_once(" requests in ")?.0.split_whitespace().last().map(String::from)
    })?;

    let mut found = format!("{} slow connections and {guesses} wrong logins", made.into_inner());
    for (name, Seen { longest_gap, answers, failures, peak_kib }) in
        [("in peace", &calm), ("in the crowd", &crowded)]
    {
        let [median, slowest] =
            [answers.get(answers.len() / 2), answers.last()].map(|it| it.copied().unwrap_or_default());
        found += &format!(
            "\n        {name}: longest gap {longest_gap:.0?}; peak {:.1} MiB; the administrator got {} answers \
             (median {median:.0?}, slowest {slowest:.0?}) and lost {failures}",
            *peak_kib as f64 / 1024.0,
            answers.len(),
        );
    }
    // A reading that comes and goes during one slow answer is never seen.
    let unseen = crowded.answers.last().copied().unwrap_or_default() + PAUSE;
    ensure!(crowded.failures == 0 && crowded.longest_gap <= PERIOD + unseen, "{found}");
    Ok(found)
}
