//! The BMC itself.

use serde_json::{Value, json};

use super::{View, chassis, systems};
use crate::router::Router;
use crate::schema::{self, link, links};

pub(super) const MANAGERS: &str = "/redfish/v1/Managers";
pub(super) const BMC: &str = "/redfish/v1/Managers/BMC";

pub(super) fn routes(router: &mut Router) {
    router.fixed(MANAGERS, |_| collection()).linked();
    router.fixed(BMC, manager);
}

pub(super) fn collection() -> Value {
    schema::MANAGER.collection(MANAGERS, "Managers", [BMC.to_owned()])
}

pub(super) fn manager(view: &View) -> Value {
    let managed = [chassis::baseboard_uri(view)].into_iter().chain(view.modules().map(chassis::module_uri));
    let properties = json!({
        "ManagerType": "BMC",
        "Model": view.site.platform.model,
        "FirmwareVersion": view.site.platform.firmware_version,
        "ServiceEntryPointUUID": view.site.uuid,
        "DateTime": view.time_of(view.now),
        "DateTimeLocalOffset": "+00:00",
        "PowerState": "On",
        "Status": {"State": "Enabled", "Health": "OK"},
        "Links": {
            "ManagerForServers": [link(systems::system_uri(view))],
            "ManagerForChassis": links(managed),
            "ManagerInChassis": link(chassis::baseboard_uri(view)),
        },
    });
    schema::MANAGER.resource(BMC, "BMC", properties)
}
