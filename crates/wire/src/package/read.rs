//! Reading a package as a stream, and saying which layer of it is damaged.

use std::fmt::Display;
use std::io::{self, Read};

use super::{Component, IDENTIFIERS, Package, REVISIONS, Record};
use crate::checksum::{Crc32, crc32};
use crate::pldm::firmware::VersionString;
use crate::{DecodeError, Reader, Wire, codes};

/// The identifier, the revision and the header's size.
const PREFIX_SIZE: usize = 19;

codes! {
    /// From the outside in. A layer is looked at only if those outside it are sound.
    pub struct Layer(u8) {
        FILE = 0 "file", IDENTIFIER = 1 "identifier", HEADER_CHECKSUM = 2 "header-checksum", HEADER = 3 "header",
        LENGTH = 4 "length", PAYLOAD_CHECKSUM = 5 "payload-checksum",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{why} (layer: {layer})")]
pub struct PackageError {
    pub layer: Layer,
    pub why: String,
}

impl Layer {
    fn error(self, why: impl Display) -> PackageError {
        PackageError { layer: self, why: why.to_string() }
    }
}

impl From<io::Error> for PackageError {
    fn from(error: io::Error) -> Self {
        Layer::FILE.error(format!("it cannot be read: {error}"))
    }
}

impl Package {
    /// Reads to the end, and checks all that the revision allows. It holds no more than the header, of 64 KiB at most.
    pub fn read(mut stream: impl Read) -> Result<Self, PackageError> {
        let (package, header_size) = Self::read_header(&mut stream)?;
        package.check_payload(header_size, stream)?;
        Ok(package)
    }

    /// Also gives the header's size, which is where the stream is left.
    pub fn read_header(mut stream: impl Read) -> Result<(Self, u64), PackageError> {
        let mut header = Vec::new();
        stream.by_ref().take(PREFIX_SIZE as u64).read_to_end(&mut header)?;
        let (revision, size) = read_prefix(&header)?;
        stream.take(size.saturating_sub(PREFIX_SIZE) as u64).read_to_end(&mut header)?;
        if header.len() < size {
            let why = format!("the file ends after {} bytes, inside its header of {size}", header.len());
            return Err(Layer::LENGTH.error(why));
        }
        let checksums = if revision >= 4 { 8 } else { 4 };
        let split = size.checked_sub(checksums).and_then(|covered| header.split_at_checked(covered));
        let (covered, checksums) = split
            .filter(|(covered, _)| covered.len() >= PREFIX_SIZE)
            .ok_or_else(|| Layer::HEADER.error(format!("the header gives its size as only {size} bytes")))?;
        let (stated, payload_crc32) =
            <(u32, Option<u32>)>::decode(checksums).map_err(|error| Layer::HEADER.error(error))?;
        if stated != crc32(covered) {
            let why =
                format!("the header's CRC-32 is {:#010x}, and it states {stated:#010x}", crc32(covered));
            return Err(Layer::HEADER_CHECKSUM.error(why));
        }
        let package = read_fields(&mut Reader::new(covered), revision, size);
        let package = package.map_err(|error| Layer::HEADER.error(error))?;
        Ok((Self { payload_crc32: payload_crc32.unwrap_or(0), ..package }, size as u64))
    }

    /// `payload` is all that follows the header.
    pub fn check_payload(&self, header_size: u64, mut payload: impl Read) -> Result<(), PackageError> {
        let (mut crc, is_protected) = (Crc32::default(), self.revision >= 4);
        let payload_size = if is_protected {
            io::copy(&mut payload, &mut crc)
        } else {
            io::copy(&mut payload, &mut io::sink())
        };
        let size = header_size + payload_size?;
        if let Some(cut) = self.components.iter().find(|component| component.end() > size) {
            return Err(Layer::LENGTH.error(format!(
                "the file ends after {size} bytes, and the image of component {:#x} runs to {}",
                cut.identifier,
                cut.end()
            )));
        }
        if is_protected && crc.so_far() != self.payload_crc32 {
            return Err(Layer::PAYLOAD_CHECKSUM.error(format!(
                "the images' CRC-32 is {:#010x}, and the header states {:#010x}",
                crc.so_far(),
                self.payload_crc32
            )));
        }
        Ok(())
    }
}

fn read_prefix(prefix: &[u8]) -> Result<(u8, usize), PackageError> {
    let foreign = || Layer::IDENTIFIER.error("it does not start as a PLDM firmware update package does");
    let (identifier, (revision, size)) = <([u8; 16], (u8, u16))>::decode(prefix).map_err(|_| foreign())?;
    let known = REVISIONS.zip(IDENTIFIERS).find(|(_, known)| known.to_be_bytes() == identifier);
    match known.ok_or_else(foreign)? {
        (expected, _) if expected == revision => Ok((revision, size.into())),
        (expected, _) => Err(Layer::IDENTIFIER
            .error(format!("it has the identifier of revision {expected}, and states revision {revision}"))),
    }
}

fn read_fields(reader: &mut Reader<'_>, revision: u8, header_size: usize) -> Result<Package, DecodeError> {
    reader.bytes("prefix", PREFIX_SIZE)?;
    let release_time = reader.read("release_time")?;
    let bitmap_bits: u16 = reader.read("component_bitmap_bit_length")?;
    if !bitmap_bits.is_multiple_of(8) {
        return Err(
            reader.invalid("component_bitmap_bit_length", format!("{bitmap_bits} is not a multiple of 8"))
        );
    }
    let version = reader.read("package_version")?;
    let mut package =
        Package { revision, release_time, bitmap_bytes: bitmap_bits / 8, version, ..Package::default() };
    package.devices = read_records(reader, &package, false)?;
    if revision >= 2 {
        package.downstream = read_records(reader, &package, true)?;
    }
    let count: u16 = reader.read("component_count")?;
    let named = package.devices.iter().chain(&package.downstream).flat_map(|record| &record.components);
    if let Some(missing) = named.max().filter(|position| **position >= count.into()) {
        let why =
            format!("there are {count} components, and a record names number {missing}, counting from 0");
        return Err(reader.invalid("component_count", why));
    }
    package.components = reader.list(count.into(), |item| read_component(item, revision, header_size))?;
    reader.finish()?;
    Ok(package)
}

fn read_records(
    reader: &mut Reader<'_>,
    package: &Package,
    downstream: bool,
) -> Result<Vec<Record>, DecodeError> {
    let count: u8 = reader.read("record_count")?;
    reader.list(count.into(), |item| {
        let length: u16 = item.read("record_length")?;
        let rest = length.checked_sub(2).ok_or_else(|| item.invalid("record_length", "it is too short"))?;
        item.within("record", rest.into(), |record| read_record(record, package, downstream))
    })
}

fn read_record(reader: &mut Reader<'_>, package: &Package, downstream: bool) -> Result<Record, DecodeError> {
    let descriptor_count: u8 = reader.read("descriptor_count")?;
    if descriptor_count == 0 {
        return Err(reader.invalid("descriptor_count", "a record with no descriptor would fit any device"));
    }
    let options: u32 = reader.read("update_option_flags")?;
    let version_head = VersionString::read_head(reader)?;
    let data_length: u16 = reader.read("package_data_length")?;
    let manifest_length: u32 =
        if package.revision >= 4 { reader.read("reference_manifest_length")? } else { 0 };
    let bitmap = reader.bytes("applicable_components", package.bitmap_bytes.into())?;
    let bits = bitmap.iter().flat_map(|byte| (0..8).map(move |bit| byte >> bit & 1 != 0));
    let has_stamp = downstream && options & Record::HAS_MINIMUM_VERSION != 0;
    Ok(Record {
        options,
        components: bits.enumerate().filter(|(_, is_set)| *is_set).map(|(position, _)| position).collect(),
        version: VersionString::read_body(reader, "set_version", version_head)?,
        minimum_stamp: if has_stamp { reader.read("minimum_stamp")? } else { 0 },
        descriptors: reader.list(descriptor_count.into(), |item| item.read("descriptor"))?,
        package_data: reader.bytes("package_data", data_length.into())?.to_vec(),
        reference_manifest: reader.bytes("reference_manifest", manifest_length as usize)?.to_vec(),
    })
}

fn read_component(
    reader: &mut Reader<'_>,
    revision: u8,
    header_size: usize,
) -> Result<Component, DecodeError> {
    let (classification, identifier) = (reader.read("classification")?, reader.read("identifier")?);
    let (comparison_stamp, options) = (reader.read("comparison_stamp")?, reader.read("options")?);
    let requested_activation = reader.read("requested_activation")?;
    let offset: u32 = reader.read("offset")?;
    if (offset as usize) < header_size {
        return Err(reader.invalid("offset", format!("an image at {offset} would start inside the header")));
    }
    Ok(Component {
        classification,
        identifier,
        comparison_stamp,
        options,
        requested_activation,
        offset,
        size: reader.read("size")?,
        version: reader.read("component_version")?,
        opaque_data: match revision {
            3.. => reader.sized_bytes::<u32>("opaque_data_length", "opaque_data")?.to_vec(),
            _ => Vec::new(),
        },
    })
}
