//! A sensor's interfaces. They are made for each request, so a stale reading never looks fresh.

use std::sync::Arc;

use sideband_model::inventory::{Absence, Health, Quantity, Sensor, Thresholds};
use tokio::time::Instant;

use super::interface::{Interface, Value, openbmc};

pub(super) struct Level {
    pub(super) interface: &'static str,
    /// Each of these is the high side's, and then the low side's.
    limits: [&'static str; 2],
    alarms: [&'static str; 2],
    pub(super) asserted: [&'static str; 2],
    pub(super) deasserted: [&'static str; 2],
    /// While hysteresis holds the sensor at this health, a raised alarm stays raised.
    held_by: Option<Health>,
}

macro_rules! level {
    ($name:literal, $held_by:expr) => {
        Level {
            interface: openbmc!("Sensor.Threshold.", $name),
            limits: [concat!($name, "High"), concat!($name, "Low")],
            alarms: [concat!($name, "AlarmHigh"), concat!($name, "AlarmLow")],
            asserted: [concat!($name, "HighAlarmAsserted"), concat!($name, "LowAlarmAsserted")],
            deasserted: [concat!($name, "HighAlarmDeasserted"), concat!($name, "LowAlarmDeasserted")],
            held_by: $held_by,
        }
    };
}

/// bmcweb shows `HardShutdown` as Redfish's fatal threshold.
pub(super) const LEVELS: [Level; 3] = [
    level!("Warning", Some(Health::Warning)),
    level!("Critical", Some(Health::Critical)),
    level!("HardShutdown", None),
];

impl Level {
    pub(super) fn is_alarm(property: &str) -> bool {
        LEVELS.iter().any(|level| level.alarms.contains(&property))
    }
}

/// Its folder under `/xyz/openbmc_project/sensors`, and its unit. OpenBMC has neither for a bare count.
pub(super) fn folder_and_unit(quantity: Quantity) -> Option<(&'static str, &'static str)> {
    Some(match quantity {
        Quantity::Celsius => ("temperature", openbmc!("Sensor.Value.Unit.DegreesC")),
        Quantity::Watts => ("power", openbmc!("Sensor.Value.Unit.Watts")),
        Quantity::Joules => ("energy", openbmc!("Sensor.Value.Unit.Joules")),
        Quantity::Volts => ("voltage", openbmc!("Sensor.Value.Unit.Volts")),
        Quantity::Amperes => ("current", openbmc!("Sensor.Value.Unit.Amperes")),
        Quantity::Hertz => ("frequency", openbmc!("Sensor.Value.Unit.Hertz")),
        Quantity::Rpm => ("fan_tach", openbmc!("Sensor.Value.Unit.RPMS")),
        Quantity::Percent => ("utilization", openbmc!("Sensor.Value.Unit.Percent")),
        Quantity::Other => return None,
    })
}

/// All of a sensor that changes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct State {
    pub(super) value: Option<f64>,
    pub(super) status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Status {
    is_available: bool,
    is_functional: bool,
    /// By level, and then high and low.
    alarms: [[bool; 2]; 3],
}

pub(super) struct Published {
    sensors: Arc<[Sensor]>,
    index: usize,
    unit: &'static str,
    /// Its silence is then no fault.
    is_powered_off: bool,
    /// As the last signals gave it.
    pub(super) told: State,
}

impl Published {
    pub(super) fn new(
        sensors: &Arc<[Sensor]>,
        index: usize,
        unit: &'static str,
        is_powered_off: bool,
    ) -> Self {
        let status = Status { is_available: false, is_functional: true, alarms: Default::default() };
        Self { sensors: sensors.clone(), index, unit, is_powered_off, told: State { value: None, status } }
    }

    pub(super) fn is_same_sensor(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sensors, &other.sensors) && self.index == other.index
    }

    pub(super) fn state(&self, now: Instant) -> State {
        let Some(sensor) = self.sensors.get(self.index) else { return self.told };
        let reading = sensor.reading(now);
        let is_broken =
            matches!(reading.value, Err(Absence::Failed | Absence::Stale)) && !self.is_powered_off;
        let mut alarms = self.told.status.alarms;
        match reading.value {
            Ok(value) => {
                let levels = LEVELS.iter().zip(limits(&sensor.info.thresholds));
                for ([high, low], (level, [upper, lower])) in alarms.iter_mut().zip(levels) {
                    let is_held = level.held_by.is_some() && reading.health >= level.held_by;
                    let (is_above, is_below) =
                        (upper.is_some_and(|it| value >= it), lower.is_some_and(|it| value <= it));
                    *high = is_above || (*high && is_held && !is_below);
                    *low = is_below || (*low && is_held && !is_above);
                }
            }
            // A hot device that falls silent has not cooled.
            Err(_) if is_broken => {}
            Err(_) => alarms = Default::default(),
        }
        let is_available = matches!(reading.value, Ok(_) | Err(Absence::Failed));
        State {
            value: reading.value.ok(),
            status: Status { is_available, is_functional: !is_broken, alarms },
        }
    }

    pub(super) fn interfaces(&self, State { value, status }: State) -> Vec<Interface> {
        let Some(Sensor { info, .. }) = self.sensors.get(self.index) else { return Vec::new() };
        let or_nan = |value: Option<f64>| Value::double(value.unwrap_or(f64::NAN));
        let reading = [
            ("Value", or_nan(value)),
            ("MaxValue", Value::double(info.max.unwrap_or(f64::INFINITY))),
            ("MinValue", Value::double(info.min.unwrap_or(f64::NEG_INFINITY))),
            ("Unit", Value::word(self.unit)),
        ];
        let mut interfaces = vec![
            Interface::new(openbmc!("Sensor.Value"), reading),
            Interface::new(
                openbmc!("State.Decorator.Availability"),
                [("Available", Value::Bool(status.is_available))],
            ),
            operational_status(status.is_functional),
        ];
        for ((level, limits), alarms) in LEVELS.iter().zip(limits(&info.thresholds)).zip(status.alarms) {
            if limits != [None, None] {
                let limits = level.limits.into_iter().zip(limits.map(or_nan));
                let alarms = level.alarms.into_iter().zip(alarms.map(Value::Bool));
                interfaces.push(Interface::new(level.interface, Vec::from_iter(limits.chain(alarms))));
            }
        }
        interfaces
    }
}

impl Status {
    /// The interface and member of the signal for each alarm that was raised or cleared since `before`.
    pub(super) fn crossings(self, before: Self) -> impl Iterator<Item = (&'static str, &'static str)> {
        LEVELS.iter().zip(self.alarms.into_iter().zip(before.alarms)).flat_map(|(level, (now, before))| {
            let sides = now.into_iter().zip(before).zip(level.asserted.into_iter().zip(level.deasserted));
            sides.filter(|((now, before), _)| now != before).map(|((is_raised, _), (raised, cleared))| {
                (level.interface, if is_raised { raised } else { cleared })
            })
        })
    }
}

pub(super) fn operational_status(is_functional: bool) -> Interface {
    Interface::new(
        openbmc!("State.Decorator.OperationalStatus"),
        [("Functional", Value::Bool(is_functional))],
    )
}

fn limits(all: &Thresholds) -> [[Option<f64>; 2]; 3] {
    [
        [all.upper_warning, all.lower_warning],
        [all.upper_critical, all.lower_critical],
        [all.upper_fatal, all.lower_fatal],
    ]
}
