//! Sensors and fans in sysfs. A chip is looked up at each use, by where it is, since its number can change.

use std::io;
use std::path::{Path, PathBuf};

use sideband_model::platform::{Fan, Part, SensorInput};

use super::{entries, is_of_node, missing, number, write};
use crate::driver::Input;
use crate::i2c::LinuxI2c;

/// The units are those of the kernel's `sysfs-interface`.
pub(super) fn read(root: &Path, part: &Part, input: Input, channel: u32) -> io::Result<f64> {
    let (stem, per_unit) = match input {
        Input::Sensor(SensorInput::Adc) => return read_adc(&iio(root, part)?, channel),
        Input::Sensor(SensorInput::Temperature) => ("temp", 1e3),
        Input::Sensor(SensorInput::Voltage) => ("in", 1e3),
        Input::Sensor(SensorInput::Current) => ("curr", 1e3),
        Input::Sensor(SensorInput::Power) => ("power", 1e6),
        Input::Sensor(SensorInput::Energy) => ("energy", 1e6),
        Input::Tachometer => ("fan", 1.0),
    };
    let chip = hwmon(root, part)?;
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

pub(super) fn set_duty(root: &Path, fan: &Fan, percent: u8) -> io::Result<()> {
    let chip = hwmon(root, &fan.part)?;
    // 1 is manual control, and a tachometer that counts. Not every chip has these switches.
    let tachometers = fan.tachometers.iter().map(|channel| format!("fan{channel}_enable"));
    for switch in tachometers.chain([format!("pwm{}_enable", fan.pwm)]).map(|name| chip.join(name)) {
        if number(&switch).is_ok_and(|mode: u8| mode != 1) {
            write(&switch, "1")?;
        }
    }
    write(&chip.join(format!("pwm{}", fan.pwm)), &((u32::from(percent) * 255 + 50) / 100).to_string())
}

fn hwmon(root: &Path, part: &Part) -> io::Result<PathBuf> {
    find(root, part, "sys/class/hwmon", |client| entries(&client.join("hwmon")).pop())
}

fn iio(root: &Path, part: &Part) -> io::Result<PathBuf> {
    let is_iio =
        |path: &PathBuf| path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(b"iio:"));
    find(root, part, "sys/bus/iio/devices", |client| entries(client).into_iter().find(is_iio))
}

fn find(
    root: &Path,
    part: &Part,
    class: &str,
    below: impl Fn(&Path) -> Option<PathBuf>,
) -> io::Result<PathBuf> {
    match part {
        Part::I2c { device } => {
            let i2c = LinuxI2c::under(root);
            let client = i2c.client(i2c.adapter(device.bus, &device.muxes)?, device.address);
            below(&client).ok_or_else(|| missing(format!("no driver has a chip at {device}")))
        }
        Part::Node { path } => {
            let found = entries(&root.join(class)).into_iter().find(|device| is_of_node(device, path));
            found.ok_or_else(|| missing(format!("no driver has {path}")))
        }
    }
}
