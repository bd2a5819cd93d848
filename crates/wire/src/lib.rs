//! Bytes to values and back. Nothing here does I/O or reads a clock.
//!
//! Every decoder reads through one checked [`Reader`], which can also list the fields that it read.
//! `sideband decode` therefore shows exactly what the daemon would have understood.

pub mod checksum;
pub mod command;
pub mod fru;
mod layout;
pub mod mctp;
pub mod package;
pub mod pldm;
mod reader;
pub mod spdm;
pub mod vdm;
pub mod version;

pub(crate) use layout::write_sized;
pub use layout::{Be16, Be32, Counted, Rest, Wire};
pub use reader::{DecodeError, Field, Problem, Reader, Value};
