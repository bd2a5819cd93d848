//! The effecters that OCP asks for: power caps, reset, and reset to defaults.

use std::collections::BTreeSet;

use sideband_model::inventory::PowerCap;
use sideband_wire::pldm::DataSize;
use sideband_wire::pldm::pdr::{Body, Scale};
use sideband_wire::pldm::vocabulary::{EntityType, StateSet, Unit};
use sideband_wire::vdm::VendorId;

use super::entities::Entities;
use super::{Ids, Names};
use crate::slot::SlotState;

/// OCP names no state set for reset, so these standard ones are looked for, gentlest first: a warm reset,
/// a requested restart, a hard reset.
const RESETS: [(StateSet, u8); 3] =
    [(StateSet::RESTART_CAUSE, 3), (StateSet::SOFTWARE_TERMINATION, 6), (StateSet::RESTART_CAUSE, 2)];

#[derive(Debug, Clone)]
pub(crate) struct Cap {
    pub(crate) info: PowerCap,
    pub(crate) effecter_id: u16,
    pub(crate) scale: Scale,
    pub(crate) size: DataSize,
}

/// One state of one member of a state effecter.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Trigger {
    pub(crate) effecter_id: u16,
    pub(crate) members: usize,
    pub(crate) member: usize,
    pub(crate) state: u8,
}

/// Every numeric effecter in watts is a cap.
pub(super) fn caps(
    slot: &SlotState,
    records: &[Body],
    names: &Names<'_>,
    entities: &mut Entities,
) -> Vec<Cap> {
    let (mut caps, mut ids, mut seen) = (Vec::new(), Ids::default(), BTreeSet::new());
    for record in records {
        let Body::NumericEffecter(pdr) = record else { continue };
        if (pdr.units.base_unit, pdr.units.rate_unit) != (Unit::WATTS, 0) {
            continue;
        }
        let (effecter_id, scale) = (pdr.effecter_id, Scale::new(pdr.units, pdr.conversion));
        let (min, max) = (scale.value(pdr.min_settable), scale.value(pdr.max_settable));
        if !(min.is_finite() && max.is_finite() && min < max) {
            slot.report_defect(format!(
                "power cap {effecter_id} can be set from {min} to {max} W, and is not offered"
            ));
            continue;
        }
        if !seen.insert(effecter_id) {
            slot.report_defect(format!("two PDRs describe power cap {effecter_id}, and the first is used"));
            continue;
        }
        let name =
            names.get(effecter_id, 0).map_or_else(|| format!("Power_Cap_{effecter_id}"), str::to_owned);
        let (id, entity) = (ids.make(&name, effecter_id), Some(entities.index(pdr.entity)));
        let default = pdr.nominal().filter(|nominal| (min..=max).contains(nominal));
        let info = PowerCap { id, name, entity, min, max, default, present: None };
        caps.push(Cap { info, effecter_id, scale, size: pdr.conversion.data_size });
    }
    caps
}

pub(super) fn reset(records: &[Body]) -> Option<Trigger> {
    RESETS.into_iter().find_map(|(set, state)| trigger(records, set, state))
}

/// Its state set may be given by number, or by the handle of an OEM state set record.
pub(super) fn reset_to_defaults(records: &[Body]) -> Option<Trigger> {
    let handles = records.iter().filter_map(|record| match record {
        Body::OemStateSet(oem)
            if (VendorId::Iana(oem.vendor_iana), oem.oem_state_set_id)
                == (VendorId::OCP, StateSet::RESET_TO_DEFAULTS) =>
        {
            Some(oem.oem_state_set_id_handle)
        }
        _ => None,
    });
    handles.take(1).chain([StateSet::RESET_TO_DEFAULTS]).find_map(|set| trigger(records, set, 1))
}

/// Only on the management controller: the same set on another part would restart that part.
fn trigger(records: &[Body], set: StateSet, state: u8) -> Option<Trigger> {
    records.iter().find_map(|record| match record {
        Body::StateEffecter(pdr)
            if pdr.entity.entity_type.physical() == EntityType::MANAGEMENT_CONTROLLER =>
        {
            let member = pdr.members.0.iter().position(|member| member.set == set && member.allows(state))?;
            Some(Trigger { effecter_id: pdr.effecter_id, members: pdr.members.0.len(), member, state })
        }
        _ => None,
    })
}
