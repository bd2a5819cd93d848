//! The baseboard, and one chassis for each slot, filled or not.

use serde_json::Value;
use sideband_model::inventory::{EntityKind, Module};
use sideband_model::platform::SlotKind;
use sideband_service::Privilege::ConfigureComponents;

use super::{View, board, device_certificates, fabrics, location, managers, pcie, resets, status, systems};
use crate::router::Router;
use crate::schema::{self, link, links, merge, without_nulls};

pub(super) const ALL_CHASSIS: &str = "/redfish/v1/Chassis";
const RESET: &str = "Chassis.Reset";

pub(super) fn routes(router: &mut Router) {
    router.fixed(ALL_CHASSIS, collection).linked();
    router
        .at("/redfish/v1/Chassis/{}", |view, [id]| view.system(id).map(baseboard))
        .patch(ConfigureComponents, board::patch_chassis);
    router.at("/redfish/v1/Chassis/{}", |view, [slot]| Some(module(view, view.module(slot)?))).action(
        RESET,
        ConfigureComponents,
        |call, [slot]| resets::restart(call, slot),
    );
    router
        .at("/redfish/v1/Chassis/{}/Assembly", |view, [id]| view.system(id).map(baseboard_assembly))
        .linked();
    router.at("/redfish/v1/Chassis/{}/Assembly", |view, [slot]| {
        Some(module_assembly(view, view.module(slot)?))
    });
}

pub(super) fn baseboard_uri(view: &View) -> String {
    format!("{ALL_CHASSIS}/{}", view.site.platform.system)
}

pub(super) fn module_uri(module: &Module) -> String {
    format!("{ALL_CHASSIS}/{}", module.slot.name)
}

fn collection(view: &View) -> Value {
    let members = [baseboard_uri(view)].into_iter().chain(view.modules().map(module_uri));
    let members = members.chain(board::enclosure::uri(view));
    schema::CHASSIS.collection(ALL_CHASSIS, "Chassis", members)
}

fn baseboard(view: &View) -> Value {
    let platform = &view.site.platform;
    let properties = json!({
        "Status": status::of_baseboard(view),
        "Location": location::of_baseboard(view),
        "Links": without_nulls(json!({
            "Contains": links(view.modules().map(module_uri)),
            "ContainedBy": board::enclosure::uri(view).map(link),
            "ComputerSystems": [link(systems::system_uri(view))],
            "ManagedBy": [link(managers::BMC)],
            "ManagersInChassis": [link(managers::BMC)],
        })),
    });
    schema::CHASSIS.resource(
        &baseboard_uri(view),
        &platform.system,
        merge(board::of_chassis(view), properties),
    )
}

fn module(view: &View, module: &Module) -> Value {
    let (slot, uri, cap) = (&module.slot, module_uri(module), module.cap_on(EntityKind::Card));
    let processor = slot.kind.holds_accelerator().then(|| systems::processor_uri(view, module));
    let properties = json!({
        "ChassisType": match slot.kind {
            SlotKind::Module => "Module",
            SlotKind::Card => "Card",
            SlotKind::PcieSwitch | SlotKind::Retimer => "Component",
        },
        "Replaceable": slot.kind.holds_accelerator(),
        "PowerState": status::power_state(module),
        "MinPowerWatts": cap.map(|cap| cap.min),
        "MaxPowerWatts": cap.map(|cap| cap.max),
        "Status": status::of_module(view, module, &slot.name),
        "Location": location::of_slot(view, module),
        "PCIeDevices": link(pcie::devices_uri(module)),
        "Certificates": link(device_certificates::collection_uri(module)),
        "Actions": resets::restart_action(module, &uri, RESET),
        "Links": {
            "ContainedBy": link(baseboard_uri(view)),
            "ComputerSystems": [link(systems::system_uri(view))],
            "Processors": links(processor),
            "Switches": links(fabrics::switch_uri(view, module)),
            "ManagedBy": [link(managers::BMC)],
        },
    });
    let version = json!({"Version": hardware_version(module)});
    schema::CHASSIS.resource(&uri, &slot.name, merge(merge(identity(module), version), properties))
}

/// What the module has said of itself. The rest is null.
pub(super) fn identity(module: &Module) -> Value {
    let asset = module.asset.clone().unwrap_or_default();
    json!({
        "Manufacturer": asset.manufacturer,
        "Model": asset.model,
        "PartNumber": asset.part_number,
        "SerialNumber": asset.serial_number,
        "UUID": module.uuid.map(|bytes| uuid::Uuid::from_bytes(bytes).to_string()),
    })
}

/// The same, for the device in it. A processor's firmware version cannot be null, so it is left out while unknown.
pub(super) fn device_identity(module: &Module) -> Value {
    merge(identity(module), without_nulls(json!({"FirmwareVersion": module.firmware_version})))
}

pub(super) fn hardware_version(module: &Module) -> Option<&str> {
    module.asset.as_ref()?.version.as_deref()
}

/// The board itself, then what is soldered to it.
fn baseboard_assembly(view: &View) -> Value {
    let platform = &view.site.platform;
    let asset = view.board.asset.clone().unwrap_or_default();
    let board = json!({
        "Name": platform.system,
        "Producer": platform.hardware.manufacturer.clone().or(asset.manufacturer),
        "PartNumber": asset.part_number,
        "SerialNumber": asset.serial_number,
        "Model": platform.model,
        "SKU": view.site.sku.chassis_id,
        "Location": location::of_baseboard(view),
    });
    let soldered = view.modules().filter(|module| !module.slot.kind.holds_accelerator());
    assembly(
        baseboard_uri(view),
        [board].into_iter().chain(soldered.map(|module| assembly_data(view, module))),
    )
}

fn module_assembly(view: &View, module: &Module) -> Value {
    assembly(module_uri(module), [assembly_data(view, module)])
}

fn assembly(chassis: String, parts: impl IntoIterator<Item = Value>) -> Value {
    let uri = chassis + "/Assembly";
    let member = |(index, part): (usize, Value)| {
        merge(json!({"@odata.id": format!("{uri}#/Assemblies/{index}"), "MemberId": index.to_string()}), part)
    };
    let parts = Vec::from_iter(parts.into_iter().enumerate().map(member));
    schema::ASSEMBLY.resource(
        &uri,
        "Assembly",
        json!({"Assemblies@odata.count": parts.len(), "Assemblies": parts}),
    )
}

fn assembly_data(view: &View, module: &Module) -> Value {
    let asset = module.asset.clone().unwrap_or_default();
    json!({
        "Name": module.slot.name,
        "Producer": asset.manufacturer,
        "Model": asset.model,
        "PartNumber": asset.part_number,
        "SerialNumber": asset.serial_number,
        "Version": asset.version,
        "Replaceable": module.slot.kind.holds_accelerator(),
        "Status": status::of_part(module, module.health()),
        "Location": location::of_slot(view, module),
    })
}
