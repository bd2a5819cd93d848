//! Type 5: firmware inventory and update (DSP0267 1.2).

mod inventory;
mod update;

use std::fmt;

pub use inventory::*;
pub use update::*;

use super::PldmType;
use super::text::StringType;
use crate::command::{Protocol, commands};
use crate::{DecodeError, Reader, Rest, Value, Wire, codes, write_sized};

commands! {
    Protocol::Pldm(PldmType::FIRMWARE);
    0x01 "QueryDeviceIdentifiers" QueryDeviceIdentifiers => DeviceIdentifiers,
    0x02 "GetFirmwareParameters" GetFirmwareParameters => FirmwareParameters,
    0x03 "QueryDownstreamDevices" QueryDownstreamDevices => DownstreamSupport,
    0x04 "QueryDownstreamIdentifiers" QueryDownstreamIdentifiers => TablePart<DownstreamIdentifiers>,
    0x05 "GetDownstreamFirmwareParameters" GetDownstreamParameters => TablePart<DownstreamParameters>,
    0x10 "RequestUpdate" RequestUpdate => UpdateGranted,
    0x11 "GetPackageData" GetPackageData => DataPart,
    0x12 "GetDeviceMetaData" GetDeviceMetadata => DataPart,
    0x13 "PassComponentTable" PassComponentTable => ComponentVerdict,
    0x14 "UpdateComponent" UpdateComponent => ComponentAccepted,
    0x15 "RequestFirmwareData" RequestFirmwareData => Rest,
    0x16 "TransferComplete" TransferComplete => (),
    0x17 "VerifyComplete" VerifyComplete => (),
    0x18 "ApplyComplete" ApplyComplete => (),
    0x19 "GetMetaData" GetMetadata => DataPart,
    0x1a "ActivateFirmware" ActivateFirmware => Activating,
    0x1b "GetStatus" GetStatus => Status,
    0x1c "CancelUpdateComponent" CancelUpdateComponent => (),
    0x1d "CancelUpdate" CancelUpdate => Cancelled,
    0x20 "RequestDownstreamDeviceUpdate" RequestDownstreamUpdate => UpdateGranted,
    0x22 "UpdateSecurityRevision" UpdateSecurityRevision => (),
}

codes! {
    pub struct DescriptorType(u16) {
        PCI_VENDOR = 0 "pci-vendor", IANA = 1 "iana", UUID = 2 "uuid", PNP_VENDOR = 3 "pnp-vendor",
        ACPI_VENDOR = 4 "acpi-vendor", PCI_DEVICE = 0x100 "pci-device",
        PCI_SUBSYSTEM_VENDOR = 0x101 "pci-subsystem-vendor", PCI_SUBSYSTEM = 0x102 "pci-subsystem",
        PCI_REVISION = 0x103 "pci-revision", LONG_MODEL = 0x106 "long-model", SHORT_MODEL = 0x107 "short-model",
        VENDOR = 0xffff "vendor-defined",
    }
}

/// Bits of a component's activation methods.
pub mod activation {
    pub const AUTOMATIC: u16 = 1;
    pub const SELF_CONTAINED: u16 = 1 << 1;
    pub const RESET: u16 = 1 << 2;
    pub const REBOOT: u16 = 1 << 3;
    pub const DC_CYCLE: u16 = 1 << 4;
    pub const AC_CYCLE: u16 = 1 << 5;
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Descriptor {
    pub kind: DescriptorType,
    pub data: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ComponentId {
    pub classification: u16,
    pub identifier: u16,
    pub classification_index: u8,
}

/// An absent one has type 0 and no bytes. In some messages its type and length come some way before it.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct VersionString {
    pub kind: StringType,
    pub bytes: Vec<u8>,
}

impl ComponentId {
    pub const FIRMWARE: u16 = 0x000a;
    pub const DOWNSTREAM: u16 = 0xffff;

    /// Names one downstream device alone, and not all that are like it.
    pub fn downstream(index: u16) -> Self {
        Self { classification: Self::DOWNSTREAM, identifier: index, classification_index: 0 }
    }

    pub fn is_downstream(self) -> bool {
        self.classification == Self::DOWNSTREAM
    }
}

impl Wire for ComponentId {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        Ok(Self {
            classification: reader.read("classification")?,
            identifier: reader.read("identifier")?,
            classification_index: reader.read("classification_index")?,
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        ((self.classification, self.identifier), self.classification_index).write(out);
    }
}

impl Wire for Descriptor {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let kind = reader.read("descriptor_type")?;
        Ok(Self { kind, data: reader.sized_bytes::<u16>("descriptor_length", "descriptor_data")?.to_vec() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.kind.write(out);
        write_sized::<u16>(&self.data, out);
    }
}

impl fmt::Display for Descriptor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.kind)?;
        match (self.kind.0, self.data.as_slice()) {
            (0 | 0x100..=0x102, &[low, high]) => write!(f, "{:#06x}", u16::from_le_bytes([low, high])),
            (1, &[a, b, c, d]) => write!(f, "{}", u32::from_le_bytes([a, b, c, d])),
            (0x106 | 0x107, text) => write!(f, "{:?}", StringType::ASCII.text(text)),
            (_, bytes) => bytes.iter().try_for_each(|byte| write!(f, "{byte:02x}")),
        }
    }
}

impl VersionString {
    pub fn ascii(text: &str) -> Self {
        Self { kind: StringType::ASCII, bytes: text.bytes().take(u8::MAX.into()).collect() }
    }

    pub fn text(&self) -> Option<String> {
        Some(self.kind.text(&self.bytes)).filter(|text| !text.is_empty())
    }

    pub(crate) fn read_head(reader: &mut Reader<'_>) -> Result<(StringType, u8), DecodeError> {
        Ok((reader.read("string_type")?, reader.read("string_length")?))
    }

    pub(crate) fn read_body(
        reader: &mut Reader<'_>,
        name: &'static str,
        (kind, length): (StringType, u8),
    ) -> Result<Self, DecodeError> {
        let bytes = reader.take(name, length.into(), |bytes| Value::Text(kind.text(bytes)))?;
        Ok(Self { kind, bytes: bytes.to_vec() })
    }

    pub(crate) fn write_head(&self, out: &mut Vec<u8>) {
        out.extend([self.kind.0, u8::try_from(self.bytes.len()).unwrap_or(u8::MAX)]);
    }
}

impl Wire for VersionString {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let head = Self::read_head(reader)?;
        Self::read_body(reader, name, head)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.kind.write(out);
        write_sized::<u8>(&self.bytes, out);
    }
}
