//! Who was in each slot, for a BMC that starts while the devices' power is off.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Mutex;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sideband_model::inventory::{Asset, Inventory, Metric, Module, ModuleState};
use sideband_store::{Document, Store};
use tokio::time::{Instant, sleep};

use crate::last_layout::LayoutsFile;
use crate::lock;
use crate::slot::SlotState;

/// Nothing is written unless something has changed.
const REVIEW: Duration = Duration::from_secs(5);

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct ModulesFile {
    slots: BTreeMap<String, Known>,
}

impl Document for ModulesFile {
    const NAME: &'static str = "modules.json";
    const VERSION: u32 = 1;
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct Known {
    asset: Option<Asset>,
    uuid: Option<[u8; 16]>,
    firmware_version: Option<String>,
    facts: BTreeMap<Metric, f64>,
}

impl Known {
    fn is_in(&self, module: &Module) -> bool {
        let serial = |asset: &Option<Asset>| asset.as_ref().and_then(|asset| asset.serial_number.clone());
        serial(&self.asset) == serial(&module.asset)
    }
}

pub(crate) struct LastKnown {
    identities: Mutex<ModulesFile>,
    layouts: Mutex<LayoutsFile>,
}

impl LastKnown {
    pub(crate) fn load(store: &Store) -> Self {
        Self { identities: load(store), layouts: load(store) }
    }

    /// For a slot whose device has not answered since the start. Its FRU, if it has one, must agree.
    pub(crate) fn recall(&self, slot: &SlotState, has_fru: bool) {
        let module = slot.module();
        let is_unknown = module.uuid.is_none() && module.firmware_version.is_none();
        let known = lock(&self.identities).slots.get(&slot.slot.name).cloned();
        let Some(known) = known.filter(|known| is_unknown && (!has_fru || known.is_in(&module))) else {
            return;
        };
        for (metric, value) in known.facts {
            module.telemetry.record(metric, None, value, Instant::now());
        }
        slot.update(|module| {
            module.asset = module.asset.take().or(known.asset);
            (module.uuid, module.firmware_version) = (known.uuid, known.firmware_version);
            lock(&self.layouts).restore(module);
        });
        slot.set_state(ModuleState::PoweredOff, None);
    }

    pub(crate) async fn keep(&self, inventory: &Inventory, store: &Store) -> Infallible {
        loop {
            sleep(REVIEW).await;
            // Layouts first, so that an identity on flash has its own.
            review(&self.layouts, LayoutsFile::note, inventory, store).await;
            review(&self.identities, note, inventory, store).await;
        }
    }
}

/// The devices can say it all again, so a file that cannot be read stops nothing.
fn load<F: Document + Default>(store: &Store) -> Mutex<F> {
    let file = store.load().inspect_err(|error| tracing::warn!("nothing is recalled of devices: {error}"));
    Mutex::new(file.ok().flatten().unwrap_or_default())
}

async fn review<F: Document + Clone + PartialEq + Send + 'static>(
    kept: &Mutex<F>,
    note: fn(&mut F, &Module),
    inventory: &Inventory,
    store: &Store,
) {
    let mut file = lock(kept).clone();
    inventory.topology().modules.iter().for_each(|module| note(&mut file, module));
    if file != std::mem::replace(&mut *lock(kept), file.clone()) {
        let store = store.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || store.save(&file)).await {
            tracing::warn!("what is known of the devices was not saved: {error}");
        }
    }
}

fn note(file: &mut ModulesFile, module: &Module) {
    let name = &module.slot.name;
    if module.state == ModuleState::Gone {
        file.slots.remove(name);
    } else if module.state == ModuleState::Ready {
        // Facts arrive over several seconds, and a restart must not write the file for each.
        let mut facts = file.slots.remove(name).filter(|it| it.is_in(module)).map(|it| it.facts);
        facts.get_or_insert_default().extend(module.telemetry.facts());
        let known = Known {
            asset: module.asset.clone().map(|asset| Asset { stale: false, ..asset }),
            uuid: module.uuid,
            firmware_version: module.firmware_version.clone(),
            facts: facts.unwrap_or_default(),
        };
        file.slots.insert(name.clone(), known);
    }
}
