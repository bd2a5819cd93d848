//! Each accelerator's memory, as one resource: devices count its size and errors as a whole.

use serde_json::Value;
use sideband_model::inventory::{EntityKind, Metric, Module};
use sideband_model::platform::ComponentKind;

use super::{View, board, chassis, location, status, systems};
use crate::router::Router;
use crate::schema::{self, link};

const SUFFIX: &str = "_Memory";

pub(super) fn routes(router: &mut Router) {
    router.at("/redfish/v1/Systems/{}/Memory", |view, [id]| view.system(id).map(collection)).linked();
    router
        .at("/redfish/v1/Systems/{}/Memory/{}", |view, [id, name]| Some(memory(view, find(view, id, name)?)));
    router.at("/redfish/v1/Systems/{}/Memory/{}/MemoryMetrics", |view, [id, name]| {
        Some(metrics(view, find(view, id, name)?))
    });
}

pub(super) fn find<'a>(view: &'a View, system: &str, name: &str) -> Option<&'a Module> {
    view.processor(system, name.strip_suffix(SUFFIX)?)
}

fn name(module: &Module) -> String {
    format!("{}{SUFFIX}", module.slot.processor)
}

fn collection_uri(view: &View) -> String {
    systems::system_uri(view) + "/Memory"
}

pub(super) fn uri(view: &View, module: &Module) -> String {
    format!("{}/{}", collection_uri(view), name(module))
}

pub(super) fn metrics_uri(view: &View, module: &Module) -> String {
    uri(view, module) + "/MemoryMetrics"
}

fn collection(view: &View) -> Value {
    schema::MEMORY.collection(
        &collection_uri(view),
        "Memory",
        view.accelerators()
            .map(|module| uri(view, module))
            .chain(board::components::uris(view, ComponentKind::Dimm)),
    )
}

fn memory(view: &View, module: &Module) -> Value {
    let limits = [Metric::MemoryMinClockMhz, Metric::MemoryMaxClockMhz];
    let mut speeds = Vec::from_iter(limits.into_iter().filter_map(|limit| view.count(module, limit)));
    speeds.dedup();
    let properties = json!({
        "MemoryType": "DRAM",
        // No published command says either.
        "MemoryDeviceType": null,
        "ErrorCorrection": null,
        "CapacityMiB": view.count(module, Metric::MemorySizeMib),
        "AllowedSpeedsMHz": speeds,
        "OperatingSpeedMhz": view.count(module, Metric::MemoryClockMhz),
        "Status": status::by_sensors(view, module, |sensor| sensor.entity_kind == Some(EntityKind::Memory)),
        "Location": location::in_slot(view, module, &name(module)),
        "Metrics": link(metrics_uri(view, module)),
        "Links": {
            "Chassis": link(chassis::module_uri(module)),
            "Processors": [link(systems::processor_uri(view, module))],
        },
    });
    schema::MEMORY.resource(&uri(view, module), &name(module), properties)
}

fn metrics(view: &View, module: &Module) -> Value {
    let properties = json!({
        "BandwidthPercent": view.count(module, Metric::MemoryUtilisationPercent),
        "OperatingSpeedMHz": view.count(module, Metric::MemoryClockMhz),
        "LifeTime": {
            "CorrectableECCErrorCount": view.count(module, Metric::DramCorrectedErrors),
            "UncorrectableECCErrorCount": view.count(module, Metric::DramUncorrectedErrors),
        },
    });
    schema::MEMORY_METRICS.resource(
        &metrics_uri(view, module),
        &format!("Metrics of {}", name(module)),
        properties,
    )
}
