//! A link on a bench, with no board description: opening it, and finding what is on it.

mod discovery;
mod options;
mod session;

pub use discovery::Found;
pub use options::LinkOptions;
pub use session::{Session, SessionError};
