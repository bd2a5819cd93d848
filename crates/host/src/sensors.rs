//! Polling the board's sensors and its fans' tachometers. Each chip has a turn of its own, so a stuck one delays no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use sideband_model::board::BoardEvent;
use sideband_model::event::EventKind;
use sideband_model::inventory::{Absence, EntityKind, Health, Quantity, Sensor, SensorInfo, Thresholds};
use sideband_model::platform::{BoardSensor, Fan, Part, SensorInput, Sku};
use tokio::time::Instant;

use crate::driver::Input;
use crate::{Shared, every};

const PERIOD: Duration = Duration::from_secs(1);
/// One read may fail. After two, a zone must know within 3 s of the fault.
pub(crate) const STALE_AFTER: Duration = Duration::from_millis(2500);
/// For a part that gets its power with the host. Rails take a moment to rise, too.
const SETTLING: Duration = Duration::from_secs(1);

struct Source {
    info: SensorInfo,
    part: Part,
    input: Input,
    channel: u32,
    scale: f64,
    hysteresis: f64,
    host_on_only: bool,
}

struct Poller<'a> {
    source: Source,
    sensor: &'a Sensor,
    health: Health,
    /// When it last answered, or got its power.
    heard: Instant,
    powered: Option<Instant>,
    is_lost: bool,
}

pub(crate) fn rotor_ids(fan: &Fan) -> Vec<String> {
    match fan.tachometers.len() {
        1 => vec![format!("{}_Speed", fan.name)],
        count => (1..=count).map(|rotor| format!("{}_Speed{rotor}", fan.name)).collect(),
    }
}

fn info(id: &str, quantity: Quantity, kind: EntityKind, thresholds: Thresholds) -> SensorInfo {
    SensorInfo {
        id: id.into(),
        name: id.into(),
        quantity,
        entity: None,
        entity_kind: Some(kind),
        min: None,
        max: None,
        thresholds,
        stale_after: STALE_AFTER,
    }
}

fn of_sensor(sensor: &BoardSensor) -> Source {
    let quantity = match sensor.input {
        SensorInput::Temperature => Quantity::Celsius,
        SensorInput::Voltage | SensorInput::Adc => Quantity::Volts,
        SensorInput::Current => Quantity::Amperes,
        SensorInput::Power => Quantity::Watts,
        SensorInput::Energy => Quantity::Joules,
    };
    let limits = sensor.thresholds;
    let thresholds = Thresholds {
        upper_warning: limits.upper_warning,
        upper_critical: limits.upper_critical,
        upper_fatal: limits.upper_fatal,
        lower_warning: limits.lower_warning,
        lower_critical: limits.lower_critical,
        lower_fatal: None,
    };
    Source {
        info: info(&sensor.name, quantity, EntityKind::Card, thresholds),
        part: sensor.part.clone(),
        input: Input::Sensor(sensor.input),
        channel: sensor.channel,
        scale: sensor.scale,
        hysteresis: sensor.hysteresis,
        host_on_only: sensor.host_on_only,
    }
}

fn sources(sku: &Sku) -> impl Iterator<Item = Source> {
    let rotors = sku.fans.iter().flat_map(|fan| {
        rotor_ids(fan).into_iter().zip(&fan.tachometers).map(|(id, channel)| Source {
            info: info(&id, Quantity::Rpm, EntityKind::Cooling, Thresholds::default()),
            part: fan.part.clone(),
            input: Input::Tachometer,
            channel: *channel,
            scale: 1.0,
            hysteresis: 0.0,
            host_on_only: fan.host_on_only,
        })
    });
    sku.sensors.iter().map(of_sensor).chain(rotors)
}

pub(crate) fn describe(shared: &Shared) {
    let sensors = sources(&shared.wiring.sku).map(|source| Sensor::new(source.info)).collect();
    shared.inventory.update_board(|board| board.sensors = sensors);
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let (sensors, now) = (shared.inventory.board().sensors.clone(), Instant::now());
    let mut chips = HashMap::<Part, Vec<Poller>>::new();
    for (source, sensor) in sources(&shared.wiring.sku).zip(sensors.iter()) {
        let poller = Poller { source, sensor, health: Health::Ok, heard: now, powered: None, is_lost: false };
        chips.entry(poller.source.part.clone()).or_default().push(poller);
    }
    join_all(chips.into_values().map(|pollers| poll_chip(&shared, pollers))).await;
}

async fn poll_chip(shared: &Shared, mut pollers: Vec<Poller<'_>>) {
    let mut ticks = every(PERIOD);
    loop {
        ticks.tick().await;
        for poller in &mut pollers {
            poller.poll(shared).await;
        }
    }
}

impl Poller<'_> {
    fn has_power(&mut self, shared: &Shared) -> bool {
        let now = Instant::now();
        let absence = match shared.inventory.board().is_host_on().filter(|_| self.source.host_on_only) {
            None => return true,
            Some(true) if now - *self.powered.get_or_insert(now) >= SETTLING => return true,
            Some(true) => Absence::NotReadYet,
            Some(false) => {
                self.powered = None;
                Absence::Disabled
            }
        };
        self.sensor.record_absence(absence);
        self.heard = now;
        false
    }

    async fn poll(&mut self, shared: &Shared) {
        if !self.has_power(shared) {
            return;
        }
        let (part, Source { input, channel, scale, .. }) = (self.source.part.clone(), &self.source);
        let (input, channel, scale) = (*input, *channel, *scale);
        let read = shared.wiring.read(move |it| it.drivers.circuits.read_input(&part, input, channel)).await;
        // A rail that falls with the host is no fault, and the inventory may not know of that yet.
        let value = read.map(|value| (value * scale * 1e3).round() / 1e3);
        let is_alarming = value.as_ref().is_ok_and(|it| self.source.info.thresholds.judge(*it) > self.health);
        if is_alarming && self.source.host_on_only && !crate::power::is_still_on(shared).await {
            return;
        }
        // A rotor's silence is reported as its fan's failure.
        let report = |event| (input != Input::Tachometer).then(|| shared.raise(&self.sensor.info.id, event));
        match value {
            Ok(value) => {
                self.heard = Instant::now();
                if std::mem::take(&mut self.is_lost) {
                    report(BoardEvent::SensorBack);
                }
                self.record(shared, value);
            }
            Err(error) if !self.is_lost && self.heard.elapsed() + PERIOD > STALE_AFTER => {
                self.is_lost = true;
                self.sensor.record_absence(Absence::Stale);
                report(BoardEvent::SensorLost(error.to_string()));
            }
            Err(_) if self.is_lost => self.sensor.record_absence(Absence::Stale),
            Err(_) => {}
        }
    }

    fn record(&mut self, shared: &Shared, value: f64) {
        let (from, Source { info, hysteresis, .. }) = (self.health, &self.source);
        let to = judge(&info.thresholds, *hysteresis, from, value);
        self.sensor.record(value, self.heard);
        self.sensor.hold_health(to);
        self.health = to;
        if to != from {
            let change = EventKind::SensorHealthChanged { sensor: info.id.clone(), value, from, to };
            shared.inventory.events().raise(&shared.platform.system, change);
        }
    }
}

/// A threshold trips at its value, and clears once the reading is back by more than `hysteresis`.
fn judge(thresholds: &Thresholds, hysteresis: f64, before: Health, value: f64) -> Health {
    let nearby = thresholds.judge(value + hysteresis).max(thresholds.judge(value - hysteresis));
    thresholds.judge(value).max(before.min(nearby))
}

#[cfg(test)]
mod tests {
    use Health::{Critical, Ok, Warning};

    use super::*;

    #[test]
    fn a_threshold_clears_only_past_its_hysteresis() {
        let limits = Thresholds {
            upper_warning: Some(40.0),
            upper_critical: Some(45.0),
            lower_critical: Some(5.0),
            ..Thresholds::default()
        };
        let mut health = Ok;
        let steps = [(39.9, Ok), (40.0, Warning), (38.5, Warning), (45.0, Critical), (43.5, Critical)];
        let back = [(42.5, Warning), (37.9, Ok), (39.0, Ok), (5.0, Critical), (6.9, Critical), (7.1, Ok)];
        for (value, expected) in steps.into_iter().chain(back) {
            health = judge(&limits, 2.0, health, value);
            assert_eq!(health, expected, "at {value}");
        }
    }
}
