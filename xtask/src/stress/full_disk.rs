//! A state folder with no byte left, while the daemon runs and when it starts.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::node::{Node, members};
use crate::programs::Programs;
use crate::tools;

const BOARD: &str = "arm-node";
const CHASSIS: &str = "Chassis/System";
const FANS: &str = "Chassis/System/ThermalSubsystem/Fans?$expand=.";

struct Mount(PathBuf);

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg(&self.0).status();
    }
}

fn fastest(fans: &Value) -> f64 {
    members(fans, "/SpeedPercent/Reading").iter().filter_map(Value::as_f64).fold(0.0, f64::max)
}

/// An overheating card is read, logged and cooled.
fn cools(node: &mut Node) -> Result<String> {
    let all = node
        .until("Chassis?$expand=.", |all| members(all, "/Status/State").iter().all(|it| it == "Enabled"))?;
    let ids = members(&all, "/Id");
    let card = ids.iter().filter_map(Value::as_str).find(|id| *id != "System").unwrap_or_default();
    let calm = fastest(&node.until(FANS, |fans| (1.0..90.0).contains(&fastest(fans)))?);
    node.inject(&format!("fault {card} overheat"))?;
    node.until(&format!("Chassis/{card}"), |it| {
        it.pointer("/Status/HealthRollup").is_some_and(|it| it != "OK")
    })?;
    let hot = fastest(&node.until(FANS, |fans| fastest(fans) > 95.0)?);
    let logged = node.each("Systems/System/LogServices/EventLog/Entries", "/MessageId")?;
    ensure!(
        logged.iter().filter_map(Value::as_str).any(|id| id.contains("AboveUpper")),
        "no overheat is logged"
    );
    node.inject(&format!("clear {card}"))?;
    Ok(format!("an overheat took the fans from {calm:.0}% to {hot:.0}%"))
}

pub(super) fn trial(programs: &Programs) -> Result<String> {
    let sideband = &programs.tool()?;
    let folder = tools::scratch_dir("stress-full-disk")?;
    let state = folder.join("state");
    [&state, &folder.join("sim")].into_iter().try_for_each(fs::create_dir)?;
    tools::run(Command::new("mount").args(["-t", "tmpfs", "-o", "size=1m", "state"]).arg(&state))?;
    let _mount = Mount(state.clone());
    // The simulated hardware has its own flash.
    std::os::unix::fs::symlink(folder.join("sim"), state.join("sim"))?;
    let tag = |node: &Node| node.get(CHASSIS).map(|it| it.get("AssetTag").cloned().unwrap_or_default());

    let mut node = Node::start(sideband, &[], BOARD, &state)?;
    node.send("PATCH", CHASSIS, &json!({"AssetTag": "old"}))?;
    ensure!(fs::write(state.join("filler"), vec![1; 1 << 20]).is_err(), "the disk did not fill");
    let refusal = node.send("PATCH", CHASSIS, &json!({"AssetTag": "new"})).err().map(|it| it.to_string());
    ensure!(refusal.as_ref().is_some_and(|it| it.contains("No space left")), "a change got {refusal:?}");
    ensure!(tag(&node)? == "old", "a refused change shows");
    node.log_in()?;
    let running = cools(&mut node)?;
    drop(node);

    let mut node = Node::start(sideband, &[], BOARD, &state)?;
    ensure!(tag(&node)? == "old", "the old setting is lost");
    let restarted = cools(&mut node)?;
    fs::remove_file(state.join("filler"))?;
    node.send("PATCH", CHASSIS, &json!({"AssetTag": "new"}))?;
    Ok(format!(
        "a change is refused with its cause, and a login works; {running}. Started on the full disk, it has its old \
         settings, and {restarted}. With room again, changes are saved"
    ))
}
