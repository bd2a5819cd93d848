//! Finding one slot's or bridge's endpoint, and giving it an EID if it is on the BMC's own bus.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use sideband_model::directory::{Directory, EndpointId, Listing};
use sideband_model::event::{EventKind, Events};
use sideband_model::platform::{Attachment, BusOwner};
use sideband_wire::mctp::Eid;
use sideband_wire::mctp::control::{
    AllocateEndpointIds, AllocateOperation, AllocateStatus, Assignment, GetEndpointId, SetEndpointId,
    SetOperation,
};
use tokio::sync::{broadcast, watch};

use super::LocateError;
use super::bridge::Bridge;
use super::eids::{EidLease, Eids};
use crate::Priority::Control;
use crate::link::Peer;
use crate::{Bus, CallError, Endpoint};

pub struct Locator {
    pub(super) name: String,
    pub(super) attachment: Attachment,
    pub(super) bus: Arc<Bus>,
    pub(super) eids: Eids,
    pub(super) bridge: Option<Arc<Bridge>>,
    pub(super) far_end: Option<Arc<Bridge>>,
    pub(super) events: Events,
    pub(super) eid: Option<EidLease>,
    pub(super) pool: Option<EidLease>,
    /// Where it was last found in the directory of an external owner.
    pub(super) listed_as: Option<EndpointId>,
}

/// A Discovery Notify that concerns a slot, or a change in an external owner's directory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Announcement {
    /// Its own device has restarted.
    Own,
    /// Something has changed behind a bridge, which may or may not be this slot's device.
    Nearby,
    /// The external owner has removed its endpoint.
    Withdrawn,
}

pub struct Announcements {
    senders: broadcast::Receiver<Peer>,
    address: Option<u8>,
    behind_bridge: bool,
    listing: Option<watch::Receiver<Listing>>,
    /// Its entry in that listing, when listening began.
    entry: Option<(EndpointId, Option<u32>)>,
}

impl Locator {
    /// Probes by physical address, or asks the bridges in between. May be called at any time.
    pub fn locate(&mut self) -> BoxFuture<'_, Result<Endpoint, LocateError>> {
        Box::pin(async move {
            match self.bus.directory.get().cloned() {
                Some(directory) => self.find_listed(&directory).await,
                None => self.find().await,
            }
        })
    }

    /// The directory has no physical addresses, so a device is asked for its EID, unless the board gives it.
    async fn find_listed(&mut self, directory: &Directory) -> Result<Endpoint, LocateError> {
        let network = self.bus.settings.network;
        let listed = |eid: Eid| {
            let id = EndpointId { network, eid: eid.0 };
            if directory.lists(id) { Ok(id) } else { Err(LocateError::Unlisted(eid)) }
        };
        let found = match self.attachment.static_eid.map(Eid) {
            Some(eid) => {
                self.listed_as = Some(listed(eid)?);
                let shared = self.is_shared()?;
                let device =
                    self.bus.endpoint(Peer { eid, address: self.attachment.address.filter(|_| shared) });
                device.call(Control, GetEndpointId {}).await.map(|_| device.clone()).map_err(Into::into)
            }
            None => self.find().await,
        };
        match (&found, self.listed_as) {
            (Ok(device), _) => self.listed_as = Some(listed(device.eid())?),
            // A device that was reset has no EID until its owner is told.
            (Err(_), Some(last)) => directory.report_silent(last),
            (Err(_), None) => {}
        }
        found
    }

    fn is_shared(&self) -> Result<bool, CallError> {
        self.bus.link.is_shared().map_err(|cause| CallError::Link(cause.to_string()))
    }

    async fn find(&mut self) -> Result<Endpoint, LocateError> {
        let shared = self.is_shared()?;
        let address = self.attachment.address;
        let far_end = self.far_end.as_ref().filter(|_| !shared && address.is_some());
        let peer = match self.bridge.as_ref().or(far_end) {
            Some(bridge) => bridge.find(address).await?,
            None if shared && address.is_none() => return Err(LocateError::NoAddress),
            None => {
                Peer { eid: self.assign(self.bus.endpoint(Peer { eid: Eid::NULL, address })).await?, address }
            }
        };
        Ok(self.bus.endpoint(peer))
    }

    /// Gives back the EIDs of an endpoint that is gone.
    pub fn release(&mut self) {
        (self.eid, self.pool) = (None, None);
    }

    pub fn announcements(&self) -> Announcements {
        let (address, behind_bridge) = (self.attachment.address, self.bridge.is_some());
        let listing = self.bus.directory.get().map(Directory::watch);
        let entry = self.listed_as.zip(listing.as_ref()).map(|(id, it)| (id, it.borrow().get(&id).copied()));
        Announcements { senders: self.bus.announcements(), address, behind_bridge, listing, entry }
    }

    async fn assign(&mut self, device: Endpoint) -> Result<Eid, LocateError> {
        let current = device.call(Control, GetEndpointId {}).await?.eid;
        if self.bus.settings.owner == BusOwner::External {
            return if current.is_assignable() { Ok(current) } else { Err(LocateError::NoEidYet) };
        }
        let (lease, clash) = match self.eid.take() {
            Some(lease) => (lease, None),
            None => self.choose(current)?,
        };
        let wanted = self.eid.insert(lease).first();
        let mut assignment =
            device.call(Control, SetEndpointId { operation: SetOperation::SET, eid: wanted }).await?;
        if !assignment.accepted() {
            assignment =
                device.call(Control, SetEndpointId { operation: SetOperation::FORCE, eid: wanted }).await?;
        }
        let eid = assignment.eid;
        if eid != wanted {
            self.accept_fixed(eid)?;
        } else if let Some(holder) = clash {
            self.events.raise(&self.name, EventKind::EidClash { eid: current.0, holder, reassigned: eid.0 });
        }
        if assignment.eid_pool_size > 0 {
            self.give_pool(&self.bus.endpoint(Peer { eid, ..device.peer }), &assignment).await?;
        }
        Ok(eid)
    }

    /// Keeps the EID that a device has, if it can, so that a restart of the BMC changes nothing.
    /// Otherwise also names who holds that EID.
    fn choose(&self, current: Eid) -> Result<(EidLease, Option<String>), LocateError> {
        if let Some(eid) = self.attachment.static_eid.map(Eid) {
            let lease =
                self.eids.claim(&self.name, eid, 1).map_err(|holder| LocateError::Clash { eid, holder })?;
            return Ok((lease, None));
        }
        match self.eids.claim(&self.name, current, 1) {
            Ok(lease) => Ok((lease, None)),
            Err(holder) => {
                let lease = self.eids.allocate(&self.name, 1).ok_or(LocateError::Exhausted(1))?;
                Ok((lease, current.is_assignable().then_some(holder)))
            }
        }
    }

    /// For a device whose EID cannot be changed.
    fn accept_fixed(&mut self, eid: Eid) -> Result<(), LocateError> {
        self.eid = None;
        if let Some(wanted) = self.attachment.static_eid {
            return Err(LocateError::StaticRefused { wanted, kept: eid });
        }
        self.eid =
            Some(self.eids.claim(&self.name, eid, 1).map_err(|holder| LocateError::Clash { eid, holder })?);
        Ok(())
    }

    async fn give_pool(&mut self, bridge: &Endpoint, assignment: &Assignment) -> Result<(), LocateError> {
        let count = assignment.eid_pool_size;
        self.pool.take_if(|pool| pool.count() != usize::from(count));
        if assignment.has_pool() {
            let query = AllocateEndpointIds {
                operation: AllocateOperation::QUERY,
                count: 0,
                starting_eid: Eid::NULL,
            };
            let held = bridge.call(Control, query).await?.first_eid;
            if self.pool.is_none() {
                self.pool = self.eids.claim(&self.name, held, count).ok();
            }
            if self.pool.as_ref().is_some_and(|pool| pool.first() == held) {
                return Ok(());
            }
        }
        let pool = self.pool.take().or_else(|| self.eids.allocate(&self.name, count));
        let starting_eid = self.pool.insert(pool.ok_or(LocateError::Exhausted(count))?).first();
        for operation in [AllocateOperation::ALLOCATE, AllocateOperation::FORCE] {
            let given = bridge.call(Control, AllocateEndpointIds { operation, count, starting_eid }).await?;
            if (given.status, given.first_eid) == (AllocateStatus::ACCEPTED, starting_eid) {
                return Ok(());
            }
        }
        Err(LocateError::PoolRefused)
    }
}

impl Announcements {
    /// `own` is the slot's endpoint, if it has been found.
    pub async fn next(&mut self, own: Option<&Endpoint>) -> Announcement {
        loop {
            let heard = tokio::select! {
                biased;
                heard = self.senders.recv() => heard,
                Some(entry) = next_entry(&mut self.listing, self.entry.map(|(id, _)| id)) => match own {
                    None => return Announcement::Nearby,
                    Some(_) if self.entry.is_some_and(|(_, first)| first == entry) => continue,
                    Some(_) => return Announcement::Withdrawn,
                },
            };
            let sender = match heard {
                Ok(sender) => sender,
                Err(broadcast::error::RecvError::Lagged(_)) => return Announcement::Nearby,
                Err(broadcast::error::RecvError::Closed) => return std::future::pending().await,
            };
            let on_same_segment = !self.behind_bridge && sender.address.is_some() == self.address.is_some();
            if own.is_some_and(|own| own.peer == sender)
                || (on_same_segment && sender.address == self.address)
            {
                return Announcement::Own;
            }
            if !on_same_segment && own.is_none_or(|own| own.peer.address == sender.address) {
                return Announcement::Nearby;
            }
        }
    }
}

/// The entry of `id` after the listing's next change. `None` on a bus that has no listing.
async fn next_entry(
    listing: &mut Option<watch::Receiver<Listing>>,
    id: Option<EndpointId>,
) -> Option<Option<u32>> {
    let listing = listing.as_mut()?;
    listing.changed().await.ok()?;
    Some(id.and_then(|id| listing.borrow().get(&id).copied()))
}
