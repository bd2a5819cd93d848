//! The board's own hardware. The same services run over Linux and over the simulator: only [`driver::Drivers`] differ.
//!
//! A [`Claim`] makes the outputs safe. [`Host`] then runs each service as a task, which writes the inventory.

mod claim;
mod components;
mod cooling;
pub mod driver;
pub mod eeprom;
pub mod i2c;
pub mod identity;
mod leds;
pub mod linux;
mod network;
mod panel;
mod power;
mod sensors;
mod settings;
mod sku;
pub mod update;

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use sideband_model::board::{
    BoardAction, BoardCommand, BoardCommands, BoardEvent, BoardRefusal, SettingsChange,
};
use sideband_model::event::EventKind;
use sideband_model::inventory::Inventory;
use sideband_model::platform::Platform;
use sideband_store::Store;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Interval, MissedTickBehavior};

pub use claim::{Claim, Service};
pub use settings::finish_factory_reset;

use claim::Wiring;
use settings::Kept;

/// Commands that may be under way at once. The rest wait in the queue.
const MAX_RUNNING: usize = 8;

/// What every service shares.
struct Shared {
    platform: Platform,
    wiring: Arc<Wiring>,
    inventory: Inventory,
    settings: Kept,
    switch: power::Switch,
    updating: Mutex<()>,
}

pub struct Host {
    shared: Arc<Shared>,
    commands: BoardCommands,
    queue: mpsc::Receiver<BoardCommand>,
    claim: Claim,
}

impl Host {
    /// `device_power` is told whether the accelerators have main power.
    pub fn new(
        platform: &Platform,
        claim: Claim,
        store: Store,
        inventory: Inventory,
        device_power: watch::Sender<bool>,
    ) -> Self {
        let shared = Arc::new(Shared {
            platform: platform.clone(),
            wiring: claim.wiring.clone(),
            inventory,
            settings: Kept::load(store),
            switch: power::Switch::new(device_power),
            updating: Mutex::new(()),
        });
        for describe in [
            sensors::describe,
            cooling::describe,
            components::describe,
            power::describe,
            leds::describe,
            network::describe,
            update::describe,
            Shared::publish_settings,
        ] {
            describe(&shared);
        }
        let (commands, queue) = BoardCommands::new();
        Self { shared, commands, queue, claim }
    }

    pub fn commands(&self) -> BoardCommands {
        self.commands.clone()
    }

    /// Owns all its tasks. Dropping it stops them, and leaves the outputs safe.
    pub async fn run(mut self) -> Infallible {
        let (shared, mut services) = (self.shared.clone(), JoinSet::new());
        services.spawn(restarting(shared.clone(), sensors::run));
        services.spawn(restarting(shared.clone(), cooling::run));
        services.spawn(restarting(shared.clone(), components::run));
        services.spawn(restarting(shared.clone(), panel::run));
        services.spawn(restarting(shared.clone(), power::remember));
        services.spawn(restarting(shared.clone(), settings::report));
        services.spawn(restarting(shared.clone(), leds::run));
        services.spawn(restarting(shared.clone(), network::run));
        services.spawn(restarting(shared.clone(), update::run));
        let (starting, identity) = (shared.clone(), self.claim.identity.clone());
        services.spawn(async move {
            // The hook may have to prepare the chassis for power.
            let prepare = async {
                sku::announce(&starting, &identity).await;
                power::restore(&starting).await
            };
            tokio::join!(prepare, sku::read_fru(&starting, &identity));
        });
        let mut running = JoinSet::new();
        loop {
            tokio::select! {
                Some(_) = running.join_next() => {}
                Some(BoardCommand { action, reply }) = self.queue.recv(), if running.len() < MAX_RUNNING => {
                    let shared = shared.clone();
                    running.spawn(async move { drop(reply.send(shared.act(action).await)) });
                }
            }
        }
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        if self.shared.switch.has_restored() && self.shared.inventory.board().is_host_on().is_some() {
            self.shared.settings.note_stop();
        }
    }
}

impl Shared {
    async fn act(&self, action: BoardAction) -> Result<(), BoardRefusal> {
        match action {
            BoardAction::Power(action) => power::act(self, action).await,
            BoardAction::Identify(is_on) => leds::identify(self, |_| is_on),
            BoardAction::Set(change) => self.set(change).await,
            BoardAction::ChassisId(id) => sku::store_chassis_id(self, id).await,
            BoardAction::Network(change) => network::change(self, change).await,
            BoardAction::Update(kind, file) => update::write(self, kind, file).await,
        }
    }

    async fn set(&self, change: SettingsChange) -> Result<(), BoardRefusal> {
        let saved = self.settings.change(|settings| {
            settings.restore = change.restore.or(settings.restore);
            settings.boot.target = change.boot_target.unwrap_or(settings.boot.target);
            settings.boot.span = change.boot_span.unwrap_or(settings.boot.span);
            settings.fan_floor = change.fan_floor.unwrap_or(settings.fan_floor);
            settings.asset_tag = change.asset_tag.unwrap_or(settings.asset_tag.clone());
        });
        saved.await.map(|()| self.publish_settings())
    }

    fn publish_settings(&self) {
        let settings = self.settings.get();
        self.inventory.update_board(|board| {
            (board.asset_tag, board.fan_floor) = (settings.asset_tag, settings.fan_floor.min(100));
            if let Some(host) = &mut board.host {
                (host.restore, host.boot) = (settings.restore.unwrap_or(host.restore), settings.boot);
            }
        });
    }

    fn raise(&self, subject: &str, event: BoardEvent) {
        self.inventory.events().raise(subject, EventKind::Board(event));
    }

    fn raise_for_system(&self, event: BoardEvent) {
        self.raise(&self.platform.system, event);
    }
}

/// A service that panics is started again, since nothing else would cool or switch the board.
async fn restarting<F: Future<Output = ()>>(shared: Arc<Shared>, service: impl Fn(Arc<Shared>) -> F) {
    while AssertUnwindSafe(service(shared.clone())).catch_unwind().await.is_err() {
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Ticks at once, and never in a burst.
fn every(period: Duration) -> Interval {
    let mut ticks = tokio::time::interval(period);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    ticks
}

fn failed(error: impl ToString) -> BoardRefusal {
    BoardRefusal::Failed(error.to_string())
}
