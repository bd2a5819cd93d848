//! The GPU's PLDM type 2 side: keeps the terminus's sensors, states and effecters in step with the load.

use std::collections::{BTreeMap, BTreeSet};

use sideband_responder::pldm::Platform;
use sideband_wire::Counted;
use sideband_wire::pldm::Number;
use sideband_wire::pldm::event::{ChangeFormat, Event, EventMode, RepositoryChange};
use sideband_wire::pldm::pdr::{Body, Entity};
use sideband_wire::pldm::sensor::NumericState;

use super::design::{self, SensorDesign};
use super::load::Load;
use super::{Product, departures, logs};
use crate::scenario::{Devices, EventDelivery};
use crate::{Fault, Random};

/// The GPU's share of the module's power.
const GPU_SHARE: f64 = 0.72;

pub(super) fn platform(
    product: Product,
    uuid: [u8; 16],
    settings: &Devices,
    sensors: &[SensorDesign],
    faults: &BTreeSet<Fault>,
) -> Platform {
    let mut platform = Platform { uuid, ..Platform::default() };
    platform.events.supported = match settings.events {
        EventDelivery::Pushed => vec![EventMode::PUSHED, EventMode::POLLED],
        EventDelivery::Polled => vec![EventMode::POLLED],
        EventDelivery::None => Vec::new(),
    };
    let records = product.records(sensors).into_iter().chain(logs::records());
    for mut record in records.filter_map(|record| departures::record(faults, record)) {
        if faults.contains(&Fault::NonsenseLimits) {
            spoil_limits(&mut record);
        }
        platform.describe(record);
    }
    if faults.contains(&Fault::MalformedPdr) {
        spoil_records(&mut platform.repository.records);
    }
    platform
}

/// Each of these has been seen in shipped firmware.
fn spoil_limits(record: &mut Body) {
    let Body::NumericSensor(sensor) = record else { return };
    match sensor.sensor_id {
        1 => (sensor.max_readable, sensor.min_readable) = (Number::S32(0), Number::S32(0)),
        2 => std::mem::swap(&mut sensor.max_readable, &mut sensor.min_readable),
        3 => sensor.max_readable = Number::S32(10_000),
        // The warning goes above the fatal threshold.
        5 => sensor.ranges[3] = Number::S32(150_000),
        _ => {}
    }
}

fn spoil_records(records: &mut [Vec<u8>]) {
    const NUMERIC_SENSOR: u8 = 2;
    let mut sensors = records.iter_mut().filter(|record| record.get(5) == Some(&NUMERIC_SENSOR));
    if let (Some(handle_zero), Some(cut), Some(padded)) = (sensors.next(), sensors.next(), sensors.next()) {
        handle_zero.splice(..4, [0; 4]);
        cut.truncate(40);
        padded.extend([0xaa; 3]);
    }
}

/// Replaces the description, and keeps the event receiver and the settings.
pub(super) fn redescribe(platform: &mut Platform, tid: u8, new: Platform) {
    (platform.repository, platform.sensors) = (new.repository, new.sensors);
    let change =
        RepositoryChange { event_data_format: ChangeFormat::EVERYTHING, changes: Counted(Vec::new()) };
    platform.events.raise(tid, Event::RepositoryChange(change));
}

/// The lower of the two caps, as a limit on the whole module.
pub(super) fn cap(platform: &Platform) -> Option<f64> {
    Some(
        platform
            .effecters
            .value(design::CARD_CAP)?
            .min(platform.effecters.value(design::GPU_CAP)? / GPU_SHARE),
    )
}

pub(super) fn measure(
    product: Product,
    platform: &mut Platform,
    tid: u8,
    sensors: &[SensorDesign],
    faults: &BTreeSet<Fault>,
    load: &Load,
    random: &mut Random,
) {
    let failed = faults.contains(&Fault::FailedSensor).then_some(design::INLET_SENSOR);
    let mut health: BTreeMap<Entity, u8> = BTreeMap::new();
    let mut events = Vec::new();
    for sensor in sensors {
        let value = (failed != Some(sensor.id)).then(|| load.read(sensor.source, random));
        events.extend(platform.sensors.set_value(sensor.id, value));
        let state = match platform.sensors.numeric_state(sensor.id) {
            Some(NumericState::NORMAL) => continue,
            Some(NumericState::UPPER_FATAL | NumericState::LOWER_FATAL) => 4,
            Some(NumericState::UPPER_CRITICAL | NumericState::LOWER_CRITICAL) => 3,
            _ => 2,
        };
        for entity in [sensor.entity, design::CARD] {
            health.entry(entity).and_modify(|worst| *worst = state.max(*worst)).or_insert(state);
        }
    }
    for (id, entity) in (design::FIRST_STATE_SENSOR..).zip(product.watched_entities()) {
        // State 1 is normal, present and up.
        events.extend(platform.sensors.set_state(id, 0, health.get(&entity).copied().unwrap_or(1)));
        let is_down = faults.contains(&Fault::LinkDown) && entity == product.weak_link();
        events.extend(platform.sensors.set_state(id, design::SECOND_MEMBER, 1 + u8::from(is_down)));
    }
    events.into_iter().for_each(|event| platform.events.raise(tid, event));
}
