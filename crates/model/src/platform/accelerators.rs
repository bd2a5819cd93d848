//! Slots, and the buses and bridges that reach them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{AddressWidth, I2cDevice, MuxChannel};

/// One MCTP link of the BMC.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Bus {
    pub name: String,
    pub medium: Medium,
    /// The raw clock or baud rate.
    pub bits_per_second: u32,
    /// Buses of one network share an EID space. From 1.
    pub network: u32,
    /// The BMC's EID, the same on every bus of a network.
    pub local_eid: u8,
    pub owner: BusOwner,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Medium {
    /// SMBus. `local_address` is the BMC's own seven-bit address.
    I2c { bus: u32, muxes: Vec<MuxChannel>, local_address: u8 },
    /// A UART with one device, or one bridge, at its far end.
    Serial { device: PathBuf },
    /// Any other MCTP interface of the kernel, such as USB or I3C.
    Kernel { interface: String },
}

/// Who assigns the EIDs on a bus.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BusOwner {
    Sideband,
    /// Another program or controller does. Sideband only asks each device for its EID.
    External,
}

/// Where an endpoint is wired.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// The BMC's bus that leads to it, through any bridges.
    pub bus: String,
    /// The bridge that it sits directly behind.
    pub bridge: Option<String>,
    /// Its seven-bit address on the bus or behind the bridge. `None` on a point-to-point link.
    pub address: Option<u8>,
    /// An EID that it must have. Not behind a bridge, which hands out its own pool.
    pub static_eid: Option<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bridge {
    pub name: String,
    pub attachment: Attachment,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slot {
    /// Names the module's chassis, such as `OAM_0`. ASCII letters, digits, `_` and `-`.
    pub name: String,
    /// Names its device, such as `GPU_0`. The same alphabet.
    pub processor: String,
    /// What is printed on the board beside it.
    pub label: String,
    pub kind: SlotKind,
    pub attachment: Attachment,
    pub fru: FruSource,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SlotKind {
    /// A module on a baseboard.
    Module,
    /// An add-in card.
    Card,
    /// Soldered to the board.
    PcieSwitch,
    /// A PCIe retimer, soldered to the board.
    Retimer,
}

impl SlotKind {
    pub fn holds_accelerator(self) -> bool {
        matches!(self, Self::Module | Self::Card)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum FruSource {
    /// A real or virtual EEPROM of `size` bytes.
    Eeprom { device: I2cDevice, address_width: AddressWidth, size: u32 },
    /// Any file, such as a driver's `eeprom` in sysfs.
    File { path: PathBuf },
    /// The device itself is asked.
    Device,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttestationSettings {
    pub policy: AttestationPolicy,
    /// Seconds between periodic attestations of a device.
    pub interval_seconds: u32,
    /// The text of each `trust/*.pem` in the board's folder.
    pub trusted_roots: Vec<String>,
    /// The document in each `reference/*.json` in the board's folder.
    pub reference_values: Vec<serde_json::Value>,
}

impl Default for AttestationSettings {
    fn default() -> Self {
        Self {
            policy: AttestationPolicy::Report,
            interval_seconds: 3600,
            trusted_roots: Vec::new(),
            reference_values: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AttestationPolicy {
    /// A verdict is shown and changes nothing.
    Report,
    /// A device that has not passed takes no control unless it is forced. It is still polled.
    Enforce,
}

impl Bus {
    /// The BMC's address on SMBus. Where a simulated SMBus stands in for another medium, it is 0x10.
    pub fn local_address(&self) -> u8 {
        match self.medium {
            Medium::I2c { local_address, .. } => local_address,
            Medium::Serial { .. } | Medium::Kernel { .. } => 0x10,
        }
    }
}
