//! Measurements: what a device says of its firmware and configuration.

use super::{Algorithms, Nonce, RequesterContext, Version, count8, length16, read_opaque};
use crate::{DecodeError, Reader, Value, Wire, codes, layout, write_sized};

codes! {
    /// What a block measures.
    pub struct MeasurementKind(u8) {
        ROM = 0 "immutable ROM",
        FIRMWARE = 1 "mutable firmware",
        HARDWARE_CONFIGURATION = 2 "hardware configuration",
        FIRMWARE_CONFIGURATION = 3 "firmware configuration",
        MANIFEST = 4 "manifest",
        DEVICE_MODE = 5 "device mode",
        VERSION = 6 "firmware version",
        SECURITY_VERSION = 7 "security version",
        HASH_EXTEND = 8 "hash-extend",
        INFORMATIONAL = 9 "informational",
        STRUCTURED_MANIFEST = 10 "structured manifest",
    }
}

layout! {
    pub struct SignatureRequest {
        pub nonce: Nonce,
        pub slot: u8,
    }
}

/// GET_MEASUREMENTS.
#[derive(Debug, Clone, PartialEq)]
pub struct GetMeasurements {
    /// Prefer bit streams to digests. From 1.2.
    pub raw: bool,
    /// Measure what an update will activate. From 1.3.
    pub pending: bool,
    /// An index, [`Self::COUNT`] or [`Self::ALL`].
    pub operation: u8,
    pub signature: Option<SignatureRequest>,
    pub context: RequesterContext,
}

impl GetMeasurements {
    pub const COUNT: u8 = 0x00;
    pub const ALL: u8 = 0xff;

    pub(super) fn read(reader: &mut Reader<'_>, version: Version) -> Result<Self, DecodeError> {
        let attributes: u8 = reader.read("attributes")?;
        let [signed, raw, pending] = [1, 2, 4].map(|bit| attributes & bit != 0);
        reader.explain(|| {
            let names = [(signed, "signed"), (!signed, "unsigned"), (raw, "raw"), (pending, "pending")];
            Some(names.iter().filter(|(set, _)| *set).map(|(_, name)| *name).collect::<Vec<_>>().join(", "))
        });
        let operation = reader.read("operation")?;
        reader.explain(|| match operation {
            Self::COUNT => Some("count"),
            Self::ALL => Some("all"),
            _ => None,
        });
        let signature = signed.then(|| reader.read("signature")).transpose()?;
        Ok(Self { raw, pending, operation, signature, context: version.read_context(reader)? })
    }

    pub(super) fn write(&self, version: Version, out: &mut Vec<u8>) {
        let attributes =
            u8::from(self.signature.is_some()) | u8::from(self.raw) << 1 | u8::from(self.pending) << 2;
        out.extend([attributes, self.operation]);
        self.signature.write(out);
        version.write_context(&self.context, out);
    }
}

/// One measurement.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    pub index: u8,
    pub kind: MeasurementKind,
    /// A bit stream, not a digest.
    pub raw: bool,
    pub value: Vec<u8>,
}

impl Wire for Block {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let index = reader.read("index")?;
        if reader.read::<u8>("specification")? != Algorithms::DMTF_MEASUREMENTS {
            return Err(reader.invalid("specification", "not DMTF's measurement format"));
        }
        let size: u16 = reader.read("size")?;
        reader.within("size", size.into(), |block| {
            let value_type: u8 = block.read("value_type")?;
            let (kind, raw) = (MeasurementKind(value_type & 0x7f), value_type & 0x80 != 0);
            block.explain(|| Some(format!("{kind}, {}", if raw { "raw" } else { "digest" })));
            let value_size: u16 = block.read("value_size")?;
            let value = block.bytes("value", value_size.into())?.to_vec();
            block.finish()?;
            Ok(Self { index, kind, raw, value })
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.index, Algorithms::DMTF_MEASUREMENTS]);
        length16(self.value.len() + 3).write(out);
        out.push(self.kind.0 | u8::from(self.raw) << 7);
        write_sized::<u16>(&self.value, out);
    }
}

/// MEASUREMENTS.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurements {
    /// How many indices the device has. Only in the answer to [`GetMeasurements::COUNT`].
    pub total: u8,
    pub slot: u8,
    /// Whether a block changed since the signed run began: 0 unknown, 1 yes, 2 no. From 1.2.
    pub content_changed: u8,
    pub blocks: Vec<Block>,
    pub nonce: Nonce,
    pub opaque: Vec<u8>,
    pub context: RequesterContext,
    /// Empty unless it was asked for.
    pub signature: Vec<u8>,
}

impl Measurements {
    pub const CHANGED: u8 = 1;

    pub(super) fn read(reader: &mut Reader<'_>, version: Version) -> Result<Self, DecodeError> {
        let total = reader.read("total_indices")?;
        let attributes: u8 = reader.read("slot_and_content_changed")?;
        let count: u8 = reader.read("block_count")?;
        let u24 = |[low, middle, high]: [u8; 3]| u32::from_le_bytes([low, middle, high, 0]);
        let length = u24(reader.take_array("record_length", |bytes| Value::Unsigned(u24(bytes).into()))?);
        let blocks = reader.within("record", length as usize, |record| {
            let blocks = record.list(count.into(), |item| item.read("block"))?;
            record.finish().map(|()| blocks)
        })?;
        Ok(Self {
            total,
            slot: attributes & 0x0f,
            content_changed: attributes >> 4 & 0x03,
            blocks,
            nonce: reader.read("nonce")?,
            opaque: read_opaque(reader)?,
            context: version.read_context(reader)?,
            signature: if reader.is_empty() { Vec::new() } else { reader.rest("signature")?.to_vec() },
        })
    }

    pub(super) fn write(&self, version: Version, out: &mut Vec<u8>) {
        let record = Self::record(&self.blocks);
        out.extend([self.total, self.slot | self.content_changed << 4, count8(self.blocks.len())]);
        out.extend(record.len().to_le_bytes().iter().take(3));
        out.extend(record);
        out.extend(self.nonce);
        write_sized::<u16>(&self.opaque, out);
        version.write_context(&self.context, out);
        out.extend(&self.signature);
    }

    /// Blocks back to back, as a message carries them and as a summary hashes them.
    pub fn record<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> Vec<u8> {
        blocks.into_iter().flat_map(Block::encode).collect()
    }
}
