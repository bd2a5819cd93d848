//! Records about the terminus and its parts.

use crate::mctp::Eid;
use crate::pldm::vocabulary::EntityType;
use crate::{Counted, DecodeError, Reader, Rest, Wire, codes, layout, write_sized};

codes! {
    pub struct AssociationKind(u8) { PHYSICAL = 0 "physical", LOGICAL = 1 "logical" }
}

layout! {
    /// An instance number is unique only within its container. Container 0 is the system.
    #[derive(Copy, Eq, PartialOrd, Ord)]
    pub struct Entity { pub entity_type: EntityType, pub entity_instance: u16, pub entity_container_id: u16 }

    pub struct EntityAssociation {
        pub container_id: u16,
        pub association_type: AssociationKind,
        pub container: Entity,
        pub contained: Counted<Entity>,
    }

    pub struct TerminusLocator {
        pub terminus_handle: u16,
        pub validity: u8,
        pub tid: u8,
        pub container_id: u16,
        pub locator: Locator,
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Locator {
    Uid { instance: u8, uuid: [u8; 16] },
    Eid(Eid),
    Other(u8, Rest),
}

impl Wire for Locator {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let kind: u8 = reader.read("locator_type")?;
        let size: u8 = reader.read("locator_value_size")?;
        reader.within(name, size.into(), |value| match kind {
            0 => Ok(Self::Uid { instance: value.read("terminus_instance")?, uuid: value.read("uuid")? }),
            1 => value.read("eid").map(Self::Eid),
            _ => Ok(Self::Other(kind, value.read(name)?)),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let (kind, value) = match self {
            Self::Uid { instance, uuid } => (0, (*instance, *uuid).encode()),
            Self::Eid(eid) => (1, eid.encode()),
            Self::Other(kind, value) => (*kind, value.encode()),
        };
        out.push(kind);
        write_sized::<u8>(&value, out);
    }
}
