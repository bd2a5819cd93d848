//! HTTP and Redfish, as a client. No redirect is followed, so a request goes only where it was meant to.

pub mod http;
mod redfish;
mod tls;

pub use redfish::{Answer, ClientError, Payload, Redfish};
pub use tls::Trust;
