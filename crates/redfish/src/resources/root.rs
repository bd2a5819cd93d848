//! The entry points, which anyone may read.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_store::{Document, Store};

use super::{Content, View, managers, sessions, tasks};
use crate::StartError;
use crate::query::MAX_EXPAND_LEVELS;
use crate::router::Access::Anyone;
use crate::router::Router;
use crate::schema::{self, link};

pub(super) const ROOT: &str = "/redfish/v1";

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

pub(super) fn routes(router: &mut Router) {
    router.fixed("/redfish", |_| versions()).readable_by(Anyone);
    router.fixed(ROOT, service_root).readable_by(Anyone);
    router.fixed("/redfish/v1/odata", odata).readable_by(Anyone);
    router
        .fixed("/redfish/v1/$metadata", |view| Content::Xml(schema::metadata(view.site.router.oem_schemas())))
        .readable_by(Anyone);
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
            "FilterQuery": true,
            "OnlyMemberQuery": true,
            "SelectQuery": true,
            "TopSkipQuery": true,
        },
        // The one link that is not named as its URI is.
        "Tasks": link(tasks::TASK_SERVICE),
        "Links": {"Sessions": link(sessions::SESSIONS), "ManagerProvidingService": link(managers::BMC)},
    });
    schema::SERVICE_ROOT.resource(ROOT, "Sideband Redfish Service", properties)
}

pub(super) fn odata(view: &View) -> Value {
    let services = view.site.router.children(ROOT).map(|name| (name, format!("{ROOT}/{name}")));
    let entries = [("Service", format!("{ROOT}/"))]
        .into_iter()
        .chain(services)
        .chain([("Sessions", sessions::SESSIONS.into()), ("Tasks", tasks::TASK_SERVICE.into())]);
    let entries: Value =
        entries.map(|(name, uri)| json!({"name": name, "kind": "Singleton", "url": uri})).collect();
    json!({"@odata.context": "/redfish/v1/$metadata", "value": entries})
}
