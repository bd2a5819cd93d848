//! HTTP and Redfish, as a client. No redirect is followed, so a request goes only where it was meant to.

mod collection;
pub mod http;
mod redfish;
mod sse;
mod tls;

pub use collection::AT_ONCE;
pub use redfish::{Answer, ClientError, Payload, Redfish};
pub use sse::{EventStream, EventTooLarge, Framing, ServerEvent};
pub use tls::Trust;
