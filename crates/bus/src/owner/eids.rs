//! One network's EIDs, and who holds each.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sideband_wire::mctp::Eid;
use tokio::time::Instant;

use crate::lock;

/// DSP0236's wait before an EID goes to another endpoint.
const RECLAIM_DELAY: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, Default)]
pub(super) struct Eids(Arc<Mutex<BTreeMap<u8, Holder>>>);

#[derive(Debug)]
struct Holder {
    name: String,
    tenure: Tenure,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Tenure {
    /// The BMC's own, or static.
    Reserved,
    Leased,
    Released(Instant),
}

/// One EID, or a bridge's pool. Dropping it gives them back.
#[derive(Debug)]
pub(super) struct EidLease {
    eids: Eids,
    range: RangeInclusive<u8>,
}

impl Eids {
    pub(super) fn reserve(&self, eid: Eid, name: &str) {
        lock(&self.0).insert(eid.0, Holder { name: name.into(), tenure: Tenure::Reserved });
    }

    /// Takes exactly these EIDs, or names who is in the way.
    pub(super) fn claim(&self, name: &str, first: Eid, count: u8) -> Result<EidLease, String> {
        let last = first.0.checked_add(count.saturating_sub(1)).map(Eid);
        let last = last.filter(|last| first.is_assignable() && last.is_assignable()).ok_or("MCTP itself")?;
        let (mut holders, range) = (lock(&self.0), first.0..=last.0);
        let in_the_way = |holder: &&Holder| match holder.tenure {
            Tenure::Leased => true,
            Tenure::Reserved => holder.name != name,
            Tenure::Released(since) => holder.name != name && since.elapsed() < RECLAIM_DELAY,
        };
        if let Some(holder) = holders.range(range.clone()).map(|(_, holder)| holder).find(in_the_way) {
            return Err(holder.name.clone());
        }
        for eid in range.clone() {
            if holders.get(&eid).is_none_or(|holder| holder.tenure != Tenure::Reserved) {
                holders.insert(eid, Holder { name: name.into(), tenure: Tenure::Leased });
            }
        }
        Ok(EidLease { eids: self.clone(), range })
    }

    /// Takes the lowest run that is free.
    pub(super) fn allocate(&self, name: &str, count: u8) -> Option<EidLease> {
        Eid::ASSIGNABLE.into_iter().find_map(|first| self.claim(name, Eid(first), count).ok())
    }

    pub(super) fn leased(&self) -> Vec<(Eid, String)> {
        let holders = lock(&self.0);
        let leased = holders.iter().filter(|(_, holder)| holder.tenure == Tenure::Leased);
        leased.map(|(eid, holder)| (Eid(*eid), holder.name.clone())).collect()
    }
}

impl EidLease {
    pub(super) fn first(&self) -> Eid {
        Eid(*self.range.start())
    }

    pub(super) fn count(&self) -> usize {
        self.range.len()
    }
}

impl Drop for EidLease {
    fn drop(&mut self) {
        for (_, holder) in lock(&self.eids.0).range_mut(self.range.clone()) {
            if holder.tenure == Tenure::Leased {
                holder.tenure = Tenure::Released(Instant::now());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_pool_steps_over_reserved_eids_and_a_clash_names_the_holder() {
        let eids = Eids::default();
        eids.reserve(Eid(8), "the BMC");
        eids.reserve(Eid(11), "NIC");
        let pool = eids.allocate("switch", 4).unwrap();
        assert_eq!(pool.first(), Eid(12));
        assert_eq!(eids.claim("OAM_0", Eid(8), 1).unwrap_err(), "the BMC");
        assert_eq!(eids.claim("OAM_0", Eid(15), 1).unwrap_err(), "switch");
        assert!(eids.claim("NIC", Eid(11), 1).is_ok());
        assert!(eids.allocate("too large", 250).is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_released_eid_waits_for_its_old_holder_first() {
        let eids = Eids::default();
        drop(eids.allocate("OAM_0", 1));
        assert_eq!(eids.claim("OAM_1", Eid(8), 1).unwrap_err(), "OAM_0");
        assert!(eids.claim("OAM_0", Eid(8), 1).is_ok());
        tokio::time::advance(RECLAIM_DELAY).await;
        assert!(eids.claim("OAM_1", Eid(8), 1).is_ok());
        assert_eq!(eids.leased(), []);
    }
}
