//! Type 5: which firmware a device runs (DSP0267 1.2, clause 11).

use super::PldmType;
use super::text::StringType;
use crate::command::{Protocol, commands};
use crate::{DecodeError, Reader, Value, Wire, layout};

commands! {
    Protocol::Pldm(PldmType::FIRMWARE);
    0x02 "GetFirmwareParameters" GetFirmwareParameters => FirmwareParameters,
}

layout! {
    pub struct GetFirmwareParameters {}
    pub struct ComponentId { pub classification: u16, pub identifier: u16, pub classification_index: u8 }
}

/// Text whose type and length come some way before it. An absent one has type 0 and no bytes.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct VersionString {
    pub kind: StringType,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FirmwareParameters {
    pub capabilities: u32,
    pub active: VersionString,
    pub pending: VersionString,
    pub components: Vec<Component>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Component {
    pub id: ComponentId,
    pub active: Image,
    pub pending: Image,
    pub activation_methods: u16,
    pub capabilities: u32,
}

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Image {
    pub comparison_stamp: u32,
    pub version: VersionString,
    /// `YYYYMMDD`, or zeros.
    pub release_date: [u8; 8],
}

impl VersionString {
    pub fn ascii(text: &str) -> Self {
        Self { kind: StringType::ASCII, bytes: text.bytes().take(u8::MAX.into()).collect() }
    }

    pub fn text(&self) -> Option<String> {
        Some(self.kind.text(&self.bytes)).filter(|text| !text.is_empty())
    }

    fn read_head(reader: &mut Reader<'_>) -> Result<(StringType, u8), DecodeError> {
        Ok((reader.read("string_type")?, reader.read("string_length")?))
    }

    fn read_body(
        reader: &mut Reader<'_>,
        name: &'static str,
        (kind, length): (StringType, u8),
    ) -> Result<Self, DecodeError> {
        let bytes = reader.take(name, length.into(), |bytes| Value::Text(kind.text(bytes)))?;
        Ok(Self { kind, bytes: bytes.to_vec() })
    }

    fn write_head(&self, out: &mut Vec<u8>) {
        out.extend([self.kind.0, u8::try_from(self.bytes.len()).unwrap_or(u8::MAX)]);
    }
}

impl Wire for FirmwareParameters {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let capabilities = reader.read("capabilities")?;
        let count: u16 = reader.read("component_count")?;
        let (active, pending) = (VersionString::read_head(reader)?, VersionString::read_head(reader)?);
        Ok(Self {
            capabilities,
            active: VersionString::read_body(reader, "active_version", active)?,
            pending: VersionString::read_body(reader, "pending_version", pending)?,
            components: reader.list(count.into(), |item| item.read("component"))?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        (self.capabilities, u16::try_from(self.components.len()).unwrap_or(u16::MAX)).write(out);
        self.active.write_head(out);
        self.pending.write_head(out);
        out.extend(self.active.bytes.iter().chain(&self.pending.bytes));
        self.components.iter().for_each(|component| component.write(out));
    }
}

impl Wire for Component {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let id = reader.read(name)?;
        let mut head =
            |stamp, date| Ok((reader.read(stamp)?, VersionString::read_head(reader)?, reader.read(date)?));
        let (active, pending) =
            (head("active_stamp", "active_date")?, head("pending_stamp", "pending_date")?);
        let (activation_methods, capabilities) =
            (reader.read("activation_methods")?, reader.read("capabilities")?);
        let mut image = |name, (comparison_stamp, head, release_date)| {
            Ok(Image {
                comparison_stamp,
                version: VersionString::read_body(reader, name, head)?,
                release_date,
            })
        };
        let (active, pending) = (image("active_version", active)?, image("pending_version", pending)?);
        Ok(Self { id, active, pending, activation_methods, capabilities })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.id.write(out);
        for image in [&self.active, &self.pending] {
            image.comparison_stamp.write(out);
            image.version.write_head(out);
            image.release_date.write(out);
        }
        (self.activation_methods, self.capabilities).write(out);
        out.extend(self.active.version.bytes.iter().chain(&self.pending.version.bytes));
    }
}
