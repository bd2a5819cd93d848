//! What a conversation offers and asks for.

use ring::rand::SystemRandom;
use sideband_wire::spdm::{
    Algorithms, Flags, GetMeasurements, Nonce, RequesterContext, Summary, TransferSizes, Version,
};

use super::Failure;
use crate::MAX_MESSAGE_BYTES;
use crate::crypto::Suite;

/// The default attests a device in messages small enough to share a slow bus with thermal polling.
#[derive(Debug, Clone)]
pub struct Plan {
    /// The newest version to use.
    pub version: Version,
    pub flags: Flags,
    pub sizes: TransferSizes,
    pub algorithms: Algorithms,
    /// `None` takes the first slot whose chain is trusted.
    pub slot: Option<u8>,
    /// The bytes of a chain to ask for at once.
    pub portion: u16,
    /// The challenge, made if the device can answer one. `None` makes none.
    pub challenge: Option<Summary>,
    /// Indices to read in this order, or [`GetMeasurements::ALL`]. One signature covers them all.
    pub measurements: Vec<u8>,
    /// Prefer bit streams to digests.
    pub raw: bool,
    /// For each signature in turn, and the last for any more. If empty, each gets a random one.
    pub nonces: Vec<Freshness>,
}

/// What makes one signed request unlike any other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Freshness {
    pub nonce: Nonce,
    pub context: RequesterContext,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            version: Version::V1_3,
            flags: Flags::CHUNKS,
            // The least in which a device without chunks can send an RSA-4096 CHALLENGE_AUTH, rounded up.
            sizes: TransferSizes { data_transfer_size: 768, max_message_size: MAX_MESSAGE_BYTES as u32 },
            algorithms: Algorithms {
                measurement_specification: Algorithms::DMTF_MEASUREMENTS,
                other_parameters: Algorithms::OPAQUE_FORMAT_1,
                signing: Suite::SIGNING,
                hash: Suite::HASHES,
                ..Algorithms::default()
            },
            slot: None,
            portion: 256,
            challenge: Some(Summary::NONE),
            measurements: vec![GetMeasurements::ALL],
            raw: false,
            nonces: Vec::new(),
        }
    }
}

impl Plan {
    /// For the signature that follows `earlier` others.
    pub(super) fn freshness(&self, earlier: usize) -> Result<Freshness, Failure> {
        if let Some(chosen) = self.nonces.get(earlier).or(self.nonces.last()) {
            return Ok(*chosen);
        }
        let nonce = ring::rand::generate::<Nonce>(&SystemRandom::new());
        Ok(nonce
            .map_err(|_| Failure::Incapable("this system has no random numbers for a nonce".into()))?
            .expose()
            .into())
    }
}

impl From<Nonce> for Freshness {
    fn from(nonce: Nonce) -> Self {
        Self { nonce, context: nonce.first_chunk().copied().unwrap_or_default() }
    }
}
