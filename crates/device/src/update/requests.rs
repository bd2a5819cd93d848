//! The requests that a device has sent to its agent, and that wait for an answer.

use std::collections::VecDeque;
use std::sync::Mutex;

use sideband_bus::link::Incoming;
use sideband_wire::command::{Header, Request};
use sideband_wire::{Rest, Wire};
use tokio::sync::Notify;

use crate::lock;

/// Some devices send their three closing requests without waiting.
const MAX_WAITING: usize = 8;

#[derive(Default)]
pub(crate) struct Requests {
    waiting: Mutex<VecDeque<Asked>>,
    arrived: Notify,
}

#[derive(Clone)]
pub(super) struct Asked {
    pub(super) incoming: Incoming,
    pub(super) header: Header,
    body: Vec<u8>,
}

impl Asked {
    pub(super) fn is<R: Request>(&self) -> Option<R> {
        self.header.is::<R>().then(|| R::decode(&self.body).ok())?
    }
}

impl Requests {
    /// A device that asks again has given up the earlier request, and would ignore its answer.
    pub(crate) fn add(&self, incoming: Incoming) {
        let Ok((header, Rest(body))) = <(Header, Rest)>::decode(&incoming.message) else { return };
        let mut waiting = lock(&self.waiting);
        waiting.retain(|earlier| earlier.header.command != header.command);
        if waiting.len() < MAX_WAITING {
            waiting.push_back(Asked { incoming, header, body });
        }
        self.arrived.notify_one();
    }

    pub(super) fn clear(&self) {
        lock(&self.waiting).clear();
    }

    /// Leaves it waiting, since a newer one may take its place before the bus has room for the answer.
    pub(super) async fn peek(&self) -> Asked {
        loop {
            if let Some(first) = lock(&self.waiting).front() {
                return first.clone();
            }
            self.arrived.notified().await;
        }
    }

    pub(super) fn take(&self) -> Option<Asked> {
        lock(&self.waiting).pop_front()
    }
}
