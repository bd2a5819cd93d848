//! What an upload costs the daemon in memory, beside a small one in the same process.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::background::Background;
use crate::tools;

const PASSWORD: &str = "only-on-loopback";

fn kibibytes(process: u32, field: &str) -> Result<i64> {
    let status = fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_matches(|c: char| !c.is_ascii_digit()).parse()?)
}

pub(super) fn memory(programs: &Path) -> Result<()> {
    tools::debian_packages(&["curl"])?;
    let folder = tools::scratch_dir("bench-upload")?;
    let program = |name: &str, arguments: &str| {
        let mut command = Command::new(programs.join(name));
        command.args(arguments.split(' ')).current_dir(&folder).env("SIDEBAND_ADMIN_PASSWORD", PASSWORD);
        command
    };
    tools::run(&mut program("sideband", "board gen ubb8 --out ."))?;
    let mut sim = Background::start(
        &mut program("sideband", "sim --state devices --link smbus:bus.sock"),
        folder.join("sim.log"),
    )?;
    sim.printed("Press Ctrl-C")?;
    let arguments = "--platform platform.json --state bmc --staging staging --listen 127.0.0.1:0 --link smbus=smbus:bus.sock";
    let mut bmc = Background::start(&mut program("sideband-bmc", arguments), folder.join("bmc.log"))?;
    let url =
        bmc.wait_for("URL", |log| Some(log.split_once("serving ")?.1.split_once('\n')?.0.to_owned()))?;
    let curl = |path: &str, more: &[&str]| {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail-with-body", "--noproxy", "*", "--cacert", "bmc/tls/cert.pem"])
            .current_dir(&folder);
        tools::run_json(
            curl.args(["--user", &format!("admin:{PASSWORD}"), &format!("{url}/{path}")]).args(more),
        )
    };
    let has = |path: &str, pointer: &str, holds: fn(&Value) -> bool| {
        curl(path, &[]).ok()?.pointer(pointer).filter(|it| holds(it)).map(drop)
    };
    bmc.wait_for("the devices", |_| has("UpdateService", "/Status/State", |state| state == "Enabled"))?;

    println!(
        "peak resident memory over the level before, from a multipart upload to disk until the devices take it"
    );
    println!("{:>10}  {:>9}  {:>9}  {:>7}   the budget is 4096 KiB", "package", "before", "rise", "upload");
    // Three kinds of device take an image each.
    for size in ["342KiB", "68267KiB"] {
        tools::run(&mut program(
            "sideband",
            &format!("pkg sample --version 2 --revision 1 --size {size} --out package"),
        ))?;
        // This sets the peak to the present level.
        fs::write(format!("/proc/{}/clear_refs", bmc.id()), "5")?;
        let (before, start) = (kibibytes(bmc.id(), "VmRSS")?, Instant::now());
        let task = curl("UpdateService/update-multipart", &["--form", "UpdateFile=@package"])?;
        let (seconds, id) =
            (start.elapsed().as_secs_f64(), task.get("Id").and_then(Value::as_str).context("no task")?);
        let task = format!("TaskService/Tasks/{id}");
        bmc.wait_for("a transfer", |_| {
            has(&task, "/Messages/1/MessageId", |id| id == "Update.1.3.TransferringToComponent")
        })?;
        let (rise, mebibytes) =
            (kibibytes(bmc.id(), "VmHWM")? - before, fs::metadata(folder.join("package"))?.len() >> 20);
        println!("{mebibytes:6} MiB  {before:5} KiB  {rise:5} KiB  {seconds:5.1} s");
        curl(&format!("TaskService/TaskMonitors/{id}"), &["--request", "DELETE"])?;
        bmc.wait_for("its end", |_| has(&task, "/TaskState", |state| state != "Running"))?;
    }
    Ok(fs::remove_file(folder.join("package"))?)
}
