//! An inventory for the tests of every view.

use std::time::Duration;

use sideband_model::WallClock;
use sideband_model::inventory::{Inventory, ModuleState, Quantity, Sensor, SensorInfo, Thresholds};
use sideband_model::platform::{Attachment, FruSource, Slot, SlotKind};

pub(crate) const SLOT: &str = "OAM-0";

pub(crate) fn one_slot() -> Inventory {
    let slot = Slot {
        name: SLOT.into(),
        processor: "GPU_0".into(),
        label: "J1".into(),
        kind: SlotKind::Module,
        attachment: Attachment { bus: "smbus".into(), bridge: None, address: None, static_eid: None },
        fru: FruSource::Device,
    };
    Inventory::new(&[slot], WallClock::unset())
}

/// Makes the slot ready, with these temperatures. Each has its warning at 85.
pub(crate) fn discover(inventory: &Inventory, ids: impl IntoIterator<Item = impl ToString>) {
    let sensors = ids.into_iter().map(|id| {
        Sensor::new(SensorInfo {
            id: id.to_string(),
            name: id.to_string(),
            quantity: Quantity::Celsius,
            entity: None,
            entity_kind: None,
            min: None,
            max: None,
            thresholds: Thresholds { upper_warning: Some(85.0), ..Thresholds::default() },
            stale_after: Duration::from_secs(3),
        })
    });
    inventory.update(SLOT, |it| (it.state, it.sensors) = (ModuleState::Ready, sensors.collect()));
}
