//! MCTP as the BMC uses it. From the bottom up:
//!
//! - a [`link`] carries whole messages;
//! - a [`Bus`] decides whose request goes next, and hands on what devices send unasked;
//! - an [`Endpoint`] is the handle that conversations use: it times out and retries;
//! - the [`owner`] gives out EIDs, and finds each slot's endpoint through any bridges.

mod bus;
pub mod capture;
mod endpoint;
mod id_pool;
pub mod link;
pub mod owner;
mod scheduler;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use bus::{Bus, Counters};
pub use endpoint::{CallError, Endpoint, Reply};
pub use scheduler::{CatchUp, Priority};

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
