//! Saving a document off the daemon's thread, so that an older copy cannot land on a newer one.

use std::sync::Arc;

use sideband_store::{Document, Store};
use tokio::sync::Mutex;

pub(crate) struct Saver {
    store: Store,
    turn: Arc<Mutex<()>>,
}

impl Saver {
    pub(crate) fn new(store: &Store) -> Self {
        Self { store: store.clone(), turn: Arc::default() }
    }

    /// `copy` is called once the earlier saves have ended.
    pub(crate) async fn save<T: Document + Send + 'static>(
        &self,
        copy: impl FnOnce() -> T,
    ) -> Result<(), String> {
        let turn = self.turn.clone().lock_owned().await;
        let (store, document) = (self.store.clone(), copy());
        let save = move || {
            let _turn = turn;
            store.save(&document).map_err(|error| error.to_string())
        };
        tokio::task::spawn_blocking(save).await.map_err(|error| error.to_string())?
    }
}
