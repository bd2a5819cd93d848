//! The endpoints that another bus owner, such as `mctpd`, has set up.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tokio::sync::{mpsc, watch};

/// A report that finds no room is dropped, and is made again at the next search.
const WAITING_REPORTS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct EndpointId {
    pub network: u32,
    pub eid: u8,
}

/// Each with a number that changes if it is removed and added again, since that may be another device.
pub type Listing = BTreeMap<EndpointId, u32>;

#[derive(Debug, Clone)]
pub struct Directory {
    listing: watch::Sender<Listing>,
    additions: Arc<AtomicU32>,
    silent: mpsc::Sender<EndpointId>,
}

impl Directory {
    /// Also gives the listed endpoints that are found silent, for their owner to recover.
    pub fn new() -> (Self, mpsc::Receiver<EndpointId>) {
        let (silent, reports) = mpsc::channel(WAITING_REPORTS);
        (Self { listing: watch::Sender::default(), additions: Arc::default(), silent }, reports)
    }

    pub fn watch(&self) -> watch::Receiver<Listing> {
        self.listing.subscribe()
    }

    pub fn lists(&self, endpoint: EndpointId) -> bool {
        self.listing.borrow().contains_key(&endpoint)
    }

    pub fn add(&self, endpoint: EndpointId) {
        if !self.lists(endpoint) {
            let number = self.additions.fetch_add(1, Relaxed);
            self.listing.send_modify(|listing| listing.extend([(endpoint, number)]));
        }
    }

    pub fn remove(&self, endpoint: EndpointId) {
        self.listing.send_if_modified(|listing| listing.remove(&endpoint).is_some());
    }

    /// Those that stay are not disturbed.
    pub fn replace(&self, endpoints: &[EndpointId]) {
        self.listing.send_modify(|listing| listing.retain(|endpoint, _| endpoints.contains(endpoint)));
        endpoints.iter().for_each(|endpoint| self.add(*endpoint));
    }

    pub fn report_silent(&self, endpoint: EndpointId) {
        if self.lists(endpoint) {
            let _ = self.silent.try_send(endpoint);
        }
    }
}
