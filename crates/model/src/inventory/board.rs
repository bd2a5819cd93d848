//! The board's own hardware, as last seen. What a board lacks, or leaves to another program, is `None` or empty.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Asset, Health, Sensor};
use crate::board::PowerAction;
use crate::network::{NetworkSettings, NetworkStatus};
use crate::platform::{ComponentKind, RestorePolicy};

#[derive(Debug, Clone, Default)]
pub struct Board {
    pub asset: Option<Asset>,
    pub asset_tag: String,
    /// What the EEPROM has.
    pub chassis_id: Option<String>,
    /// In percent. No fan runs slower, whatever its zone asks for.
    pub fan_floor: u8,
    /// In its enclosure, from 0.
    pub position: Option<u8>,
    /// The board's own, then one for each rotor of a fan.
    pub sensors: Arc<[Sensor]>,
    pub components: Vec<ComponentReport>,
    pub fans: Vec<FanReport>,
    pub zones: Vec<ZoneReport>,
    pub host: Option<HostReport>,
    pub is_identifying: Option<bool>,
    /// By the intrusion switch.
    pub is_open: Option<bool>,
    pub network: Option<NetworkReport>,
    pub firmware: Vec<BoardFirmware>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ComponentReport {
    pub name: String,
    pub kind: ComponentKind,
    pub raid_controller: Option<usize>,
    /// `None` while its presence cannot be read.
    pub is_present: Option<bool>,
    pub asset: Option<Asset>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FanReport {
    pub name: String,
    /// IDs in [`Board::sensors`].
    pub rotors: Vec<String>,
    /// In percent. `None` if another node drives it.
    pub duty: Option<u8>,
    pub has_failed: bool,
    /// It belongs to the enclosure.
    pub is_shared: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ZoneReport {
    pub name: String,
    pub fans: Vec<String>,
    pub spare_fans: usize,
    pub failed_fans: usize,
    /// Why it runs at its failsafe duty.
    pub failsafe: Option<String>,
    pub is_shared: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostReport {
    /// By the power-good line. `None` while that cannot be read.
    pub is_on: Option<bool>,
    /// The state that an action is waiting for.
    pub turning_on: Option<bool>,
    pub post_complete: Option<bool>,
    /// Those that the board's wiring allows.
    pub actions: Vec<PowerAction>,
    pub restore: RestorePolicy,
    pub boot: BootOverride,
}

/// Kept for the host's firmware to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct BootOverride {
    pub target: BootTarget,
    pub span: BootSpan,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BootTarget {
    #[default]
    None,
    Network,
    Disk,
    Optical,
    Usb,
    Setup,
    Http,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BootSpan {
    #[default]
    Never,
    /// Until the host's firmware next finishes.
    Once,
    Always,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct NetworkReport {
    pub status: NetworkStatus,
    /// `None` if they are another program's.
    pub settings: Option<NetworkSettings>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct BoardFirmware {
    pub kind: FirmwareKind,
    pub version: Option<String>,
    /// What runs after the BMC's next reset.
    pub pending: Option<String>,
    pub is_updateable: bool,
    /// A write began and did not finish.
    pub is_damaged: bool,
    /// In percent, while it is being written.
    pub progress: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FirmwareKind {
    Bmc,
    Bios,
    PowerIc,
}

impl FirmwareKind {
    pub fn id(self) -> &'static str {
        match self {
            Self::Bmc => "BMC",
            Self::Bios => "BIOS",
            Self::PowerIc => "Power_IC",
        }
    }
}

impl ZoneReport {
    pub fn health(&self) -> Health {
        match &self.failsafe {
            _ if self.failed_fans > self.spare_fans => Health::Critical,
            Some(_) => Health::Warning,
            None => Health::Ok,
        }
    }
}

impl Board {
    pub fn sensor(&self, id: &str) -> Option<&Sensor> {
        self.sensors.iter().find(|sensor| sensor.info.id == id)
    }

    pub fn firmware(&self, kind: FirmwareKind) -> Option<&BoardFirmware> {
        self.firmware.iter().find(|firmware| firmware.kind == kind)
    }

    pub fn is_host_on(&self) -> Option<bool> {
        self.host.as_ref()?.is_on
    }

    /// The worst of its sensors, fans and zones.
    pub fn health(&self, now: Instant) -> Option<Health> {
        let sensors = self.sensors.iter().filter_map(|sensor| sensor.reading(now).health);
        let fans = self.fans.iter().filter(|fan| fan.has_failed).map(|_| Health::Critical);
        sensors.chain(fans).chain(self.zones.iter().map(ZoneReport::health)).max()
    }
}
