//! The host's power, and what its firmware is to boot.

use serde_json::Value;
use sideband_model::board::{BoardAction, PowerAction, SettingsChange};
use sideband_model::inventory::{BootSpan, BootTarget};
use sideband_model::platform::RestorePolicy;

use super::{components, name_of, order};
use crate::call::{Call, Outcome};
use crate::failure::Failure;
use crate::messages;
use crate::resources::{View, systems};
use crate::schema::{action, link, merge, without_nulls};

pub(in crate::resources) const RESET: &str = "ComputerSystem.Reset";
const RESET_TYPES: [(&str, PowerAction); 9] = [
    ("On", PowerAction::On),
    ("ForceOn", PowerAction::On),
    ("ForceOff", PowerAction::ForceOff),
    ("GracefulShutdown", PowerAction::GracefulShutdown),
    ("GracefulRestart", PowerAction::GracefulRestart),
    ("ForceRestart", PowerAction::ForceRestart),
    ("PowerCycle", PowerAction::Cycle),
    ("PushPowerButton", PowerAction::PushButton),
    ("Nmi", PowerAction::Nmi),
];
const POLICIES: [(&str, RestorePolicy); 3] = [
    ("AlwaysOn", RestorePolicy::AlwaysOn),
    ("AlwaysOff", RestorePolicy::AlwaysOff),
    ("LastState", RestorePolicy::LastState),
];
const TARGETS: [(&str, BootTarget); 7] = [
    ("None", BootTarget::None),
    ("Pxe", BootTarget::Network),
    ("Hdd", BootTarget::Disk),
    ("Cd", BootTarget::Optical),
    ("Usb", BootTarget::Usb),
    ("BiosSetup", BootTarget::Setup),
    ("UefiHttp", BootTarget::Http),
];
const SPANS: [(&str, BootSpan); 3] =
    [("Disabled", BootSpan::Never), ("Once", BootSpan::Once), ("Continuous", BootSpan::Always)];

pub(super) fn state(view: &View) -> Option<&'static str> {
    let host = view.board.host.as_ref()?;
    Some(match (host.is_on?, host.turning_on) {
        (false, Some(true)) => "PoweringOn",
        (true, Some(false)) => "PoweringOff",
        (true, _) => "On",
        (false, _) => "Off",
    })
}

fn reset_types(view: &View) -> Vec<(&'static str, PowerAction)> {
    let is_wired = |action| view.board.host.as_ref().is_some_and(|host| host.actions.contains(&action));
    RESET_TYPES.into_iter().filter(|(_, action)| is_wired(*action)).collect()
}

pub(in crate::resources) fn of_system(view: &View) -> Value {
    let own = merge(
        super::identity(view),
        without_nulls(json!({"Storage": components::storage_uri(view).map(link)})),
    );
    let Some(host) = &view.board.host else { return own };
    let allowed = Vec::from_iter(reset_types(view).into_iter().map(|(name, _)| name));
    // One line says only whether the host's firmware has finished.
    let progress = host.post_complete.map(|is_complete| match (host.is_on, is_complete) {
        (Some(false), _) => json!({"LastState": "None"}),
        (_, true) => json!({"LastState": "SystemHardwareInitializationComplete"}),
        (_, false) => json!({"LastState": null}),
    });
    let properties = json!({
        "PowerRestorePolicy": name_of(&POLICIES, host.restore),
        "BootProgress": progress,
        "Boot": {
            "BootSourceOverrideEnabled": name_of(&SPANS, host.boot.span),
            "BootSourceOverrideTarget": name_of(&TARGETS, host.boot.target),
            "BootSourceOverrideTarget@Redfish.AllowableValues": TARGETS.map(|(name, _)| name),
        },
        "Actions": action(&systems::system_uri(view), RESET, json!({"ResetType@Redfish.AllowableValues": allowed})),
    });
    merge(own, without_nulls(properties))
}

pub(in crate::resources) async fn patch_system(mut call: Call, [_]: [String; 1]) -> Outcome {
    let mut change = SettingsChange::default();
    if call.view().board.host.is_some() {
        change.restore = call.body.choice("PowerRestorePolicy", &POLICIES)?;
        change.boot_target = call.body.choice("Boot/BootSourceOverrideTarget", &TARGETS)?;
        change.boot_span = call.body.choice("Boot/BootSourceOverrideEnabled", &SPANS)?;
    }
    super::patch(call, change).await
}

pub(in crate::resources) async fn reset(mut call: Call, [id]: [String; 1]) -> Outcome {
    let types = reset_types(&call.view());
    if types.is_empty() {
        return Err(Failure::bad_request(&messages::ACTION_UNSUPPORTED, &[RESET]));
    }
    // No default is safe for a running host.
    let action = call.body.choice("ResetType", &types)?.ok_or_else(|| call.body.missing("ResetType"))?;
    call.body.finish()?;
    let site = call.site.clone();
    let work = async move { order(&site, BoardAction::Power(action)).await };
    call.finish_or_task(&format!("{RESET} of {id}"), work).await
}
