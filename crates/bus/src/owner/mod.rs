//! The topmost bus owner: gives out EIDs and pools, and finds the endpoint that is wired to each slot.

mod bridge;
mod eids;
mod locator;

use std::collections::BTreeMap;
use std::sync::Arc;

use sideband_model::event::Events;
use sideband_model::platform::{Attachment, Sku};
use sideband_wire::mctp::Eid;

pub use bridge::routes_behind;
pub use locator::{Announcement, Announcements, Locator};

use crate::{Bus, CallError};
use bridge::Bridge;
use eids::Eids;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LocateError {
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("bridge {bridge} cannot be reached")]
    BridgeDown { bridge: String },
    #[error("bridge {bridge} lists {found} endpoints at this address")]
    NotListed { bridge: String, found: usize },
    #[error("the board gives it no address, and its link is a shared bus")]
    NoAddress,
    #[error("the bus's owner has not given it an EID yet")]
    NoEidYet,
    #[error("the bus's owner does not list {0}")]
    Unlisted(Eid),
    #[error("its network has no run of {0} free EIDs")]
    Exhausted(u8),
    #[error("it will not give up {eid}, which belongs to {holder}")]
    Clash { eid: Eid, holder: String },
    #[error("it refuses its static EID {wanted}, and keeps {kept}")]
    StaticRefused { wanted: u8, kept: Eid },
    #[error("it refuses the pool of EIDs that it asked for")]
    PoolRefused,
    #[error("its routing table does not end")]
    EndlessTable,
}

/// Every MCTP network of a board.
pub struct Networks {
    buses: BTreeMap<String, Arc<Bus>>,
    eids: BTreeMap<u32, Eids>,
    bridges: BTreeMap<String, Arc<Bridge>>,
    /// By bus: the bridge at the far end, if a point-to-point link stands in for a shared bus.
    far_ends: BTreeMap<String, Arc<Bridge>>,
    events: Events,
}

impl Networks {
    pub fn new(sku: &Sku, buses: impl IntoIterator<Item = Arc<Bus>>, events: Events) -> Self {
        let buses: BTreeMap<_, _> = buses.into_iter().map(|bus| (bus.settings.name.clone(), bus)).collect();
        let mut eids: BTreeMap<u32, Eids> = BTreeMap::new();
        for (name, bus) in &buses {
            let network = eids.entry(bus.settings.network).or_default();
            network.reserve(bus.local_eid(), "the BMC");
            let slots = sku.slots.iter().map(|slot| (&slot.name, &slot.attachment));
            for (holder, attachment) in slots.chain(sku.bridges.iter().map(|b| (&b.name, &b.attachment))) {
                if let Some(eid) = attachment.static_eid.filter(|_| attachment.bus == *name) {
                    network.reserve(Eid(eid), holder);
                }
            }
        }
        let mut networks = Self { buses, eids, bridges: BTreeMap::new(), far_ends: BTreeMap::new(), events };
        networks.far_ends = (networks.buses.keys())
            .filter_map(|bus| {
                let attachment =
                    Attachment { bus: bus.clone(), bridge: None, address: None, static_eid: None };
                Some((bus.clone(), Bridge::new(networks.locator(bus, &attachment)?)))
            })
            .collect();
        // A bridge can be built once the one in front of it has been.
        while let Some(locator) = (sku.bridges.iter())
            .filter(|bridge| !networks.bridges.contains_key(&bridge.name))
            .find_map(|bridge| networks.locator(&bridge.name, &bridge.attachment))
        {
            networks.bridges.insert(locator.name.clone(), Bridge::new(locator));
        }
        networks
    }

    /// One bus, of which no board tells.
    pub fn of_bus(bus: Arc<Bus>) -> Self {
        let eids = Eids::default();
        eids.reserve(bus.local_eid(), "the BMC");
        Self {
            eids: [(bus.settings.network, eids)].into(),
            buses: [(bus.settings.name.clone(), bus)].into(),
            bridges: BTreeMap::new(),
            far_ends: BTreeMap::new(),
            events: Events::default(),
        }
    }

    pub fn buses(&self) -> impl Iterator<Item = &Arc<Bus>> {
        self.buses.values()
    }

    /// `None` if the attachment names a bus or bridge that the board lacks.
    pub fn locator(&self, name: &str, attachment: &Attachment) -> Option<Locator> {
        let bus = self.buses.get(&attachment.bus)?.clone();
        let bridge = match &attachment.bridge {
            Some(bridge) => Some(self.bridges.get(bridge)?.clone()),
            None => None,
        };
        Some(Locator {
            name: name.into(),
            attachment: attachment.clone(),
            eids: self.eids.get(&bus.settings.network)?.clone(),
            far_end: self.far_ends.get(&attachment.bus).cloned(),
            events: self.events.clone(),
            bus,
            bridge,
            eid: None,
            pool: None,
            listed_as: None,
        })
    }

    /// Every EID that is given out now, with its network and holder.
    pub fn leased_eids(&self) -> Vec<(u32, Eid, String)> {
        let of = |(network, eids): (&u32, &Eids)| {
            eids.leased().into_iter().map(|(eid, holder)| (*network, eid, holder)).collect::<Vec<_>>()
        };
        self.eids.iter().flat_map(of).collect()
    }
}
