//! What the daemon knows of its board, with every SKU resolved. Stored as `platform.json`.

mod accelerators;
mod i2c;

use serde::{Deserialize, Serialize};

pub use accelerators::{
    Attachment, AttestationPolicy, AttestationSettings, Bridge, Bus, BusOwner, FruSource, Medium, Slot,
    SlotKind,
};
pub use i2c::{AddressWidth, I2cDevice, MuxChannel};

/// The version of `platform.json` that this build writes.
pub const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
pub struct Sku {
    /// `None` on a board without SKUs.
    pub chassis_id: Option<String>,
    pub buses: Vec<Bus>,
    pub bridges: Vec<Bridge>,
    pub slots: Vec<Slot>,
}

impl Platform {
    pub fn skus(&self) -> impl Iterator<Item = &Sku> {
        std::iter::once(&self.default_sku).chain(&self.other_skus)
    }

    pub fn sku(&self, chassis_id: &str) -> Option<&Sku> {
        self.skus().find(|sku| sku.chassis_id.as_deref() == Some(chassis_id))
    }
}
