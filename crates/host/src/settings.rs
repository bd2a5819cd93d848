//! What the board's services remember across a restart.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sideband_model::board::{BoardEvent, BoardRefusal};
use sideband_model::inventory::BootOverride;
use sideband_model::network::NetworkSettings;
use sideband_model::platform::RestorePolicy;
use sideband_store::{Document, Store, StoreError};
use tokio::sync::{Mutex, watch};

use crate::Shared;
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
    pub(crate) fan_floor: u8,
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

/// As [`Store::finish_factory_reset`], but what is known of the host is no setting, and stays.
pub fn finish_factory_reset(store: &Store) -> Result<bool, StoreError> {
    let before = store.load::<Settings>().ok().flatten();
    let was_due = store.finish_factory_reset()?;
    if let Some(Settings { host_was_on, stopped_in_order, bios_is_damaged, .. }) = before.filter(|_| was_due)
    {
        // A flash that takes nothing is reported once the services run.
        let _ =
            store.save(&Settings { host_was_on, stopped_in_order, bios_is_damaged, ..Settings::default() });
    }
    Ok(was_due)
}

/// Raises one event for each spell in which the file cannot be read or written.
pub(crate) async fn report(shared: Arc<Shared>) {
    let mut trouble = shared.settings.trouble.subscribe();
    loop {
        if let Some(what) = trouble.borrow_and_update().clone() {
            shared.raise_for_system(BoardEvent::Trouble(what));
        }
        let _ = trouble.changed().await;
    }
}

pub(crate) struct Kept {
    store: Store,
    value: watch::Sender<Settings>,
    trouble: watch::Sender<Option<String>>,
    turn: Mutex<()>,
}

impl Kept {
    /// A file that cannot be read must not stop the cooling.
    pub(crate) fn load(store: Store) -> Self {
        let loaded = store.load().map_err(|error| format!("the board's default settings are used: {error}"));
        Self {
            trouble: watch::Sender::new(loaded.as_ref().err().cloned()),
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
        let Some(new) = self.changed(change) else { return Ok(()) };
        self.save(new.clone()).await.map(|()| _ = self.value.send_replace(new))
    }

    /// For what has happened, which holds whether or not the flash takes it.
    pub(crate) async fn note(&self, change: impl FnOnce(&mut Settings)) {
        let _turn = self.turn.lock().await;
        if let Some(new) = self.changed(change) {
            self.value.send_replace(new.clone());
            let _ = self.save(new).await;
        }
    }

    fn changed(&self, change: impl FnOnce(&mut Settings)) -> Option<Settings> {
        let mut new = self.get();
        change(&mut new);
        (new != self.get()).then_some(new)
    }

    async fn save(&self, new: Settings) -> Result<(), BoardRefusal> {
        let store = self.store.clone();
        let saved = tokio::task::spawn_blocking(move || store.save(&new).map_err(crate::failed)).await;
        let saved = saved.unwrap_or_else(|error| Err(crate::failed(error)));
        let trouble =
            saved.as_ref().err().map(|error| format!("the board's settings cannot be kept: {error}"));
        self.trouble.send_if_modified(|old| std::mem::replace(old, trouble).is_some() != old.is_some());
        saved
    }

    /// Blocks. It fails after a power cut, which is how the next start knows of one.
    pub(crate) fn note_stop(&self) {
        let _ = self.store.save(&Settings { stopped_in_order: true, ..self.get() });
    }
}
