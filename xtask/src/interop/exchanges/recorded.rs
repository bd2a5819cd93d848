//! A link whose far end is a recording.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use futures_util::future::BoxFuture;
use sideband_bus::link::{Flow, Incoming, Link, Peer};
use sideband_bus::{Bus, Counters};
use sideband_model::platform::{self, BusOwner, Medium};
use sideband_wire::command::{CompletionCode, Header};
use sideband_wire::mctp::Binding;
use sideband_wire::{Reader, Rest, Wire};
use tokio::sync::mpsc;

/// A request and its response, each from the MCTP type byte.
pub(super) type Pair = (Vec<u8>, Vec<u8>);

pub(super) struct Recorded {
    pairs: Vec<Pair>,
    /// The answer to a request that is not in the recording. `None` is silence.
    otherwise: Option<CompletionCode>,
    /// Each request's name, and whether the recording has it.
    asked: Mutex<Vec<(String, bool)>>,
}

struct Replay<'a> {
    recorded: &'a Recorded,
    response: Option<Vec<u8>>,
}

pub(super) fn serial_bus() -> platform::Bus {
    platform::Bus {
        name: "line".into(),
        medium: Medium::Serial { device: "recording".into() },
        bits_per_second: 115_200,
        network: 1,
        local_eid: 8,
        owner: BusOwner::Sideband,
    }
}

fn with_instance(message: &[u8], instance: u8) -> Option<Vec<u8>> {
    let (header, body) = <(Header, Rest)>::decode(message).ok()?;
    Some(Header { instance, ..header }.with_body(&body))
}

impl Recorded {
    pub(super) fn new(pairs: Vec<Pair>, otherwise: Option<CompletionCode>) -> Arc<Self> {
        Arc::new(Self { pairs, otherwise, asked: Mutex::default() })
    }

    /// Has a conversation with the recording, on a paused clock.
    pub(super) fn converse<T>(self: &Arc<Self>, talk: impl AsyncFnOnce(Arc<Bus>) -> Result<T>) -> Result<T> {
        tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build()?.block_on(
            async {
                let bus = Bus::new(serial_bus(), self.clone());
                tokio::select! {
                    outcome = talk(bus.clone()) => outcome,
                    never = bus.run() => match never {},
                }
            },
        )
    }

    /// The names of the requests that the recording has, or of those that it lacks.
    pub(super) fn asked(&self, recorded: bool) -> Vec<String> {
        let asked = self.asked.lock().unwrap_or_else(PoisonError::into_inner);
        let mut names: Vec<_> =
            asked.iter().filter(|ask| ask.1 == recorded).map(|ask| ask.0.clone()).collect();
        names.dedup();
        names
    }

    fn answer(&self, request: &[u8]) -> Option<Vec<u8>> {
        let mut reader = Reader::new(request);
        let header: Header = reader.read("header").ok()?;
        let is_it =
            |pair: &&Pair| with_instance(&pair.0, header.instance).is_some_and(|same| same == request);
        let found = self.pairs.iter().find(is_it);
        let name = header.describe(&mut reader).ok()?.name;
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).push((name, found.is_some()));
        match found {
            Some((_, response)) => with_instance(response, header.instance),
            None => self.otherwise.map(|code| header.respond(code, &())),
        }
    }
}

impl Link for Recorded {
    fn is_shared(&self) -> io::Result<bool> {
        Ok(false)
    }

    fn binding(&self) -> Binding {
        Binding::Serial
    }

    fn open(&self, _: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        Box::pin(async { Box::new(Replay { recorded: self, response: None }) as _ })
    }

    fn reply(&self, _: &Incoming, _: &[u8]) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn run<'a>(&'a self, _: mpsc::Sender<Incoming>, _: &'a Counters) -> BoxFuture<'a, Infallible> {
        Box::pin(std::future::pending())
    }

    fn tags_in_use(&self) -> usize {
        0
    }
}

impl Flow for Replay<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.response = self.recorded.answer(message);
        Ok(())
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            match self.response.take() {
                Some(response) => Ok(response),
                None => std::future::pending().await,
            }
        })
    }
}
