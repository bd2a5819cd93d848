//! What the suites that judge the hardware's resources share: their Python packages, and a board that has settled.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::daemon::Daemon;
use crate::interop::Bench;
use crate::tools;

const INTEGRITY: &str = "/redfish/v1/ComponentIntegrity?$expand=.";
const VERIFICATION: &str = "/SPDM/IdentityAuthentication/ResponderAuthentication/VerificationStatus";
const CHASSIS: &str = "/redfish/v1/Chassis?$expand=.";

pub(super) struct Board {
    name: &'static str,
    system: &'static str,
    pub(super) devices: usize,
}

pub(super) const UBB8: Board = Board { name: "ubb8", system: "UBB", devices: 12 };
pub(super) const ARM_NODE: Board = Board { name: "arm-node", system: "System", devices: 2 };

/// The folder of their programs.
pub(super) fn python() -> Result<PathBuf> {
    let packages = [
        "cryptography==51.0.1",
        "redfish_interop_validator==3.0.4",
        "redfish_service_validator==3.1.8",
        "redfish_utilities==3.5.2",
        "sushy==5.14.0",
    ];
    tools::python_packages("redfish-hardware", &packages)
}

/// A program of ours that drives an outside library.
pub(super) fn peer(name: &str) -> PathBuf {
    tools::workspace_root().join("xtask/peers").join(name)
}

pub(super) fn members(collection: &Value) -> impl Iterator<Item = &Value> {
    collection.get("Members").and_then(Value::as_array).into_iter().flatten()
}

fn count(collection: &Value, pointer: &str, wanted: &str) -> usize {
    members(collection).filter(|member| member.pointer(pointer).is_some_and(|found| found == wanted)).count()
}

impl Board {
    /// Returns once every device is attested and has told all of itself.
    pub(super) fn start(&self, bench: &Bench, folder: &Path) -> Result<Daemon> {
        let mut daemon = Daemon::start(bench, folder, &[self.name])?;
        daemon.wait_for_verdicts("Success", self.devices)?;
        daemon.wait_for_chassis("Enabled", self.devices + 1)?;
        // These are the last that a device is asked for.
        let has_speeds = |memory: &Value| {
            let is_the_hosts = memory.get("AllowedSpeedsMHz").is_none();
            is_the_hosts || memory.pointer("/AllowedSpeedsMHz/1").is_some()
        };
        let memory = format!("/redfish/v1/Systems/{}/Memory?$expand=.", self.system);
        daemon.wait_for("the memory's speeds", &memory, |all| members(all).all(has_speeds))?;
        Ok(daemon)
    }
}

impl Daemon {
    pub(super) fn wait_for_verdicts(&mut self, verdict: &str, devices: usize) -> Result<()> {
        let what = format!("{devices} attestations that end in {verdict}");
        self.wait_for(&what, INTEGRITY, |all| count(all, VERIFICATION, verdict) == devices)
    }

    pub(super) fn wait_for_chassis(&mut self, state: &str, chassis: usize) -> Result<()> {
        let what = format!("{chassis} chassis that are {state}");
        self.wait_for(&what, CHASSIS, |all| count(all, "/Status/State", state) == chassis)
    }
}
