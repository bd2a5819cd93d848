//! The board's own sensors, its fans, and the zones that tie them together.

use serde::{Deserialize, Serialize};

use super::I2cDevice;

/// A chip with a kernel driver, named by where it is, since hwmon numbers change between boots.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Part {
    I2c {
        device: I2cDevice,
    },
    /// Any other, such as a block of the SoC, by its path in the device tree.
    Node {
        path: String,
    },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BoardSensor {
    pub name: String,
    pub part: Part,
    pub input: SensorInput,
    /// The driver's number for that input: 2 for hwmon's `temp2`.
    pub channel: u32,
    /// Multiplies the driver's value. It undoes a voltage divider.
    pub scale: f64,
    pub thresholds: SensorThresholds,
    pub hysteresis: f64,
    pub host_on_only: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SensorInput {
    Temperature,
    Voltage,
    Current,
    Power,
    Energy,
    /// A voltage that is read through IIO, where the others are read through hwmon.
    Adc,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct SensorThresholds {
    pub lower_critical: Option<f64>,
    pub lower_warning: Option<f64>,
    pub upper_warning: Option<f64>,
    pub upper_critical: Option<f64>,
    pub upper_fatal: Option<f64>,
}

/// Channels are hwmon's, from 1. Duties are percentages.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fan {
    pub name: String,
    pub part: Part,
    pub pwm: u32,
    /// One for each rotor.
    pub tachometers: Vec<u32>,
    pub default_duty: u8,
    /// A driven rotor that turns slower has stalled.
    pub min_rpm: u32,
    /// It has no power while the host is off.
    #[serde(default)]
    pub host_on_only: bool,
}

/// Its fans run at the highest duty that any of its loops asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Zone {
    pub name: String,
    pub fans: Vec<String>,
    pub loops: Vec<ControlLoop>,
    pub min_duty: u8,
    pub failsafe_duty: u8,
    /// How many fans may fail before the zone loses its redundancy.
    pub spare_fans: u32,
    /// The fans belong to the enclosure, and only its fan owner drives them.
    pub shared: bool,
}

/// Acts on the hottest of these sensors and of the accelerators in these slots and on these baseboards.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ControlLoop {
    pub sensors: Vec<String>,
    pub slots: Vec<String>,
    /// Names, or [`super::EVERY_BASEBOARD`].
    #[serde(default)]
    pub baseboards: Vec<String>,
    pub law: ControlLaw,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ControlLaw {
    /// Pairs of reading and duty, by rising reading, joined by straight lines.
    Curve { points: Vec<(f64, f64)> },
    /// The gains give percent for each degree above the setpoint, with time in seconds.
    Pid { setpoint: f64, p: f64, i: f64, d: f64 },
}
