//! Digests and certificate chains, by slot.

use super::length16;
use crate::{DecodeError, Reader, Wire, layout};

/// DIGESTS.
#[derive(Debug, Clone, PartialEq)]
pub struct Digests {
    /// A mask of the slots that exist, filled or not. From 1.3.
    pub supported_slots: u8,
    /// Each filled slot with the hash of its chain, lowest first.
    pub slots: Vec<(u8, Vec<u8>)>,
    /// What a multi-key connection adds about each slot's key.
    pub key_information: Vec<u8>,
}

impl Digests {
    pub(super) fn read(reader: &mut Reader<'_>, hash_size: usize) -> Result<Self, DecodeError> {
        let (supported_slots, mask) = Self::read_masks(reader)?;
        let slots = (0..8)
            .filter(|slot| mask >> slot & 1 == 1)
            .map(|slot| Ok((slot, reader.bytes("digest", hash_size)?.to_vec())))
            .collect::<Result<_, _>>()?;
        Ok(Self { supported_slots, slots, key_information: reader.rest("key_information")?.to_vec() })
    }

    pub(super) fn read_masks(reader: &mut Reader<'_>) -> Result<(u8, u8), DecodeError> {
        Ok((reader.read("supported_slot_mask")?, reader.read("slot_mask")?))
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.supported_slots, Self::mask(self.slots.iter().map(|(slot, _)| *slot))]);
        self.slots.iter().for_each(|(_, digest)| out.extend(digest));
        out.extend(&self.key_information);
    }

    /// One bit for each of these slots.
    pub fn mask(slots: impl IntoIterator<Item = u8>) -> u8 {
        slots.into_iter().fold(0, |mask, slot| mask | 1u8.checked_shl(slot.into()).unwrap_or(0))
    }
}

layout! {
    /// GET_CERTIFICATE.
    pub struct GetCertificate {
        pub slot: u8,
        /// From 1.3, bit 0 asks for the chain's size alone.
        pub attributes: u8,
        pub offset: u16,
        pub length: u16,
    }
}

/// CERTIFICATE: one portion of a chain.
#[derive(Debug, Clone, PartialEq)]
pub struct Certificate {
    pub slot: u8,
    /// The certificate model, on a multi-key connection.
    pub model: u8,
    pub remainder: u16,
    pub portion: Vec<u8>,
}

impl Certificate {
    /// The bytes of the message that come before the portion.
    pub const OVERHEAD: usize = 8;
}

impl Wire for Certificate {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let (slot, model) = (reader.read::<u8>("slot")? & 0x0f, reader.read("certificate_model")?);
        let length: u16 = reader.read("portion_length")?;
        let remainder = reader.read("remainder_length")?;
        Ok(Self { slot, model, remainder, portion: reader.bytes("portion", length.into())?.to_vec() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.slot, self.model]);
        length16(self.portion.len()).write(out);
        self.remainder.write(out);
        out.extend(&self.portion);
    }
}

/// What a slot holds, once its portions are joined.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CertificateChain<'a> {
    pub root_hash: &'a [u8],
    /// DER certificates back to back, root first.
    pub certificates: &'a [u8],
}

impl<'a> CertificateChain<'a> {
    pub fn decode(bytes: &'a [u8], hash_size: usize) -> Result<Self, DecodeError> {
        let mut reader = Reader::new(bytes);
        let length: u16 = reader.read("chain_length")?;
        if usize::from(length) != bytes.len() {
            return Err(reader.invalid("chain_length", format!("says {length}, but is {}", bytes.len())));
        }
        super::skip_reserved(&mut reader, 2)?;
        Ok(Self {
            root_hash: reader.bytes("root_hash", hash_size)?,
            certificates: reader.rest("certificates")?,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let length = length16(4 + self.root_hash.len() + self.certificates.len());
        [&length.to_le_bytes(), &[0, 0], self.root_hash, self.certificates].concat()
    }
}
