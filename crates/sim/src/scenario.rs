//! Scenarios: what kind of devices there are, and what goes wrong when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use sideband_model::platform::Sku;
use sideband_probe::twin::Twin;

use crate::Fault;

const VERSION: u32 = 1;
const MAX_THERMAL_SENSORS: u16 = 1000;
/// A year.
const MAX_SECONDS: f64 = 31_536_000.0;

macro_rules! built_in {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../scenarios/", $name, ".toml")))),*] };
}

/// Each name with its file's text.
pub const SCENARIOS: &[(&str, &str)] = built_in![
    "default",
    "reference",
    "silent",
    "slow",
    "lossy",
    "wrong-pec",
    "nonsense-limits",
    "malformed-pdr",
    "zero-uuid",
    "swapped-card",
    "dead-bridge",
    "expired-certificate",
    "untrusted-certificate",
    "changed-measurement",
    "replayed-signature",
    "overheating"
];

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    #[serde(default)]
    version: Version,
    #[serde(default)]
    pub description: String,
    /// For loads, noise and losses. Keys and nonces are never seeded.
    #[serde(default)]
    pub seed: u64,
    /// Reach every bus through a serial line and a bridge, whatever the board says.
    #[serde(default)]
    pub serial: bool,
    /// Take the board's switches and retimers off it.
    #[serde(default)]
    pub accelerators_only: bool,
    /// In its enclosure, on a board that shares one.
    #[serde(default)]
    pub node_position: u8,
    #[serde(default)]
    pub devices: Devices,
    #[serde(default, rename = "fault")]
    pub faults: Vec<ScriptedFault>,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Devices {
    /// Recorded devices, by their slots' positions.
    #[serde(skip)]
    pub twins: BTreeMap<usize, Arc<Twin>>,
    pub answer_ms: u16,
    /// Sensors of these kinds alone, in place of the usual mix.
    pub thermal_sensors: Option<SensorCount>,
    /// Without it, readings come from vendor messages.
    pub pldm_monitoring: bool,
    pub events: EventDelivery,
    pub vendor_binding: VendorBinding,
    pub acknowledge_vendor_events: bool,
    pub discovery_notify: bool,
    /// Each GPU has a voltage regulator, whose firmware is updated through it.
    pub downstream_devices: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EventDelivery {
    Pushed,
    Polled,
    None,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum VendorBinding {
    Pci,
    Iana,
    None,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ScriptedFault {
    pub name: Fault,
    /// A slot's or a bridge's name. `first-slot` and `last-slot`, which are GPUs, and `first-bridge` fit any board.
    pub target: String,
    #[serde(default)]
    pub at: Seconds,
    pub until: Option<Seconds>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Default, Deserialize)]
#[serde(try_from = "f64")]
pub struct Seconds(pub Duration);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(try_from = "i64")]
pub struct SensorCount(pub u16);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize)]
#[serde(try_from = "u32")]
struct Version;

impl Scenario {
    /// The error names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        let scenario: Self = toml::from_str(text).map_err(|error| error.to_string().trim_end().to_owned())?;
        match scenario.faults.iter().position(|fault| fault.until.is_some_and(|until| until <= fault.at)) {
            Some(index) => Err(format!(
                "[[fault]] number {} ends before it starts: `until` must be after `at`",
                index + 1
            )),
            None => Ok(scenario),
        }
    }

    /// The SKU as this scenario builds it.
    pub fn fit(&self, sku: &Sku) -> Sku {
        let mut sku = sku.clone();
        sku.slots.retain(|slot| !self.accelerators_only || slot.kind.holds_accelerator());
        sku.drop_loose_ends();
        sku
    }

    pub fn built_in(name: &str) -> Option<Self> {
        Self::parse(SCENARIOS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1).ok()
    }
}

impl Default for Devices {
    fn default() -> Self {
        Self {
            twins: BTreeMap::new(),
            answer_ms: 2,
            thermal_sensors: None,
            pldm_monitoring: true,
            events: EventDelivery::Pushed,
            vendor_binding: VendorBinding::Pci,
            acknowledge_vendor_events: false,
            discovery_notify: true,
            downstream_devices: false,
        }
    }
}

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        let duration = Duration::try_from_secs_f64(seconds).ok().filter(|_| seconds <= MAX_SECONDS);
        duration.map(Self).ok_or_else(|| format!("give seconds from 0 to {MAX_SECONDS}"))
    }
}

impl TryFrom<i64> for SensorCount {
    type Error = String;

    fn try_from(count: i64) -> Result<Self, String> {
        let count = u16::try_from(count).ok().filter(|count| (1..=MAX_THERMAL_SENSORS).contains(count));
        count.map(Self).ok_or_else(|| format!("give from 1 to {MAX_THERMAL_SENSORS} sensors"))
    }
}

impl TryFrom<u32> for Version {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == VERSION)
            .then_some(Self)
            .ok_or_else(|| format!("this build reads scenarios of version {VERSION}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_scenario_reads_and_says_what_it_is() {
        for (name, text) in SCENARIOS {
            assert!(!Scenario::parse(text).unwrap().description.is_empty(), "{name}");
        }
    }

    #[test]
    fn a_file_from_windows_reads_the_same() {
        let text = "seed = 3\n[[fault]]\nname = \"Wrong_PEC\"\ntarget = \"OAM_1\"\nat = 2\n";
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(Scenario::parse(&saved).unwrap(), Scenario::parse(text).unwrap());
    }

    #[test]
    fn a_mistake_is_named_with_its_line() {
        for (text, expected) in [
            ("seed = 1\nversion = 2", "version 1"),
            ("[devices]\nthermal_sensors = 70000", "from 1 to 1000"),
            ("[[fault]]\nat = -1\nname = 'slow'\ntarget = 'x'", "seconds from 0"),
            ("[[fault]]\nname = 'quiet'\ntarget = 'x'", "silent, removed"),
        ] {
            let error = Scenario::parse(text).unwrap_err();
            assert!(error.contains("line 2") && error.contains(expected), "{error}");
        }
    }
}
