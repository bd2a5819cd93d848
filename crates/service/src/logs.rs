//! Bounded logs that survive a restart. Readers follow one at their own pace, so a slow reader delays nobody.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sideband_store::{LOG_CAPACITY, LogFiles, Store, StoreError};
use tokio::sync::watch;

use crate::{Notice, ServiceError, lock, off_thread};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    /// `None` if the clock was unset.
    pub time: Option<SystemTime>,
    pub notice: Notice,
    /// The Redfish URI of what it is about.
    pub origin: Option<String>,
    /// What an operator can do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<String>,
    /// The account that did it, and its address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub by: Option<(String, String)>,
}

/// Entries are numbered from 1, and no number is used twice.
#[derive(Clone)]
pub struct Log {
    entries: Arc<Mutex<BTreeMap<u64, Arc<Entry>>>>,
    last_id: watch::Sender<u64>,
    files: Arc<Mutex<LogFiles>>,
    failure: watch::Sender<Option<String>>,
}

impl Log {
    pub(crate) fn open(
        store: &Store,
        name: &str,
        failure: watch::Sender<Option<String>>,
    ) -> Result<Self, StoreError> {
        let (files, entries) = LogFiles::open(store, name)?;
        let last_id = watch::Sender::new(entries.keys().next_back().copied().unwrap_or(0));
        Ok(Self {
            entries: Arc::new(Mutex::new(entries)),
            last_id,
            files: Arc::new(Mutex::new(files)),
            failure,
        })
    }

    pub fn ids(&self) -> Vec<u64> {
        lock(&self.entries).keys().copied().collect()
    }

    pub fn last_id(&self) -> u64 {
        *self.last_id.borrow()
    }

    pub fn get(&self, id: u64) -> Option<Arc<Entry>> {
        lock(&self.entries).get(&id).cloned()
    }

    /// Waits for the oldest entry that is newer than `id`.
    pub async fn after(&self, id: u64) -> (u64, Arc<Entry>) {
        let mut changes = self.last_id.subscribe();
        loop {
            if let Some((id, entry)) = lock(&self.entries).range(id.saturating_add(1)..).next() {
                return (*id, entry.clone());
            }
            // This log holds the sender, so the channel stays open.
            let _ = changes.changed().await;
        }
    }

    /// Entries show once the flash has them. If it fails, they are kept in memory alone.
    pub async fn add(&self, entries: impl IntoIterator<Item = Entry>) {
        let (log, entries) = (self.clone(), Vec::from_iter(entries));
        let saved = off_thread(move || {
            let mut files = lock(&log.files);
            let numbered = Vec::from_iter((log.last_id() + 1..).zip(entries));
            let saved = files.append(&numbered);
            log.show(numbered);
            Ok(saved?)
        });
        let failure = saved.await.err().map(|error| error.to_string());
        self.failure.send_if_modified(|known| std::mem::replace(known, failure).is_some() != known.is_some());
    }

    /// Leaves only `entry`, which should say who cleared the log.
    pub async fn clear(&self, entry: Entry) -> Result<(), ServiceError> {
        let log = self.clone();
        off_thread(move || {
            let mut files = lock(&log.files);
            let id = log.last_id() + 1;
            files.clear(id, &entry)?;
            lock(&log.entries).clear();
            log.show(vec![(id, entry)]);
            Ok(())
        })
        .await
    }

    fn show(&self, numbered: Vec<(u64, Entry)>) {
        let mut entries = lock(&self.entries);
        for (id, entry) in numbered {
            entries.insert(id, entry.into());
            if entries.len() > LOG_CAPACITY {
                entries.pop_first();
            }
            self.last_id.send_replace(id);
        }
    }
}
