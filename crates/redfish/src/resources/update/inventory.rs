//! The firmware and software inventories.

use serde_json::Value;
use sideband_model::inventory::{Activation, Firmware, Module, ModuleState};

use super::board;
use crate::resources::{View, chassis, managers, status, systems};
use crate::router::{Router, trimmed};
use crate::schema::{self, link, merge, without_nulls};

pub(super) const FIRMWARE: &str = "/redfish/v1/UpdateService/FirmwareInventory";
pub(super) const SOFTWARE: &str = "/redfish/v1/UpdateService/SoftwareInventory";
const DAEMON: &str = "/redfish/v1/UpdateService/SoftwareInventory/Sideband";

pub(super) fn routes(router: &mut Router) {
    router.fixed(FIRMWARE, |view| {
        let members = all(view).map(|(_, firmware)| uri(&firmware.id));
        let own = view.board.firmware.iter().map(|firmware| uri(firmware.kind.id()));
        schema::SOFTWARE_INVENTORY.collection(FIRMWARE, "Firmware", own.chain(members))
    });
    router.at(&uri("{}"), |view, [id]| {
        view.board.firmware.iter().find(|it| it.kind.id() == id).map(|it| board::describe(view, it))
    });
    router.at(&uri("{}"), |view, [id]| {
        all(view)
            .find(|(_, firmware)| firmware.id == id)
            .map(|(module, firmware)| describe(view, module, firmware))
    });
    router.fixed(SOFTWARE, |_| schema::SOFTWARE_INVENTORY.collection(SOFTWARE, "Software", [DAEMON.into()]));
    router.fixed(DAEMON, |_| own(DAEMON, "Sideband daemon", env!("CARGO_PKG_VERSION")));
}

pub(in crate::resources) fn uri(id: &str) -> String {
    format!("{FIRMWARE}/{id}")
}

fn all<'a>(view: &'a View) -> impl Iterator<Item = (&'a Module, &'a Firmware)> {
    view.modules().flat_map(|module| module.firmware.iter().map(move |firmware| (module, firmware)))
}

/// The devices' firmware that an update's target stands for. `None` if it cannot be a target.
pub(super) fn ids_at(view: &View, target: &str) -> Option<Vec<String>> {
    let target = trimmed(target);
    let is_all = [chassis::baseboard_uri(view), systems::system_uri(view)].iter().any(|uri| uri == target);
    let slot = view.module_at(target).map(|module| &module.slot.name);
    let found =
        all(view).filter(|(module, it)| is_all || Some(&module.slot.name) == slot || uri(&it.id) == target);
    let ids: Vec<_> = found.map(|(_, firmware)| firmware.id.clone()).collect();
    (is_all || !ids.is_empty() || target == DAEMON || board::at(view, target).is_some()).then_some(ids)
}

fn own(uri: &str, name: &str, version: &str) -> Value {
    let properties = json!({
        "Version": version,
        "Updateable": false,
        "WriteProtected": false,
        "Status": {"State": "Enabled", "Health": "OK"},
        "RelatedItem": [link(managers::BMC)],
    });
    schema::SOFTWARE_INVENTORY.resource(uri, name, properties)
}

fn describe(view: &View, module: &Module, firmware: &Firmware) -> Value {
    let is_updating = view
        .site
        .updates
        .look(|job| job.parts().any(|part| part.firmware == firmware.id && !part.stage.is_over()));
    let state = match module.state {
        ModuleState::Ready if is_updating => "Updating",
        state => status::state_name(state),
    };
    let method = |method: &Activation| {
        let precondition = precondition(view, *method);
        json!({"Method": format!("{method:?}"), "Precondition": precondition})
    };
    let oem = json!({
        "@odata.type": "#Sideband.v1_0_0.Firmware",
        "PendingVersion": firmware.pending,
        "Activation": Value::from_iter(firmware.activation.iter().map(method)),
    });
    let is_date = |date: &&String| {
        time::Date::parse(date, &time::format_description::well_known::Iso8601::DATE).is_ok()
    };
    let related = [systems::device_uri(view, module), chassis::module_uri(module)];
    let properties = json!({
        "SoftwareId": format!("{:#x}", firmware.number),
        "Manufacturer": module.asset.as_ref().filter(|_| !firmware.is_downstream).and_then(|it| it.manufacturer.as_ref()),
        "ReleaseDate": firmware.release_date.as_ref().filter(is_date).map(|date| format!("{date}T00:00:00Z")),
        "Updateable": firmware.updateable,
        "Status": {"State": state, "Health": module.health().map(status::health_name)},
        "RelatedItem": Value::from_iter(related.iter().filter(|uri| view.find(uri).is_some()).map(link)),
        "Oem": {"Sideband": oem},
    });
    let kind = if firmware.is_downstream { "downstream device" } else { "component" };
    let name = format!("{}, {kind} {:#x}", module.slot.processor, firmware.number);
    schema::SOFTWARE_INVENTORY.resource(
        &uri(&firmware.id),
        &name,
        merge(json!({"Version": firmware.active}), without_nulls(properties)),
    )
}

/// The board's own words for a power cycle, if it has some.
pub(super) fn precondition<'a>(view: &View<'a>, method: Activation) -> Option<&'a str> {
    let own = view.site.platform.update.power_cycle_precondition.as_deref();
    let own = own.filter(|_| matches!(method, Activation::DcCycle | Activation::AcCycle));
    own.or(Some(method.instruction()?.1))
}
