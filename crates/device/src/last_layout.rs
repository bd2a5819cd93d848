//! The parts, sensors and controls that each slot last had, so that their URIs outlast a start with the power off.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sideband_model::inventory::{Absence, Entity, Module, ModuleState, PowerCap, Sensor, SensorInfo};
use sideband_store::Document;

/// Apart from the identities, which are still kept if this outgrows a file.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct LayoutsFile {
    /// Devices of one model share an entry.
    layouts: Vec<Shared>,
}

impl Document for LayoutsFile {
    const NAME: &'static str = "layouts.json";
    const VERSION: u32 = 1;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Shared {
    slots: Vec<String>,
    layout: Layout,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Layout {
    entities: Arc<[Entity]>,
    sensors: Vec<SensorInfo>,
    power_caps: Vec<PowerCap>,
    can_reset: bool,
    can_reset_to_defaults: bool,
}

impl LayoutsFile {
    fn of(&self, slot: &String) -> Option<&Layout> {
        self.layouts.iter().find(|shared| shared.slots.contains(slot)).map(|shared| &shared.layout)
    }

    pub(crate) fn note(&mut self, module: &Module) {
        let layout = match module.state {
            ModuleState::Ready => Some(Layout::of(module)),
            ModuleState::Gone => None,
            _ => return,
        };
        let slot = &module.slot.name;
        if self.of(slot) == layout.as_ref() {
            return;
        }
        self.layouts.iter_mut().for_each(|shared| shared.slots.retain(|other| other != slot));
        self.layouts.retain(|shared| !shared.slots.is_empty());
        let Some(layout) = layout else { return };
        match self.layouts.iter_mut().find(|shared| shared.layout == layout) {
            Some(shared) => shared.slots.push(slot.clone()),
            None => self.layouts.push(Shared { slots: vec![slot.clone()], layout }),
        }
    }

    /// With no reading and no cap in force, as when the device's power went.
    pub(crate) fn restore(&self, module: &mut Module) {
        let Some(layout) = self.of(&module.slot.name).cloned() else { return };
        module.sensors = layout.sensors.into_iter().map(Sensor::new).collect();
        module.sensors.iter().for_each(|sensor| sensor.record_absence(Absence::Stale));
        (module.entities, module.power_caps) = (layout.entities, layout.power_caps);
        (module.can_reset, module.can_reset_to_defaults) = (layout.can_reset, layout.can_reset_to_defaults);
    }
}

impl Layout {
    fn of(module: &Module) -> Self {
        Self {
            entities: module.entities.clone(),
            sensors: module.sensors.iter().map(|sensor| sensor.info.clone()).collect(),
            power_caps: module
                .power_caps
                .iter()
                .map(|cap| PowerCap { present: None, ..cap.clone() })
                .collect(),
            can_reset: module.can_reset,
            can_reset_to_defaults: module.can_reset_to_defaults,
        }
    }
}
