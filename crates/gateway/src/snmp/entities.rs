//! entPhysicalTable (RFC 6933) and entPhySensorTable (RFC 3433).

use std::collections::BTreeMap;

use async_snmp::Value;
use sideband_model::inventory::{Absence, Asset, Quantity, SensorInfo};
use sideband_model::platform::ComponentKind;
use tokio::time::Instant;

use super::mib::text;
use crate::Parts;
use crate::lan::catalogue::{Catalogue, Probe, board_asset, sensor_key};
use crate::lan::numbers::Numbers;

/// The tables' entries, under mib-2.
pub(super) const PHYSICAL: [u32; 5] = [47, 1, 1, 1, 1];
pub(super) const SENSORS: [u32; 4] = [99, 1, 1, 1];
pub(super) const NAME: u32 = 7;
const MAX_ROWS: u32 = 8192;
/// EntitySensorValue's range ends one short of this, which means an overflow.
const OVERFLOW: f64 = 1e9;

pub(super) struct Entities {
    pub(super) catalogue: Catalogue,
    pub(super) numbers: Numbers,
    pub(super) made: Instant,
    rows: BTreeMap<u32, Row>,
}

struct Row {
    name: String,
    /// 0 for the chassis.
    parent: u32,
    position: i32,
    kind: Kind,
}

/// With its place in the inventory's list.
enum Kind {
    Chassis,
    Slot(usize),
    Component(usize),
    Fan,
    Sensor(Probe),
}

impl Entities {
    pub(super) fn new(parts: &Parts, catalogue: Catalogue, mut numbers: Numbers) -> Self {
        let (system, board) = (parts.platform.system.as_str(), &catalogue.board);
        let modules = catalogue.topology.modules.iter().enumerate();
        let slots = modules.map(|(place, it)| (it.slot.name.clone(), system, place, Kind::Slot(place)));
        let components = board.components.iter().enumerate();
        let components =
            components.map(|(place, it)| (it.name.clone(), system, place, Kind::Component(place)));
        let fans =
            board.fans.iter().enumerate().map(|(place, it)| (it.name.clone(), system, place, Kind::Fan));
        let sensors = catalogue.sensors().enumerate().map(|(place, (probe, info))| {
            let chassis = catalogue.slot_name(probe.slot).unwrap_or(system);
            (sensor_key(chassis, &info.id), chassis, place, Kind::Sensor(probe))
        });
        let chassis = [(system.to_owned(), "", 0, Kind::Chassis)];
        let all =
            Vec::from_iter(chassis.into_iter().chain(slots).chain(components).chain(fans).chain(sensors));
        numbers.assign(&Vec::from_iter(all.iter().map(|(name, ..)| name.as_str())), MAX_ROWS);
        let index = |name: &str| numbers.get(name).map(|number| number + 1);
        let rows = all.into_iter().filter_map(|(name, parent, place, kind)| {
            let position = if matches!(kind, Kind::Chassis | Kind::Sensor(_)) { -1 } else { place as i32 };
            Some((index(&name)?, Row { name, parent: index(parent).unwrap_or(0), position, kind }))
        });
        let rows = rows.collect();
        Self { catalogue, numbers, made: Instant::now(), rows }
    }

    pub(super) fn indices_from(&self, first: u32) -> impl Iterator<Item = u32> {
        self.rows.range(first..).map(|(index, _)| *index)
    }

    pub(super) fn index_of(&self, name: &str) -> Option<u32> {
        Some(self.numbers.get(name)? + 1).filter(|index| self.rows.contains_key(index))
    }

    pub(super) fn physical(&self, parts: &Parts, column: u32, index: u32) -> Option<Value> {
        let (row, Catalogue { board, topology }) = (self.rows.get(&index)?, Catalogue::of(parts));
        // PhysicalClass, the asset, and the firmware's version.
        let (class, asset, firmware): (i32, Option<Asset>, Option<&str>) = match &row.kind {
            Kind::Chassis => (3, Some(board_asset(parts, &board)), Some(&parts.platform.firmware_version)),
            Kind::Slot(place) => {
                let module = topology.modules.get(*place)?;
                let is_empty = module.asset.is_none() && module.sensors.is_empty();
                (if is_empty { 5 } else { 9 }, module.asset.clone(), module.firmware_version.as_deref())
            }
            Kind::Component(place) => {
                let component = board.components.get(*place)?;
                let class = match component.kind {
                    _ if component.is_present == Some(false) => 5,
                    ComponentKind::Supply => 6,
                    ComponentKind::Cpu => 12,
                    ComponentKind::Drive => 15,
                    ComponentKind::Dimm | ComponentKind::Nic => 9,
                };
                (class, component.asset.clone(), None)
            }
            Kind::Fan => (7, None, None),
            Kind::Sensor(_) => (8, None, None),
        };
        let (asset, known) = (asset.unwrap_or_default(), |it: Option<String>| text(&it.unwrap_or_default()));
        Some(match column {
            2 => text(&row.name.replace('/', " ")),
            3 => Value::ObjectIdentifier([0, 0].into()),
            4 => Value::Integer(row.parent as i32),
            5 => Value::Integer(class),
            6 => Value::Integer(row.position),
            NAME => text(&row.name),
            8 => known(asset.version),
            9 => text(firmware.unwrap_or_default()),
            11 => known(asset.serial_number),
            12 => known(asset.manufacturer),
            13 => known(asset.part_number.or(asset.model)),
            15 if matches!(row.kind, Kind::Chassis) => text(&board.asset_tag),
            16 => Value::Integer(if matches!(class, 5 | 8) { 2 } else { 1 }),
            _ => text(""),
        })
    }

    pub(super) fn sensor(&self, column: u32, index: u32, ticks: impl Fn(Instant) -> u32) -> Option<Value> {
        let Kind::Sensor(probe) = &self.rows.get(&index)?.kind else { return None };
        let (info, reading) = probe.read()?;
        let Unit { kind, thousands, decimals, name } = Unit::of(info);
        let scaled =
            |value: f64| (value * 10f64.powi(decimals - 3 * thousands)).round().clamp(-OVERFLOW, OVERFLOW);
        Some(match column {
            1 => Value::Integer(kind),
            2 => Value::Integer(9 + thousands),
            3 => Value::Integer(decimals),
            4 => Value::Integer(reading.value.map_or(0.0, scaled) as i32),
            5 => Value::Integer(match reading.value {
                Ok(_) => 1,
                Err(Absence::Failed) => 3,
                Err(_) => 2,
            }),
            6 => text(name),
            7 => Value::TimeTicks(reading.taken.map_or(0, ticks)),
            _ => Value::Gauge32(reading.interval.map_or(0, |interval| interval.as_millis() as u32)),
        })
    }
}

/// A value is given in `1000^thousands` of the unit, with so many decimals.
struct Unit {
    /// EntitySensorDataType.
    kind: i32,
    thousands: i32,
    decimals: i32,
    name: &'static str,
}

impl Unit {
    fn of(info: &SensorInfo) -> Self {
        const OTHER: i32 = 1;
        let (kind, thousands, decimals, name) = match info.quantity {
            Quantity::Volts => (4, 0, 3, "V"),
            Quantity::Amperes => (5, 0, 3, "A"),
            Quantity::Watts => (6, 0, 3, "W"),
            Quantity::Hertz => (7, 2, 3, "MHz"),
            Quantity::Celsius => (8, 0, 3, "Cel"),
            Quantity::Rpm => (10, 0, 0, "RPM"),
            Quantity::Percent => (OTHER, 0, 3, "%"),
            Quantity::Joules => (OTHER, 1, 0, "kJ"),
            Quantity::Other => (OTHER, 0, 0, ""),
        };
        Self { kind, thousands, decimals, name }
    }
}
