//! The board's own hardware, apart from cooling: identity, GPIO roles, power, LEDs, parts and firmware.

use serde::{Deserialize, Serialize};

use super::{AddressWidth, FruSource, I2cDevice};

/// The EEPROM that the assembly line writes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BoardEeprom {
    pub device: I2cDevice,
    pub address_width: AddressWidth,
    pub size: u32,
    pub fru: Option<Region>,
    /// ASCII, ended by 0x00, 0xff or the end of the region.
    pub chassis_id: Option<Region>,
    pub serial_number: Option<Region>,
    /// Six bytes for each address.
    pub mac_addresses: Option<Region>,
    pub password_hash: Option<Region>,
}

/// In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Region {
    pub offset: u32,
    pub length: u32,
}

/// One line, whose name is known to be on that chip.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gpio {
    pub name: String,
    /// The controller's path in the device tree.
    pub chip: String,
    pub line: u32,
    pub active_low: bool,
}

/// What a line does. Boards name the same line differently, and different lines alike.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GpioRole {
    PowerControl,
    PowerGood,
    PowerButton,
    ResetControl,
    ResetButton,
    NmiControl,
    NmiButton,
    IdentifyButton,
    PostComplete,
    /// Active while the BMC has the BIOS flash.
    BiosSpiSelect,
    /// The lowest bit of a node's position in its enclosure.
    NodeId0,
    NodeId1,
    NodeId2,
    BmcReady,
    ManufacturingMode,
    FactoryReset,
    Intrusion,
    BatteryReadEnable,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Power {
    /// How long `PowerControl` is pulsed, as a button. `None` if it is held while the host is on.
    pub pulse_ms: Option<u32>,
    /// The length of the pulse that forces the host off.
    pub force_off_ms: u32,
    pub good_timeout_ms: u32,
    pub restore: RestorePolicy,
}

/// What the host does when AC power returns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RestorePolicy {
    AlwaysOn,
    AlwaysOff,
    LastState,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedGroup {
    pub role: LedRole,
    /// Names in `/sys/class/leds`.
    pub leds: Vec<String>,
    pub blink: bool,
}

/// Where groups share an LED, the active one that comes first here drives it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LedRole {
    Identify,
    Fault,
    Power,
    Heartbeat,
}

/// A socket or bay for anything but an accelerator. With neither `presence` nor `fru`, it is always filled.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Component {
    pub name: String,
    pub kind: ComponentKind,
    pub presence: Option<Gpio>,
    pub fru: Option<FruSource>,
    /// For a drive bay, an index into `Hardware::raid_buses`.
    pub raid_controller: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ComponentKind {
    Cpu,
    Dimm,
    Drive,
    Supply,
    Nic,
}

/// The chassis that several nodes share, each with its own BMC.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Enclosure {
    pub name: String,
    pub nodes: u8,
    /// The position, from 0, of the node that drives the shared zones.
    pub fan_owner: u8,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct BiosUpdate {
    /// The name of the flash's MTD device.
    pub flash: String,
    pub force_host_off: bool,
}

/// A part with firmware of its own.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PowerIc {
    pub device: I2cDevice,
    /// The program that writes it, and its arguments. Empty if it cannot be updated.
    pub update_command: Vec<String>,
}

/// The BMC's own flash.
#[derive(Debug, Clone, PartialEq, Eq, Default, Serialize, Deserialize)]
pub struct BmcFlash {
    pub size: u64,
    pub erase_block_size: u32,
    /// Whether each image partition has a twin whose label starts with `alt-`.
    pub dual_image: bool,
    pub partitions: Vec<FlashPartition>,
    #[serde(default)]
    pub environment: Option<BootEnvironment>,
}

/// How U-Boot's environment lies in its partition. In bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct BootEnvironment {
    pub size: u32,
    /// Its offset.
    pub second_copy: Option<u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FlashPartition {
    pub label: String,
    pub offset: u64,
    pub size: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snmp {
    /// Until an administrator turns it on.
    #[serde(default)]
    pub is_off: bool,
    pub port: u16,
    pub allow_v2c: bool,
    pub contact: String,
    pub location: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ipmi {
    /// Until an administrator turns it on.
    pub is_off: bool,
    pub port: u16,
    pub product_id: u16,
    /// Major, minor and auxiliary.
    pub version: (u8, u8, u32),
}
