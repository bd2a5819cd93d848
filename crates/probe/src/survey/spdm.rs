//! A device's certificates and measurements.

use std::time::{Duration, SystemTime};

use serde::Serialize;
use sideband_attest::{Policy, Subject, Transport, TransportError, attest, certificate_subject};
use sideband_bus::Endpoint;
use sideband_model::inventory::Check;

use super::Asker;

const TIME_LIMIT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Spdm {
    pub(super) version: String,
    pub(super) signing_algorithm: &'static str,
    pub(super) hash_algorithm: &'static str,
    pub(super) slot: u8,
    /// Their subjects, the root's first.
    pub(super) certificates: Vec<String>,
    pub(super) chain: String,
    pub(super) signature: String,
    pub(super) measurements: Vec<Measurement>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(super) struct Measurement {
    pub(super) index: u8,
    pub(super) kind: u8,
    pub(super) raw: bool,
    pub(super) hex: String,
}

struct Over<'a>(&'a Endpoint);

impl Transport for Over<'_> {
    async fn exchange(&self, request: &[u8], timeout: Duration) -> Result<Vec<u8>, TransportError> {
        self.0.exchange_spdm(request, timeout).await.map_err(|error| TransportError(error.to_string()))
    }
}

pub(super) async fn read(asker: &mut Asker, policy: &Policy) -> Option<Spdm> {
    let (transport, subject) = (Over(&asker.endpoint), Subject::default());
    let conversation = attest(&transport, policy, &subject, Some(SystemTime::now()));
    let report = match tokio::time::timeout(TIME_LIMIT, conversation).await {
        Ok(Ok(attestation)) => attestation.report.ok_or(attestation.cause.unwrap_or_default()),
        Ok(Err(silence)) => Err(silence.to_string()),
        Err(_) => Err(format!("the conversation did not end within {} s", TIME_LIMIT.as_secs())),
    };
    let report = report.inspect_err(|why| asker.note(format!("SPDM: {why}"))).ok()?;
    let mut word = |check: &Check, good: &str| match check {
        Check::Passed => good.to_owned(),
        Check::Unverified(why) => format!("not verified: {why}"),
        Check::Failed(why) => {
            asker.note(format!("SPDM: {why}"));
            "failed".to_owned()
        }
    };
    let measurements = report.measurements.iter();
    Some(Spdm {
        version: report.version.clone(),
        signing_algorithm: report.signing_algorithm,
        hash_algorithm: report.hash_algorithm,
        slot: report.certificate_slot,
        certificates: report.certificates.iter().map(|der| certificate_subject(der)).collect(),
        chain: word(&report.chain, "trusted"),
        signature: word(&report.signature, "good"),
        measurements: measurements
            .map(|it| Measurement {
                index: it.index,
                kind: it.kind,
                raw: it.raw,
                hex: hex::encode(&it.value),
            })
            .collect(),
    })
}
