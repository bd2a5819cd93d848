//! `Status`, as every resource gives it.

use serde_json::Value;
use sideband_model::inventory::{AttestationStatus, Health, Module, ModuleState, SensorInfo};

use super::{View, integrity, ports};
use crate::messages::{self, Message};
use crate::schema::{link, merge, without_nulls};

pub(super) fn health_name(health: Health) -> &'static str {
    match health {
        Health::Ok => "OK",
        Health::Warning => "Warning",
        Health::Critical => "Critical",
    }
}

pub(super) fn state_name(state: ModuleState) -> &'static str {
    match state {
        ModuleState::Absent | ModuleState::Gone => "Absent",
        ModuleState::Present | ModuleState::Starting => "Starting",
        ModuleState::Ready => "Enabled",
        ModuleState::Degraded => "UnavailableOffline",
        ModuleState::PoweredOff => "StandbyOffline",
    }
}

/// `None` unless the device answers, or is known to be off.
pub(super) fn power_state(module: &Module) -> Option<&'static str> {
    match module.state {
        ModuleState::Starting | ModuleState::Ready => Some("On"),
        ModuleState::PoweredOff => Some("Off"),
        ModuleState::Absent | ModuleState::Present | ModuleState::Degraded | ModuleState::Gone => None,
    }
}

/// The devices share one supply.
fn baseboard_state(view: &View) -> &'static str {
    let is_off = view.board.is_host_on() == Some(false)
        || view.modules().any(|module| module.state == ModuleState::PoweredOff);
    state_name(match () {
        () if is_off => ModuleState::PoweredOff,
        () if view.is_starting() => ModuleState::Starting,
        () => ModuleState::Ready,
    })
}

/// The worst of a module, its sensors and its ports.
pub(super) fn rollup(view: &View, module: &Module) -> Option<Health> {
    module.health_rollup(view.now).max(ports::worst_health(view, module))
}

/// Of something on the baseboard that has no health of its own to report, with the `worst` of its parts.
pub(super) fn rolled_up(view: &View, worst: Option<Health>) -> Value {
    json!({"State": baseboard_state(view), "Health": "OK", "HealthRollup": health_name(worst.unwrap_or(Health::Ok))})
}

/// Of the system and its chassis.
pub(super) fn of_baseboard(view: &View) -> Value {
    let modules = view.modules().filter_map(|module| rollup(view, module));
    rolled_up(view, modules.chain(view.board.health(view.now)).max())
}

pub(super) fn of_part(module: &Module, health: Option<Health>) -> Value {
    json!({"State": state_name(module.state), "Health": health.map(health_name)})
}

/// Of a part that is as healthy as some of the module's sensors, while the module answers.
pub(super) fn by_sensors(view: &View, module: &Module, counts: impl Fn(&SensorInfo) -> bool) -> Value {
    of_part(module, worst_sensor(view, module, counts))
}

pub(super) fn worst_sensor(
    view: &View,
    module: &Module,
    counts: impl Fn(&SensorInfo) -> bool,
) -> Option<Health> {
    if module.state != ModuleState::Ready {
        return module.health();
    }
    let sensors = module.sensors.iter().filter(|sensor| counts(&sensor.info));
    sensors.filter_map(|sensor| sensor.reading(view.now).health).max().or(Some(Health::Ok))
}

/// Of a module's chassis or processor, whichever is called `name`.
pub(super) fn of_module(view: &View, module: &Module, name: &str) -> Value {
    let mut conditions = Vec::new();
    if matches!(module.state, ModuleState::Degraded | ModuleState::Gone) {
        let detail = with_cause("It has stopped answering", module.cause.as_deref());
        conditions.push(condition(&messages::HEALTH_CRITICAL, &[name, "Critical"], &detail));
    }
    if module.attestation.status == AttestationStatus::Failed {
        let origin = json!({"OriginOfCondition": link(integrity::uri(module))});
        conditions.extend(attestation_condition(view, module, name).map(|it| merge(it, origin)));
    }
    if module.asset.as_ref().is_some_and(|asset| asset.stale) {
        conditions.push(condition(&messages::FRU_INACCESSIBLE, &[&module.slot.name], ""));
    }
    json!({
        "State": state_name(module.state),
        "Health": module.health().map(health_name),
        "HealthRollup": rollup(view, module).map(health_name),
        "Conditions": conditions,
    })
}

/// Why the last attestation did not pass.
pub(super) fn attestation_condition(view: &View, module: &Module, name: &str) -> Option<Value> {
    let (message, verdict) = match module.attestation.status {
        AttestationStatus::Pending | AttestationStatus::Passed => return None,
        AttestationStatus::Failed => (&messages::HEALTH_CRITICAL, "Attestation failed"),
        AttestationStatus::Unverified => (&messages::HEALTH_WARNING, "The device is unverified"),
    };
    let found = condition(
        message,
        &[name, message.severity],
        &with_cause(verdict, module.attestation.cause.as_deref()),
    );
    let when = json!({"Timestamp": module.attestation.finished.and_then(|finished| view.time_of(finished))});
    Some(merge(found, without_nulls(when)))
}

fn with_cause(what: &str, cause: Option<&str>) -> String {
    cause.map_or_else(|| format!("{what}."), |cause| format!("{what}: {cause}."))
}

pub(super) fn condition(message: &Message, arguments: &[&str], detail: &str) -> Value {
    json!({
        "MessageId": message.id,
        "Message": message.fill(arguments, detail),
        "MessageArgs": arguments,
        "Severity": message.severity,
    })
}
