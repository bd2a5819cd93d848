//! The daemon's device tasks against simulated hardware, on a paused clock.
#![cfg(test)]

mod boards;
mod bus_owner;
mod control;
mod description;
mod diagnostics;
mod events;
mod lifecycle;
mod limits;
mod probe;
mod rig;
mod scheduling;
mod script;
mod soak;
mod trust;
mod update;
mod vendor;
