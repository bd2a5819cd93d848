//! Asking a slot's owner to do something. Facts come back through the inventory.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::inventory::SpdmReport;

/// Commands that may wait for one slot.
pub const QUEUE_LENGTH: usize = 8;

#[derive(Debug)]
pub struct Command {
    /// The account or service that asked.
    pub caller: String,
    pub action: Action,
    /// Act even on a device that the attestation policy refuses.
    pub force: bool,
    /// The command is not started after this.
    pub deadline: Instant,
    pub reply: oneshot::Sender<Outcome>,
}

/// Only [`Action::Measure`] gives a report.
pub type Outcome = Result<Option<Arc<SpdmReport>>, Refusal>;

#[derive(Debug, Clone, PartialEq)]
pub enum Action {
    /// `cap` is the ID of one of the module's power caps.
    SetPowerCap {
        cap: String,
        watts: f64,
    },
    Reset,
    /// Also forgets the slot's stored power caps.
    ResetToDefaults,
    /// Ends when the new verdict is in the inventory, whatever it is.
    Attest,
    /// A fresh SPDM exchange, whose evidence goes to the caller.
    Measure(MeasurementRequest),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MeasurementRequest {
    /// `None` takes a random one.
    pub nonce: Option<[u8; 32]>,
    /// The certificate slot whose key signs.
    pub slot: u8,
    /// As in SPDM: 255 alone is all of them, and 0 is their count.
    pub indices: Vec<u8>,
    /// Prefer bit streams to digests.
    pub raw: bool,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("there is no slot {0}")]
    NoSuchSlot(String),
    #[error("{QUEUE_LENGTH} commands are already waiting for this device")]
    Busy,
    #[error("the device is not ready")]
    NotReady,
    #[error("the device has not passed attestation, and the policy is to enforce it")]
    NotTrusted,
    #[error("the device has no such control")]
    Unsupported,
    /// The device cannot give what was asked of it.
    #[error("{0}")]
    Incapable(String),
    #[error("{value} is outside the device's limits, {min} to {max}")]
    OutOfRange { value: f64, min: f64, max: f64 },
    #[error("the device did not do it: {0}")]
    Device(String),
    #[error("it was done, and could not be stored for the next start: {0}")]
    NotStored(String),
    #[error("the command was interrupted or ran out of time, and may or may not have taken effect")]
    Unfinished,
}

/// The sending end of every slot's queue.
#[derive(Debug, Clone, Default)]
pub struct Commands {
    queues: Arc<BTreeMap<String, mpsc::Sender<Command>>>,
}

impl Commands {
    /// Also gives each slot's receiving end, in order.
    pub fn new<'a>(slots: impl IntoIterator<Item = &'a str>) -> (Self, Vec<mpsc::Receiver<Command>>) {
        let channels = slots.into_iter().map(|slot| {
            let (sender, receiver) = mpsc::channel(QUEUE_LENGTH);
            ((slot.to_owned(), sender), receiver)
        });
        let (queues, receivers) = channels.unzip();
        (Self { queues: Arc::new(queues) }, receivers)
    }

    pub async fn run(
        &self,
        slot: &str,
        caller: &str,
        action: Action,
        force: bool,
        patience: Duration,
    ) -> Result<(), Refusal> {
        self.send(slot, caller, action, force, patience).await.map(drop)
    }

    pub async fn measure(
        &self,
        slot: &str,
        caller: &str,
        request: MeasurementRequest,
        patience: Duration,
    ) -> Result<Arc<SpdmReport>, Refusal> {
        self.send(slot, caller, Action::Measure(request), false, patience).await?.ok_or(Refusal::Unfinished)
    }

    async fn send(
        &self,
        slot: &str,
        caller: &str,
        action: Action,
        force: bool,
        patience: Duration,
    ) -> Outcome {
        let queue = self.queues.get(slot).ok_or_else(|| Refusal::NoSuchSlot(slot.into()))?;
        let (reply, outcome) = oneshot::channel();
        let deadline = Instant::now() + patience;
        queue.try_send(Command { caller: caller.into(), action, force, deadline, reply }).map_err(
            |error| match error {
                mpsc::error::TrySendError::Full(_) => Refusal::Busy,
                mpsc::error::TrySendError::Closed(_) => Refusal::NotReady,
            },
        )?;
        timeout_at(deadline, outcome).await.ok().and_then(Result::ok).unwrap_or(Err(Refusal::Unfinished))
    }
}
