//! Which of a module's sensors, caps and states speak for one of its parts.

use std::ops::RangeInclusive;

use tokio::time::Instant;

use super::{EntityKind, Health, Module, PowerCap, Quantity, Sensor, StateValue};

/// What a link's state sensors say.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct LinkReport {
    pub is_up: Option<bool>,
    pub health: Option<Health>,
}

impl Module {
    pub fn kind_of(&self, entity: Option<usize>) -> Option<EntityKind> {
        Some(self.entities.get(entity?)?.kind)
    }

    pub fn sensors_on(&self, part: EntityKind, quantity: Quantity) -> impl Iterator<Item = &Sensor> {
        let is_it =
            move |sensor: &&Sensor| (sensor.info.entity_kind, sensor.info.quantity) == (Some(part), quantity);
        self.sensors.iter().filter(is_it)
    }

    /// A card has both a power and a total power, and only their names tell them apart.
    pub fn total(&self, part: EntityKind, quantity: Quantity) -> Option<&Sensor> {
        let is_total = |sensor: &Sensor| sensor.info.name.to_ascii_lowercase().contains("total");
        self.sensors_on(part, quantity).min_by_key(|sensor| !is_total(sensor))
    }

    /// The first, if none of them has a reading.
    pub fn hottest(&self, part: EntityKind, now: Instant) -> Option<&Sensor> {
        let heat = |sensor: &Sensor| sensor.reading(now).value.unwrap_or(f64::NEG_INFINITY);
        self.sensors_on(part, Quantity::Celsius).min_by(|one, other| heat(other).total_cmp(&heat(one)))
    }

    pub fn cap_on(&self, part: EntityKind) -> Option<&PowerCap> {
        self.power_caps.iter().find(|cap| self.kind_of(cap.entity) == Some(part))
    }

    /// Indices into `entities`, in the order of the device's own numbers.
    pub fn parts(&self, kind: EntityKind) -> Vec<usize> {
        let mut found: Vec<_> = self.entities.iter().zip(0..).filter(|(it, _)| it.kind == kind).collect();
        found.sort_by_key(|(entity, _)| entity.instance);
        found.into_iter().map(|(_, index)| index).collect()
    }

    /// `port` counts the parts of that kind from 0.
    pub fn link(&self, kind: EntityKind, port: u8) -> LinkReport {
        let mut report = LinkReport::default();
        let Some(entity) = self.parts(kind).get(usize::from(port)).copied() else { return report };
        for state in self.states.iter().filter(|state| state.entity == Some(entity)) {
            match state.value {
                Some(StateValue::LinkUp(is_up)) => report.is_up = Some(is_up),
                Some(StateValue::Health(health)) => report.health = report.health.max(Some(health)),
                _ => {}
            }
        }
        report
    }
}

impl PowerCap {
    /// Its share of a limit on several devices, whose ranges add up to `total`. Each gets the same part of its range,
    /// in whole watts, rounded down to stay under the limit.
    pub fn share_of(&self, watts: f64, total: RangeInclusive<f64>) -> f64 {
        if total == (self.min..=self.max) {
            return watts;
        }
        let exact =
            self.min + (self.max - self.min) * (watts - total.start()) / (total.end() - total.start());
        // `max` turns the NaN of an empty range into the minimum.
        ((exact * 1e3).round() / 1e3).floor().max(self.min).min(self.max)
    }
}
