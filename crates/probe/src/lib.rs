//! A link on a bench, with no board description: opening it, finding what is on it, and recording that as a twin.

mod discovery;
mod options;
mod session;
mod survey;
pub mod twin;

pub use discovery::Found;
pub use options::LinkOptions;
pub use session::{Session, SessionError};
pub use survey::{Survey, tree};
