//! Running beside OpenBMC: publishing on its bus, or being its guest.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::Result;
use sideband_bmc::Daemon;
use sideband_model::platform::{BusOwner, Platform};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Publish on this bus, such as unix:path=/run/dbus/system_bus_socket, whatever the board says
    #[cfg(feature = "dbus")]
    #[arg(long, value_name = "ADDRESS")]
    dbus: Option<sideband_bmc::DbusAddress>,
    /// As the board's OPENBMC_GUEST: manage only the accelerators, with endpoints from mctpd, and publish on D-Bus
    #[arg(long)]
    guest: bool,
}

impl Options {
    /// Takes from a guest's platform the EIDs and lines that are OpenBMC's.
    pub(crate) fn apply(&self, platform: &mut Platform) -> Result<()> {
        platform.hardware.openbmc_guest |= self.guest;
        if platform.hardware.openbmc_guest {
            if !cfg!(feature = "dbus") {
                anyhow::bail!("guest mode needs a build with the Cargo feature `dbus`");
            }
            for sku in std::iter::once(&mut platform.default_sku).chain(&mut platform.other_skus) {
                sku.buses.iter_mut().for_each(|bus| bus.owner = BusOwner::External);
                sku.gpios.clear();
                sku.enclosure = None;
            }
        }
        Ok(())
    }

    #[cfg(feature = "dbus")]
    pub(crate) fn join(&self, daemon: &mut Daemon, platform: &Platform, chassis_id: Option<String>) {
        let is_wanted = platform.hardware.dbus || platform.hardware.openbmc_guest;
        let Some(address) = self.dbus.clone().or(is_wanted.then(sideband_bmc::DbusAddress::system)) else {
            return;
        };
        if platform.hardware.openbmc_guest {
            daemon.follow_openbmc(&address);
        }
        daemon.gateway.serve_dbus(address, chassis_id);
    }

    #[cfg(not(feature = "dbus"))]
    pub(crate) fn join(&self, _: &mut Daemon, platform: &Platform, _: Option<String>) {
        if platform.hardware.dbus {
            tracing::warn!("the board asks for D-Bus, and this build lacks the Cargo feature `dbus`");
        }
    }
}

/// Port 443 is bmcweb's. A guest still serves Redfish to the BMC itself, for updates and evidence.
pub(crate) fn default_listen_address(platform: &Platform) -> SocketAddr {
    if platform.hardware.openbmc_guest { (Ipv4Addr::LOCALHOST, 8443) } else { (Ipv4Addr::UNSPECIFIED, 443) }
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_guest_leaves_port_443_alone() {
        let mut platform = Platform::default();
        assert_eq!(default_listen_address(&platform).to_string(), "0.0.0.0:443");
        platform.hardware.openbmc_guest = true;
        assert_eq!(default_listen_address(&platform).to_string(), "127.0.0.1:8443");
    }
}
