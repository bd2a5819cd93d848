//! A stored document that is read from memory, and written on another thread.

use std::sync::{Arc, Mutex};

use sideband_store::{Document, Store, StoreError};

use crate::{ServiceError, lock, off_thread};

pub struct Kept<T> {
    store: Store,
    value: Arc<Mutex<Arc<T>>>,
    /// Held from reading the old value until the new one is in place.
    turn: Arc<tokio::sync::Mutex<()>>,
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
        let (store, value) = (self.store.clone(), self.value.clone());
        off_thread(move || {
            let _turn = turn;
            store.save(&new)?;
            *lock(&value) = Arc::new(new);
            Ok(())
        })
        .await?;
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
        let (store, value) = (self.store.clone(), self.value.clone());
        let saved = off_thread(move || {
            let _turn = turn;
            let saved = store.save(&new);
            *lock(&value) = Arc::new(new);
            Ok(saved?)
        });
        if let Err(error) = saved.await {
            tracing::error!("{error}");
        }
        result
    }
}
