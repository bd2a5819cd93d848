//! The device's side of the protocols, as state machines with no I/O and no clock.

pub mod spdm;
