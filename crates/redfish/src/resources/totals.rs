//! The baseboard's figures for all its accelerators together. They are worked out for each request.

use std::time::Duration;

use sideband_model::inventory::{
    Absence, EntityKind, Module, ModuleState, Quantity, Sensor, SensorInfo, Thresholds,
};

use super::View;

pub(super) fn fitted<'a>(view: &'a View) -> impl Iterator<Item = &'a Module> {
    view.accelerators().filter(|module| !matches!(module.state, ModuleState::Absent | ModuleState::Gone))
}

pub(super) fn power(view: &View) -> Sensor {
    let parts = fitted(view).map(|module| module.total(EntityKind::Card, Quantity::Watts));
    combined(view, "Accelerator_Total_Power", Quantity::Watts, parts, |sum, watts| sum + watts)
}

pub(super) fn temperature(view: &View) -> Sensor {
    let parts = fitted(view).map(|module| module.hottest(EntityKind::Accelerator, view.now));
    combined(view, "Accelerator_Max_Temp", Quantity::Celsius, parts, f64::max)
}

/// It is as old as its oldest part, and has no value unless every part has: a part left out would make it too low.
fn combined<'a>(
    view: &View,
    id: &str,
    quantity: Quantity,
    parts: impl Iterator<Item = Option<&'a Sensor>>,
    combine: fn(f64, f64) -> f64,
) -> Sensor {
    let sensor = Sensor::new(SensorInfo {
        id: id.into(),
        name: id.into(),
        quantity,
        entity: None,
        entity_kind: Some(EntityKind::Accelerator),
        min: None,
        max: None,
        thresholds: Thresholds::default(),
        stale_after: Duration::MAX,
    });
    let sample = |part: Option<&Sensor>| {
        let reading = part?.reading(view.now);
        Some((reading.value.ok()?, reading.taken?))
    };
    let samples: Option<Vec<_>> = parts.map(sample).collect();
    match samples.into_iter().flatten().reduce(|all, one| (combine(all.0, one.0), all.1.min(one.1))) {
        Some((value, taken)) => sensor.record(to_thousandths(value), taken),
        None => sensor.record_absence(Absence::Unavailable),
    }
    sensor
}

/// Drops the stray digits that a sum of decimals grows.
pub(super) fn to_thousandths(value: f64) -> f64 {
    (value * 1e3).round() / 1e3
}
