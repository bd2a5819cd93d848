//! Sensors: their latest values, their states against their thresholds, and the events that follow.

use std::collections::BTreeMap;

use sideband_wire::Counted;
use sideband_wire::command::CompletionCode as Code;
use sideband_wire::pldm::event::{Event, NumericChange, OperationChange, SensorChange, StateChange};
use sideband_wire::pldm::pdr::{Body, Scale};
use sideband_wire::pldm::sensor::*;
use sideband_wire::pldm::{DataSize, Number};

use crate::{Call, Served};

const INVALID_ID: Code = Code(0x80);
const INVALID_OPERATION: Code = Code(0x81);

#[derive(Debug, Default)]
pub struct Sensors {
    numeric: BTreeMap<u16, Numeric>,
    states: BTreeMap<u16, Vec<Member>>,
}

#[derive(Debug)]
struct Numeric {
    scale: Scale,
    /// Upper warning, critical and fatal, then the lower ones.
    thresholds: [Option<f64>; 6],
    reading: SensorReading,
}

#[derive(Debug, Clone)]
struct Member {
    reading: StateReading,
    events: EventEnable,
}

impl Sensors {
    pub(super) fn describe(&mut self, body: &Body) {
        let (id, scale, size, thresholds) = match body {
            Body::NumericSensor(pdr) => (
                pdr.sensor_id,
                Scale::new(pdr.units, pdr.conversion),
                pdr.conversion.data_size,
                pdr.thresholds(),
            ),
            Body::CompactSensor(pdr) => {
                (pdr.sensor_id, Scale::power_of_ten(pdr.unit_modifier), DataSize::S32, pdr.thresholds())
            }
            Body::StateSensor(pdr) => {
                let operational_state = SensorOperation::ENABLED;
                let reading =
                    StateReading { operational_state, present_state: 0, previous_state: 0, event_state: 0 };
                let member = Member { reading, events: EventEnable::ON };
                self.states.insert(pdr.sensor_id, vec![member; pdr.members.0.len()]);
                return;
            }
            _ => return,
        };
        let reading = SensorReading {
            operational_state: SensorOperation::INITIALIZING,
            event_message_enable: EventEnable::ON,
            present_state: NumericState::UNKNOWN,
            previous_state: NumericState::UNKNOWN,
            event_state: NumericState::UNKNOWN,
            present_reading: size.nearest(0.0).unwrap_or(Number::U8(0)),
        };
        self.numeric.insert(id, Numeric { scale, thresholds, reading });
    }

    /// `None` is a sensor that has failed. Gives the event that the change calls for.
    pub fn set_value(&mut self, sensor_id: u16, value: Option<f64>) -> Option<Event> {
        let Numeric { scale, thresholds, reading } = self.numeric.get_mut(&sensor_id)?;
        let previous_op_state = reading.operational_state;
        if matches!(previous_op_state, SensorOperation::DISABLED | SensorOperation::UNAVAILABLE) {
            return None;
        }
        let raw = value.and_then(|value| scale.raw(value, reading.present_reading.size()));
        reading.present_reading = raw.unwrap_or(reading.present_reading);
        reading.operational_state =
            if raw.is_some() { SensorOperation::ENABLED } else { SensorOperation::FAILED };
        let (before, state) =
            (reading.present_state, value.map_or(NumericState::UNKNOWN, |v| judge(v, thresholds)));
        if state == before {
            return None;
        }
        (reading.previous_state, reading.present_state, reading.event_state) = (before, state, state);
        let change = match (previous_op_state, reading.operational_state) {
            (SensorOperation::INITIALIZING, _) if state == NumericState::NORMAL => return None,
            (_, present_op_state @ SensorOperation::FAILED) | (SensorOperation::FAILED, present_op_state) => {
                SensorChange::Operation(OperationChange { present_op_state, previous_op_state })
            }
            _ => SensorChange::Numeric(NumericChange {
                event_state: state,
                previous_event_state: before,
                present_reading: reading.present_reading,
            }),
        };
        announce(reading.event_message_enable, sensor_id, change)
    }

    /// For a sensor that has no reading now, and is not known to have failed.
    pub fn set_unknown(&mut self, sensor_id: u16) -> Option<Event> {
        let reading = &mut self.numeric.get_mut(&sensor_id)?.reading;
        let (previous_op_state, present_op_state) = (reading.operational_state, SensorOperation::UNKNOWN);
        if !matches!(previous_op_state, SensorOperation::ENABLED | SensorOperation::FAILED) {
            return None;
        }
        reading.operational_state = present_op_state;
        (reading.previous_state, reading.present_state) = (reading.present_state, NumericState::UNKNOWN);
        let change = SensorChange::Operation(OperationChange { present_op_state, previous_op_state });
        announce(reading.event_message_enable, sensor_id, change)
    }

    pub fn numeric_state(&self, sensor_id: u16) -> Option<NumericState> {
        Some(self.numeric.get(&sensor_id)?.reading.present_state)
    }

    pub fn set_state(&mut self, sensor_id: u16, sensor_offset: u8, state: u8) -> Option<Event> {
        let Member { reading, events } =
            self.states.get_mut(&sensor_id)?.get_mut(usize::from(sensor_offset))?;
        let before = reading.present_state;
        if state == before {
            return None;
        }
        (reading.previous_state, reading.present_state, reading.event_state) = (before, state, state);
        let change = StateChange { sensor_offset, event_state: state, previous_event_state: before };
        announce(*events, sensor_id, SensorChange::State(change)).filter(|_| before != 0)
    }

    pub(super) fn serve(&mut self, call: &Call<'_>) -> Option<Vec<u8>> {
        let reading = |request: GetSensorReading| {
            Ok(self.numeric.get(&request.sensor_id).ok_or(INVALID_ID)?.reading.clone())
        };
        (call.serve(reading))
            .or_else(|| {
                call.serve(|request: GetStateSensorReadings| {
                    let members = self.states.get(&request.sensor_id).ok_or(INVALID_ID)?;
                    Ok(StateReadings {
                        readings: Counted(members.iter().map(|m| m.reading.clone()).collect()),
                    })
                })
            })
            .or_else(|| call.serve(|request| self.thresholds(request)))
            .or_else(|| {
                call.serve(|SetNumericSensorEnable { sensor_id, enable }| {
                    let reading = &mut self.numeric.get_mut(&sensor_id).ok_or(INVALID_ID)?.reading;
                    apply(&enable, &mut reading.operational_state, &mut reading.event_message_enable)
                })
            })
            .or_else(|| {
                call.serve(|SetStateSensorEnables { sensor_id, enables }| {
                    let members = self.states.get_mut(&sensor_id).ok_or(INVALID_ID)?;
                    if members.len() != enables.0.len() {
                        return Err(Code::INVALID_DATA);
                    }
                    let mut pairs = members.iter_mut().zip(&enables.0);
                    pairs.try_for_each(|(m, enable)| {
                        apply(enable, &mut m.reading.operational_state, &mut m.events)
                    })
                })
            })
    }

    fn thresholds(
        &self,
        GetSensorThresholds { sensor_id }: GetSensorThresholds,
    ) -> Served<GetSensorThresholds> {
        let Numeric { scale, thresholds, reading } = self.numeric.get(&sensor_id).ok_or(INVALID_ID)?;
        let size = reading.present_reading.size();
        let zero = size.nearest(0.0).ok_or(Code::ERROR)?;
        Ok(SensorThresholds(
            thresholds.map(|limit| limit.and_then(|limit| scale.raw(limit, size)).unwrap_or(zero)),
        ))
    }
}

fn judge(
    value: f64,
    [warning, critical, fatal, low_warning, low_critical, low_fatal]: &[Option<f64>; 6],
) -> NumericState {
    let above = |limit: &Option<f64>| limit.is_some_and(|limit| value >= limit);
    let below = |limit: &Option<f64>| limit.is_some_and(|limit| value <= limit);
    let crossed = [
        (above(fatal), NumericState::UPPER_FATAL),
        (below(low_fatal), NumericState::LOWER_FATAL),
        (above(critical), NumericState::UPPER_CRITICAL),
        (below(low_critical), NumericState::LOWER_CRITICAL),
        (above(warning), NumericState::UPPER_WARNING),
        (below(low_warning), NumericState::LOWER_WARNING),
    ];
    crossed.into_iter().find(|(crossed, _)| *crossed).map_or(NumericState::NORMAL, |(_, state)| state)
}

fn announce(enabled: EventEnable, sensor_id: u16, change: SensorChange) -> Option<Event> {
    let only = if let SensorChange::Operation(_) = change {
        EventEnable::OPERATIONAL_ONLY
    } else {
        EventEnable::STATE_ONLY
    };
    (enabled == EventEnable::ON || enabled == only).then_some(Event::Sensor { sensor_id, change })
}

fn apply(
    enable: &SensorEnable,
    operation: &mut SensorOperation,
    events: &mut EventEnable,
) -> Result<(), Code> {
    if enable.operational_state > SensorOperation::UNAVAILABLE {
        return Err(INVALID_OPERATION);
    }
    match enable.event_message_enable {
        EventEnable::NO_CHANGE => {}
        known if known.name().is_some() => *events = known,
        _ => return Err(Code::INVALID_DATA),
    }
    *operation = enable.operational_state;
    Ok(())
}
