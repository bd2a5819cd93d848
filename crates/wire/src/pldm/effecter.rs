//! Type 2: numeric and state effecters (DSP0248 1.2, clause 22).

use super::{DataSize, Number, PldmType};
use crate::command::{Protocol, commands};
use crate::{Counted, DecodeError, Reader, Wire, codes, layout};

commands! {
    Protocol::Pldm(PldmType::PLATFORM);
    0x30 "SetNumericEffecterEnable" SetNumericEffecterEnable => (),
    0x31 "SetNumericEffecterValue" SetNumericEffecterValue => (),
    0x32 "GetNumericEffecterValue" GetNumericEffecterValue => EffecterValue,
    0x38 "SetStateEffecterEnables" SetStateEffecterEnables => (),
    0x39 "SetStateEffecterStates" SetStateEffecterStates => (),
    0x3a "GetStateEffecterStates" GetStateEffecterStates => EffecterStates,
}

codes! {
    /// Numbered differently from a sensor's.
    pub struct EffecterOperation(u8) {
        UPDATE_PENDING = 0 "enabled, update pending", SETTLED = 1 "enabled, settled", DISABLED = 2 "disabled",
        UNAVAILABLE = 3 "unavailable", UNKNOWN = 4 "unknown", FAILED = 5 "failed", INITIALIZING = 6 "initializing",
        SHUTTING_DOWN = 7 "shutting down", IN_TEST = 8 "in test",
    }
    pub struct SetRequest(u8) { NO_CHANGE = 0 "no change", SET = 1 "set" }
}

layout! {
    pub struct SetNumericEffecterEnable { pub effecter_id: u16, pub operational_state: EffecterOperation }
    pub struct SetNumericEffecterValue { pub effecter_id: u16, pub value: Number }
    pub struct GetNumericEffecterValue { pub effecter_id: u16 }

    pub struct SetStateEffecterEnables { pub effecter_id: u16, pub enables: Counted<EffecterEnable> }
    pub struct EffecterEnable { pub operational_state: EffecterOperation, pub event_enable: u8 }

    pub struct SetStateEffecterStates { pub effecter_id: u16, pub states: Counted<StateRequest> }
    pub struct StateRequest { pub set_request: SetRequest, pub state: u8 }

    pub struct GetStateEffecterStates { pub effecter_id: u16 }
    pub struct EffecterStates { pub states: Counted<EffecterState> }
    pub struct EffecterState { pub operational_state: EffecterOperation, pub pending_state: u8, pub present_state: u8 }
}

#[derive(Debug, Clone, PartialEq)]
pub struct EffecterValue {
    pub operational_state: EffecterOperation,
    pub pending_value: Number,
    pub present_value: Number,
}

impl Wire for EffecterValue {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let size: DataSize = reader.read("data_size")?;
        let operational_state = reader.read("operational_state")?;
        let [pending_value, present_value] = size.read_numbers(reader, ["pending_value", "present_value"])?;
        Ok(Self { operational_state, pending_value, present_value })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.present_value.size().write(out);
        self.operational_state.write(out);
        self.pending_value.write_value(out);
        self.present_value.write_value(out);
    }
}
