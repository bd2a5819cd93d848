//! Two banks for each component of each device. They outlast restarts, power cuts and the simulator itself.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use sideband_responder::pldm::Flash;
use sideband_store::{Document, Store, StoreError};
use sideband_wire::package::Component;
use sideband_wire::pldm::firmware::*;
use tokio::sync::watch;

use crate::gpu::{FACTORY_VERSION, Product, REGULATOR};
use crate::image::{self, Arrival};
use crate::scenario::Devices;
use crate::{Fault, lock};

const SELF_ACTIVATION_SECONDS: u16 = 1;
const METHODS: u16 =
    activation::SELF_CONTAINED | activation::RESET | activation::DC_CYCLE | activation::AC_CYCLE;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Bank {
    version: String,
    stamp: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Pair {
    active: Bank,
    pending: Option<Bank>,
}

/// By slot, then by component. What is not listed is as it left the factory.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Stored {
    slots: BTreeMap<String, BTreeMap<u16, Pair>>,
}

impl Document for Stored {
    const NAME: &'static str = "firmware.json";
    const VERSION: u32 = 1;
}

/// The flash of all the board's devices.
pub(crate) struct Flashes {
    stored: Mutex<Stored>,
    store: Option<Store>,
    /// Every version that has been seen with the vendor's signature.
    pub(crate) versions: watch::Sender<BTreeSet<String>>,
}

/// One device's flash, from one start to the next.
pub(crate) struct Chip {
    flashes: Arc<Flashes>,
    slot: String,
    product: Product,
    has_regulator: bool,
    is_worn_out: bool,
    arrival: Option<Arrival>,
    applied: BTreeMap<u16, Bank>,
}

impl Default for Pair {
    fn default() -> Self {
        let stamp = image::stamp(FACTORY_VERSION).unwrap_or(0);
        Self { active: Bank { version: FACTORY_VERSION.into(), stamp }, pending: None }
    }
}

impl Bank {
    fn image(&self) -> Image {
        Image {
            comparison_stamp: self.stamp,
            version: VersionString::ascii(&self.version),
            release_date: [0; 8],
        }
    }
}

impl Flashes {
    pub(crate) fn open(store: Option<Store>) -> Result<Arc<Self>, StoreError> {
        let stored: Stored = store.as_ref().map(Store::load).transpose()?.flatten().unwrap_or_default();
        let pairs = stored.slots.values().flat_map(BTreeMap::values);
        let banks = pairs.flat_map(|pair| pair.pending.iter().chain([&pair.active]));
        let versions = banks.map(|bank| bank.version.clone()).chain([FACTORY_VERSION.into()]).collect();
        Ok(Arc::new(Self { versions: watch::Sender::new(versions), stored: Mutex::new(stored), store }))
    }

    fn change(&self, slot: &str, change: impl FnOnce(&mut BTreeMap<u16, Pair>)) {
        let mut stored = lock(&self.stored);
        let pairs = stored.slots.entry(slot.into()).or_default();
        let before = pairs.clone();
        change(pairs);
        if *pairs != before
            && let Some(Err(error)) = self.store.as_ref().map(|store| store.save(&*stored))
        {
            tracing::warn!("the simulator's firmware will not outlast it: {error}");
        }
    }
}

impl Chip {
    /// Any start activates what is pending.
    pub(crate) fn boot(
        flashes: &Arc<Flashes>,
        slot: &str,
        product: Product,
        settings: &Devices,
        faults: &BTreeSet<Fault>,
    ) -> Self {
        flashes.change(slot, |pairs| {
            for pair in pairs.values_mut() {
                if let Some(pending) = pair.pending.take().filter(|_| !faults.contains(&Fault::RollsBack)) {
                    pair.active = pending;
                }
            }
        });
        Self {
            flashes: flashes.clone(),
            slot: slot.into(),
            product,
            has_regulator: settings.downstream_devices && product == Product::Gpu,
            is_worn_out: faults.contains(&Fault::WornFlash),
            arrival: None,
            applied: BTreeMap::new(),
        }
    }

    /// Of the main firmware, which is also that of the set.
    pub(crate) fn version(&self) -> String {
        self.main().active.version
    }

    fn main(&self) -> Pair {
        self.product.components().first().map(|main| self.pair(*main)).unwrap_or_default()
    }

    fn pair(&self, component: u16) -> Pair {
        let stored = lock(&self.flashes.stored);
        stored.slots.get(&self.slot).and_then(|pairs| pairs.get(&component)).cloned().unwrap_or_default()
    }

    fn banks(&self, component: u16) -> Banks {
        let Pair { active, pending } = self.pair(component);
        let pending = pending.as_ref().map(Bank::image).unwrap_or_default();
        Banks { active: active.image(), pending, activation_methods: METHODS, capabilities: 0 }
    }

    fn components(&self) -> impl Iterator<Item = ComponentId> {
        let id = |&identifier| ComponentId {
            classification: ComponentId::FIRMWARE,
            identifier,
            classification_index: 0,
        };
        self.product.components().iter().map(id)
    }
}

impl fmt::Debug for Chip {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the flash of {}", self.slot)
    }
}

impl Flash for Chip {
    fn descriptors(&self) -> Vec<Descriptor> {
        self.product.descriptors()
    }

    fn parameters(&self) -> FirmwareParameters {
        let Pair { active, pending } = self.main();
        FirmwareParameters {
            capabilities: 0,
            active: active.image().version,
            pending: pending.map(|bank| bank.image().version).unwrap_or_default(),
            components: self.components().map(|id| (id, self.banks(id.identifier))).collect(),
        }
    }

    fn downstream(&self) -> Vec<(u16, Vec<Descriptor>, Banks)> {
        let regulator = || (REGULATOR, Product::regulator_descriptors(), self.banks(REGULATOR));
        self.has_regulator.then(regulator).into_iter().collect()
    }

    fn judge(&self, component: ComponentId, stamp: u32, version: &VersionString) -> Objection {
        let mut known =
            self.components().chain(self.has_regulator.then(|| ComponentId::downstream(REGULATOR)));
        let Pair { active, pending } = self.pair(component.identifier);
        if !known.any(|known| known == component) {
            Objection::UNSUPPORTED
        } else if pending.as_ref().unwrap_or(&active).image().version == *version {
            Objection::SAME_STAMP
        } else if stamp < active.stamp && active.stamp != Component::NO_STAMP {
            Objection::LOWER_STAMP
        } else {
            Objection::NONE
        }
    }

    fn begin(&mut self, offer: &UpdateComponent) {
        let component = offer.component.identifier;
        self.flashes.change(&self.slot, |pairs| {
            pairs.get_mut(&component).into_iter().for_each(|pair| pair.pending = None)
        });
        self.applied.remove(&component);
        self.arrival = Some(Arrival::new(offer.clone()));
    }

    fn write(&mut self, bytes: &[u8]) {
        if let Some(arrival) = &mut self.arrival {
            arrival.add(bytes);
        }
    }

    fn verify(&mut self) -> VerifyResult {
        self.arrival.as_ref().map_or(VerifyResult::INCOMPLETE, Arrival::verify)
    }

    fn apply(&mut self) -> ApplyResult {
        let Some(Arrival { offer, .. }) = self.arrival.take().filter(|_| !self.is_worn_out) else {
            return ApplyResult::WRITE_FAILED;
        };
        let bank = Bank { version: offer.version.text().unwrap_or_default(), stamp: offer.comparison_stamp };
        self.flashes.versions.send_if_modified(|versions| versions.insert(bank.version.clone()));
        self.applied.insert(offer.component.identifier, bank);
        ApplyResult::SUCCESS
    }

    fn activate(&mut self, self_contained: bool) -> Result<u16, UpdateError> {
        let applied = std::mem::take(&mut self.applied);
        self.flashes.change(&self.slot, |pairs| {
            applied
                .into_iter()
                .for_each(|(component, bank)| pairs.entry(component).or_default().pending = Some(bank));
        });
        Ok(if self_contained { SELF_ACTIVATION_SECONDS } else { 0 })
    }

    fn abandon(&mut self) {
        self.arrival = None;
        self.applied.clear();
    }
}
