//! The sysfs drivers on a folder laid out as the kernel does, and real programs.

use std::os::unix::fs::symlink;
use std::time::Duration;

use sideband_model::platform::{I2cDevice, MuxChannel, SensorInput};
use tempfile::TempDir;

use super::*;
use crate::driver::Program;

fn sysfs(files: &[(&str, &str)], links: &[(&str, &str)]) -> (TempDir, LinuxCircuits) {
    let root = TempDir::new().unwrap();
    let place = |path: &str| {
        let path = root.path().join("sys").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    };
    files.iter().for_each(|(path, text)| fs::write(place(path), format!("{text}\n")).unwrap());
    links.iter().for_each(|(path, target)| symlink(target, place(path)).unwrap());
    let circuits = LinuxCircuits::under(root.path());
    (root, circuits)
}

fn on_i2c(muxes: &[MuxChannel], address: u8) -> Part {
    Part::I2c { device: I2cDevice { bus: 2, muxes: muxes.into(), address } }
}

#[test]
fn a_chip_is_found_by_its_place_whatever_its_number() {
    let files = [
        ("bus/i2c/devices/2-0048/hwmon/hwmon7/temp1_input", "-1250"),
        ("bus/i2c/devices/2-0048/hwmon/hwmon7/temp2_input", "0"),
        ("bus/i2c/devices/2-0048/hwmon/hwmon7/temp2_fault", "1"),
        ("bus/i2c/devices/19-0048/hwmon/hwmon0/power1_input", "312500000"),
    ];
    let (_root, circuits) = sysfs(&files, &[("bus/i2c/devices/2-0070/channel-3", "../i2c-19")]);
    let read = |part, input, channel| circuits.read_input(&part, Input::Sensor(input), channel);
    assert_eq!(read(on_i2c(&[], 0x48), SensorInput::Temperature, 1).unwrap(), -1.25);
    let behind = on_i2c(&[MuxChannel { address: 0x70, channel: 3 }], 0x48);
    assert_eq!(read(behind, SensorInput::Power, 1).unwrap(), 312.5);
    assert!(read(on_i2c(&[], 0x48), SensorInput::Temperature, 2).is_err());
    let error = read(on_i2c(&[], 0x49), SensorInput::Temperature, 1).unwrap_err();
    assert_eq!(error.to_string(), "no driver has a chip at i2c2/0x49");
}

#[test]
fn a_chip_with_no_driver_is_probed_again_but_not_at_each_read() {
    let (root, circuits) =
        sysfs(&[("bus/i2c/drivers_probe", ""), ("bus/i2c/devices/2-0058/name", "pmbus")], &[]);
    let requests = root.path().join("sys/bus/i2c/drivers_probe");
    for expected in ["2-0058", ""] {
        assert!(circuits.read_input(&on_i2c(&[], 0x58), Input::Sensor(SensorInput::Power), 1).is_err());
        assert_eq!(read(&requests).unwrap(), expected);
        fs::write(&requests, "").unwrap();
    }
}

#[test]
fn an_adc_is_found_by_its_node_and_scaled_to_volts() {
    let files = [
        ("bus/iio/devices/iio:device1/in_voltage3_raw", "508"),
        ("bus/iio/devices/iio:device1/in_voltage_offset", "4"),
        ("bus/iio/devices/iio:device1/in_voltage_scale", "2.441406250"),
    ];
    let links = [
        ("bus/iio/devices/iio:device0/of_node", "../../firmware/devicetree/base/ahb/adc@1"),
        ("bus/iio/devices/iio:device1/of_node", "../../firmware/devicetree/base/ahb/adc@0"),
    ];
    let (_root, circuits) = sysfs(&files, &links);
    let adc = Part::Node { path: "/ahb/adc@0".into() };
    assert_eq!(circuits.read_input(&adc, Input::Sensor(SensorInput::Adc), 3).unwrap(), 1.25);
}

#[test]
fn a_fan_is_put_under_manual_control() {
    let paths =
        ["pwm2", "pwm2_enable", "fan3_enable"].map(|it| format!("bus/i2c/devices/2-0020/hwmon/hwmon4/{it}"));
    let (root, circuits) = sysfs(&paths.each_ref().map(|path| (path.as_str(), "0")), &[]);
    let part = on_i2c(&[], 0x20);
    let fan = Fan {
        name: "FAN".into(),
        part,
        pwm: 2,
        tachometers: vec![3, 4],
        default_duty: 0,
        min_rpm: 0,
        host_on_only: false,
    };
    circuits.set_duty(&fan, 60).unwrap();
    assert_eq!(paths.map(|path| read(&root.path().join("sys").join(path)).unwrap()), ["153", "1", "1"]);
}

fn run(words: &[&str], limit: Duration) -> Result<(), String> {
    let (words, environment) = (words.iter().map(|it| it.to_string()).collect(), vec![("ID", "A B".into())]);
    program::run(&Program { words, environment, limit }).map_err(|error| error.to_string())
}

#[test]
fn a_program_gets_its_words_unread_and_none_of_our_environment() {
    let failure = run(&["sh", "-c", r#"echo "$1|$ID|$CARGO" >&2; exit 3"#, "sh", "$ID;x"], Duration::MAX);
    assert_eq!(failure.unwrap_err(), "sh ended with exit status: 3: $ID;x|A B|");
    assert_eq!(run(&["head", "-c", "1000000", "/dev/zero"], Duration::MAX), Ok(()));
}

#[test]
fn a_program_is_stopped_at_its_limit() {
    assert_eq!(
        run(&["sleep", "600"], Duration::from_millis(50)).unwrap_err(),
        "sleep was stopped after 50ms"
    );
}

#[test]
fn the_network_program_has_30_seconds() {
    let system = LinuxSystem { share: "".into(), run: "".into(), network_program: Some("sleep".into()) };
    let Program { words, limit, .. } = system.network_command(&Default::default(), &[]);
    // A millisecond stands for each second.
    assert_eq!(run(&[&words[0], "600"], limit / 1000).unwrap_err(), "sleep was stopped after 30ms");
}

#[test]
fn output_beyond_16_kib_is_dropped() {
    // The last line that is logged is the one that the error quotes.
    let script = "yes 1234567 | head -n 2047; echo the end; yes more | head -c 10000000; exit 1";
    assert_eq!(
        run(&["sh", "-c", script], Duration::MAX).unwrap_err(),
        "sh ended with exit status: 1: the end"
    );
}

#[test]
fn a_new_chassis_id_replaces_the_old_one_and_nothing_else() {
    use sideband_model::platform::{AddressWidth, BoardEeprom, Region};

    const FILE: &str = "bus/i2c/devices/2-0057/eeprom";
    let (root, _) = sysfs(&[(FILE, "fru.2OU2N-ARMserial")], &[]);
    let layout = BoardEeprom {
        device: I2cDevice { bus: 2, muxes: Vec::new(), address: 0x57 },
        address_width: AddressWidth::TwoBytes,
        size: 20,
        fru: None,
        chassis_id: Some(Region { offset: 4, length: 9 }),
        serial_number: None,
        mac_addresses: None,
        password_hash: None,
    };
    crate::identity::Identity::write_chassis_id(&layout, &crate::i2c::LinuxI2c::under(root.path()), "ASRR")
        .unwrap();
    assert_eq!(
        fs::read(root.path().join("sys").join(FILE)).unwrap(),
        b"fru.ASRR\xff\xff\xff\xff\xffserial\n"
    );
}
