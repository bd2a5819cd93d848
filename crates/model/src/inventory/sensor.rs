//! A numeric sensor and its latest sample.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{EntityKind, Health};

#[derive(Debug)]
pub struct Sensor {
    pub info: SensorInfo,
    sample: Mutex<Sample>,
}

/// What discovery learned. Values are in the unit of `quantity`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SensorInfo {
    /// Unique in its module and stable across restarts. ASCII letters, digits, `_` and `-`.
    pub id: String,
    /// As the device gave it.
    pub name: String,
    pub quantity: Quantity,
    /// Index of the entity that it describes, in the module's `entities`.
    pub entity: Option<usize>,
    pub entity_kind: Option<EntityKind>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    pub thresholds: Thresholds,
    /// A reading older than this is no longer served.
    pub stale_after: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Quantity {
    Celsius,
    Watts,
    Joules,
    Volts,
    Amperes,
    Hertz,
    Rpm,
    Percent,
    /// A count, or a unit that has no name here.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Default, Serialize, Deserialize)]
pub struct Thresholds {
    pub upper_warning: Option<f64>,
    pub upper_critical: Option<f64>,
    pub upper_fatal: Option<f64>,
    pub lower_warning: Option<f64>,
    pub lower_critical: Option<f64>,
    pub lower_fatal: Option<f64>,
}

/// Why a sensor has no value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    NotReadYet,
    /// The last reading is too old, or the device has stopped answering.
    Stale,
    /// The device says that the sensor is switched off.
    Disabled,
    /// The device says that it has no reading now.
    Unavailable,
    /// The device says that the sensor has failed.
    Failed,
}

/// A sensor as seen at one moment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    /// Always finite.
    pub value: Result<f64, Absence>,
    /// The last successful read, also when its value is no longer served.
    pub taken: Option<Instant>,
    pub health: Option<Health>,
    /// The time between its last two successful reads.
    pub interval: Option<Duration>,
}

#[derive(Debug, Clone, Copy)]
struct Sample {
    value: Result<f64, Absence>,
    taken: Option<Instant>,
    interval: Option<Duration>,
    /// The value counts as no better than this.
    held: Health,
}

impl Clone for Sensor {
    fn clone(&self) -> Self {
        Self { info: self.info.clone(), sample: Mutex::new(*self.sample()) }
    }
}

impl Sensor {
    pub fn new(info: SensorInfo) -> Self {
        Self {
            info,
            sample: Mutex::new(Sample {
                value: Err(Absence::NotReadYet),
                taken: None,
                interval: None,
                held: Health::Ok,
            }),
        }
    }

    pub fn record(&self, value: f64, taken: Instant) {
        if value.is_finite() {
            let mut sample = self.sample();
            let interval = sample.taken.map(|earlier| taken.saturating_duration_since(earlier));
            *sample = Sample { value: Ok(value), taken: Some(taken), interval, ..*sample };
        } else {
            self.record_absence(Absence::Unavailable);
        }
    }

    /// For hysteresis: a threshold that has tripped and has not yet cleared.
    pub fn hold_health(&self, health: Health) {
        self.sample().held = health;
    }

    pub fn record_absence(&self, why: Absence) {
        self.sample().value = Err(why);
    }

    /// Staleness comes from age alone, so a stuck poller cannot leave an old value looking fresh.
    pub fn reading(&self, now: Instant) -> Reading {
        let Sample { value, taken, interval, held } = *self.sample();
        let too_old = taken.is_some_and(|taken| now.saturating_duration_since(taken) > self.info.stale_after);
        let value = value.and_then(|value| if too_old { Err(Absence::Stale) } else { Ok(value) });
        let health = match value {
            Ok(value) => Some(self.info.thresholds.judge(value).max(held)),
            Err(Absence::Failed) => Some(Health::Critical),
            Err(_) => None,
        };
        Reading { value, taken, health, interval }
    }

    fn sample(&self) -> MutexGuard<'_, Sample> {
        self.sample.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Thresholds {
    pub fn judge(&self, value: f64) -> Health {
        let outside = |lower: Option<f64>, upper: Option<f64>| {
            lower.is_some_and(|limit| value <= limit) || upper.is_some_and(|limit| value >= limit)
        };
        if outside(self.lower_fatal, self.upper_fatal) || outside(self.lower_critical, self.upper_critical) {
            Health::Critical
        } else if outside(self.lower_warning, self.upper_warning) {
            Health::Warning
        } else {
            Health::Ok
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn temperature() -> Sensor {
        Sensor::new(SensorInfo {
            id: "Temp".into(),
            name: "Temp".into(),
            quantity: Quantity::Celsius,
            entity: None,
            entity_kind: None,
            min: None,
            max: None,
            thresholds: Thresholds {
                upper_warning: Some(85.0),
                upper_critical: Some(95.0),
                ..Default::default()
            },
            stale_after: Duration::from_secs(3),
        })
    }

    #[test]
    fn an_old_reading_loses_its_value_and_health_but_keeps_its_time() {
        let (sensor, taken) = (temperature(), Instant::now());
        sensor.record(90.0, taken);
        let fresh =
            Reading { value: Ok(90.0), taken: Some(taken), health: Some(Health::Warning), interval: None };
        assert_eq!(sensor.reading(taken + Duration::from_secs(3)), fresh);
        let stale = Reading { value: Err(Absence::Stale), taken: Some(taken), health: None, interval: None };
        assert_eq!(sensor.reading(taken + Duration::from_millis(3001)), stale);
    }

    #[test]
    fn a_value_that_is_no_number_is_not_served() {
        let (sensor, now) = (temperature(), Instant::now());
        sensor.record(f64::NAN, now);
        assert_eq!(sensor.reading(now).value, Err(Absence::Unavailable));
    }
}
