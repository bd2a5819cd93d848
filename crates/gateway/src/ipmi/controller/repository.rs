//! The SDR repository (section 33), generated from the inventory and made again when its sensors change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sideband_model::inventory::Quantity;
use sideband_model::platform::ComponentKind;
use sideband_store::Document;
use sideband_wire::checksum::crc32;

use super::fru::{FIRST_COMPONENT, FIRST_SLOT};
use super::names::Names;
use super::records::{LUNS, SENSORS_IN_A_LUN, Sensor, Source, fru_locator};
use super::scale::Scale;
use super::{Answer, Code, LAST_RECORD, Part, Reservation, UNKNOWN_TIME, VERSION, store_info, timestamp};
use crate::lan::catalogue::{Catalogue, sensor_key};
use crate::lan::numbers::Numbers;
use crate::{Parts, lan};

/// No name of a slot or a fan has a space.
pub(super) const HOST_POWER: &str = "Host Power";
/// Entity IDs (table 43-13), and the board's instance.
const BOARD: [u8; 2] = [0x07, 1];
const CARD: u8 = 0x0b;
const FAN: u8 = 0x1d;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    numbers: Numbers,
    /// By name, the values that have widened a scale.
    peaks: BTreeMap<String, f64>,
    /// Clients keep their copy of the records while this time stays the same, as it does across a restart.
    changed: u32,
    checksum: u32,
}

impl Document for Stored {
    const NAME: &'static str = "ipmi-sensors.json";
    const VERSION: u32 = 1;
}

pub(super) struct Repository {
    pub(super) reservation: Reservation,
    stored: Stored,
    current: Stored,
    seen: Option<Catalogue>,
    records: Vec<Vec<u8>>,
    sensors: BTreeMap<u32, Sensor>,
}

struct Draft<'a> {
    key: String,
    slot: Option<&'a str>,
    id: String,
    entity: [u8; 2],
    source: Source,
}

fn card(slot: usize) -> [u8; 2] {
    [CARD, slot as u8 + 1]
}

fn drafts<'a>(system: &str, catalogue: &'a Catalogue, peaks: &BTreeMap<String, f64>) -> Vec<Draft<'a>> {
    let board = &catalogue.board;
    let state = |key: &str, id: &str, entity, source| Draft {
        key: key.into(),
        slot: None,
        id: id.into(),
        entity,
        source,
    };
    let fan = |place: usize| [FAN, place as u8 + 1];
    let mut drafts = vec![state(system, "Board Health", BOARD, Source::BoardHealth)];
    drafts.extend(board.host.as_ref().map(|_| state(HOST_POWER, HOST_POWER, BOARD, Source::HostPower)));
    drafts.extend(board.is_open.map(|_| state("Chassis Intrusion", "Intrusion", BOARD, Source::Intrusion)));
    for (place, it) in board.fans.iter().enumerate() {
        drafts.push(state(&it.name, &format!("{} Health", it.name), fan(place), Source::FanHealth(place)));
    }
    for (place, module) in catalogue.topology.modules.iter().enumerate() {
        let slot = module.slot.name.as_str();
        drafts.push(Draft {
            slot: Some(slot),
            ..state(slot, "Health", card(place), Source::SlotHealth(place))
        });
    }
    for (probe, info) in catalogue.sensors() {
        let (slot, rotor_of) =
            (catalogue.slot_name(probe.slot), board.fans.iter().position(|it| it.rotors.contains(&info.id)));
        let entity = probe
            .slot
            .map(card)
            .or(rotor_of.filter(|_| info.quantity == Quantity::Rpm).map(fan))
            .unwrap_or(BOARD);
        let key = sensor_key(slot.unwrap_or(system), &info.id);
        drafts.extend(Scale::of(info, peaks.get(&key).copied()).map(|scale| Draft {
            key,
            slot,
            id: info.id.clone(),
            entity,
            source: Source::Number(probe, scale),
        }));
    }
    drafts
}

/// The device, name and entity of each FRU but the board's.
fn frus(catalogue: &Catalogue) -> Vec<(u8, &str, [u8; 2])> {
    let modules = (FIRST_SLOT..FIRST_COMPONENT).zip(catalogue.topology.modules.iter().enumerate());
    let modules = modules
        .filter(|(_, (_, it))| it.asset.is_some())
        .map(|(id, (place, it))| (id, it.slot.name.as_str(), card(place)));
    let components =
        (FIRST_COMPONENT..u8::MAX).zip(&catalogue.board.components).filter(|(_, it)| it.asset.is_some());
    let entity = |kind| match kind {
        ComponentKind::Cpu => 0x03,
        ComponentKind::Dimm => 0x20,
        ComponentKind::Drive => 0x04,
        ComponentKind::Supply => 0x0a,
        ComponentKind::Nic => 0x2c,
    };
    modules
        .chain(components.map(|(id, it)| (id, it.name.as_str(), [entity(it.kind), id - FIRST_COMPONENT + 1])))
        .collect()
}

impl Repository {
    pub(super) fn open(parts: &Parts) -> Self {
        let stored: Stored = lan::load_or_default(&parts.store);
        Self {
            reservation: Reservation::FIRST,
            current: stored.clone(),
            stored,
            seen: None,
            records: Vec::new(),
            sensors: BTreeMap::new(),
        }
    }

    pub(super) async fn refresh(&mut self, parts: &Parts) {
        let catalogue = Catalogue::of(parts);
        let is_same = |seen: &Catalogue| {
            seen.has_same_sensors(&catalogue)
                && frus(seen) == frus(&catalogue)
                && seen.board.is_open.is_some() == catalogue.board.is_open.is_some()
        };
        let outgrown = self.sensors.values().filter_map(|it| Some((it.key.clone(), it.source.outgrown()?)));
        let outgrown = Vec::from_iter(outgrown);
        if !outgrown.is_empty() || !self.seen.as_ref().is_some_and(is_same) {
            self.current.peaks.extend(outgrown);
            self.generate(parts, &catalogue);
            self.seen = Some(catalogue);
        }
        // Discovery changes the records several times, and the flash needs only the last.
        if self.current != self.stored && parts.inventory.has_settled() {
            self.stored = self.current.clone();
            lan::save(&parts.store, self.stored.clone()).await;
        }
    }

    fn generate(&mut self, parts: &Parts, catalogue: &Catalogue) {
        let drafts = drafts(&parts.platform.system, catalogue, &self.current.peaks);
        // Clients do best with LUN 0, so states and temperatures come first, once all are known.
        let mut ranked = Vec::from_iter(&drafts);
        ranked.sort_by_key(|draft| match draft.source.analog().map(|(info, _)| info.quantity) {
            None => 0,
            Some(Quantity::Celsius | Quantity::Rpm) => 1,
            Some(Quantity::Watts) => 2,
            Some(_) => 3,
        });
        let keys = Vec::from_iter(ranked.iter().map(|draft| draft.key.as_str()));
        self.current.numbers = self.stored.numbers.clone();
        self.current.numbers.assign(&keys, LUNS.len() as u32 * SENSORS_IN_A_LUN);
        let (mut names, mut fru_names, mut bodies) = (Names::default(), Names::default(), Vec::new());
        let mut left_out = Vec::new();
        self.sensors.clear();
        for Draft { key, slot, id, entity, source } in drafts {
            let place = self.current.numbers.get(&key);
            let Some((place, &lun)) =
                place.and_then(|it| Some((it, LUNS.get((it / SENSORS_IN_A_LUN) as usize)?)))
            else {
                left_out.push(key);
                continue;
            };
            let sensor = Sensor { key, lun, number: (place % SENSORS_IN_A_LUN) as u8, source };
            bodies.push((sensor.record(entity), names.give(slot, &id, place)));
            self.sensors.insert(place, sensor);
        }
        if let Some(first) = left_out.first() {
            tracing::warn!("IPMI has no number left for {} sensors, such as {first}", left_out.len());
        }
        for (device, name, entity) in frus(catalogue) {
            bodies.push(((0x11, fru_locator(device, entity)), fru_names.give(None, name, device.into())));
        }
        const ASCII: u8 = 0xc0;
        let framed = (1u16..).zip(bodies).map(|(id, ((kind, body), name))| {
            let size = (body.len() + 1 + name.len()) as u8;
            [
                &id.to_le_bytes()[..],
                &[VERSION, kind, size],
                &body,
                &[ASCII | name.len() as u8],
                name.as_bytes(),
            ]
            .concat()
        });
        self.records = framed.collect();
        let checksum = crc32(&self.records.concat());
        if checksum != self.current.checksum {
            let now = Some(timestamp(parts.inventory.clock().now())).filter(|now| *now != UNKNOWN_TIME);
            let later = now.unwrap_or(0).max(self.current.changed.saturating_add(1));
            self.current.changed = if checksum == self.stored.checksum { self.stored.changed } else { later };
            self.current.checksum = checksum;
            self.reservation.cancel();
        }
    }

    pub(super) fn info(&self) -> Vec<u8> {
        store_info(self.records.len(), self.current.changed, self.current.changed)
    }

    pub(super) fn read(&self, part: Part) -> Answer {
        let last = self.records.len() as u16;
        let id = if part.record == LAST_RECORD { last } else { part.record }.max(1);
        let record = self.records.get(usize::from(id - 1)).ok_or(Code::NOT_PRESENT)?;
        self.reservation.cut(part, record, if id == last { LAST_RECORD } else { id + 1 })
    }

    pub(super) fn sensor(&self, lun: u8, number: u8) -> Result<&Sensor, Code> {
        let bank = LUNS.iter().position(|it| *it == lun).filter(|_| u32::from(number) < SENSORS_IN_A_LUN);
        bank.and_then(|bank| self.sensors.get(&(bank as u32 * SENSORS_IN_A_LUN + u32::from(number))))
            .ok_or(Code::NOT_PRESENT)
    }

    pub(super) fn named(&self, key: &str) -> Option<&Sensor> {
        self.sensors.get(&self.current.numbers.get(key)?)
    }
}

#[cfg(test)]
#[test]
fn what_each_version_stored_opens_whole() {
    lan::rig::assert_stored_files_open::<Stored>();
}
