//! The entry points, which anyone may read.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sideband_store::{Document, Store};

use super::{View, chassis, integrity, managers, sessions, systems};
use crate::StartError;
use crate::query::MAX_EXPAND_LEVELS;
use crate::schema::{self, link, merge};

const SERVICES: [(&str, &str); 5] = [
    ("Systems", systems::SYSTEMS),
    ("Chassis", chassis::ALL_CHASSIS),
    ("Managers", managers::MANAGERS),
    ("ComponentIntegrity", integrity::ALL_INTEGRITY),
    ("SessionService", sessions::SESSION_SERVICE),
];

#[derive(Serialize, Deserialize)]
struct Identity {
    uuid: String,
}

impl Document for Identity {
    const NAME: &'static str = "redfish.json";
    const VERSION: u32 = 1;
}

/// Made at first start. Clients use it to tell one BMC from another across changes of address.
pub(super) fn service_uuid(store: &Store) -> Result<String, StartError> {
    if let Some(Identity { uuid }) = store.load()? {
        return Ok(uuid);
    }
    let uuid = uuid::Builder::from_random_bytes(sideband_service::random()?).into_uuid().to_string();
    store.save(&Identity { uuid: uuid.clone() })?;
    Ok(uuid)
}

pub(super) fn versions() -> Value {
    json!({"v1": "/redfish/v1/"})
}

pub(super) fn service_root(view: &View) -> Value {
    let properties = json!({
        "Id": "RootService",
        "RedfishVersion": "1.18.0",
        "UUID": view.site.uuid,
        "Product": view.site.platform.model,
        "ProtocolFeaturesSupported": {
            "ExpandQuery": {
                "ExpandAll": true,
                "Levels": true,
                "Links": true,
                "NoLinks": true,
                "MaxLevels": MAX_EXPAND_LEVELS,
            },
            "ExcerptQuery": false,
            "FilterQuery": false,
            "OnlyMemberQuery": false,
            "SelectQuery": false,
            "TopSkipQuery": false,
        },
        "Links": {"Sessions": link(sessions::SESSIONS), "ManagerProvidingService": link(managers::BMC)},
    });
    let services = SERVICES.iter().map(|(name, uri)| (*name, link(uri))).collect();
    schema::SERVICE_ROOT.resource("/redfish/v1", "Sideband Redfish Service", merge(properties, services))
}

pub(super) fn odata() -> Value {
    let entries =
        [("Service", "/redfish/v1/")].into_iter().chain(SERVICES).chain([("Sessions", sessions::SESSIONS)]);
    let entries: Value =
        entries.map(|(name, uri)| json!({"name": name, "kind": "Singleton", "url": uri})).collect();
    json!({"@odata.context": "/redfish/v1/$metadata", "value": entries})
}
