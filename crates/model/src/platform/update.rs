//! Where uploads and dumps are kept.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UpdateSettings {
    /// On tmpfs or eMMC: the writable part of a BMC's flash is too small.
    pub staging: PathBuf,
    pub max_package_bytes: u64,
    pub max_dump_bytes: u64,
    /// What must hold before this board's power is cycled, for operators.
    pub power_cycle_precondition: Option<String>,
}

impl UpdateSettings {
    /// Of either cap. A package's offsets have 32 bits.
    pub const MEBIBYTES: RangeInclusive<u32> = 1..=4096;
}

impl Default for UpdateSettings {
    fn default() -> Self {
        Self {
            staging: "/run/sideband/staging".into(),
            max_package_bytes: 64 << 20,
            max_dump_bytes: 16 << 20,
            power_cycle_precondition: None,
        }
    }
}
