//! Finding the endpoints on a link, and those behind its bridges.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use sideband_bus::link::Peer;
use sideband_bus::owner::{LocateError, Networks, routes_behind};
use sideband_bus::{CallError, Priority::Control};
use sideband_model::platform::Attachment;
use sideband_wire::mctp::Eid;
use sideband_wire::mctp::control::{EndpointId, GetEndpointId, RouteKind, RoutingEntry};

use crate::options::ADDRESSES;
use crate::{Session, SessionError};

/// A bridge that has just been given its pool needs time to hand it out.
const SETTLING: Duration = Duration::from_millis(250);
const SETTLING_READS: usize = 12;
const MAX_BRIDGE_DEPTH: usize = 4;
/// Nothing answers to a reserved EID, whereas the null one would reach the far end.
const UNREACHABLE: Eid = Eid(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Found {
    /// How it is reached. The EID is null if it could not be given one.
    pub peer: Peer,
    /// Its seven-bit address on its own segment.
    pub address: Option<u8>,
    /// The bridge that it sits directly behind.
    pub behind: Option<Eid>,
    pub is_bridge: bool,
    /// Whether anything came back from it.
    pub answers: bool,
    /// What went wrong in finding it, in giving it an EID or in reading its routes.
    pub problem: Option<String>,
}

impl Found {
    fn new(peer: Peer, answer: &Result<EndpointId, CallError>) -> Self {
        Self {
            peer,
            address: peer.address,
            behind: None,
            is_bridge: answer.as_ref().is_ok_and(EndpointId::is_bridge),
            answers: !answer.as_ref().is_err_and(CallError::is_silence),
            problem: answer.as_ref().err().map(CallError::to_string),
        }
    }

    /// Such as `EID 9 at 0x1d`.
    pub fn name(&self) -> String {
        match (self.peer.eid, self.address) {
            (Eid::NULL, None) => "the far end".into(),
            (Eid::NULL | UNREACHABLE, Some(address)) => format!("the device at {address:#04x}"),
            (eid, None) => eid.to_string(),
            (eid, Some(address)) => format!("{eid} at {address:#04x}"),
        }
    }
}

impl Session {
    /// Every endpoint that the options choose, each bridge before what is behind it. Unless EIDs were named, this
    /// assigns them, and a device keeps the one that it has. It may be called again, as after a power cycle.
    ///
    /// What was named, or is the far end of a point-to-point link, is listed even if it is silent.
    pub async fn discover(&self) -> Result<Vec<Found>, SessionError> {
        let shared = self.link.is_shared()?;
        let named = &self.options.address;
        let scans = shared && named.is_empty() && self.simulated;
        let addresses: Vec<_> = if scans {
            ADDRESSES.filter(|address| *address != self.bus.settings.local_address()).map(Some).collect()
        } else if shared && !named.is_empty() {
            BTreeSet::from_iter(named).into_iter().copied().map(Some).collect()
        } else {
            vec![None]
        };
        if !self.options.eid.is_empty() {
            return self.find_by_eid(&addresses).await;
        }
        let mut first_hop = self.ask(Eid::NULL, &addresses).await?;
        first_hop.retain(|(found, _)| found.answers || !scans);
        let mut all = Vec::new();
        for found in self.assign(first_hop).await {
            self.descend(found, 0, &mut all).await;
        }
        Ok(if shared || named.is_empty() { all } else { choose(all, named) })
    }

    /// Each with the EID that it says it has.
    async fn ask(&self, eid: Eid, addresses: &[Option<u8>]) -> Result<Vec<(Found, Eid)>, SessionError> {
        let asked = addresses.iter().map(async |&address| {
            let peer = Peer { eid, address };
            match self.bus.endpoint(peer).call(Control, GetEndpointId {}).await {
                Err(CallError::Link(cause)) => Err(SessionError::Link(cause)),
                answer => Ok((Found::new(peer, &answer), answer.map_or(Eid::NULL, |answer| answer.eid))),
            }
        });
        join_all(asked).await.into_iter().collect()
    }

    async fn find_by_eid(&self, addresses: &[Option<u8>]) -> Result<Vec<Found>, SessionError> {
        let mut all = Vec::new();
        for eid in BTreeSet::from_iter(&self.options.eid) {
            let asked = self.ask(Eid(*eid), addresses).await?;
            let best = asked.into_iter().min_by_key(|(found, _)| !found.answers);
            all.extend(
                best.map(|(found, _)| Found { address: found.address.filter(|_| found.answers), ..found }),
            );
        }
        Ok(all)
    }

    async fn assign(&self, mut first_hop: Vec<(Found, Eid)>) -> Vec<Found> {
        // Those that have an EID go first, or it might be given to another.
        first_hop.sort_by_key(|(_, current)| !current.is_assignable());
        let networks = Networks::of_bus(self.bus.clone());
        // Each holds its EIDs until all are assigned.
        let mut locators = Vec::new();
        for (found, _) in first_hop.iter_mut().filter(|(found, _)| found.answers) {
            let bus = self.bus.settings.name.clone();
            let attachment = Attachment { bus, bridge: None, address: found.address, static_eid: None };
            let Some(mut locator) = networks.locator(&found.name(), &attachment) else { continue };
            match locator.locate().await {
                Ok(endpoint) => found.peer.eid = endpoint.eid(),
                Err(cause) => {
                    found.problem = Some(cause.to_string());
                    let now = self.endpoint(found).call(Control, GetEndpointId {}).await.map(|it| it.eid);
                    found.peer.eid = now.ok().filter(|eid| eid.is_assignable()).unwrap_or(Eid::NULL);
                }
            }
            locators.push(locator);
        }
        first_hop.sort_by_key(|(found, _)| found.address);
        first_hop.into_iter().map(|(found, _)| found).collect()
    }

    async fn descend(&self, mut found: Found, depth: usize, all: &mut Vec<Found>) {
        let mut routes = Vec::new();
        if found.is_bridge && depth == MAX_BRIDGE_DEPTH {
            found.problem = Some(format!("bridges are followed only {MAX_BRIDGE_DEPTH} deep"));
        } else if found.is_bridge {
            match self.settled_routes(&found).await {
                Ok(read) => routes = read,
                Err(cause) => found.problem = Some(cause.to_string()),
            }
        }
        let bridge = found.peer;
        all.push(found);
        routes.retain(|route| route.kind() != RouteKind::Range);
        routes.sort_by_key(|route| route.starting_eid);
        routes.dedup_by_key(|route| route.starting_eid);
        // Together, so that a table full of silent endpoints costs one time-out.
        let children = routes.iter().map(async |route| {
            let peer = Peer { eid: route.starting_eid, ..bridge };
            let answer = self.bus.endpoint(peer).call(Control, GetEndpointId {}).await;
            Found {
                address: route.address.seven_bit(),
                behind: Some(bridge.eid),
                ..Found::new(peer, &answer)
            }
        });
        for child in join_all(children).await {
            if all.iter().all(|known| known.peer.eid != child.peer.eid) {
                Box::pin(self.descend(child, depth + 1, all)).await;
            }
        }
    }

    /// Reads until the table lists something and has stopped growing.
    async fn settled_routes(&self, bridge: &Found) -> Result<Vec<RoutingEntry>, LocateError> {
        let bridge = self.endpoint(bridge);
        let mut routes = routes_behind(&bridge).await?;
        for _ in 0..SETTLING_READS {
            tokio::time::sleep(SETTLING).await;
            let before = std::mem::replace(&mut routes, routes_behind(&bridge).await?);
            if !routes.is_empty() && before == routes {
                break;
            }
        }
        Ok(routes)
    }
}

/// The endpoints at these addresses behind a point-to-point link. If none is there, all that can be said is why.
fn choose(all: Vec<Found>, addresses: &[u8]) -> Vec<Found> {
    let Some(far_end) = all.first().filter(|far_end| far_end.answers).cloned() else { return all };
    let mut chosen: Vec<Found> = Vec::new();
    for found in all {
        let is_behind_chosen = chosen.iter().any(|bridge| Some(bridge.peer.eid) == found.behind);
        if is_behind_chosen || found.address.is_some_and(|address| addresses.contains(&address)) {
            chosen.push(found);
        }
    }
    for &address in addresses {
        if chosen.iter().all(|found| found.address != Some(address)) {
            chosen.push(Found {
                peer: Peer { eid: UNREACHABLE, address: None },
                address: Some(address),
                behind: Some(far_end.peer.eid),
                is_bridge: false,
                answers: false,
                problem: Some(format!("{} lists nothing at this address", far_end.name())),
            });
        }
    }
    chosen
}
