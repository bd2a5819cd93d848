//! The Redfish service (DSP0266). Every answer comes from the inventory, so none waits on a device.
//!
//! `server` accepts connections and `request` authenticates and dispatches. `router` finds what a URI
//! names, a module of `resources` describes or changes it, and `render` writes that out, following links for `$expand`.

#[macro_use]
mod literal;

mod body;
mod call;
mod connection;
mod etag;
mod failure;
mod handshakes;
mod messages;
mod query;
mod render;
mod request;
mod resources;
mod router;
mod schema;
mod server;
mod tls;
mod web;

use std::path::PathBuf;

pub use resources::Parts;
pub use server::Server;
pub use tls::CERTIFICATE_FILE;

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Store(#[from] sideband_store::StoreError),
    #[error(transparent)]
    Service(#[from] sideband_service::ServiceError),
    #[error("cannot use {}: {why}. Correct it, or remove its folder to get a new certificate", path.display())]
    UnusableTlsFile { path: PathBuf, why: String },
    #[error("cannot make the HTTPS certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot list this machine's addresses for the HTTPS certificate: {0}")]
    Addresses(std::io::Error),
}

/// Every URI that the service answers, with `{}` for each ID.
pub fn route_patterns() -> Vec<String> {
    resources::router().patterns().map(String::from).collect()
}
