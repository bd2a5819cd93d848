//! An example board, simulated, with the device tasks and the board's services on it.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sideband_attest::Policy;
use sideband_board::{Board, Report};
use sideband_bus::Bus;
use sideband_device::{Devices, Parts};
use sideband_host::driver::Drivers;
use sideband_host::identity::Identity;
use sideband_host::{Claim, Host, Service};
use sideband_model::WallClock;
use sideband_model::board::{BoardAction, BoardCommands, BoardRefusal, PowerAction};
use sideband_model::inventory::{self, Inventory, ModuleState, Reading};
use sideband_model::platform::{Platform, Sku};
use sideband_sim::pki::Pki;
use sideband_sim::{Baseboard, Fault, Hardware, Scenario};
use sideband_store::Store;
use tempfile::TempDir;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

pub(crate) struct Setup {
    pub(crate) platform: Platform,
    pub(crate) chassis_id: Option<&'static str>,
    pub(crate) position: u8,
    pub(crate) without: Vec<Service>,
}

pub(crate) struct Rig {
    setup: Setup,
    pub(crate) hardware: Arc<Hardware>,
    pub(crate) baseboard: Arc<Baseboard>,
    pub(crate) inventory: Inventory,
    pub(crate) state: TempDir,
    commands: BoardCommands,
    pub(crate) store: Store,
    events: Arc<Mutex<Vec<String>>>,
    tasks: JoinSet<Infallible>,
}

pub(crate) async fn wait(seconds: f64) {
    sleep(Duration::from_secs_f64(seconds)).await;
}

impl Setup {
    pub(crate) fn of(board: &str) -> Self {
        let platform = Board::load(board, None, &mut Report::default()).unwrap().unwrap().platform().clone();
        Self { platform, chassis_id: Some("ASRR"), position: 0, without: Vec::new() }
    }

    /// For the tests that need no accelerator, which are then much quicker.
    pub(crate) fn without_slots(board: &str) -> Self {
        let mut setup = Self::of(board);
        for sku in [&mut setup.platform.default_sku].into_iter().chain(&mut setup.platform.other_skus) {
            (sku.slots, sku.buses) = Default::default();
            sku.drop_loose_ends();
        }
        setup
    }

    fn sku(&self) -> &Sku {
        self.chassis_id.and_then(|id| self.platform.sku(id)).unwrap_or(&self.platform.default_sku)
    }

    /// Returns once the zones follow their inputs.
    pub(crate) async fn start(self) -> Rig {
        let state = TempDir::new().unwrap();
        let scenario = Scenario::parse("").unwrap();
        let hardware = Hardware::new(self.sku(), &scenario, Pki::in_memory().unwrap(), &[]).unwrap();
        let baseboard =
            Baseboard::new(&self.platform, hardware.clone(), self.position, state.path().join("key"));
        let running = baseboard.clone();
        tokio::spawn(async move { running.run().await });
        let mut rig = Rig {
            setup: self,
            inventory: Inventory::new(&[], WallClock::unset()),
            commands: BoardCommands::new().0,
            store: Store::open(&state).unwrap(),
            events: Arc::default(),
            tasks: JoinSet::new(),
            hardware,
            baseboard,
            state,
        };
        rig.start_daemon(rig.baseboard.boot());
        rig.until(30.0, |rig| rig.all_modules_are(ModuleState::Ready)).await;
        wait(6.0).await;
        rig
    }
}

impl Rig {
    pub(crate) async fn arm_node() -> Self {
        Setup::without_slots("arm-node").start().await
    }

    pub(crate) fn claim(&self, drivers: Drivers) -> Claim {
        let identity =
            Identity { chassis_id: self.setup.chassis_id.map(String::from), ..Identity::default() };
        Claim::take(self.setup.sku(), identity, drivers, &self.setup.without)
    }

    pub(crate) fn start_daemon(&mut self, drivers: Drivers) {
        let (platform, sku) = (&self.setup.platform, self.setup.sku());
        let (links, far_ends) = self.hardware.links();
        let (store, inventory) =
            (Store::open(&self.state).unwrap(), Inventory::new(&sku.slots, WallClock::unset()));
        let parts = Parts {
            buses: sku.buses.iter().zip(links).map(|(bus, link)| Bus::new(bus.clone(), link)).collect(),
            fru: self.hardware.fru_reader(),
            policy: Policy::new(&platform.attestation, &[]).unwrap(),
            store: store.clone(),
            inventory: inventory.clone(),
        };
        let devices = Devices::new(platform, sku, parts).unwrap();
        let host = Host::new(
            platform,
            self.claim(drivers),
            store.clone(),
            inventory.clone(),
            devices.handle().power,
        );
        let (mut listener, heard) = (inventory.events().listen(), self.events.clone());
        (self.commands, self.store, self.inventory) = (host.commands(), store, inventory);
        self.tasks.spawn(far_ends);
        self.tasks.spawn(devices.run());
        self.tasks.spawn(host.run());
        self.tasks.spawn(async move {
            loop {
                let event = listener.recv().await.unwrap();
                heard.lock().unwrap().push(format!("{}: {}", event.subject, event.kind));
            }
        });
    }

    pub(crate) async fn stop_daemon(&mut self) {
        self.tasks.shutdown().await;
    }

    pub(crate) async fn reboot(&mut self) {
        self.stop_daemon().await;
        self.start_daemon(self.baseboard.boot());
        wait(3.0).await;
    }

    pub(crate) async fn cycle_ac(&mut self) {
        self.store.cut_off();
        self.hardware.set_ac_power(false).unwrap();
        self.stop_daemon().await;
        self.baseboard.lose_power();
        self.hardware.set_ac_power(true).unwrap();
        self.reboot().await;
    }

    pub(crate) fn board(&self) -> Arc<inventory::Board> {
        self.inventory.board()
    }

    pub(crate) fn reading(&self, id: &str) -> Reading {
        self.board().sensor(id).unwrap().reading(Instant::now())
    }

    pub(crate) fn all_modules_are(&self, state: ModuleState) -> bool {
        self.inventory.topology().modules.iter().all(|module| module.state == state)
    }

    /// As the simulated fan has it.
    pub(crate) fn duty(&self, fan: &str) -> u8 {
        self.baseboard.seen().duties[fan]
    }

    /// As the simulated host has it.
    pub(crate) fn is_on(&self) -> bool {
        *self.hardware.device_power().borrow()
    }

    pub(crate) fn inject(&self, target: &str, fault: Fault) {
        self.hardware.inject(target, fault).unwrap();
    }

    pub(crate) fn clear(&self, target: &str) {
        self.hardware.clear(target, None).unwrap();
    }

    pub(crate) async fn act(&self, action: BoardAction) -> Result<(), BoardRefusal> {
        self.commands.run(action).await
    }

    pub(crate) async fn power(&self, action: PowerAction) -> Result<(), BoardRefusal> {
        self.act(BoardAction::Power(action)).await
    }

    /// How many so far have this in their text.
    pub(crate) fn events(&self, text: &str) -> usize {
        self.events.lock().unwrap().iter().filter(|event| event.contains(text)).count()
    }

    pub(crate) async fn until(&self, seconds: f64, is_done: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        while !is_done(self) {
            let is_late = start.elapsed().as_secs_f64() >= seconds;
            assert!(!is_late, "not within {seconds} s: {:#?}", self.events.lock().unwrap());
            wait(0.01).await;
        }
    }
}
