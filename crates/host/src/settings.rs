//! What the board's services remember across a restart.

use serde::{Deserialize, Serialize};
use sideband_model::board::BoardRefusal;
use sideband_model::inventory::BootOverride;
use sideband_model::network::NetworkSettings;
use sideband_model::platform::RestorePolicy;
use sideband_store::{Document, Store};
use tokio::sync::{Mutex, watch};

use crate::driver::Bank;

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Settings {
    /// In place of the board's own.
    pub(crate) restore: Option<RestorePolicy>,
    pub(crate) host_was_on: bool,
    /// The daemon was stopped, so its next start is not the return of AC power.
    pub(crate) stopped_in_order: bool,
    pub(crate) boot: BootOverride,
    pub(crate) asset_tag: String,
    /// `None` leaves the system as it booted.
    pub(crate) network: Option<NetworkSettings>,
    pub(crate) bios_is_damaged: bool,
    pub(crate) staged: Option<Staged>,
}

/// A BMC image that has been written, and has not yet come up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Staged {
    pub(crate) bank: Bank,
    pub(crate) version: String,
}

impl Document for Settings {
    const NAME: &'static str = "board.json";
    const VERSION: u32 = 1;
}

pub(crate) struct Kept {
    store: Store,
    value: watch::Sender<Settings>,
    turn: Mutex<()>,
}

impl Kept {
    /// A file that cannot be read must not stop the cooling.
    pub(crate) fn load(store: Store) -> Self {
        let loaded = store.load().inspect_err(|error| tracing::warn!("the defaults are used: {error}"));
        Self {
            value: watch::Sender::new(loaded.ok().flatten().unwrap_or_default()),
            store,
            turn: Mutex::new(()),
        }
    }

    pub(crate) fn get(&self) -> Settings {
        self.value.borrow().clone()
    }

    pub(crate) fn watch(&self) -> watch::Receiver<Settings> {
        self.value.subscribe()
    }

    /// Nothing changes unless the flash takes it.
    pub(crate) async fn change(&self, change: impl FnOnce(&mut Settings)) -> Result<(), BoardRefusal> {
        let _turn = self.turn.lock().await;
        let (store, mut new) = (self.store.clone(), self.get());
        change(&mut new);
        if new != self.get() {
            let saved = tokio::task::spawn_blocking(move || store.save(&new).map(|()| new)).await;
            self.value.send_replace(saved.map_err(crate::failed)?.map_err(crate::failed)?);
        }
        Ok(())
    }

    /// For what has happened, which nobody can be refused.
    pub(crate) async fn note(&self, change: impl FnOnce(&mut Settings)) {
        if let Err(error) = self.change(change).await {
            tracing::warn!("{error}");
        }
    }

    /// Blocks. It fails after a power cut, which is how the next start knows of one.
    pub(crate) fn note_stop(&self) {
        let _ = self.store.save(&Settings { stopped_in_order: true, ..self.get() });
    }
}
