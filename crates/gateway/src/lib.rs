//! D-Bus, SNMP and IPMI, each behind a Cargo feature. They read the inventory and send the commands that Redfish does.

#[cfg(feature = "dbus")]
pub mod dbus;
#[cfg(feature = "ipmi")]
pub mod ipmi;
#[cfg(any(feature = "ipmi", feature = "snmp"))]
mod lan;
#[cfg(all(test, any(feature = "dbus", feature = "ipmi", feature = "snmp")))]
mod samples;
#[cfg(feature = "snmp")]
mod snmp;

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;

use sideband_model::board::BoardCommands;
use sideband_model::command::Commands;
use sideband_model::inventory::Inventory;
use sideband_model::platform::{Platform, Sku};
use sideband_service::Service;
use sideband_store::Store;
use tokio::task::JoinSet;

#[cfg(any(feature = "ipmi", feature = "snmp"))]
pub use lan::Listen;

/// What every view gets.
#[derive(Clone)]
pub struct Parts {
    pub platform: Arc<Platform>,
    pub sku: Arc<Sku>,
    pub inventory: Inventory,
    pub commands: Commands,
    pub board: BoardCommands,
    pub service: Service,
    pub store: Store,
}

/// The views that the daemon serves. A view's module adds a `serve_*` method, which calls [`Gateway::add`].
pub struct Gateway {
    pub parts: Parts,
    views: Vec<Pin<Box<dyn Future<Output = Infallible> + Send>>>,
}

impl Gateway {
    pub fn new(parts: Parts) -> Self {
        Self { parts, views: Vec::new() }
    }

    pub fn add(&mut self, view: impl Future<Output = Infallible> + Send + 'static) {
        self.views.push(Box::pin(view));
    }

    /// Each view is a task of its own, so that neither a flood nor a panic in one holds up another.
    pub async fn run(self) -> Infallible {
        let _views: JoinSet<Infallible> = self.views.into_iter().collect();
        std::future::pending().await
    }
}
