//! HTTP and Redfish, as a client. No redirect is followed, so a request goes only where it was meant to.

pub mod http;
mod redfish;
mod sse;
mod tls;

pub use redfish::{Answer, ClientError, Payload, Redfish};
pub use sse::{EventStream, ServerEvent};
pub use tls::Trust;
