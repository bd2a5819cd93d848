//! The requester and the verifier against simulated devices, on a paused clock.
#![cfg(test)]

mod conversation;
mod limits;
mod rig;
mod verdicts;
