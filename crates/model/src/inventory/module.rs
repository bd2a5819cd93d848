//! One slot and the accelerator in it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{Attestation, AttestationStatus, Firmware, LogFile, Sensor, Telemetry};
use crate::platform::Slot;

#[derive(Debug, Clone)]
pub struct Module {
    pub slot: Slot,
    pub state: ModuleState,
    /// Why the module is not ready, for people.
    pub cause: Option<String>,
    /// From its FRU. Kept while the module is silent.
    pub asset: Option<Asset>,
    /// In the order of its text form. `None` if the device gave none, or only zeros.
    pub uuid: Option<[u8; 16]>,
    /// For debugging only: names follow the slot.
    pub eid: Option<u8>,
    pub firmware_version: Option<String>,
    /// Kept while the module is silent.
    pub firmware: Vec<Firmware>,
    pub logs: Vec<LogFile>,
    pub attestation: Attestation,
    /// By SPDM slot, the chains that have signed measurements for a caller. DER, root first.
    pub chains: BTreeMap<u8, Arc<[Vec<u8>]>>,
    pub entities: Arc<[Entity]>,
    pub sensors: Arc<[Sensor]>,
    /// The worst that the device's own health sensors say.
    pub reported_health: Option<Health>,
    pub states: Vec<State>,
    pub power_caps: Vec<PowerCap>,
    pub can_reset: bool,
    pub can_reset_to_defaults: bool,
    pub telemetry: Arc<Telemetry>,
    /// What was wrong with the device's description of itself.
    pub defects: Vec<String>,
}

/// One member of a state sensor.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct State {
    pub name: String,
    pub entity: Option<usize>,
    /// `None` while the device does not know, or does not answer.
    pub value: Option<StateValue>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StateValue {
    Health(Health),
    Present(bool),
    LinkUp(bool),
    ThermalTrip(bool),
    Other { set: u16, state: u8 },
}

/// In watts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PowerCap {
    /// As a sensor's ID.
    pub id: String,
    pub name: String,
    pub entity: Option<usize>,
    pub min: f64,
    pub max: f64,
    pub default: Option<f64>,
    /// As last read back from the device.
    pub present: Option<f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModuleState {
    /// Nothing has answered in this slot.
    Absent,
    /// Its FRU can be read, and its firmware has not answered yet.
    Present,
    /// It answers, and is being discovered and attested.
    Starting,
    Ready,
    /// It was ready and has stopped answering.
    Degraded,
    /// It was here, and now neither it nor its FRU answers.
    Gone,
    /// Silent, as expected while its power is off.
    PoweredOff,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Ok,
    Warning,
    Critical,
}

/// A field that the FRU leaves empty is `None`.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Asset {
    pub manufacturer: Option<String>,
    pub model: Option<String>,
    pub part_number: Option<String>,
    pub serial_number: Option<String>,
    pub version: Option<String>,
    /// The source has stopped answering, and this is its last good copy.
    #[serde(skip)]
    pub stale: bool,
}

/// A part of a device, or a logical group of parts. Indices are into [`Module::entities`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entity {
    pub kind: EntityKind,
    pub instance: u16,
    pub name: Option<String>,
    /// What physically holds it.
    pub parent: Option<usize>,
    /// The logical groups that it belongs to, such as a cooling domain.
    pub groups: Vec<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EntityKind {
    Card,
    Controller,
    Accelerator,
    Memory,
    Regulator,
    Link,
    Pcie,
    Cooling,
    Other(u16),
}

impl ModuleState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::Present => "present",
            Self::Starting => "starting",
            Self::Ready => "ready",
            Self::Degraded => "degraded",
            Self::Gone => "gone",
            Self::PoweredOff => "powered off",
        }
    }
}

impl Health {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "OK",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

impl Module {
    pub fn unknown(slot: Slot) -> Self {
        Self {
            slot,
            state: ModuleState::Absent,
            cause: None,
            asset: None,
            uuid: None,
            eid: None,
            firmware_version: None,
            firmware: Vec::new(),
            logs: Vec::new(),
            attestation: Attestation::default(),
            chains: BTreeMap::new(),
            entities: Arc::new([]),
            sensors: Arc::new([]),
            reported_health: None,
            states: Vec::new(),
            power_caps: Vec::new(),
            can_reset: false,
            can_reset_to_defaults: false,
            telemetry: Arc::default(),
            defects: Vec::new(),
        }
    }

    /// The module's own health. `None` while nothing is known.
    pub fn health(&self) -> Option<Health> {
        match self.state {
            ModuleState::Absent | ModuleState::Present | ModuleState::Starting | ModuleState::PoweredOff => {
                None
            }
            ModuleState::Degraded | ModuleState::Gone => Some(Health::Critical),
            ModuleState::Ready if self.attestation.status == AttestationStatus::Failed => {
                Some(Health::Critical)
            }
            ModuleState::Ready => Some(self.reported_health.unwrap_or(Health::Ok)),
        }
    }

    /// The worst of the module and its sensors.
    pub fn health_rollup(&self, now: Instant) -> Option<Health> {
        let sensors = self.sensors.iter().filter_map(|sensor| sensor.reading(now).health);
        sensors.chain(self.health()).max()
    }
}
