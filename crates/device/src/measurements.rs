//! Signed measurements for an outside verifier. They are evidence for it to judge, and change no verdict.

use std::sync::Arc;

use sideband_attest::{Plan, Policy, Subject};
use sideband_model::command::{MeasurementRequest, Refusal};
use sideband_model::inventory::{AttestationStatus, SpdmReport};
use sideband_wire::mctp::MessageType;
use sideband_wire::spdm::GetMeasurements;

use crate::attestation::Spdm;
use crate::session::Session;

impl Session<'_> {
    pub(crate) async fn measure(&self, request: &MeasurementRequest) -> Result<Arc<SpdmReport>, Refusal> {
        if !self.identity.speaks(MessageType::SPDM) {
            return Err(Refusal::Incapable("the device does not speak SPDM".into()));
        }
        let plan = Plan {
            slot: Some(request.slot),
            challenge: None,
            measurements: request.indices.clone(),
            raw: request.raw,
            nonces: Vec::from_iter(request.nonce.map(Into::into)),
            ..Plan::default()
        };
        let _connection = self.attester.silences.lock().await;
        let (spdm, policy, subject) = (Spdm(&self.endpoint), Policy::default(), Subject::default());
        let found = sideband_attest::attest_with(&spdm, &plan, &policy, &subject, None).await;
        let found = found.map_err(|silence| Refusal::Device(silence.to_string()))?;
        let report = found.report.ok_or_else(|| match found.status {
            AttestationStatus::Unverified => Refusal::Incapable(found.cause.unwrap_or_default()),
            _ => Refusal::Device(found.cause.unwrap_or_default()),
        })?;
        if report.signed_measurements.is_empty() {
            return Err(Refusal::Incapable("the device does not sign its measurements".into()));
        }
        let is_missing = |index: &&u8| {
            ![GetMeasurements::COUNT, GetMeasurements::ALL].contains(index)
                && report.measurements.iter().all(|given| given.index != **index)
        };
        if let Some(index) = request.indices.iter().find(is_missing) {
            return Err(Refusal::Incapable(format!("the device has no measurement {index}")));
        }
        self.slot.update(|module| {
            module.chains.insert(report.certificate_slot, report.certificates.as_slice().into());
        });
        Ok(report)
    }
}
