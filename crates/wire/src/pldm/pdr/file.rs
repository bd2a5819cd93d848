//! The record that describes a file (DSP0248 1.3).

use super::Entity;
use crate::pldm::text::{AsciiZ, StringType, fitted};
use crate::{DecodeError, Reader, Wire, write_sized};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileDescriptor {
    pub terminus_handle: u16,
    pub file_identifier: u16,
    pub entity: Entity,
    pub directory_identifier: u16,
    pub classification: u8,
    /// A class other than 0, with its name.
    pub oem_classification: Option<(u8, String)>,
    pub capabilities: u16,
    pub version: u32,
    pub maximum_size: u32,
    pub max_open_count: u8,
    pub name: String,
}

/// The length counts the terminator.
fn read_name(
    reader: &mut Reader<'_>,
    length: &'static str,
    name: &'static str,
) -> Result<String, DecodeError> {
    let length: u8 = reader.read(length)?;
    StringType::ASCII.read_text(reader, name, length.into())
}

impl Wire for FileDescriptor {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let (terminus_handle, file_identifier) =
            (reader.read("terminus_handle")?, reader.read("file_identifier")?);
        let (entity, directory_identifier) =
            (reader.read(name)?, reader.read("superior_directory_file_identifier")?);
        let classification = reader.read("file_classification")?;
        let oem_class = reader.read("oem_file_classification")?;
        Ok(Self {
            terminus_handle,
            file_identifier,
            entity,
            directory_identifier,
            classification,
            capabilities: reader.read("file_capabilities")?,
            version: reader.read("file_version")?,
            maximum_size: reader.read("file_maximum_size")?,
            max_open_count: reader.read("max_file_descriptor_count")?,
            name: read_name(reader, "file_name_length", "file_name")?,
            oem_classification: match oem_class {
                0 => None,
                _ => Some((oem_class, read_name(reader, "oem_name_length", "oem_name")?)),
            },
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        ((self.terminus_handle, self.file_identifier), (self.entity, self.directory_identifier)).write(out);
        out.extend([self.classification, self.oem_classification.as_ref().map_or(0, |(class, _)| *class)]);
        ((self.capabilities, self.version), (self.maximum_size, self.max_open_count)).write(out);
        for name in std::iter::once(&self.name).chain(self.oem_classification.iter().map(|(_, name)| name)) {
            write_sized::<u8>(&AsciiZ(fitted(name, u8::MAX - 1).into()).encode(), out);
        }
    }
}
