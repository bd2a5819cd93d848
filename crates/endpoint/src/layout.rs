//! The baseboard in PDRs: one card that holds the controller and, for each slot, a module with its own parts.
//!
//! IDs follow the slot, so a module that comes or goes renumbers no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use sideband_model::inventory::{
    self as model, Absence, EntityKind, Health, Inventory, Module, ModuleState, Quantity, Sensor, SensorInfo,
    StateValue,
};
use sideband_responder::pldm::{Platform, Sensors};
use sideband_wire::Counted;
use sideband_wire::mctp::Eid;
use sideband_wire::pldm::event::Event;
use sideband_wire::pldm::pdr::*;
use sideband_wire::pldm::vocabulary::{EntityType, StateSet, Unit};
use sideband_wire::pldm::{DataSize, Number};
use tokio::time::Instant;

const HANDLE: u16 = 1;
/// The baseboard has the first block of IDs, and each slot the next. Its second half is for health.
const BLOCK: u16 = 1000;
const FIRST_HEALTH: u16 = BLOCK / 2;
const MAX_SLOTS: u16 = 64;
/// As many as one association record holds.
const MAX_PARTS: usize = 255;
/// DSP0249's "module".
const MODULE: EntityType = EntityType(62);
const IN_CARD: u16 = 1;
const CARD: Entity = entity(EntityType::ADD_IN_CARD, 1, 0);
const CONTROLLER: Entity = entity(EntityType::MANAGEMENT_CONTROLLER, 1, IN_CARD);

const fn entity(entity_type: EntityType, entity_instance: u16, entity_container_id: u16) -> Entity {
    Entity { entity_type, entity_instance, entity_container_id }
}

#[derive(Default)]
pub(crate) struct Layout {
    /// What it was made from: the board's sensors, and then each module's.
    sensors: Vec<Arc<[Sensor]>>,
    /// By ID, the place in `sensors`.
    numeric: BTreeMap<u16, (usize, usize)>,
    health: BTreeMap<u16, Watched>,
}

#[derive(Clone, Copy)]
enum Watched {
    Baseboard,
    Controller,
    /// By its place in the topology, and then perhaps one of its entities.
    Module(usize, Option<usize>),
}

impl Watched {
    /// Such a one has presence too, as the second member of its sensor.
    fn is_whole(self) -> bool {
        matches!(self, Self::Baseboard | Self::Module(_, None))
    }
}

fn all_sensors(inventory: &Inventory) -> Vec<Arc<[Sensor]>> {
    let topology = inventory.topology();
    let modules = topology.modules.iter().take(MAX_SLOTS.into()).map(|module| module.sensors.clone());
    [inventory.board().sensors.clone()].into_iter().chain(modules).collect()
}

impl Layout {
    pub(crate) fn is_of(&self, inventory: &Inventory) -> bool {
        self.sensors.iter().map(Arc::as_ptr).eq(all_sensors(inventory).iter().map(Arc::as_ptr))
    }

    pub(crate) fn describe(inventory: &Inventory, platform: &mut Platform) -> Self {
        let (mut layout, topology) =
            (Self { sensors: all_sensors(inventory), ..Self::default() }, inventory.topology());
        let modules = || topology.modules.iter().zip(1..=MAX_SLOTS);
        platform.describe(Body::TerminusLocator(TerminusLocator {
            terminus_handle: HANDLE,
            validity: 1,
            tid: 0,
            container_id: 0,
            locator: Locator::Eid(Eid::NULL),
        }));
        let slots = modules().map(|(_, number)| entity(MODULE, number, IN_CARD));
        platform.describe(holding(IN_CARD, CARD, [CONTROLLER].into_iter().chain(slots).collect()));
        layout.add_sensors(platform, 0, "", |_| CARD);
        layout.add_health(platform, FIRST_HEALTH, CARD, Watched::Baseboard);
        layout.add_health(platform, FIRST_HEALTH + 1, CONTROLLER, Watched::Controller);
        modules().for_each(|(module, number)| layout.add_module(platform, module, number));
        layout
    }

    /// `number` counts the slots from 1.
    fn add_module(&mut self, platform: &mut Platform, module: &Module, number: u16) {
        let (whole, inside, place) =
            (entity(MODULE, number, IN_CARD), IN_CARD + number, usize::from(number) - 1);
        let names = Names::english(&module.slot.name);
        platform.describe(Body::EntityNames(EntityNames { entity: whole, shared_name_count: 0, names }));
        let mut parts: Vec<(usize, Entity)> = Vec::new();
        for (index, kind) in module.entities.iter().map(type_of).enumerate() {
            if let Some(kind) = kind.filter(|_| parts.len() < MAX_PARTS) {
                let earlier = parts.iter().filter(|(_, part)| part.entity_type == kind).count();
                parts.push((index, entity(kind, earlier as u16 + 1, inside)));
            }
        }
        if !parts.is_empty() {
            platform.describe(holding(inside, whole, parts.iter().map(|(_, part)| *part).collect()));
        }
        self.add_sensors(platform, number, &format!("{}_", module.slot.name), |info| {
            parts.iter().find(|(index, _)| Some(*index) == info.entity).map_or(whole, |(_, part)| *part)
        });
        let first = number * BLOCK + FIRST_HEALTH;
        self.add_health(platform, first, whole, Watched::Module(place, None));
        for ((index, part), id) in parts.iter().zip(first + 1..) {
            if ![EntityType::MEMORY_MODULE, EntityType::DC_DC_CONVERTER].contains(&part.entity_type) {
                self.add_health(platform, id, *part, Watched::Module(place, Some(*index)));
            }
        }
    }

    fn add_sensors(
        &mut self,
        platform: &mut Platform,
        block: u16,
        prefix: &str,
        on: impl Fn(&SensorInfo) -> Entity,
    ) {
        let sensors = self.sensors.get(usize::from(block)).into_iter().flat_map(|all| all.iter().enumerate());
        let carried =
            sensors.filter(|(_, it)| matches!(it.info.quantity, Quantity::Celsius | Quantity::Watts));
        for ((index, Sensor { info, .. }), id) in carried.zip(block * BLOCK + 1..block * BLOCK + FIRST_HEALTH)
        {
            platform.describe(numeric(id, on(info), info));
            let members = Counted(vec![Names::english(&format!("{prefix}{}", info.id))]);
            platform.describe(Body::SensorNames(MemberNames { terminus_handle: HANDLE, id, members }));
            self.numeric.insert(id, (block.into(), index));
        }
    }

    fn add_health(&mut self, platform: &mut Platform, sensor_id: u16, entity: Entity, watched: Watched) {
        let health = PossibleStates { set: StateSet::HEALTH, bitmap: vec![0b1111] };
        let presence =
            watched.is_whole().then(|| PossibleStates { set: StateSet::PRESENCE, bitmap: vec![0b110] });
        let members = Counted([health].into_iter().chain(presence).collect());
        platform.describe(Body::StateSensor(StateSensor {
            terminus_handle: HANDLE,
            sensor_id,
            entity,
            sensor_init: 0,
            has_aux_names_pdr: 0,
            members,
        }));
        self.health.insert(sensor_id, watched);
    }

    /// A stale reading is never passed on as a value.
    pub(crate) fn measure(&self, id: u16, sensors: &mut Sensors) -> Option<Event> {
        let (block, index) = *self.numeric.get(&id)?;
        match self.sensors.get(block)?.get(index)?.reading(Instant::now()).value {
            Ok(value) => sensors.set_value(id, Some(value)),
            Err(Absence::Failed) => sensors.set_value(id, None),
            Err(_) => sensors.set_unknown(id),
        }
    }

    pub(crate) fn measure_all(&self, inventory: &Inventory, sensors: &mut Sensors) -> Vec<Event> {
        let mut events = Vec::from_iter(self.numeric.keys().filter_map(|id| self.measure(*id, sensors)));
        let (topology, now) = (inventory.topology(), Instant::now());
        for (id, watched) in &self.health {
            let health = match *watched {
                Watched::Controller => Some(Health::Ok),
                Watched::Baseboard => {
                    let modules = topology.modules.iter().filter_map(|module| module.health_rollup(now));
                    modules.chain(inventory.board().health(now)).max()
                }
                Watched::Module(place, part) => {
                    topology.modules.get(place).and_then(|it| health_of(it, part))
                }
            };
            let state = health.map_or(0, |health| match health {
                Health::Ok => 1,
                Health::Warning => 2,
                Health::Critical => 3,
            });
            events.extend(sensors.set_state(*id, 0, state));
            let is_empty =
                |module: &Arc<Module>| matches!(module.state, ModuleState::Absent | ModuleState::Gone);
            let is_absent = matches!(*watched, Watched::Module(place, _) if topology.modules.get(place).is_none_or(is_empty));
            events.extend(sensors.set_state(*id, 1, if is_absent { 2 } else { 1 }));
        }
        events
    }
}

fn health_of(module: &Module, part: Option<usize>) -> Option<Health> {
    let states = module.states.iter().filter(|state| state.entity == part);
    let reported = states.filter_map(|state| match state.value {
        Some(StateValue::Health(health)) => Some(health),
        _ => None,
    });
    if part.is_some() { reported.max() } else { module.health() }
}

/// `None` for what the module as a whole stands for.
fn type_of(part: &model::Entity) -> Option<EntityType> {
    Some(match part.kind {
        EntityKind::Controller => EntityType::MANAGEMENT_CONTROLLER,
        EntityKind::Accelerator => EntityType::ACCELERATOR,
        EntityKind::Memory => EntityType::MEMORY_MODULE,
        EntityKind::Regulator => EntityType::DC_DC_CONVERTER,
        EntityKind::Link => EntityType::INTER_PROCESSOR_BUS,
        EntityKind::Pcie => EntityType::PCIE_BUS,
        EntityKind::Card | EntityKind::Cooling | EntityKind::Other(_) => return None,
    })
}

fn holding(container_id: u16, container: Entity, parts: Vec<Entity>) -> Body {
    let association_type = AssociationKind::PHYSICAL;
    Body::EntityAssociation(EntityAssociation {
        container_id,
        association_type,
        container,
        contained: Counted(parts),
    })
}

/// In thousandths, as 32 signed bits.
fn numeric(sensor_id: u16, entity: Entity, info: &SensorInfo) -> Body {
    let raw = |value: f64| Number::S32((value * 1000.0).round() as i32);
    let bits =
        |limits: &[Option<f64>]| (0..).zip(limits).map(|(bit, it)| u8::from(it.is_some()) << bit).sum::<u8>();
    let model::Thresholds {
        upper_warning,
        upper_critical,
        upper_fatal,
        lower_warning,
        lower_critical,
        lower_fatal,
    } = info.thresholds;
    let base_unit = if info.quantity == Quantity::Celsius { Unit::CELSIUS } else { Unit::WATTS };
    let ranges = [
        None,
        None,
        None,
        upper_warning,
        lower_warning,
        upper_critical,
        lower_critical,
        upper_fatal,
        lower_fatal,
    ];
    Body::NumericSensor(NumericSensor {
        terminus_handle: HANDLE,
        sensor_id,
        entity,
        sensor_init: 0,
        has_aux_names_pdr: 1,
        units: Units { base_unit, unit_modifier: -3, ..Units::default() },
        rel: 0,
        conversion: Conversion {
            aux_oem_unit_handle: 0,
            is_linear: 1,
            data_size: DataSize::S32,
            resolution: 1.0,
            offset: 0.0,
            accuracy: 0,
            plus_tolerance: 0,
            minus_tolerance: 0,
        },
        hysteresis: raw(0.0),
        supported_thresholds: bits(&[
            upper_warning,
            upper_critical,
            upper_fatal,
            lower_warning,
            lower_critical,
            lower_fatal,
        ]),
        threshold_volatility: 0,
        state_transition_interval: 0.0,
        update_interval: 1.0,
        max_readable: raw(info.max.unwrap_or(f64::MAX)),
        min_readable: raw(info.min.unwrap_or(f64::MIN)),
        range_field_support: bits(&[
            None,
            None,
            None,
            upper_critical,
            lower_critical,
            upper_fatal,
            lower_fatal,
        ]),
        ranges: ranges.map(|limit| raw(limit.unwrap_or(0.0))),
    })
}

#[cfg(test)]
mod tests {
    use sideband_model::WallClock;
    use sideband_model::platform::{Attachment, FruSource, Slot, SlotKind};
    use sideband_wire::Wire;

    use super::*;

    fn slot(number: u8) -> Slot {
        Slot {
            name: format!("OAM_{number}"),
            processor: format!("GPU_{number}"),
            label: String::new(),
            kind: SlotKind::Module,
            attachment: Attachment { bus: "smbus".into(), bridge: None, address: None, static_eid: None },
            fru: FruSource::Device,
        }
    }

    #[test]
    fn slots_beyond_64_and_parts_beyond_255_are_left_out() {
        let inventory = Inventory::new(&Vec::from_iter((0..70).map(slot)), WallClock::unset());
        let link = |instance| model::Entity {
            kind: EntityKind::Link,
            instance,
            name: None,
            parent: None,
            groups: Vec::new(),
        };
        for name in ["OAM_63", "OAM_64"] {
            inventory.update(name, |module| module.entities = (0..600).map(link).collect());
        }
        let mut platform = Platform::default();
        let layout = Layout::describe(&inventory, &mut platform);
        let held =
            platform.repository.records.iter().filter_map(|record| match Pdr::decode(record).unwrap().body {
                Body::EntityAssociation(it) => Some((it.container, it.contained.0.len())),
                _ => None,
            });
        // The card holds the controller too.
        assert_eq!(Vec::from_iter(held), [(CARD, 1 + 64), (entity(MODULE, 64, IN_CARD), 255)]);
        assert_eq!(layout.health.len(), 2 + 64 + 255);
    }

    #[test]
    fn temperatures_and_powers_of_a_slot_beyond_499_are_left_out() {
        let sensor = |id: u16| {
            Sensor::new(SensorInfo {
                id: id.to_string(),
                name: id.to_string(),
                quantity: if id < 250 { Quantity::Celsius } else { Quantity::Watts },
                entity: None,
                entity_kind: None,
                min: None,
                max: None,
                thresholds: model::Thresholds::default(),
                stale_after: std::time::Duration::ZERO,
            })
        };
        let inventory = Inventory::new(&[slot(0)], WallClock::unset());
        inventory.update("OAM_0", |module| module.sensors = (0..500).map(sensor).collect());
        let layout = Layout::describe(&inventory, &mut Platform::default());
        assert_eq!(Vec::from_iter(layout.numeric.into_keys()), Vec::from_iter(1001..1500));
    }
}
