//! Speaks in a simulated device's place, for what no fault makes it say.

use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};

use futures_util::future::BoxFuture;
use sideband_bus::Counters;
use sideband_bus::link::{Flow, Incoming, Link, Peer};
use sideband_responder::Call;
use sideband_wire::command::{Header, Request};
use sideband_wire::mctp::Binding;
use tokio::sync::mpsc;

/// Marks the requests that the script starts. No tag on a wire is this high.
const TAG: u8 = u8::MAX;

type Answerer = Box<dyn FnMut(&Call<'_>) -> Option<Vec<u8>> + Send>;

/// For a board with one device. Until it is given something to say, all passes through.
#[derive(Default)]
pub(crate) struct Script {
    answerer: Mutex<Option<Answerer>>,
    incoming: Mutex<Option<mpsc::Sender<Incoming>>>,
    device: Mutex<Option<Peer>>,
    replies: Mutex<Vec<Vec<u8>>>,
}

impl Script {
    pub(crate) fn in_front_of(self: &Arc<Self>, link: Arc<dyn Link>) -> Arc<dyn Link> {
        Arc::new(ScriptedLink { script: self.clone(), link })
    }

    /// `None` leaves a request to the device.
    pub(crate) fn answer(&self, answerer: impl FnMut(&Call<'_>) -> Option<Vec<u8>> + Send + 'static) {
        *self.answerer.lock().unwrap() = Some(Box::new(answerer));
    }

    /// As if the device had started it.
    pub(crate) fn send<R: Request>(&self, request: &R) {
        let (from, message) =
            (self.device.lock().unwrap().unwrap(), Header::request::<R>(0).with_body(request));
        self.incoming
            .lock()
            .unwrap()
            .as_ref()
            .unwrap()
            .try_send(Incoming { from, tag: TAG, message })
            .unwrap();
    }

    /// To what was sent, since the last call. Each starts with its completion code.
    pub(crate) fn take_replies(&self) -> Vec<Vec<u8>> {
        std::mem::take(&mut self.replies.lock().unwrap())
    }
}

struct ScriptedLink {
    script: Arc<Script>,
    link: Arc<dyn Link>,
}

impl Link for ScriptedLink {
    fn is_shared(&self) -> io::Result<bool> {
        self.link.is_shared()
    }

    fn binding(&self) -> Binding {
        self.link.binding()
    }

    fn open(&self, peer: Peer) -> BoxFuture<'_, Box<dyn Flow + '_>> {
        *self.script.device.lock().unwrap() = Some(peer);
        if self.script.answerer.lock().unwrap().is_none() {
            return self.link.open(peer);
        }
        Box::pin(
            async move { Box::new(ScriptedFlow { link: self, peer, request: Vec::new(), flow: None }) as _ },
        )
    }

    fn reply(&self, to: &Incoming, message: &[u8]) -> io::Result<()> {
        if to.tag != TAG {
            return self.link.reply(to, message);
        }
        self.script.replies.lock().unwrap().push(Call::read(message).unwrap().body.into());
        Ok(())
    }

    fn run<'a>(
        &'a self,
        incoming: mpsc::Sender<Incoming>,
        counters: &'a Counters,
    ) -> BoxFuture<'a, Infallible> {
        *self.script.incoming.lock().unwrap() = Some(incoming.clone());
        self.link.run(incoming, counters)
    }

    fn tags_in_use(&self) -> usize {
        self.link.tags_in_use()
    }
}

/// It takes a tag only for a request that reaches the device, since a tag that gets no answer is held back.
struct ScriptedFlow<'a> {
    link: &'a ScriptedLink,
    peer: Peer,
    request: Vec<u8>,
    flow: Option<Box<dyn Flow + 'a>>,
}

impl Flow for ScriptedFlow<'_> {
    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.request = message.into();
        self.flow.as_mut().map_or(Ok(()), |flow| flow.send(message))
    }

    fn receive(&mut self) -> BoxFuture<'_, io::Result<Vec<u8>>> {
        Box::pin(async {
            if self.flow.is_none() {
                let ScriptedLink { script, link } = self.link;
                let call = Call::read(&self.request);
                if let Some(answer) = call.and_then(|call| script.answerer.lock().unwrap().as_mut()?(&call)) {
                    return Ok(answer);
                }
                self.flow.insert(link.open(self.peer).await).send(&self.request)?;
            }
            self.flow.as_mut().unwrap().receive().await
        })
    }
}
