//! A device or a bridge, as the bus in front of it sees it.

use std::time::Duration;

use sideband_responder::Control;
use sideband_wire::mctp::{Eid, Packet};

use crate::bridge::Bridge;
use crate::gpu::Gpu;
use crate::{Fault, SimError};

pub(crate) enum Node {
    Gpu(Box<Gpu>),
    Bridge(Box<Bridge>),
}

/// The nodes on one bus, each with its address. That of a point-to-point link's far end is 0.
pub(crate) type Segment = Vec<(u8, Node)>;

/// One message on its way towards the BMC.
pub(crate) struct Sent {
    pub(crate) delay: Duration,
    /// Each with whether its frame is damaged on the way.
    pub(crate) packets: Vec<(Packet, bool)>,
}

impl Node {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Gpu(gpu) => &gpu.slot,
            Self::Bridge(bridge) => &bridge.name,
        }
    }

    pub(crate) fn find(&mut self, name: &str) -> Option<&mut Self> {
        if self.name() == name {
            return Some(self);
        }
        let Self::Bridge(bridge) = self else { return None };
        bridge.behind.iter_mut().find_map(|(_, node)| node.find(name))
    }

    pub(crate) fn receive(&mut self, packet: Packet, now: Duration) -> Option<Sent> {
        match self {
            Self::Gpu(gpu) => gpu.receive(packet, now),
            Self::Bridge(bridge) => bridge.receive(packet, now),
        }
    }

    pub(crate) fn tick(&mut self, now: Duration) -> Vec<Sent> {
        match self {
            Self::Gpu(gpu) => gpu.tick(now),
            Self::Bridge(bridge) => bridge.tick(now),
        }
    }

    pub(crate) fn is_up(&self, now: Duration) -> bool {
        match self {
            Self::Gpu(gpu) => gpu.is_up(now),
            Self::Bridge(bridge) => !bridge.silent,
        }
    }

    pub(crate) fn control(&mut self) -> &mut Control {
        match self {
            Self::Gpu(gpu) => gpu.control(),
            Self::Bridge(bridge) => &mut bridge.port.control,
        }
    }

    /// Its own EID, and those of all that is behind it.
    pub(crate) fn eids_needed(&self) -> u8 {
        match self {
            Self::Gpu(_) => 1,
            Self::Bridge(bridge) => bridge.pool_size().saturating_add(1),
        }
    }

    /// Does what a bus owner other than the BMC would: gives it `first`, and a bridge the EIDs that follow.
    /// Says whether it had to.
    pub(crate) fn assign(&mut self, first: Eid, owner: Eid) -> bool {
        let control = self.control();
        if control.eid == first && control.discovered {
            return false;
        }
        (control.eid, control.bus_owner, control.discovered) = (first, Some(owner), true);
        if let Some(bridging) = &mut control.bridge {
            bridging.pool = Some((Eid(first.0.saturating_add(1)), bridging.pool_size));
        }
        true
    }

    /// Everything behind a bridge restarts with it.
    pub(crate) fn power_on(&mut self, now: Duration) -> Result<(), SimError> {
        match self {
            Self::Gpu(gpu) => gpu.restart(now),
            Self::Bridge(bridge) => {
                bridge.restart();
                bridge.behind.iter_mut().try_for_each(|(_, node)| node.power_on(now))
            }
        }
    }

    pub(crate) fn inject(&mut self, fault: Fault, now: Duration) -> Result<(), SimError> {
        match (self, fault) {
            (Self::Gpu(gpu), _) => return gpu.inject(fault, now),
            (Self::Bridge(bridge), Fault::Silent) => bridge.silent = true,
            (Self::Bridge(bridge), Fault::Reset) => bridge.restart(),
            (Self::Bridge(bridge), _) => return Err(SimError::NotForBridges(bridge.name.clone())),
        }
        Ok(())
    }

    pub(crate) fn clear(&mut self, only: Option<Fault>, now: Duration) -> Result<(), SimError> {
        match self {
            Self::Gpu(gpu) => return gpu.clear(only, now),
            Self::Bridge(bridge) => bridge.silent &= only.is_some_and(|only| only != Fault::Silent),
        }
        Ok(())
    }
}
