//! The drivers of a real board: the GPIO character device, hwmon, IIO, the LED class and MTD.

mod gpio;
mod hwmon;
mod mtd;
mod network;
mod program;
mod system;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use sideband_model::platform::{Fan, Gpio, Part};

pub use system::LinuxSystem;

use crate::driver::{Circuits, Drivers, Flash, Input};
use crate::eeprom::Eeproms;
use crate::i2c::LinuxI2c;

pub struct LinuxCircuits {
    root: PathBuf,
    lines: gpio::Lines,
    chips: hwmon::Chips,
}

impl Drivers {
    pub fn linux(system: LinuxSystem) -> Self {
        Self {
            circuits: Arc::new(LinuxCircuits::under("/")),
            system: Arc::new(system),
            i2c: Arc::new(LinuxI2c::default()),
            fru: Arc::new(Eeproms::linux()),
        }
    }
}

impl LinuxCircuits {
    /// Looks for `sys` and `dev` in `root`.
    pub fn under(root: impl Into<PathBuf>) -> Self {
        let root = root.into();
        Self { chips: hwmon::Chips::under(root.clone()), lines: gpio::Lines::default(), root }
    }
}

impl Circuits for LinuxCircuits {
    fn may_block(&self) -> bool {
        true
    }

    fn read_line(&self, line: &Gpio) -> io::Result<bool> {
        self.lines.read(&self.root, line)
    }

    fn drive_line(&self, line: &Gpio, is_active: bool) -> io::Result<()> {
        self.lines.drive(&self.root, line, is_active)
    }

    fn read_input(&self, part: &Part, input: Input, channel: u32) -> io::Result<f64> {
        hwmon::read(&self.chips, part, input, channel)
    }

    fn set_duty(&self, fan: &Fan, percent: u8) -> io::Result<()> {
        hwmon::set_duty(&self.chips, fan, percent)
    }

    /// The kernel limits the brightness to the LED's own, and 0 also ends any trigger.
    fn set_led(&self, name: &str, is_lit: bool) -> io::Result<()> {
        let led = self.root.join("sys/class/leds").join(name);
        write(&led.join("brightness"), if is_lit { "255" } else { "0" })
    }

    fn flash(&self, label: &str) -> io::Result<Arc<dyn Flash>> {
        Ok(Arc::new(mtd::Mtd::open(&self.root, label)?))
    }
}

fn at(place: impl std::fmt::Display) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{place}: {error}"))
}

fn read(path: &Path) -> io::Result<String> {
    fs::read_to_string(path)
        .map(|text| text.trim_end_matches(['\n', '\0']).into())
        .map_err(at(path.display()))
}

fn number<T: std::str::FromStr>(path: &Path) -> io::Result<T> {
    read(path)?.trim().parse().map_err(|_| io::Error::other(format!("{} holds no number", path.display())))
}

/// An attribute that is not there is never created.
fn write(path: &Path, text: &str) -> io::Result<()> {
    let file = fs::OpenOptions::new().write(true).truncate(true).open(path);
    file.and_then(|mut file| io::Write::write_all(&mut file, text.as_bytes())).map_err(at(path.display()))
}

/// In order. A folder that is not there has none.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()));
    paths.sort();
    paths
}

/// Whether a device in sysfs, or its parent, was made from this node of the device tree.
fn is_of_node(device: &Path, node: &str) -> bool {
    let tail = format!("devicetree/base{node}");
    let mut links = ["of_node", "device/of_node", "../of_node"].into_iter();
    links.find_map(|link| device.join(link).read_link().ok()).is_some_and(|target| target.ends_with(tail))
}

fn missing(what: String) -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, what)
}
