//! Which of a package's images go to which device.

use std::sync::Arc;

use sideband_model::inventory::{Activation, ModuleState};
use sideband_model::update::{DeviceJob, Job, Part, Rejection, Remedy, Round};
use sideband_wire::package::{Component, Package, Record};
use sideband_wire::pldm::firmware::activation;

use crate::firmware::Entry;
use crate::lock;
use crate::slot::SlotState;

/// Fills in the job's devices, and the slots that it has to pass over.
pub(super) fn make(package: &Package, job: &mut Job, slots: &[Arc<SlotState>]) -> Result<(), Rejection> {
    let targets = job.targets.clone();
    let is_target = |entry: &&Entry| {
        entry.info.updateable && targets.as_ref().is_none_or(|ids| ids.contains(&entry.info.id))
    };
    let mut has_targets = targets.is_none();
    for slot in slots {
        let (name, state, entries) =
            (slot.slot.name.clone(), slot.module().state, lock(&slot.firmware).clone());
        has_targets |= entries.iter().any(|entry| is_target(&entry));
        let parts = entries.iter().filter(is_target).filter_map(|entry| part(package, entry));
        let mut parts: Vec<_> = parts.map(|part| if job.deferred { deferred(part) } else { part }).collect();
        // The package's order is the order of sending.
        parts.sort_by_key(|part| (part.round, part.image));
        match state {
            ModuleState::Gone if !parts.is_empty() && targets.is_none() => job.gone.push(name),
            _ if !parts.is_empty() => {
                drop(job.devices.insert(name, DeviceJob { parts, ..DeviceJob::default() }))
            }
            ModuleState::Absent | ModuleState::Gone | ModuleState::Ready => {}
            _ => job.unasked.extend((entries.is_empty() && targets.is_none()).then_some(name)),
        }
    }
    let fits_nothing = job.devices.is_empty() && job.unasked.is_empty() && job.gone.is_empty();
    if fits_nothing && has_targets { Err(Rejection::Foreign) } else { Ok(()) }
}

fn deferred(mut part: Part) -> Part {
    if part.activation.contains(&Activation::Automatic) {
        part.fail(
            "the device would activate it at once, and it was asked to wait for a reset",
            Remedy::Immediate,
        );
    }
    Part { self_contained: false, ..part }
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
