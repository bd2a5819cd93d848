//! What `sideband run --dbus` publishes.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{Bus, NAME, ROOT};
use crate::background::Background;
use crate::interop::Bench;
use crate::tools;

const PASSWORD: &str = "only-on-loopback";
const SKU: &str = "2OU2N-ARM";
const CARD: &str = "SLOT_1";
const TEMPERATURE: &str = "temperature/SLOT_1_GPU_Temp";

type Objects = Map<String, Value>;

pub(crate) fn busctl(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["curl"])?;
    let folder = tools::scratch_dir("dbus-busctl")?;
    let bus = Bus::new(&folder)?;
    let mut run = bench.sideband();
    run.args(["run", "arm-node", "--chassis-id", SKU, "--listen", "127.0.0.1:0", "--state", "state"]);
    run.args(["--dbus", &bus.address]).current_dir(&folder).env("SIDEBAND_ADMIN_PASSWORD", PASSWORD);
    let mut run = Background::start(&mut run, folder.join("run.log"))?;
    // The bus comes second, as it may on a BMC.
    let log = run.printed("Press Ctrl-C")?;
    let url = log.split_whitespace().find(|word| word.starts_with("https://")).context("no URL")?;
    let redfish = |path: &str| get(&folder, &format!("{url}/{path}"));
    let daemon = bus.start()?;
    run.wait_for("reading on D-Bus", |_| bus.has_reading(TEMPERATURE).then_some(()))?;

    for property in ["SystemId", "ChassisId"] {
        let id = bus.get("sideband", "Sideband.Identity", property)?;
        ensure!(id == SKU, "{property} is {id}");
    }
    let mut objects = Objects::new();
    for manager in ["sensors", "inventory", "software", "control"] {
        objects.extend(bus.managed(manager)?);
    }
    // As the mapper does: by introspection, from the root.
    let tree = tools::run(Command::new("busctl").args(["--address", &bus.address, "--list", "tree", NAME]))?;
    let walked = BTreeSet::from_iter(tree.lines());
    let hidden = objects.keys().find(|path| !walked.contains(path.as_str()));
    ensure!(hidden.is_none(), "introspection does not lead to {hidden:?}");

    let sensors = agree_with_redfish(&objects, &redfish)?;
    power_cap(&bus, &objects, &redfish)?;
    signals(bench, &bus)?;
    drop(daemon);
    let _daemon = bus.start()?;
    run.wait_for("reading after the bus's restart", |_| bus.has_reading(TEMPERATURE).then_some(()))?;
    Ok(format!(
        "busctl reads SystemId, walks {} objects, finds a card's {sensors} sensors, firmware and cap by bmcweb's \
         associations and as Redfish has them, sets the cap as root only, sees a change and an alarm, and reads \
         again after the bus restarts",
        objects.len()
    ))
}

fn get(folder: &Path, url: &str) -> Result<Value> {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--fail", "--noproxy", "*", "--cacert", "state/tls/cert.pem"]).current_dir(folder);
    tools::run_json(curl.args(["--user", &format!("admin:{PASSWORD}"), url]))
}

fn property<'a>(objects: &'a Objects, path: &str, interface: &str, name: &str) -> Option<&'a Value> {
    objects.get(path)?.pointer(&format!("/xyz.openbmc_project.{interface}/{name}/data"))
}

/// What the mapper would list at `PATH/NAME`, for associations that are defined at their other end.
fn endpoints<'a>(objects: &'a Objects, path: &str, name: &str) -> Vec<&'a str> {
    let points_here = |from: &&str| {
        let list =
            property(objects, from, "Association.Definitions", "Associations").and_then(Value::as_array);
        list.into_iter()
            .flatten()
            .any(|it| it.get(1).is_some_and(|it| it == name) && it.get(2).is_some_and(|it| it == path))
    };
    objects.keys().map(String::as_str).filter(points_here).collect()
}

fn only<'a>(objects: &'a Objects, path: &str, name: &str) -> Result<&'a str> {
    match endpoints(objects, path, name).as_slice() {
        [one] => Ok(one),
        found => anyhow::bail!("bmcweb needs one endpoint at {path}/{name}, and there are {found:?}"),
    }
}

fn card(objects: &Objects) -> Result<&str> {
    objects.keys().map(String::as_str).find(|path| path.ends_with(&format!("/{CARD}"))).context("no card")
}

fn agree_with_redfish(objects: &Objects, redfish: &impl Fn(&str) -> Result<Value>) -> Result<usize> {
    let chassis = card(objects)?;
    let serial = property(objects, chassis, "Inventory.Decorator.Asset", "SerialNumber");
    let theirs = redfish(&format!("Chassis/{CARD}"))?;
    ensure!(serial.is_some() && serial == theirs.get("SerialNumber"), "the serial number is {serial:?}");
    let firmware = only(objects, only(objects, chassis, "containing")?, "ran_on")?;
    let theirs = redfish(&firmware.replace(&format!("{ROOT}/software"), "UpdateService/FirmwareInventory"))?;
    let version = property(objects, firmware, "Software.Version", "Version");
    ensure!(version.is_some() && version == theirs.get("Version"), "the firmware is {version:?}");

    let all = redfish(&format!("Chassis/{CARD}/Sensors?$expand=."))?;
    let with_unit = all.get("Members").and_then(Value::as_array).into_iter().flatten();
    let with_unit =
        Vec::from_iter(with_unit.filter(|it| it.get("ReadingUnits").is_some_and(Value::is_string)));
    let paths = endpoints(objects, chassis, "all_sensors");
    ensure!(
        paths.len() == with_unit.len(),
        "D-Bus has {} sensors, and Redfish {}",
        paths.len(),
        with_unit.len()
    );
    for sensor in with_unit {
        let id = sensor.get("Id").and_then(Value::as_str).context("a sensor has no ID")?;
        let path =
            paths.iter().find(|path| path.ends_with(&format!("/{CARD}_{id}"))).context(id.to_owned())?;
        for (level, theirs) in [("Warning", "Caution"), ("Critical", "Critical"), ("HardShutdown", "Fatal")] {
            for (side, their_side) in [("High", "Upper"), ("Low", "Lower")] {
                let ours =
                    property(objects, path, &format!("Sensor.Threshold.{level}"), &format!("{level}{side}"));
                let theirs = sensor.pointer(&format!("/Thresholds/{their_side}{theirs}/Reading"));
                let [ours, theirs] = [ours, theirs].map(|it| it.and_then(Value::as_f64));
                let apart = ours.zip(theirs).map_or(0.0, |(ours, theirs)| (ours - theirs).abs());
                ensure!(
                    ours.is_some() == theirs.is_some() && apart < 1e-6,
                    "{id}: {ours:?} is not {theirs:?}"
                );
            }
        }
    }
    Ok(paths.len())
}

fn power_cap(bus: &Bus, objects: &Objects, redfish: &impl Fn(&str) -> Result<Value>) -> Result<()> {
    let cap = only(objects, card(objects)?, "controlled_by")?;
    let least = property(objects, cap, "Control.Power.Cap", "MinPowerCapValue").and_then(Value::as_u64);
    let watts = least.context("the cap has no minimum")? + 7;
    let set = |name, kind, value: &str| {
        bus.busctl(&["set-property", NAME, cap, "xyz.openbmc_project.Control.Power.Cap", name, kind, value])
    };
    let as_root = set("PowerCap", "u", &watts.to_string());
    let as_nobody = |busctl: &Command| {
        let mut command = Command::new("setpriv");
        command.args(["--reuid=65534", "--regid=65534", "--clear-groups", "busctl"]).args(busctl.get_args());
        command
    };
    tools::run(&mut as_nobody(&bus.busctl(&["introspect", NAME, cap])))?;
    let refused = [
        (as_nobody(&as_root), "denied"),
        (set("PowerCap", "u", "1"), "outside the device's limits"),
        (set("PowerCap", "s", "many"), "has the type u"),
        (set("MaxPowerCapValue", "u", "1"), "cannot be set"),
    ];
    for (mut command, cause) in refused {
        let error = String::from_utf8(tools::capture(&mut command)?.stderr)?;
        ensure!(error.contains(cause), "{command:?} gave {error:?}");
    }
    tools::run(&mut { as_root })?;
    let ours =
        bus.get(cap.trim_start_matches(ROOT).trim_start_matches('/'), "Control.Power.Cap", "PowerCap")?;
    let metrics = redfish(&format!("Chassis/{CARD}/EnvironmentMetrics"))?;
    let theirs = metrics.pointer("/PowerLimitWatts/SetPoint").and_then(Value::as_f64);
    ensure!(
        ours == watts && theirs == ours.as_f64(),
        "a cap of {watts} reads as {ours}, and {theirs:?} in Redfish"
    );
    Ok(())
}

fn signals(bench: &Bench, bus: &Bus) -> Result<()> {
    let path = format!("{ROOT}/sensors/{TEMPERATURE}");
    let mut monitor = Command::new("busctl");
    monitor.args(["--address", &bus.address, "--match", &format!("type='signal',path='{path}'"), "monitor"]);
    let mut monitor = Background::start(&mut monitor, bus.folder.join("monitor.log"))?;
    monitor.printed("Monitoring")?;
    let inject = ["inject", "--state", "state", "fault", CARD, "overheat"];
    tools::run(bench.sideband().args(inject).current_dir(&bus.folder))?;
    for heard in
        ["Member=PropertiesChanged", "\"Value\"", "\"WarningAlarmHigh\"", "Member=WarningHighAlarmAsserted"]
    {
        monitor.printed(heard)?;
    }
    Ok(())
}
