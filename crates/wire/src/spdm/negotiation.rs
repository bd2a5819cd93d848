//! Version, capabilities and algorithms: the three exchanges that open a connection.

use super::{HashAlgorithm, MeasurementHash, SigningAlgorithm, Version, count8, length16, skip_reserved};
use crate::{DecodeError, Reader, Wire, layout};

/// One entry of VERSION. Its nibbles, from the top: major, minor, update, alpha.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct VersionEntry(pub u16);

impl VersionEntry {
    pub fn version(self) -> Version {
        let [major_minor, _] = self.0.to_be_bytes();
        Version(major_minor)
    }
}

impl From<Version> for VersionEntry {
    fn from(version: Version) -> Self {
        Self(u16::from(version.0) << 8)
    }
}

impl Wire for VersionEntry {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let entry = Self(reader.read(name)?);
        reader.explain(|| Some(entry.version()));
        Ok(entry)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
    }
}

/// Capability bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Flags(pub u32);

impl Flags {
    pub const CERTIFICATES: Self = Self(1 << 1);
    pub const CHALLENGE: Self = Self(1 << 2);
    pub const UNSIGNED_MEASUREMENTS: Self = Self(1 << 3);
    pub const SIGNED_MEASUREMENTS: Self = Self(1 << 4);
    pub const FRESH_MEASUREMENTS: Self = Self(1 << 5);
    pub const CHUNKS: Self = Self(1 << 17);

    const NAMES: [(u32, &str); 13] = [
        (0, "CACHE"),
        (1, "CERT"),
        (2, "CHAL"),
        (3, "MEAS unsigned"),
        (4, "MEAS signed"),
        (5, "MEAS_FRESH"),
        (6, "ENCRYPT"),
        (7, "MAC"),
        (8, "MUT_AUTH"),
        (9, "KEY_EX"),
        (16, "PUB_KEY_ID"),
        (17, "CHUNK"),
        (18, "ALIAS_CERT"),
    ];

    /// Whether any bit of `wanted` is set.
    pub fn has(self, wanted: Self) -> bool {
        self.0 & wanted.0 != 0
    }

    #[must_use]
    pub const fn with(self, more: Self) -> Self {
        Self(self.0 | more.0)
    }

    #[must_use]
    pub const fn without(self, less: Self) -> Self {
        Self(self.0 & !less.0)
    }

    pub fn has_measurements(self) -> bool {
        self.has(Self::UNSIGNED_MEASUREMENTS.with(Self::SIGNED_MEASUREMENTS))
    }

    fn names(self) -> Option<String> {
        let set = Self::NAMES.iter().filter(|(bit, _)| self.has(Self(1 << bit)));
        Some(set.map(|(_, name)| *name).collect::<Vec<_>>().join(", ")).filter(|names| !names.is_empty())
    }
}

layout! {
    #[derive(Copy)]
    pub struct TransferSizes {
        /// The largest message that this end receives in one piece.
        pub data_transfer_size: u32,
        /// The largest that it receives in chunks.
        pub max_message_size: u32,
    }
}

/// GET_CAPABILITIES and CAPABILITIES.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Capabilities {
    /// A signature takes at most two to this power, in microseconds.
    pub ct_exponent: u8,
    pub flags: Flags,
    /// From 1.2.
    pub sizes: Option<TransferSizes>,
}

impl Capabilities {
    pub(super) fn read(reader: &mut Reader<'_>, version: Version) -> Result<Self, DecodeError> {
        skip_reserved(reader, 3)?;
        let ct_exponent = reader.read("ct_exponent")?;
        skip_reserved(reader, 2)?;
        let flags = Flags(reader.read("flags")?);
        reader.explain(|| flags.names());
        let sizes = (version >= Version::V1_2).then(|| reader.read("sizes")).transpose()?;
        Ok(Self { ct_exponent, flags, sizes })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.extend([0, 0, 0, self.ct_exponent, 0, 0]);
        self.flags.0.write(out);
        self.sizes.write(out);
    }
}

/// NEGOTIATE_ALGORITHMS, which offers, and ALGORITHMS, which selects.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Algorithms {
    pub measurement_specification: u8,
    pub other_parameters: u8,
    /// Only ALGORITHMS has it, since the responder alone chooses it.
    pub measurement_hash: Option<MeasurementHash>,
    pub signing: SigningAlgorithm,
    pub hash: HashAlgorithm,
    pub log_specification: u8,
    pub extended_signing: Vec<u32>,
    pub extended_hashes: Vec<u32>,
    pub tables: Vec<AlgorithmTable>,
}

/// Algorithms for secure sessions.
#[derive(Debug, Clone, PartialEq)]
pub struct AlgorithmTable {
    pub kind: u8,
    pub algorithms: u16,
    pub extended: Vec<u32>,
}

impl Algorithms {
    /// The bit of `measurement_specification` for DMTF's block format.
    pub const DMTF_MEASUREMENTS: u8 = 0x01;
    /// The bit of `other_parameters` for the general opaque data format. From 1.2.
    pub const OPAQUE_FORMAT_1: u8 = 0x02;

    /// The header and the length field, which the length counts.
    const HEAD: usize = 6;

    pub(super) fn read(reader: &mut Reader<'_>, selection: bool) -> Result<Self, DecodeError> {
        let table_count: u8 = reader.read("table_count")?;
        skip_reserved(reader, 1)?;
        let length: u16 = reader.read("length")?;
        let size = usize::from(length).checked_sub(Self::HEAD);
        let size = size.ok_or_else(|| reader.invalid("length", "shorter than its own header"))?;
        reader.within("length", size, |body| {
            let measurement_specification = body.read("measurement_specification")?;
            let other_parameters = body.read("other_parameters")?;
            let measurement_hash = selection.then(|| body.read("measurement_hash")).transpose()?;
            let (signing, hash) = (body.read("base_asym")?, body.read("base_hash")?);
            // The selection has this field before the counts, and the offer after them.
            let read_log_specification = |body: &mut Reader<'_>, here| {
                body.read::<u8>(if here { "mel_specification" } else { "reserved" })
            };
            skip_reserved(body, 11)?;
            let selected_log = read_log_specification(body, selection)?;
            let signing_count: u8 = body.read("ext_asym_count")?;
            let hash_count: u8 = body.read("ext_hash_count")?;
            skip_reserved(body, 1)?;
            let offered_log = read_log_specification(body, !selection)?;
            Ok(Self {
                measurement_specification,
                other_parameters,
                measurement_hash,
                signing,
                hash,
                log_specification: if selection { selected_log } else { offered_log },
                extended_signing: body.list(signing_count.into(), |item| item.read("ext_asym"))?,
                extended_hashes: body.list(hash_count.into(), |item| item.read("ext_hash"))?,
                tables: body.list(table_count.into(), |item| item.read("table"))?,
            })
        })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let mut body = vec![self.measurement_specification, self.other_parameters];
        self.measurement_hash.write(&mut body);
        self.signing.write(&mut body);
        self.hash.write(&mut body);
        let log = self.log_specification;
        let (selected_log, offered_log) = if self.measurement_hash.is_some() { (log, 0) } else { (0, log) };
        body.extend([0; 11]);
        body.push(selected_log);
        body.extend([count8(self.extended_signing.len()), count8(self.extended_hashes.len())]);
        body.extend([0, offered_log]);
        self.extended_signing.iter().chain(&self.extended_hashes).for_each(|entry| entry.write(&mut body));
        self.tables.iter().for_each(|table| table.write(&mut body));
        out.extend([count8(self.tables.len()), 0]);
        length16(Self::HEAD + body.len()).write(out);
        out.extend(body);
    }
}

impl Wire for AlgorithmTable {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let kind = reader.read("table_type")?;
        let counts: u8 = reader.read("table_counts")?;
        if counts >> 4 != 2 {
            return Err(reader.invalid("table_counts", "the fixed algorithms must take 2 bytes"));
        }
        let algorithms = reader.read("table_algorithms")?;
        let extended = reader.list((counts & 0x0f).into(), |item| item.read("table_extended"))?;
        Ok(Self { kind, algorithms, extended })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let count = count8(self.extended.len()).min(0x0f);
        out.extend([self.kind, 0x20 | count]);
        self.algorithms.write(out);
        self.extended.iter().take(count.into()).for_each(|entry| entry.write(out));
    }
}
