//! PLDM-2, PLDM-4 and PLDM-5: numeric and state sensors (DSP0248 1.2, clauses 18 and 20).

use std::time::Duration;

use sideband_wire::pldm::pdr::{Body, Entity, NumericSensor, Scale, StateSensor};
use tokio::time::{Instant, sleep_until};

use super::entities::Tree;
use super::repository::{Record, Repository};
use super::{
    ACCELERATOR, CARD, CELSIUS, CONTROLLER, FAHRENHEIT, KELVINS, LINK, PCIE, REGULATOR, WATTS, Without,
    accelerator_records, describe, records,
};
use crate::Verdict::{Fail, Pass, Warn};
use crate::device::RULE_TIME;
use crate::device::line::Line;
use crate::device::reply::{INVALID_LENGTH, Reply};
use crate::device::subject::Device;
use crate::tally::{Tally, millis, timing};
use crate::{Check, Findings, Profile};

const GET_READING: [u8; 2] = [2, 0x11];
const GET_STATES: [u8; 2] = [2, 0x21];
const INVALID_SENSOR: u8 = 0x80;
const ENABLED: u8 = 0;
const HEALTH: u16 = 1;
const PERIOD: Duration = Duration::from_secs(1);
const TEMPERATURES: [u8; 3] = [CELSIUS, FAHRENHEIT, KELVINS];

struct Sensor<'a> {
    id: u16,
    entity: Entity,
    /// `None` for a state sensor.
    unit: Option<u8>,
    record: &'a Record,
}

impl Sensor<'_> {
    fn is_thermal_or_power(&self) -> bool {
        self.unit.is_some_and(|unit| unit == WATTS || TEMPERATURES.contains(&unit))
    }

    async fn read(&self, line: &Line) -> Reply {
        let ([low, high], id) = (self.id.to_le_bytes(), self.id);
        match self.unit {
            Some(_) => {
                line.pldm(&format!("GetSensorReading for sensor {id}"), GET_READING, &[low, high, 0]).await
            }
            None => {
                line.pldm(&format!("GetStateSensorReadings for sensor {id}"), GET_STATES, &[low, high, 0, 0])
                    .await
            }
        }
    }
}

fn sensors(repository: &Repository) -> Vec<Sensor<'_>> {
    let all = repository.records.iter().filter_map(|record| {
        let (id, entity, unit) = match &record.body {
            Body::NumericSensor(pdr) => (pdr.sensor_id, pdr.entity, Some(pdr.units.base_unit.0)),
            Body::CompactSensor(pdr) => (pdr.sensor_id, pdr.entity, Some(pdr.base_unit.0)),
            Body::StateSensor(pdr) => (pdr.sensor_id, pdr.entity, None),
            _ => return None,
        };
        Some(Sensor { id, entity, unit, record })
    });
    all.collect()
}

/// The sweeps of one group of sensors.
#[derive(Default)]
struct Sweeps {
    times: Vec<Option<Duration>>,
    answered: Tally,
    at_once: Tally,
    /// Whether any sensor was enabled, and so gave a reading.
    has_reading: bool,
}

impl Sweeps {
    async fn read(&mut self, line: &Line, sensors: &[Sensor<'_>], began: Instant) {
        for sensor in sensors {
            let reply = sensor.read(line).await;
            let failure = reply.body().is_none().then(|| format!("sensor {}: {}", sensor.id, reply.got()));
            self.answered.note(failure, &[&reply.exchange]);
            self.has_reading |= matches!(reply.body(), Some([_, ENABLED, _, ..]));
            self.at_once.note(
                (reply.attempts > 1).then(|| format!("sensor {} needed a retry", sensor.id)),
                &[&reply.exchange],
            );
        }
        self.times.push(Some(began.elapsed()));
    }

    fn checks(self, name: &str, count: usize, findings: &mut Findings) -> Vec<Check> {
        if let Some(slowest) = self.times.iter().flatten().max() {
            findings.measure(
                format!("Sweep of {name}, slowest"),
                millis(*slowest),
                "ms",
                Some(millis(PERIOD)),
            );
        }
        let checks = [
            Some(timing(format!("Sweeps of {name} ({count})"), &self.times, PERIOD)),
            self.answered.check(format!("Readings of {name}"), "an answer to each"),
            self.at_once.check(format!("Retries for {name}"), "each answered at once").map(Check::advisory),
        ];
        checks.into_iter().flatten().collect()
    }
}

pub(in crate::device) async fn rate(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = records(device, findings, Without::Skip).await else { return };
    let (fast, others): (Vec<_>, Vec<_>) =
        sensors(repository).into_iter().partition(Sensor::is_thermal_or_power);
    if fast.is_empty() && others.is_empty() {
        return findings.skip("it has no sensors");
    }
    let line = &device.line;
    line.allow(RULE_TIME + PERIOD * device.options.sweeps);
    let (mut of_fast, mut of_all, mut next) = (Sweeps::default(), Sweeps::default(), Instant::now());
    for _ in 0..device.options.sweeps {
        sleep_until(next).await;
        let began = Instant::now();
        next = began + PERIOD;
        of_fast.read(line, &fast, began).await;
        of_all.read(line, &others, began).await;
        if device.options.is_interrupted() || line.overran() {
            findings.skip("the sweeps were cut short");
            break;
        }
    }
    let has_reading = if fast.is_empty() { of_all.has_reading } else { of_fast.has_reading };
    if !has_reading {
        findings.skip("no thermal or power sensor gave a reading, and the checker enables none");
    }
    let checks = of_fast.checks("thermal and power sensors", fast.len(), findings);
    findings.checks.extend(checks);
    // The reviewers leave the other sensors whatever time remains.
    for check in of_all.checks("all sensors", fast.len() + others.len(), findings) {
        let as_written = check.verdict(Profile::Draft);
        findings.add(check.under(Profile::Reviewed, if as_written == Fail { Warn } else { as_written }));
    }
    let mut fresh = Tally::default();
    for Sensor { id, record, .. } in &fast {
        if let Body::NumericSensor(NumericSensor { update_interval, .. }) = &record.body {
            let stale =
                (*update_interval > 1.0).then(|| format!("sensor {id} is updated every {update_interval} s"));
            fresh.note(stale, &[&record.bytes]);
        }
    }
    findings.checks.extend(fresh.check("Update intervals", "at most 1 s").map(Check::advisory));
}

/// A value of DSP0248's data size `size`, which must take all of `bytes`.
pub(super) fn number(size: u8, bytes: &[u8]) -> Option<f64> {
    let (width, signed) = (1usize << (size / 2).min(4), size % 2 == 1);
    let last = bytes.last().filter(|_| size < 8 && bytes.len() == width)?;
    let start = if signed && *last >= 0x80 { -1 } else { 0 };
    Some(bytes.iter().rev().fold(start, |value: i128, byte| value << 8 | i128::from(*byte)) as f64)
}

/// What is wrong with a record's own limits.
fn contradiction(record: &Record) -> Option<&'static str> {
    let (thresholds, range) = match &record.body {
        Body::NumericSensor(pdr) => {
            let scale = Scale::new(pdr.units, pdr.conversion);
            if pdr.min_readable.to_f64() >= pdr.max_readable.to_f64() || scale.resolution == 0.0 {
                return Some("has no readable range");
            }
            (pdr.thresholds(), Some(scale))
        }
        Body::CompactSensor(pdr) => (pdr.thresholds(), None),
        _ => return None,
    };
    let [warning, critical, fatal, low_warning, low_critical, low_fatal] = thresholds;
    let rising = [low_fatal, low_critical, low_warning, warning, critical, fatal].into_iter().flatten();
    let is_finite = range.is_none_or(|scale| scale.resolution.is_finite() && scale.offset.is_finite());
    [(!rising.is_sorted(), "has thresholds out of order"), (!is_finite, "has a scale that is no number")]
        .into_iter()
        .find_map(|(is_so, fault)| is_so.then_some(fault))
}

fn misreading(record: &Record, reply: &Reply) -> Option<String> {
    let Some([size, operation, _, _, _, _, value @ ..]) = reply.body() else { return Some(reply.got()) };
    let Some(raw) = number(*size, value) else {
        return Some(format!("{} bytes for data size {size}", value.len()));
    };
    let Body::NumericSensor(pdr) = &record.body else { return None };
    let (least, most) = (pdr.min_readable.to_f64(), pdr.max_readable.to_f64());
    if value.len() != pdr.conversion.data_size.bytes() {
        return Some("another data size than its PDR's".to_owned());
    }
    (*operation == ENABLED && !(least..=most).contains(&raw))
        .then(|| format!("{raw}, outside its {least} to {most}"))
}

async fn refusals(
    line: &Line,
    repository: &Repository,
    (name, command): (&str, [u8; 2]),
    tail: &[u8],
    findings: &mut Findings,
) {
    let request = [&repository.unused_id().to_le_bytes()[..], tail].concat();
    findings.add(
        line.pldm(&format!("{name} for no sensor"), command, &request).await.is_refused(&[INVALID_SENSOR]),
    );
    findings.add(line.pldm(&format!("{name} cut short"), command, &[1]).await.is_refused(&[INVALID_LENGTH]));
}

pub(in crate::device) async fn numeric(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = accelerator_records(device, findings, Without::Skip).await else { return };
    let mut numeric = sensors(repository);
    numeric.retain(|sensor| sensor.unit.is_some());
    findings.add(Check::new("Numeric sensors", !numeric.is_empty(), "some", numeric.len().to_string()));
    let (mut limits, mut readings, mut enabled) = (Tally::default(), Tally::default(), Tally::default());
    for sensor @ Sensor { id, record, .. } in &numeric {
        limits.note(contradiction(record).map(|fault| format!("sensor {id} {fault}")), &[&record.bytes]);
        let reply = sensor.read(&device.line).await;
        readings.note(
            misreading(record, &reply).map(|fault| format!("sensor {id}: {fault}")),
            &[&record.bytes, &reply.exchange],
        );
        if let Some([_, state, ..]) = reply.body() {
            enabled.note(
                (*state != ENABLED).then(|| format!("sensor {id} is in state {state}")),
                &[&reply.exchange],
            );
        }
    }
    findings.checks.extend(limits.check("Limits", "a range, and thresholds in order"));
    findings.checks.extend(readings.check("Readings", "each of its PDR's size, and within its range"));
    findings.checks.extend(enabled.check("Operational states", "each enabled").map(Check::advisory));
    findings.checks.extend(presence(repository, &numeric));
    refusals(&device.line, repository, ("GetSensorReading", GET_READING), &[0], findings).await;
}

/// Table 6 asks for these only if the hardware has them, which cannot be seen. So a missing one is a warning.
fn presence(repository: &Repository, numeric: &[Sensor<'_>]) -> Vec<Check> {
    let tree = Tree::of(repository);
    let has = |entity: Entity, units: &[u8]| {
        numeric
            .iter()
            .any(|sensor| sensor.entity == entity && sensor.unit.is_some_and(|unit| units.contains(&unit)))
    };
    let has_regulator = |entity: Entity| {
        let mut regulators = numeric.iter().filter(|sensor| sensor.entity.entity_type.0 == REGULATOR);
        regulators.any(|sensor| tree.ancestors(sensor.entity).next() == Some(entity))
    };
    let check = |name: &str, entity_types: &[u16], has: &dyn Fn(Entity) -> bool| {
        let mut tally = Tally::default();
        for entity in entity_types.iter().flat_map(|entity_type| repository.entities(*entity_type)) {
            tally.note((!has(entity)).then(|| format!("none on {}", describe(entity))), &[]);
        }
        let expected = format!("one on each entity of the types {entity_types:?}, if the hardware has it");
        tally.check(name, expected).map(Check::advisory)
    };
    let checks = [
        check("Temperature sensors", &[CARD, ACCELERATOR, LINK], &|entity| has(entity, &TEMPERATURES)),
        check("Power sensors", &[CARD, ACCELERATOR], &|entity| has(entity, &[WATTS])),
        check("Regulator sensors", &[CARD, ACCELERATOR], &has_regulator),
    ];
    checks.into_iter().flatten().collect()
}

fn misstatement(pdr: &StateSensor, reply: &Reply) -> Option<String> {
    let Some([count, fields @ ..]) = reply.body() else { return Some(reply.got()) };
    let members = &pdr.members.0;
    if usize::from(*count) != members.len() || fields.len() != 4 * members.len() {
        return Some(format!(
            "{count} states in {} bytes, where its PDR has {}",
            fields.len(),
            members.len()
        ));
    }
    // State 0 is "unknown" in every set.
    fields.as_chunks::<4>().0.iter().zip(members).find_map(|(&[operation, state, ..], possible)| {
        (operation == ENABLED && state != 0 && !possible.allows(state))
            .then(|| format!("state {state}, which its PDR does not list"))
    })
}

pub(in crate::device) async fn health(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = accelerator_records(device, findings, Without::Skip).await else { return };
    let (mut states, mut healths) = (Tally::default(), Vec::new());
    for sensor in sensors(repository) {
        let Body::StateSensor(pdr) = &sensor.record.body else { continue };
        let reply = sensor.read(&device.line).await;
        let fault = misstatement(pdr, &reply).map(|fault| format!("sensor {}: {fault}", sensor.id));
        states.note(fault, &[&sensor.record.bytes, &reply.exchange]);
        if pdr.members.0.iter().any(|member| member.set.0 == HEALTH) {
            healths.push((sensor.entity, pdr.members.0.len(), &sensor.record.bytes));
        }
    }
    let (name, expected) = ("State sensors", "each with its PDR's members and states");
    findings.add(states.check(name, expected).unwrap_or_else(|| Check::new(name, false, "some", "none")));
    let mut watched = Tally::default();
    for entity in
        [CARD, CONTROLLER, ACCELERATOR, LINK, PCIE].into_iter().flat_map(|kind| repository.entities(kind))
    {
        let has_one = healths.iter().any(|(on, ..)| *on == entity);
        watched.note((!has_one).then(|| format!("none on {}", describe(entity))), &[]);
    }
    findings.checks.extend(
        watched.check("Health sensors", "state set 1 on the card, controller, accelerators, links and PCIe"),
    );
    let on_card = healths.iter().filter(|(entity, ..)| entity.entity_type.0 == CARD);
    if let Some((_, members, bytes)) = on_card.max_by_key(|(_, members, _)| *members) {
        let got = if *members > 1 { format!("one of {members} members") } else { "a simple one".to_owned() };
        let check = Check::new("The card's health", *members > 1, "a composite sensor", got);
        findings.add(check.unmet_is(Pass, Fail).with([(*bytes).clone()]));
    }
    refusals(&device.line, repository, ("GetStateSensorReadings", GET_STATES), &[0, 0], findings).await;
}
