//! MCTP (DSP0236 1.3): packets, messages, the SMBus and serial bindings, and control commands.

mod binding;
pub mod control;
mod packet;
pub mod pcap;
mod reassembly;

use std::fmt;

pub use binding::{Binding, Deframer, Frame, FrameError};
pub use packet::{BASELINE_UNIT, Message, Packet, TAGS, Tag};
pub use reassembly::{MAX_MESSAGE, Reassembler, ReassemblyError};

use crate::{DecodeError, Reader, Wire, codes};

/// An endpoint ID.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
pub struct Eid(pub u8);

impl Eid {
    /// Whoever is at the physical address.
    pub const NULL: Self = Self(0);
    pub const BROADCAST: Self = Self(0xff);
    pub const ASSIGNABLE: std::ops::RangeInclusive<u8> = 8..=0xfe;

    pub fn is_assignable(self) -> bool {
        Self::ASSIGNABLE.contains(&self.0)
    }
}

impl fmt::Display for Eid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EID {}", self.0)
    }
}

impl Wire for Eid {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        reader.read(name).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.0);
    }
}

codes! {
    /// The first byte of a message.
    pub struct MessageType(u8) {
        CONTROL = 0x00 "MCTP control",
        PLDM = 0x01 "PLDM",
        SPDM = 0x05 "SPDM",
        SECURED_SPDM = 0x06 "secured SPDM",
        VENDOR_PCI = 0x7e "vendor-defined, PCI",
        VENDOR_IANA = 0x7f "vendor-defined, IANA",
        BASE_SPECIFICATION = 0xff "the base specification",
    }
}
