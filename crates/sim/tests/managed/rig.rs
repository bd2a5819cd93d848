//! Simulated hardware with the device tasks on it.

use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use sideband_attest::Policy;
use sideband_bus::Bus;
use sideband_device::{Devices, Handle, Parts};
use sideband_host::eeprom::{FruError, FruReader};
use sideband_model::WallClock;
use sideband_model::command::{Action, Refusal};
use sideband_model::event::{Event, EventKind};
use sideband_model::inventory::{Absence, Inventory, Module, ModuleState};
use sideband_model::platform::{FruSource, Platform, Sku};
use sideband_sim::pki::Pki;
use sideband_sim::{Fault, Hardware, Scenario};
use sideband_store::Store;
use sideband_wire::fru::Decoded;
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::script::Script;

/// 2027-01-01.
const TODAY: Duration = Duration::from_secs(1_798_761_600);

pub(crate) struct Rig {
    pub(crate) hardware: Arc<Hardware>,
    pub(crate) inventory: Inventory,
    pub(crate) handle: Handle,
    pub(crate) policy: Policy,
    pub(crate) state: TempDir,
    /// The next read of this FRU panics, as a fault in the daemon would.
    pub(crate) trap: Arc<Mutex<Option<FruSource>>>,
    pub(crate) script: Arc<Script>,
    store: Store,
    platform: Platform,
    events: Arc<Mutex<Vec<Event>>>,
    tasks: JoinSet<std::convert::Infallible>,
}

struct TrappedReader(Arc<dyn FruReader>, Arc<Mutex<Option<FruSource>>>);

impl FruReader for TrappedReader {
    fn read<'a>(&'a self, source: &'a FruSource) -> BoxFuture<'a, Result<Decoded, FruError>> {
        let sprung = self.1.lock().unwrap().take_if(|trapped| trapped == source);
        assert!(sprung.is_none(), "the test asked for this panic");
        self.0.read(source)
    }
}

pub(crate) async fn wait(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}

/// A scenario in which the last slot has this fault from power-on.
pub(crate) fn with_fault(fault: Fault) -> String {
    format!("[[fault]]\nname = '{}'\ntarget = 'last-slot'", fault.name())
}

impl Rig {
    /// `scenario` is a built-in one's name, or a file's text.
    pub(crate) fn start(platform: Platform, scenario: &str) -> Self {
        let scenario = Scenario::built_in(scenario).unwrap_or_else(|| Scenario::parse(scenario).unwrap());
        Self::of(platform, &scenario)
    }

    pub(crate) fn of(platform: Platform, scenario: &Scenario) -> Self {
        let state = tempfile::tempdir().unwrap();
        let pki = Pki::open(state.path().join("sim")).unwrap();
        let policy = Policy::new(&platform.attestation, &[pki.root_pem().into()]).unwrap();
        let hardware = Hardware::new(&platform.default_sku, scenario, pki, &[]).unwrap();
        let player = hardware.clone();
        tokio::spawn(async move { player.play().await });
        Self::boot(platform, hardware, policy, state)
    }

    pub(crate) async fn ready(platform: Platform, scenario: &str) -> Self {
        let rig = Self::start(platform, scenario);
        rig.until_all_ready(30).await;
        rig
    }

    fn boot(platform: Platform, hardware: Arc<Hardware>, mut policy: Policy, state: TempDir) -> Self {
        policy.references = hardware.references();
        let sku = &platform.default_sku;
        let inventory = Inventory::new(&sku.slots, WallClock::starting_at(SystemTime::UNIX_EPOCH + TODAY));
        let (links, far_ends) = hardware.links();
        let store = Store::open(&state).unwrap();
        let trap = Arc::<Mutex<_>>::default();
        let script = Arc::<Script>::default();
        let links = links.into_iter().map(|link| script.in_front_of(link));
        let parts = Parts {
            buses: sku.buses.iter().zip(links).map(|(bus, link)| Bus::new(bus.clone(), link)).collect(),
            fru: Arc::new(TrappedReader(hardware.fru_reader(), trap.clone())),
            policy: policy.clone(),
            store: store.clone(),
            inventory: inventory.clone(),
        };
        let devices = Devices::new(&platform, sku, parts).unwrap();
        let (handle, events) = (devices.handle(), Arc::<Mutex<Vec<Event>>>::default());
        let (mut listener, heard) = (inventory.events().listen(), events.clone());
        let mut tasks = JoinSet::new();
        tasks.spawn(far_ends);
        let (vendor, add) = (hardware.clone(), devices.reference_adder());
        tasks.spawn(async move { vendor.publish_references(add).await });
        tasks.spawn(devices.run());
        tasks.spawn(async move {
            loop {
                let event = listener.recv().await.unwrap();
                heard.lock().unwrap().push(event);
            }
        });
        Self { hardware, inventory, handle, policy, state, trap, script, store, platform, events, tasks }
    }

    /// Kills the daemon, and starts another on the same hardware and state folder.
    pub(crate) async fn restart(self) -> Self {
        self.restart_after(async |_| {}).await
    }

    /// `outage` is what happens while no daemon runs.
    pub(crate) async fn restart_after(mut self, outage: impl AsyncFnOnce(&Self)) -> Self {
        self.store.cut_off();
        self.tasks.shutdown().await;
        outage(&self).await;
        let rig = Self::boot(self.platform, self.hardware, self.policy, self.state);
        rig.until_all_ready(30).await;
        rig
    }

    pub(crate) async fn cycle_ac(self) -> Self {
        self.restart_after(async |rig| {
            rig.hardware.set_ac_power(false).unwrap();
            wait(1.0).await;
            rig.hardware.set_ac_power(true).unwrap();
        })
        .await
    }

    pub(crate) fn sku(&self) -> &Sku {
        &self.platform.default_sku
    }

    pub(crate) fn module(&self, slot: &str) -> Arc<Module> {
        self.inventory.topology().module(slot).unwrap().clone()
    }

    pub(crate) fn modules(&self) -> Vec<Arc<Module>> {
        self.inventory.topology().modules.clone()
    }

    pub(crate) fn state(&self, slot: &str) -> ModuleState {
        self.module(slot).state
    }

    pub(crate) fn serial(&self, slot: &str) -> Option<String> {
        self.module(slot).asset.clone()?.serial_number
    }

    pub(crate) fn reading(&self, slot: &str, id: &str) -> Result<f64, Absence> {
        let module = self.module(slot);
        module.sensors.iter().find(|sensor| sensor.info.id == id).unwrap().reading(Instant::now()).value
    }

    /// How many of a slot's sensors have a value now.
    pub(crate) fn fresh(&self, slot: &str) -> usize {
        self.module(slot).sensors.iter().filter(|sensor| sensor.reading(Instant::now()).value.is_ok()).count()
    }

    pub(crate) fn inject(&self, target: &str, fault: Fault) {
        self.hardware.inject(target, fault).unwrap();
    }

    pub(crate) fn clear(&self, target: &str) {
        self.hardware.clear(target, None).unwrap();
    }

    pub(crate) async fn command(&self, slot: &str, action: Action, force: bool) -> Result<(), Refusal> {
        self.handle.commands.run(slot, "test", action, force, Duration::from_secs(30)).await
    }

    /// The events about `subject` that pass `test`, so far.
    pub(crate) fn events(&self, subject: &str, test: impl Fn(&EventKind) -> bool) -> Vec<EventKind> {
        let events = self.events.lock().unwrap();
        events
            .iter()
            .filter(|event| event.subject == subject)
            .map(|event| event.kind.clone())
            .filter(test)
            .collect()
    }

    pub(crate) fn attestations(&self, slot: &str) -> usize {
        self.events(slot, |event| matches!(event, EventKind::Attested { .. })).len()
    }

    pub(crate) async fn until(&self, seconds: u64, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            if start.elapsed() > Duration::from_secs(seconds) {
                let events = self.events.lock().unwrap();
                let last = events
                    .iter()
                    .rev()
                    .take(30)
                    .rev()
                    .map(|event| format!("{}: {}\n", event.subject, event.kind));
                panic!("not within {seconds} s. The last events:\n{}", last.collect::<String>());
            }
            wait(0.02).await;
        }
    }

    pub(crate) async fn until_all_ready(&self, seconds: u64) {
        self.until(seconds, |rig| rig.modules().iter().all(|module| module.state == ModuleState::Ready))
            .await;
    }

    /// Waits for the slot to be discovered, attested and ready once more.
    pub(crate) async fn until_back(&self, slot: &str) {
        self.until(10, |rig| rig.state(slot) != ModuleState::Ready).await;
        self.until(30, |rig| rig.state(slot) == ModuleState::Ready).await;
    }
}
