//! The resource tree: what each URI names, and which module describes it.

mod chassis;
mod integrity;
mod managers;
mod root;
mod sensors;
pub(crate) mod sessions;
mod status;
mod systems;
mod timestamp;

use std::sync::Arc;

use serde_json::Value;
use sideband_model::inventory::{Inventory, Module, Topology};
use sideband_model::platform::Platform;
use sideband_service::{Service, Session};
use sideband_store::Store;
use tokio::time::Instant;

use crate::{StartError, schema};
use sensors::{RenderedSensors, SensorCache};
use timestamp::Timestamp;

/// What every request is answered from.
pub(crate) struct Site {
    pub(crate) service: Service,
    platform: Arc<Platform>,
    inventory: Inventory,
    uuid: String,
    sensors: SensorCache,
}

/// The site at one moment, so that the parts of an answer agree.
pub(crate) struct View<'a> {
    site: &'a Site,
    topology: Arc<Topology>,
    now: Instant,
}

pub(crate) enum Resource<'a> {
    Versions,
    Root,
    OData,
    Metadata,
    Systems,
    System,
    Processors,
    Processor(&'a Module),
    AllChassis,
    Baseboard,
    ModuleChassis(&'a Module),
    Sensors(&'a Module),
    Sensor(Arc<RenderedSensors>, usize),
    Managers,
    Manager,
    AllIntegrity,
    Integrity(&'a Module),
    SessionService,
    Sessions,
    Session(Session),
}

pub(crate) enum Content {
    Tree(Value),
    Text(String),
    Sensors(Arc<RenderedSensors>),
    Sensor(Arc<RenderedSensors>, usize),
}

impl Site {
    pub(crate) fn open(
        store: &Store,
        service: Service,
        platform: Arc<Platform>,
        inventory: Inventory,
    ) -> Result<Self, StartError> {
        Ok(Self {
            service,
            platform,
            inventory,
            uuid: root::service_uuid(store)?,
            sensors: SensorCache::default(),
        })
    }

    pub(crate) fn view(&self) -> View<'_> {
        View { site: self, topology: self.inventory.topology(), now: Instant::now() }
    }
}

/// A URI names the same resource with a slash at its end.
fn trimmed(path: &str) -> &str {
    path.strip_suffix('/').unwrap_or(path)
}

impl Resource<'_> {
    /// The resources that Redfish lets anyone read.
    pub(crate) fn open_at(path: &str) -> Option<Self> {
        match trimmed(path) {
            "/redfish" => Some(Self::Versions),
            "/redfish/v1" => Some(Self::Root),
            "/redfish/v1/odata" => Some(Self::OData),
            "/redfish/v1/$metadata" => Some(Self::Metadata),
            _ => None,
        }
    }

    pub(crate) fn methods(&self) -> &'static str {
        match self {
            Self::Sessions => "GET, HEAD, POST",
            Self::Session(_) => "GET, HEAD, DELETE",
            _ => "GET, HEAD",
        }
    }
}

impl View<'_> {
    pub(crate) fn find(&self, path: &str) -> Option<Resource<'_>> {
        if let Some(resource) = Resource::open_at(path) {
            return Some(resource);
        }
        let segments: Vec<_> = trimmed(path).strip_prefix("/redfish/v1/")?.split('/').collect();
        let system = self.site.platform.system.as_str();
        let by_processor = |name| self.modules().find(|module| module.slot.processor == name);
        Some(match segments[..] {
            ["Systems"] => Resource::Systems,
            ["Systems", id] if id == system => Resource::System,
            ["Systems", id, "Processors"] if id == system => Resource::Processors,
            ["Systems", id, "Processors", name] if id == system => Resource::Processor(by_processor(name)?),
            ["Chassis"] => Resource::AllChassis,
            ["Chassis", id] if id == system => Resource::Baseboard,
            ["Chassis", slot] => Resource::ModuleChassis(self.topology.module(slot)?),
            ["Chassis", slot, "Sensors"] => Resource::Sensors(self.topology.module(slot)?),
            ["Chassis", slot, "Sensors", id] => {
                let sensors = self.site.sensors.of(self, self.topology.module(slot)?);
                let index = sensors.position(id)?;
                Resource::Sensor(sensors, index)
            }
            ["Managers"] => Resource::Managers,
            ["Managers", "BMC"] => Resource::Manager,
            ["ComponentIntegrity"] => Resource::AllIntegrity,
            ["ComponentIntegrity", name] => Resource::Integrity(by_processor(name)?),
            ["SessionService"] => Resource::SessionService,
            ["SessionService", "Sessions"] => Resource::Sessions,
            ["SessionService", "Sessions", id] => {
                Resource::Session(self.site.service.sessions().list().into_iter().find(|s| s.id == id)?)
            }
            _ => return None,
        })
    }

    pub(crate) fn content(&self, resource: &Resource) -> Content {
        Content::Tree(match resource {
            Resource::Versions => root::versions(),
            Resource::Root => root::service_root(self),
            Resource::OData => root::odata(),
            Resource::Metadata => return Content::Text(schema::metadata()),
            Resource::Systems => systems::collection(self),
            Resource::System => systems::system(self),
            Resource::Processors => systems::processors(self),
            Resource::Processor(module) => systems::processor(self, module),
            Resource::AllChassis => chassis::collection(self),
            Resource::Baseboard => chassis::baseboard(self),
            Resource::ModuleChassis(module) => chassis::module(self, module),
            Resource::Sensors(module) => return Content::Sensors(self.site.sensors.of(self, module)),
            Resource::Sensor(sensors, index) => return Content::Sensor(sensors.clone(), *index),
            Resource::Managers => managers::collection(),
            Resource::Manager => managers::manager(self),
            Resource::AllIntegrity => integrity::collection(self),
            Resource::Integrity(module) => integrity::integrity(self, module),
            Resource::SessionService => sessions::service(),
            Resource::Sessions => sessions::collection(self),
            Resource::Session(session) => sessions::session(self, session),
        })
    }

    fn modules(&self) -> impl Iterator<Item = &Module> {
        self.topology.modules.iter().map(|module| &**module)
    }

    /// `None` while the wall clock is unset.
    fn time_of(&self, instant: Instant) -> Option<Timestamp> {
        Timestamp::new(self.site.inventory.clock().at(instant)?)
    }
}
