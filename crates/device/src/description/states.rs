//! State sensors, simple and composite.

use sideband_model::inventory::{Health, State, StateValue};
use sideband_wire::pldm::pdr::Body;
use sideband_wire::pldm::vocabulary::StateSet;

use super::Names;
use super::entities::Entities;

/// DSP0248's limit for a composite.
const MAX_MEMBERS: usize = 8;

#[derive(Debug)]
pub(crate) struct StateSensor {
    pub(crate) id: u16,
    /// Where its members start among the description's states.
    pub(crate) first: usize,
    pub(crate) sets: Vec<StateSet>,
}

pub(super) fn describe(
    records: &[Body],
    names: &Names<'_>,
    entities: &mut Entities,
) -> (Vec<StateSensor>, Vec<State>) {
    let (mut sensors, mut states) = (Vec::new(), Vec::new());
    for record in records {
        let Body::StateSensor(pdr) = record else { continue };
        let sets: Vec<_> = pdr.members.0.iter().take(MAX_MEMBERS).map(|member| member.set).collect();
        let (id, first, entity) = (pdr.sensor_id, states.len(), Some(entities.index(pdr.entity)));
        states.extend(sets.iter().enumerate().map(|(member, set)| {
            let unnamed = || format!("{} {} {set}", pdr.entity.entity_type, pdr.entity.entity_instance);
            State { name: names.get(id, member).map_or_else(unnamed, str::to_owned), entity, value: None }
        }));
        sensors.push(StateSensor { id, first, sets });
    }
    (sensors, states)
}

impl StateSensor {
    /// State 0 is "unknown" in every set.
    pub(crate) fn value(set: StateSet, state: u8) -> Option<StateValue> {
        Some(match (set, state) {
            (_, 0) => return None,
            (StateSet::HEALTH, 1) => StateValue::Health(Health::Ok),
            (StateSet::HEALTH, 2 | 5 | 6) => StateValue::Health(Health::Warning),
            (StateSet::HEALTH, 3 | 4 | 7..=10) => StateValue::Health(Health::Critical),
            (StateSet::PRESENCE, 1 | 2) => StateValue::Present(state == 1),
            (StateSet::LINK, 1 | 2) => StateValue::LinkUp(state == 1),
            (StateSet::THERMAL_TRIP, 1 | 2) => StateValue::ThermalTrip(state == 2),
            (StateSet(set), state) => StateValue::Other { set, state },
        })
    }
}

pub(crate) fn worst_health(states: &[State]) -> Option<Health> {
    let health = |state: &State| match state.value? {
        StateValue::Health(health) => Some(health),
        StateValue::ThermalTrip(true) => Some(Health::Critical),
        _ => None,
    };
    states.iter().filter_map(health).max()
}
