//! Every sensor, in base units.

use sideband_model::inventory::{Absence, Quantity, Reading, SensorInfo};

use super::exposition::Exposition;
use super::health_number;
use crate::resources::{View, sensors, totals};

/// The name of each quantity's metric, and the unit that ends it.
const QUANTITIES: [(Quantity, &str, &str); 9] = [
    (Quantity::Celsius, "temperature", "_celsius"),
    (Quantity::Watts, "power", "_watts"),
    (Quantity::Joules, "energy", "_joules"),
    (Quantity::Volts, "voltage", "_volts"),
    (Quantity::Amperes, "current", "_amperes"),
    (Quantity::Hertz, "frequency", "_hertz"),
    (Quantity::Rpm, "speed", "_rpm"),
    (Quantity::Percent, "sensor", "_ratio"),
    (Quantity::Other, "sensor", "_value"),
];

struct Seen<'a> {
    slot: &'a str,
    info: &'a SensorInfo,
    reading: Reading,
}

impl Seen<'_> {
    fn labels(&self) -> [(&str, &str); 3] {
        let part = sensors::physical_context(self.info.entity_kind).unwrap_or_default();
        [("slot", self.slot), ("sensor", &self.info.id), ("part", part)]
    }

    fn in_base_unit(&self, value: f64) -> f64 {
        if self.info.quantity == Quantity::Percent { value / 100.0 } else { value }
    }
}

pub(super) fn write(view: &View, out: &mut Exposition) {
    let own = view.board.sensors.iter().map(|sensor| (&view.site.platform.system, sensor));
    let of_devices =
        view.modules().flat_map(|module| module.sensors.iter().map(|sensor| (&module.slot.name, sensor)));
    let all: Vec<_> = own
        .chain(of_devices)
        .map(|(slot, sensor)| Seen { slot, info: &sensor.info, reading: sensor.reading(view.now) })
        .collect();
    for (quantity, name, unit) in QUANTITIES {
        let of_kind = || all.iter().filter(|seen| seen.info.quantity == quantity);
        let (metric, help) = (format!("{name}{unit}"), "A sensor's reading. A stale one is absent.");
        let mut values =
            if quantity == Quantity::Joules { out.counter(&metric, help) } else { out.gauge(&metric, help) };
        for seen in of_kind() {
            values.add(&seen.labels(), seen.reading.value.ok().map(|value| seen.in_base_unit(value)));
        }
        let mut limits = out.gauge(&format!("{name}_threshold{unit}"), "A limit of the sensor.");
        for seen in of_kind() {
            let ([slot, sensor, part], thresholds) = (seen.labels(), seen.info.thresholds);
            for (level, limit) in [
                ("upper_warning", thresholds.upper_warning),
                ("upper_critical", thresholds.upper_critical),
                ("lower_warning", thresholds.lower_warning),
                ("lower_critical", thresholds.lower_critical),
            ] {
                limits.add(&[slot, sensor, part, ("level", level)], limit.map(|it| seen.in_base_unit(it)));
            }
        }
    }
    let mut health = out.gauge("sensor_health", "By its thresholds: 0 OK, 1 warning, 2 critical or failed.");
    all.iter().for_each(|seen| health.add(&seen.labels(), seen.reading.health.map(health_number)));
    let mut ages = out.gauge("reading_age_seconds", "Since the sensor's last good reading.");
    for seen in all.iter().filter(|seen| seen.reading.value != Err(Absence::Disabled)) {
        let age = seen.reading.taken.map(|taken| view.now.saturating_duration_since(taken).as_secs_f64());
        ages.add(&seen.labels(), age.map(totals::to_thousandths));
    }
}
