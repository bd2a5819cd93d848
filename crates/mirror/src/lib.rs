//! A live copy of a baseboard controller's (an AMC's) Redfish hardware, under names of its own.
//!
//! Three conversations keep it fresh, each on its own connection: `walk` reads the tree, `readings` the sensors, and
//! `events` the event stream. A read of the copy waits for none of them.

mod cache;
mod events;
mod heat;
mod names;
mod reader;
mod readings;
mod resource;
mod walk;

use std::convert::Infallible;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde_json::Value;
use sideband_client::Redfish;
use sideband_model::inventory::{Heat, Inventory};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use cache::Cache;
pub use names::{COLLECTIONS, Names, source_of};
pub use reader::{Answer, Fault, Login, Reader};
pub use resource::{Copy, Writes};

const RETRY: Duration = Duration::from_secs(2);
/// Trying a wrong password any sooner would lock the account for everyone.
const RETRY_AFTER_DENIAL: Duration = Duration::from_secs(300);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Link {
    /// Its tree is being read for the first time.
    Starting,
    Online,
    /// With the cause. It stays so until its whole tree has been read again.
    Lost(String),
}

pub struct Mirror {
    pub names: Names,
    login: Arc<Login>,
    inventory: Inventory,
    cache: Mutex<Cache>,
    link: watch::Sender<Link>,
    /// Something has changed, and the next walk should not wait.
    stirred: Notify,
    walked: watch::Sender<()>,
    lacked_a_temperature: AtomicBool,
}

impl Mirror {
    /// `outline` is an earlier [`Self::outline`], which is shown until the AMC answers.
    pub fn new(name: &str, login: Login, outline: &[Value], inventory: Inventory) -> Self {
        Self {
            names: Names::new(name),
            login: login.into(),
            inventory,
            cache: Cache::from_outline(outline).into(),
            link: watch::Sender::new(Link::Starting),
            stirred: Notify::new(),
            walked: watch::Sender::new(()),
            lacked_a_temperature: AtomicBool::new(false),
        }
    }

    /// Hands on each record of the AMC's events, with our names in it.
    pub async fn run(&self, records: mpsc::Sender<Value>) -> Infallible {
        let mut last_event = None;
        loop {
            let Err(fault) = self.converse(&records, &mut last_event).await;
            self.set_link(Link::Lost(fault.to_string()));
            self.report_heat();
            tokio::time::sleep(if fault == Fault::Denied { RETRY_AFTER_DENIAL } else { RETRY }).await;
        }
    }

    async fn converse(
        &self,
        records: &mpsc::Sender<Value>,
        last_event: &mut Option<String>,
    ) -> Result<Infallible, Fault> {
        // One request first, so that a wrong password counts as one failed login.
        let mut reader = self.reader(readings::PATIENCE);
        readings::heartbeat(&mut reader).await?;
        tokio::select! {
            ended = readings::follow(self, reader) => ended,
            ended = walk::repeat(self) => ended,
            never = events::follow(self, records, last_event) => match never {},
        }
    }

    pub fn link(&self) -> watch::Receiver<Link> {
        self.link.subscribe()
    }

    /// Wakes after each walk of the tree.
    pub fn walks(&self) -> watch::Receiver<()> {
        self.walked.subscribe()
    }

    /// What this adds to one of [`COLLECTIONS`].
    pub fn members(&self, collection: &str) -> Vec<String> {
        self.cache().members.get(collection).cloned().unwrap_or_default()
    }

    /// `is_off` says that the AMC has no reason to answer, since the host has no power.
    pub fn get(&self, uri: &str, is_off: bool, now: Instant) -> Option<Copy> {
        self.cache().copy(uri, &self.link.borrow(), is_off, now)
    }

    /// Who the systems, chassis and managers are, with nothing that changes while they run.
    pub fn outline(&self) -> Vec<Value> {
        self.cache().outline()
    }

    /// For requests that change something, or carry a file.
    pub fn client(&self) -> Redfish {
        let Login { url, trust, user, password } = &*self.login;
        Redfish::new(url.clone(), trust.clone(), user, password)
    }

    pub fn reader(&self, patience: Duration) -> Reader {
        Reader::new(self.login.clone(), patience)
    }

    /// Reads `uri` again now, and the rest of the tree soon, since one change has many effects.
    pub async fn refresh(&self, reader: &mut Reader, uri: &str) {
        if let Err(fault) = walk::load(self, reader, uri).await {
            tracing::debug!("cannot read {uri} again: {fault}");
        }
        self.stirred.notify_one();
    }

    fn cache(&self) -> MutexGuard<'_, Cache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn set_link(&self, link: Link) {
        self.link.send_if_modified(|known| std::mem::replace(known, link) != *known);
    }

    fn report_heat(&self) {
        let link = self.link.borrow().clone();
        let heat = match link {
            Link::Starting => Heat::Awaited,
            Link::Online => {
                // A module says that it is ready just before its first reading, so one round's grace is given.
                let heat = heat::of(&self.cache(), Instant::now());
                let was_lost = self.lacked_a_temperature.swap(heat == Heat::Lost, Relaxed);
                if heat == Heat::Lost && !was_lost { Heat::Awaited } else { heat }
            }
            Link::Lost(_) => Heat::Lost,
        };
        self.inventory.report_heat(self.names.source(), Some(heat));
    }
}

/// The items of a property that is an array.
fn items<'a>(object: &'a Value, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    object.get(key).and_then(Value::as_array).into_iter().flatten()
}

fn text<'a>(object: &'a Value, pointer: &str) -> Option<&'a str> {
    object.pointer(pointer)?.as_str()
}
