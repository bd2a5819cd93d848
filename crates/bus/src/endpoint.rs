//! The handle that a conversation uses to talk to one device.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use sideband_wire::command::{CompletionCode, Direction, Header, INSTANCE_IDS, Protocol, Request};
use sideband_wire::mctp::{Eid, MessageType};
use sideband_wire::{DecodeError, Reader, Wire};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};

use crate::id_pool::{IdPool, Lease};
use crate::link::{Flow, Incoming, Peer};
use crate::{Bus, Priority, lock};

/// MCTP, PLDM and OCP's vendor messages agree on these three.
const RESPONSE_TIMEOUT: Duration = Duration::from_millis(300);
const ATTEMPTS: u8 = 3;
const NOT_READY_DELAY: Duration = Duration::from_millis(250);
/// A device may take a request with the same instance ID for a retry until this has passed.
const INSTANCE_EXPIRY: Duration = Duration::from_secs(6);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum CallError {
    #[error("no answer to {command}")]
    Silent { command: &'static str },
    #[error("{command} was refused: {code}")]
    Refused { command: &'static str, code: CompletionCode },
    #[error("the answer to {command} is malformed: {cause}")]
    Malformed { command: &'static str, cause: DecodeError },
    #[error("{0}")]
    Link(String),
}

impl CallError {
    /// Whether the device may be gone, as opposed to having given a bad answer.
    pub fn is_silence(&self) -> bool {
        matches!(self, Self::Silent { .. } | Self::Link(_))
    }
}

#[derive(Clone)]
pub struct Endpoint {
    pub(crate) bus: Arc<Bus>,
    pub(crate) peer: Peer,
    pub(crate) lanes: Arc<Lanes>,
}

/// A device takes one request at a time in each protocol, so a slow signature delays no reading.
#[derive(Default)]
pub(crate) struct Lanes {
    control: Lane,
    pldm: Lane,
    spdm: Lane,
    vendor: Lane,
}

struct Lane {
    turn: Mutex<()>,
    instances: Arc<IdPool>,
    /// The size of the last answer to each kind of request. Without it, long answers from many devices would be let
    /// onto the bus together.
    answer_sizes: std::sync::Mutex<HashMap<Kind, usize>>,
}

/// A request's name and code.
type Kind = (&'static str, u8);

/// A response with any completion code but "not ready". Its instance ID is not reused while this lives.
pub struct Reply {
    pub code: CompletionCode,
    /// What follows the completion code.
    pub body: Vec<u8>,
    instance: Lease,
}

impl Default for Lane {
    fn default() -> Self {
        let instances = IdPool::new(INSTANCE_IDS, INSTANCE_EXPIRY);
        Self { turn: Mutex::new(()), instances, answer_sizes: Default::default() }
    }
}

impl Lanes {
    fn of(&self, message_type: MessageType) -> &Lane {
        match message_type {
            MessageType::CONTROL => &self.control,
            MessageType::PLDM => &self.pldm,
            MessageType::SPDM => &self.spdm,
            _ => &self.vendor,
        }
    }

    pub(crate) fn instances_in_use(&self) -> usize {
        [&self.control, &self.pldm, &self.spdm, &self.vendor].iter().map(|lane| lane.instances.in_use()).sum()
    }
}

impl Reply {
    pub fn instance(&self) -> u8 {
        self.instance.id
    }

    pub fn decode<T: Wire>(&self, command: &'static str) -> Result<T, CallError> {
        match self.code {
            CompletionCode::SUCCESS => {
                T::decode(&self.body).map_err(|cause| CallError::Malformed { command, cause })
            }
            code => Err(CallError::Refused { command, code }),
        }
    }
}

impl Endpoint {
    pub fn eid(&self) -> Eid {
        self.peer.eid
    }

    pub fn bus(&self) -> &Arc<Bus> {
        &self.bus
    }

    pub async fn call<R: Request>(&self, priority: Priority, request: R) -> Result<R::Response, CallError> {
        self.command(priority, R::PROTOCOL, R::COMMAND, R::NAME, &request.encode()).await?.decode(R::NAME)
    }

    /// [`Endpoint::call`] for a command that is known only from a table.
    pub async fn command(
        &self,
        priority: Priority,
        protocol: Protocol,
        command: u8,
        name: &'static str,
        body: &[u8],
    ) -> Result<Reply, CallError> {
        let lane = self.lanes.of(protocol.message_type());
        for attempt in 1..=ATTEMPTS {
            let mut instance = lane.instances.lease().await;
            let header = Header { protocol, direction: Direction::Request, instance: instance.id, command };
            let request = [&header.encode(), body].concat();
            let answers =
                |response: &[u8]| Header::decode(response).is_ok_and(|response| response.answers(&header));
            let attempts =
                Attempts { kind: (name, command), priority, count: ATTEMPTS, patience: RESPONSE_TIMEOUT };
            let response = self.transact(lane, attempts, &request, answers).await?;
            instance.answered();

            let mut reader = Reader::new(&response);
            let code = reader.read::<Header>("header").and_then(|_| reader.read("completion_code"));
            match code.map_err(|cause| CallError::Malformed { command: name, cause })? {
                CompletionCode::NOT_READY if attempt < ATTEMPTS => sleep(NOT_READY_DELAY).await,
                CompletionCode::NOT_READY => {}
                code => return Ok(Reply { code, body: reader.peek().to_vec(), instance }),
            }
        }
        Err(CallError::Refused { command: name, code: CompletionCode::NOT_READY })
    }

    /// One SPDM exchange, without the type byte. It is never retried, which would spoil the transcript.
    /// `processing` is the time that the device may take, apart from the bus's.
    pub async fn exchange_spdm(&self, request: &[u8], processing: Duration) -> Result<Vec<u8>, CallError> {
        let attempts = Attempts {
            kind: ("SPDM", request.get(1).copied().unwrap_or(0)),
            priority: Priority::Bulk,
            count: 1,
            patience: processing + RESPONSE_TIMEOUT,
        };
        let request = [&[MessageType::SPDM.0], request].concat();
        let answers = |response: &[u8]| response.first() == Some(&MessageType::SPDM.0);
        Ok(self.transact(&self.lanes.spdm, attempts, &request, answers).await?.split_off(1))
    }

    /// The requests and events that this device starts. Only the newest inbox gets them.
    pub fn inbox(&self) -> mpsc::Receiver<Incoming> {
        self.bus.open_inbox(self.peer.eid)
    }

    pub fn reply(&self, to: &Incoming, message: &[u8]) {
        self.bus.reply(to, message);
    }

    /// Waits until the bus has room for a reply that carries so many bytes of firmware. Send it at once.
    pub async fn wait_for_image_turn(&self, size: usize) {
        let cost = self.bus.time_for(size);
        self.bus.scheduler.admit(Priority::Image, cost).await;
        // The reply is charged for when it is sent.
        self.bus.scheduler.settle(cost, Duration::ZERO);
    }

    /// A retry repeats the request's bytes, so that the device can tell it from a new one.
    async fn transact(
        &self,
        lane: &Lane,
        Attempts { kind, priority, count, patience }: Attempts,
        request: &[u8],
        answers: impl Fn(&[u8]) -> bool,
    ) -> Result<Vec<u8>, CallError> {
        let Bus { scheduler, counters, link, .. } = &*self.bus;
        let (guess, longest_reply) = match priority {
            Priority::Bulk => (256, self.bus.time_for(2048)),
            Priority::Slow => (64, Duration::ZERO),
            _ => (16, Duration::ZERO),
        };
        let expected_reply = self.bus.time_for(lock(&lane.answer_sizes).get(&kind).copied().unwrap_or(guess));
        let sending = self.bus.time_for(request.len());
        // The bus first, then the device: a bulk request that waits for its turn must not hold the lane.
        scheduler.admit(priority, sending + expected_reply).await;
        let _turn = lane.turn.lock().await;
        let mut flow = link.open(self.peer).await;
        counters.requests.add();
        for attempt in 1..=count {
            if attempt > 1 {
                counters.retries.add();
                scheduler.admit(priority, sending + expected_reply).await;
            }
            flow.send(request).map_err(|cause| CallError::Link(cause.to_string()))?;
            let response =
                timeout(patience + sending + longest_reply, self.answer(&mut *flow, &answers)).await;
            if let Ok(response) = response {
                let response = response.map_err(|cause| CallError::Link(cause.to_string()))?;
                scheduler.settle(expected_reply, self.bus.time_for(response.len()));
                lock(&lane.answer_sizes).insert(kind, response.len());
                return Ok(response);
            }
        }
        counters.timeouts.add();
        Err(CallError::Silent { command: kind.0 })
    }

    async fn answer(&self, flow: &mut dyn Flow, answers: impl Fn(&[u8]) -> bool) -> std::io::Result<Vec<u8>> {
        loop {
            let response = flow.receive().await?;
            if answers(&response) {
                return Ok(response);
            }
            self.bus.counters.late_replies.add();
        }
    }
}

struct Attempts {
    kind: Kind,
    priority: Priority,
    count: u8,
    patience: Duration,
}
