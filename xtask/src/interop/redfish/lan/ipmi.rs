//! `ipmitool` and FreeIPMI.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::super::daemon::{Daemon, PASSWORD, USER};
use super::*;
use crate::interop::Bench;
use crate::tools;

const ADMIN: [&str; 4] = ["-U", USER, "-P", PASSWORD];

/// By name: the reading, and the upper critical threshold.
type Readings = BTreeMap<String, [Option<f64>; 2]>;

fn ipmitool_as(daemon: &Daemon, login: &[&str], line: &str) -> Result<String> {
    let mut command = daemon.client("ipmitool");
    tools::run(
        command
            .args(["-I", "lanplus", "-H", "127.0.0.1", "-N", "2", "-R", "2"])
            .args(login)
            .args(line.split(' ')),
    )
}

fn ipmitool(daemon: &Daemon, line: &str, wanted: &[&str]) -> Result<String> {
    let printed = ipmitool_as(daemon, &ADMIN, line)?;
    expect(&printed, wanted).with_context(|| format!("ipmitool {line}")).map(|()| printed)
}

fn fails(daemon: &Daemon, login: &[&str], line: &str, cause: &str) -> Result<()> {
    let error = ipmitool_as(daemon, login, line).err().with_context(|| format!("{login:?} {line} worked"))?;
    expect(&error.to_string(), &[cause])
}

/// Without a port, FreeIPMI takes this address to mean the machine's own BMC.
fn freeipmi(daemon: &Daemon, folder: &Path, program: &str, line: &str) -> Result<String> {
    let mut command = daemon.client(format!("/usr/sbin/{program}"));
    command.args([
        "-h",
        "127.0.0.1:623",
        "-D",
        "LAN_2_0",
        "-I",
        "17",
        "-u",
        USER,
        "-p",
        PASSWORD,
        "--quiet-cache",
    ]);
    tools::run(command.arg("--sdr-cache-directory").arg(folder).args(line.split_whitespace()))
}

fn table(printed: &str, [name, reading, critical]: [usize; 3]) -> Readings {
    let row = |line: &str| {
        let cells = Vec::from_iter(line.split('|').map(str::trim));
        Some(((*cells.get(name)?).to_owned(), [reading, critical].map(|at| cells.get(at)?.parse().ok())))
    };
    printed.lines().filter_map(row).collect()
}

pub(crate) fn baseboard(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["ipmitool", "freeipmi-tools"])?;
    let folder = tools::scratch_dir("ipmi-baseboard")?;
    let daemon = Daemon::start(bench, &folder, &["--scenario", "reference", "--ipmi", "127.0.0.1:623"])?;
    let sensors = redfish_sensors(&daemon)?;
    let version = daemon.get("/redfish/v1/Managers/BMC")?.get("FirmwareVersion").cloned();
    let version = Vec::from_iter(version.as_ref().and_then(Value::as_str).context("no version")?.split('.'));
    let [major, minor, _] = version.as_slice() else { anyhow::bail!("the version is {version:?}") };
    ipmitool(
        &daemon,
        "mc info",
        &[&format!("Firmware Revision : {major}.{minor:0>2}"), "IPMI Version : 2.0"],
    )?;
    eventually(|| ipmitool(&daemon, "sdr", &["OAM0 GPU_Temp", "OAM7 GPU_Temp", "degrees C | ok"]))?;
    let found = eventually(|| compare_sensors(&daemon, &folder))?;

    let chassis = daemon.get("/redfish/v1/Chassis/OAM_3")?;
    let serial = chassis.get("SerialNumber").and_then(Value::as_str).context("no serial number")?;
    ipmitool(&daemon, "fru", &["OAM_3 (ID 4)", &format!("Product Serial : {serial}")])?;
    expect(
        &freeipmi(&daemon, &folder, "ipmi-fru", "--device-id 4")?,
        &[&format!("Serial Number: {serial}")],
    )?;
    power_management(&daemon)?;

    under_flood(&daemon, 623, || keeps_reading(&daemon))?;
    let dropped = eventually(|| ipmitool(&daemon, "raw 0x30 5", &[]))?;
    ensure!(!dropped.trim().starts_with("00 00 00 00"), "no noise was counted: {dropped}");

    for slot in ["OAM_0", "OAM_7"] {
        daemon.inject(bench, &["fault", slot, "overheat"])?;
    }
    eventually(|| {
        ipmitool(&daemon, "sel elist", &["Temperature OAM0 GPU_Temp | Upper Critical going high | Asserted"])
    })?;
    ipmitool(&daemon, "sel list", &["Upper Critical going high | Asserted"])?;
    eventually(|| {
        expect(
            &freeipmi(&daemon, &folder, "ipmi-sel", "")?,
            &[
                "OAM0 GPU_Temp | Temperature | Upper Critical - going high",
                "OAM7 Health | Add In Card | transition to Critical",
            ],
        )
    })?;
    ipmitool(&daemon, "sel clear", &[])?;
    ipmitool(&daemon, "sel list", &["Log area reset/cleared"])?;
    Ok(format!("{found}, of Redfish's {}; FRUs, DCMI and the SEL", sensors.len()))
}

fn compare_sensors(daemon: &Daemon, folder: &Path) -> Result<String> {
    let before = redfish_sensors(daemon)?;
    let ours = table(&ipmitool(daemon, "sensor", &[])?, [0, 1, 8]);
    let flags = "--bridge-sensors --sdr-cache-recreate --no-header-output --output-sensor-thresholds";
    let theirs = table(&freeipmi(daemon, folder, "ipmi-sensors", flags)?, [1, 3, 9]);
    let after = redfish_sensors(daemon)?;
    ensure!(ours.len() > 2 * 255, "{} sensors do not reach the third LUN", ours.len());
    ensure!(ours.keys().eq(theirs.keys()), "the clients list other sensors: {ours:?}\n{theirs:?}");
    let mut compared = 0;
    for ((key, early), late) in before.iter().zip(after.values()) {
        let name = key.replacen('_', "", 1).replace('/', " ");
        let Some((ours, theirs)) = ours.get(&name).zip(theirs.get(&name)) else { continue };
        let ends = [number(early, "/Reading")?, number(late, "/Reading")?];
        let critical = number(early, "/Thresholds/UpperCritical/Reading").ok();
        let step = if early.get("ReadingUnits") == Some(&json!("W")) { 5.0 } else { 1.0 };
        // Beyond LUN 0, FreeIPMI has no way to read a threshold.
        for ([reading, limit], may_lack) in [(ours, false), (theirs, true)] {
            ensure!(
                reading.is_some_and(|it| is_between(it, ends, step)),
                "{name}: {reading:?}, not {ends:?}"
            );
            let is_same =
                limit.zip(critical).map_or(*limit == critical, |(it, other)| (it - other).abs() < step);
            ensure!(
                is_same || may_lack && limit.is_none(),
                "{name}: its threshold is {limit:?}, not {critical:?}"
            );
        }
        compared += 1;
    }
    let limits = theirs.values().filter(|[_, limit]| limit.is_some()).count();
    ensure!(limits > 200, "FreeIPMI shows only {limits} thresholds");
    ensure!(compared > 255, "only {compared} sensors have Redfish's name");
    Ok(format!("both clients list {} sensors, and {compared} with whole names agree", ours.len()))
}

fn power_management(daemon: &Daemon) -> Result<()> {
    let metric = |pointer| number(&daemon.get("/redfish/v1/Chassis/UBB/EnvironmentMetrics")?, pointer);
    eventually(|| {
        let (before, printed) =
            (metric("/PowerWatts/Reading")?, ipmitool(daemon, "dcmi power reading", &["is: activated"])?);
        let watts = printed.split_whitespace().find_map(|word| word.parse().ok()).context("no reading")?;
        ensure!(is_between(watts, [before, metric("/PowerWatts/Reading")?], 1.0), "{watts} W, not {before}");
        Ok(())
    })?;
    let unlimited = metric("/PowerLimitWatts/SetPoint")?;
    ipmitool(daemon, "dcmi power set_limit limit 4000", &["No Active Power Limit", "4000 Watts"])?;
    fails(daemon, &ADMIN, "dcmi power set_limit limit 5", "(84)")?;
    ensure!(metric("/PowerLimitWatts/SetPoint")? == unlimited, "the limit applies before it is activated");
    ipmitool(daemon, "dcmi power activate", &[])?;
    ensure!(metric("/PowerLimitWatts/SetPoint")? == 4000.0, "Redfish does not show the limit");
    ipmitool(daemon, "dcmi power get_limit", &["Power Limit Active", "4000 Watts"])?;
    ipmitool(daemon, "dcmi power deactivate", &[])?;
    ensure!(metric("/PowerLimitWatts/SetPoint")? == unlimited, "the limit stays");
    Ok(())
}

/// On a host's BMC, where IPMI is off until Redfish turns it on.
pub(crate) fn host(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["ipmitool"])?;
    let folder = tools::scratch_dir("ipmi-host")?;
    let mut daemon = Daemon::start(bench, &folder, &["arm-node"])?;
    daemon.wait_for("IPMI to be off", PROTOCOLS, |it| {
        it.pointer("/IPMI/ProtocolEnabled") == Some(&json!(false))
    })?;
    expect(&format!("<{}>", tools::run(daemon.client("ss").args(["-Hlun"]))?), &["<>"])?;
    daemon.change(USER, "PATCH", PROTOCOLS, json!({"IPMI": {"ProtocolEnabled": true}}))?;
    let [admin, reader] = accounts(&daemon)?;
    let run = |line: &str, wanted: &[&str]| expect(&ipmitool_as(&daemon, &admin, line)?, wanted);
    let systems = daemon.get("/redfish/v1/Systems")?;
    let system = systems.pointer("/Members/0/@odata.id").and_then(Value::as_str).context("no system")?;
    let shows = |wanted: &[&str]| eventually(|| expect(&daemon.get(system)?.to_string(), wanted));

    eventually(|| run("chassis power on", &[]))?;
    shows(&[r#""PowerState":"On""#])?;
    fails(&daemon, &reader, "chassis power off", "Insufficient privilege")?;
    expect(&ipmitool_as(&daemon, &reader, "chassis status")?, &["System Power : on"])?;
    eventually(|| run("chassis power cycle", &["Cycle"]))?;
    eventually(|| {
        let log = ipmitool_as(&daemon, &admin, "sel elist")?;
        expect(log.rsplit_once("S5/G2: soft-off").context("the host was never off")?.1, &["S0/G0: working"])
    })?;
    run("chassis bootdev pxe options=persistent", &[])?;
    run("chassis bootparam get 5", &["Force PXE", "all future boots"])?;
    run("chassis policy always-on", &[])?;
    run("chassis identify force", &[])?;
    shows(&[r#"Target":"Pxe""#, r#""Continuous""#, r#"Policy":"AlwaysOn""#, r#"IndicatorActive":true"#])?;
    run("chassis identify 1", &[])?;
    shows(&[r#"IndicatorActive":false"#])?;
    run("lan print", &["IP Address : 192.0.2.10", "RMCP+ Cipher Suites : 17"])?;
    run("user list 1", &["admin", "ADMINISTRATOR", "reader"])?;

    run("raw 0x30 4 1", &[])?;
    run("raw 0x30 3", &["01 64"])?;
    let fans = format!("{}/ThermalSubsystem/Fans?$expand=.", system.replace("Systems", "Chassis"));
    eventually(|| expect(&daemon.get(&fans)?.to_string(), &[r#""Reading":100"#]))?;
    run("raw 0x30 1", &["41 53 52 52"])?;
    fails(&daemon, &admin, "raw 0x30 2 0x58", "Invalid data field")?;
    run(&"2OU2N-ARM".bytes().fold("raw 0x30 2".into(), |line: String, byte| format!("{line} {byte}")), &[])?;
    let audited = ["IPMI Power(Cycle)", "IPMI ChassisId", "(hidden)"];
    eventually(|| expect(&daemon.get(AUDIT_LOG)?.to_string(), &audited))?;
    wrong_passwords_lock(&daemon)?;
    let system = system.to_owned();
    drop(daemon);

    let daemon = Daemon::start(bench, &folder, &["arm-node"])?;
    eventually(|| expect(&daemon.get(&system)?.to_string(), &[r#""SKU":"2OU2N-ARM""#]))?;
    expect(&ipmitool_as(&daemon, &admin, "raw 0x30 1")?, &["32 4f 55 32"])?;
    daemon.change(USER, "PATCH", PROTOCOLS, json!({"IPMI": {"ProtocolEnabled": false}}))?;
    eventually(|| expect(&format!("<{}>", tools::run(daemon.client("ss").args(["-Hlun"]))?), &["<>"]))?;
    Ok("off until Redfish turns it on; logins, power, boot options, identify, fan mode and chassis ID".into())
}

fn wrong_passwords_lock(daemon: &Daemon) -> Result<()> {
    let threshold = number(&daemon.get("/redfish/v1/AccountService")?, "/AccountLockoutThreshold")?;
    for _ in 0..threshold as u32 {
        fails(daemon, &["-C", "17", "-U", "reader", "-P", "a-guess"], "mc info", "Unable to establish")?;
    }
    eventually(|| expect(&daemon.get(&format!("{ACCOUNTS}/reader"))?.to_string(), &[r#""Locked":true"#]))
}

/// Gives the logins of an administrator and a reader, and tries those that must fail.
fn accounts(daemon: &Daemon) -> Result<[Vec<&'static str>; 2]> {
    const SECRET: &str = "twenty-bytes-of-ipmi";
    let (own, secret) = (format!("{ACCOUNTS}/{USER}"), |it: &str| json!({"Sideband": {"IPMIPassword": it}}));
    fails(daemon, &ADMIN, "mc info", "Unable to establish")?;
    refused(daemon, "PATCH", &own, json!({"AccountTypes": ["Redfish", "IPMI"]}), "IPMIPassword")?;
    refused(daemon, "PATCH", &own, json!({"Oem": secret(PASSWORD)}), "must differ")?;
    daemon.change(USER, "PATCH", &own, json!({"Oem": secret(SECRET)}))?;
    let reader =
        json!({"UserName": "reader", "Password": PASSWORD, "RoleId": "ReadOnly", "Oem": secret(SECRET)});
    daemon.change(USER, "POST", ACCOUNTS, reader)?;
    for suite in ["0", "3"] {
        fails(daemon, &["-C", suite, "-U", USER, "-P", SECRET], "mc info", "no matching cipher suite")?;
    }
    fails(daemon, &["-U", "", "-P", ""], "mc info", "Unable to establish")?;
    fails(daemon, &["-U", "reader", "-P", SECRET], "mc info", "Set Session Privilege Level")?;
    Ok([vec!["-U", USER, "-P", SECRET], vec!["-U", "reader", "-P", SECRET, "-L", "USER"]])
}
