//! D-Bus, as systemd's `busctl` sees it on a `dbus-daemon` of our own.

pub(super) mod guest;
pub(super) mod view;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::{Map, Value};

use crate::background::Background;
use crate::tools;

const NAME: &str = "xyz.openbmc_project.Sideband";
const ROOT: &str = "/xyz/openbmc_project";
const POLICY: &str = "boards/meta-common/recipes-bmc/sideband-bmc/files/xyz.openbmc_project.Sideband.conf";

/// A system bus's defaults, less its socket and services. Root may do what the stand-ins need.
const CONFIGURATION: &str = r#"<busconfig>
  <listen>@ADDRESS@</listen>
  <auth>EXTERNAL</auth>
  <policy context="default">
    <allow user="*"/>
    <deny own="*"/>
    <deny send_type="method_call"/>
    <allow send_type="signal"/>
    <allow send_requested_reply="true" send_type="method_return"/>
    <allow send_requested_reply="true" send_type="error"/>
    <allow receive_type="*"/>
    <allow send_destination="org.freedesktop.DBus"/>
  </policy>
  <policy user="root">
    <allow own="au.com.codeconstruct.MCTP1"/>
    <allow own="xyz.openbmc_project.State.Chassis0"/>
    <allow send_destination="au.com.codeconstruct.MCTP1"/>
  </policy>
  <include>@POLICY@</include>
</busconfig>"#;

struct Bus {
    address: String,
    folder: PathBuf,
}

impl Bus {
    fn new(folder: &Path) -> Result<Self> {
        tools::debian_packages(&["dbus-daemon", "systemd", "util-linux"])?;
        // Abstract, since a path may have only 107 bytes, and a user other than root must reach it.
        let suite = folder.file_name().unwrap_or_default().display();
        let address = format!("unix:abstract=sideband-{suite}-{}", std::process::id());
        let policy = tools::workspace_root().join(POLICY).display().to_string();
        let text = CONFIGURATION.replace("@ADDRESS@", &address).replace("@POLICY@", &policy);
        std::fs::write(folder.join("bus.conf"), text)?;
        Ok(Self { address, folder: folder.into() })
    }

    fn start(&self) -> Result<Background> {
        let mut command = Command::new("dbus-daemon");
        command
            .args(["--nofork", "--nosyslog", "--print-address", "--config-file"])
            .arg(self.folder.join("bus.conf"));
        let mut daemon = Background::start(&mut command, self.folder.join("bus.log"))?;
        daemon.printed("guid=")?;
        Ok(daemon)
    }

    fn busctl(&self, args: &[&str]) -> Command {
        let mut command = Command::new("busctl");
        command.args(["--address", &self.address, "--json=short", "--no-pager", "--"]).args(args);
        command
    }

    /// `path` and `interface` are what follows OpenBMC's prefix.
    fn get(&self, path: &str, interface: &str, property: &str) -> Result<Value> {
        let (path, interface) = (format!("{ROOT}/{path}"), format!("xyz.openbmc_project.{interface}"));
        let reply = tools::run_json(&mut self.busctl(&["get-property", NAME, &path, &interface, property]))?;
        reply.get("data").cloned().context("busctl printed no data")
    }

    fn managed(&self, manager: &str) -> Result<Map<String, Value>> {
        let path = format!("{ROOT}/{manager}");
        let call = ["call", NAME, &path, "org.freedesktop.DBus.ObjectManager", "GetManagedObjects"];
        let reply = tools::run_json(&mut self.busctl(&call))?;
        reply.pointer("/data/0").and_then(Value::as_object).cloned().context("busctl printed no objects")
    }

    fn has_reading(&self, sensor: &str) -> bool {
        self.get(&format!("sensors/{sensor}"), "Sensor.Value", "Value").is_ok_and(|value| value.is_number())
    }
}
