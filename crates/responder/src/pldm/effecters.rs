//! Effecters. A setting is pending until the device takes it up.

use std::collections::BTreeMap;

use sideband_wire::Counted;
use sideband_wire::command::CompletionCode as Code;
use sideband_wire::pldm::effecter::*;
use sideband_wire::pldm::pdr::{Body, NumericEffecter, PossibleStates, Scale};

use crate::{Call, Served};

const INVALID_ID: Code = Code(0x80);
const UNSUPPORTED_STATE: Code = Code(0x82);

#[derive(Debug, Default)]
pub struct Effecters {
    numeric: BTreeMap<u16, Numeric>,
    states: BTreeMap<u16, Vec<(PossibleStates, EffecterState)>>,
}

#[derive(Debug)]
struct Numeric {
    pdr: NumericEffecter,
    scale: Scale,
    value: EffecterValue,
}

impl Effecters {
    pub(super) fn describe(&mut self, body: &Body) {
        let operational_state = EffecterOperation::SETTLED;
        match body {
            Body::NumericEffecter(pdr) => {
                let scale = Scale::new(pdr.units, pdr.conversion);
                let nominal = pdr.nominal().and_then(|nominal| scale.raw(nominal, pdr.conversion.data_size));
                let start = nominal.unwrap_or(pdr.max_settable);
                let value = EffecterValue { operational_state, pending_value: start, present_value: start };
                self.numeric.insert(pdr.effecter_id, Numeric { pdr: pdr.clone(), scale, value });
            }
            Body::StateEffecter(pdr) => {
                let state = EffecterState { operational_state, pending_state: 0, present_state: 0 };
                let members = pdr.members.0.iter().map(|possible| (possible.clone(), state.clone()));
                self.states.insert(pdr.effecter_id, members.collect());
            }
            _ => {}
        }
    }

    /// The value in force, in the effecter's unit.
    pub fn value(&self, effecter_id: u16) -> Option<f64> {
        self.numeric.get(&effecter_id).map(|effecter| effecter.scale.value(effecter.value.present_value))
    }

    /// Puts pending values in force.
    pub fn settle_values(&mut self) {
        for Numeric { value, .. } in self.numeric.values_mut() {
            if value.operational_state == EffecterOperation::UPDATE_PENDING {
                (value.operational_state, value.present_value) =
                    (EffecterOperation::SETTLED, value.pending_value);
            }
        }
    }

    /// Puts every value back to its record's nominal one.
    pub fn restore_defaults(&mut self) {
        for Numeric { pdr, .. } in std::mem::take(&mut self.numeric).into_values() {
            self.describe(&Body::NumericEffecter(pdr));
        }
    }

    /// The state that has been asked of a simple effecter since the last call.
    pub fn take_request(&mut self, effecter_id: u16) -> Option<u8> {
        let (_, state) = self.states.get_mut(&effecter_id)?.first_mut()?;
        (state.operational_state == EffecterOperation::UPDATE_PENDING).then(|| {
            (state.operational_state, state.present_state) =
                (EffecterOperation::SETTLED, state.pending_state);
            state.present_state
        })
    }

    pub(super) fn serve(&mut self, call: &Call<'_>) -> Option<Vec<u8>> {
        None.or_else(|| call.serve(|request| self.set_value(request)))
            .or_else(|| call.serve(|request| self.set_states(request)))
            .or_else(|| {
                call.serve(|GetNumericEffecterValue { effecter_id }| {
                    Ok(self.numeric.get(&effecter_id).ok_or(INVALID_ID)?.value.clone())
                })
            })
            .or_else(|| {
                call.serve(|GetStateEffecterStates { effecter_id }| {
                    let members = self.states.get(&effecter_id).ok_or(INVALID_ID)?;
                    Ok(EffecterStates {
                        states: Counted(members.iter().map(|(_, state)| state.clone()).collect()),
                    })
                })
            })
            .or_else(|| {
                call.serve(|SetNumericEffecterEnable { effecter_id, operational_state }| {
                    let value = &mut self.numeric.get_mut(&effecter_id).ok_or(INVALID_ID)?.value;
                    enable(operational_state, &mut value.operational_state)
                })
            })
            .or_else(|| {
                call.serve(|SetStateEffecterEnables { effecter_id, enables }| {
                    let mut pairs =
                        self.states.get_mut(&effecter_id).ok_or(INVALID_ID)?.iter_mut().zip(enables.0);
                    pairs.try_for_each(|((_, state), wanted)| {
                        enable(wanted.operational_state, &mut state.operational_state)
                    })
                })
            })
    }

    fn set_value(&mut self, request: SetNumericEffecterValue) -> Served<SetNumericEffecterValue> {
        let Numeric { pdr, value, .. } = self.numeric.get_mut(&request.effecter_id).ok_or(INVALID_ID)?;
        let limits = pdr.min_settable.to_f64()..=pdr.max_settable.to_f64();
        if request.value.size() != pdr.conversion.data_size || !limits.contains(&request.value.to_f64()) {
            return Err(Code::INVALID_DATA);
        }
        require_enabled(value.operational_state)?;
        (value.operational_state, value.pending_value) = (EffecterOperation::UPDATE_PENDING, request.value);
        Ok(())
    }

    fn set_states(&mut self, request: SetStateEffecterStates) -> Served<SetStateEffecterStates> {
        let members = self.states.get_mut(&request.effecter_id).ok_or(INVALID_ID)?;
        if request.states.0.len() != members.len() {
            return Err(Code::INVALID_DATA);
        }
        let mut changed = members.clone();
        for ((possible, state), wanted) in changed.iter_mut().zip(request.states.0) {
            match wanted.set_request {
                SetRequest::NO_CHANGE => continue,
                SetRequest::SET if possible.allows(wanted.state) => require_enabled(state.operational_state)?,
                SetRequest::SET => return Err(UNSUPPORTED_STATE),
                _ => return Err(Code::INVALID_DATA),
            }
            (state.operational_state, state.pending_state) =
                (EffecterOperation::UPDATE_PENDING, wanted.state);
        }
        *members = changed;
        Ok(())
    }
}

fn require_enabled(operation: EffecterOperation) -> Result<(), Code> {
    if operation <= EffecterOperation::SETTLED { Ok(()) } else { Err(Code::ERROR) }
}

fn enable(wanted: EffecterOperation, operation: &mut EffecterOperation) -> Result<(), Code> {
    *operation = match wanted {
        EffecterOperation::UPDATE_PENDING | EffecterOperation::SETTLED => EffecterOperation::SETTLED,
        EffecterOperation::DISABLED | EffecterOperation::UNAVAILABLE => wanted,
        _ => return Err(Code::INVALID_DATA),
    };
    Ok(())
}
