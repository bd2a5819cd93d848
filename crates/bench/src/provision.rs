//! `provision`: what the assembly line writes into each unit's EEPROM.

use std::fs::File;
use std::io::Read;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use serde::Serialize;
use sideband_host::identity::{Identity, Mac};
use sideband_model::platform::{BoardEeprom, Platform};
use sideband_service::{MAX_PASSWORD_BYTES, hash_password, random_password};

use crate::output::{self, Outcome};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// An image of the whole EEPROM, or a device such as /sys/bus/i2c/devices/0-0057/eeprom
    #[arg(long, value_name = "FILE")]
    eeprom: PathBuf,
    /// Start a blank image, if there is no such file
    #[arg(long)]
    create: bool,
    /// One of the board's SKUs
    #[arg(long, value_name = "ID")]
    chassis_id: Option<String>,
    /// The unit's serial number
    #[arg(long, value_name = "TEXT")]
    serial: Option<String>,
    /// For eth0; given again, for eth1 and so on
    #[arg(long, value_name = "MAC")]
    mac: Vec<Mac>,
    /// Make up the unit's first password, and print it for the label
    #[arg(long, conflicts_with = "password_stdin")]
    random_password: bool,
    /// Read the unit's first password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

/// What the EEPROM holds afterwards.
#[derive(Serialize)]
struct ReadBack {
    chassis_id: Option<String>,
    serial_number: Option<String>,
    macs: Vec<String>,
    has_password: bool,
    /// Only one that this run made up.
    password: Option<String>,
}

pub fn run(args: &Args, platform: &Platform) -> Result<Outcome> {
    let layout = platform.hardware.eeprom.as_ref();
    let layout = layout.context("this board has no EEPROM: set EEPROM_I2C_BUS and EEPROM_I2C_ADDRESS")?;
    let made_up = args.random_password.then(random_password).transpose()?;
    let password = if args.password_stdin { Some(read_password()?) } else { made_up.clone() };
    let fields = wanted(args, platform, password).and_then(|it| Ok(it.encode(layout)?));
    let fields = match fields {
        Ok(fields) => fields,
        Err(unfit) => return Ok(failed(&unfit.context("nothing was written"))),
    };

    let path = &args.eeprom;
    if args.create && path.symlink_metadata().is_err() {
        create(path, &Identity::default().image(layout)?)
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let eeprom = File::options().read(true).write(!fields.is_empty()).open(path).with_context(|| {
        format!(
            "cannot open {}{}",
            path.display(),
            if path.exists() { "" } else { " (--create starts an image)" }
        )
    })?;
    if let Err(error) = check_size(&eeprom, path, layout).and_then(|()| write(&eeprom, &fields)) {
        return Ok(failed(&error));
    }
    let held = Identity::read(layout, &eeprom).with_context(|| format!("cannot read {}", path.display()))?;
    let read_back = ReadBack {
        chassis_id: held.chassis_id,
        serial_number: held.serial_number,
        macs: held.macs.iter().map(Mac::to_string).collect(),
        has_password: held.password_hash.is_some(),
        password: made_up,
    };
    if args.json {
        output::print_json(&read_back)?
    } else {
        output::print(&read_back.table())?
    }
    Ok(Outcome::Good)
}

fn create(path: &Path, image: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(std::path::absolute(path)?.with_file_name(""))?;
    File::options().write(true).create_new(true).mode(0o600).open(path)?.write_all_at(image, 0)
}

fn failed(error: &anyhow::Error) -> Outcome {
    eprintln!("error: {error:#}");
    Outcome::FailedCheck
}

fn read_password() -> Result<String> {
    let (room, mut bytes) = (2 * MAX_PASSWORD_BYTES, Vec::new());
    std::io::stdin().take(room as u64).read_to_end(&mut bytes).context("cannot read the password")?;
    if bytes.len() == room {
        // It was cut, perhaps inside a character, and is refused for its length.
        return Ok(String::from_utf8_lossy(&bytes).into());
    }
    let text = String::from_utf8(bytes).context("cannot read the password")?;
    Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}

/// A scanner may add spaces or a line's end.
fn wanted(args: &Args, platform: &Platform, password: Option<String>) -> Result<Identity> {
    let known: Vec<_> = platform.skus().filter_map(|sku| sku.chassis_id.as_deref()).collect();
    let chassis_id = args.chassis_id.as_deref().map(str::trim).map(|id| {
        let same = known.iter().find(|it| **it == id).map(|it| it.to_string());
        same.ok_or_else(|| anyhow!("the chassis ID {id:?} is not one of this board's, which are {known:?}"))
    });
    let serial_number = args.serial.as_deref().map(|text| text.trim().to_owned());
    let is_printable =
        |text: &String| !text.is_empty() && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    ensure!(serial_number.iter().all(is_printable), "a serial number is printable ASCII, and not empty");
    Ok(Identity {
        chassis_id: chassis_id.transpose()?,
        serial_number,
        macs: args.mac.clone(),
        password_hash: password.as_deref().map(hash_password).transpose()?,
    })
}

/// Another size means another part, whose contents a write would damage.
pub fn check_size(eeprom: &File, path: &Path, layout: &BoardEeprom) -> Result<()> {
    let (size, wanted) = (eeprom.metadata()?.len(), u64::from(layout.size));
    ensure!(size == wanted, "{} has {size} bytes, but this board's EEPROM has {wanted}", path.display());
    Ok(())
}

fn write(eeprom: &File, fields: &[(u64, Vec<u8>)]) -> Result<()> {
    for (offset, bytes) in fields {
        let mut held = vec![0; bytes.len()];
        let done =
            eeprom.write_all_at(bytes, *offset).and_then(|()| eeprom.read_exact_at(&mut held, *offset));
        done.with_context(|| format!("cannot write the field at {offset:#x}"))?;
        ensure!(held == *bytes, "the field at {offset:#x} reads back wrong: is the EEPROM write-protected?");
    }
    Ok(())
}

impl ReadBack {
    fn table(self) -> String {
        let macs = Some(self.macs.join(" ")).filter(|text| !text.is_empty());
        let password = self.password.or_else(|| self.has_password.then(|| "(its hash is there)".into()));
        let rows = [
            ("Chassis ID", self.chassis_id),
            ("Serial number", self.serial_number),
            ("MAC", macs),
            ("First password", password),
        ];
        output::table(rows.map(|(name, value)| [name.into(), value.unwrap_or_else(|| "(blank)".into())]))
    }
}
