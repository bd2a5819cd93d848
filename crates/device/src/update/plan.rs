//! Which of a package's images go to which device.

use std::collections::BTreeMap;
use std::sync::Arc;

use sideband_model::inventory::ModuleState;
use sideband_model::update::{DeviceJob, Part, Rejection, Round};
use sideband_wire::package::{Component, Package, Record};
use sideband_wire::pldm::firmware::activation;

use crate::firmware::Entry;
use crate::lock;
use crate::slot::SlotState;

pub(super) struct Plan {
    pub(super) devices: Result<BTreeMap<String, DeviceJob>, Rejection>,
    pub(super) unasked: Vec<String>,
}

pub(super) fn make(package: &Package, targets: Option<&[String]>, slots: &[Arc<SlotState>]) -> Plan {
    let is_target =
        |entry: &&Entry| entry.info.updateable && targets.is_none_or(|ids| ids.contains(&entry.info.id));
    let (mut devices, mut unasked, mut has_targets) = (BTreeMap::new(), Vec::new(), targets.is_none());
    for slot in slots {
        let entries = lock(&slot.firmware).clone();
        let is_there = !matches!(slot.module().state, ModuleState::Absent | ModuleState::Gone);
        if entries.is_empty() && is_there && slot.module().state != ModuleState::Ready && targets.is_none() {
            unasked.push(slot.slot.name.clone());
        }
        has_targets |= entries.iter().any(|entry| is_target(&entry));
        let mut parts: Vec<_> =
            entries.iter().filter(is_target).filter_map(|entry| part(package, entry)).collect();
        // The package's order is the order of sending.
        parts.sort_by_key(|part| (part.round, part.image));
        if !parts.is_empty() && (is_there || targets.is_some()) {
            devices.insert(slot.slot.name.clone(), DeviceJob { parts, ..DeviceJob::default() });
        }
    }
    Plan {
        devices: if devices.is_empty() && has_targets { Err(Rejection::Foreign) } else { Ok(devices) },
        unasked,
    }
}

pub(super) fn record(package: &Package, round: Round) -> Option<&Record> {
    match round {
        Round::Downstream(position) => package.downstream.get(position),
        Round::Device(position) => package.devices.get(position),
    }
}

/// The first record that fits decides. A downstream device has one image, whatever the package calls it.
fn part(package: &Package, entry: &Entry) -> Option<Part> {
    let is_downstream = entry.component.is_downstream();
    let records = if is_downstream { &package.downstream } else { &package.devices };
    let (position, record) =
        records.iter().enumerate().find(|(_, record)| record.matches(&entry.descriptors))?;
    let images = record.components.iter().filter_map(|&image| Some((image, package.components.get(image)?)));
    let wanted = (entry.component.classification, entry.component.identifier);
    let (image, component) =
        { images }.find(|(_, image)| is_downstream || (image.classification, image.identifier) == wanted)?;
    let (active, pending) = (&entry.banks.active, &entry.banks.pending);
    let is_too_old = is_downstream
        && record.options & Record::HAS_MINIMUM_VERSION != 0
        && active.comparison_stamp < record.minimum_stamp;
    // A stamp confirms the update only if the device could not have given it before.
    let is_telling = ![Component::NO_STAMP, active.comparison_stamp, pending.comparison_stamp]
        .contains(&component.comparison_stamp);
    Some(Part {
        firmware: entry.info.id.clone(),
        version: component.version.text().unwrap_or_default(),
        stamp: is_telling.then_some(component.comparison_stamp),
        size: component.size,
        round: if is_downstream { Round::Downstream(position) } else { Round::Device(position) },
        image,
        self_contained: !is_too_old
            && component.requested_activation & entry.banks.activation_methods & activation::SELF_CONTAINED
                != 0,
        activation: entry.info.activation.clone(),
        ..Part::default()
    })
}
