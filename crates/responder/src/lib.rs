//! The device's side of the protocols, as state machines with no I/O and no clock.

mod call;
mod control;
mod outbox;
pub mod pldm;
pub mod spdm;

pub use call::{Call, Served};
pub use control::{Bridging, Control};
pub use outbox::Outbox;
