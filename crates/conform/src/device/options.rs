//! What a run is given, and what it may do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::SystemTime;

use futures_util::future::LocalBoxFuture;
use sideband_attest::Policy;
use sideband_wire::package::{Package, PackageError};

use super::DEVICE_RULES;
use crate::Rule;

const DEFAULT_SWEEPS: u32 = 3;

/// Something that only the bench can do, such as cutting power. An error is one line for the report.
pub type Hook<T = ()> = Box<dyn Fn() -> LocalBoxFuture<'static, Result<T, String>>>;

pub struct Switch {
    pub off: Hook,
    pub on: Hook,
}

pub struct FruSource {
    pub name: String,
    /// Reads it anew each time.
    pub read: Hook<Vec<u8>>,
    /// Of the storage, if that is more than is read.
    pub size: Option<usize>,
    /// An image on a disk, which reads the same whatever the device does.
    pub is_copy: bool,
}

/// What a rule does only when it is allowed to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Change {
    /// Move each power cap, and put it back
    Caps,
    /// Reset the device, and put its numeric effecters back
    Reset,
    /// Reset it to its defaults. Only numeric effecters can be put back
    Defaults,
    /// Subscribe to its vendor events, and leave them off
    Events,
}

/// A firmware update package.
pub struct UpdateFile {
    pub(super) header: Package,
    pub(super) bytes: Vec<u8>,
}

impl UpdateFile {
    pub fn new(bytes: Vec<u8>) -> Result<Self, PackageError> {
        Ok(Self { header: Package::read(bytes.as_slice())?, bytes })
    }
}

/// The default runs every rule, and changes nothing but EIDs.
pub struct Options {
    /// Rule IDs, or families such as `SPDM`. If empty, all.
    pub only: Vec<String>,
    pub policy: Policy,
    /// For certificates. `None` if the clock is unset.
    pub now: Option<SystemTime>,
    pub fru: Option<FruSource>,
    /// How many times every sensor is read, a second apart.
    pub sweeps: u32,
    /// The vendor message type and code of a command that takes no data and changes nothing.
    pub vendor_ping: Option<[u8; 2]>,
    pub allowed: Vec<Change>,
    /// Applied, and then cancelled unless there is a `restore`.
    pub update: Option<UpdateFile>,
    /// Holds the firmware that runs now, so that `update` can be activated and undone.
    pub restore: Option<UpdateFile>,
    pub main_power: Option<Switch>,
    pub ac_power: Option<Switch>,
    pub pcie_rescan: Option<Hook>,
    /// Once set, the rule in hand puts back what it changed, and the rest are skipped.
    pub interrupted: Arc<AtomicBool>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            only: Vec::new(),
            policy: Policy::default(),
            now: None,
            fru: None,
            sweeps: DEFAULT_SWEEPS,
            vendor_ping: None,
            allowed: Vec::new(),
            update: None,
            restore: None,
            main_power: None,
            ac_power: None,
            pcie_rescan: None,
            interrupted: Arc::default(),
        }
    }
}

impl Options {
    pub(super) fn rules(&self) -> impl Iterator<Item = &'static Rule> {
        DEVICE_RULES
            .iter()
            .filter(|rule| self.only.is_empty() || self.only.iter().any(|name| names(name, rule)))
    }

    pub(super) fn runs_any(&self, ids: &[&str]) -> bool {
        self.rules().any(|rule| ids.contains(&rule.id))
    }

    pub(super) fn allows(&self, change: Change) -> bool {
        self.allowed.contains(&change)
    }

    pub(super) fn is_interrupted(&self) -> bool {
        self.interrupted.load(Relaxed)
    }
}

pub(super) fn names(name: &str, rule: &Rule) -> bool {
    let family = rule.id.split('-').next().unwrap_or_default();
    [rule.id, family].iter().any(|known| known.eq_ignore_ascii_case(name))
}
