//! A link over a stream of serial or SMBus frames. It fragments, reassembles and keeps the tags itself.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sideband_model::platform::Bus;
use sideband_wire::mctp::{Binding, Deframer, Eid, Frame, Message, Reassembler, TAGS, Tag};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{Notify, mpsc};

use super::{Flow, Incoming, Link, Peer};
use crate::capture::{Capture, Tap};
use crate::id_pool::{IdPool, Lease};
use crate::{Counters, lock};

/// SPDM has no instance IDs, so only an unused tag keeps a late reply from being taken for a new one.
const TAG_HOLD: Duration = Duration::from_secs(3);
const RECONNECT_DELAY: Duration = Duration::from_secs(1);
/// Unsent bytes above which the far end is taken to have stopped reading.
const MAX_UNSENT: usize = 64 * 1024;

pub trait ByteStream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> ByteStream for T {}

pub type Connector = Box<dyn Fn() -> BoxFuture<'static, io::Result<Box<dyn ByteStream>>> + Send + Sync>;

pub struct StreamLink {
    name: String,
    binding: Binding,
    local_eid: Eid,
    local_address: u8,
    connector: Connector,
    state: Mutex<State>,
    has_unsent: Notify,
    tap: Tap,
}

#[derive(Default)]
struct State {
    /// Why the link is down.
    fault: Option<String>,
    unsent: Vec<u8>,
    tags: HashMap<Peer, Arc<IdPool>>,
    flows: HashMap<(Peer, u8), mpsc::Sender<Vec<u8>>>,
}

struct StreamFlow<'a> {
    link: &'a StreamLink,
    peer: Peer,
    tag: Lease,
    responses: mpsc::Receiver<Vec<u8>>,
}

impl StreamLink {
    pub fn new(bus: &Bus, binding: Binding, connector: Connector) -> Self {
        Self {
            name: bus.name.clone(),
            binding,
            local_eid: Eid(bus.local_eid),
            local_address: if binding == Binding::Smbus { bus.local_address() } else { 0 },
            connector,
            state: Mutex::default(),
            has_unsent: Notify::new(),
            tap: Tap::default(),
        }
    }

    fn send(&self, peer: Peer, tag: Tag, bytes: &[u8]) -> io::Result<()> {
        let mut state = lock(&self.state);
        if let Some(fault) = &state.fault {
            return Err(io::Error::new(io::ErrorKind::NotConnected, fault.clone()));
        }
        if state.unsent.len() > MAX_UNSENT {
            return Err(io::Error::new(io::ErrorKind::WouldBlock, "the far end has stopped reading"));
        }
        let message = Message { destination: peer.eid, source: self.local_eid, tag, bytes: bytes.to_vec() };
        for packet in message.packets(0) {
            self.tap.record(true, peer.address, || packet.clone());
            let frame = Frame { to: peer.address.unwrap_or(0), from: self.local_address, packet };
            state.unsent.extend(self.binding.frame(&frame));
        }
        self.has_unsent.notify_one();
        Ok(())
    }

    /// Ends when the connection does.
    async fn carry(&self, incoming: &mpsc::Sender<Incoming>, counters: &Counters) -> io::Result<Infallible> {
        let (reader, writer) = tokio::io::split((self.connector)().await?);
        if lock(&self.state).fault.take().is_some() {
            tracing::info!("{}: the link is up", self.name);
        }
        tokio::select! {
            ended = self.write_frames(writer) => ended,
            ended = self.read_frames(reader, incoming, counters) => ended,
        }
    }

    async fn write_frames(&self, mut writer: impl AsyncWrite + Unpin) -> io::Result<Infallible> {
        loop {
            self.has_unsent.notified().await;
            let unsent = std::mem::take(&mut lock(&self.state).unsent);
            writer.write_all(&unsent).await?;
        }
    }

    async fn read_frames(
        &self,
        mut reader: impl AsyncRead + Unpin,
        incoming: &mpsc::Sender<Incoming>,
        counters: &Counters,
    ) -> io::Result<Infallible> {
        let mut deframer = Deframer::new(self.binding);
        let mut senders: HashMap<u8, Reassembler> = HashMap::new();
        let mut buffer = Vec::with_capacity(1024);
        loop {
            buffer.clear();
            if reader.read_buf(&mut buffer).await? == 0 {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the far end closed the link"));
            }
            deframer.push(&buffer);
            for frame in deframer.by_ref() {
                let Ok(Frame { to, from, packet }) = frame else {
                    counters.bad_frames.add();
                    continue;
                };
                self.tap.record(false, (self.binding == Binding::Smbus).then_some(from), || packet.clone());
                let for_us = [self.local_eid, Eid::NULL, Eid::BROADCAST].contains(&packet.destination);
                if to != self.local_address || !for_us {
                    continue;
                }
                match senders.entry(from).or_default().push(packet) {
                    Ok(Some(message)) => self.deliver(from, message, incoming, counters),
                    Ok(None) => {}
                    Err(_) => counters.bad_frames.add(),
                }
            }
        }
    }

    fn deliver(&self, address: u8, message: Message, incoming: &mpsc::Sender<Incoming>, counters: &Counters) {
        let from = Peer { eid: message.source, address: (self.binding == Binding::Smbus).then_some(address) };
        let Tag { owner, value: tag } = message.tag;
        if owner {
            // When the queue is full the device will ask again.
            let _ = incoming.try_send(Incoming { from, tag, message: message.bytes });
            return;
        }
        let state = lock(&self.state);
        // A request to the null EID is answered from whatever EID the device has.
        let flow = [from, Peer { eid: Eid::NULL, ..from }]
            .into_iter()
            .find_map(|peer| state.flows.get(&(peer, tag)));
        if flow.is_none_or(|flow| flow.try_send(message.bytes).is_err()) {
            counters.late_replies.add();
        }
    }
}

impl Link for StreamLink {
    fn is_shared(&self) -> io::Result<bool> {
        Ok(self.binding == Binding::Smbus)
    }

    fn binding(&self) -> Binding {
        self.binding
    }

    fn open(&self, peer: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        Box::pin(async move {
            let pool =
                lock(&self.state).tags.entry(peer).or_insert_with(|| IdPool::new(TAGS, TAG_HOLD)).clone();
            let tag = pool.lease().await;
            let (sender, responses) = mpsc::channel(2);
            lock(&self.state).flows.insert((peer, tag.id), sender);
            Box::new(StreamFlow { link: self, peer, tag, responses }) as _
        })
    }

    fn reply(&self, to: &Incoming, message: &[u8]) -> io::Result<()> {
        self.send(to.from, Tag { owner: false, value: to.tag }, message)
    }

    fn run<'a>(
        &'a self,
        incoming: mpsc::Sender<Incoming>,
        counters: &'a Counters,
    ) -> BoxFuture<'a, Infallible> {
        Box::pin(async move {
            loop {
                let Err(error) = self.carry(&incoming, counters).await;
                let was_up = {
                    let mut state = lock(&self.state);
                    state.unsent.clear();
                    state.fault.replace(error.to_string()).is_none()
                };
                if was_up {
                    tracing::warn!("{}: the link is down, and will be tried again: {error}", self.name);
                }
                tokio::time::sleep(RECONNECT_DELAY).await;
            }
        })
    }

    fn capture_to(&self, capture: &Arc<Capture>) {
        self.tap.attach(capture);
    }

    fn tags_in_use(&self) -> usize {
        lock(&self.state).tags.values().map(|pool| pool.in_use()).sum()
    }
}

impl Flow for StreamFlow<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.link.send(self.peer, Tag { owner: true, value: self.tag.id }, message)
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            let response = self.responses.recv().await.ok_or(io::ErrorKind::BrokenPipe)?;
            self.tag.answered();
            Ok(response)
        })
    }
}

impl Drop for StreamFlow<'_> {
    fn drop(&mut self) {
        lock(&self.link.state).flows.remove(&(self.peer, self.tag.id));
    }
}
