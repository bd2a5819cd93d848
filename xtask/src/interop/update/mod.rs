//! Firmware packages, updates and file transfer.

mod managed;
mod packages;
mod pldm_fw;
mod recordings;

pub(super) use self::pldm_fw::{its_agent, its_device};
pub(super) use managed::recorded_file;
pub(super) use packages::{corpus, read_by_pldm_fw};
pub(super) use recordings::{load, our_agent, our_device};
