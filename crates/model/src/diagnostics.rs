//! Asking a device for a log, or for a self test. These take long, so they have a queue apart from commands.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

/// A longer log is cut here.
pub const MAX_LOG_BYTES: usize = 4 << 20;
/// For the device's task to take an errand up.
const PATIENCE: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub struct Errand {
    pub taken_up: oneshot::Sender<()>,
    pub work: Work,
}

/// It is given up when its caller leaves.
#[derive(Debug)]
pub enum Work {
    ReadLog(u16, oneshot::Sender<Result<Vec<u8>, String>>),
    SelfTest(oneshot::Sender<Vec<TestCase>>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCase {
    pub name: &'static str,
    pub verdict: Verdict,
    pub detail: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Passed,
    Failed,
    /// There was nothing to test it against.
    Skipped,
}

#[derive(Debug, Clone, Default)]
pub struct Diagnostics {
    queues: Arc<BTreeMap<String, mpsc::Sender<Errand>>>,
}

impl Diagnostics {
    /// Also gives each slot's receiving end, in order.
    pub fn new<'a>(slots: impl IntoIterator<Item = &'a str>) -> (Self, Vec<mpsc::Receiver<Errand>>) {
        let channels = slots.into_iter().map(|slot| {
            let (sender, receiver) = mpsc::channel(1);
            ((slot.to_owned(), sender), receiver)
        });
        let (queues, receivers) = channels.unzip();
        (Self { queues: Arc::new(queues) }, receivers)
    }

    /// `file` is the ID of one of the module's logs.
    pub async fn read_log(&self, slot: &str, file: u16) -> Result<Vec<u8>, String> {
        self.send(slot, |reply| Work::ReadLog(file, reply)).await?
    }

    pub async fn self_test(&self, slot: &str) -> Result<Vec<TestCase>, String> {
        self.send(slot, Work::SelfTest).await
    }

    async fn send<T>(&self, slot: &str, work: impl FnOnce(oneshot::Sender<T>) -> Work) -> Result<T, String> {
        let queue = self.queues.get(slot).ok_or_else(|| format!("there is no slot {slot}"))?;
        let ((taken_up, is_taken_up), (reply, outcome)) = (oneshot::channel(), oneshot::channel());
        let hand_over = async {
            queue.send(Errand { taken_up, work: work(reply) }).await.ok()?;
            is_taken_up.await.ok()
        };
        timeout(PATIENCE, hand_over).await.ok().flatten().ok_or("the device is not ready")?;
        outcome.await.map_err(|_| "the device restarted, or stopped answering".into())
    }
}
