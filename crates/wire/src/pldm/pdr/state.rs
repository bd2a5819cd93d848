//! Records about state sensors and effecters.

use super::{Entity, Names};
use crate::pldm::bit_is_set;
use crate::pldm::vocabulary::StateSet;
use crate::{Counted, DecodeError, Reader, Wire, layout, write_sized};

layout! {
    pub struct StateSensor {
        pub terminus_handle: u16,
        pub sensor_id: u16,
        pub entity: Entity,
        pub sensor_init: u8,
        pub has_aux_names_pdr: u8,
        pub members: Counted<PossibleStates>,
    }

    pub struct StateEffecter {
        pub terminus_handle: u16,
        pub effecter_id: u16,
        pub entity: Entity,
        pub effecter_semantic_id: u16,
        pub effecter_init: u8,
        pub has_description_pdr: u8,
        pub members: Counted<PossibleStates>,
    }

    pub struct OemStateSet {
        pub terminus_handle: u16,
        /// What other records give as their state set.
        pub oem_state_set_id_handle: StateSet,
        pub vendor_iana: u32,
        pub oem_state_set_id: StateSet,
        pub unspecified_value_hint: u8,
        pub states: Counted<OemState>,
    }

    pub struct OemState { pub min_state_value: u8, pub max_state_value: u8, pub names: Names }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PossibleStates {
    pub set: StateSet,
    /// Bit n is state n.
    pub bitmap: Vec<u8>,
}

impl PossibleStates {
    pub fn allows(&self, state: u8) -> bool {
        bit_is_set(&self.bitmap, state)
    }
}

impl Wire for PossibleStates {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let set = reader.read("state_set_id")?;
        Ok(Self {
            set,
            bitmap: reader.sized_bytes::<u8>("possible_states_size", "possible_states")?.to_vec(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.set.write(out);
        write_sized::<u8>(&self.bitmap, out);
    }
}
