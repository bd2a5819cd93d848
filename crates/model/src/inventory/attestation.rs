//! What the last attestation of a device found.

use std::sync::Arc;

use tokio::time::Instant;

#[derive(Debug, Clone, Default)]
pub struct Attestation {
    pub status: AttestationStatus,
    /// Why it did not pass, for people.
    pub cause: Option<String>,
    pub finished: Option<Instant>,
    /// `None` unless the exchange ran to its end.
    pub report: Option<Arc<SpdmReport>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum AttestationStatus {
    #[default]
    Pending,
    Passed,
    Failed,
    /// Neither passed nor failed: no root is trusted for its vendor, or it does not speak SPDM.
    Unverified,
}

impl AttestationStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::Unverified => "unverified",
        }
    }
}

/// The verdict on one part of the evidence.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Check {
    Passed,
    Failed(String),
    /// There was nothing to check it against.
    Unverified(String),
}

impl Default for Check {
    fn default() -> Self {
        Self::Unverified("not checked".to_owned())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct SpdmReport {
    /// Such as `1.2`.
    pub version: String,
    /// DSP0274's name for it, such as `TPM_ALG_ECDSA_ECC_NIST_P384`.
    pub signing_algorithm: &'static str,
    /// The hash that is signed, such as `TPM_ALG_SHA_384`.
    pub hash_algorithm: &'static str,
    /// Such as `TPM_ALG_SHA_384`. `None` if the device gives raw bit streams only.
    pub measurement_hash_algorithm: Option<&'static str>,
    pub certificate_slot: u8,
    /// DER, root first.
    pub certificates: Vec<Vec<u8>>,
    pub chain: Check,
    pub signature: Check,
    pub freshness: Check,
    pub measurements: Vec<Measurement>,
    /// The transcript of the last signed measurements, then its signature. Empty if none were signed.
    pub signed_measurements: Vec<u8>,
    /// What is worth knowing but decides nothing, such as a late answer or an unset clock.
    pub notes: Vec<String>,
    /// The JSON document that `sideband attest verify` reads.
    pub evidence: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measurement {
    pub index: u8,
    /// DSP0274's measurement type, without its raw bit.
    pub kind: u8,
    /// A bit stream, not a digest.
    pub raw: bool,
    pub value: Vec<u8>,
    pub verdict: Check,
}
