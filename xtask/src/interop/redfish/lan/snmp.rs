//! Net-SNMP's clients and its trap receiver.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::super::daemon::{Daemon, PASSWORD, USER};
use super::*;
use crate::background::Background;
use crate::interop::Bench;
use crate::tools;

const SUBSCRIPTIONS: &str = "/redfish/v1/EventService/Subscriptions";
const LOCATION: &str = "1.3.6.1.2.1.1.6.0";
const ENGINE: &str = "1.3.6.1.6.3.10.2.1.1.0 1.3.6.1.6.3.10.2.1.2.0";
const RUN: [&str; 2] = ["--snmp", "127.0.0.1:161"];

struct Client<'a> {
    daemon: &'a Daemon,
    folder: &'a Path,
}

fn v3(user: &str, authentication: &str, privacy: &str) -> String {
    format!("-v3 -l authPriv -u {user} -a SHA-256 -A {authentication} -x AES -X {privacy}")
}

impl Client<'_> {
    fn run_as(&self, login: &str, program: &str, rest: &str) -> Result<String> {
        let mut command = self.daemon.client(program);
        command.env("SNMP_PERSISTENT_DIR", self.folder).env("MIBS", "").args(["-Onqt", "-t", "1", "-r", "1"]);
        tools::run(command.args(login.split(' ')).arg("127.0.0.1").args(rest.split(' ')))
    }

    fn run(&self, program: &str, rest: &str) -> Result<String> {
        self.run_as(&v3(USER, PASSWORD, PASSWORD), program, rest)
    }

    fn fails(&self, login: &str, program: &str, rest: &str, cause: &str) -> Result<()> {
        let error =
            self.run_as(login, program, rest).err().with_context(|| format!("{login} {rest} worked"))?;
        expect(&error.to_string(), &[cause])
    }

    /// By index.
    fn column(&self, program: &str, oid: &str) -> Result<BTreeMap<String, String>> {
        let cell = |line: &str| {
            let (name, value) = line.split_once(' ')?;
            Some((name.rsplit('.').next()?.to_owned(), value.trim_matches('"').to_owned()))
        };
        Ok(self.run(program, oid)?.lines().filter_map(cell).collect())
    }
}

pub(crate) fn agent(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["snmp", "snmptrapd"])?;
    let folder = tools::scratch_dir("snmp")?;
    let daemon = Daemon::start(bench, &folder, &RUN)?;
    let client = Client { daemon: &daemon, folder: &folder };
    let compared = eventually(|| compare_sensors(&client))?;
    let everything = client.run("snmpbulkwalk", "-Cr50 1.3.6.1")?;
    let chassis = daemon.get("/redfish/v1/Chassis/OAM_3")?;
    expect(
        &everything,
        &["\"Sideband ", chassis.get("SerialNumber").and_then(Value::as_str).context("no serial")?],
    )?;
    access(&client)?;
    under_flood(&daemon, 161, || keeps_reading(&daemon))?;
    eventually(|| {
        let counted = client.run("snmpget", "1.3.6.1.2.1.11.6.0")?;
        counted
            .trim()
            .ends_with(" 0")
            .then_some(())
            .map_or(Ok(()), |()| anyhow::bail!("no noise was counted"))
    })?;
    traps(bench, &client)?;

    let (engine, names) =
        (client.run("snmpget", ENGINE)?, client.column("snmpbulkwalk", "1.3.6.1.2.1.47.1.1.1.1.7")?);
    drop(daemon);
    let daemon = Daemon::start(bench, &folder, &RUN)?;
    let client = Client { daemon: &daemon, folder: &folder };
    let restarted = engine.trim().strip_suffix('1').context("it is not the first start")?.to_owned() + "2";
    eventually(|| {
        ensure!(client.run("snmpget", ENGINE)?.trim() == restarted, "the engine is not {restarted}");
        ensure!(
            client.column("snmpbulkwalk", "1.3.6.1.2.1.47.1.1.1.1.7")? == names,
            "the indices have changed"
        );
        expect(&client.run("snmpget", LOCATION)?, &["rack-7"])
    })?;
    Ok(format!(
        "{} objects; {compared} sensors agree with Redfish; access, traps and a restart",
        everything.lines().count()
    ))
}

fn compare_sensors(client: &Client) -> Result<usize> {
    let before = redfish_sensors(client.daemon)?;
    let values = client.column("snmpwalk", "1.3.6.1.2.1.99.1.1.1.4")?;
    let after = redfish_sensors(client.daemon)?;
    let names = client.column("snmpbulkwalk", "1.3.6.1.2.1.47.1.1.1.1.7")?;
    let scales = client.column("snmpbulkwalk", "1.3.6.1.2.1.99.1.1.1.2")?;
    let decimals = client.column("snmpbulkwalk", "1.3.6.1.2.1.99.1.1.1.3")?;
    for ((name, early), late) in before.iter().zip(after.values()) {
        let (index, _) =
            names.iter().find(|(_, it)| *it == name).with_context(|| format!("no entity {name}"))?;
        let cell = |column: &BTreeMap<String, String>| {
            column.get(index).and_then(|it| it.parse::<i32>().ok()).context("no cell")
        };
        let step = 10f64.powi(3 * (cell(&scales)? - 9) - cell(&decimals)?);
        let (value, ends) =
            (f64::from(cell(&values)?) * step, [number(early, "/Reading")?, number(late, "/Reading")?]);
        ensure!(is_between(value, ends, step), "{name}: {value}, not {ends:?}");
    }
    Ok(before.len())
}

fn access(client: &Client) -> Result<()> {
    let (daemon, set) = (client.daemon, format!("{LOCATION} s rack-7"));
    client.fails(&v3(USER, "a-wrong-password", PASSWORD), "snmpget", LOCATION, "Authentication failure")?;
    client.fails(&v3("nobody", PASSWORD, PASSWORD), "snmpget", LOCATION, "Unknown user name")?;
    for weak in [format!("-l authNoPriv -a SHA-256 -A {PASSWORD}"), "-l noAuthNoPriv".into()] {
        client.fails(&format!("-v3 -u {USER} {weak}"), "snmpget", LOCATION, "authorizationError")?;
    }
    expect(&client.run("snmpget", "1.3.6.1.6.3.15.1.1.5.0")?, &["5.0 1"])?;
    client.run("snmpset", &set)?;

    let keys = json!({"AuthenticationKey": "first-phrase", "EncryptionKey": "Passphrase:second-phrase"});
    let account = json!({"UserName": "nms", "Password": PASSWORD, "RoleId": "ReadOnly", "SNMP": keys});
    daemon.change(USER, "POST", ACCOUNTS, account)?;
    let reader = v3("nms", "first-phrase", "second-phrase");
    eventually(|| expect(&client.run_as(&reader, "snmpget", LOCATION)?, &["rack-7"]))?;
    client.fails(&reader, "snmpset", &set, "noAccess")?;
    daemon.change(USER, "PATCH", &format!("{ACCOUNTS}/nms"), json!({"AccountTypes": ["Redfish"]}))?;
    eventually(|| client.fails(&reader, "snmpget", LOCATION, "Unknown user name"))?;

    let community = "-v2c -c for-reading";
    let strings = json!([{"CommunityString": "for-reading", "AccessMode": "Limited"}]);
    daemon.change(USER, "PATCH", PROTOCOLS, json!({"SNMP": {"CommunityStrings": strings}}))?;
    client.fails(community, "snmpget", LOCATION, "Timeout")?;
    daemon.change(USER, "PATCH", PROTOCOLS, json!({"SNMP": {"EnableSNMPv2c": true}}))?;
    eventually(|| expect(&client.run_as(community, "snmpget", LOCATION)?, &["rack-7"]))?;
    client.fails(community, "snmpset", &set, "Error in packet")?;
    let shown = json!([daemon.get(AUDIT_LOG)?, daemon.get(PROTOCOLS)?]).to_string();
    ensure!(!shown.contains("-phrase") && !shown.contains("for-reading"), "a secret is shown: {shown}");
    expect(&shown, &["SNMP set sysLocation"])
}

fn traps(bench: &Bench, Client { daemon, folder }: &Client) -> Result<()> {
    let protocols = daemon.get(PROTOCOLS)?;
    let part = |name| {
        protocols.pointer(&format!("/SNMP/EngineId/{name}")).and_then(Value::as_str).context("no engine ID")
    };
    let engine = [part("PrivateEnterpriseId")?, part("ArchitectureId")?].concat().replace(' ', "");
    let settings = folder.join("receiver.conf");
    let user = format!("createUser -e 0x{engine} {USER} SHA-256 {PASSWORD} AES {PASSWORD}");
    fs::write(&settings, format!("{user}\nauthUser log {USER} priv\nauthCommunity log for-traps\n"))?;
    let mut command = daemon.client("/usr/sbin/snmptrapd");
    command
        .env("SNMP_PERSISTENT_DIR", folder)
        .env("MIBS", "")
        .args(["-f", "-n", "-Lo", "-On", "-F", "%P %v\\n", "-C", "-c"]);
    let mut receiver =
        Background::start(command.arg(settings).arg("udp:127.0.0.1:162"), folder.join("traps.log"))?;
    receiver.printed("NET-SNMP version")?;

    refused(
        daemon,
        "POST",
        SUBSCRIPTIONS,
        json!({"Destination": "snmp://nms@127.0.0.1", "Protocol": "SNMPv3"}),
        "SNMP keys",
    )?;
    for target in [
        json!({"Destination": "snmp://admin@127.0.0.1", "Protocol": "SNMPv3", "SubscriptionType": "SNMPTrap"}),
        json!({"Destination": "snmp://127.0.0.1:162", "Protocol": "SNMPv2c", "SNMP": {"TrapCommunity": "for-traps"}}),
    ] {
        daemon.change(USER, "POST", SUBSCRIPTIONS, target)?;
    }
    daemon.inject(bench, &["fault", "OAM_2", "overheat"])?;
    for sender in ["user admin", "community for-traps"] {
        let wanted = [sender, "OID: .1.3.6.1.4.1.32473.7342.0.3", "AboveUpperCritical", "\"OAM_2/GPU_Temp\""];
        receiver.wait_for("trap of the overheat", |log| {
            log.lines().find_map(|line| expect(line, &wanted).ok())
        })?;
    }
    daemon.change(USER, "DELETE", &format!("{SUBSCRIPTIONS}/snmp2"), json!({}))?;
    expect(&daemon.get(SUBSCRIPTIONS)?.to_string(), &["snmp1", r#"count":1"#])
}
