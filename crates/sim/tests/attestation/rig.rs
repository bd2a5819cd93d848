//! A device at the end of a link that a test can meddle with.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, SystemTime};

use sideband_attest::{Evidence, Plan, Policy, Subject, Transport, TransportError, attest_with};
use sideband_model::inventory::{Attestation, AttestationStatus, SpdmReport};
use sideband_responder::spdm::Config;
use sideband_sim::pki::Pki;
use sideband_sim::root_of_trust::{Fault, RootOfTrust};
use sideband_wire::spdm::Code;

pub(crate) const FIRMWARE: &str = "1.4.0";
pub(crate) const INDICES: [u8; 6] = [1, 2, 3, 4, 16, 17];
pub(crate) static PKI: LazyLock<Pki> = LazyLock::new(|| Pki::in_memory().unwrap());

/// Gives the answer to a request, or `None` for silence.
type Peer = Box<dyn FnMut(&[u8]) -> Option<Vec<u8>> + Send>;

pub(crate) struct Link {
    peer: Mutex<Peer>,
    sent: Mutex<Vec<Code>>,
}

impl Link {
    pub(crate) fn to(mut device: RootOfTrust) -> Self {
        Self::scripted(move |request| Some(device.handle(request)))
    }

    pub(crate) fn scripted(peer: impl FnMut(&[u8]) -> Option<Vec<u8>> + Send + 'static) -> Self {
        Self { peer: Mutex::new(Box::new(peer)), sent: Mutex::default() }
    }

    pub(crate) fn count(&self, code: Code) -> usize {
        self.sent.lock().unwrap().iter().filter(|sent| **sent == code).count()
    }

    pub(crate) async fn try_attest(&self, plan: &Plan) -> Result<Attestation, TransportError> {
        let subject = Subject { model: Some("X1".into()), firmware_version: Some(FIRMWARE.into()) };
        attest_with(self, plan, &policy(), &subject, now()).await
    }

    pub(crate) async fn attest(&self) -> Attestation {
        self.try_attest(&Plan::default()).await.unwrap()
    }
}

impl Transport for Link {
    async fn exchange(&self, request: &[u8], timeout: Duration) -> Result<Vec<u8>, TransportError> {
        self.sent.lock().unwrap().push(Code(request[1]));
        let answer = self.peer.lock().unwrap()(request);
        if answer.is_none() {
            tokio::time::sleep(timeout).await;
        }
        answer.ok_or_else(|| TransportError("no answer".into()))
    }
}

pub(crate) fn device(fault: Option<Fault>) -> RootOfTrust {
    RootOfTrust::new(&PKI, "SN1", FIRMWARE, fault).unwrap()
}

pub(crate) fn configured(config: Config) -> RootOfTrust {
    RootOfTrust::configured(config, [(0, PKI.identity("SN1").unwrap())], FIRMWARE, None).unwrap()
}

pub(crate) fn policy() -> Policy {
    let mut policy = Policy::new(&Default::default(), &[PKI.root_pem().to_owned()]).unwrap();
    policy.references.push(RootOfTrust::reference("X1", FIRMWARE).unwrap());
    policy
}

pub(crate) fn now() -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(1_800_000_000))
}

#[track_caller]
pub(crate) fn passed(attestation: &Attestation) -> &SpdmReport {
    assert_eq!(attestation.status, AttestationStatus::Passed, "{:?}", attestation.cause);
    attestation.report.as_ref().unwrap()
}

#[track_caller]
pub(crate) fn assert_ends(attestation: &Attestation, status: AttestationStatus, cause: &str) {
    assert_eq!(attestation.status, status, "{:?}", attestation.cause);
    assert!(attestation.cause.as_ref().unwrap().contains(cause), "{:?}", attestation.cause);
}

pub(crate) fn indices(report: &SpdmReport) -> Vec<u8> {
    report.measurements.iter().map(|measurement| measurement.index).collect()
}

pub(crate) fn evidence(attestation: &Attestation) -> Evidence {
    Evidence::from_json(&attestation.report.as_ref().unwrap().evidence).unwrap()
}
