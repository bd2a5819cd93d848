//! One slot's part of the inventory, and the events that changing it raises.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sideband_model::diagnostics::Errand;
use sideband_model::event::EventKind;
use sideband_model::inventory::{Absence, Asset, Attestation, Module, ModuleState};
use sideband_model::platform::Slot;
use tokio::sync::mpsc;

use crate::firmware::Entry;
use crate::{Shared, lock};

/// Defects that are kept for one device. A broken description can have one in every record.
const MAX_DEFECTS: usize = 32;

pub(crate) struct SlotState {
    pub(crate) slot: Slot,
    pub(crate) shared: Arc<Shared>,
    /// How long the latest sweep of thermal and power sensors took.
    pub(crate) sweep: Mutex<Option<Duration>>,
    /// As last read. It is kept while the device is silent.
    pub(crate) firmware: Mutex<Arc<[Entry]>>,
    /// Held by the session that serves them.
    pub(crate) errands: tokio::sync::Mutex<mpsc::Receiver<Errand>>,
}

impl SlotState {
    pub(crate) fn new(slot: Slot, shared: Arc<Shared>, errands: mpsc::Receiver<Errand>) -> Arc<Self> {
        let (sweep, firmware) = Default::default();
        Arc::new(Self { slot, shared, sweep, firmware, errands: errands.into() })
    }

    pub(crate) fn module(&self) -> Arc<Module> {
        let topology = self.shared.inventory.topology();
        topology
            .module(&self.slot.name)
            .cloned()
            .unwrap_or_else(|| Arc::new(Module::unknown(self.slot.clone())))
    }

    pub(crate) fn update(&self, change: impl FnOnce(&mut Module)) {
        self.shared.inventory.update(&self.slot.name, change);
    }

    pub(crate) fn raise(&self, event: EventKind) {
        self.shared.inventory.events().raise(&self.slot.name, event);
    }

    pub(crate) fn set_state(&self, state: ModuleState, cause: Option<String>) {
        let before = self.module();
        if (before.state, &before.cause) != (state, &cause) {
            self.update(|module| (module.state, module.cause) = (state, cause.clone()));
        }
        if before.state != state {
            self.raise(EventKind::StateChanged { state, cause });
        }
    }

    /// Records it once for each discovery.
    pub(crate) fn report_defect(&self, defect: String) {
        let known = &self.module().defects;
        if known.len() < MAX_DEFECTS && !known.contains(&defect) {
            self.update(|module| module.defects.push(defect.clone()));
            self.raise(EventKind::Defect(defect));
        }
    }

    /// Keeps the module's identity and the names of its sensors, and none of its readings.
    pub(crate) fn forget_readings(&self) {
        *lock(&self.sweep) = None;
        self.update(|module| {
            module.sensors.iter().for_each(|sensor| sensor.record_absence(Absence::Stale));
            module.states.iter_mut().for_each(|state| state.value = None);
            module.power_caps.iter_mut().for_each(|cap| cap.present = None);
            module.telemetry.forget_readings();
            (module.reported_health, module.eid) = (None, None);
        });
    }

    /// What an earlier discovery found out about a device that has since restarted no longer holds.
    pub(crate) fn start_discovery(&self, eid: u8) {
        self.update(|module| {
            (module.eid, module.attestation, module.defects) =
                (Some(eid), Attestation::default(), Vec::new());
            module.chains.clear();
        });
        self.set_state(ModuleState::Starting, None);
    }

    /// With no `asset`, the last one is kept and marked as stale.
    pub(crate) fn set_asset(&self, asset: Option<Asset>) {
        let before = self.module();
        let serial = |asset: &Option<Asset>| asset.as_ref().and_then(|asset| asset.serial_number.clone());
        if let (Some(old), Some(new)) = (serial(&before.asset), serial(&asset))
            && old != new
        {
            self.replace_module(old, new);
        }
        let asset = asset.or_else(|| Some(Asset { stale: true, ..before.asset.clone()? }));
        if asset != before.asset {
            self.update(|module| module.asset = asset);
        }
    }

    /// A UUID tells of a swap only when no fresh serial number could.
    pub(crate) fn set_uuid(&self, uuid: Option<[u8; 16]>) {
        let before = self.module();
        let has_fresh_serial = before.asset.as_ref().is_some_and(|a| !a.stale && a.serial_number.is_some());
        if let (Some(old), Some(new), false) = (before.uuid, uuid, has_fresh_serial)
            && old != new
        {
            self.replace_module(hex::encode(old), hex::encode(new));
        }
        self.update(|module| module.uuid = uuid);
    }

    fn replace_module(&self, old: String, new: String) {
        self.update(|module| {
            *module = Module { state: module.state, eid: module.eid, ..Module::unknown(module.slot.clone()) };
        });
        *lock(&self.firmware) = Arc::default();
        self.raise(EventKind::Replaced { old, new });
    }
}
