//! The board around the accelerators: a host with a power sequencer, sensors, fans, LEDs, EEPROMs and flash.
//! All of it follows from the board's description, so any board can be simulated.

mod circuits;
mod eeproms;
mod faults;
mod flash;
mod sequencer;
mod system;
mod thermal;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use sideband_host::driver::{Bank, Drivers, Program};
use sideband_model::network::NetworkSettings;
use sideband_model::platform::{GpioRole, Platform, Sku};
use tokio::time::Instant;

pub(crate) use faults::PartFaults;

use crate::{Fault, Hardware, lock};
use flash::Nor;
use sequencer::Sequencer;
use thermal::Air;

const TICK: Duration = Duration::from_millis(100);

pub struct Baseboard {
    hardware: Arc<Hardware>,
    platform: Platform,
    position: u8,
    update_key: PathBuf,
    flashes: BTreeMap<String, Arc<Nor>>,
    state: Mutex<State>,
}

struct State {
    sequencer: Sequencer,
    air: Air,
    seen: Seen,
    is_first_start: bool,
    bank: Bank,
}

/// What the BMC has done to the board since it got AC power.
#[derive(Debug, Clone, Default)]
pub struct Seen {
    pub outputs: BTreeMap<GpioRole, bool>,
    pub duties: BTreeMap<String, u8>,
    pub leds: BTreeMap<String, bool>,
    pub system_id: Option<String>,
    pub last_program: Option<Program>,
    pub network: NetworkSettings,
}

impl Baseboard {
    /// The host is on. `position` is the node's in its enclosure, and `update_key` need not exist.
    pub fn new(platform: &Platform, hardware: Arc<Hardware>, position: u8, update_key: PathBuf) -> Arc<Self> {
        let state = State {
            sequencer: Sequencer::default(),
            air: Air::default(),
            seen: Seen::default(),
            is_first_start: true,
            bank: Bank::A,
        };
        let (flashes, state) = (flash::chips(platform, &hardware), Mutex::new(state));
        Arc::new(Self { hardware, platform: platform.clone(), position, update_key, flashes, state })
    }

    /// For a daemon that is started again, with no reboot.
    pub fn drivers(self: &Arc<Self>) -> Drivers {
        Drivers { circuits: self.clone(), system: self.clone(), i2c: self.clone(), fru: self.clone() }
    }

    /// Does what U-Boot would.
    pub fn boot(self: &Arc<Self>) -> Drivers {
        let bank = self.choose_bank().unwrap_or(Bank::A);
        let mut state = self.state();
        (state.is_first_start, state.bank) = (true, bank);
        state.seen.network = NetworkSettings::default();
        self.drivers()
    }

    /// A host that the BMC switches stays off when AC power returns.
    pub fn lose_power(&self) {
        let mut state = self.state();
        (state.sequencer, state.seen) = Default::default();
        if self.sku().power.is_some() {
            self.switch_host(false);
        }
    }

    pub fn seen(&self) -> Seen {
        self.state().seen.clone()
    }

    /// Moves the host and the air on.
    pub async fn run(&self) -> Infallible {
        loop {
            tokio::time::sleep(TICK).await;
            let State { sequencer, air, seen, .. } = &mut *self.state();
            sequencer.advance(self, Instant::now());
            air.advance(self, &seen.duties, TICK);
        }
    }

    fn sku(&self) -> &Sku {
        &self.hardware.sku
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    fn has(&self, part: &str, fault: Fault) -> bool {
        self.hardware.parts.has(part, fault)
    }

    fn is_host_on(&self) -> bool {
        *self.hardware.device_power().borrow()
    }

    fn switch_host(&self, on: bool) {
        if let Err(error) = self.hardware.set_device_power(on) {
            tracing::warn!("the simulated host: {error}");
        }
    }

    /// Nothing answers without AC power, or with the fault `silent`.
    fn answer(&self, part: &str) -> io::Result<()> {
        let answers = *self.hardware.ac_power().borrow() && !self.has(part, Fault::Silent);
        answers.then_some(()).ok_or_else(no_answer)
    }
}

fn no_answer() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "nothing answers")
}
