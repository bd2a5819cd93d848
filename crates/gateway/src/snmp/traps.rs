//! One trap for each entry of the event log.

use std::convert::Infallible;

use async_snmp::{Agent, Oid, Value, VarBind};
use sideband_service::Entry;
use tokio::time::Instant;

use super::entities::{NAME, PHYSICAL};
use super::mib::{Mib, oid, text};
use super::system::own_oid;
use crate::Parts;
use crate::lan::catalogue::subjects;

const COLD_START: [u32; 10] = [1, 3, 6, 1, 6, 3, 1, 1, 5, 1];

/// It outlives the agent, so nothing is lost while that starts afresh.
pub(super) struct Feed {
    /// The last entry that was sent.
    cursor: u64,
    has_begun: bool,
}

impl Feed {
    pub(super) fn new(parts: &Parts) -> Self {
        Self { cursor: parts.service.event_log().last_id(), has_begun: false }
    }

    pub(super) async fn send(&mut self, parts: &Parts, agent: &Agent, mib: &Mib) -> Infallible {
        if !std::mem::replace(&mut self.has_begun, true) {
            agent.send_trap_best_effort(&COLD_START.into(), mib.ticks(Instant::now()), Vec::new()).await;
        }
        loop {
            let (id, entry) = parts.service.event_log().after(self.cursor).await;
            let (trap, objects) = describe(parts, mib, id, &entry);
            agent.send_trap_best_effort(&trap, mib.ticks(Instant::now()), objects).await;
            self.cursor = id;
        }
    }
}

/// The trap's own OID says how severe it is, since that is what receivers route by.
fn describe(parts: &Parts, mib: &Mib, id: u64, entry: &Entry) -> (Oid, Vec<VarBind>) {
    let (entities, notice) = (mib.entities(), &entry.notice);
    let severity = match notice.severity.as_str() {
        "Critical" => 3,
        "Warning" => 2,
        _ => 1,
    };
    let values = [
        Value::Gauge32(id as u32),
        text(&notice.id),
        text(&notice.text),
        text(entry.origin.as_deref().unwrap_or_default()),
        text(entry.resolution.as_deref().unwrap_or_default()),
    ];
    let own = (1..).zip(values).map(|(object, value)| VarBind::new(own_oid(parts, &[1, object, 0]), value));
    let mut names = subjects(entry).chain([parts.platform.system.clone()]);
    let name = names
        .find_map(|name| Some(VarBind::new(oid(&PHYSICAL, &[NAME, entities.index_of(&name)?]), text(&name))));
    (own_oid(parts, &[0, severity]), own.chain(name).collect())
}
