//! Corrections to what a model of device says of itself.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quirk {
    /// As its FRU gives it.
    pub model: String,
    /// By sensor ID, as in the sensor's URI.
    pub sensors: BTreeMap<String, SensorLimits>,
}

/// In the sensor's unit. Each that is given replaces the device's own.
#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SensorLimits {
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub upper_warning: Option<f64>,
    pub upper_critical: Option<f64>,
    pub upper_fatal: Option<f64>,
    pub lower_warning: Option<f64>,
    pub lower_critical: Option<f64>,
    pub lower_fatal: Option<f64>,
}
