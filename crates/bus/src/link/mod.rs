//! Links carry whole MCTP messages. Nothing above this module knows which kind it has.

mod kernel;
mod spec;
mod stream;
mod tty;

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use sideband_wire::mctp::{Binding, Eid};
use tokio::sync::mpsc;

pub use kernel::Kernel;
pub use spec::{LinkSpec, is_socket};
pub use stream::{ByteStream, Connector, StreamLink};
pub use tty::Tty;

use crate::Counters;
use crate::capture::Capture;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Peer {
    /// [`Eid::NULL`] reaches whoever is at the address.
    pub eid: Eid,
    /// The seven-bit address of the next hop. `None` on a point-to-point link.
    pub address: Option<u8>,
}

/// A request or event that a device started.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Incoming {
    pub from: Peer,
    pub tag: u8,
    /// From the message type byte, as everywhere on a link.
    pub message: Vec<u8>,
}

pub trait Link: Send + Sync {
    /// Whether peers have physical addresses.
    fn is_shared(&self) -> io::Result<bool>;

    /// The framing to reckon bus time by.
    fn binding(&self) -> Binding;

    /// Takes a tag for one request and its retries. Waits while none is free.
    fn open(&self, peer: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>>;

    fn reply(&self, to: &Incoming, message: &[u8]) -> io::Result<()>;

    /// Keeps the link up, and hands on what devices start. Nothing is carried unless this is polled.
    fn run<'a>(
        &'a self,
        incoming: mpsc::Sender<Incoming>,
        counters: &'a Counters,
    ) -> BoxFuture<'a, Infallible>;

    /// From now on, its packets go to this file too. A stand-in that only passes messages has none.
    fn capture_to(&self, _: &Arc<Capture>) {}

    /// The tags that open flows hold.
    fn tags_in_use(&self) -> usize;
}

/// One request's tag. Dropping it gives the tag back.
pub trait Flow: Send {
    fn send(&mut self, message: &[u8]) -> io::Result<()>;

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>>;
}
