//! Restarting a device, and giving it back its default settings.

use serde_json::Value;
use sideband_model::command::Action;
use sideband_model::inventory::Module;

use super::commands;
use crate::call::{Call, Outcome};
use crate::failure::Failure;
use crate::messages;
use crate::schema;

/// A device's reset effecter asks nothing of the host's software.
const RESET_TYPE: &str = "ForceRestart";

/// For `Actions`. It is empty unless the device has told of a reset.
pub(super) fn restart_action(module: &Module, resource: &str, name: &str) -> Value {
    let allowed = json!({"ResetType@Redfish.AllowableValues": [RESET_TYPE]});
    if module.can_reset { schema::action(resource, name, allowed) } else { json!({}) }
}

pub(super) async fn restart(mut call: Call, slot: String) -> Outcome {
    call.body.choice("ResetType", &[(RESET_TYPE, ())])?;
    order(call, slot, Action::Reset, |module| module.can_reset).await
}

pub(super) async fn restart_device(call: Call, device: String) -> Outcome {
    let slot = commands::slot_of(&call, &device)?;
    restart(call, slot).await
}

pub(super) async fn restore_defaults(call: Call, device: String) -> Outcome {
    let slot = commands::slot_of(&call, &device)?;
    order(call, slot, Action::ResetToDefaults, |module| module.can_reset_to_defaults).await
}

async fn order(mut call: Call, slot: String, action: Action, is_able: fn(&Module) -> bool) -> Outcome {
    let force = commands::is_forced(&mut call.body)?;
    call.body.finish()?;
    commands::require_ready(&call.view(), &slot)?;
    let name = call.uri.rsplit('/').next().unwrap_or_default();
    if !call.view().module(&slot).is_some_and(is_able) {
        return Err(Failure::bad_request(&messages::ACTION_UNSUPPORTED, &[name]));
    }
    commands::run(&call, &format!("{name} of {slot}"), vec![(slot, action)], force).await
}
