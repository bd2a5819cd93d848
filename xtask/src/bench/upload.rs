//! What an upload costs the daemon in memory, beside a small one in the same process.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Args;
use super::table::{MEBIBYTES, Row};
use crate::background::Background;
use crate::process::{forget_peak, mebibytes};
use crate::rack;
use crate::tools::{self, PASSWORD};

pub(super) fn memory(args: &Args) -> Result<Vec<Row>> {
    let folder = tools::scratch_dir("bench-upload")?;
    let (tool, daemon) = (args.programs.tool()?, args.programs.daemon()?);
    let program = |program: &Path, arguments: &str| rack::command(program, &folder, arguments);
    tools::run(&mut program(&tool, "board gen ubb8 --out ."))?;
    let mut sim = Background::start(
        &mut program(&tool, "sim --state devices --link smbus:bus.sock"),
        folder.join("sim.log"),
    )?;
    sim.printed("Press Ctrl-C")?;
    let arguments = "--platform platform.json --state bmc --staging staging --listen 127.0.0.1:0 --link smbus=smbus:bus.sock";
    let mut bmc = Background::start(&mut program(&daemon, arguments), folder.join("bmc.log"))?;
    let url =
        bmc.wait_for("URL", |log| Some(log.split_once("serving ")?.1.split_once('\n')?.0.to_owned()))?;
    let curl = |path: &str, more: &[&str]| {
        let mut curl = tools::curl(&folder.join("bmc/tls/cert.pem"));
        curl.current_dir(&folder);
        tools::run_json(
            curl.args(["--user", &format!("admin:{PASSWORD}"), &format!("{url}/{path}")]).args(more),
        )
    };
    let has = |path: &str, pointer: &str, holds: fn(&Value) -> bool| {
        curl(path, &[]).ok()?.pointer(pointer).filter(|it| holds(it)).map(drop)
    };
    bmc.wait_for("the devices", |_| has("UpdateService", "/Status/State", |state| state == "Enabled"))?;

    let mut rows = Vec::new();
    // Three kinds of device take an image each.
    for size in ["342KiB", "68267KiB"] {
        tools::run(&mut program(
            &tool,
            &format!("pkg sample --version 2 --revision 1 --size {size} --out package"),
        ))?;
        forget_peak(bmc.id())?;
        let before = mebibytes(bmc.id(), "VmRSS")?;
        let task = curl("UpdateService/update-multipart", &["--form", "UpdateFile=@package"])?;
        let id = task.get("Id").and_then(Value::as_str).context("no task")?;
        let task = format!("TaskService/Tasks/{id}");
        bmc.wait_for("a transfer", |_| {
            has(&task, "/Messages/1/MessageId", |id| id == "Update.1.3.TransferringToComponent")
        })?;
        let size = fs::metadata(folder.join("package"))?.len() >> 20;
        let work = format!("Rise of the peak resident memory for an upload of {size} MiB");
        rows.push(Row::new(work, mebibytes(bmc.id(), "VmHWM")? - before, MEBIBYTES).at_most(4.0));
        curl(&format!("TaskService/TaskMonitors/{id}"), &["--request", "DELETE"])?;
        bmc.wait_for("its end", |_| has(&task, "/TaskState", |state| state != "Running"))?;
    }
    fs::remove_file(folder.join("package"))?;
    Ok(rows)
}
