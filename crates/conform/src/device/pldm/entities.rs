//! PLDM-3, PLDM-8 and PLDM-9: the entities, their associations, and what is mapped to them.

use std::collections::{BTreeMap, BTreeSet};

use sideband_wire::pldm::pdr::{Entity, EntityAssociation};

use super::repository::Repository;
use super::{ACCELERATOR, CARD, CONTROLLER, LINK, PCIE, Without, accelerator_records, describe, records};
use crate::device::subject::Device;
use crate::tally::Tally;
use crate::{Check, Exchange, Findings};

const PHYSICAL: u8 = 0;
const LOGICAL: u8 = 1;
const SYSTEM: u16 = 0;
/// Deeper than this, a tree is taken to be a loop.
const MAX_DEPTH: usize = 32;

/// The physical associations, as each entity's container.
pub(super) struct Tree {
    parents: BTreeMap<Entity, Entity>,
    members: BTreeSet<Entity>,
}

impl Tree {
    pub(super) fn of(repository: &Repository) -> Self {
        let physical = || repository.associations().filter(|(it, _)| it.association_type.0 == PHYSICAL);
        let parents: BTreeMap<_, _> = physical()
            .flat_map(|(it, _)| it.contained.0.iter().map(|child| (*child, it.container)))
            .collect();
        let members = parents.keys().copied().chain(physical().map(|(it, _)| it.container)).collect();
        Self { parents, members }
    }

    /// From its container outwards.
    pub(super) fn ancestors(&self, entity: Entity) -> impl Iterator<Item = Entity> {
        let parent = |entity: &Entity| self.parents.get(entity).copied();
        std::iter::successors(parent(&entity), parent).take(MAX_DEPTH)
    }
}

fn association_bytes(repository: &Repository) -> Vec<Exchange> {
    repository.associations().take(4).map(|(_, bytes)| bytes.clone()).collect()
}

pub(in crate::device) async fn card(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = accelerator_records(device, findings, Without::Fail).await else { return };
    let tree = Tree::of(repository);
    let check = |name: &str, count: usize, expected: String| {
        Check::new(name, count > 0, expected, count.to_string()).with(association_bytes(repository))
    };
    let cards = repository.entities(CARD).len();
    findings.add(check("Add-in card", cards, format!("an entity of type {CARD}")));
    let parts =
        [("Management controller", CONTROLLER), ("Accelerator", ACCELERATOR), ("PCIe", PCIE), ("Link", LINK)];
    for (name, entity_type) in parts.into_iter().filter(|_| cards > 0) {
        let is_on_card = |entity: &Entity| tree.ancestors(*entity).any(|outer| outer.entity_type.0 == CARD);
        let count = repository.entities(entity_type).into_iter().filter(is_on_card).count();
        let check = check(name, count, format!("an entity of type {entity_type} within the card"));
        // A card with one accelerator may have no link to another.
        findings.add(if entity_type == LINK { check.advisory() } else { check });
    }
}

pub(in crate::device) async fn associations(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = records(device, findings, Without::Fail).await else { return };
    let tree = Tree::of(repository);
    let (mut physical, mut logical) = (Tally::default(), Tally::default());
    let (mut containers, mut placed) = (BTreeMap::new(), BTreeSet::new());
    for (association, bytes) in repository.associations() {
        let EntityAssociation { container_id, association_type, container, contained } = association;
        let children = || contained.0.iter().copied();
        // Several records may share an ID, to list many children of one container.
        let fault = if *container_id == SYSTEM {
            Some("has the system's container ID, 0".to_owned())
        } else if *containers.entry(*container_id).or_insert(*container) != *container {
            Some(format!("shares container ID {container_id} with another entity"))
        } else if association_type.0 == LOGICAL {
            let is_known = |child: &Entity| {
                tree.members.contains(child) || child.entity_type != child.entity_type.physical()
            };
            children()
                .find(|child| !is_known(child))
                .map(|child| format!("groups {}, which is not in the physical tree", describe(child)))
        } else if association_type.0 != PHYSICAL {
            Some(format!("has the association type {}", association_type.0))
        } else if let Some(child) = children().find(|child| child.entity_container_id != *container_id) {
            Some(format!("is container {container_id}, and holds {}", describe(child)))
        } else if let Some(child) = children().find(|child| !placed.insert(*child)) {
            Some(format!("holds {} a second time", describe(child)))
        } else if tree.ancestors(*container).count() == MAX_DEPTH {
            Some(format!("is part of a loop, or over {MAX_DEPTH} levels deep"))
        } else {
            None
        };
        let tally = if association_type.0 == LOGICAL { &mut logical } else { &mut physical };
        tally.note(fault.map(|fault| format!("{} {fault}", bytes.what)), &[bytes]);
    }
    let (name, expected) = ("Physical associations", "a tree, in which each part names its container");
    findings.add(physical.check(name, expected).unwrap_or_else(|| Check::new(name, false, expected, "none")));
    findings.checks.extend(logical.check("Logical associations", "groups of parts that the device has"));
    let roots: Vec<_> =
        tree.members.iter().filter(|entity| !tree.parents.contains_key(*entity)).take(8).collect();
    if roots.len() > 1 {
        let got: Vec<_> = roots.into_iter().copied().map(describe).collect();
        findings.add(
            Check::new("The tree's root", false, "one", got.join(", "))
                .advisory()
                .with(association_bytes(repository)),
        );
    }
}

pub(in crate::device) async fn mapping(device: &Device<'_>, findings: &mut Findings) {
    let Some(repository) = records(device, findings, Without::Skip).await else { return };
    let mut known = Tree::of(repository).members;
    known.extend(repository.associations().map(|(association, _)| association.container));
    let (mut mapped, mut unique, mut ids) = (Tally::default(), Tally::default(), BTreeSet::new());
    for (kind, id, entity, bytes) in repository.instruments() {
        let orphan = format!("{kind} {id} is on {}, which no association names", describe(entity));
        mapped.note((!known.contains(&entity)).then_some(orphan), &[bytes]);
        let is_new = ids.insert((kind, id)) && ![0, u16::MAX].contains(&id);
        unique.note((!is_new).then(|| format!("{kind} ID {id} is reserved, or used twice")), &[bytes]);
    }
    findings.checks.extend(mapped.check("Sensors and effecters", "each on an entity of an association"));
    findings.checks.extend(unique.check("Their IDs", "one each"));
}
