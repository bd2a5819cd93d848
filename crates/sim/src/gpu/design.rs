//! What the simulated GPU is made of, and the PDRs that say so.

use sideband_wire::Counted;
use sideband_wire::mctp::Eid;
use sideband_wire::pldm::pdr::*;
use sideband_wire::pldm::vocabulary::{EntityType, StateSet, Unit};
use sideband_wire::pldm::{DataSize, Number};

use super::load::Source::{self, Current, Energy, Heat, Power, Voltage};
use crate::scenario::SensorCount;

pub(super) const LINKS: u8 = 6;
const MEMORY_STACKS: u8 = 8;
const HANDLE: u16 = 1;
const OCP_IANA: u32 = 42623;

pub(super) const CARD_CAP: u16 = 1;
pub(super) const GPU_CAP: u16 = 2;
pub(super) const RESET: u16 = 3;
pub(super) const RESET_TO_DEFAULTS: u16 = 4;
/// State sensors' IDs follow from here, in the order of [`watched_entities`].
pub(super) const FIRST_STATE_SENSOR: u16 = 5000;
/// The member of the card's and each link's state sensor that follows health: presence, or link state.
pub(super) const SECOND_MEMBER: u8 = 1;

pub(super) const IN_CARD: u16 = 100;
const IN_GPU: u16 = 200;

pub(super) const fn entity(
    entity_type: EntityType,
    entity_instance: u16,
    entity_container_id: u16,
) -> Entity {
    Entity { entity_type, entity_instance, entity_container_id }
}

pub(super) const CARD: Entity = entity(EntityType::ADD_IN_CARD, 1, 0);
pub(super) const CONTROLLER: Entity = entity(EntityType::MANAGEMENT_CONTROLLER, 1, IN_CARD);
const GPU: Entity = entity(EntityType::ACCELERATOR, 1, IN_CARD);
const PCIE: Entity = entity(EntityType::PCIE_BUS, 1, IN_CARD);
const CARD_REGULATOR: Entity = entity(EntityType::DC_DC_CONVERTER, 1, IN_CARD);
const CORE_REGULATOR: Entity = entity(EntityType::DC_DC_CONVERTER, 1, IN_GPU);
const MEMORY_REGULATOR: Entity = entity(EntityType::DC_DC_CONVERTER, 2, IN_GPU);
const COLD_PLATE: Entity = entity(EntityType::COOLING_SUBSYSTEM.logical(), 1, IN_CARD);

fn links() -> impl Iterator<Item = Entity> {
    (1..=LINKS).map(|link| entity(EntityType::INTER_PROCESSOR_BUS, link.into(), IN_CARD))
}

fn memory() -> impl Iterator<Item = Entity> {
    (1..=MEMORY_STACKS).map(|stack| entity(EntityType::MEMORY_MODULE, stack.into(), IN_GPU))
}

/// Those that have a health sensor.
pub(super) fn watched_entities() -> impl Iterator<Item = Entity> {
    [CARD, CONTROLLER, GPU, PCIE].into_iter().chain(links())
}

#[derive(Debug, Clone)]
pub(super) struct SensorDesign {
    pub(super) id: u16,
    pub(super) entity: Entity,
    pub(super) source: Source,
    pub(super) name: String,
}

pub(super) const INLET_SENSOR: u16 = 1;

pub(super) fn sensors(thermal_only: Option<SensorCount>, extra: bool) -> Vec<SensorDesign> {
    let fixed = [
        ("Inlet_Temp", CARD, Heat(0.02)),
        ("Outlet_Temp", CARD, Heat(0.45)),
        ("Total_Power", CARD, Power(1.0)),
        ("Board_Power", CARD, Power(0.08)),
        ("GPU_Temp", GPU, Heat(1.0)),
        ("GPU_Hotspot_Temp", GPU, Heat(1.15)),
        ("GPU_Power", GPU, Power(0.72)),
        ("HBM_Power", GPU, Power(0.2)),
        ("Controller_Temp", CONTROLLER, Heat(0.3)),
        ("PCIe_Temp", PCIE, Heat(0.5)),
        ("Board_VR_Temp", CARD_REGULATOR, Heat(0.6)),
        ("Core_VR_Temp", CORE_REGULATOR, Heat(0.85)),
        ("HBM_VR_Temp", MEMORY_REGULATOR, Heat(0.7)),
        ("Energy", CARD, Energy),
        ("Input_Voltage", CARD, Voltage(54.0)),
        ("Input_Current", CARD, Current(1.0, 54.0)),
        ("Board_VR_Voltage", CARD_REGULATOR, Voltage(12.0)),
        ("Board_VR_Current", CARD_REGULATOR, Current(0.97, 12.0)),
        ("Core_VR_Voltage", CORE_REGULATOR, Voltage(0.85)),
        ("Core_VR_Current", CORE_REGULATOR, Current(0.72, 0.85)),
    ];
    let numbered =
        |stem: &str, index: usize, entity, share| (format!("{stem}{index}_Temp"), entity, Heat(share));
    let mut sensors: Vec<_> = (fixed
        .map(|(name, entity, source)| (name.to_owned(), entity, source))
        .into_iter())
    .chain(
        memory().enumerate().map(|(index, stack)| numbered("HBM", index, stack, 0.8 + 0.01 * index as f64)),
    )
    .chain(links().enumerate().map(|(index, link)| numbered("Link", index, link, 0.55 + 0.02 * index as f64)))
    .collect();
    if let Some(SensorCount(count)) = thermal_only {
        sensors.retain(|(.., source)| matches!(source, Heat(_) | Power(_)));
        sensors.extend((0..count.into()).map(|index| numbered("Die", index, GPU, 0.9)));
        sensors.truncate(count.into());
    }
    sensors.extend(extra.then(|| ("Mezzanine_Temp".to_owned(), CARD, Heat(0.2))));
    (1..).zip(sensors).map(|(id, (name, entity, source))| SensorDesign { id, entity, source, name }).collect()
}

pub(super) fn association(
    container_id: u16,
    association_type: AssociationKind,
    container: Entity,
    parts: Vec<Entity>,
) -> Body {
    Body::EntityAssociation(EntityAssociation {
        container_id,
        association_type,
        container,
        contained: Counted(parts),
    })
}

pub(super) fn locator() -> Body {
    let locator = Locator::Eid(Eid::NULL);
    Body::TerminusLocator(TerminusLocator {
        terminus_handle: HANDLE,
        validity: 1,
        tid: 0,
        container_id: 0,
        locator,
    })
}

/// Every record, in the repository's order.
pub(super) fn records(sensors: &[SensorDesign]) -> Vec<Body> {
    let on_card = [CONTROLLER, GPU, PCIE, CARD_REGULATOR].into_iter().chain(links()).collect();
    let on_gpu = [CORE_REGULATOR, MEMORY_REGULATOR].into_iter().chain(memory()).collect();
    let mut records = vec![
        locator(),
        association(IN_CARD, AssociationKind::PHYSICAL, CARD, on_card),
        association(IN_GPU, AssociationKind::PHYSICAL, GPU, on_gpu),
        association(300, AssociationKind::LOGICAL, COLD_PLATE, [GPU].into_iter().chain(memory()).collect()),
        Body::EntityNames(EntityNames {
            entity: COLD_PLATE,
            shared_name_count: 0,
            names: Names::english("Cold plate"),
        }),
    ];
    records.extend(sensors.iter().flat_map(sensor_records));
    let watched = (FIRST_STATE_SENSOR..).zip(watched_entities());
    records.extend(watched.map(|sensor| state_sensor(sensor, EntityType::INTER_PROCESSOR_BUS)));
    records.extend(effecters());
    records
}

fn names(id: u16, name: &str) -> MemberNames {
    MemberNames { terminus_handle: HANDLE, id, members: Counted(vec![Names::english(name)]) }
}

fn milli(base_unit: Unit, data_size: DataSize) -> (Units, Conversion) {
    let conversion = Conversion {
        aux_oem_unit_handle: 0,
        is_linear: 1,
        data_size,
        resolution: 1.0,
        offset: 0.0,
        accuracy: 0,
        plus_tolerance: 0,
        minus_tolerance: 0,
    };
    (Units { base_unit, unit_modifier: -3, ..Units::default() }, conversion)
}

/// The memory stacks have compact records, and the rest full ones with a record for the name.
pub(super) fn sensor_records(sensor: &SensorDesign) -> Vec<Body> {
    // The unit, the largest reading, then upper warning, critical and fatal, and the lower ones. 0 is none.
    let (unit, max, limits) = match sensor.source {
        Heat(_) => (Unit::CELSIUS, 200.0, [85.0, 95.0, 105.0, 0.0, 0.0, 0.0]),
        Power(share) => (Unit::WATTS, 1000.0, [750.0 * share, 800.0 * share, 0.0, 0.0, 0.0, 0.0]),
        Voltage(volts) => {
            (Unit::VOLTS, volts * 2.0, [1.05, 1.1, 1.15, 0.95, 0.9, 0.85].map(|share| volts * share))
        }
        Current(..) => (Unit::AMPERES, 1000.0, [0.0; 6]),
        Energy => (Unit::JOULES, 0.0, [0.0; 6]),
    };
    let [warning, critical, fatal, low_warning, low_critical, low_fatal] =
        limits.map(|l| (l * 1000.0).round() as i32);
    if sensor.entity.entity_type == EntityType::MEMORY_MODULE {
        return vec![Body::CompactSensor(CompactSensor {
            terminus_handle: HANDLE,
            sensor_id: sensor.id,
            entity: sensor.entity,
            base_unit: unit,
            unit_modifier: -3,
            occurrence_rate: 0,
            range_field_support: 0b01_0101,
            ranges: [warning, 0, critical, 0, fatal, 0],
            name: sensor.name.clone(),
        })];
    }
    let (mut units, mut conversion) = milli(unit, DataSize::S32);
    let (zero, max_readable) = if unit == Unit::JOULES {
        // Millijoules would fill 32 bits within the hour.
        (units.unit_modifier, conversion.data_size, conversion.resolution) = (0, DataSize::U32, 10.0);
        (Number::U32(0), Number::U32(u32::MAX))
    } else {
        (Number::S32(0), Number::S32((max * 1000.0) as i32))
    };
    let record = NumericSensor {
        terminus_handle: HANDLE,
        sensor_id: sensor.id,
        entity: sensor.entity,
        sensor_init: 0,
        has_aux_names_pdr: 1,
        units,
        rel: 0,
        conversion,
        hysteresis: zero,
        supported_thresholds: (0..).zip(limits).map(|(bit, limit)| u8::from(limit != 0.0) << bit).sum(),
        threshold_volatility: 0,
        state_transition_interval: 0.0,
        update_interval: 0.25,
        max_readable,
        min_readable: zero,
        range_field_support: (3..)
            .zip([critical, low_critical, fatal, low_fatal])
            .map(|(bit, l)| u8::from(l != 0) << bit)
            .sum(),
        ranges: [0, 0, 0, warning, low_warning, critical, low_critical, fatal, low_fatal].map(Number::S32),
    };
    vec![Body::NumericSensor(record), Body::SensorNames(names(sensor.id, &sensor.name))]
}

/// An entity of the type `link` has a link state too.
pub(super) fn state_sensor((sensor_id, entity): (u16, Entity), link: EntityType) -> Body {
    let health = PossibleStates { set: StateSet::HEALTH, bitmap: vec![0b1_1110] };
    let second = match entity.entity_type {
        EntityType::ADD_IN_CARD => Some(StateSet::PRESENCE),
        other if other == link => Some(StateSet::LINK),
        _ => None,
    };
    let members = [health].into_iter().chain(second.map(|set| PossibleStates { set, bitmap: vec![0b110] }));
    let members = Counted(members.collect());
    Body::StateSensor(StateSensor {
        terminus_handle: HANDLE,
        sensor_id,
        entity,
        sensor_init: 0,
        has_aux_names_pdr: 0,
        members,
    })
}

fn on_controller(effecter_id: u16, set: StateSet, states: u8) -> Body {
    Body::StateEffecter(StateEffecter {
        terminus_handle: HANDLE,
        effecter_id,
        entity: CONTROLLER,
        effecter_semantic_id: 0,
        effecter_init: 0,
        has_description_pdr: 0,
        members: Counted(vec![PossibleStates { set, bitmap: vec![states] }]),
    })
}

pub(super) fn reset_effecter() -> Body {
    on_controller(RESET, StateSet::RESTART_CAUSE, 0b1100)
}

fn effecters() -> Vec<Body> {
    let (units, conversion) = milli(Unit::WATTS, DataSize::U32);
    let cap = |effecter_id, entity, min_watts: u32, max_watts: u32| {
        let [min_settable, max_settable] = [min_watts, max_watts].map(|watts| Number::U32(watts * 1000));
        Body::NumericEffecter(NumericEffecter {
            terminus_handle: HANDLE,
            effecter_id,
            entity,
            effecter_semantic_id: 0,
            effecter_init: 0,
            has_aux_names_pdr: 1,
            units,
            conversion,
            state_transition_interval: 0.0,
            transition_interval: 0.25,
            max_settable,
            min_settable,
            range_field_support: 0b1_1001,
            ranges: [max_settable, Number::U32(0), Number::U32(0), max_settable, min_settable],
        })
    };
    vec![
        cap(CARD_CAP, CARD, 200, 700),
        Body::EffecterNames(names(CARD_CAP, "Power_Cap")),
        cap(GPU_CAP, GPU, 140, 500),
        Body::EffecterNames(names(GPU_CAP, "GPU_Power_Cap")),
        reset_effecter(),
        on_controller(RESET_TO_DEFAULTS, StateSet::RESET_TO_DEFAULTS, 0b10),
        Body::OemStateSet(OemStateSet {
            terminus_handle: HANDLE,
            oem_state_set_id_handle: StateSet::RESET_TO_DEFAULTS,
            vendor_iana: OCP_IANA,
            oem_state_set_id: StateSet::RESET_TO_DEFAULTS,
            unspecified_value_hint: 0,
            states: Counted(vec![OemState {
                min_state_value: 1,
                max_state_value: 1,
                names: Names::english("Reset to defaults"),
            }]),
        }),
    ]
}
