//! `sideband-bmc` in a process of its own, with `sideband sim` in another, so that only the daemon is measured.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::background::Background;
use crate::programs::Programs;
use crate::tools::{self, PASSWORD};

/// Accelerators on 400 kHz buses, each answering in 2 ms, and no other hardware.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) buses: usize,
    pub(crate) devices_a_bus: usize,
    pub(crate) sensors_a_device: usize,
}

pub(crate) const REFERENCE: Load = Load { buses: 1, devices_a_bus: 8, sensors_a_device: 64 };

pub(crate) struct Rack {
    pub(crate) bmc: Background,
    _sim: Background,
    pub(crate) folder: PathBuf,
    /// Without a path.
    pub(crate) url: String,
    load: Load,
}

impl Load {
    pub(crate) fn devices(self) -> usize {
        self.buses * self.devices_a_bus
    }

    pub(crate) fn scenario(self) -> String {
        format!("[devices]\nanswer_ms = 2\nthermal_sensors = {}\n", self.sensors_a_device)
    }

    /// Makes the board `rack` in `folder`.
    pub(crate) fn write_board(self, tool: &Path, folder: &Path) -> Result<()> {
        tools::run(&mut command(tool, folder, "board new rack --soc ast2600"))?;
        let mut board = String::new();
        for bus in 0..self.buses {
            writeln!(board, "[buses.bus{bus}]\nkernel = 'mctp{bus}'\nbits_per_second = 400000")?;
            for device in 0..self.devices_a_bus {
                let (number, address) = (bus * self.devices_a_bus + device, 0x30 + device);
                writeln!(board, "[slots.OAM_{number}]\nbus = 'bus{bus}'\naddress = {address}")?;
            }
        }
        Ok(fs::write(folder.join("rack/platform.toml"), board)?)
    }
}

pub(crate) fn command(program: &Path, folder: &Path, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(folder).env("SIDEBAND_ADMIN_PASSWORD", PASSWORD);
    command
}

impl Rack {
    /// Returns once every device has been attested and read.
    pub(crate) fn start(programs: &Programs, name: &str, load: Load) -> Result<Self> {
        let folder = tools::scratch_dir(&format!("rack-{name}"))?;
        let (tool, daemon) = (programs.tool()?, programs.daemon()?);
        load.write_board(&tool, &folder)?;
        tools::run(&mut command(&tool, &folder, "board gen rack --out ."))?;
        fs::write(folder.join("scenario.toml"), load.scenario())?;
        fs::write(folder.join("reference.json"), sideband_sim::reference_values()?.to_json())?;
        let links: String = (0..load.buses).map(|bus| format!(" --link bus{bus}=smbus:{bus}.sock")).collect();
        let sim = format!("sim rack --state devices --scenario scenario.toml{links}");
        let mut sim = Background::start(&mut command(&tool, &folder, &sim), folder.join("sim.log"))?;
        sim.printed("Press Ctrl-C")?;
        let bmc = format!(
            "--platform platform.json --state bmc --staging staging --run-dir run --listen 127.0.0.1:0 \
             --trust devices/sim/ca.pem --reference reference.json{links}"
        );
        let mut bmc = Background::start(&mut command(&daemon, &folder, &bmc), folder.join("bmc.log"))?;
        let url = bmc.wait_for("URL", |log| {
            Some(log.split_once("serving ")?.1.split_once("/redfish")?.0.to_owned())
        })?;
        bmc.wait_for("ready devices", |log| {
            (log.matches(": ready").count() >= load.devices()).then_some(())
        })?;
        Ok(Self { bmc, _sim: sim, folder, url, load })
    }

    pub(crate) fn curl(&self, url: &str) -> Command {
        let mut curl = tools::curl(&self.folder.join("bmc/tls/cert.pem"));
        curl.arg(url).current_dir(&self.folder);
        curl
    }

    pub(crate) fn get(&self, path: &str) -> Result<String> {
        tools::run(self.curl(&format!("{}{path}", self.url)).args(["--user", &format!("admin:{PASSWORD}")]))
    }

    /// Opens a session, and returns the header that carries its token.
    pub(crate) fn log_in(&self) -> Result<String> {
        let mut curl = self.curl(&format!("{}/redfish/v1/SessionService/Sessions", self.url));
        let login = json!({"UserName": "admin", "Password": PASSWORD}).to_string();
        let answer = tools::run(curl.args(["--include", "--json", &login]))?;
        Ok(answer.lines().find(|line| line.starts_with("X-Auth-Token")).context("no token")?.to_owned())
    }

    /// The path of all a device's sensors, expanded.
    pub(crate) fn sensors_of(device: usize) -> String {
        format!("/redfish/v1/Chassis/OAM_{device}/Sensors?$expand=.")
    }

    /// The path of the last device's first sensor. Fails unless every sensor of every device has a fresh reading,
    /// since a daemon that has stopped reading would look fast and small.
    pub(crate) fn live_sensor(&self) -> Result<String> {
        let mut first = None;
        for device in 0..self.load.devices() {
            let collection: Value = serde_json::from_str(&self.get(&Self::sensors_of(device))?)?;
            let members = collection.get("Members").and_then(Value::as_array).context("no members")?;
            let live = members.iter().filter(|it| it.get("Reading").is_some_and(Value::is_number)).count();
            ensure!(live == self.load.sensors_a_device, "OAM_{device} has only {live} fresh readings");
            first = members.first().and_then(|it| it.get("@odata.id")?.as_str()).map(String::from);
        }
        first.context("no sensor")
    }
}
