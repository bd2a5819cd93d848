//! Firmware update (PLDM type 5).
//!
//! `job` reads the package, matches it to the devices and ends the job. Each device's `agent` does its own part.
//! An agent never trusts its memory of a device: at each step it asks where the device stands, and compares that
//! with the journal. So a lost message, a reset, a restart of the daemon and a power cut all take one path.

pub(crate) mod agent;
mod ending;
pub(crate) mod job;
mod opening;
mod plan;
pub(crate) mod requests;
mod transfer;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sideband_attest::crypto::Hash;
use sideband_model::update::{Job, PackageName, Updates};
use sideband_store::{Document, Store};
use sideband_wire::package::{Package, PackageError};
use tokio::sync::watch;

use crate::saver::Saver;

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Journal(Job);

impl Document for Journal {
    const NAME: &'static str = "update.json";
    const VERSION: u32 = 1;
}

/// What the job and the agents share.
pub(crate) struct Updater {
    pub(crate) updates: Updates,
    saver: Saver,
    /// `None` while it is being read. The error says why it is no longer there.
    staged: watch::Sender<Option<Result<Arc<Staged>, String>>>,
}

/// A package that has been checked from end to end.
struct Staged {
    package: Package,
    name: PackageName,
    file: File,
}

impl Updater {
    /// A journal that cannot be read costs no start: the agents still cancel what devices are left in.
    pub(crate) fn load(store: &Store) -> Self {
        let journal = store.load().inspect_err(|error| tracing::warn!("no update is resumed: {error}"));
        Self {
            updates: journal.ok().flatten().map(|Journal(job)| Updates::resuming(job)).unwrap_or_default(),
            saver: Saver::new(store),
            staged: watch::Sender::new(None),
        }
    }

    /// Ends when the job, as it is now, is on flash.
    async fn save(&self) -> Result<(), String> {
        let saved = self.saver.save(|| Journal(self.updates.look(Job::clone))).await;
        saved.map_err(|why| format!("the update's journal cannot be written: {why}"))
    }

    /// For a result, which holds whether or not it is saved.
    async fn save_or_warn(&self) {
        if let Err(why) = self.save().await {
            tracing::warn!("{why}");
        }
    }
}

impl Staged {
    fn open(path: &Path) -> Result<Self, PackageError> {
        let file = File::open(path)?;
        let package = Package::read(&file)?;
        let name = PackageName {
            version: package.version.text().unwrap_or_default(),
            header_sha256: hex::encode(Hash::Sha256.digest(&package.encode_header().unwrap_or_default())),
        };
        Ok(Self { package, name, file })
    }
}
