//! Attesting a device: at discovery, on request, periodically and when the trusted roots change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use sideband_attest::{Policy, Subject, Transport, TransportError};
use sideband_bus::Endpoint;
use sideband_model::event::EventKind;
use sideband_model::inventory::{Attestation, AttestationStatus, SpdmReport};
use sideband_store::Access;
use sideband_wire::mctp::MessageType;
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout};

use crate::lock;
use crate::session::Session;

/// The wait after a conversation that got no answer doubles from the first to the last.
const FIRST_RETRY: Duration = Duration::from_secs(1);
const LAST_RETRY: Duration = Duration::from_secs(60);
/// After this many in a row, an earlier verdict no longer stands.
const SILENCES_UNTIL_UNVERIFIED: u32 = 4;

/// Where in the state folder a slot's evidence is kept.
pub fn evidence_file(slot: &str) -> String {
    format!("evidence/{slot}.json")
}

#[derive(Default)]
pub(crate) struct Attester {
    /// Conversations in a row that got no answer. A device has one SPDM connection, and this is its lock.
    pub(crate) silences: Mutex<u32>,
    /// The policy of the last attempt.
    judged_by: std::sync::Mutex<Arc<Policy>>,
}

pub(crate) struct Spdm<'a>(pub(crate) &'a Endpoint);

impl Transport for Spdm<'_> {
    async fn exchange(&self, request: &[u8], timeout: Duration) -> Result<Vec<u8>, TransportError> {
        self.0.exchange_spdm(request, timeout).await.map_err(|error| TransportError(error.to_string()))
    }
}

impl Session<'_> {
    /// Puts a verdict in the inventory, unless the device does not answer.
    pub(crate) async fn attest(&self) -> Result<(), TransportError> {
        let mut silences = self.attester.silences.lock().await;
        let policy = self.slot.shared.roots.policy.borrow().clone();
        *lock(&self.attester.judged_by) = policy.clone();
        if !self.identity.speaks(MessageType::SPDM) {
            self.publish(unverified("it does not speak SPDM".into())).await;
            return Ok(());
        }
        let shared = &self.slot.shared;
        let subject = Subject {
            model: self.slot.module().asset.as_ref().and_then(|asset| asset.model.clone()),
            firmware_version: self.slot.module().firmware_version.clone(),
        };
        let now = shared.inventory.clock().now();
        match sideband_attest::attest(&Spdm(&self.endpoint), &policy, &subject, now).await {
            Ok(attestation) => {
                *silences = 0;
                self.publish(attestation).await;
                Ok(())
            }
            Err(silence) => {
                *silences = silences.saturating_add(1);
                // Silence must not be a way out of a failure.
                let has_failed = self.slot.module().attestation.status == AttestationStatus::Failed;
                if *silences == SILENCES_UNTIL_UNVERIFIED && !has_failed {
                    self.publish(unverified(format!("it offers SPDM, and gives {silence}"))).await;
                }
                Err(silence)
            }
        }
    }

    pub(crate) async fn attest_periodically(&self) -> Infallible {
        loop {
            let wait = match *self.attester.silences.lock().await {
                0 => self.slot.shared.attestation_interval,
                silences => LAST_RETRY.min(FIRST_RETRY * 2u32.pow(silences.min(8) - 1)),
            };
            let mut policy = self.slot.shared.roots.policy.subscribe();
            let is_new = |policy: &Arc<Policy>| !Arc::ptr_eq(policy, &lock(&self.attester.judged_by));
            let _ = timeout(wait, policy.wait_for(is_new)).await;
            // Silence is counted, and sets the next wait.
            let _ = self.attest().await;
        }
    }

    pub(crate) fn is_trusted(&self) -> bool {
        !self.slot.shared.enforce || self.slot.module().attestation.status == AttestationStatus::Passed
    }

    /// A repeat of the last result raises no event, and writes nothing to flash.
    async fn publish(&self, attestation: Attestation) {
        let before = self.slot.module().attestation.clone();
        let findings = |attestation: &Attestation| {
            let parts = |report: &SpdmReport| (report.certificates.clone(), report.measurements.clone());
            (attestation.status, attestation.cause.clone(), attestation.report.as_deref().map(parts))
        };
        let is_news = findings(&before) != findings(&attestation);
        if let Some(report) = attestation.report.clone().filter(|_| is_news) {
            let (store, name) = (self.slot.shared.store.clone(), self.slot.slot.name.clone());
            let save = move || {
                if let Err(error) =
                    store.write(&evidence_file(&name), report.evidence.as_bytes(), Access::Public)
                {
                    tracing::warn!("{name}: its evidence was not saved: {error}");
                }
            };
            let _ = tokio::task::spawn_blocking(save).await;
        }
        self.slot.update(|module| module.attestation = attestation.clone());
        if is_news {
            self.slot.raise(EventKind::Attested { status: attestation.status, cause: attestation.cause });
        }
    }
}

fn unverified(cause: String) -> Attestation {
    let (status, finished) = (AttestationStatus::Unverified, Some(Instant::now()));
    Attestation { status, cause: Some(cause), finished, report: None }
}
