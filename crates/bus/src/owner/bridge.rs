//! Asking a bridge which EID it gave to the endpoint at an address behind it.

use std::sync::Arc;
use std::time::Duration;

use sideband_model::event::EventKind;
use sideband_wire::mctp::control::{GetRoutingTableEntries, LAST, RouteKind, RoutingEntry};
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{LocateError, Locator};
use crate::link::Peer;
use crate::{Endpoint, Priority};

/// The slots behind a bridge tend to ask together, and one answer serves them all.
const TABLE_LIFETIME: Duration = Duration::from_millis(200);
/// A dead bridge costs a time-out to ask, so that answer serves for longer.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// A network has fewer EIDs than this.
const MAX_ENTRIES: usize = 256;

pub(super) struct Bridge {
    name: String,
    state: Mutex<State>,
}

struct State {
    locator: Locator,
    table: Option<(Instant, Result<Table, LocateError>)>,
    reported_lost: bool,
}

#[derive(Clone)]
struct Table {
    bridge: Peer,
    /// Without the BMC and the bridge itself.
    entries: Vec<RoutingEntry>,
}

impl Bridge {
    pub(super) fn new(locator: Locator) -> Arc<Self> {
        let name = locator.name.clone();
        Arc::new(Self { name, state: Mutex::new(State { locator, table: None, reported_lost: false }) })
    }

    /// With no address, the bridge must have just one endpoint behind it.
    pub(super) async fn find(&self, address: Option<u8>) -> Result<Peer, LocateError> {
        let table = self.state.lock().await.table().await?;
        let at_address = |entry: &&RoutingEntry| {
            entry.kind() != RouteKind::Range && (address.is_none() || entry.address.seven_bit() == address)
        };
        match table.entries.iter().filter(at_address).collect::<Vec<_>>().as_slice() {
            [entry] => Ok(Peer { eid: entry.starting_eid, ..table.bridge }),
            found => Err(LocateError::NotListed { bridge: self.name.clone(), found: found.len() }),
        }
    }
}

impl State {
    async fn table(&mut self) -> Result<Table, LocateError> {
        if let Some((_, table)) = self.table.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return table.clone();
        }
        let table = self.read_table().await;
        let Locator { name, events, .. } = &self.locator;
        let table = match table {
            Ok(table) => {
                if std::mem::take(&mut self.reported_lost) {
                    events.raise(name, EventKind::BridgeBack);
                }
                Ok(table)
            }
            // The bridge in front of this one is the cause, and has been reported.
            Err(further_up @ LocateError::BridgeDown { .. }) => Err(further_up),
            Err(cause) => {
                if !std::mem::replace(&mut self.reported_lost, true) {
                    events.raise(name, EventKind::BridgeLost { cause: cause.to_string() });
                }
                Err(LocateError::BridgeDown { bridge: name.clone() })
            }
        };
        let lifetime = if table.is_ok() { TABLE_LIFETIME } else { FAILURE_LIFETIME };
        self.table = Some((Instant::now() + lifetime, table.clone()));
        table
    }

    async fn read_table(&mut self) -> Result<Table, LocateError> {
        let bridge = self.locator.locate().await?;
        Ok(Table { bridge: bridge.peer, entries: routes_behind(&bridge).await? })
    }
}

/// A bridge's routing table, without the BMC and the bridge itself.
pub async fn routes_behind(bridge: &Endpoint) -> Result<Vec<RoutingEntry>, LocateError> {
    let (mut entries, mut entry_handle) = (Vec::new(), 0);
    for _ in 0..MAX_ENTRIES {
        let page = bridge.call(Priority::Control, GetRoutingTableEntries { entry_handle }).await?;
        entries.extend(page.entries.0);
        if page.next_handle == LAST {
            let upstream = [bridge.bus.local_eid(), bridge.eid()];
            entries.retain(|entry| {
                entry.starting_eid.is_assignable() && !upstream.contains(&entry.starting_eid)
            });
            return Ok(entries);
        }
        if entries.len() > MAX_ENTRIES || page.next_handle == entry_handle {
            break;
        }
        entry_handle = page.next_handle;
    }
    Err(LocateError::EndlessTable)
}
