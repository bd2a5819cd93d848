//! A verdict, as JSON and as text.

use serde::Serialize;
use sideband_attest::{Signed, Subject, Verdict, certificate_subject};
use sideband_model::inventory::{AttestationStatus, Check, Measurement, SpdmReport};
use sideband_wire::spdm::MeasurementKind;

use crate::output::{printable, table};

/// The text shows this many bytes of a value: all of a SHA-512 digest.
const SHOWN_BYTES: usize = 64;

#[derive(Serialize)]
pub(super) struct Report<'a> {
    status: &'static str,
    cause: Option<&'a str>,
    model: Option<&'a str>,
    firmware_version: Option<&'a str>,
    /// Absent if the messages could not be followed to a signature.
    #[serde(flatten)]
    findings: Option<Findings<'a>>,
}

#[derive(Serialize)]
struct Findings<'a> {
    spdm_version: &'a str,
    signing_algorithm: &'a str,
    hash_algorithm: &'a str,
    measurement_hash_algorithm: Option<&'a str>,
    slot: u8,
    chain: Judgement<'a>,
    signature: Judgement<'a>,
    freshness: Judgement<'a>,
    measurements: Vec<MeasurementView<'a>>,
    certificates: Vec<CertificateView>,
    signatures: Vec<SignatureView<'a>>,
    signed_measurements: String,
    notes: &'a [String],
}

#[derive(Serialize)]
struct Judgement<'a> {
    status: &'static str,
    cause: Option<&'a str>,
}

#[derive(Serialize)]
struct MeasurementView<'a> {
    index: u8,
    value_type: u8,
    description: Option<&'static str>,
    raw: bool,
    value: String,
    #[serde(flatten)]
    verdict: Judgement<'a>,
}

#[derive(Serialize)]
struct CertificateView {
    subject: String,
    der: String,
}

#[derive(Serialize)]
struct SignatureView<'a> {
    kind: &'static str,
    slot: u8,
    valid: bool,
    nonce: String,
    indices: &'a [u8],
    transcript_hash: String,
}

impl<'a> Report<'a> {
    pub(super) fn new(verdict: &'a Verdict, subject: &'a Subject) -> Self {
        Self {
            status: match verdict.status {
                AttestationStatus::Passed => "passed",
                AttestationStatus::Failed => "failed",
                AttestationStatus::Unverified | AttestationStatus::Pending => "unverified",
            },
            cause: verdict.cause.as_deref(),
            model: subject.model.as_deref(),
            firmware_version: subject.firmware_version.as_deref(),
            findings: verdict.report.as_ref().map(|report| Findings::new(report, &verdict.signatures)),
        }
    }

    pub(super) fn to_text(&self) -> String {
        let device: Vec<_> = self.model.into_iter().chain(self.firmware_version).collect();
        let findings = self.findings.as_ref().map(|findings| findings.to_text(&device.join(" ")));
        let result = Judgement { status: self.status, cause: self.cause };
        format!("{}Attestation {}\n", findings.unwrap_or_default(), printable(&result.to_text()))
    }
}

impl<'a> Findings<'a> {
    fn new(report: &'a SpdmReport, signatures: &'a [Signed]) -> Self {
        let certificate =
            |der: &Vec<u8>| CertificateView { subject: certificate_subject(der), der: hex::encode(der) };
        Self {
            spdm_version: &report.version,
            signing_algorithm: report.signing_algorithm,
            hash_algorithm: report.hash_algorithm,
            measurement_hash_algorithm: report.measurement_hash_algorithm,
            slot: report.certificate_slot,
            chain: (&report.chain).into(),
            signature: (&report.signature).into(),
            freshness: (&report.freshness).into(),
            measurements: report.measurements.iter().map(Into::into).collect(),
            certificates: report.certificates.iter().map(certificate).collect(),
            signatures: signatures.iter().map(Into::into).collect(),
            signed_measurements: hex::encode(&report.signed_measurements),
            notes: &report.notes,
        }
    }

    fn to_text(&self, device: &str) -> String {
        let protocol = format!(
            "{}, {}, {}, slot {}",
            self.spdm_version, self.signing_algorithm, self.hash_algorithm, self.slot
        );
        let mut facts = vec![("Device", device.to_owned()), ("SPDM", protocol)];
        facts
            .extend(self.certificates.iter().map(|certificate| ("Certificate", certificate.subject.clone())));
        let verdicts =
            [("Chain", &self.chain), ("Signature", &self.signature), ("Freshness", &self.freshness)];
        facts.extend(verdicts.map(|(name, verdict)| (name, verdict.to_text())));
        facts.extend(self.notes.iter().map(|note| ("Note", note.clone())));
        let facts = facts
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| [name.to_owned(), text]);
        let mut text = table(facts) + "\n";
        if !self.measurements.is_empty() {
            let heading = ["Index", "Type", "Reference", "Value"].map(str::to_owned);
            text +=
                &table(std::iter::once(heading).chain(self.measurements.iter().map(MeasurementView::to_row)));
            text += "\n";
        }
        text
    }
}

impl Judgement<'_> {
    fn to_text(&self) -> String {
        self.cause.map_or_else(|| self.status.to_owned(), |cause| format!("{}: {cause}", self.status))
    }
}

impl MeasurementView<'_> {
    fn to_row(&self) -> [String; 4] {
        let kind = MeasurementKind(self.value_type);
        let (kind, value) = match self.value.split_at_checked(2 * SHOWN_BYTES) {
            _ if self.value.is_empty() => ("-".to_owned(), "-".to_owned()),
            Some((shown, rest)) if !rest.is_empty() => {
                (kind.to_string(), format!("{shown}... ({} bytes)", self.value.len() / 2))
            }
            _ => (kind.to_string(), self.value.clone()),
        };
        let kind = if self.raw { kind + " (raw)" } else { kind };
        let reference = match self.verdict.status {
            "passed" => "matches",
            "failed" if self.value.is_empty() => "MISSING",
            "failed" => "DIFFERS",
            _ => "-",
        };
        [self.index.to_string(), kind, reference.to_owned(), value]
    }
}

impl<'a> From<&'a Check> for Judgement<'a> {
    fn from(check: &'a Check) -> Self {
        match check {
            Check::Passed => Self { status: "passed", cause: None },
            Check::Failed(why) => Self { status: "failed", cause: Some(why) },
            Check::Unverified(why) => Self { status: "unverified", cause: Some(why) },
        }
    }
}

impl<'a> From<&'a Measurement> for MeasurementView<'a> {
    fn from(measurement: &'a Measurement) -> Self {
        Self {
            index: measurement.index,
            value_type: measurement.kind,
            description: MeasurementKind(measurement.kind).name().filter(|_| !measurement.value.is_empty()),
            raw: measurement.raw,
            value: hex::encode(&measurement.value),
            verdict: (&measurement.verdict).into(),
        }
    }
}

impl<'a> From<&'a Signed> for SignatureView<'a> {
    fn from(signed: &'a Signed) -> Self {
        Self {
            kind: signed.purpose.name(),
            slot: signed.slot,
            valid: signed.valid,
            nonce: hex::encode(signed.nonce),
            indices: &signed.indices,
            transcript_hash: hex::encode(&signed.transcript_hash),
        }
    }
}
