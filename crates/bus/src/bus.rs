//! One link with its scheduler, and what the devices on it send unasked.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use sideband_model::directory::Directory;
use sideband_model::platform;
use sideband_wire::command::{CompletionCode, Direction, Header, Protocol};
use sideband_wire::mctp::control::{
    DiscoveryNotify, EndpointId, GetEndpointId, GetMessageTypeSupport, MessageTypeSupport,
};
use sideband_wire::mctp::{Eid, MessageType};
use sideband_wire::{Counted, Wire};
use tokio::sync::{broadcast, mpsc};

use crate::endpoint::Lanes;
use crate::link::{Incoming, Link, Peer};
use crate::scheduler::Scheduler;
use crate::{CatchUp, Endpoint, lock};

/// Unasked messages that may wait, for the bus and for one device. More are dropped, and devices retry.
const BUS_BACKLOG: usize = 64;
const DEVICE_BACKLOG: usize = 16;

#[derive(Debug, Default)]
pub struct Counter(AtomicU64);

#[derive(Debug, Default)]
pub struct Counters {
    pub requests: Counter,
    pub retries: Counter,
    pub timeouts: Counter,
    pub late_replies: Counter,
    pub bad_frames: Counter,
}

pub struct Bus {
    pub settings: platform::Bus,
    pub counters: Counters,
    pub(crate) link: Arc<dyn Link>,
    pub(crate) scheduler: Scheduler,
    pub(crate) directory: OnceLock<Directory>,
    /// Kept for good, so that held instance IDs outlast a device's rediscovery.
    lanes: Mutex<HashMap<Peer, Arc<Lanes>>>,
    inboxes: Mutex<HashMap<Eid, mpsc::Sender<Incoming>>>,
    announcements: broadcast::Sender<Peer>,
}

impl Counter {
    pub(crate) fn add(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

impl Bus {
    pub fn new(settings: platform::Bus, link: Arc<dyn Link>) -> Arc<Self> {
        Arc::new(Self {
            settings,
            counters: Counters::default(),
            link,
            scheduler: Scheduler::new(),
            directory: OnceLock::new(),
            lanes: Mutex::default(),
            inboxes: Mutex::default(),
            announcements: broadcast::Sender::new(BUS_BACKLOG),
        })
    }

    /// From now on, only the endpoints that the bus's external owner lists are used.
    pub fn follow(&self, directory: &Directory) {
        self.directory.get_or_init(|| directory.clone());
    }

    pub fn local_eid(&self) -> Eid {
        Eid(self.settings.local_eid)
    }

    pub fn endpoint(self: &Arc<Self>, peer: Peer) -> Endpoint {
        Endpoint { bus: self.clone(), peer, lanes: lock(&self.lanes).entry(peer).or_default().clone() }
    }

    /// All the bus time used so far.
    pub fn time_used(&self) -> Duration {
        self.scheduler.used()
    }

    /// For a reader of thermal and power sensors that is behind its schedule.
    pub fn catch_up(&self) -> CatchUp<'_> {
        self.scheduler.catch_up()
    }

    /// The tags and instance IDs that unfinished requests hold.
    pub fn ids_in_use(&self) -> usize {
        self.link.tags_in_use()
            + lock(&self.lanes).values().map(|lanes| lanes.instances_in_use()).sum::<usize>()
    }

    /// Nothing is carried unless this is polled.
    pub async fn run(&self) -> Infallible {
        let (sender, mut incoming) = mpsc::channel(BUS_BACKLOG);
        let dispatch = async {
            while let Some(request) = incoming.recv().await {
                self.dispatch(request);
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            never = self.link.run(sender, &self.counters) => never,
            never = dispatch => never,
            never = self.scheduler.run() => never,
        }
    }

    /// With its framing.
    pub fn time_for(&self, message_size: usize) -> Duration {
        let bits = self.link.binding().bits_for(message_size);
        Duration::from_nanos(bits * 1_000_000_000 / u64::from(self.settings.bits_per_second.max(1)))
    }

    /// The senders of Discovery Notify.
    pub(crate) fn announcements(&self) -> broadcast::Receiver<Peer> {
        self.announcements.subscribe()
    }

    pub(crate) fn open_inbox(&self, eid: Eid) -> mpsc::Receiver<Incoming> {
        let (sender, inbox) = mpsc::channel(DEVICE_BACKLOG);
        lock(&self.inboxes).insert(eid, sender);
        inbox
    }

    /// Replies skip the queue, since the device allows them only 100 ms.
    pub(crate) fn reply(&self, to: &Incoming, message: &[u8]) {
        self.scheduler.settle(Duration::ZERO, self.time_for(message.len()));
        // The device asks again if this is lost.
        let _ = self.link.reply(to, message);
    }

    fn dispatch(&self, request: Incoming) {
        self.scheduler.overhear(self.time_for(request.message.len()));
        match Header::decode(&request.message) {
            Ok(header) if header.protocol == Protocol::Control => self.serve_control(&header, &request),
            _ => {
                if let Some(inbox) = lock(&self.inboxes).get(&request.from.eid) {
                    let _ = inbox.try_send(request);
                }
            }
        }
    }

    fn serve_control(&self, header: &Header, request: &Incoming) {
        let success = CompletionCode::SUCCESS;
        let response = if header.is::<DiscoveryNotify>() {
            let _ = self.announcements.send(request.from);
            header.respond(success, &())
        } else if header.is::<GetEndpointId>() {
            let endpoint_type = EndpointId::BRIDGE | EndpointId::STATIC_IN_USE;
            header.respond(success, &EndpointId { eid: self.local_eid(), endpoint_type, medium_specific: 0 })
        } else if header.is::<GetMessageTypeSupport>() {
            let message_type = Counted(vec![MessageType::CONTROL, MessageType::PLDM]);
            header.respond(success, &MessageTypeSupport { message_type })
        } else {
            header.respond(CompletionCode::UNSUPPORTED_COMMAND, &())
        };
        if header.direction == Direction::Request {
            self.scheduler.overhear(self.time_for(response.len()));
            // The device asks again if this is lost.
            let _ = self.link.reply(request, &response);
        }
    }
}
