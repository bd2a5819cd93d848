//! The BMC's operating system. Nothing here touches the machine that simulates it.

use std::io;
use std::net::Ipv4Addr;

use sideband_host::driver::{Bank, Program, System};
use sideband_model::network::{Address, NetworkSettings, NetworkStatus, Port};
use sideband_model::platform::BoardEeprom;

use super::Baseboard;

const PORT: &str = "eth0";
/// In a range that is kept for documentation.
const ROUTER: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const LEASE: Address = Address { address: Ipv4Addr::new(192, 0, 2, 10), prefix: 24, gateway: Some(ROUTER) };

impl Baseboard {
    /// Beside the update key. It stands for that field of the EEPROM, once it has been written.
    pub const CHASSIS_ID_FILE: &str = "chassis-id";
}

impl System for Baseboard {
    fn run(&self, program: &Program) -> io::Result<()> {
        tracing::info!("a real board would now run {:?}", program.words);
        self.answer("").map(|()| self.state().seen.last_program = Some(program.clone()))
    }

    fn hook(&self, name: &str) -> String {
        format!("hooks/{name}")
    }

    fn publish_system_id(&self, id: &str) -> io::Result<()> {
        self.answer("").map(|()| self.state().seen.system_id = Some(id.into()))
    }

    fn store_chassis_id(&self, _: &BoardEeprom, id: &str) -> io::Result<()> {
        std::fs::write(self.update_key.with_file_name(Self::CHASSIS_ID_FILE), id)
    }

    fn take_first_start(&self) -> bool {
        std::mem::take(&mut self.state().is_first_start)
    }

    fn running_bank(&self) -> Option<Bank> {
        Some(self.state().bank)
    }

    fn update_key(&self) -> io::Result<Vec<u8>> {
        let named = |error: io::Error| io::Error::other(format!("{}: {error}", self.update_key.display()));
        std::fs::read(&self.update_key).map_err(named)
    }

    fn network(&self) -> io::Result<NetworkStatus> {
        let settings = self.state().seen.network.clone();
        let addresses = settings.static_addresses_of(PORT);
        let port = Port {
            name: PORT.into(),
            mac: Some(format!("02:00:00:00:00:{:02x}", self.position)),
            is_enabled: true,
            has_link: true,
            speed_mbps: Some(1000),
            addresses: if addresses.is_empty() { vec![LEASE] } else { addresses.into() },
        };
        let is_leased = addresses.is_empty() && settings.name_servers.is_empty();
        Ok(NetworkStatus {
            host_name: settings.host_name.as_ref().map_or("bmc", |name| name.as_str()).into(),
            name_servers: if is_leased { vec![ROUTER.into()] } else { settings.name_servers },
            ports: vec![port],
        })
    }

    fn can_configure_network(&self) -> bool {
        true
    }

    fn configure_network(&self, settings: &NetworkSettings) -> io::Result<()> {
        self.answer("").map(|()| self.state().seen.network = settings.clone())
    }
}
