//! The challenge, by which a device proves that it holds its certificate's key.

use super::{Nonce, RequesterContext, Shape, Version, read_opaque};
use crate::{DecodeError, Reader, codes, write_sized};

codes! {
    /// Which measurements the summary hash of CHALLENGE_AUTH covers.
    pub struct Summary(u8) {
        NONE = 0x00 "no summary",
        TCB = 0x01 "trusted computing base",
        ALL = 0xff "all measurements",
    }
}

/// CHALLENGE.
#[derive(Debug, Clone, PartialEq)]
pub struct Challenge {
    pub slot: u8,
    pub summary: Summary,
    pub nonce: Nonce,
    pub context: RequesterContext,
}

impl Challenge {
    pub(super) fn read(reader: &mut Reader<'_>, version: Version) -> Result<Self, DecodeError> {
        Ok(Self {
            slot: reader.read("slot")?,
            summary: reader.read("summary_type")?,
            nonce: reader.read("nonce")?,
            context: version.read_context(reader)?,
        })
    }

    pub(super) fn write(&self, version: Version, out: &mut Vec<u8>) {
        out.extend([self.slot, self.summary.0]);
        out.extend(self.nonce);
        version.write_context(&self.context, out);
    }
}

/// CHALLENGE_AUTH.
#[derive(Debug, Clone, PartialEq)]
pub struct ChallengeAuth {
    pub slot: u8,
    pub slot_mask: u8,
    pub chain_hash: Vec<u8>,
    pub nonce: Nonce,
    /// Empty unless the challenge asked for it.
    pub summary_hash: Vec<u8>,
    pub opaque: Vec<u8>,
    pub context: RequesterContext,
    pub signature: Vec<u8>,
}

impl ChallengeAuth {
    pub(super) fn read(reader: &mut Reader<'_>, version: Version, shape: Shape) -> Result<Self, DecodeError> {
        let (slot, slot_mask) = Self::read_slots(reader)?;
        Ok(Self {
            slot: slot & 0x0f,
            slot_mask,
            chain_hash: reader.bytes("chain_hash", shape.hash_size)?.to_vec(),
            nonce: reader.read("nonce")?,
            summary_hash: reader
                .bytes("summary_hash", if shape.summary { shape.hash_size } else { 0 })?
                .to_vec(),
            opaque: read_opaque(reader)?,
            context: version.read_context(reader)?,
            signature: reader.rest("signature")?.to_vec(),
        })
    }

    pub(super) fn read_slots(reader: &mut Reader<'_>) -> Result<(u8, u8), DecodeError> {
        Ok((reader.read("slot")?, reader.read("slot_mask")?))
    }

    pub(super) fn write(&self, version: Version, out: &mut Vec<u8>) {
        out.extend([self.slot, self.slot_mask]);
        out.extend([&self.chain_hash[..], &self.nonce, &self.summary_hash].concat());
        write_sized::<u16>(&self.opaque, out);
        version.write_context(&self.context, out);
        out.extend(&self.signature);
    }
}
