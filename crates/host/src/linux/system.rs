//! The BMC's operating system.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use sideband_model::network::{NetworkSettings, NetworkStatus, Port};
use sideband_model::platform::BoardEeprom;

use super::{at, network, program, read};
use crate::driver::{Bank, Program, System};
use crate::i2c::LinuxI2c;
use crate::identity::Identity;

const NETWORK_LIMIT: Duration = Duration::from_secs(30);

pub struct LinuxSystem {
    /// The folder of `platform.json`, which also holds `hooks/` and `update-key.pem`.
    pub share: PathBuf,
    /// A folder that a reboot empties.
    pub run: PathBuf,
    /// What applies the network's settings.
    pub network_program: Option<String>,
}

impl LinuxSystem {
    fn run_file(&self, name: &str) -> io::Result<PathBuf> {
        fs::create_dir_all(&self.run).map_err(at(self.run.display())).map(|()| self.run.join(name))
    }

    pub(super) fn network_command(&self, settings: &NetworkSettings, ports: &[Port]) -> Program {
        let words = Vec::from_iter(self.network_program.clone());
        Program { words, environment: network::environment(settings, ports), limit: NETWORK_LIMIT }
    }
}

impl System for LinuxSystem {
    fn run(&self, program: &Program) -> io::Result<()> {
        program::run(program)
    }

    fn hook(&self, name: &str) -> String {
        self.share.join("hooks").join(name).to_string_lossy().into_owned()
    }

    fn publish_system_id(&self, id: &str) -> io::Result<()> {
        let draft = self.run_file("SystemId.new")?;
        fs::write(&draft, format!("{id}\n"))?;
        fs::rename(draft, self.run.join("SystemId"))
    }

    /// If the mark cannot be made, no start counts as the first, and so none switches the host.
    fn store_chassis_id(&self, eeprom: &BoardEeprom, id: &str) -> io::Result<()> {
        Identity::write_chassis_id(eeprom, &LinuxI2c::default(), id)
    }

    fn take_first_start(&self) -> bool {
        self.run_file("started").and_then(fs::File::create_new).is_ok()
    }

    fn running_bank(&self) -> Option<Bank> {
        let arguments = read(Path::new("/proc/cmdline")).ok()?;
        arguments.rsplit(' ').find_map(|word| Bank::named(word.strip_prefix("sideband.bank=")?))
    }

    fn update_key(&self) -> io::Result<Vec<u8>> {
        let path = self.share.join("update-key.pem");
        fs::read(&path).map_err(at(path.display()))
    }

    fn network(&self) -> io::Result<NetworkStatus> {
        network::status()
    }

    fn can_configure_network(&self) -> bool {
        self.network_program.is_some()
    }

    fn configure_network(&self, settings: &NetworkSettings) -> io::Result<()> {
        program::run(&self.network_command(settings, &network::status()?.ports))
    }
}
