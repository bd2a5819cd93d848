//! The resource tree. Each module describes its own resources, and adds its own routes.

mod site;
mod status;
mod timestamp;

use serde_json::Value;

use crate::call::Outcome;
use crate::router::Router;
use sensors::RenderedSensors;
pub use site::Parts;
pub(crate) use site::{Site, View};
pub(crate) use timestamp::Timestamp;

// The hardware.
mod chassis;
mod commands;
mod controls;
mod device_certificates;
mod environment;
mod fabrics;
mod integrity;
mod location;
mod managers;
mod measurements;
mod memory;
mod pcie;
mod ports;
mod resets;
mod sensors;
mod systems;
mod totals;
mod trusted_roots;
mod x509;

const HARDWARE: &[fn(&mut Router)] = &[
    // First, since they are most of what clients ask for.
    sensors::routes,
    systems::routes,
    chassis::routes,
    managers::routes,
    environment::routes,
    controls::routes,
    memory::routes,
    ports::routes,
    pcie::routes,
    fabrics::routes,
    integrity::routes,
    device_certificates::routes,
    trusted_roots::routes,
];

// The services.
mod root;
pub(crate) mod sessions;
pub(crate) mod tasks;

const SERVICES: &[fn(&mut Router)] = &[root::routes, sessions::routes, tasks::routes];

/// What a GET gives.
pub(crate) enum Content {
    Tree(Value),
    Xml(String),
    Sensors(std::sync::Arc<RenderedSensors>),
    Sensor(std::sync::Arc<RenderedSensors>, usize),
    /// Of a task monitor, which answers as another request would have.
    Outcome(Outcome),
}

impl From<Value> for Content {
    fn from(tree: Value) -> Self {
        Self::Tree(tree)
    }
}

fn router() -> Router {
    let mut router = Router::default();
    HARDWARE.iter().chain(SERVICES).for_each(|add_routes| add_routes(&mut router));
    router
}

/// An ID that is a number. `01` and `+1` are not other names for `1`.
fn number(id: &str) -> Option<u64> {
    id.parse().ok().filter(|number: &u64| number.to_string() == id)
}
