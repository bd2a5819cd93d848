//! IPMI and SNMP before Debian's clients, with Redfish as the yardstick.

pub(crate) mod ipmi;
pub(crate) mod snmp;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::daemon::{Daemon, USER};
use super::requests::Request;

const PROTOCOLS: &str = "/redfish/v1/Managers/BMC/NetworkProtocol";
const ACCOUNTS: &str = "/redfish/v1/AccountService/Accounts";
const AUDIT_LOG: &str = "/redfish/v1/Managers/BMC/LogServices/AuditLog/Entries?$expand=.";
const SLOTS: [&str; 8] = ["OAM_0", "OAM_1", "OAM_2", "OAM_3", "OAM_4", "OAM_5", "OAM_6", "OAM_7"];

/// Until `check` passes. The error is its last.
fn eventually<T>(check: impl Fn() -> Result<T>) -> Result<T> {
    let start = Instant::now();
    loop {
        match check() {
            Err(_) if start.elapsed() < Duration::from_secs(60) => {
                std::thread::sleep(Duration::from_millis(250))
            }
            outcome => return outcome,
        }
    }
}

/// Compares with runs of white space as one space.
fn expect(printed: &str, wanted: &[&str]) -> Result<()> {
    let plain = Vec::from_iter(printed.split_whitespace()).join(" ");
    wanted.iter().try_for_each(|it| {
        plain.contains(it).then_some(()).with_context(|| format!("no {it:?} in:\n{printed}"))
    })
}

/// Each module's sensors by `SLOT/ID`, once every one has a reading.
fn redfish_sensors(daemon: &Daemon) -> Result<BTreeMap<String, Value>> {
    let requests =
        SLOTS.map(|slot| Request::new("GET", &format!("/redfish/v1/Chassis/{slot}/Sensors?$expand=.")));
    eventually(|| {
        let mut sensors = BTreeMap::new();
        for (slot, answer) in SLOTS.iter().zip(daemon.send_all(&requests)?) {
            let members = answer.body.get("Members").and_then(Value::as_array).filter(|all| !all.is_empty());
            for sensor in members.with_context(|| format!("{slot} has no sensors"))? {
                let id = sensor.get("Id").and_then(Value::as_str).context("no Id")?;
                number(sensor, "/Reading").with_context(|| format!("{slot}/{id}"))?;
                sensors.insert(format!("{slot}/{id}"), sensor.clone());
            }
        }
        Ok(sensors)
    })
}

fn number(resource: &Value, pointer: &str) -> Result<f64> {
    resource.pointer(pointer).and_then(Value::as_f64).with_context(|| format!("no number at {pointer}"))
}

/// Readings drift, so one taken between two of Redfish's must lie between them, give or take `step` and 3%.
fn is_between(value: f64, ends: [f64; 2], step: f64) -> bool {
    let [one, other] = ends;
    let slack = step + 0.03 * one.abs();
    (one.min(other) - slack..=one.max(other) + slack).contains(&value)
}

fn refused(daemon: &Daemon, method: &'static str, path: &str, body: Value, cause: &str) -> Result<()> {
    let answer =
        daemon.send(Request { method, path: path.into(), user: Some(USER), body: Some(body.to_string()) })?;
    ensure!(answer.status == 400, "{method} {path} {body} got {}", answer.status);
    expect(&answer.body.to_string(), &[cause])
}

/// Sends the daemon datagrams of noise for as long as `meanwhile` takes.
fn under_flood(daemon: &Daemon, port: u16, meanwhile: impl FnOnce() -> Result<()>) -> Result<()> {
    let script = format!("exec 3>/dev/udp/127.0.0.1/{port}; while :; do printf noise >&3; done");
    let mut flood = daemon.client("bash").args(["-c", &script]).spawn()?;
    std::thread::sleep(Duration::from_millis(1500));
    let outcome = meanwhile();
    flood.kill()?;
    flood.wait()?;
    outcome
}

/// The total has a value only while every module's power is fresh.
fn keeps_reading(daemon: &Daemon) -> Result<()> {
    number(&daemon.get("/redfish/v1/Chassis/UBB/EnvironmentMetrics")?, "/PowerWatts/Reading").map(drop)
}
