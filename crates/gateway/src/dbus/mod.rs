//! The inventory under the names of `phosphor-dbus-interfaces`, and endpoints from `mctpd`.
//!
//! `zbus` carries the messages. Its object server is not used: it would keep a copy of every property of every
//! sensor, where this makes each answer from the inventory.

mod calls;
mod chassis_power;
mod connection;
mod interface;
mod introspection;
mod mctpd;
mod objects;
mod sensor;
mod service;
#[cfg(test)]
mod tests;
mod tree;

pub use connection::DbusAddress;
use sideband_model::directory::Directory;
use tokio::sync::watch;

use crate::{Gateway, Parts};

const PROPERTIES: &str = "org.freedesktop.DBus.Properties";
const OBJECT_MANAGER: &str = "org.freedesktop.DBus.ObjectManager";

impl Gateway {
    /// `chassis_id` is the unit's own, which may name no SKU.
    pub fn serve_dbus(&mut self, address: DbusAddress, chassis_id: Option<String>) {
        let Parts { platform, sku, inventory, commands, .. } = &self.parts;
        let unit = objects::Unit {
            system: platform.system.clone(),
            system_id: sku.chassis_id.clone(),
            chassis_id,
            is_guest: platform.hardware.openbmc_guest,
        };
        let service =
            service::Service { tree: tree::Tree::new(unit, inventory.clone()), commands: commands.clone() };
        self.add(connection::keep(address, service));
    }

    /// Gives the list of `mctpd`'s endpoints, which is kept up to date while the gateway runs.
    pub fn follow_mctpd(&mut self, address: DbusAddress) -> Directory {
        let (directory, silent) = Directory::new();
        self.add(connection::keep(address, mctpd::Follower { directory: directory.clone(), silent }));
        directory
    }

    pub fn follow_chassis_power(&mut self, address: DbusAddress, is_on: watch::Sender<bool>) {
        self.add(connection::keep(address, chassis_power::Follower(is_on)));
    }
}
