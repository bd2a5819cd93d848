//! The board's fabrics, with their switches and endpoints.
//!
//! A retimer is shown as a switch with two ports, since Redfish gives a PCIe device none.

use serde_json::Value;
use sideband_model::inventory::Module;
use sideband_model::platform::{Fabric, FabricProtocol};
use sideband_service::Privilege::ConfigureComponents;

use super::{View, chassis, location, managers, pcie, ports, resets, status, systems};
use crate::router::Router;
use crate::schema::{self, link, links, merge};

const FABRICS: &str = "/redfish/v1/Fabrics";
const RESET: &str = "Switch.Reset";

pub(super) fn routes(router: &mut Router) {
    router
        .fixed(FABRICS, |view| {
            schema::FABRIC.collection(FABRICS, "Fabrics", view.site.sku.fabrics.iter().map(uri))
        })
        .linked();
    router.at("/redfish/v1/Fabrics/{}", |view, [id]| Some(fabric(view, find(view, id)?)));
    router.at("/redfish/v1/Fabrics/{}/Switches", |view, [id]| Some(switches(view, find(view, id)?))).linked();
    router
        .at("/redfish/v1/Fabrics/{}/Switches/{}", |view, [id, name]| {
            switch(view, find_switch(view, id, name)?)
        })
        .action(RESET, ConfigureComponents, |call, [_, name]| resets::restart_device(call, name));
    router
        .at("/redfish/v1/Fabrics/{}/Endpoints", |view, [id]| Some(endpoints(view, find(view, id)?)))
        .linked();
    router.at("/redfish/v1/Fabrics/{}/Endpoints/{}", |view, [id, name]| {
        let fabric = find(view, id)?;
        let module = members(view, fabric, true).find(|module| module.slot.processor == name)?;
        Some(endpoint(view, fabric, module))
    });
}

fn find<'a>(view: &'a View, id: &str) -> Option<&'a Fabric> {
    view.site.sku.fabrics.iter().find(|fabric| fabric.name == id)
}

pub(super) fn find_switch<'a>(view: &'a View, fabric: &str, name: &str) -> Option<&'a Module> {
    members(view, find(view, fabric)?, false).find(|module| module.slot.processor == name)
}

fn joins(fabric: &Fabric, module: &Module) -> bool {
    fabric.links_of(&module.slot.name).next().is_some()
}

/// The fabrics that a module is wired to.
pub(super) fn of<'a>(view: &'a View, module: &'a Module) -> impl Iterator<Item = &'a Fabric> {
    view.site.sku.fabrics.iter().filter(|fabric| joins(fabric, module))
}

/// Its accelerators, or else its switches.
fn members<'a>(view: &'a View, fabric: &'a Fabric, accelerators: bool) -> impl Iterator<Item = &'a Module> {
    view.modules()
        .filter(move |module| module.slot.kind.holds_accelerator() == accelerators && joins(fabric, module))
}

fn uri(fabric: &Fabric) -> String {
    format!("{FABRICS}/{}", fabric.name)
}

/// `None` for an accelerator, and for a switch that the board wires to nothing.
pub(super) fn switch_uri(view: &View, module: &Module) -> Option<String> {
    let fabric = of(view, module).next().filter(|_| !module.slot.kind.holds_accelerator())?;
    Some(format!("{}/Switches/{}", uri(fabric), module.slot.processor))
}

pub(super) fn endpoint_uri(fabric: &Fabric, module: &Module) -> String {
    format!("{}/Endpoints/{}", uri(fabric), module.slot.processor)
}

pub(super) fn protocol(fabric: &Fabric) -> &'static str {
    match fabric.protocol {
        FabricProtocol::Pcie => "PCIe",
        FabricProtocol::Nvlink => "NVLink",
        FabricProtocol::Ualink => "UALink",
        FabricProtocol::Ethernet => "Ethernet",
        FabricProtocol::Other => "OEM",
    }
}

fn fabric(view: &View, fabric: &Fabric) -> Value {
    let ports = view.modules().flat_map(|module| ports::in_fabric(fabric, module));
    let worst = ports.filter_map(|port| port.health(view)).max();
    let properties = json!({"FabricType": protocol(fabric), "Status": status::rolled_up(view, worst)});
    schema::FABRIC.resource(&uri(fabric), &fabric.name, properties)
}

fn switches(view: &View, fabric: &Fabric) -> Value {
    let members = members(view, fabric, false).filter_map(|module| switch_uri(view, module));
    schema::SWITCH.collection(&(uri(fabric) + "/Switches"), "Switches", members)
}

fn switch(view: &View, module: &Module) -> Option<Value> {
    let (name, uri) = (&module.slot.processor, switch_uri(view, module)?);
    let properties = json!({
        "SwitchType": "PCIe",
        "PowerState": status::power_state(module),
        "Status": status::of_module(view, module, name),
        "Location": location::of_slot(view, module),
        "Actions": resets::restart_action(module, &uri, RESET),
        "Links": {
            "Chassis": link(chassis::module_uri(module)),
            "PCIeDevice": link(pcie::device_uri(module)),
            "ManagedBy": [link(managers::BMC)],
        },
    });
    Some(schema::SWITCH.resource(&uri, name, merge(chassis::device_identity(module), properties)))
}

fn endpoints(view: &View, fabric: &Fabric) -> Value {
    let members = members(view, fabric, true).map(|module| endpoint_uri(fabric, module));
    schema::ENDPOINT.collection(&(uri(fabric) + "/Endpoints"), "Endpoints", members)
}

fn endpoint(view: &View, fabric: &Fabric, module: &Module) -> Value {
    let ports = || ports::in_fabric(fabric, module);
    let properties = json!({
        "EndpointProtocol": protocol(fabric),
        "ConnectedEntities": [{"EntityType": "Processor", "EntityLink": link(systems::processor_uri(view, module))}],
        "Status": status::of_part(module, module.health()),
        "Links": {
            "LocalPorts": links(ports().filter_map(|port| port.uri(view))),
            "ConnectedPorts": links(ports().filter_map(|port| port.far_end(view)?.uri(view))),
        },
    });
    schema::ENDPOINT.resource(&endpoint_uri(fabric, module), &module.slot.processor, properties)
}
