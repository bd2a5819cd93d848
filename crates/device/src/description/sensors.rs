//! Numeric sensors: their names, units and limits. Nonsense limits never cost a reading.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sideband_model::inventory::{Quantity, Sensor, SensorInfo, Thresholds};
use sideband_model::platform::SensorLimits;
use sideband_wire::pldm::Number;
use sideband_wire::pldm::pdr::{Body, Scale};
use sideband_wire::pldm::vocabulary::Unit;

use super::entities::{self, Entities};
use super::{Ids, Names};
use crate::poll::{self, Job, Source};
use crate::slot::SlotState;

const THERMAL_STALE_AFTER: Duration = Duration::from_secs(5);
const OTHER_STALE_AFTER: Duration = Duration::from_secs(30);
/// In a PDR's `sensorInit`: the sensor is off until it is told otherwise.
const NEEDS_ENABLING: u8 = 2;

/// From a raw reading to the inventory's unit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Conversion {
    scale: Scale,
    unit: Unit,
}

/// Gives sensors their IDs, applies the model's quirks, and checks the limits.
pub(crate) struct SensorList<'a> {
    slot: &'a SlotState,
    ids: Ids,
    sensors: Vec<Sensor>,
}

impl Conversion {
    pub(crate) fn value(&self, raw: Number) -> f64 {
        self.to_celsius(self.scale.value(raw))
    }

    fn to_celsius(self, value: f64) -> f64 {
        match self.unit {
            Unit::FAHRENHEIT => (value - 32.0) / 1.8,
            Unit::KELVINS => value - 273.15,
            _ => value,
        }
    }
}

fn quantity(unit: Unit, rate: u8) -> Quantity {
    match unit {
        _ if rate != 0 => Quantity::Other,
        Unit::CELSIUS | Unit::FAHRENHEIT | Unit::KELVINS => Quantity::Celsius,
        Unit::WATTS => Quantity::Watts,
        Unit::JOULES => Quantity::Joules,
        Unit::VOLTS => Quantity::Volts,
        Unit::AMPERES => Quantity::Amperes,
        Unit::HERTZ => Quantity::Hertz,
        Unit::RPM => Quantity::Rpm,
        Unit::PERCENT => Quantity::Percent,
        _ => Quantity::Other,
    }
}

pub(super) fn describe(
    slot: &SlotState,
    records: &[Body],
    names: &Names<'_>,
    entities: &mut Entities,
) -> (Arc<[Sensor]>, Vec<Job>) {
    let (mut list, mut jobs, mut seen) = (SensorList::new(slot), Vec::new(), BTreeSet::new());
    for record in records {
        let (id, entity, unit, rate, mut scale, range, thresholds, own_name) = match record {
            Body::NumericSensor(pdr) => {
                let (scale, range) =
                    (Scale::new(pdr.units, pdr.conversion), Some([pdr.min_readable, pdr.max_readable]));
                (
                    pdr.sensor_id,
                    pdr.entity,
                    pdr.units.base_unit,
                    pdr.units.rate_unit,
                    scale,
                    range,
                    pdr.thresholds(),
                    "",
                )
            }
            Body::CompactSensor(pdr) => {
                let scale = Scale::power_of_ten(pdr.unit_modifier);
                (
                    pdr.sensor_id,
                    pdr.entity,
                    pdr.base_unit,
                    pdr.occurrence_rate,
                    scale,
                    None,
                    pdr.thresholds(),
                    &*pdr.name,
                )
            }
            _ => continue,
        };
        if !seen.insert(id) {
            slot.report_defect(format!("two PDRs describe sensor {id}, and the first is used"));
            continue;
        }
        if !scale.resolution.is_normal() || !scale.offset.is_finite() {
            slot.report_defect(format!(
                "sensor {id} has no usable resolution and offset, so 1 and 0 are used"
            ));
            scale = Scale::power_of_ten(scale.modifier);
        }
        let conversion = Conversion { scale, unit };
        let name = Some(own_name).filter(|name| !name.is_empty()).or_else(|| names.get(id, 0));
        let [upper_warning, upper_critical, upper_fatal, lower_warning, lower_critical, lower_fatal] =
            thresholds.map(|limit| {
                limit.map(|limit| conversion.to_celsius(limit)).filter(|limit| limit.is_finite())
            });
        let [min, max] = range.map_or([None; 2], |range| {
            range.map(|raw| Some(conversion.value(raw)).filter(|it| it.is_finite()))
        });
        let info = SensorInfo {
            entity: Some(entities.index(entity)),
            entity_kind: Some(entities::kind(entity.entity_type)),
            min,
            max,
            thresholds: Thresholds {
                upper_warning,
                upper_critical,
                upper_fatal,
                lower_warning,
                lower_critical,
                lower_fatal,
            },
            ..SensorList::plain(
                &name.map_or_else(|| format!("Sensor_{id}"), str::to_owned),
                quantity(unit, rate),
            )
        };
        let needs_enabling = matches!(record, Body::NumericSensor(pdr) if pdr.sensor_init == NEEDS_ENABLING);
        let thermal = poll::is_thermal(info.quantity);
        jobs.push(Job::new(
            thermal,
            Source::Pldm { id, index: list.add(info, id), conversion, needs_enabling },
        ));
    }
    (list.finish(), jobs)
}

impl<'a> SensorList<'a> {
    pub(crate) fn new(slot: &'a SlotState) -> Self {
        Self { slot, ids: Ids::default(), sensors: Vec::new() }
    }

    /// A sensor with no entity and no limits.
    pub(crate) fn plain(name: &str, quantity: Quantity) -> SensorInfo {
        SensorInfo {
            id: String::new(),
            name: name.into(),
            quantity,
            entity: None,
            entity_kind: None,
            min: None,
            max: None,
            thresholds: Thresholds::default(),
            stale_after: if poll::is_thermal(quantity) { THERMAL_STALE_AFTER } else { OTHER_STALE_AFTER },
        }
    }

    /// Gives the sensor's index.
    pub(crate) fn add(&mut self, mut info: SensorInfo, number: u16) -> usize {
        info.id = self.ids.make(&info.name, number);
        let model = self.slot.module().asset.as_ref().and_then(|asset| asset.model.clone());
        let quirks = self.slot.shared.quirks.iter().filter(|quirk| model.as_ref() == Some(&quirk.model));
        let corrections: Vec<_> = quirks.filter_map(|quirk| quirk.sensors.get(&info.id)).collect();
        corrections.into_iter().for_each(|limits| correct(&mut info, limits));
        if let Some(fault) = check_limits(&mut info) {
            self.slot.report_defect(format!(
                "sensor {}: {fault}. A quirk for its model can correct that",
                info.id
            ));
        }
        self.sensors.push(Sensor::new(info));
        self.sensors.len() - 1
    }

    pub(crate) fn finish(self) -> Arc<[Sensor]> {
        self.sensors.into()
    }
}

fn correct(info: &mut SensorInfo, limits: &SensorLimits) {
    let own = &mut info.thresholds;
    for (own, corrected) in [
        (&mut info.min, limits.min),
        (&mut info.max, limits.max),
        (&mut own.upper_warning, limits.upper_warning),
        (&mut own.upper_critical, limits.upper_critical),
        (&mut own.upper_fatal, limits.upper_fatal),
        (&mut own.lower_warning, limits.lower_warning),
        (&mut own.lower_critical, limits.lower_critical),
        (&mut own.lower_fatal, limits.lower_fatal),
    ] {
        *own = corrected.or(*own);
    }
}

/// Says what is wrong, and drops the limits that would mislead.
fn check_limits(info: &mut SensorInfo) -> Option<String> {
    let limits = info.thresholds;
    let lower: Vec<f64> =
        [limits.lower_fatal, limits.lower_critical, limits.lower_warning].into_iter().flatten().collect();
    let upper: Vec<f64> =
        [limits.upper_warning, limits.upper_critical, limits.upper_fatal].into_iter().flatten().collect();
    let all = [lower.as_slice(), &upper].concat();
    let mut faults = Vec::new();
    if lower.iter().any(|low| upper.iter().any(|high| low >= high)) {
        // Every reading would be past one of them.
        info.thresholds = Thresholds::default();
        faults.push(format!("its thresholds {all:?} leave no normal range, and are not used"));
    } else if !all.is_sorted() {
        faults.push(format!("its thresholds {all:?} are out of order"));
    }
    if let (Some(min), Some(max)) = (info.min, info.max)
        && (min >= max || all.iter().any(|limit| !(min..=max).contains(limit)))
    {
        (info.min, info.max) = (None, None);
        faults
            .push(format!("its range, {min} to {max}, is empty or leaves out a threshold, and is not used"));
    }
    (!faults.is_empty()).then(|| faults.join("; "))
}
