//! Simulated devices, buses and board hardware, with faults. They speak real bytes.

mod baseboard;
mod bridge;
mod bus;
mod eeprom;
mod fault;
mod flash;
mod gpu;
mod hardware;
pub mod image;
pub mod inject;
mod links;
mod node;
pub mod pki;
mod port;
mod random;
pub mod root_of_trust;
mod scenario;
mod twins;

use std::io;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use baseboard::{Baseboard, Seen};
pub use fault::Fault;
pub use gpu::{MODEL, reference_values};
pub use hardware::Hardware;
pub use random::Random;
pub use scenario::{SCENARIOS, Scenario};

#[derive(Debug, thiserror::Error)]
pub enum SimError {
    #[error("there is no slot, bridge or part {target:?}. This board has: {known}")]
    NoSuchTarget { target: String, known: String },
    #[error("{0} is a bridge, whose faults are silent and reset")]
    NotForBridges(String),
    #[error("{0} is a part of the board, whose faults are: {1}")]
    NotForPart(String, String),
    #[error("another simulator is using {}. Stop it, or choose another folder with --state", .0.display())]
    StateInUse(PathBuf),
    #[error("cannot make the socket {}: {cause}", path.display())]
    Socket { path: PathBuf, cause: io::Error },
    #[error(transparent)]
    Pki(#[from] pki::PkiError),
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
