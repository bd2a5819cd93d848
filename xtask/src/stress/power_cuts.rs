//! A power cut at each system call that changes the state folder, from a first start through a day's settings.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::disk::{Contents, Disk, STRACE};
use super::node::{Node, members};
use crate::programs::Programs;
use crate::tools;

const BOARD: &str = "arm-node";
const ACCOUNTS: &str = "AccountService/Accounts";
const SUBSCRIPTIONS: &str = "EventService/Subscriptions";
const PORT: &str = "Managers/BMC/EthernetInterfaces/eth0";

fn changes() -> Vec<(&'static str, &'static str, Value)> {
    // Nothing is sent to it, since it has no certificate to trust.
    let subscriber =
        json!({"Destination": "https://127.0.0.1:1/", "Protocol": "Redfish", "VerifyCertificate": true});
    vec![
        ("PATCH", "Chassis/System", json!({"AssetTag": "first"})),
        (
            "POST",
            ACCOUNTS,
            json!({"UserName": "viewer", "Password": "another-password", "RoleId": "ReadOnly"}),
        ),
        ("PATCH", "Systems/System", json!({"PowerRestorePolicy": "AlwaysOff"})),
        ("PATCH", "SessionService", json!({"SessionTimeout": 900})),
        ("PATCH", PORT, json!({"HostName": "node7"})),
        ("POST", SUBSCRIPTIONS, subscriber),
        ("PATCH", "Chassis/System", json!({"AssetTag": "second"})),
        ("POST", "Systems/System/LogServices/EventLog/Actions/LogService.ClearLog", json!({})),
        ("DELETE", "AccountService/Accounts/viewer", json!({})),
    ]
}

/// All that the changes touch, as a client sees it.
fn settings(node: &Node) -> Result<Value> {
    let property = |path: &str, name: &str| node.get(path).map(|resource| resource.get(name).cloned());
    Ok(json!([
        property("Chassis/System", "AssetTag")?,
        property(ACCOUNTS, "Members")?,
        property("Systems/System", "PowerRestorePolicy")?,
        property("SessionService", "SessionTimeout")?,
        property(PORT, "HostName")?,
        property(SUBSCRIPTIONS, "Members")?,
    ]))
}

pub(super) fn trial(programs: &Programs) -> Result<String> {
    let sideband = &programs.tool()?;
    tools::debian_packages(&["strace"])?;
    let folder = tools::scratch_dir("stress-power-cuts")?.canonicalize()?;
    let (state, trace) = (folder.join("state"), folder.join("trace"));
    fs::create_dir(&state)?;
    let output = format!("--output={}", trace.display());
    let wrapper = Vec::from_iter(STRACE.split_whitespace().chain([output.as_str()]));
    let mut node = Node::start(sideband, &wrapper, BOARD, &state)?;
    node.until("Chassis?$expand=.", |all| members(all, "/Status/State").iter().all(|it| it == "Enabled"))?;
    // The settings after each change, and how long the trace was by the time that it had been answered.
    let mut answered = vec![(0, settings(&node)?)];
    for (method, path, body) in changes() {
        node.send(method, path, &body)?;
        answered.push((fs::read_to_string(&trace)?.lines().count(), settings(&node)?));
    }
    drop(node);

    // An outcome that several cuts share must suit the last of them, which has the most behind it.
    let (mut disk, mut outcomes, mut cuts) = (Disk::new(&state), BTreeMap::new(), 0);
    for (line, text) in fs::read_to_string(&trace)?.lines().enumerate() {
        cuts += usize::from(disk.follow(text).with_context(|| format!("line {line} of the trace"))?);
        let done = answered.iter().rposition(|(length, _)| *length <= line + 1).unwrap_or(0);
        outcomes.extend(disk.outcomes_of_a_cut().into_iter().map(|contents| (contents, done)));
    }
    ensure!(cuts > 4 * answered.len(), "the trace has only {cuts} changes to the state folder");
    for (contents, done) in &outcomes {
        let found = reopen(sideband, &folder, contents)?;
        let is_old_or_new = answered.iter().skip(*done).take(2).any(|(_, settings)| *settings == found);
        ensure!(is_old_or_new, "after {done} changes had been answered, a cut left {found}");
    }
    Ok(format!(
        "{cuts} system calls gave {} different state folders. The daemon started on each, with the settings from \
         before or after the change that was under way",
        outcomes.len()
    ))
}

fn reopen(sideband: &Path, folder: &Path, contents: &Contents) -> Result<Value> {
    let state = tools::scratch_dir("stress-power-cuts/cut")?;
    // The simulated hardware has its own flash.
    std::os::unix::fs::symlink(folder.join("state/sim"), state.join("sim"))?;
    for (name, bytes) in contents {
        state.join(name).parent().map(fs::create_dir_all).transpose()?;
        fs::write(state.join(name), bytes)?;
    }
    settings(&Node::start(sideband, &[], BOARD, &state)?)
}
