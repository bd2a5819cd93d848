//! The aggregation service: baseboards whose own controllers (AMCs) are shown beside this BMC's hardware.
//!
//! `sources` is how to reach each, `watch` runs its mirror, `tree` serves that, and `forward` sends changes on.

mod forward;
mod sources;
mod tree;
mod update;
mod watch;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_mirror::Mirror;
use sideband_service::{Kept, Notice, lock};
use sideband_store::{Document, Store, StoreError};
use tokio::sync::oneshot;

use super::Site;
use crate::body::clipped;
pub(super) use forward::cancel;
pub(super) use sources::routes;
pub(super) use tree::{add_members, find};
pub(super) use update::{ForwardedUpdate, update_of};

/// Of text that an AMC gave.
const MAX_TEXT_CHARS: usize = 400;
const MAX_ARGUMENTS: usize = 8;

pub(super) struct Aggregation {
    sources: Kept<sources::Stored>,
    remembered: Kept<Remembered>,
    /// Removing one stops it.
    running: Mutex<BTreeMap<String, Running>>,
}

struct Running {
    mirror: Arc<Mirror>,
    _alive: oneshot::Sender<()>,
}

/// For a restart.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Remembered {
    /// By source.
    outlines: BTreeMap<String, Vec<Value>>,
    /// By the ID of our task that follows it.
    tasks: BTreeMap<u64, forward::RemoteTask>,
}

impl Document for Remembered {
    const NAME: &'static str = "aggregated.json";
    const VERSION: u32 = 1;
}

impl Aggregation {
    pub(super) fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { sources: Kept::open(store)?, remembered: Kept::open(store)?, running: Mutex::default() })
    }

    fn mirror(&self, source: &str) -> Option<Arc<Mirror>> {
        lock(&self.running).get(source).map(|running| running.mirror.clone())
    }

    /// The one that `uri` would be in.
    fn mirror_of(&self, uri: &str) -> Option<Arc<Mirror>> {
        self.mirror(sideband_mirror::source_of(uri)?)
    }

    /// All goes on without it, so a write that fails is only logged.
    async fn remember(&self, change: impl FnOnce(&mut Remembered)) {
        let change = |remembered: &mut Remembered| {
            change(remembered);
            Ok::<_, sideband_service::ServiceError>(())
        };
        if let Err(error) = self.remembered.change(change).await {
            tracing::warn!("{error}");
        }
    }
}

pub(super) fn start(site: &Arc<Site>) {
    sources::ids(site).iter().for_each(|id| watch::restart(site, id));
    forward::resume(site);
}

/// From a message, an event record or a task's message. Older services give `Severity` alone.
fn notice_of(message: &Value) -> Option<Notice> {
    let short = |value: &Value| Some(clipped(value.as_str()?, MAX_TEXT_CHARS));
    let text = |key| message.get(key).and_then(short);
    let severity = text("MessageSeverity").or_else(|| text("Severity"));
    let arguments = message.get("MessageArgs").and_then(Value::as_array).into_iter().flatten();
    Some(Notice {
        id: text("MessageId")?,
        severity: severity.filter(|it| ["OK", "Critical"].contains(&it.as_str())).unwrap_or("Warning".into()),
        text: text("Message").unwrap_or_default(),
        arguments: arguments.filter_map(short).take(MAX_ARGUMENTS).collect(),
        resolution: text("Resolution"),
    })
}

/// Our own task has messages and events of its own.
fn is_about_a_task(notice: &Notice) -> bool {
    notice.id.starts_with("TaskEvent.")
}
