//! All that differs between a board and the simulator. Calls may block, so the services make them on other threads.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sideband_model::network::{NetworkSettings, NetworkStatus};
use sideband_model::platform::{BoardEeprom, Fan, Gpio, Part, SensorInput};

use crate::eeprom::FruReader;
use crate::i2c::I2c;

#[derive(Clone)]
pub struct Drivers {
    pub circuits: Arc<dyn Circuits>,
    pub system: Arc<dyn System>,
    pub i2c: Arc<dyn I2c>,
    pub fru: Arc<dyn FruReader>,
}

/// The parts on the board.
pub trait Circuits: Send + Sync {
    /// Whether a call can take long enough to need a thread.
    fn may_block(&self) -> bool;
    /// Whether it is active, whichever level that is.
    fn read_line(&self, line: &Gpio) -> io::Result<bool>;
    /// A line is not touched before the first call, and keeps its level after the last.
    fn drive_line(&self, line: &Gpio, is_active: bool) -> io::Result<()>;
    /// In degrees, volts, amperes, watts, joules or turns a minute.
    fn read_input(&self, part: &Part, input: Input, channel: u32) -> io::Result<f64>;
    fn set_duty(&self, fan: &Fan, percent: u8) -> io::Result<()>;
    fn set_led(&self, name: &str, is_lit: bool) -> io::Result<()>;
    /// A chip or a partition, by its label in the device tree.
    fn flash(&self, label: &str) -> io::Result<Arc<dyn Flash>>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Input {
    Sensor(SensorInput),
    Tachometer,
}

/// NOR flash: erasing sets every bit, and writing only clears bits.
pub trait Flash: Send + Sync {
    fn size(&self) -> u64;
    fn erase_block(&self) -> u32;
    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()>;
    fn erase(&self, offset: u64, length: u32) -> io::Result<()>;
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
}

/// The BMC's operating system.
pub trait System: Send + Sync {
    /// Runs it with no shell, logs its output, and ends it at its limit.
    fn run(&self, program: &Program) -> io::Result<()>;
    /// The path of a SKU's hook.
    fn hook(&self, name: &str) -> String;
    /// For other programs on the BMC.
    fn publish_system_id(&self, id: &str) -> io::Result<()>;
    fn store_chassis_id(&self, eeprom: &BoardEeprom, id: &str) -> io::Result<()>;
    /// True once for each boot of the BMC.
    fn take_first_start(&self) -> bool;
    /// `None` unless it was booted from one of two images in flash.
    fn running_bank(&self) -> Option<Bank>;
    /// In PEM: the public key that a BMC update must be signed with.
    fn update_key(&self) -> io::Result<Vec<u8>>;
    fn network(&self) -> io::Result<NetworkStatus>;
    fn can_configure_network(&self) -> bool;
    fn configure_network(&self, settings: &NetworkSettings) -> io::Result<()>;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    /// Its path, then its arguments.
    pub words: Vec<String>,
    pub environment: Vec<(&'static str, String)>,
    pub limit: Duration,
}

/// One of a BMC's two images.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Bank {
    A,
    B,
}

impl Bank {
    /// As U-Boot's environment and the kernel's command line have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::A => "a",
            Self::B => "b",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::A, Self::B].into_iter().find(|bank| bank.name() == name)
    }

    pub fn other(self) -> Self {
        match self {
            Self::A => Self::B,
            Self::B => Self::A,
        }
    }

    /// The label of its `kernel` or `rofs`.
    pub fn partition(self, part: &str) -> String {
        match self {
            Self::A => part.into(),
            Self::B => format!("alt-{part}"),
        }
    }
}
