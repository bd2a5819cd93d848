//! The system and its processors.

use serde_json::Value;
use sideband_model::inventory::{Metric, Module};
use sideband_model::platform::ComponentKind;
use sideband_service::Privilege::ConfigureComponents;

use super::board::{components, power};
use super::{View, chassis, fabrics, location, managers, memory, pcie, ports, resets, status};
use crate::router::Router;
use crate::schema::{self, link, links, merge};

pub(super) const SYSTEMS: &str = "/redfish/v1/Systems";
const RESET: &str = "Processor.Reset";
const RESET_TO_DEFAULTS: &str = "Processor.ResetToDefaults";

pub(super) fn routes(router: &mut Router) {
    router.fixed(SYSTEMS, collection).linked();
    router
        .at("/redfish/v1/Systems/{}", |view, [id]| view.system(id).map(system))
        .patch(ConfigureComponents, power::patch_system)
        .action(power::RESET, ConfigureComponents, power::reset);
    router.at("/redfish/v1/Systems/{}/Processors", |view, [id]| view.system(id).map(processors)).linked();
    router
        .at("/redfish/v1/Systems/{}/Processors/{}", |view, [id, name]| {
            Some(processor(view, view.processor(id, name)?))
        })
        .action(RESET, ConfigureComponents, |call, [_, name]| resets::restart_device(call, name))
        .action(RESET_TO_DEFAULTS, ConfigureComponents, |call, [_, name]| {
            resets::restore_defaults(call, name)
        });
    router.at("/redfish/v1/Systems/{}/Processors/{}/ProcessorMetrics", |view, [id, name]| {
        Some(metrics(view, view.processor(id, name)?))
    });
}

impl View<'_> {
    pub(super) fn accelerators(&self) -> impl Iterator<Item = &Module> {
        self.modules().filter(|module| module.slot.kind.holds_accelerator())
    }

    pub(super) fn processor(&self, system: &str, name: &str) -> Option<&Module> {
        self.system(system)?.accelerators().find(|module| module.slot.processor == name)
    }

    /// A metric of a whole device, for a property that is an integer.
    pub(super) fn count(&self, module: &Module, metric: Metric) -> Option<i64> {
        module.telemetry.get(metric, None, self.now).map(|value| value as i64)
    }
}

pub(super) fn system_uri(view: &View) -> String {
    format!("{SYSTEMS}/{}", view.site.platform.system)
}

fn processors_uri(view: &View) -> String {
    system_uri(view) + "/Processors"
}

/// Only an accelerator has one: see [`device_uri`].
pub(super) fn processor_uri(view: &View, module: &Module) -> String {
    format!("{}/{}", processors_uri(view), module.slot.processor)
}

/// The resource of whatever device is in a slot.
pub(super) fn device_uri(view: &View, module: &Module) -> String {
    if module.slot.kind.holds_accelerator() { processor_uri(view, module) } else { pcie::device_uri(module) }
}

fn collection(view: &View) -> Value {
    schema::COMPUTER_SYSTEM.collection(SYSTEMS, "Systems", [system_uri(view)])
}

fn system(view: &View) -> Value {
    let platform = &view.site.platform;
    let devices = links(view.modules().map(pcie::device_uri));
    let properties = json!({
        "SystemType": "Physical",
        "Status": status::of_baseboard(view),
        "PCIeDevices@odata.count": devices.len(),
        "PCIeDevices": devices,
        "Links": {"Chassis": [link(chassis::baseboard_uri(view))], "ManagedBy": [link(managers::BMC)]},
    });
    schema::COMPUTER_SYSTEM.resource(
        &system_uri(view),
        &platform.system,
        merge(power::of_system(view), properties),
    )
}

fn processors(view: &View) -> Value {
    let members = view.accelerators().map(|module| processor_uri(view, module));
    schema::PROCESSOR.collection(
        &processors_uri(view),
        "Processors",
        members.chain(components::uris(view, ComponentKind::Cpu)),
    )
}

fn processor(view: &View, module: &Module) -> Value {
    let (name, uri) = (&module.slot.processor, processor_uri(view, module));
    let mut actions = resets::restart_action(module, &uri, RESET);
    if module.can_reset_to_defaults {
        actions = merge(actions, schema::action(&uri, RESET_TO_DEFAULTS, json!({})));
    }
    let neighbours = ports::neighbours(view, module).filter(|far| far.slot.kind.holds_accelerator());
    let properties = json!({
        "ProcessorType": "GPU",
        "Version": chassis::hardware_version(module),
        "PowerState": status::power_state(module),
        "MinSpeedMHz": view.count(module, Metric::ProcessorMinClockMhz),
        "MaxSpeedMHz": view.count(module, Metric::ProcessorMaxClockMhz),
        "OperatingSpeedMHz": view.count(module, Metric::ProcessorClockMhz),
        "MemorySummary": {
            "TotalMemorySizeMiB": view.count(module, Metric::MemorySizeMib),
            "Metrics": link(memory::metrics_uri(view, module)),
        },
        "SystemInterface": {"InterfaceType": "PCIe", "PCIe": pcie::interface(view, module)},
        "Status": status::of_module(view, module, name),
        "Location": location::in_slot(view, module, name),
        "Metrics": link(format!("{uri}/ProcessorMetrics")),
        "Actions": actions,
        "Links": {
            "Chassis": link(chassis::module_uri(module)),
            "Memory": [link(memory::uri(view, module))],
            "PCIeDevice": link(pcie::device_uri(module)),
            "PCIeFunctions": links(pcie::function_uri(module)),
            "ConnectedProcessors": links(neighbours.map(|far| processor_uri(view, far))),
            "Endpoints": links(fabrics::of(view, module).map(|fabric| fabrics::endpoint_uri(fabric, module))),
        },
    });
    schema::PROCESSOR.resource(&uri, name, merge(chassis::device_identity(module), properties))
}

fn metrics(view: &View, module: &Module) -> Value {
    let properties = json!({
        "BandwidthPercent": view.count(module, Metric::ProcessorUtilisationPercent),
        "OperatingSpeedMHz": view.count(module, Metric::ProcessorClockMhz),
        "CacheMetricsTotal": {"LifeTime": {
            "CorrectableECCErrorCount": view.count(module, Metric::SramCorrectedErrors),
            "UncorrectableECCErrorCount": view.count(module, Metric::SramUncorrectedErrors),
        }},
        "PCIeErrors": pcie::errors(view, module),
    });
    let uri = processor_uri(view, module) + "/ProcessorMetrics";
    schema::PROCESSOR_METRICS.resource(&uri, &format!("Metrics of {}", module.slot.processor), properties)
}
