//! OCP's vendor-defined messages, in the PCI and the IANA binding.
//!
//! The layouts agree with two public implementations. That the IANA binding keeps the same header after its
//! number is inferred.

mod describe;
mod nvidia;
mod payload;
mod table;

use std::fmt;

pub(crate) use describe::describe;
pub use nvidia::NVIDIA;
pub use payload::{Aggregate, Data, Event, LongResult, Sample, encode_request, read_request};
pub use table::{CommandId, CommandSet, CommandSpec, FieldSpec, FieldType, Fields, command_set};

use crate::mctp::MessageType;
use crate::{Be16, Be32, DecodeError, Reader, Wire};

/// Marks OCP headers, where a vendor's own messages could clash with them.
pub const OCP_COMMAND_SET: u16 = 0x8000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum VendorId {
    Pci(u16),
    Iana(u32),
}

/// How a request gives the size of its data.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub enum Format {
    Short = 0x89,
    Long = 0x8a,
}

impl VendorId {
    pub const OCP: Self = Self::Iana(42623);

    pub fn message_type(self) -> MessageType {
        match self {
            Self::Pci(_) => MessageType::VENDOR_PCI,
            Self::Iana(_) => MessageType::VENDOR_IANA,
        }
    }

    pub(crate) fn read_for(message_type: MessageType, reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Ok(match message_type {
            MessageType::VENDOR_PCI => Self::Pci(reader.read::<Be16>("vendor_id")?.0),
            _ => Self::Iana(reader.read::<Be32>("vendor_id")?.0),
        })
    }

    pub(crate) fn write_number(self, out: &mut Vec<u8>) {
        match self {
            Self::Pci(id) => Be16(id).write(out),
            Self::Iana(id) => Be32(id).write(out),
        }
    }
}

impl fmt::Display for VendorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pci(id) => write!(f, "PCI vendor {id:#06x}"),
            Self::Iana(id) => write!(f, "IANA {id}"),
        }
    }
}

/// As control command 06 gives it: a format, then the number.
impl Wire for VendorId {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        match reader.read::<u8>("vendor_id_format")? {
            0 => Self::read_for(MessageType::VENDOR_PCI, reader),
            1 => Self::read_for(MessageType::VENDOR_IANA, reader),
            other => Err(reader.invalid("vendor_id_format", format!("format {other} is unknown"))),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(matches!(self, Self::Iana(_)).into());
        self.write_number(out);
    }
}

impl Format {
    pub fn for_size(size: usize) -> Self {
        if size > u8::MAX.into() { Self::Long } else { Self::Short }
    }
}

impl Wire for Format {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let (format, meaning) = match reader.read::<u8>(name)? {
            0x89 => (Self::Short, "OCP, request format 1"),
            0x8a => (Self::Long, "OCP, request format 2"),
            other => return Err(reader.invalid(name, format!("{other:#04x} does not mark an OCP header"))),
        };
        reader.explain(|| Some(meaning));
        Ok(format)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(*self as u8);
    }
}
