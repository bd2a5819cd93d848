//! Small, versioned, crash-safe files and bounded logs, fit for NOR flash.
//!
//! After a power cut a file holds its old contents or its new ones. Writing what a file already holds
//! costs no write. Every call blocks until the flash has the data.

mod document;
mod files;
mod log;
mod reset;

use std::io;
use std::path::PathBuf;

pub use document::Document;
pub use files::{Access, MAX_FILE_BYTES, Store};
pub use log::{LOG_CAPACITY, LogFiles};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {why}. Restore it, or remove it to start afresh", path.display())]
    Damaged { path: PathBuf, why: String },
    #[error(
        "{} has format version {found}, and this build knows only up to {known}. Run the newer build, or use another state folder",
        path.display()
    )]
    Newer { path: PathBuf, found: u64, known: u32 },
    #[error("{} is larger than the limit of {MAX_FILE_BYTES} bytes", path.display())]
    TooLarge { path: PathBuf },
    #[error("{0:?} does not name a file inside the state folder")]
    BadName(String),
    #[error("the state folder has lost power")]
    CutOff,
}
