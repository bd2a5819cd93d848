//! What the daemon knows of its board, with every SKU resolved. Stored as `platform.json`.

mod accelerators;
mod baseboards;
mod check;
mod fabrics;
mod host;
mod i2c;
mod quirks;
mod thermal;
mod update;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use accelerators::{
    Attachment, AttestationPolicy, AttestationSettings, Bridge, Bus, BusOwner, FruSource, Medium, Slot,
    SlotKind,
};
pub use baseboards::{Baseboard, EVERY_BASEBOARD, MAX_BASEBOARDS};
pub use check::{Item, Problem, is_chassis_id, is_file_name, is_name};
pub use fabrics::{Fabric, FabricProtocol, LinkEnd, MAX_PORTS, PciAddress};
pub use host::{
    BiosUpdate, BmcFlash, BoardEeprom, BootEnvironment, Component, ComponentKind, Enclosure, FlashPartition,
    Gpio, GpioRole, Ipmi, LedGroup, LedRole, Power, PowerIc, Region, RestorePolicy, Snmp,
};
pub use i2c::{AddressWidth, I2cDevice, MuxChannel};
pub use quirks::{Quirk, SensorLimits};
pub use thermal::{BoardSensor, ControlLaw, ControlLoop, Fan, Part, SensorInput, SensorThresholds, Zone};
pub use update::UpdateSettings;

/// The version of `platform.json` that this build writes.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Platform {
    pub version: u32,
    /// The board's name, such as `ubb8`.
    pub board: String,
    /// `MODEL_NAME`.
    pub model: String,
    /// `MC_FW_VERSION`.
    pub firmware_version: String,
    /// Names the system and its chassis, such as `UBB`.
    pub system: String,
    pub attestation: AttestationSettings,
    /// For a blank or unknown chassis ID.
    pub default_sku: Sku,
    pub other_skus: Vec<Sku>,
    #[serde(default)]
    pub hardware: Hardware,
    #[serde(default)]
    pub quirks: Vec<Quirk>,
    #[serde(default)]
    pub update: UpdateSettings,
}

/// What every SKU of a board has in common.
#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hardware {
    /// `MACHINE`: the name that an update for this BMC must carry.
    pub machine: String,
    pub manufacturer: Option<String>,
    pub eeprom: Option<BoardEeprom>,
    pub flash: Option<BmcFlash>,
    pub bios_update: Option<BiosUpdate>,
    pub power_ic: Option<PowerIc>,
    /// The I2C bus of each RAID controller.
    pub raid_buses: Vec<u32>,
    /// Publish on the system bus.
    pub dbus: bool,
    /// Manage only the accelerators, whose endpoints are `mctpd`'s, and publish on the system bus.
    pub openbmc_guest: bool,
    pub snmp: Option<Snmp>,
    pub ipmi: Option<Ipmi>,
    /// The maker's, from IANA. 0 if it has none.
    pub enterprise_number: u32,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Sku {
    /// `None` for a default that has no ID of its own, as on a board without SKUs.
    pub chassis_id: Option<String>,
    pub buses: Vec<Bus>,
    pub bridges: Vec<Bridge>,
    pub slots: Vec<Slot>,
    #[serde(default)]
    pub fabrics: Vec<Fabric>,
    /// By slot, where the host always finds its device. No device can say that.
    #[serde(default)]
    pub pci_addresses: BTreeMap<String, PciAddress>,
    /// The file name of a program that runs once this SKU has been chosen.
    #[serde(default)]
    pub hook: Option<String>,
    #[serde(default)]
    pub gpios: BTreeMap<GpioRole, Gpio>,
    /// `None` if the BMC does not switch a host.
    #[serde(default)]
    pub power: Option<Power>,
    #[serde(default)]
    pub sensors: Vec<BoardSensor>,
    #[serde(default)]
    pub fans: Vec<Fan>,
    #[serde(default)]
    pub zones: Vec<Zone>,
    #[serde(default)]
    pub leds: Vec<LedGroup>,
    #[serde(default)]
    pub components: Vec<Component>,
    #[serde(default)]
    pub enclosure: Option<Enclosure>,
    #[serde(default)]
    pub baseboards: Vec<Baseboard>,
}

#[derive(Debug, thiserror::Error)]
pub enum PlatformError {
    #[error("not a platform description: {0}")]
    Malformed(serde_json::Error),
    #[error(
        "the platform description has version {0}, and this build reads version {FORMAT_VERSION}: \
         generate it again with this release's `sideband board gen`"
    )]
    Version(u64),
    #[error("the platform description is inconsistent: {}", .0.join("; "))]
    Inconsistent(Vec<String>),
}

impl Sku {
    /// Drops whatever names a slot that is not there.
    pub fn drop_loose_ends(&mut self) {
        let is_kept = |name: &String| self.slots.iter().any(|slot| slot.name == *name);
        self.pci_addresses.retain(|slot, _| is_kept(slot));
        for fabric in &mut self.fabrics {
            fabric.links.retain(|ends| ends.iter().all(|end| is_kept(&end.slot)));
        }
        self.fabrics.retain(|fabric| !fabric.links.is_empty());
        for control in self.zones.iter_mut().flat_map(|zone| &mut zone.loops) {
            control.slots.retain(is_kept);
        }
    }
}

impl Platform {
    /// Reads `platform.json`, and checks it again, since it may have been edited after it was generated.
    pub fn from_json(text: &str) -> Result<Self, PlatformError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        // The version comes first: a newer file need not parse as this one.
        let Versioned { version } = serde_json::from_str(text).map_err(PlatformError::Malformed)?;
        if version != u64::from(FORMAT_VERSION) {
            return Err(PlatformError::Version(version));
        }
        let platform: Self = serde_json::from_str(text).map_err(PlatformError::Malformed)?;
        let problems = check::platform(&platform);
        if problems.is_empty() { Ok(platform) } else { Err(PlatformError::Inconsistent(problems)) }
    }

    pub fn skus(&self) -> impl Iterator<Item = &Sku> {
        std::iter::once(&self.default_sku).chain(&self.other_skus)
    }

    pub fn sku(&self, chassis_id: &str) -> Option<&Sku> {
        self.skus().find(|sku| sku.chassis_id.as_deref() == Some(chassis_id))
    }
}
