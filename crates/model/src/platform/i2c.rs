//! Where a part sits on I2C.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The whole path to a part, so that equal addresses behind different muxes stay apart.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct I2cDevice {
    /// The SoC controller's bus number in Linux.
    pub bus: u32,
    /// From the controller outwards.
    pub muxes: Vec<MuxChannel>,
    /// Seven bits.
    pub address: u8,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct MuxChannel {
    pub address: u8,
    pub channel: u8,
}

/// How an EEPROM is addressed. Declared, because probing for it can write to the part.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AddressWidth {
    OneByte,
    TwoBytes,
}

impl fmt::Display for I2cDevice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i2c{}", self.bus)?;
        for mux in &self.muxes {
            write!(f, "/{:#04x}.{}", mux.address, mux.channel)?;
        }
        write!(f, "/{:#04x}", self.address)
    }
}
