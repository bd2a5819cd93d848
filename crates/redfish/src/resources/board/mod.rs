//! The board's own hardware: what it adds to the system and its chassis, and the resources of its parts.

pub(super) mod components;
pub(super) mod enclosure;
pub(super) mod events;
pub(super) mod fans;
pub(super) mod network;
pub(super) mod power;

use hyper::StatusCode;
use serde_json::Value;
use sideband_model::board::{BoardAction, BoardRefusal, SettingsChange};
use sideband_model::inventory::FirmwareKind;
use sideband_model::platform::SlotKind;

use super::{Site, View};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::router::Router;
use crate::schema::{link, merge, without_nulls};

/// As much as a FRU's field holds.
const MAX_TAG_CHARS: usize = 63;

pub(super) fn routes(router: &mut Router) {
    components::routes(router);
    enclosure::routes(router);
    fans::routes(router);
    network::routes(router);
}

/// What the system and its chassis both say of themselves.
pub(super) fn identity(view: &View) -> Value {
    let (platform, asset) = (&view.site.platform, view.board.asset.clone().unwrap_or_default());
    let known =
        json!({"PowerState": power::state(view), "LocationIndicatorActive": view.board.is_identifying});
    let identity = json!({
        "Manufacturer": platform.hardware.manufacturer.clone().or(asset.manufacturer),
        "Model": platform.model,
        "SKU": view.site.sku.chassis_id,
        "SerialNumber": asset.serial_number,
        "PartNumber": asset.part_number,
        "AssetTag": view.board.asset_tag,
    });
    merge(identity, without_nulls(known))
}

pub(super) fn of_chassis(view: &View) -> Value {
    let sku = &view.site.sku;
    let kind = match sku.enclosure {
        Some(_) => "Sled",
        None if sku.slots.iter().any(|slot| slot.kind == SlotKind::Module) => "Enclosure",
        None => "RackMount",
    };
    let intrusion =
        |is_open| json!({"IntrusionSensor": if is_open { "HardwareIntrusion" } else { "Normal" }});
    let properties = json!({
        "ChassisType": kind,
        "PhysicalSecurity": view.board.is_open.map(intrusion),
        "Drives": components::drives_uri(view).map(link),
        "NetworkAdapters": components::adapters_uri(view).map(link),
    });
    merge(identity(view), without_nulls(properties))
}

pub(super) async fn patch_chassis(call: Call, [_]: [String; 1]) -> Outcome {
    patch(call, SettingsChange::default()).await
}

/// Takes what the system and its chassis share, beside `change`.
async fn patch(mut call: Call, mut change: SettingsChange) -> Outcome {
    let can_identify = call.view().board.is_identifying.is_some();
    let identify = if can_identify { call.body.optional("LocationIndicatorActive")? } else { None };
    change.asset_tag = call.body.optional("AssetTag")?;
    if change
        .asset_tag
        .as_ref()
        .is_some_and(|it| it.chars().count() > MAX_TAG_CHARS || it.contains(char::is_control))
    {
        let detail = format!("Give up to {MAX_TAG_CHARS} characters, on one line.");
        return Err(call.body.malformed("AssetTag").with_detail(detail));
    }
    call.body.finish()?;
    if change != SettingsChange::default() {
        order(&call.site, BoardAction::Set(change)).await?;
    }
    match identify {
        Some(is_on) => order(&call.site, BoardAction::Identify(is_on)).await,
        None => Ok(Reply::Done),
    }
}

pub(super) async fn order(site: &Site, action: BoardAction) -> Outcome {
    site.board.run(action).await.map(|()| Reply::Done).map_err(|refusal| {
        let status = match refusal {
            BoardRefusal::Unsupported | BoardRefusal::WrongImage(_) => StatusCode::BAD_REQUEST,
            BoardRefusal::NotNow(_) => StatusCode::CONFLICT,
            BoardRefusal::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Failure::new(status, &messages::OPERATION_FAILED, &[]).with_detail(format!("Cause: {refusal}."))
    })
}

/// The BIOS and a power IC have no second image, so a write that is cut short leaves the host unable to start.
pub(super) fn refuse_while_flashing(view: &View) -> Result<(), Failure> {
    let mut written = view.board.firmware.iter().filter(|it| it.progress.is_some());
    let Some(firmware) = written.find(|it| it.kind != FirmwareKind::Bmc) else { return Ok(()) };
    let detail = format!("Cause: {} is being written. Wait for its task to end.", firmware.kind.id());
    Err(Failure::new(StatusCode::CONFLICT, &messages::OPERATION_FAILED, &[]).with_detail(detail))
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], value: T) -> Option<&'static str> {
    names.iter().find(|(_, it)| *it == value).map(|(name, _)| *name)
}
