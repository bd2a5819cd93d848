//! The conformance checker against the simulator, on a paused clock.

#![cfg(test)]

#[path = "../managed/boards.rs"]
mod boards;
mod faults;
mod healthy;
mod hostile;
mod limits;
mod rig;
mod tampering;
