//! Putting recorded devices in a board's slots.

use std::sync::Arc;

use sideband_model::platform::{Sku, Slot};
use sideband_probe::twin::TwinFile;

use crate::Scenario;

impl Scenario {
    /// With no `slot`, each device takes the slot that has its address, or else the first accelerator's that is left.
    /// Returns the slots' names.
    pub fn add_twins(
        &mut self,
        sku: &Sku,
        slot: Option<&str>,
        file: TwinFile,
    ) -> Result<Vec<String>, String> {
        let slots = self.fit(sku).slots;
        if slot.is_some() && file.devices.len() > 1 {
            return Err(format!("it holds {} devices, so give no slot", file.devices.len()));
        }
        let mut devices = file.devices;
        let has_address =
            |slot: &Slot, address: Option<u8>| address.is_some() && slot.attachment.address == address;
        devices.sort_by_key(|twin| !slots.iter().any(|slot| has_address(slot, twin.address)));
        let mut taken = Vec::new();
        for twin in devices {
            let free = || {
                slots.iter().enumerate().filter(|(position, _)| !self.devices.twins.contains_key(position))
            };
            let place = match slot {
                Some(name) => free().find(|(_, slot)| slot.name.eq_ignore_ascii_case(name)),
                None => (free().find(|(_, slot)| has_address(slot, twin.address)))
                    .or_else(|| free().find(|(_, slot)| slot.kind.holds_accelerator())),
            };
            let Some((position, place)) = place else {
                let left = Vec::from_iter(free().map(|(_, slot)| slot.name.as_str()));
                return Err(format!("the board has no free slot for it. Its free slots are: {left:?}"));
            };
            taken.push(place.name.clone());
            self.devices.twins.insert(position, Arc::new(twin));
        }
        Ok(taken)
    }
}
