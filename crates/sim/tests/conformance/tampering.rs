//! A link to the simulator on which a test answers some requests itself, to play a device that no fault describes.

use std::convert::Infallible;
use std::future::{pending, ready};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sideband_bus::Counters;
use sideband_bus::link::{Flow, Incoming, Link, Peer};
use sideband_wire::mctp::Binding;
use tokio::sync::mpsc;
use tokio::time::sleep;

pub(crate) enum Act {
    Pass,
    Ignore,
    /// The simulator gets this request instead, and its answer is held back so long.
    Replace(Vec<u8>, Duration),
    /// A PLDM command succeeds with this body, after so long.
    Answer(Vec<u8>, Duration),
    /// An MCTP control command succeeds with this body.
    Control(Vec<u8>),
}

pub(crate) struct Tampered<F> {
    pub(crate) link: Arc<dyn Link>,
    pub(crate) act: F,
}

struct TamperedFlow<'a, F> {
    tampered: &'a Tampered<F>,
    peer: Peer,
    /// Opened only for what the simulator gets, since a tag that has had no answer is held for seconds.
    flow: Option<Box<dyn Flow + 'a>>,
    unsent: Option<Vec<u8>>,
    answer: Option<Vec<u8>>,
    delay: Duration,
}

impl<F: Fn(&[u8]) -> Act + Send + Sync> Link for Tampered<F> {
    fn is_shared(&self) -> io::Result<bool> {
        self.link.is_shared()
    }

    fn binding(&self) -> Binding {
        self.link.binding()
    }

    fn open(&self, peer: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        let flow = TamperedFlow {
            tampered: self,
            peer,
            flow: None,
            unsent: None,
            answer: None,
            delay: Duration::ZERO,
        };
        Box::pin(ready(Box::new(flow) as Box<dyn Flow>))
    }

    fn reply(&self, to: &Incoming, message: &[u8]) -> io::Result<()> {
        self.link.reply(to, message)
    }

    fn run<'a>(
        &'a self,
        incoming: mpsc::Sender<Incoming>,
        counters: &'a Counters,
    ) -> BoxFuture<'a, Infallible> {
        self.link.run(incoming, counters)
    }

    fn tags_in_use(&self) -> usize {
        self.link.tags_in_use()
    }
}

impl<F: Fn(&[u8]) -> Act + Sync> Flow for TamperedFlow<'_, F> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match (self.tampered.act)(message) {
            Act::Pass => self.unsent = Some(message.into()),
            Act::Ignore => {}
            Act::Replace(request, delay) => (self.unsent, self.delay) = (Some(request), delay),
            Act::Control(body) => {
                self.answer = Some([&[0, message[1] & 0x1f, message[2], 0][..], &body].concat())
            }
            Act::Answer(body, delay) => {
                let header = [message[0], message[1] & 0x1f, message[2], message[3], 0];
                (self.answer, self.delay) = (Some([&header[..], &body].concat()), delay);
            }
        }
        Ok(())
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            if let Some(request) = self.unsent.take() {
                if self.flow.is_none() {
                    self.flow = Some(self.tampered.link.open(self.peer).await);
                }
                self.flow.as_mut().unwrap().send(&request)?;
            }
            if !self.delay.is_zero() {
                sleep(self.delay).await;
            }
            match (self.answer.take(), &mut self.flow) {
                (Some(answer), _) => Ok(answer),
                (None, Some(flow)) => flow.receive().await,
                (None, None) => pending().await,
            }
        })
    }
}
