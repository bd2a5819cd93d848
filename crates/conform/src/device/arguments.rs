//! The command line's side of [`Options`]: files to read, and commands to run.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use sideband_model::files::{self, MAX_ROOT_BYTES};
use sideband_wire::fru::MAX_IMAGE_BYTES;
use tokio::time::{Instant, sleep, timeout};

use super::options::names;
use super::{Change, DEVICE_RULES, FruSource, Hook, Options, Switch, UpdateFile};

const COMMAND_TIME: Duration = Duration::from_secs(300);
/// 64 KiB take 7 s at 100 kHz.
const FRU_READ_TIME: Duration = Duration::from_secs(30);
const MAX_PACKAGE_BYTES: u64 = 512 << 20;
/// 2024-01-01. A BMC with no clock starts before it.
const CLOCK_IS_SET: Duration = Duration::from_secs(1_704_067_200);

#[derive(Debug, Clone, Default, clap::Args)]
#[command(next_help_heading = "Device rules")]
pub struct DeviceArgs {
    /// Only these rules or families, such as SPDM,PLDM-2
    #[arg(long, value_name = "RULE", value_delimiter = ',', value_parser = rule_name)]
    pub only: Vec<String>,
    /// Trust the certificates in this file as roots for SPDM. May be repeated
    #[arg(long, value_name = "PEM")]
    pub root: Vec<PathBuf>,
    /// The device's FRU: an image, or an EEPROM's file such as /sys/bus/i2c/devices/3-0050/eeprom
    #[arg(long, value_name = "FILE")]
    pub fru: Option<PathBuf>,
    /// The size of the FRU's storage, if the file holds only the part in use
    #[arg(long, value_name = "BYTES")]
    pub fru_size: Option<usize>,
    /// Read every sensor this many times, a second apart [default: 3]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(3..=86_400))]
    pub sweeps: Option<u32>,
    /// A vendor command that takes no data and changes nothing, in hex. Needed for any vendor but NVIDIA
    #[arg(long, value_name = "TYPE:COMMAND", value_parser = vendor_command)]
    pub vendor_ping: Option<[u8; 2]>,
    /// Let rules change the device in these ways
    #[arg(long, value_name = "CHANGE", value_delimiter = ',', ignore_case = true)]
    pub allow: Vec<Change>,
    /// Transfer and apply this update package, then cancel the update
    #[arg(long, value_name = "PACKAGE")]
    pub update: Option<PathBuf>,
    /// Activate the update too, then go back to this package, which holds the firmware that runs now
    #[arg(long, value_name = "PACKAGE", requires = "update")]
    pub restore: Option<PathBuf>,
    /// A shell command that cuts main power, and leaves auxiliary power on
    #[arg(long, value_name = "COMMAND", requires = "power_on")]
    pub power_off: Option<String>,
    /// A shell command that restores main power
    #[arg(long, value_name = "COMMAND", requires = "power_off")]
    pub power_on: Option<String>,
    /// A shell command that cuts all of the device's power
    #[arg(long, value_name = "COMMAND", requires = "ac_on")]
    pub ac_off: Option<String>,
    /// A shell command that restores it
    #[arg(long, value_name = "COMMAND", requires = "ac_off")]
    pub ac_on: Option<String>,
    /// A shell command that has the host enumerate PCIe
    #[arg(long, value_name = "COMMAND")]
    pub pcie_rescan: Option<String>,
}

impl DeviceArgs {
    /// Whether a run would have something to put back if it were interrupted.
    pub fn changes_devices(&self) -> bool {
        !self.allow.is_empty() || self.update.is_some() || self.power_off.is_some() || self.ac_off.is_some()
    }

    /// Reads every file but the FRU, so that a mistake shows before any device is touched.
    pub fn load(&self) -> io::Result<Options> {
        let defaults = Options::default();
        let mut policy = defaults.policy;
        for path in &self.root {
            let text = files::read(path, MAX_ROOT_BYTES)?;
            policy.roots.add_pem(&String::from_utf8_lossy(&text)).map_err(|cause| about(path, cause))?;
        }
        let package = |path: &PathBuf| {
            UpdateFile::new(files::read(path, MAX_PACKAGE_BYTES)?).map_err(|cause| about(path, cause))
        };
        let switch = |kind: &str, off: &Option<String>, on: &Option<String>| {
            let off = shell(format!("--{kind}-off"), off.clone()?);
            Some(Switch { off, on: shell(format!("--{kind}-on"), on.clone()?) })
        };
        Ok(Options {
            only: self.only.clone(),
            policy,
            now: Some(SystemTime::now()).filter(|now| *now > SystemTime::UNIX_EPOCH + CLOCK_IS_SET),
            fru: self.fru.as_deref().map(|path| FruSource::file(path, self.fru_size)).transpose()?,
            sweeps: self.sweeps.unwrap_or(defaults.sweeps),
            vendor_ping: self.vendor_ping,
            allowed: self.allow.clone(),
            update: self.update.as_ref().map(package).transpose()?,
            restore: self.restore.as_ref().map(package).transpose()?,
            main_power: switch("power", &self.power_off, &self.power_on),
            ac_power: switch("ac", &self.ac_off, &self.ac_on),
            pcie_rescan: self.pcie_rescan.clone().map(|command| shell("--pcie-rescan".to_owned(), command)),
            interrupted: defaults.interrupted,
        })
    }
}

impl FruSource {
    /// A file that cannot be opened is the user's mistake. One that then cannot be read is the device's.
    pub fn file(path: &Path, size: Option<usize>) -> io::Result<Self> {
        if File::open(path).and_then(|file| file.metadata()).map_err(|cause| about(path, cause))?.is_dir() {
            return Err(about(path, "it is a folder"));
        }
        let is_copy = path.is_file() && !path.canonicalize().is_ok_and(|real| real.starts_with("/sys"));
        let (name, path) = (path.display().to_string(), path.to_owned());
        let read: Hook<Vec<u8>> = Box::new(move || {
            let (path, (sender, image)) = (path.clone(), tokio::sync::oneshot::channel());
            // A thread of its own, since a read from a hung EEPROM would keep the runtime from ending.
            std::thread::spawn(move || sender.send(files::read_start(&path, MAX_IMAGE_BYTES as u64)));
            Box::pin(async {
                match timeout(FRU_READ_TIME, image).await {
                    Ok(Ok(image)) => image.map_err(|cause| cause.to_string()),
                    _ => Err(format!("no data in {} s", FRU_READ_TIME.as_secs())),
                }
            })
        });
        Ok(Self { name, read, size, is_copy })
    }
}

fn about(path: &Path, cause: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("cannot use {}: {cause}", path.display()))
}

/// An error goes into the report, so it names the option: the command may hold a password.
fn shell(option: String, command: String) -> Hook {
    Box::new(move || {
        let (option, command) = (option.clone(), command.clone());
        Box::pin(async move {
            run_shell(&command).await.map_err(|cause| format!("the command of {option} {cause}"))
        })
    })
}

async fn run_shell(command: &str) -> Result<(), String> {
    let cannot_run = |cause| format!("cannot run: {cause}");
    // Ctrl-C reaches the whole process group, and must not end the command that restores power.
    let script = format!("trap '' INT\n{command}");
    // Standard output is the report's.
    let child = Command::new("sh").arg("-c").arg(script).stdin(Stdio::null()).stdout(io::stderr()).spawn();
    let (mut child, started) = (child.map_err(cannot_run)?, Instant::now());
    while started.elapsed() < COMMAND_TIME {
        match child.try_wait().map_err(cannot_run)? {
            Some(status) if status.success() => return Ok(()),
            Some(status) => return Err(format!("ended with {status}")),
            None => sleep(Duration::from_millis(10)).await,
        }
    }
    child.kill().and_then(|()| child.wait()).map_err(cannot_run)?;
    Err(format!("did not end in {} s", COMMAND_TIME.as_secs()))
}

fn rule_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim().to_ascii_uppercase();
    let is_for_a_baseboard =
        matches!(name.strip_prefix("UBB").map(str::as_bytes), Some([] | [b'-', b'1'..=b'9']));
    let is_known = is_for_a_baseboard || DEVICE_RULES.iter().any(|rule| names(&name, rule));
    is_known
        .then_some(name)
        .ok_or("the rules are FRU-1 to 8, MCTP-1 to 8, SPDM-1 to 3, PLDM-1 to 11, VDM-1 to 4 and UBB-1 to 9")
}

fn vendor_command(text: &str) -> Result<[u8; 2], &'static str> {
    let byte =
        |text: &str| u8::from_str_radix(text.trim().to_ascii_lowercase().trim_start_matches("0x"), 16).ok();
    (text.split_once(':').and_then(|(kind, command)| Some([byte(kind)?, byte(command)?])))
        .ok_or("give the vendor message type and the command in hex, such as 00:00")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_command_outlasts_ctrl_c() {
        assert_eq!(run_shell("kill -INT $$").await, Ok(()));
    }

    #[tokio::test]
    async fn a_command_that_fails_is_named_by_its_option() {
        let hook = shell("--ac-on".to_owned(), "false --password secret".to_owned());
        assert_eq!(hook().await.unwrap_err(), "the command of --ac-on ended with exit status: 1");
    }
}
