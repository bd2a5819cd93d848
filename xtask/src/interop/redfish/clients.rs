//! Clients that operators already have read `ubb8`, and an outside verifier checks its measurements.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value, json};

use super::daemon::{Daemon, PASSWORD, URL, USER};
use super::hardware::{UBB8, members, peer, python};
use crate::interop::Bench;
use crate::tools;

const GPUS: usize = 8;
const MIN_SENSORS: usize = 250;

fn logged_in<'a>(client: &'a mut Command, daemon: &Daemon) -> &'a mut Command {
    client.args([URL, USER, PASSWORD]).arg(daemon.certificate())
}

fn script(daemon: &Daemon, name: &str, more: &[&Path]) -> Result<Value> {
    tools::run_json(logged_in(daemon.client(python()?.join("python")).arg(peer(name)), daemon).args(more))
}

fn expect(found: &Value, pointer: &str, wanted: Value) -> Result<()> {
    ensure!(found.pointer(pointer) == Some(&wanted), "{pointer} should be {wanted} in {found:#}");
    Ok(())
}

/// Each sensor of the board, with the name of its chassis.
fn sensors(daemon: &Daemon) -> Result<Vec<(String, Value)>> {
    let mut all = Vec::new();
    for chassis in members(&daemon.get("/redfish/v1/Chassis")?) {
        let uri = chassis.get("@odata.id").and_then(Value::as_str).context("a member is no link")?;
        let name = uri.rsplit('/').next().unwrap_or_default();
        let sensors = daemon.get(&format!("{uri}/Sensors?$expand=."))?;
        all.extend(members(&sensors).map(|sensor| (name.to_owned(), sensor.clone())));
    }
    ensure!(all.len() >= MIN_SENSORS, "there are only {} sensors", all.len());
    Ok(all)
}

pub(crate) fn python_clients(bench: &Bench) -> Result<String> {
    let daemon = UBB8.start(bench, &tools::scratch_dir("redfish-clients")?)?;
    Ok(format!("{}; {}", sushy(&daemon)?, sensor_list(&daemon)?))
}

fn sushy(daemon: &Daemon) -> Result<String> {
    let read = script(daemon, "read_with_sushy.py", &[])?;
    expect(&read, "/system", json!(["UBB", "OK"]))?;
    expect(&read, "/managers", json!(["BMC"]))?;
    expect(&read, "/endpoints", json!({"PCIe": GPUS, "GPU_Links": GPUS}))?;
    for number in 0..GPUS {
        expect(&read, &format!("/processors/GPU_{number}"), json!("GPU"))?;
        expect(&read, &format!("/serial numbers/OAM_{number}"), json!(format!("SIMA000{number}")))?;
        expect(&read, &format!("/firmware versions/GPU_{number}"), json!("1.0.0"))?;
    }
    Ok(format!("sushy read {GPUS} GPUs with their chassis, PCIe devices and endpoints"))
}

/// It prints a table for each chassis, whose rows start with a name and a reading.
fn sensor_list(daemon: &Daemon) -> Result<String> {
    const NAME_WIDTH: usize = 25;
    let mut client = daemon.client(python()?.join("rf_sensor_list.py"));
    let printed = tools::run(client.args(["-r", URL, "-u", USER, "-p", PASSWORD]))?;
    let sensors = sensors(daemon)?;
    for (chassis, sensor) in &sensors {
        let text = |property| sensor.get(property).and_then(Value::as_str).unwrap_or_default();
        let name = String::from_iter(text("Name").chars().take(NAME_WIDTH));
        let table = printed.split("Chassis '").find(|table| table.starts_with(&format!("{chassis}'")));
        let reading = table.into_iter().flat_map(str::lines).find_map(|row| {
            let mut cells = row.split('|').map(str::trim);
            (cells.next()? == name).then(|| cells.next())?
        });
        let number = reading.and_then(|reading| reading.strip_suffix(text("ReadingUnits")));
        let is_shown = number.is_some_and(|number| number.trim().parse::<f64>().is_ok());
        ensure!(is_shown, "rf_sensor_list.py shows {reading:?} for {name} of {chassis}");
    }
    Ok(format!("rf_sensor_list.py shows all {} sensors with reading and unit", sensors.len()))
}

pub(crate) fn nv_redfish(bench: &Bench) -> Result<String> {
    let target = tools::cache_dir("nv-redfish")?;
    let mut cargo = Command::new(env!("CARGO"));
    tools::run(
        cargo.current_dir(peer("nv-redfish")).args(["build", "--locked", "--target-dir"]).arg(&target),
    )?;

    let daemon = UBB8.start(bench, &tools::scratch_dir("redfish-nv-redfish")?)?;
    let mut client = daemon.client(target.join("debug/read-with-nv-redfish"));
    let read = tools::run_json(logged_in(&mut client, &daemon))?;
    let (devices, sensors) = (UBB8.devices, sensors(&daemon)?.len());
    let switches = devices - GPUS;
    let wanted = json!({
        "managers": 1,
        "processors": GPUS,
        "processor metrics": GPUS,
        "processor power limits": GPUS,
        "memories": GPUS,
        "memory metrics": GPUS,
        "chassis": 1 + devices,
        "assemblies": 1 + switches + devices,
        "controls": 1 + 2 * GPUS,
        "environment metrics": 1 + devices,
        "firmware versions": devices,
        "sensors": sensors,
        "fabrics": 2,
        "switches": switches,
        "switch ports": 2 * 5 + 2 * 2,
        "certificates": devices,
        "signed measurements": devices,
    });
    expect(&read, "", wanted)?;
    Ok(format!(
        "parsed {GPUS} GPUs, {switches} switches, {sensors} sensors and {devices} signed measurements"
    ))
}

/// Three devices are faulty, so that a verifier that accepts anything fails.
pub(crate) fn signed_measurements(bench: &Bench) -> Result<String> {
    let faults = [
        (5, "bad-signature", "the signature is wrong"),
        (6, "replayed-signature", "the signature is wrong"),
        (7, "untrusted-certificate", "the chain does not lead to the root"),
    ];
    let mut daemon = UBB8.start(bench, &tools::scratch_dir("redfish-measurements")?)?;
    let gpus = (0..GPUS).map(|number| format!("GPU_{number}"));
    let devices = gpus.chain(["SWITCH_0", "SWITCH_1", "RETIMER_0", "RETIMER_1"].map(String::from));
    let mut wanted = Map::from_iter(devices.map(|name| (name, json!("verified"))));
    for (number, fault, verdict) in faults {
        daemon.inject(bench, &["fault", &format!("OAM_{number}"), fault])?;
        wanted.insert(format!("GPU_{number}"), json!(verdict));
    }
    daemon.wait_for_verdicts("Failed", faults.len())?;
    daemon.wait_for_chassis("Enabled", UBB8.devices + 1)?;
    expect(&script(&daemon, "verify_measurements.py", &[&daemon.device_root()])?, "", wanted.into())?;
    Ok(format!(
        "{} devices verified, each for all indices, some and raw bit streams; {} faulty ones rejected",
        UBB8.devices - faults.len(),
        faults.len()
    ))
}
