//! What is known of the hardware now. Device tasks write it; no read of it waits on a device.
//!
//! A [`Module`] is immutable and is replaced when discovery learns something. Readings change inside
//! its [`Sensor`]s, so a view may render whatever is fixed once for each `Arc`.

mod attestation;
mod board;
mod bus;
mod firmware;
mod heat;
mod module;
mod parts;
mod sensor;
mod telemetry;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub use attestation::{Attestation, AttestationStatus, Check, Measurement, SpdmReport};
pub use board::{
    Board, BoardFirmware, BootOverride, BootSpan, BootTarget, ComponentReport, FanReport, FirmwareKind,
    HostReport, NetworkReport, ZoneReport,
};
pub use bus::BusReport;
pub use firmware::{Activation, Firmware, LogFile};
pub use heat::Heat;
pub use module::{Asset, Entity, EntityKind, Health, Module, ModuleState, PowerCap, State, StateValue};
pub use parts::LinkReport;
pub use sensor::{Absence, Quantity, Reading, Sensor, SensorInfo, Thresholds};
pub use telemetry::{Metric, Telemetry};

use crate::WallClock;
use crate::event::Events;
use crate::platform::Slot;

/// After a start, a slot may look empty for this long only because it has not been reached yet.
const FIRST_LOOK: Duration = Duration::from_secs(5);
const SETTLING_PATIENCE: Duration = Duration::from_secs(30);
/// OCP gives a device this long from power-on.
const BOOT_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, Clone)]
pub struct Inventory {
    started: Instant,
    has_settled: Arc<AtomicBool>,
    topology: watch::Sender<Arc<Topology>>,
    buses: watch::Sender<Vec<BusReport>>,
    events: Events,
    clock: WallClock,
    board: watch::Sender<Arc<Board>>,
    heat: watch::Sender<BTreeMap<String, Heat>>,
}

/// One module for each slot of the board, in the board's order, filled or not.
#[derive(Debug, Clone)]
pub struct Topology {
    pub modules: Vec<Arc<Module>>,
}

impl Topology {
    pub fn module(&self, slot: &str) -> Option<&Arc<Module>> {
        self.modules.iter().find(|module| module.slot.name == slot)
    }
}

impl Inventory {
    pub fn new(slots: &[Slot], clock: WallClock) -> Self {
        let modules = slots.iter().map(|slot| Arc::new(Module::unknown(slot.clone()))).collect();
        let topology = watch::Sender::new(Arc::new(Topology { modules }));
        let (buses, events, has_settled, board, heat) = Default::default();
        Self { started: Instant::now(), has_settled, topology, buses, events, clock, board, heat }
    }

    pub fn topology(&self) -> Arc<Topology> {
        self.topology.borrow().clone()
    }

    /// Wakes when a module is replaced, not when a reading changes.
    pub fn watch(&self) -> watch::Receiver<Arc<Topology>> {
        self.topology.subscribe()
    }

    /// Whether the first discovery is over.
    pub fn has_settled(&self) -> bool {
        let is_over = self.is_settled() || self.started.elapsed() >= BOOT_TIME;
        self.has_settled.fetch_or(is_over, Relaxed) || is_over
    }

    /// Waits for devices that are being discovered, for work that must not pass them over.
    pub async fn settle(&self) {
        let start = Instant::now();
        while !self.is_settled() && start.elapsed() < SETTLING_PATIENCE {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn is_settled(&self) -> bool {
        self.topology.borrow().modules.iter().all(|module| match module.state {
            ModuleState::Starting => false,
            ModuleState::Absent => self.started.elapsed() >= FIRST_LOOK,
            ModuleState::Present => self.started.elapsed() >= BOOT_TIME,
            _ => true,
        })
    }

    pub fn clock(&self) -> &WallClock {
        &self.clock
    }

    pub fn events(&self) -> &Events {
        &self.events
    }

    pub fn buses(&self) -> Vec<BusReport> {
        self.buses.borrow().clone()
    }

    pub fn report_buses(&self, reports: Vec<BusReport>) {
        self.buses.send_replace(reports);
    }

    pub fn board(&self) -> Arc<Board> {
        self.board.borrow().clone()
    }

    pub fn update_board(&self, change: impl FnOnce(&mut Board)) {
        self.board.send_modify(|board| change(Arc::make_mut(board)));
    }

    /// By the name of each baseboard that is aggregated.
    pub fn heat(&self) -> BTreeMap<String, Heat> {
        self.heat.borrow().clone()
    }

    /// `None` forgets the baseboard.
    pub fn report_heat(&self, baseboard: &str, heat: Option<Heat>) {
        self.heat.send_modify(|all| {
            all.remove(baseboard);
            all.extend(heat.map(|heat| (baseboard.to_owned(), heat)));
        });
    }

    /// Replaces the module in `slot` by a changed copy.
    pub fn update(&self, slot: &str, change: impl FnOnce(&mut Module)) {
        self.topology.send_modify(|topology| {
            let mut modules = topology.modules.clone();
            if let Some(module) = modules.iter_mut().find(|module| module.slot.name == slot) {
                change(Arc::make_mut(module));
            }
            *topology = Arc::new(Topology { modules });
        });
    }
}
