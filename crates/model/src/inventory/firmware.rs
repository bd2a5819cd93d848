//! The firmware that a device runs, and the logs that it keeps.

use serde::{Deserialize, Serialize};

/// One image of a device, or of a device behind it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Firmware {
    /// Unique on the board, and made from the slot's name: `GPU_0_FW_10`.
    pub id: String,
    /// The device's own number for the component, or for the downstream device.
    pub number: u16,
    pub is_downstream: bool,
    pub updateable: bool,
    pub active: Option<String>,
    /// What will run after the next activation.
    pub pending: Option<String>,
    /// Of the active version, as `YYYY-MM-DD`.
    pub release_date: Option<String>,
    /// Any one of these activates a pending version.
    pub activation: Vec<Activation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activation {
    Automatic,
    SelfContained,
    Reset,
    Reboot,
    DcCycle,
    AcCycle,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LogFile {
    pub id: u16,
    pub name: String,
    /// Such as `crash dump`.
    pub class: String,
    pub max_size: u32,
}

impl Activation {
    /// What an operator does, and what must hold first. `None` for those that the device does by itself.
    pub fn instruction(self) -> Option<(&'static str, &'static str)> {
        Some(match self {
            Self::Automatic | Self::SelfContained => return None,
            Self::Reset => ("a reset of the device", "No work may be running on the device."),
            Self::Reboot => ("a reboot of the host", "No work may be running on the host."),
            Self::DcCycle => ("a DC power cycle", "The host must be shut down."),
            Self::AcCycle => {
                ("an AC power cycle", "The host must be off. This controller goes down with it.")
            }
        })
    }
}
