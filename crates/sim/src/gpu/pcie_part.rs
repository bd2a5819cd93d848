//! What a simulated PCIe switch or retimer is made of. Each port is a PCIe entity with a link state.

use sideband_wire::pldm::pdr::{AssociationKind, Body, Entity};
use sideband_wire::pldm::vocabulary::EntityType;

use super::design::{self, CARD, CONTROLLER, IN_CARD, SensorDesign};
use super::load::Source::{Heat, Power, Voltage};

fn ports(count: u8) -> impl Iterator<Item = Entity> {
    (1..=count).map(|port| design::entity(EntityType::PCIE_BUS, port.into(), IN_CARD))
}

pub(super) fn watched_entities(port_count: u8) -> Vec<Entity> {
    [CARD, CONTROLLER].into_iter().chain(ports(port_count)).collect()
}

pub(super) fn sensors(port_count: u8) -> Vec<SensorDesign> {
    let share = 0.01 * f64::from(port_count);
    let sensors = [("Die_Temp", Heat(0.95)), ("Total_Power", Power(share)), ("Core_Voltage", Voltage(0.9))];
    let design =
        |(id, (name, source)): (_, (&str, _))| SensorDesign { id, entity: CARD, source, name: name.into() };
    (1..).zip(sensors).map(design).collect()
}

pub(super) fn records(port_count: u8, sensors: &[SensorDesign]) -> Vec<Body> {
    let parts = [CONTROLLER].into_iter().chain(ports(port_count)).collect();
    let mut records =
        vec![design::locator(), design::association(IN_CARD, AssociationKind::PHYSICAL, CARD, parts)];
    records.extend(sensors.iter().flat_map(design::sensor_records));
    let watched = (design::FIRST_STATE_SENSOR..).zip(watched_entities(port_count));
    records.extend(watched.map(|sensor| design::state_sensor(sensor, EntityType::PCIE_BUS)));
    records.push(design::reset_effecter());
    records
}
