//! Linux's AF_MCTP, over I2C, I3C, USB or serial. The kernel fragments, reassembles and keeps the tags.
//!
//! Every message names its interface and physical address, so Sideband needs no route or neighbour
//! entries, and a crash leaves none behind.

mod netlink;
mod serial;
mod socket;

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, join_all};
use sideband_model::platform::{Bus, BusOwner, Medium};
use sideband_wire::mctp::{Binding, Eid, MessageType, Packet, Tag};
use tokio::sync::mpsc;

use super::{Flow, Incoming, Link, Peer};
use crate::capture::{Capture, Tap};
use crate::{Counters, lock};
use socket::{Address, Socket};

/// An interface can come and go, as a USB device's does.
const INTERFACE_CHECK: Duration = Duration::from_secs(1);

/// What the kernel links of one program share.
#[derive(Default)]
pub struct Kernel {
    networks: Mutex<HashMap<u32, Arc<Listeners>>>,
}

/// The kernel gives a network's requests to one socket for each message type, whatever their interface.
#[derive(Default)]
struct Listeners {
    /// Held by the link that listens for all.
    duty: tokio::sync::Mutex<()>,
    by_interface: Mutex<HashMap<u32, mpsc::Sender<Incoming>>>,
}

struct KernelLink {
    interface: String,
    bus: Bus,
    /// 0 while the interface is missing.
    index: AtomicU32,
    open_flows: AtomicUsize,
    listeners: Arc<Listeners>,
    tap: Tap,
}

struct KernelFlow<'a> {
    link: &'a KernelLink,
    peer: Peer,
    /// Closing it is what frees the kernel's tag.
    socket: Option<Socket>,
}

impl Kernel {
    pub(super) fn link(&self, interface: &str, bus: &Bus) -> Arc<dyn Link> {
        let listeners = lock(&self.networks).entry(bus.network).or_default().clone();
        let (index, open_flows, tap) = Default::default();
        Arc::new(KernelLink {
            interface: interface.into(),
            bus: bus.clone(),
            index,
            open_flows,
            listeners,
            tap,
        })
    }
}

impl KernelLink {
    fn attribute(&self, name: &str) -> io::Result<u32> {
        let text = std::fs::read_to_string(format!("/sys/class/net/{}/{name}", self.interface)).map_err(
            |cause| io::Error::new(cause.kind(), format!("no network interface {}", self.interface)),
        )?;
        text.trim().parse().map_err(io::Error::other)
    }

    fn send(&self, peer: Peer, tag: Tag, message: &[u8]) -> io::Result<Socket> {
        let interface = match self.index.load(Relaxed) {
            0 => {
                return Err(io::Error::new(
                    io::ErrorKind::NotConnected,
                    format!("{} is not set up", self.interface),
                ));
            }
            index => index,
        };
        // Another owner's routes carry the packet size that it has agreed with each device.
        let routed = self.bus.owner == BusOwner::External && peer.eid != Eid::NULL && tag.owner;
        let socket = Socket::open()?;
        socket.send(
            &Address { network: self.bus.network, peer, tag, interface: (!routed).then_some(interface) },
            message,
        )?;
        self.record(true, peer, tag.owner, message);
        Ok(socket)
    }

    /// The kernel hides its packets and a request's tag, so a message is captured as one packet with tag 0.
    fn record(&self, sent: bool, peer: Peer, owner: bool, message: &[u8]) {
        let local = Eid(self.bus.local_eid);
        let (source, destination) = if sent { (local, peer.eid) } else { (peer.eid, local) };
        let tag = Tag { owner, value: 0 };
        self.tap.record(sent, peer.address, || Packet {
            destination,
            source,
            first: true,
            last: true,
            sequence: 0,
            tag,
            payload: message.to_vec(),
        });
    }

    fn adopt_interface(&self, incoming: &mpsc::Sender<Incoming>) -> io::Result<()> {
        let known = self.index.swap(0, Relaxed);
        let index = self.attribute("ifindex")?;
        if index != known {
            if self.bus.owner == BusOwner::Sideband {
                netlink::set_up(index, self.bus.network, Eid(self.bus.local_eid))?;
            }
            let mut by_interface = lock(&self.listeners.by_interface);
            by_interface.retain(|_, sender| !sender.same_channel(incoming));
            by_interface.insert(index, incoming.clone());
            tracing::info!("{}: {} is up", self.bus.name, self.interface);
        }
        self.index.store(index, Relaxed);
        Ok(())
    }

    async fn watch_interface(&self, incoming: &mpsc::Sender<Incoming>) -> Infallible {
        let mut was_up = true;
        loop {
            let adopted = self.adopt_interface(incoming);
            if let (Err(error), true) = (&adopted, was_up) {
                tracing::warn!("{}: the link is down, and will be tried again: {error}", self.bus.name);
            }
            was_up = adopted.is_ok();
            tokio::time::sleep(INTERFACE_CHECK).await;
        }
    }

    async fn listen(&self) -> Infallible {
        let _duty = self.listeners.duty.lock().await;
        let control = (self.bus.owner == BusOwner::Sideband).then_some(MessageType::CONTROL);
        let types =
            [MessageType::PLDM, MessageType::VENDOR_PCI, MessageType::VENDOR_IANA].into_iter().chain(control);
        join_all(types.map(|message_type| async move {
            let Err(error) = self.listen_for(message_type).await;
            tracing::warn!(
                "{}: cannot take {message_type} messages that devices start: {error}",
                self.bus.name
            );
        }))
        .await;
        std::future::pending().await
    }

    async fn listen_for(&self, message_type: MessageType) -> io::Result<Infallible> {
        let socket = Socket::open()?;
        socket.bind(self.bus.network, message_type)?;
        loop {
            let (from, message) = socket.receive().await?;
            self.record(false, from.peer, true, &message);
            if let Some(link) =
                from.interface.and_then(|index| lock(&self.listeners.by_interface).get(&index).cloned())
            {
                let _ = link.try_send(Incoming { from: from.peer, tag: from.tag.value, message });
            }
        }
    }
}

impl Link for KernelLink {
    fn is_shared(&self) -> io::Result<bool> {
        Ok(self.attribute("addr_len")? > 0)
    }

    fn binding(&self) -> Binding {
        if matches!(self.bus.medium, Medium::Serial { .. }) { Binding::Serial } else { Binding::Smbus }
    }

    fn open(&self, peer: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        self.open_flows.fetch_add(1, Relaxed);
        Box::pin(std::future::ready(Box::new(KernelFlow { link: self, peer, socket: None }) as _))
    }

    fn reply(&self, to: &Incoming, message: &[u8]) -> io::Result<()> {
        self.send(to.from, Tag { owner: false, value: to.tag }, message).map(drop)
    }

    fn run<'a>(&'a self, incoming: mpsc::Sender<Incoming>, _: &'a Counters) -> BoxFuture<'a, Infallible> {
        Box::pin(async move {
            tokio::select! {
                never = self.watch_interface(&incoming) => never,
                never = self.listen() => never,
            }
        })
    }

    fn capture_to(&self, capture: &Arc<Capture>) {
        self.tap.attach(capture);
    }

    fn tags_in_use(&self) -> usize {
        self.open_flows.load(Relaxed)
    }
}

impl Flow for KernelFlow<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        // Each send takes a new tag, so a retry gives the old one back first.
        self.socket = None;
        self.socket = Some(self.link.send(self.peer, Tag { owner: true, value: 0 }, message)?);
        Ok(())
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            let (from, message) = self.socket.as_ref().ok_or(io::ErrorKind::NotConnected)?.receive().await?;
            self.link.record(false, Peer { eid: from.peer.eid, ..self.peer }, false, &message);
            Ok(message)
        })
    }
}

impl Drop for KernelFlow<'_> {
    fn drop(&mut self) {
        self.link.open_flows.fetch_sub(1, Relaxed);
    }
}
