//! The baseboard, and one chassis for each slot, filled or not.

use serde_json::{Value, json};
use sideband_model::inventory::Module;
use sideband_model::platform::SlotKind;

use super::{View, managers, sensors, status, systems};
use crate::router::Router;
use crate::schema::{self, link, links, merge};

pub(super) const ALL_CHASSIS: &str = "/redfish/v1/Chassis";

pub(super) fn routes(router: &mut Router) {
    router.fixed(ALL_CHASSIS, collection).linked();
    router.at("/redfish/v1/Chassis/{}", |view, [id]| view.system(id).map(baseboard));
    router.at("/redfish/v1/Chassis/{}", |view, [slot]| Some(module(view, view.module(slot)?)));
}

pub(super) fn baseboard_uri(view: &View) -> String {
    format!("{ALL_CHASSIS}/{}", view.site.platform.system)
}

pub(super) fn module_uri(module: &Module) -> String {
    format!("{ALL_CHASSIS}/{}", module.slot.name)
}

pub(super) fn collection(view: &View) -> Value {
    let members = [baseboard_uri(view)].into_iter().chain(view.modules().map(module_uri));
    schema::CHASSIS.collection(ALL_CHASSIS, "Chassis", members)
}

pub(super) fn baseboard(view: &View) -> Value {
    let properties = json!({
        "ChassisType": "Enclosure",
        "Model": view.site.platform.model,
        "Status": status::of_baseboard(view),
        "Links": {
            "Contains": links(view.modules().map(module_uri)),
            "ComputerSystems": [link(systems::system_uri(view))],
            "ManagedBy": [link(managers::BMC)],
            "ManagersInChassis": [link(managers::BMC)],
        },
    });
    schema::CHASSIS.resource(&baseboard_uri(view), &view.site.platform.system, properties)
}

pub(super) fn module(view: &View, module: &Module) -> Value {
    let slot = &module.slot;
    let properties = json!({
        "ChassisType": match slot.kind {
            SlotKind::Module => "Module",
            SlotKind::Card => "Card",
            SlotKind::PcieSwitch | SlotKind::Retimer => "Component",
        },
        "Status": status::of_module(view, module, &slot.name),
        "Location": {
            "PartLocationContext": view.site.platform.system,
            "PartLocation": {"LocationType": "Slot", "ServiceLabel": slot.label},
        },
        "Sensors": link(sensors::collection_uri(module)),
        "Links": {
            "ContainedBy": link(baseboard_uri(view)),
            "Processors": [link(systems::processor_uri(view, module))],
            "ManagedBy": [link(managers::BMC)],
        },
    });
    schema::CHASSIS.resource(&module_uri(module), &slot.name, merge(identity(module), properties))
}

/// What the module has said of itself. The rest is null.
pub(super) fn identity(module: &Module) -> Value {
    let asset = module.asset.clone().unwrap_or_default();
    json!({
        "Manufacturer": asset.manufacturer,
        "Model": asset.model,
        "PartNumber": asset.part_number,
        "SerialNumber": asset.serial_number,
        "Version": asset.version,
        "UUID": module.uuid.map(|bytes| uuid::Uuid::from_bytes(bytes).to_string()),
    })
}
