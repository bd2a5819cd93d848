//! `sideband-bmc --guest` on simulated devices, beside a stand-in for `mctpd`.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bus;
use crate::background::Background;
use crate::interop::Bench;
use crate::tools;

const MCTPD: &str = "au.com.codeconstruct.MCTP1";
const MCTPD_ROOT: &str = "/au/com/codeconstruct/mctp1";

pub(crate) fn follows_mctpd(bench: &Bench) -> Result<String> {
    let python = tools::python_packages("jeepney", &["jeepney==0.9.0"])?.join("python");
    let folder = tools::scratch_dir("dbus-guest")?;
    let start =
        |command: &mut Command, log| Background::start(command.current_dir(&folder), folder.join(log));
    let sideband = |args: &[&str]| tools::run(bench.sideband().args(args).current_dir(&folder));
    sideband(&["board", "gen", "ubb8", "--out", "."])?;
    // OAM_0 is found by its address, and OAM_1 by an EID that the board gives.
    let mut platform: Value = tools::read_json(&folder.join("platform.json"))?;
    *platform.pointer_mut("/default_sku/slots/1/attachment/static_eid").context("no second slot")? =
        41.into();
    std::fs::write(folder.join("platform.json"), platform.to_string())?;

    let bus = Bus::new(&folder)?;
    let _daemon = bus.start()?;
    let mut sim =
        start(bench.sideband().args(["sim", "--state", "devices", "--link", "smbus:bus.sock"]), "sim.log")?;
    sim.printed("Press Ctrl-C")?;
    let script = tools::workspace_root().join("xtask/peers/mctpd_stand_in.py");
    let mut mctpd = start(Command::new(&python).arg(&script).args([&bus.address, "bus.sock"]), "mctpd.log")?;
    mctpd.printed("ready")?;
    let mut bmc = Command::new(bench.programs.join("sideband-bmc"));
    bmc.args(["--guest", "--dbus", &bus.address, "--platform", "platform.json", "--listen", "127.0.0.1:0"]);
    bmc.args(["--state", "bmc", "--staging", "staging", "--run-dir", "run", "--trust", "devices/sim/ca.pem"]);
    let mut bmc = start(bmc.args(["--link", "smbus:bus.sock"]), "bmc.log")?;

    let sensor = |slot| format!("temperature/OAM_{slot}_GPU_Temp");
    let mut until = |what: &str, slot: u8, is_read: bool| {
        bmc.wait_for(what, |_| (bus.has_reading(&sensor(slot)) == is_read).then_some(()))
    };
    let endpoint = |eid| format!("{MCTPD_ROOT}/networks/1/endpoints/{eid}");
    let call = |path: &str, interface: &str, rest: &[&str]| {
        tools::run(
            bus.busctl(&["call", MCTPD, path, &format!("au.com.codeconstruct.MCTP.{interface}")]).args(rest),
        )
    };
    let set_up = |address| {
        call(
            &format!("{MCTPD_ROOT}/interfaces/mctpi2c1"),
            "BusOwner1",
            &["SetupEndpoint", "ay", "1", address],
        )
    };
    until("reading from the endpoint that was there first", 0, true)?;
    ensure!(!bus.has_reading(&sensor(1)), "an endpoint was used before it was added");
    for (slot, address, eid) in [(1, "0x31", 41), (0, "0x30", 40)] {
        set_up(address)?;
        until("reading from the added endpoint", slot, true)?;
        call(&endpoint(eid), "Endpoint1", &["Remove"])?;
        until("end of readings from the removed endpoint", slot, false)?;
        set_up(address)?;
        until("reading from the endpoint that was added again", slot, true)?;
    }
    drop(mctpd);
    let mut mctpd = start(Command::new(python).arg(script).arg(&bus.address), "mctpd-again.log")?;
    until("end of readings from an endpoint that the restarted mctpd lacks", 1, false)?;
    ensure!(bus.has_reading(&sensor(0)), "mctpd's restart disturbed an endpoint that it still lists");
    // OAM_2 has an EID and answers, but is not listed.
    let strays = bus.managed("sensors")?;
    let stray = strays.keys().find(|path| !path.contains("/OAM_0_") && !path.contains("/OAM_1_"));
    ensure!(stray.is_none(), "a guest published {stray:?}");

    sideband(&["inject", "--state", "devices", "fault", "OAM_0", "silent"])?;
    mctpd.printed(&format!("recovering {}", endpoint(40)))?;
    let is_functional =
        || bus.get(&format!("sensors/{}", sensor(0)), "State.Decorator.OperationalStatus", "Functional");
    ensure!(is_functional()? == false, "a silent device's sensor is functional");
    let chassis = ["xyz.openbmc_project.State.Chassis0", "/xyz/openbmc_project/state/chassis0"];
    let off = [
        "xyz.openbmc_project.State.Chassis",
        "CurrentPowerState",
        "s",
        "xyz.openbmc_project.State.Chassis.PowerState.Off",
    ];
    tools::run(bus.busctl(&["set-property"]).args(chassis).args(off))?;
    bmc.wait_for("end of the fault with the chassis off", |_| is_functional().ok().filter(|it| *it == true))?;
    Ok("a guest follows endpoints as a stand-in for mctpd adds and removes them and restarts, leaves an unlisted one alone, asks \
        for a silent one's recovery, and follows the chassis's power"
        .into())
}
