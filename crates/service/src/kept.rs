//! A stored document that is read from memory, and written on another thread.

use std::sync::{Arc, Mutex};

use sideband_store::{Document, Store, StoreError};
use tokio::sync::OwnedMutexGuard;

use crate::{ServiceError, lock, off_thread};

pub struct Kept<T> {
    store: Store,
    value: Arc<Mutex<Arc<T>>>,
    /// Held from reading the old value until the new one is in place.
    turn: Arc<tokio::sync::Mutex<()>>,
}

/// When a new value takes the place of the old in memory.
enum Shows {
    OnceSaved,
    Anyway,
}

impl<T: Document + Clone + Default + Send + Sync + 'static> Kept<T> {
    pub fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self::holding(store, store.load()?.unwrap_or_default()))
    }

    pub(crate) fn holding(store: &Store, value: T) -> Self {
        Self { store: store.clone(), value: Arc::new(Mutex::new(Arc::new(value))), turn: Arc::default() }
    }

    pub fn get(&self) -> Arc<T> {
        lock(&self.value).clone()
    }

    /// The change shows once the flash has it. If `change` or the flash fails, nothing has changed.
    pub async fn change<R, E: From<ServiceError>>(
        &self,
        change: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let turn = self.turn.clone().lock_owned().await;
        let mut new = T::clone(&self.get());
        let result = change(&mut new)?;
        self.commit(turn, new, Shows::OnceSaved).await?;
        Ok(result)
    }

    /// Changes the copy in memory alone.
    pub(crate) async fn amend<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let _turn = self.turn.lock().await;
        change(Arc::make_mut(&mut lock(&self.value)))
    }

    /// For what has happened, whether or not the flash takes it. A failed write is logged.
    pub(crate) async fn record<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let turn = self.turn.clone().lock_owned().await;
        let mut new = T::clone(&self.get());
        let result = change(&mut new);
        if let Err(error) = self.commit(turn, new, Shows::Anyway).await {
            tracing::error!("{error}");
        }
        result
    }

    async fn commit(&self, turn: OwnedMutexGuard<()>, new: T, shows: Shows) -> Result<(), ServiceError> {
        let (store, value) = (self.store.clone(), self.value.clone());
        off_thread(move || {
            let _turn = turn;
            let saved = store.save(&new);
            if saved.is_ok() || matches!(shows, Shows::Anyway) {
                *lock(&value) = Arc::new(new);
            }
            Ok(saved?)
        })
        .await
    }
}
