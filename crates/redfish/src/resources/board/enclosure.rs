//! The chassis that several nodes share. Each node's BMC shows it as containing that node.

use serde_json::Value;

use super::fans;
use crate::resources::{View, chassis, managers};
use crate::router::Router;
use crate::schema::{self, link, merge};

pub(super) fn routes(router: &mut Router) {
    router.at("/redfish/v1/Chassis/{}", |view, [id]| is_it(view, id).then(|| describe(view, id))).unlinked();
    let thermal = |view: &View, [id]: [&str; 1]| {
        let properties = merge(json!({"Status": fans::status(view, true)}), fans::of_subsystem(view, id));
        let uri = format!("{}/{id}/ThermalSubsystem", chassis::ALL_CHASSIS);
        is_it(view, id).then(|| schema::THERMAL_SUBSYSTEM.resource(&uri, "Thermal Subsystem", properties))
    };
    router.at("/redfish/v1/Chassis/{}/ThermalSubsystem", thermal).unlinked();
}

pub(super) fn is_it(view: &View, id: &str) -> bool {
    view.site.sku.enclosure.as_ref().is_some_and(|enclosure| enclosure.name == id)
}

pub(in crate::resources) fn uri(view: &View) -> Option<String> {
    Some(format!("{}/{}", chassis::ALL_CHASSIS, view.site.sku.enclosure.as_ref()?.name))
}

fn describe(view: &View, id: &str) -> Value {
    let uri = format!("{}/{id}", chassis::ALL_CHASSIS);
    let properties = json!({
        "ChassisType": "Enclosure",
        "Status": fans::status(view, true),
        "ThermalSubsystem": link(format!("{uri}/ThermalSubsystem")),
        "Links": {"Contains": [link(chassis::baseboard_uri(view))], "ManagedBy": [link(managers::BMC)]},
    });
    schema::CHASSIS.resource(&uri, id, properties)
}
