//! Requests to one endpoint, written byte by byte as the specifications give them, and timed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sideband_bus::Bus;
use sideband_bus::link::{Link, Peer};
use tokio::time::{Instant, sleep, timeout};

use super::reply::Reply;
use crate::tally::{millis, timing};
use crate::{Exchange, Findings};

pub(super) const CONTROL: u8 = 0x00;
pub(super) const PLDM: u8 = 0x01;
pub(super) const SPDM: u8 = 0x05;

/// MCTP, PLDM, SPDM and OCP's vendor messages all allow this for an answer.
pub(super) const ANSWER_LIMIT: Duration = Duration::from_millis(100);
pub(super) const PATIENCE: Duration = Duration::from_millis(300);
const ATTEMPTS: u8 = 3;
const NOT_READY: u8 = 0x04;
const NOT_READY_DELAY: Duration = Duration::from_millis(250);
const REQUEST: u8 = 0x80;
const INSTANCES: u8 = 32;
/// The bus time of an answer this long is added to each wait.
const LONG_ANSWER: usize = 1024;
const TIMED_REQUESTS: usize = 16;
/// Unanswered requests in a row, after which a rule sends no more in that protocol. One that has answered
/// before gets more, since it may only be ignoring bad requests.
const SILENCES: u8 = 2;
const SILENCES_ONCE_HEARD: u8 = 10;

pub(super) struct Line {
    bus: Arc<Bus>,
    link: Arc<dyn Link>,
    state: Mutex<State>,
}

struct State {
    peer: Peer,
    instance: u8,
    deadline: Instant,
    overran: bool,
    /// By message type: how many more requests may go unanswered.
    silences_left: BTreeMap<u8, u8>,
}

/// A command's header, as a response must repeat it.
pub(super) struct Header<'a> {
    /// The message type, and any vendor's number.
    pub(super) start: &'a [u8],
    /// What follows the byte that holds the instance ID, up to the command code.
    pub(super) end: &'a [u8],
}

impl Line {
    pub(super) fn new(bus: Arc<Bus>, link: Arc<dyn Link>, peer: Peer) -> Self {
        // Discovery has just used the first instance IDs.
        let (instance, deadline) = (INSTANCES / 2, Instant::now());
        let state = State { peer, instance, deadline, overran: false, silences_left: BTreeMap::new() };
        Self { bus, link, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn peer(&self) -> Peer {
        self.state().peer
    }

    pub(super) fn move_to(&self, peer: Peer) {
        let mut state = self.state();
        state.peer = peer;
        state.silences_left.clear();
    }

    /// A line to another endpoint, with the same time left.
    pub(super) fn to(&self, peer: Peer) -> Self {
        let line = Self::new(self.bus.clone(), self.link.clone(), peer);
        line.state().deadline = self.state().deadline;
        line
    }

    /// Nothing is sent after this long. Nothing is cancelled either, so a rule can always put back what it changed.
    pub(super) fn allow(&self, time: Duration) {
        let mut state = self.state();
        (state.deadline, state.overran) = (Instant::now() + time, false);
        state.silences_left.values_mut().for_each(|left| *left = (*left).max(1));
    }

    pub(super) fn overran(&self) -> bool {
        self.state().overran
    }

    pub(super) async fn control(&self, what: &str, command: u8, body: &[u8]) -> Reply {
        self.command(what, &Header { start: &[CONTROL], end: &[command] }, body).await
    }

    pub(super) async fn pldm(&self, what: &str, [pldm_type, command]: [u8; 2], body: &[u8]) -> Reply {
        self.command(what, &Header { start: &[PLDM], end: &[pldm_type, command] }, body).await
    }

    /// With the retries, and the waits after "not ready", that a requester owes.
    pub(super) async fn command(&self, what: &str, header: &Header<'_>, body: &[u8]) -> Reply {
        let mut reply = self.attempt(what, header, body, ATTEMPTS).await;
        for _ in 1..ATTEMPTS {
            if reply.code() == Some(NOT_READY) {
                sleep(NOT_READY_DELAY).await;
                reply = self.attempt(what, header, body, ATTEMPTS).await;
            }
        }
        reply
    }

    /// One Get Endpoint ID with no retry, for watching an endpoint come and go.
    pub(super) async fn ping(&self) -> Reply {
        self.state().silences_left.remove(&CONTROL);
        self.attempt("Get Endpoint ID", &Header { start: &[CONTROL], end: &[0x02] }, &[], 1).await
    }

    async fn attempt(&self, what: &str, header: &Header<'_>, body: &[u8], attempts: u8) -> Reply {
        let instance = {
            let mut state = self.state();
            state.instance = (state.instance + 1) % INSTANCES;
            state.instance
        };
        let request = [header.start, &[REQUEST | instance], header.end, body].concat();
        let code_at = header.start.len() + 1 + header.end.len();
        let is_vendor = !matches!(header.start, [CONTROL | PLDM]);
        let answers = |message: &[u8]| {
            let Some([flags, rest @ ..]) = message.strip_prefix(header.start) else { return false };
            // OCP's version byte gives the format of a request, and a response need not repeat it.
            let skipped = usize::from(is_vendor);
            let repeats = rest.get(skipped..header.end.len()) == header.end.get(skipped..);
            *flags & 0xdf == instance && repeats && message.len() > code_at
        };
        Reply { code_at, ..self.exchange(what, request, PATIENCE, attempts, answers).await }
    }

    /// Sends a whole message up to `attempts` times, until something comes that `answers` it.
    pub(super) async fn exchange(
        &self,
        what: &str,
        request: Vec<u8>,
        patience: Duration,
        attempts: u8,
        answers: impl Fn(&[u8]) -> bool,
    ) -> Reply {
        let message_type = request.first().copied().unwrap_or_default();
        let mut reply = Reply::unsent(what);
        if let Some(why) = self.holds_back(message_type) {
            return Reply { missing: Some(why.to_owned()), ..reply };
        }
        let mut flow = self.link.open(self.peer()).await;
        let patience = patience + self.bus.time_for(request.len() + LONG_ANSWER);
        while reply.attempts < attempts {
            reply.attempts += 1;
            let sent = Instant::now();
            let stray = &mut reply.exchange.received;
            let listening = async {
                flow.send(&request)?;
                loop {
                    match flow.receive().await? {
                        message if answers(&message) => return std::io::Result::Ok(message),
                        message => *stray = Some(message),
                    }
                }
            };
            match timeout(patience, listening).await {
                Ok(Ok(message)) => {
                    let on_the_bus = self.bus.time_for(request.len()) + self.bus.time_for(message.len());
                    let took = Some(sent.elapsed());
                    self.state().silences_left.insert(message_type, SILENCES_ONCE_HEARD);
                    let exchange =
                        Exchange { sent: request, received: Some(message), took, ..reply.exchange };
                    let delay = took.map(|took| took.saturating_sub(on_the_bus));
                    return Reply { exchange, delay, missing: None, ..reply };
                }
                Ok(Err(cause)) => {
                    reply.missing = Some(format!("no answer: {cause}"));
                    sleep(patience).await;
                }
                Err(_) if reply.exchange.received.is_some() => {
                    reply.missing = Some("a message whose header does not answer the request".to_owned());
                }
                Err(_) => {
                    reply.missing = Some(format!("no answer in {attempts} × {} ms", patience.as_millis()));
                }
            }
        }
        let mut state = self.state();
        let left = state.silences_left.entry(message_type).or_insert(SILENCES);
        *left = left.saturating_sub(1);
        reply.exchange.sent = request;
        reply
    }

    fn holds_back(&self, message_type: u8) -> Option<&'static str> {
        let mut state = self.state();
        state.overran |= Instant::now() > state.deadline;
        if state.overran {
            return Some("not sent, since the rule had used up its time");
        }
        (state.silences_left.get(&message_type) == Some(&0))
            .then_some("not sent, since the requests before it went unanswered")
    }
}

/// Repeats a request, and judges how long the device takes, without the time that the bytes spend on the bus.
pub(super) async fn time_answers(findings: &mut Findings, protocol: &str, ask: impl AsyncFn() -> Reply) {
    let mut replies = Vec::new();
    for _ in 0..TIMED_REQUESTS {
        replies.push(ask().await);
    }
    let times: Vec<_> = replies.iter().map(Reply::first_delay).collect();
    let worst = replies.into_iter().max_by_key(|reply| (reply.attempts, reply.delay));
    let check = timing(format!("{protocol} answer time"), &times, ANSWER_LIMIT);
    findings.add(check.with(worst.map(|reply| reply.exchange)));
    let mut times: Vec<_> = times.into_iter().flatten().collect();
    times.sort();
    for (which, time) in [("median", times.get(times.len() / 2)), ("slowest", times.last())] {
        if let Some(time) = time {
            let name = format!("{protocol} answer time, {which}");
            findings.measure(name, millis(*time), "ms", Some(millis(ANSWER_LIMIT)));
        }
    }
}
