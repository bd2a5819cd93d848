//! What a device's PDRs add up to: its parts, what to poll, and what can be set.

mod effecters;
mod entities;
mod sensors;
mod states;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use sideband_model::inventory::{Entity, LogFile, Module, Sensor, State};
use sideband_wire::pldm::pdr::{Body, MemberNames};

pub(crate) use effecters::{Cap, Trigger};
pub(crate) use sensors::{Conversion, SensorList};
pub(crate) use states::{StateSensor, worst_health};

use crate::lock;
use crate::poll::Job;
use crate::repository::{Fingerprint, Repository};
use crate::slot::SlotState;
use entities::Entities;

/// Longer names are cut to this in IDs.
const MAX_ID_LENGTH: usize = 64;

#[derive(Default)]
pub(crate) struct Description {
    pub(crate) fingerprint: Fingerprint,
    pub(crate) entities: Arc<[Entity]>,
    pub(crate) sensors: Arc<[Sensor]>,
    /// Between them they read every numeric sensor.
    pub(crate) jobs: Vec<Job>,
    pub(crate) state_sensors: Vec<StateSensor>,
    /// Every member of every state sensor.
    pub(crate) states: Mutex<Vec<State>>,
    pub(crate) caps: Vec<Cap>,
    pub(crate) logs: Vec<LogFile>,
    pub(crate) reset: Option<Trigger>,
    pub(crate) reset_to_defaults: Option<Trigger>,
}

impl Description {
    pub(crate) fn from_records(slot: &SlotState, Repository { fingerprint, records }: Repository) -> Self {
        let mut entities = Entities::new(slot, &records);
        let sensor_names =
            Names::of(
                &records,
                |record| if let Body::SensorNames(names) = record { Some(names) } else { None },
            );
        let effecter_names =
            Names::of(
                &records,
                |record| if let Body::EffecterNames(names) = record { Some(names) } else { None },
            );
        let (sensors, jobs) = sensors::describe(slot, &records, &sensor_names, &mut entities);
        let (state_sensors, states) = states::describe(&records, &sensor_names, &mut entities);
        Self {
            fingerprint,
            sensors,
            jobs,
            state_sensors,
            states: Mutex::new(states),
            caps: effecters::caps(slot, &records, &effecter_names, &mut entities),
            logs: crate::diagnostics::listed(&records),
            reset: effecters::reset(&records),
            reset_to_defaults: effecters::reset_to_defaults(&records),
            entities: entities.into_list(),
        }
    }

    pub(crate) fn publish(&self, module: &mut Module) {
        module.entities = self.entities.clone();
        module.sensors = self.sensors.clone();
        module.states = lock(&self.states).clone();
        module.reported_health = worst_health(&module.states);
        module.logs = self.logs.clone();
        module.power_caps = self.caps.iter().map(|cap| cap.info.clone()).collect();
        (module.can_reset, module.can_reset_to_defaults) =
            (self.reset.is_some(), self.reset_to_defaults.is_some());
    }
}

/// The names of sensors, or of effecters, by ID.
struct Names<'a>(BTreeMap<u16, &'a MemberNames>);

impl<'a> Names<'a> {
    fn of(records: &'a [Body], select: impl Fn(&Body) -> Option<&MemberNames>) -> Self {
        Self(records.iter().filter_map(select).map(|names| (names.id, names)).collect())
    }

    fn get(&self, id: u16, member: usize) -> Option<&'a str> {
        self.0.get(&id)?.members.0.get(member)?.preferred()
    }
}

/// Makes IDs that are fit for a URI, and unique.
#[derive(Default)]
struct Ids(BTreeSet<String>);

impl Ids {
    /// A name that is taken gets the device's own number for the thing, so IDs are the same on every start.
    fn make(&mut self, name: &str, number: u16) -> String {
        let plain = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let mut id: String = name.trim().chars().take(MAX_ID_LENGTH).map(plain).collect();
        while id.is_empty() || !self.0.insert(id.clone()) {
            id = format!("{id}_{number}");
        }
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_are_plain_and_unique_whatever_the_names() {
        let mut ids = Ids::default();
        let made = [("GPU 0/Temp", 1), ("GPU_0_Temp", 2), ("<script>", 3), (" ", 4)]
            .map(|(name, n)| ids.make(name, n));
        assert_eq!(made, ["GPU_0_Temp", "GPU_0_Temp_2", "_script_", "_4"]);
    }
}
