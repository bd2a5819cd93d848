//! The hardware's events, as entries of the event log.

use std::convert::Infallible;

use serde_json::Value;
use sideband_model::event::{Event, EventKind};
use sideband_model::inventory::{AttestationStatus, Health, ModuleState};
use sideband_service::{Allowed, Budgets, Entry};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use super::MAX_TEXT_CHARS;
use crate::body::clipped;
use crate::messages::{self, Message};
use crate::render::tree_of;
use crate::resources::{Site, View, board, chassis, fabrics, integrity, managers, status, systems, update};

/// Events that came together share one write, up to this many.
const BATCH: usize = 64;

pub(super) async fn record(site: &Site, mut events: Receiver<Event>) -> Infallible {
    let (mut budgets, mut entries) = (Budgets::default(), Vec::new());
    let loss = |detail: String| site.entry(messages::EVENTS_LOST.explained(&[], &detail), managers::BMC);
    loop {
        match events.recv().await {
            Ok(event) => entries.extend(match budgets.spend(&event.subject, event.at) {
                Allowed::Yes => entry(&site.view(None), &event),
                Allowed::NoMore => Some(loss(format!(
                    "{} raises too many; the rest of this minute's are left out.",
                    event.subject
                ))),
                Allowed::No => None,
            }),
            Err(RecvError::Lagged(count)) => entries.push(loss(format!("{count} came too fast."))),
            Err(RecvError::Closed) => return std::future::pending().await,
        }
        if entries.len() >= BATCH || events.is_empty() && !entries.is_empty() {
            site.service.event_log().add(std::mem::take(&mut entries)).await;
        }
    }
}

/// `None` for the steps of discovery, which ask nothing of an operator.
fn entry(view: &View, Event { at, subject, kind }: &Event) -> Option<Entry> {
    let module = view.module(subject);
    let chassis = module.map_or_else(|| chassis::baseboard_uri(view), chassis::module_uri);
    let existing =
        |uri: Option<String>| uri.filter(|uri| view.find(uri).is_some()).unwrap_or_else(|| chassis.clone());
    let device = existing(module.map(|module| systems::device_uri(view, module)));
    let health = |name: &str| {
        let message = match kind.severity() {
            Health::Ok => &messages::HEALTH_OK,
            Health::Warning => &messages::HEALTH_WARNING,
            Health::Critical => &messages::HEALTH_CRITICAL,
        };
        (message, vec![name.to_owned(), message.severity.to_owned()])
    };
    let about = |message| (message, vec![subject.clone()]);
    let ((message, arguments), origin) = match kind {
        EventKind::Board(event) => (
            board::events::message(event, subject).unwrap_or_else(|| health(subject)),
            board::events::origin(view, event, subject),
        ),
        EventKind::StateChanged { state, .. } => match state {
            ModuleState::Absent | ModuleState::Present | ModuleState::Starting => return None,
            ModuleState::Ready => (
                (&messages::STATE_CHANGED, vec![subject.clone(), status::state_name(*state).into()]),
                chassis,
            ),
            ModuleState::Degraded => (health(subject), chassis),
            ModuleState::Gone => (about(&messages::DEVICE_MISSING), chassis),
            ModuleState::PoweredOff => (about(&messages::POWERED_OFF), chassis),
        },
        EventKind::Attested { status: AttestationStatus::Pending, .. } => return None,
        // A pass must not read as news of the device's own health.
        EventKind::Attested { .. } => {
            (health(&format!("{subject}/Attestation")), existing(module.map(integrity::uri)))
        }
        EventKind::SensorHealthChanged { sensor, value, from, to } => {
            let uri = format!("{chassis}/Sensors/{sensor}");
            let resource = view.find(&uri).map(|found| tree_of(view, &found.content).into_owned());
            (
                crossing(&format!("{subject}/{sensor}"), &resource.unwrap_or_default(), *value, (*from, *to)),
                existing(Some(uri)),
            )
        }
        EventKind::LinkChanged { is_pcie, port, is_up } => {
            let id = format!("{}_{port}", if *is_pcie { "PCIe" } else { "Link" });
            let said = if *is_pcie && !is_up {
                about(&messages::PCIE_LINK_DOWN)
            } else {
                health(&format!("{subject}/{id}"))
            };
            let owner = module.and_then(|module| fabrics::switch_uri(view, module)).unwrap_or(device);
            (said, existing(Some(format!("{owner}/Ports/{id}"))))
        }
        EventKind::FirmwareActivated { firmware, version } => (
            (&messages::UPDATE_SUCCESSFUL, vec![firmware.clone(), version.clone()]),
            existing(Some(update::firmware_uri(firmware))),
        ),
        EventKind::FirmwareLost { firmware, version } => (
            (&messages::ACTIVATE_FAILED, vec![version.clone(), firmware.clone()]),
            existing(Some(update::firmware_uri(firmware))),
        ),
        EventKind::HealthChanged(_) => (health(subject), device),
        EventKind::Replaced { .. } => ((&messages::RESOURCE_CHANGED, Vec::new()), chassis),
        EventKind::DeviceError { .. } => (about(&messages::PLATFORM_ERROR), device),
        EventKind::ResetRequired if device.contains("/Processors/") => (
            (
                &messages::RESET_REQUIRED,
                vec![format!("{device}/Actions/Processor.Reset"), "ForceRestart".into()],
            ),
            device,
        ),
        _ if kind.severity() == Health::Warning => (about(&messages::PLATFORM_ERROR), chassis),
        _ => (health(subject), chassis),
    };
    let detail = match kind {
        EventKind::SensorHealthChanged { .. }
        | EventKind::HealthChanged(_)
        | EventKind::FirmwareActivated { .. }
        | EventKind::StateChanged { cause: None, .. } => String::new(),
        _ => format!("{subject}: {}.", clipped(&kind.to_string(), MAX_TEXT_CHARS)),
    };
    let notice = message.explained(&Vec::from_iter(arguments.iter().map(String::as_str)), &detail);
    let resolution = (kind.severity() != Health::Ok).then(|| resolution(kind).into());
    Some(Entry { time: view.site.inventory.clock().at(*at), resolution, ..view.site.entry(notice, &origin) })
}

/// `sensor` is its resource.
fn crossing(
    name: &str,
    sensor: &Value,
    value: f64,
    (from, to): (Health, Health),
) -> (&'static Message, Vec<String>) {
    let limit = |name: &str| sensor.pointer(&format!("/Thresholds/{name}/Reading")).and_then(Value::as_f64);
    let innermost = |side: &str| {
        ["Caution", "Critical", "Fatal"].into_iter().find_map(|level| limit(&format!("{side}{level}")))
    };
    let is_high = innermost("Upper")
        .is_some_and(|upper| innermost("Lower").is_none_or(|lower| value > upper.midpoint(lower)));
    let is_fatal =
        |side| limit(side).is_some_and(|fatal| if is_high { value >= fatal } else { value <= fatal });
    let (threshold, message) = match (is_high, from, to) {
        (_, _, Health::Ok) => ("", &messages::READING_NORMAL),
        (true, _, Health::Critical) if is_fatal("UpperFatal") => ("UpperFatal", &messages::ABOVE_UPPER_FATAL),
        (true, _, Health::Critical) => ("UpperCritical", &messages::ABOVE_UPPER_CRITICAL),
        (true, Health::Critical, _) => ("UpperCritical", &messages::BELOW_UPPER_CRITICAL),
        (true, ..) => ("UpperCaution", &messages::ABOVE_UPPER_CAUTION),
        (false, _, Health::Critical) if is_fatal("LowerFatal") => {
            ("LowerFatal", &messages::BELOW_LOWER_FATAL)
        }
        (false, _, Health::Critical) => ("LowerCritical", &messages::BELOW_LOWER_CRITICAL),
        (false, Health::Critical, _) => ("LowerCritical", &messages::ABOVE_LOWER_CRITICAL),
        (false, ..) => ("LowerCaution", &messages::BELOW_LOWER_CAUTION),
    };
    let message = match (limit(threshold), to) {
        (None, Health::Warning) => &messages::READING_WARNING,
        (None, Health::Critical) => &messages::READING_CRITICAL,
        _ => message,
    };
    let units = sensor.get("ReadingUnits").and_then(Value::as_str).unwrap_or("1");
    let arguments = [name.into(), value.to_string(), units.into()].into_iter();
    (message, arguments.chain(limit(threshold).map(|limit| limit.to_string())).collect())
}

fn resolution(kind: &EventKind) -> &'static str {
    match kind {
        EventKind::Board(event) => board::events::resolution(event),
        EventKind::StateChanged { .. } | EventKind::BridgeLost { .. } => {
            "Check its power and seating, then reset it."
        }
        EventKind::Attested { .. } => {
            "Compare its certificates and measurements with the trusted roots and reference values."
        }
        EventKind::SensorHealthChanged { .. } => "Check the cooling, the load and the power supply.",
        EventKind::LinkChanged { .. } => "Check the devices at both ends of the link.",
        EventKind::ResetRequired => "Stop its work and reset it.",
        EventKind::PowerCapNotRestored { .. } => "Set the power cap again.",
        EventKind::Replaced { .. } => "Confirm that the exchange was intended.",
        EventKind::BusOverloaded { .. } => "Raise the bus's clock, or spread the slots over more buses.",
        _ => "If it recurs, give this message to the device's vendor.",
    }
}

#[cfg(test)]
mod tests {
    use Health::{Critical, Ok, Warning};

    use super::*;

    #[test]
    fn a_crossing_names_the_threshold_on_its_own_side() {
        let limits = [("LowerCritical", 10), ("LowerCaution", 11), ("UpperCaution", 13), ("UpperFatal", 15)];
        let thresholds = Value::from_iter(limits.map(|(name, limit)| (name, json!({"Reading": limit}))));
        let sensor = json!({"ReadingUnits": "V", "Thresholds": thresholds});
        for (value, change, expected) in [
            (13.5, (Ok, Warning), "ReadingAboveUpperCautionThreshold In 13.5 V 13"),
            (16.0, (Warning, Critical), "ReadingAboveUpperFatalThreshold In 16 V 15"),
            (14.0, (Critical, Warning), "ReadingWarning In 14 V"),
            (9.0, (Ok, Critical), "ReadingBelowLowerCriticalThreshold In 9 V 10"),
            (11.1, (Critical, Warning), "ReadingAboveLowerCriticalThreshold In 11.1 V 10"),
            (12.0, (Warning, Ok), "SensorReadingNormalRange In 12 V"),
        ] {
            let (message, arguments) = crossing("In", &sensor, value, change);
            assert_eq!(
                format!("{} {}", message.id, arguments.join(" ")),
                format!("SensorEvent.1.1.{expected}")
            );
        }
    }
}
