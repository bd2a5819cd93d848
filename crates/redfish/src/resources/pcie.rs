//! Each slot's device as the host's PCIe bus sees it.

use serde_json::Value;
use sideband_model::inventory::{Metric, Module};
use sideband_model::platform::SlotKind;

use super::{View, chassis, fabrics, location, status, systems};
use crate::router::Router;
use crate::schema::{self, link, links, merge, without_nulls};

/// By generation, from 1.
const LANE_GIGATRANSFERS: [f64; 6] = [2.5, 5.0, 8.0, 16.0, 32.0, 64.0];
/// Devices describe one function.
const FUNCTION: &str = "0";

pub(super) fn routes(router: &mut Router) {
    router.at("/redfish/v1/Chassis/{}/PCIeDevices", |view, [slot]| view.module(slot).map(devices));
    router.at("/redfish/v1/Chassis/{}/PCIeDevices/{}", |view, [slot, name]| {
        Some(device(view, find(view, slot, name)?))
    });
    router
        .at("/redfish/v1/Chassis/{}/PCIeDevices/{}/PCIeFunctions", |view, [slot, name]| {
            find(view, slot, name).map(functions)
        })
        .linked();
    router.at(
        &format!("/redfish/v1/Chassis/{{}}/PCIeDevices/{{}}/PCIeFunctions/{FUNCTION}"),
        |view, [slot, name]| function(view, find(view, slot, name)?),
    );
}

fn find<'a>(view: &'a View, slot: &str, name: &str) -> Option<&'a Module> {
    view.module(slot).filter(|module| module.slot.processor == name)
}

pub(super) fn devices_uri(module: &Module) -> String {
    chassis::module_uri(module) + "/PCIeDevices"
}

pub(super) fn device_uri(module: &Module) -> String {
    format!("{}/{}", devices_uri(module), module.slot.processor)
}

fn functions_uri(module: &Module) -> String {
    device_uri(module) + "/PCIeFunctions"
}

/// A retimer has no configuration space.
pub(super) fn function_uri(module: &Module) -> Option<String> {
    (module.slot.kind != SlotKind::Retimer).then(|| format!("{}/{FUNCTION}", functions_uri(module)))
}

fn devices(module: &Module) -> Value {
    schema::PCIE_DEVICE.collection(&devices_uri(module), "PCIe Devices", [device_uri(module)])
}

fn functions(module: &Module) -> Value {
    schema::PCIE_FUNCTION.collection(&functions_uri(module), "PCIe Functions", function_uri(module))
}

fn device(view: &View, module: &Module) -> Value {
    let slot = &module.slot;
    let processor = slot.kind.holds_accelerator().then(|| systems::processor_uri(view, module));
    let properties = json!({
        "DeviceType": if slot.kind == SlotKind::Retimer { "Retimer" } else { "SingleFunction" },
        "PCIeInterface": interface(view, module),
        "Slot": {"Location": location::of_slot(view, module)},
        "Status": status::of_module(view, module, &slot.processor),
        "Links": without_nulls(json!({
            "Chassis": [link(chassis::module_uri(module))],
            "Processors": links(processor),
            "Switch": fabrics::switch_uri(view, module).map(link),
        })),
    });
    schema::PCIE_DEVICE.resource(
        &device_uri(module),
        &slot.processor,
        merge(chassis::device_identity(module), properties),
    )
}

fn function(view: &View, module: &Module) -> Option<Value> {
    let id = |metric| Some(format!("{:#06x}", u16::try_from(view.count(module, metric)?).ok()?));
    let address = view.site.sku.pci_addresses.get(&module.slot.name);
    let processor = module.slot.kind.holds_accelerator().then(|| systems::processor_uri(view, module));
    let properties = json!({
        "FunctionType": "Physical",
        "VendorId": id(Metric::PciVendorId),
        "DeviceId": id(Metric::PciDeviceId),
        "SubsystemVendorId": id(Metric::PciSubsystemVendorId),
        "SubsystemId": id(Metric::PciSubsystemId),
        "SegmentNumber": address.map(|it| format!("{:#06x}", it.segment)),
        "BusNumber": address.map(|it| format!("{:#04x}", it.bus)),
        "DeviceNumber": address.map(|it| format!("{:#04x}", it.device)),
        "FunctionNumber": address.map(|it| format!("{:#x}", it.function)),
        "Status": status::of_part(module, module.health()),
        "Links": without_nulls(json!({"PCIeDevice": link(device_uri(module)), "Processor": processor.map(link)})),
    });
    Some(schema::PCIE_FUNCTION.resource(
        &function_uri(module)?,
        &format!("Function of {}", module.slot.processor),
        properties,
    ))
}

fn lane_rate(generation: i64) -> Option<f64> {
    LANE_GIGATRANSFERS.get(usize::try_from(generation).ok()?.checked_sub(1)?).copied()
}

/// Of the link that faces the host, over all its lanes and with the protocol's overhead.
pub(super) fn gigabits(view: &View, module: &Module, generation: Metric, lanes: Metric) -> Option<f64> {
    Some(lane_rate(view.count(module, generation)?)? * view.count(module, lanes)? as f64)
}

pub(super) fn interface(view: &View, module: &Module) -> Value {
    let generation = |metric| {
        view.count(module, metric)
            .filter(|number| lane_rate(*number).is_some())
            .map(|number| format!("Gen{number}"))
    };
    json!({
        "PCIeType": generation(Metric::PcieGeneration),
        "MaxPCIeType": generation(Metric::PcieMaxGeneration),
        "LanesInUse": view.count(module, Metric::PcieLanes),
        "MaxLanes": view.count(module, Metric::PcieMaxLanes),
    })
}

pub(super) fn errors(view: &View, module: &Module) -> Value {
    json!({
        "CorrectableErrorCount": view.count(module, Metric::PcieCorrectableErrors),
        "NonFatalErrorCount": view.count(module, Metric::PcieNonFatalErrors),
        "FatalErrorCount": view.count(module, Metric::PcieFatalErrors),
        "UnsupportedRequestCount": view.count(module, Metric::PcieUnsupportedRequests),
    })
}
