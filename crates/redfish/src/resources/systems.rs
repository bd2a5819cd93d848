//! The system and its processors.

use serde_json::{Value, json};
use sideband_model::inventory::Module;

use super::{View, chassis, managers, status};
use crate::router::Router;
use crate::schema::{self, link, merge};

pub(super) const SYSTEMS: &str = "/redfish/v1/Systems";

pub(super) fn routes(router: &mut Router) {
    router.fixed(SYSTEMS, collection).linked();
    router.at("/redfish/v1/Systems/{}", |view, [id]| view.system(id).map(system));
    router.at("/redfish/v1/Systems/{}/Processors", |view, [id]| view.system(id).map(processors));
    router.at("/redfish/v1/Systems/{}/Processors/{}", |view, [id, name]| {
        Some(processor(view.system(id)?, view.module_of_processor(name)?))
    });
}

pub(super) fn system_uri(view: &View) -> String {
    format!("{SYSTEMS}/{}", view.site.platform.system)
}

fn processors_uri(view: &View) -> String {
    system_uri(view) + "/Processors"
}

pub(super) fn processor_uri(view: &View, module: &Module) -> String {
    format!("{}/{}", processors_uri(view), module.slot.processor)
}

pub(super) fn collection(view: &View) -> Value {
    schema::COMPUTER_SYSTEM.collection(SYSTEMS, "Systems", [system_uri(view)])
}

pub(super) fn system(view: &View) -> Value {
    let properties = json!({
        "SystemType": "Physical",
        "Model": view.site.platform.model,
        "Status": status::of_baseboard(view),
        "Processors": link(processors_uri(view)),
        "Links": {"Chassis": [link(chassis::baseboard_uri(view))], "ManagedBy": [link(managers::BMC)]},
    });
    schema::COMPUTER_SYSTEM.resource(&system_uri(view), &view.site.platform.system, properties)
}

pub(super) fn processors(view: &View) -> Value {
    let members = view.modules().map(|module| processor_uri(view, module));
    schema::PROCESSOR.collection(&processors_uri(view), "Processors", members)
}

pub(super) fn processor(view: &View, module: &Module) -> Value {
    let slot = &module.slot;
    let properties = json!({
        "ProcessorType": "GPU",
        "Status": status::of_module(view, module, &slot.processor),
        "Location": {
            "PartLocationContext": format!("{}/{}", view.site.platform.system, slot.label),
            "PartLocation": {"LocationType": "Embedded", "ServiceLabel": slot.processor},
        },
        "Links": {"Chassis": link(chassis::module_uri(module))},
    });
    schema::PROCESSOR.resource(
        &processor_uri(view, module),
        &slot.processor,
        merge(chassis::identity(module), properties),
    )
}
