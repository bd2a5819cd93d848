//! The inventory as one flat list, which is what both protocols' tables are.

use std::sync::Arc;

use sideband_model::inventory::{Asset, Board, Reading, Sensor, SensorInfo, Topology};
use sideband_service::Entry;
use tokio::time::Instant;

use crate::Parts;

pub(crate) struct Catalogue {
    pub(crate) board: Arc<Board>,
    pub(crate) topology: Arc<Topology>,
}

/// A live sensor.
#[derive(Clone)]
pub(crate) struct Probe {
    /// An index into the topology. `None` on the board.
    pub(crate) slot: Option<usize>,
    list: Arc<[Sensor]>,
    index: usize,
}

impl Catalogue {
    pub(crate) fn of(parts: &Parts) -> Self {
        Self { board: parts.inventory.board(), topology: parts.inventory.topology() }
    }

    fn lists(&self) -> impl Iterator<Item = (Option<usize>, &Arc<[Sensor]>)> {
        let modules = self.topology.modules.iter().enumerate();
        [(None, &self.board.sensors)].into_iter().chain(modules.map(|(slot, it)| (Some(slot), &it.sensors)))
    }

    pub(crate) fn has_same_sensors(&self, other: &Self) -> bool {
        self.lists().zip(other.lists()).all(|((_, one), (_, other))| Arc::ptr_eq(one, other))
    }

    /// The board's, then each slot's.
    pub(crate) fn sensors(&self) -> impl Iterator<Item = (Probe, &SensorInfo)> {
        self.lists().flat_map(|(slot, list)| {
            list.iter()
                .enumerate()
                .map(move |(index, it)| (Probe { slot, list: list.clone(), index }, &it.info))
        })
    }

    pub(crate) fn slot_name(&self, slot: Option<usize>) -> Option<&str> {
        Some(&self.topology.modules.get(slot?)?.slot.name)
    }
}

impl Probe {
    pub(crate) fn read(&self) -> Option<(&SensorInfo, Reading)> {
        self.list.get(self.index).map(|sensor| (&sensor.info, sensor.reading(Instant::now())))
    }
}

/// What Redfish's chassis says of itself.
pub(crate) fn board_asset(parts: &Parts, board: &Board) -> Asset {
    let asset = board.asset.clone().unwrap_or_default();
    Asset {
        manufacturer: parts.platform.hardware.manufacturer.clone().or(asset.manufacturer),
        model: Some(parts.platform.model.clone()),
        ..asset
    }
}

/// The name under which a sensor keeps its number.
pub(crate) fn sensor_key(chassis: &str, id: &str) -> String {
    format!("{chassis}/{id}")
}

/// The keys of what a log entry may be about, the most exact first: a sensor, then a slot, fan or component.
pub(crate) fn subjects(entry: &Entry) -> impl Iterator<Item = String> {
    let origin = entry.origin.as_deref().unwrap_or_default();
    let sensor = origin.split_once("/Chassis/").and_then(|(_, rest)| rest.split_once("/Sensors/"));
    let named = entry.notice.arguments.first().and_then(|name| name.split('/').next());
    let parts = named.into_iter().chain(origin.rsplit('/')).map(String::from);
    sensor.map(|(chassis, id)| sensor_key(chassis, id)).into_iter().chain(parts)
}
