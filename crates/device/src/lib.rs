//! The life of an accelerator: discover, attest, poll, control, update.
//!
//! One task owns each slot. `lifecycle` finds its device and starts again whenever that is lost. `session`
//! runs the conversations with a device that has been found, side by side. They write the inventory.

mod attestation;
mod bus_watch;
mod control;
mod description;
mod diagnostics;
mod events;
mod firmware;
mod fru;
mod identity;
mod last_known;
mod last_layout;
mod lifecycle;
mod measurements;
mod poll;
mod repository;
mod roots;
mod saver;
mod session;
mod slot;
mod stored_caps;
mod update;
mod vendor;

use std::convert::Infallible;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use sideband_attest::{Policy, Reference};
use sideband_bus::Bus;
use sideband_bus::owner::Networks;
use sideband_host::eeprom::FruReader;
use sideband_model::command::Commands;
use sideband_model::diagnostics::Diagnostics;
use sideband_model::inventory::Inventory;
use sideband_model::platform::{AttestationPolicy, Platform, Quirk, Sku};
use sideband_model::trust::TrustedRoots;
use sideband_model::update::Updates;
use sideband_store::{Store, StoreError};
use tokio::sync::watch;
use tokio::task::JoinSet;

pub use attestation::evidence_file;
pub use identity::{Identity, Terminus};

use last_known::LastKnown;
use lifecycle::Lifecycle;
use roots::Roots;
use slot::SlotState;
use stored_caps::StoredCaps;
use update::Updater;
use update::job::Overseer;

/// What the devices of a board are managed with.
pub struct Parts {
    pub buses: Vec<Arc<Bus>>,
    pub fru: Arc<dyn FruReader>,
    pub policy: Policy,
    pub store: Store,
    pub inventory: Inventory,
}

/// What every slot's task shares.
struct Shared {
    fru: Arc<dyn FruReader>,
    roots: Arc<Roots>,
    last_known: LastKnown,
    enforce: bool,
    attestation_interval: Duration,
    quirks: Vec<Quirk>,
    store: Store,
    caps: StoredCaps,
    updater: Updater,
    inventory: Inventory,
}

pub struct Devices {
    handle: Handle,
    shared: Arc<Shared>,
    slots: Vec<Lifecycle>,
}

/// For acting on the devices while they run.
#[derive(Clone)]
pub struct Handle {
    pub commands: Commands,
    pub updates: Updates,
    pub diagnostics: Diagnostics,
    pub networks: Arc<Networks>,
    pub roots: Arc<dyn TrustedRoots>,
    /// Whether the devices have main power. Any change starts discovery again.
    pub power: watch::Sender<bool>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("slot {0} is wired to a bus or bridge that the board lacks")]
    Unwired(String),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Devices {
    pub fn new(platform: &Platform, sku: &Sku, parts: Parts) -> Result<Self, StartError> {
        let Parts { buses, fru, policy, store, inventory } = parts;
        let networks = Arc::new(Networks::new(sku, buses, inventory.events().clone()));
        let shared = Arc::new(Shared {
            fru,
            roots: Arc::new(Roots::load(policy, &store)?),
            last_known: LastKnown::load(&store),
            enforce: platform.attestation.policy == AttestationPolicy::Enforce,
            attestation_interval: Duration::from_secs(platform.attestation.interval_seconds.max(1).into()),
            quirks: platform.quirks.clone(),
            caps: StoredCaps::load(&store)?,
            updater: Updater::load(&store),
            store,
            inventory,
        });
        let (commands, queues) = Commands::new(sku.slots.iter().map(|slot| slot.name.as_str()));
        let (diagnostics, errands) = Diagnostics::new(sku.slots.iter().map(|slot| slot.name.as_str()));
        let power = watch::Sender::new(true);
        let slots = sku.slots.iter().zip(queues).zip(errands).map(|((slot, queue), errands)| {
            let locator = networks.locator(&slot.name, &slot.attachment);
            let locator = locator.ok_or_else(|| StartError::Unwired(slot.name.clone()))?;
            Ok(Lifecycle::new(
                SlotState::new(slot.clone(), shared.clone(), errands),
                locator,
                queue,
                power.subscribe(),
            ))
        });
        let slots = slots.collect::<Result<_, StartError>>()?;
        let (updates, roots) = (shared.updater.updates.clone(), shared.roots.clone());
        Ok(Self { handle: Handle { commands, updates, diagnostics, networks, roots, power }, shared, slots })
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// For adding reference values while the devices run. Each device is then attested again.
    pub fn reference_adder(&self) -> impl Fn(Vec<Reference>) + Send + use<> {
        let roots = self.shared.roots.clone();
        move |references| roots.add_references(references)
    }

    /// Owns all its tasks: dropping it stops them.
    pub async fn run(self) -> Infallible {
        let mut tasks = JoinSet::new();
        for bus in self.handle.networks.buses() {
            let bus = bus.clone();
            tasks.spawn(async move { bus.run().await });
        }
        let states: Vec<_> = self.slots.iter().map(Lifecycle::slot).collect();
        for slot in self.slots {
            tasks.spawn(slot.run());
        }
        let Shared { last_known, inventory, store, updater, .. } = &*self.shared;
        let overseer = Overseer { updater, slots: &states, networks: &self.handle.networks, inventory };
        tokio::select! {
            never = bus_watch::run(&self.handle.networks, &states, inventory) => never,
            never = overseer.run() => never,
            never = last_known.keep(inventory, store) => never,
        }
    }
}

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
