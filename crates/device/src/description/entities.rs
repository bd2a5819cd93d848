//! The physical tree of a device's parts, and the logical groups across it.

use std::collections::BTreeMap;
use std::sync::Arc;

use sideband_model::inventory::{Entity, EntityKind};
use sideband_wire::pldm::pdr::{self, AssociationKind, Body};
use sideband_wire::pldm::vocabulary::EntityType;

use crate::slot::SlotState;

/// The containers around one part.
const MAX_DEPTH: usize = 16;
/// Associations bring in no parts beyond so many. A repository has room for 170,000.
const MAX_PARTS: usize = 4096;

#[derive(Default)]
pub(super) struct Entities {
    list: Vec<Entity>,
    indices: BTreeMap<pdr::Entity, usize>,
}

impl Entities {
    pub(super) fn new(slot: &SlotState, records: &[Body]) -> Self {
        let (mut entities, mut is_full) = (Self::default(), false);
        for record in records {
            match record {
                Body::EntityAssociation(association) => {
                    let container = entities.index(association.container);
                    for part in &association.contained.0 {
                        if entities.list.len() >= MAX_PARTS && !entities.indices.contains_key(part) {
                            is_full = true;
                        } else if !entities.place(*part, container, association.association_type) {
                            slot.report_defect(format!(
                                "container {} holds itself, or nests over {MAX_DEPTH} deep",
                                association.container_id
                            ));
                        }
                    }
                }
                Body::EntityNames(names) => entities.edit(names.entity, |entity| {
                    entity.name = names.names.preferred().map(str::to_owned);
                }),
                _ => {}
            }
        }
        if is_full {
            slot.report_defect(format!("its parts are cut off at the limit of {MAX_PARTS}"));
        }
        // A tree that is described from the inside out shows its depth only now.
        for index in 0..entities.list.len() {
            if entities.outwards_from(index).nth(MAX_DEPTH + 1).is_some()
                && let Some(entity) = entities.list.get_mut(index)
            {
                entity.parent = None;
                slot.report_defect(format!("its parts nest over {MAX_DEPTH} deep"));
            }
        }
        entities
    }

    /// An entity that no association mentions is added without a parent.
    pub(super) fn index(&mut self, entity: pdr::Entity) -> usize {
        *self.indices.entry(entity).or_insert_with(|| {
            let (kind, instance) = (kind(entity.entity_type), entity.entity_instance);
            self.list.push(Entity { kind, instance, name: None, parent: None, groups: Vec::new() });
            self.list.len() - 1
        })
    }

    pub(super) fn into_list(self) -> Arc<[Entity]> {
        self.list.into()
    }

    fn edit(&mut self, entity: pdr::Entity, change: impl FnOnce(&mut Entity)) {
        let index = self.index(entity);
        if let Some(entity) = self.list.get_mut(index) {
            change(entity);
        }
    }

    /// The entity itself, then its containers.
    fn outwards_from(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(index), |at| self.list.get(*at)?.parent)
    }

    /// Refuses what would make the tree a loop, or too deep to tell.
    fn place(&mut self, part: pdr::Entity, container: usize, association: AssociationKind) -> bool {
        if association == AssociationKind::LOGICAL {
            self.edit(part, |part| part.groups.push(container));
            return true;
        }
        let index = self.index(part);
        let loops = self
            .outwards_from(container)
            .enumerate()
            .any(|(depth, ancestor)| ancestor == index || depth == MAX_DEPTH);
        if !loops {
            self.edit(part, |part| part.parent = Some(container));
        }
        !loops
    }
}

pub(super) fn kind(entity_type: EntityType) -> EntityKind {
    match entity_type.physical() {
        EntityType::ADD_IN_CARD => EntityKind::Card,
        EntityType::MANAGEMENT_CONTROLLER => EntityKind::Controller,
        EntityType::ACCELERATOR | EntityType::PROCESSOR => EntityKind::Accelerator,
        EntityType::MEMORY_MODULE => EntityKind::Memory,
        EntityType::DC_DC_CONVERTER => EntityKind::Regulator,
        EntityType::INTER_PROCESSOR_BUS | EntityType::INTER_ACCELERATOR_LINK => EntityKind::Link,
        EntityType::PCIE_BUS => EntityKind::Pcie,
        EntityType::COOLING_SUBSYSTEM => EntityKind::Cooling,
        EntityType(other) => EntityKind::Other(other),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_container_cannot_be_placed_inside_its_own_part() {
        let part = |entity_instance| pdr::Entity {
            entity_type: EntityType::ADD_IN_CARD,
            entity_instance,
            entity_container_id: 0,
        };
        let mut entities = Entities::default();
        let (outer, inner) = (entities.index(part(1)), entities.index(part(2)));
        assert!(entities.place(part(2), outer, AssociationKind::PHYSICAL));
        assert!(!entities.place(part(1), inner, AssociationKind::PHYSICAL));
        assert_eq!(entities.list.iter().map(|entity| entity.parent).collect::<Vec<_>>(), [None, Some(outer)]);
    }
}
