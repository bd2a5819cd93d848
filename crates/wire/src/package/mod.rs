//! Firmware update packages, with header revisions 1 to 4 (DSP0267 1.0 to 1.3, clause 8).

mod read;
#[cfg(test)]
mod tests;
mod write;

use std::ops::RangeInclusive;

pub use read::{Layer, PackageError};
pub use write::TooLarge;

use crate::pldm::firmware::{Descriptor, VersionString};

pub const REVISIONS: RangeInclusive<u8> = 1..=4;
/// In the order of [`REVISIONS`].
const IDENTIFIERS: [u128; 4] = [
    0xf018878c_cb7d_4943_9800_a02f059aca02,
    0x1244d264_8d7d_4718_a030_fc8a56587d5a,
    0x3119ce2f_e80a_4a99_af6d_46f8b121f6bf,
    0x7b291c99_6db6_4208_801b_02026e463c78,
];

/// A package's header. The images follow it in the file.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Package {
    pub revision: u8,
    /// A `timestamp104`.
    pub release_time: [u8; 13],
    pub bitmap_bytes: u16,
    pub version: VersionString,
    pub devices: Vec<Record>,
    /// From revision 2.
    pub downstream: Vec<Record>,
    pub components: Vec<Component>,
    /// Of all that follows the header. From revision 4.
    pub payload_crc32: u32,
}

/// Which components a kind of device takes.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Record {
    pub options: u32,
    /// The version of the set. For a downstream device, the least from which it can activate by itself.
    pub version: VersionString,
    /// The stamp of that least version. Written when a downstream record has option bit 0.
    pub minimum_stamp: u32,
    /// Positions in [`Package::components`], rising.
    pub components: Vec<usize>,
    pub descriptors: Vec<Descriptor>,
    pub package_data: Vec<u8>,
    /// From revision 4.
    pub reference_manifest: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Component {
    pub classification: u16,
    pub identifier: u16,
    pub comparison_stamp: u32,
    pub options: u16,
    pub requested_activation: u16,
    /// From the start of the file.
    pub offset: u32,
    pub size: u32,
    pub version: VersionString,
    /// From revision 3.
    pub opaque_data: Vec<u8>,
}

impl Package {
    pub fn identifier(&self) -> Option<[u8; 16]> {
        IDENTIFIERS.get(usize::from(self.revision.checked_sub(1)?)).map(|id| id.to_be_bytes())
    }

    /// As `2026-05-06T07:08:09`. `None` if it is not set.
    pub fn release_time_text(&self) -> Option<String> {
        let [.., second, minute, hour, day, month, low, high, _] = self.release_time;
        let year = u16::from_le_bytes([low, high]);
        (year != 0).then(|| format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"))
    }
}

impl Record {
    /// Of a firmware device.
    pub const CONTINUE_AFTER_FAILURE: u32 = 1;
    /// Of a downstream device.
    pub const HAS_MINIMUM_VERSION: u32 = 1;

    /// The device may have more descriptors than the record.
    pub fn matches(&self, device: &[Descriptor]) -> bool {
        !self.descriptors.is_empty() && self.descriptors.iter().all(|descriptor| device.contains(descriptor))
    }
}

impl Component {
    pub const FORCE: u16 = 1;
    pub const USE_STAMP: u16 = 1 << 1;
    pub const NO_STAMP: u32 = u32::MAX;

    pub fn end(&self) -> u64 {
        u64::from(self.offset) + u64::from(self.size)
    }
}
