//! CPUs, DIMMs, drives, supplies and NICs. The BMC knows whether each is fitted, and what its FRU says.

use serde_json::Value;
use sideband_model::inventory::ComponentReport;
use sideband_model::platform::ComponentKind::{self, Cpu, Dimm, Drive, Nic, Supply};

use crate::resources::{View, chassis, location, systems};
use crate::router::Router;
use crate::schema::{self, Schema, link, links, merge, without_nulls};

/// Each kind's collection, with `{}` for the system.
fn home(kind: ComponentKind) -> (&'static str, Schema) {
    match kind {
        Cpu => ("/redfish/v1/Systems/{}/Processors", schema::PROCESSOR),
        Dimm => ("/redfish/v1/Systems/{}/Memory", schema::MEMORY),
        Drive => ("/redfish/v1/Chassis/{}/Drives", schema::DRIVE),
        Supply => ("/redfish/v1/Chassis/{}/PowerSubsystem/PowerSupplies", schema::POWER_SUPPLY),
        Nic => ("/redfish/v1/Chassis/{}/NetworkAdapters", schema::NETWORK_ADAPTER),
    }
}

pub(super) fn routes(router: &mut Router) {
    for kind in [Cpu, Dimm, Drive, Supply, Nic] {
        let member = move |view: &View, [id, name]: [&str; 2]| {
            of_kind(view.system(id)?, kind).find(|part| part.name == name).map(|part| describe(view, part))
        };
        router.at(&format!("{}/{{}}", home(kind).0), member).unlinked();
    }
    // The accelerators have the other two collections.
    for (kind, name) in [(Drive, "Drives"), (Supply, "Power Supplies"), (Nic, "Network Adapters")] {
        let (pattern, schema) = home(kind);
        router.at(pattern, move |view, [id]| {
            Some(schema.collection(&collection_uri(view.system(id)?, kind)?, name, uris(view, kind)))
        });
    }
    router.at("/redfish/v1/Systems/{}/Storage", |view, [id]| {
        let uri = storage_uri(view.system(id)?)?;
        Some(schema::STORAGE.collection(
            &uri,
            "Storage",
            controllers(view).filter_map(|it| raid_uri(view, it)),
        ))
    });
    router.at("/redfish/v1/Systems/{}/Storage/{}", |view, [id, name]| {
        raid(view, controllers(view.system(id)?).find(|index| raid_name(*index) == name)?)
    });
}

fn of_kind<'a>(view: &'a View, kind: ComponentKind) -> impl Iterator<Item = &'a ComponentReport> {
    view.board.components.iter().filter(move |part| part.kind == kind)
}

/// `None` if the board has no place for one.
fn collection_uri(view: &View, kind: ComponentKind) -> Option<String> {
    of_kind(view, kind).next().map(|_| home(kind).0.replace("{}", &view.site.platform.system))
}

pub(super) fn drives_uri(view: &View) -> Option<String> {
    collection_uri(view, Drive)
}

pub(super) fn adapters_uri(view: &View) -> Option<String> {
    collection_uri(view, Nic)
}

pub(in crate::resources) fn supplies_uri(view: &View) -> Option<String> {
    collection_uri(view, Supply)
}

pub(super) fn uri(view: &View, part: &ComponentReport) -> String {
    format!("{}/{}", home(part.kind).0.replace("{}", &view.site.platform.system), part.name)
}

pub(in crate::resources) fn uris(view: &View, kind: ComponentKind) -> Vec<String> {
    of_kind(view, kind).map(|part| uri(view, part)).collect()
}

fn describe(view: &View, part: &ComponentReport) -> Value {
    let (asset, in_chassis) = (part.asset.clone().unwrap_or_default(), link(chassis::baseboard_uri(view)));
    let (place, own) = match part.kind {
        Cpu => {
            ("Socket", json!({"ProcessorType": "CPU", "Socket": part.name, "Links": {"Chassis": in_chassis}}))
        }
        Dimm => ("Slot", json!({"Links": {"Chassis": in_chassis}})),
        Drive => {
            let storage = part.raid_controller.and_then(|index| raid_uri(view, index)).map(link);
            ("Bay", json!({"Links": without_nulls(json!({"Chassis": in_chassis, "Storage": storage}))}))
        }
        Supply => ("Bay", json!({})),
        Nic => ("Slot", json!({})),
    };
    let location = if part.kind == Drive { "PhysicalLocation" } else { "Location" };
    let properties = json!({
        "Manufacturer": asset.manufacturer,
        "Model": asset.model,
        "PartNumber": asset.part_number,
        "SerialNumber": asset.serial_number,
        "Status": {"State": part.is_present.map(|fitted| if fitted { "Enabled" } else { "Absent" }), "Health": null},
        location: location::of_part(view, false, place, &part.name),
    });
    home(part.kind).1.resource(&uri(view, part), &part.name, merge(properties, own))
}

fn controllers(view: &View) -> impl Iterator<Item = usize> + use<> {
    let has_drives = drives_uri(view).is_some();
    (0..view.site.platform.hardware.raid_buses.len()).filter(move |_| has_drives)
}

pub(super) fn storage_uri(view: &View) -> Option<String> {
    controllers(view).next().map(|_| systems::system_uri(view) + "/Storage")
}

fn raid_name(index: usize) -> String {
    format!("RAID_{index}")
}

fn raid_uri(view: &View, index: usize) -> Option<String> {
    Some(format!("{}/{}", storage_uri(view)?, raid_name(index)))
}

fn raid(view: &View, index: usize) -> Option<Value> {
    let bays = of_kind(view, Drive).filter(|bay| bay.raid_controller == Some(index));
    let drives = links(bays.map(|bay| uri(view, bay)));
    let bus = view.site.platform.hardware.raid_buses.get(index)?;
    let properties = json!({
        "Description": format!("The bays of the RAID controller on I2C bus {bus}"),
        "Drives@odata.count": drives.len(),
        "Drives": drives,
    });
    Some(schema::STORAGE.resource(&raid_uri(view, index)?, &raid_name(index), properties))
}
