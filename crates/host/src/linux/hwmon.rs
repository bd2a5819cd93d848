//! Sensors and fans in sysfs. A chip is looked up at each use, by where it is, since its number can change.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use sideband_model::platform::{Fan, Part, SensorInput};

use super::{entries, is_of_node, missing, number, write};
use crate::driver::Input;
use crate::i2c::LinuxI2c;

/// A probe that fails may leave a line in the kernel's log.
const PROBE_PAUSE: Duration = Duration::from_secs(10);

pub(super) struct Chips {
    root: PathBuf,
    probed: Mutex<HashMap<PathBuf, Instant>>,
}

/// The units are those of the kernel's `sysfs-interface`.
pub(super) fn read(chips: &Chips, part: &Part, input: Input, channel: u32) -> io::Result<f64> {
    let (stem, per_unit) = match input {
        Input::Sensor(SensorInput::Adc) => return read_adc(&chips.iio(part)?, channel),
        Input::Sensor(SensorInput::Temperature) => ("temp", 1e3),
        Input::Sensor(SensorInput::Voltage) => ("in", 1e3),
        Input::Sensor(SensorInput::Current) => ("curr", 1e3),
        Input::Sensor(SensorInput::Power) => ("power", 1e6),
        Input::Sensor(SensorInput::Energy) => ("energy", 1e6),
        Input::Tachometer => ("fan", 1.0),
    };
    let chip = chips.hwmon(part)?;
    // An open diode gives a number all the same.
    if stem == "temp" && number(&chip.join(format!("temp{channel}_fault"))).is_ok_and(|fault: u8| fault != 0)
    {
        return Err(io::Error::other("the chip reports a fault of this input"));
    }
    Ok(number::<i64>(&chip.join(format!("{stem}{channel}_input")))? as f64 / per_unit)
}

/// IIO gives millivolts as (raw + offset) × scale, each of the last two for one channel or for all.
fn read_adc(chip: &Path, channel: u32) -> io::Result<f64> {
    let own = |name: &str| number::<f64>(&chip.join(format!("in_voltage{channel}_{name}")));
    let factor = |name: &str| own(name).or_else(|_| number(&chip.join(format!("in_voltage_{name}"))));
    Ok((own("raw")? + factor("offset").unwrap_or(0.0)) * factor("scale")? / 1e3)
}

pub(super) fn set_duty(chips: &Chips, fan: &Fan, percent: u8) -> io::Result<()> {
    let chip = chips.hwmon(&fan.part)?;
    // 1 is manual control, and a tachometer that counts. Not every chip has these switches.
    let enable = |name: String| {
        let switch = chip.join(name);
        if number(&switch).is_ok_and(|mode: u8| mode != 1) { write(&switch, "1") } else { Ok(()) }
    };
    enable(format!("pwm{}_enable", fan.pwm))?;
    write(&chip.join(format!("pwm{}", fan.pwm)), &((u32::from(percent) * 255 + 50) / 100).to_string())?;
    fan.tachometers.iter().try_for_each(|channel| enable(format!("fan{channel}_enable")))
}

impl Chips {
    pub(super) fn under(root: PathBuf) -> Self {
        Self { root, probed: Mutex::default() }
    }

    fn hwmon(&self, part: &Part) -> io::Result<PathBuf> {
        self.find(part, "sys/class/hwmon", |client| entries(&client.join("hwmon")).pop())
    }

    fn iio(&self, part: &Part) -> io::Result<PathBuf> {
        let is_iio =
            |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"iio:"));
        self.find(part, "sys/bus/iio/devices", |client| entries(client).into_iter().find(is_iio))
    }

    fn find(
        &self,
        part: &Part,
        class: &str,
        below: impl Fn(&Path) -> Option<PathBuf>,
    ) -> io::Result<PathBuf> {
        match part {
            Part::I2c { device } => {
                let i2c = LinuxI2c::under(&self.root);
                let client = i2c.client(i2c.adapter(device.bus, &device.muxes)?, device.address);
                let found = below(&client).or_else(|| self.probe(&client).and_then(|()| below(&client)));
                found.ok_or_else(|| missing(format!("no driver has a chip at {device}")))
            }
            Part::Node { path } => {
                let found = entries(&self.root.join(class)).into_iter().find(|it| is_of_node(it, path));
                found.ok_or_else(|| missing(format!("no driver has {path}")))
            }
        }
    }

    /// The kernel probes once. A chip that had no power then, or was not fitted, has no driver until we ask again.
    fn probe(&self, client: &Path) -> Option<()> {
        let mut probed = self.probed.lock().unwrap_or_else(PoisonError::into_inner);
        if probed.get(client).is_some_and(|last| last.elapsed() < PROBE_PAUSE) {
            return None;
        }
        probed.insert(client.into(), Instant::now());
        drop(probed);
        write(&self.root.join("sys/bus/i2c/drivers_probe"), client.file_name()?.to_str()?).ok()
    }
}
