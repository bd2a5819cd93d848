//! Simulated devices, buses and board hardware, with faults. They speak real bytes.

pub mod pki;
pub mod root_of_trust;
