//! Our requester against libspdm's recorded answers. The recorded signatures hold only if each of our
//! requests is the recorded one, byte for byte.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use sideband_attest::requester::{Connection, Failure, Freshness};
use sideband_attest::{Plan, Policy, Subject, Transport, TransportError, attest_with};
use sideband_model::inventory::AttestationStatus;
use sideband_wire::spdm::{Code, GetMeasurements, Request, Version};

use super::{Bench, Recording, block_on};

struct Replay<'a> {
    exchanges: &'a [[Vec<u8>; 2]],
    next: AtomicUsize,
}

impl Transport for Replay<'_> {
    async fn exchange(&self, request: &[u8], _: Duration) -> Result<Vec<u8>, TransportError> {
        let number = self.next.load(Ordering::Relaxed);
        match self.exchanges.get(number) {
            Some([recorded, response]) if recorded == request => {
                self.next.store(number + 1, Ordering::Relaxed);
                Ok(response.clone())
            }
            _ => Err(TransportError(format!("request {number} is not the recorded one"))),
        }
    }
}

impl<'a> Replay<'a> {
    fn of(recording: &'a Recording) -> Self {
        Self { exchanges: recording.messages.as_chunks().0, next: AtomicUsize::new(0) }
    }

    fn finish(&self) -> Result<()> {
        ensure!(
            self.next.load(Ordering::Relaxed) == self.exchanges.len(),
            "the recording was not played to its end"
        );
        Ok(())
    }
}

pub(crate) fn requester_replays(bench: &Bench) -> Result<String> {
    let whole = Recording::check_all(bench, |recording| {
        let requests = recording.messages.iter().step_by(2).map(|request| Request::decode(request));
        let mut requests = requests.collect::<Result<Vec<_>, _>>()?;
        // These the requester must work out for itself.
        requests.retain(|(_, request)| !matches!(request, Request::RespondIfReady(_) | Request::ChunkGet(_)));
        block_on(request_by_request(recording, &requests))??;
        // Reading the digests again is something that our conversation has no reason to do.
        let is_one_attestation =
            requests.iter().filter(|(_, request)| request.code() == Code::GET_DIGESTS).count() == 1;
        if is_one_attestation {
            block_on(as_a_conversation(recording, &plan_of(&requests)))??;
        }
        Ok(is_one_attestation)
    })?;
    let conversations = whole.iter().filter(|whole| **whole).count();
    ensure!(conversations > 0, "no recording is of one attestation");
    Ok(format!(
        "{} recordings replay request by request, and {conversations} as our whole conversation",
        whole.len()
    ))
}

async fn request_by_request(recording: &Recording, requests: &[(Version, Request)]) -> Result<()> {
    let replay = Replay::of(recording);
    let mut connection = Connection::new(&replay);
    for (version, request) in requests {
        match connection.call(*version, request).await {
            Ok(response) => {
                ensure!(Code::of(&response) == Some(request.code().response()), "{request:?} is not answered")
            }
            Err(Failure::Refused { request: Code::GET_MEASUREMENTS, .. }) => {}
            Err(failure) => bail!(failure),
        }
    }
    replay.finish()
}

async fn as_a_conversation(recording: &Recording, plan: &Plan) -> Result<()> {
    let (replay, policy) = (Replay::of(recording), Policy::new(&Default::default(), &[recording.roots()?])?);
    let attestation = attest_with(&replay, plan, &policy, &Subject::default(), None).await?;
    ensure!(attestation.status == AttestationStatus::Passed, "{:?}", attestation.cause);
    let found = attestation.report.context("no report")?.measurements.len();
    ensure!(
        found == super::list(&recording.document["expected"]["measurements"])?.len(),
        "{found} measurements"
    );
    replay.finish()
}

/// The choices that the recorded requester made.
fn plan_of(requests: &[(Version, Request)]) -> Plan {
    let mut plan = Plan { challenge: None, measurements: Vec::new(), ..Plan::default() };
    for (version, request) in requests {
        match request {
            Request::GetCapabilities(ours) => {
                (plan.version, plan.flags, plan.sizes) =
                    (*version, ours.flags, ours.sizes.unwrap_or(plan.sizes));
            }
            Request::NegotiateAlgorithms(offer) => plan.algorithms = offer.clone(),
            Request::GetCertificate(first) if first.offset == 0 => plan.portion = first.length,
            Request::Challenge(challenge) => {
                plan.challenge = Some(challenge.summary);
                plan.nonces.push(Freshness { nonce: challenge.nonce, context: challenge.context });
            }
            Request::GetMeasurements(GetMeasurements { raw, operation, signature, context, .. }) => {
                plan.raw = *raw;
                if !plan.measurements.contains(operation) {
                    plan.measurements.push(*operation);
                }
                plan.nonces.extend(
                    signature.as_ref().map(|signed| Freshness { nonce: signed.nonce, context: *context }),
                );
            }
            _ => {}
        }
    }
    plan
}
