//! SPDM attestation.
//!
//! The [`requester`] only collects [`Evidence`]. Every verdict comes from [`verify`], which reads
//! nothing but that evidence, so the daemon and the offline command cannot disagree.

mod assembly;
mod chain;
pub mod crypto;
mod evidence;
mod policy;
mod reference;
mod relayed;
pub mod requester;
mod transcript;
mod verify;

use std::sync::Arc;
use std::time::SystemTime;

use sideband_model::inventory::{Attestation, AttestationStatus};

pub use assembly::{Assembly, Exchange, MAX_MESSAGE_BYTES, Step};
pub use chain::{Roots, certificate_subject};
pub use evidence::{Direction, Evidence, Message, Subject};
pub use policy::{FormatError, Policy, PolicyError};
pub use reference::Reference;
pub use relayed::Relayed;
pub use requester::{Plan, Transport, TransportError};
pub use transcript::{Purpose, Transcript};
pub use verify::{Signed, Verdict, verify};

use crate::requester::Failure;

/// Attests a device: its chain, a challenge and all of its measurements.
///
/// `now` is `None` while the clock is unset. An error means that the device went silent, which is no
/// verdict. A device has one SPDM connection, so run one conversation with it at a time.
pub async fn attest(
    transport: &impl Transport,
    policy: &Policy,
    subject: &Subject,
    now: Option<SystemTime>,
) -> Result<Attestation, TransportError> {
    attest_with(transport, &Plan::default(), policy, subject, now).await
}

/// [`attest`], for a caller that chooses the nonce, the slot or the measurements.
///
/// A reference value whose index the plan leaves out fails, so give such a plan a policy without any.
pub async fn attest_with(
    transport: &impl Transport,
    plan: &Plan,
    policy: &Policy,
    subject: &Subject,
    now: Option<SystemTime>,
) -> Result<Attestation, TransportError> {
    let (status, cause, report) = match requester::collect(transport, plan, &policy.roots, now).await {
        Ok(evidence) => {
            let verdict = verify(&Evidence { subject: subject.clone(), ..evidence }, policy, now);
            (verdict.status, verdict.cause, verdict.report.map(Arc::new))
        }
        Err(Failure::Silent(error)) => return Err(error),
        Err(failure @ Failure::Incapable(_)) => {
            (AttestationStatus::Unverified, Some(failure.to_string()), None)
        }
        Err(failure) => (AttestationStatus::Failed, Some(failure.to_string()), None),
    };
    Ok(Attestation { status, cause, finished: Some(tokio::time::Instant::now()), report })
}
