//! The power caps that operators have set. A cap belongs to the slot, whichever module is in it.

use std::collections::BTreeMap;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use sideband_store::{Document, Store, StoreError};

use crate::lock;
use crate::saver::Saver;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct CapsFile {
    /// By slot, then by the cap's ID.
    slots: BTreeMap<String, BTreeMap<String, StoredCap>>,
}

impl Document for CapsFile {
    const NAME: &'static str = "power-caps.json";
    const VERSION: u32 = 1;
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredCap {
    pub(crate) watts: f64,
    /// It was set against the attestation policy, and is restored against it too.
    pub(crate) forced: bool,
}

pub(crate) struct StoredCaps {
    file: Mutex<CapsFile>,
    saver: Saver,
}

impl StoredCaps {
    pub(crate) fn load(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { file: Mutex::new(store.load()?.unwrap_or_default()), saver: Saver::new(store) })
    }

    pub(crate) fn get(&self, slot: &str, cap: &str) -> Option<StoredCap> {
        lock(&self.file).slots.get(slot)?.get(cap).copied()
    }

    /// The change holds for this run even if it cannot be saved.
    pub(crate) async fn change(
        &self,
        slot: &str,
        change: impl FnOnce(&mut BTreeMap<String, StoredCap>),
    ) -> Result<(), String> {
        change(lock(&self.file).slots.entry(slot.into()).or_default());
        self.saver.save(|| lock(&self.file).clone()).await
    }
}
