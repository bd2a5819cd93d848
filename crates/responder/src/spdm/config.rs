//! What a responder is made of.

use std::collections::BTreeMap;

use sideband_attest::crypto::Hash;
use sideband_wire::spdm::{Block, Flags, MeasurementKind, Nonce, SigningAlgorithm, Version};

/// The default speaks SPDM 1.1 and 1.2 with ECDSA P-384, and has no chains yet.
#[derive(Debug, Clone)]
pub struct Config {
    pub versions: Vec<Version>,
    pub signing: SigningAlgorithm,
    /// For transcripts and measurements alike.
    pub hash: Hash,
    /// Add [`Flags::CHUNKS`] to send large answers in pieces.
    pub flags: Flags,
    /// A signature takes at most two to this power, in microseconds.
    pub ct_exponent: u8,
    /// The largest message that it takes or sends in one piece.
    pub transfer_size: u32,
    pub deferral: Option<Deferral>,
    /// For each filled slot from 0 to 7, DER certificates, root first.
    pub chains: BTreeMap<u8, Vec<Vec<u8>>>,
}

/// How a device that signs slowly says that it is not ready.
#[derive(Debug, Clone, Copy)]
pub struct Deferral {
    /// How many times it says so for each signature.
    pub times: u32,
    pub rdt_exponent: u8,
    pub rdt_multiplier: u8,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            versions: vec![Version::V1_1, Version::V1_2],
            signing: SigningAlgorithm::ECDSA_P384,
            hash: Hash::Sha384,
            flags: Flags::CERTIFICATES
                .with(Flags::CHALLENGE)
                .with(Flags::SIGNED_MEASUREMENTS)
                .with(Flags::FRESH_MEASUREMENTS),
            ct_exponent: 17,
            transfer_size: 4096,
            deferral: None,
            chains: BTreeMap::new(),
        }
    }
}

/// The part of a device that holds its keys and knows what it runs.
pub trait Attester {
    /// Hashes `message` and signs it with the key of `slot`. ECDSA gives `r ‖ s`.
    fn sign(&mut self, slot: u8, message: &[u8]) -> Option<Vec<u8>>;

    /// In the order of their indices.
    fn measure(&mut self) -> Vec<Measured>;

    fn nonce(&mut self) -> Option<Nonce>;
}

/// One thing that a device measures.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Measured {
    pub index: u8,
    pub kind: MeasurementKind,
    pub content: Vec<u8>,
}

impl Measured {
    /// A digest, unless the requester prefers bit streams or the kind has no digest form.
    pub fn block(&self, hash: Hash, prefer_raw: bool) -> Block {
        use MeasurementKind as Kind;
        let raw =
            prefer_raw || matches!(self.kind, Kind::DEVICE_MODE | Kind::VERSION | Kind::SECURITY_VERSION);
        let value = if raw { self.content.clone() } else { hash.digest(&self.content) };
        Block { index: self.index, kind: self.kind, raw, value }
    }
}
