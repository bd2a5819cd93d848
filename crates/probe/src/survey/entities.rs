//! What a device's PDRs add up to: a tree of its parts, each with its sensors and effecters as they read now.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use sideband_wire::pldm::effecter::{EffecterOperation, GetNumericEffecterValue, GetStateEffecterStates};
use sideband_wire::pldm::pdr::{self, AssociationKind, Body, MemberNames, PossibleStates, Scale};
use sideband_wire::pldm::sensor::{
    GetSensorReading, GetSensorThresholds, GetStateSensorReadings, SensorOperation,
};
use sideband_wire::pldm::vocabulary::{StateSet, Unit};

use super::Asker;

/// Parts below this are shown at the top.
const MAX_DEPTH: usize = 16;
const THRESHOLDS: [&str; 6] =
    ["upper_warning", "upper_critical", "upper_fatal", "lower_warning", "lower_critical", "lower_fatal"];

#[derive(Debug, Clone, PartialEq, Default, Serialize)]
pub(super) struct Entity {
    pub(super) name: String,
    entity_type: u16,
    instance: u16,
    container: u16,
    pub(super) sensors: Vec<Numeric>,
    pub(super) state_sensors: Vec<State>,
    pub(super) effecters: Vec<Numeric>,
    pub(super) state_effecters: Vec<State>,
    pub(super) files: Vec<String>,
    /// The names of a logical group's members.
    pub(super) members: Vec<String>,
    pub(super) parts: Vec<Entity>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Numeric {
    pub(super) id: u16,
    pub(super) name: Option<String>,
    pub(super) unit: String,
    /// Only while the device calls it valid.
    pub(super) reading: Option<f64>,
    pub(super) status: String,
    /// A sensor's thresholds as its PDR gives them, or an effecter's `min` and `max`.
    pub(super) limits: serde_json::Map<String, serde_json::Value>,
}

/// A simple sensor or effecter, or one member of a composite.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct State {
    pub(super) id: u16,
    pub(super) name: Option<String>,
    pub(super) set: String,
    state: Option<u8>,
    /// The state's name, or why there is no state.
    pub(super) status: String,
    pub(super) possible: Vec<u8>,
}

#[derive(Default)]
struct Parts<'a> {
    entities: BTreeMap<pdr::Entity, Entity>,
    contained: BTreeMap<pdr::Entity, Vec<pdr::Entity>>,
    entity_names: BTreeMap<pdr::Entity, &'a str>,
    sensor_names: Names<'a>,
    effecter_names: Names<'a>,
}

#[derive(Default)]
struct Names<'a>(BTreeMap<u16, &'a MemberNames>);

impl Names<'_> {
    fn of(&self, id: u16, member: usize) -> Option<String> {
        self.0.get(&id)?.members.0.get(member)?.preferred().map(String::from)
    }

    /// `read` has each member's state, or why it has none.
    fn states(&self, id: u16, members: &[PossibleStates], read: &[Result<u8, String>]) -> Vec<State> {
        let describe = |(index, possible): (usize, &PossibleStates)| {
            let read = read.get(index).cloned().unwrap_or_else(|| Err(UNREAD.into()));
            State {
                id,
                name: self.of(id, index),
                set: possible
                    .set
                    .name()
                    .map_or_else(|| format!("state set {}", possible.set.0), String::from),
                state: read.as_ref().ok().copied(),
                status: read.map_or_else(|why| why, |state| state_name(possible.set, state)),
                possible: (0..=u8::MAX).filter(|state| possible.allows(*state)).collect(),
            }
        };
        members.iter().enumerate().map(describe).collect()
    }
}

const UNREAD: &str = "not read";

pub(super) async fn read(asker: &mut Asker, records: &[Body]) -> Vec<Entity> {
    let mut parts = Parts::default();
    for record in records {
        match record {
            Body::SensorNames(names) => drop(parts.sensor_names.0.insert(names.id, names)),
            Body::EffecterNames(names) => drop(parts.effecter_names.0.insert(names.id, names)),
            Body::EntityNames(it) => {
                parts.entity_names.extend(it.names.preferred().map(|name| (it.entity, name)))
            }
            _ => {}
        }
    }
    for record in records {
        parts.add(asker, record).await;
    }
    parts.into_tree()
}

impl Parts<'_> {
    fn name(&self, entity: pdr::Entity) -> String {
        let physical = entity.entity_type.physical();
        let kind =
            physical.name().map_or_else(|| format!("entity type {}, number", physical.0), String::from);
        let logical = if physical == entity.entity_type { "" } else { "logical " };
        let own = self.entity_names.get(&entity).map(|name| format!(" ({name})")).unwrap_or_default();
        format!("{logical}{kind} {}{own}", entity.entity_instance)
    }

    fn entity(&mut self, entity: pdr::Entity) -> &mut Entity {
        let name = self.name(entity);
        self.entities.entry(entity).or_insert_with(|| Entity {
            name,
            entity_type: entity.entity_type.0,
            instance: entity.entity_instance,
            container: entity.entity_container_id,
            ..Entity::default()
        })
    }

    async fn add(&mut self, asker: &mut Asker, record: &Body) {
        match record {
            Body::EntityAssociation(it) if it.association_type == AssociationKind::PHYSICAL => {
                for entity in it.contained.0.iter().chain([&it.container]) {
                    self.entity(*entity);
                }
                self.contained.entry(it.container).or_default().extend(&it.contained.0);
            }
            Body::EntityAssociation(it) => {
                let members: Vec<_> = it.contained.0.iter().map(|member| self.name(*member)).collect();
                self.entity(it.container).members.extend(members);
            }
            Body::NumericSensor(it) => {
                let scale = Scale::new(it.units, it.conversion);
                let sensor = sensor(asker, it.sensor_id, scale, it.units.base_unit, it.thresholds()).await;
                let name = self.sensor_names.of(it.sensor_id, 0);
                self.entity(it.entity).sensors.push(Numeric { name, ..sensor });
            }
            Body::CompactSensor(it) => {
                let scale = Scale::power_of_ten(it.unit_modifier);
                let sensor = sensor(asker, it.sensor_id, scale, it.base_unit, it.thresholds()).await;
                let name = Some(it.name.clone()).filter(|name| !name.is_empty());
                self.entity(it.entity).sensors.push(Numeric { name, ..sensor });
            }
            Body::StateSensor(it) => {
                let request = GetStateSensorReadings { sensor_id: it.sensor_id, rearm_mask: 0, reserved: 0 };
                let read = asker.ask(request).await.into_iter().flat_map(|answer| answer.readings.0);
                let read = Vec::from_iter(read.map(|member| match member.operational_state {
                    SensorOperation::ENABLED => Ok(member.present_state),
                    other => Err(other.to_string()),
                }));
                let states = self.sensor_names.states(it.sensor_id, &it.members.0, &read);
                self.entity(it.entity).state_sensors.extend(states);
            }
            Body::NumericEffecter(it) => {
                let name = self.effecter_names.of(it.effecter_id, 0);
                let effecter = effecter(asker, it).await;
                self.entity(it.entity).effecters.push(Numeric { name, ..effecter });
            }
            Body::StateEffecter(it) => {
                let answer = asker.try_for(GetStateEffecterStates { effecter_id: it.effecter_id }).await;
                let read = answer.into_iter().flat_map(|answer| answer.states.0);
                let read = Vec::from_iter(read.map(|member| match member.operational_state {
                    EffecterOperation::SETTLED | EffecterOperation::UPDATE_PENDING => {
                        Ok(member.present_state)
                    }
                    other => Err(other.to_string()),
                }));
                let states = self.effecter_names.states(it.effecter_id, &it.members.0, &read);
                self.entity(it.entity).state_effecters.extend(states);
            }
            Body::FileDescriptor(it) => self.entity(it.entity).files.push(it.name.clone()),
            _ => {}
        }
    }

    /// Each entity appears once, even if the associations loop or give it two containers.
    fn into_tree(mut self) -> Vec<Entity> {
        let inner: BTreeSet<_> = self.contained.values().flatten().copied().collect();
        let mut order: Vec<_> = self.entities.keys().copied().collect();
        order.sort_by_key(|entity| (inner.contains(entity), !self.contained.contains_key(entity)));
        order.into_iter().filter_map(|entity| self.take(entity, 0)).collect()
    }

    fn take(&mut self, key: pdr::Entity, depth: usize) -> Option<Entity> {
        let entity = self.entities.remove(&key)?;
        let contained = self.contained.remove(&key).filter(|_| depth < MAX_DEPTH).unwrap_or_default();
        let parts = contained.into_iter().filter_map(|part| self.take(part, depth + 1)).collect();
        Some(Entity { parts, ..entity })
    }
}

async fn sensor(
    asker: &mut Asker,
    id: u16,
    scale: Scale,
    unit: Unit,
    thresholds: [Option<f64>; 6],
) -> Numeric {
    let (reading, status) = match asker.ask(GetSensorReading { sensor_id: id, rearm_event_state: 0 }).await {
        Some(it) if it.operational_state == SensorOperation::ENABLED => (
            Some(scale.value(it.present_reading)).filter(|value| value.is_finite()),
            it.present_state.to_string(),
        ),
        Some(it) => (None, it.operational_state.to_string()),
        None => (None, UNREAD.into()),
    };
    asker.twin.readings.extend(reading.map(|value| (id, value)));
    if thresholds.iter().any(Option::is_some) {
        // For the twin: they may have been set to other values than the PDR's.
        asker.try_for(GetSensorThresholds { sensor_id: id }).await;
    }
    let limits =
        THRESHOLDS.iter().zip(thresholds).filter_map(|(name, it)| Some((name.to_string(), it?.into())));
    Numeric { id, name: None, unit: unit.to_string(), reading, status, limits: limits.collect() }
}

async fn effecter(asker: &mut Asker, pdr: &pdr::NumericEffecter) -> Numeric {
    let (id, scale) = (pdr.effecter_id, Scale::new(pdr.units, pdr.conversion));
    let answer = asker.ask(GetNumericEffecterValue { effecter_id: id }).await;
    let enabled = answer.as_ref().filter(|it| it.operational_state <= EffecterOperation::SETTLED);
    let limits = [("min", pdr.min_settable), ("max", pdr.max_settable)];
    Numeric {
        id,
        name: None,
        unit: pdr.units.base_unit.to_string(),
        reading: enabled.map(|it| scale.value(it.present_value)),
        status: answer.map_or_else(|| UNREAD.into(), |it| it.operational_state.to_string()),
        limits: limits.into_iter().map(|(name, raw)| (name.into(), scale.value(raw).into())).collect(),
    }
}

/// DSP0249. State 0 is "unknown" in every set.
fn state_name(set: StateSet, state: u8) -> String {
    let names: &[&str] = match set {
        StateSet::HEALTH => &["normal", "non-critical", "critical", "fatal"],
        StateSet::PRESENCE => &["present", "not present"],
        StateSet::LINK => &["connected", "disconnected"],
        StateSet::THERMAL_TRIP => &["normal", "tripped"],
        _ => &[],
    };
    let name = ["unknown"].iter().chain(names).nth(state.into());
    name.map_or_else(|| format!("state {state}"), |name| name.to_string())
}
