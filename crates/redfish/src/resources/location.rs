//! `Location`: what a technician reads on the way to a part.

use serde_json::Value;
use sideband_model::inventory::Module;

use super::View;

fn location(context: &str, kind: &str, label: &str) -> Value {
    json!({"PartLocationContext": context, "PartLocation": {"LocationType": kind, "ServiceLabel": label}})
}

pub(super) fn of_baseboard(view: &View) -> Value {
    let (platform, enclosure) = (&view.site.platform, view.site.sku.enclosure.as_ref());
    let mut place = location(enclosure.map_or(&platform.model, |it| &it.name), "Embedded", &platform.system);
    if let Some((position, part)) = view.board.position.zip(place.get_mut("PartLocation")) {
        *part =
            json!({"LocationType": "Bay", "ServiceLabel": platform.system, "LocationOrdinalValue": position});
    }
    place
}

pub(super) fn of_part(view: &View, is_shared: bool, kind: &str, label: &str) -> Value {
    let enclosure = view.site.sku.enclosure.as_ref().filter(|_| is_shared);
    location(enclosure.map_or(&view.site.platform.system, |it| &it.name), kind, label)
}

pub(super) fn on_baseboard(view: &View, label: &str) -> Value {
    location(&view.site.platform.system, "Embedded", label)
}

pub(super) fn of_slot(view: &View, module: &Module) -> Value {
    let kind = if module.slot.kind.holds_accelerator() { "Slot" } else { "Embedded" };
    location(&view.site.platform.system, kind, &module.slot.label)
}

pub(super) fn in_slot(view: &View, module: &Module, label: &str) -> Value {
    location(&format!("{}/{}", view.site.platform.system, module.slot.label), "Embedded", label)
}
