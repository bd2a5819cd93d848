//! The resource tree. Each module describes its own resources, and adds its own routes.

mod site;
mod status;
mod timestamp;

use std::sync::{LazyLock, OnceLock};

use hyper::header::HeaderValue;
use serde_json::Value;

use crate::call::Outcome;
use crate::request::Download;
use crate::router::Router;
use crate::{etag, schema};
use sensors::RenderedSensors;
pub use site::Parts;
pub(crate) use site::{Site, View};
pub(crate) use timestamp::Timestamp;

// The hardware.
mod board;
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
mod sample;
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
    board::routes,
];

// The services.
pub(crate) mod accounts;
mod aggregation;
pub(crate) mod audit;
mod certificates;
mod dumps;
pub(crate) mod events;
mod logs;
pub(crate) mod metrics;
mod protocols;
mod registries;
mod root;
pub(crate) mod sessions;
pub(crate) mod tasks;
mod telemetry;
mod trusted_servers;
mod update;
mod wildcards;

const SERVICES: &[fn(&mut Router)] = &[
    root::routes,
    sessions::routes,
    tasks::routes,
    accounts::routes,
    certificates::routes,
    events::routes,
    logs::routes,
    telemetry::routes,
    update::routes,
    dumps::routes,
    registries::routes,
    aggregation::routes,
];

/// What a GET gives.
pub(crate) enum Content {
    Tree(Value),
    /// A collection that is sent with its members in full, as logs are.
    Inlined(Value),
    Xml(String),
    Sensors(std::sync::Arc<RenderedSensors>),
    Sensor(std::sync::Arc<RenderedSensors>, usize),
    /// Of a task monitor, which answers as another request would have.
    Outcome(Outcome),
    EventStream,
    File(Download),
}

impl Content {
    /// `None` if it is not a resource.
    pub(crate) fn odata_type(&self) -> Option<&str> {
        static SENSOR: LazyLock<String> = LazyLock::new(|| schema::SENSOR.odata_type());
        match self {
            Self::Tree(tree) | Self::Inlined(tree) => tree.get("@odata.type")?.as_str(),
            Self::Sensors(_) => Some("#SensorCollection.SensorCollection"),
            Self::Sensor(..) => Some(&SENSOR),
            _ => None,
        }
    }

    /// Its `Link` header. A sensor's is made once, since sensors are most of what is asked for.
    pub(crate) fn described_by(&self) -> Option<HeaderValue> {
        static SENSOR: OnceLock<Option<HeaderValue>> = OnceLock::new();
        let make = || schema::described_by(self.odata_type()?);
        if let Self::Sensor(..) = self { SENSOR.get_or_init(make).clone() } else { make() }
    }

    /// Only a resource that takes PATCH carries its own.
    pub(crate) fn etag(&self) -> Option<String> {
        if let Self::Tree(tree) = self { etag::stamped(tree) } else { None }
    }
}

impl From<Value> for Content {
    fn from(tree: Value) -> Self {
        Self::Tree(tree)
    }
}

pub(crate) fn router() -> Router {
    let mut router = Router::default();
    HARDWARE.iter().chain(SERVICES).for_each(|add_routes| add_routes(&mut router));
    router
}

/// As against the services, the logs among them.
fn is_hardware(uri: &str) -> bool {
    let branch = uri.strip_prefix("/redfish/v1/").and_then(|rest| rest.split(['/', '#']).next());
    matches!(branch, Some("Systems" | "Chassis" | "Fabrics" | "Managers" | "ComponentIntegrity"))
        && !uri.contains("/LogServices")
}

/// An ID that is a number. `01` and `+1` are not other names for `1`.
fn number(id: &str) -> Option<u64> {
    id.parse().ok().filter(|number: &u64| number.to_string() == id)
}
