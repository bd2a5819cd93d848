//! The conversation that collects evidence from a device.

mod connection;
mod conversation;
mod plan;

use std::time::{Duration, SystemTime};

use sideband_wire::spdm::{Code, ErrorCode};

pub use connection::Connection;
pub use plan::{Freshness, Plan};

use crate::{Evidence, Roots};

const ATTEMPTS: u32 = 3;
/// Lets a late answer to the broken attempt go by.
const RESTART_PAUSE: Duration = Duration::from_millis(250);
/// Offered to a device that has no chunks, once an answer has not fitted.
const LARGE_TRANSFER_SIZE: u32 = 4096;

/// Carries whole SPDM messages, from the version byte on, to one device.
pub trait Transport: Sync {
    /// Sends `request` once. The device has `timeout` to answer, and the transport adds its own round
    /// trip. It must not retry: a request that arrives twice is twice in the device's transcript.
    fn exchange(
        &self,
        request: &[u8],
        timeout: Duration,
    ) -> impl Future<Output = Result<Vec<u8>, TransportError>> + Send;
}

/// No answer came.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TransportError(pub String);

/// Why a conversation gave no evidence.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Silent(TransportError),
    /// The two ends have no way of attesting in common.
    #[error("{0}")]
    Incapable(String),
    #[error("the device refused {request} with {code}")]
    Refused { request: Code, code: ErrorCode },
    #[error("the device's answer to {request} is wrong: {why}")]
    Malformed { request: Code, why: String },
    #[error("the device went past the limit of {0}")]
    Limit(String),
}

/// Runs the conversation, from the start again if it breaks. `roots` and `now` only choose the slot.
pub async fn collect(
    transport: &impl Transport,
    plan: &Plan,
    roots: &Roots,
    now: Option<SystemTime>,
) -> Result<Evidence, Failure> {
    let mut plan = plan.clone();
    let mut attempt = 1;
    loop {
        match conversation::run(transport, &plan, roots, now).await {
            Err(Failure::Refused { code: ErrorCode::RESPONSE_TOO_LARGE, .. }) if attempt < ATTEMPTS => {
                plan.sizes.data_transfer_size = plan.sizes.data_transfer_size.max(LARGE_TRANSFER_SIZE);
            }
            Err(Failure::Silent(_) | Failure::Refused { .. } | Failure::Malformed { .. })
                if attempt < ATTEMPTS => {}
            outcome => return outcome,
        }
        attempt += 1;
        tokio::time::sleep(RESTART_PAUSE).await;
    }
}
