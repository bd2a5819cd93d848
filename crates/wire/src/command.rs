//! What MCTP control, PLDM and OCP vendor messages share: a header that pairs a response with its request
//! by instance ID, and a completion code.

use crate::mctp::MessageType;
use crate::pldm::PldmType;
use crate::vdm::{self, VendorId};
use crate::{DecodeError, Reader, Wire, codes, mctp, pldm};

pub const INSTANCE_IDS: u8 = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Protocol {
    Control,
    Pldm(PldmType),
    Vendor { vendor: VendorId, message_type: u8, format: vdm::Format },
}

/// The request and datagram bits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Response,
    /// Of a vendor event.
    Acknowledgement,
    Request,
    /// A request that wants no response, or a vendor event.
    Datagram,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Header {
    pub protocol: Protocol,
    pub direction: Direction,
    pub instance: u8,
    /// A vendor event has its flags here, and its acknowledgement the event's ID.
    pub command: u8,
}

codes! {
    /// Values from 0x80 depend on the command.
    pub struct CompletionCode(u8) {
        SUCCESS = 0 "success",
        ERROR = 1 "error",
        INVALID_DATA = 2 "invalid data",
        INVALID_LENGTH = 3 "invalid length",
        NOT_READY = 4 "not ready",
        UNSUPPORTED_COMMAND = 5 "unsupported command",
        UNSUPPORTED_VENDOR_TYPE = 6 "unsupported message type",
        INVALID_PLDM_TYPE = 0x20 "invalid PLDM type",
        ACCEPTED = 0x7d "accepted",
        BUSY = 0x7e "busy",
        BUS_ACCESS = 0x7f "bus access error",
    }
}

/// A request's body, which knows its command and the body of its successful response.
pub trait Request: Wire {
    const PROTOCOL: Protocol;
    const COMMAND: u8;
    const NAME: &'static str;
    type Response: Wire;
}

/// A message that was read without knowing what to expect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Described {
    pub name: String,
    /// What was understood, encoded again.
    pub encoded: Vec<u8>,
}

impl Protocol {
    pub fn message_type(self) -> MessageType {
        match self {
            Self::Control => MessageType::CONTROL,
            Self::Pldm(_) => MessageType::PLDM,
            Self::Vendor { vendor, .. } => vendor.message_type(),
        }
    }
}

impl Direction {
    fn from_flags(flags: u8) -> Self {
        match flags >> 6 {
            0 => Self::Response,
            1 => Self::Acknowledgement,
            2 => Self::Request,
            _ => Self::Datagram,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Response => "response",
            Self::Acknowledgement => "acknowledgement",
            Self::Request => "request",
            Self::Datagram => "datagram",
        }
    }
}

impl Header {
    pub fn request<R: Request>(instance: u8) -> Self {
        Self { protocol: R::PROTOCOL, direction: Direction::Request, instance, command: R::COMMAND }
    }

    pub fn is<R: Request>(&self) -> bool {
        self.protocol == R::PROTOCOL && self.command == R::COMMAND
    }

    pub fn answers(&self, request: &Self) -> bool {
        let same_protocol = match (self.protocol, request.protocol) {
            // The format describes the request alone.
            (
                Protocol::Vendor { vendor, message_type, .. },
                Protocol::Vendor { vendor: v, message_type: t, .. },
            ) => (vendor, message_type) == (v, t),
            (ours, theirs) => ours == theirs,
        };
        same_protocol
            && self.direction == Direction::Response
            && (self.instance, self.command) == (request.instance, request.command)
    }

    /// The whole message, from its MCTP type byte.
    pub fn with_body(&self, body: &impl Wire) -> Vec<u8> {
        let mut out = self.encode();
        body.write(&mut out);
        out
    }

    /// The whole response to this request.
    pub fn respond(&self, code: CompletionCode, body: &impl Wire) -> Vec<u8> {
        let mut out = Self { direction: Direction::Response, ..*self }.with_body(&code);
        body.write(&mut out);
        out
    }

    /// Reads what follows the MCTP type byte.
    pub fn read_after(message_type: MessageType, reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        let vendor = match message_type {
            MessageType::CONTROL | MessageType::PLDM => None,
            MessageType::VENDOR_PCI | MessageType::VENDOR_IANA => {
                Some(VendorId::read_for(message_type, reader)?)
            }
            other => return Err(reader.invalid("message_type", format!("{other} is not a command protocol"))),
        };
        let flags: u8 = reader.read("flags")?;
        let (direction, instance) = (Direction::from_flags(flags), flags % INSTANCE_IDS);
        reader.explain(|| Some(format!("{}, instance {instance}", direction.name())));
        let protocol = match vendor {
            Some(vendor) => Protocol::Vendor {
                vendor,
                format: reader.read("format")?,
                message_type: reader.read("vendor_message_type")?,
            },
            None if message_type == MessageType::CONTROL => Protocol::Control,
            None => match reader.read("pldm_type")? {
                pldm_type @ PldmType(0..0x40) => Protocol::Pldm(pldm_type),
                PldmType(byte) => {
                    return Err(
                        reader.invalid("pldm_type", format!("header version {} is unknown", byte >> 6))
                    );
                }
            },
        };
        let command = reader.read("command")?;
        reader.explain(|| command_table(protocol, command).map(|entry| entry.name));
        Ok(Self { protocol, direction, instance, command })
    }

    /// Reads the rest of the message with the decoder of its command. `encoded` is the whole message.
    pub fn describe(&self, reader: &mut Reader<'_>) -> Result<Described, DecodeError> {
        if let Protocol::Vendor { .. } = self.protocol {
            return vdm::describe(self, reader);
        }
        let entry = command_table(self.protocol, self.command);
        let mut encoded = self.encode();
        let recode = if self.direction == Direction::Response {
            let code: CompletionCode = reader.read("completion_code")?;
            code.write(&mut encoded);
            entry.filter(|_| code == CompletionCode::SUCCESS).map(|entry| entry.recode_response)
        } else {
            entry.map(|entry| entry.recode_request)
        };
        if let Some(recode) = recode {
            encoded.extend(recode(reader)?);
        }
        let name =
            entry.map_or_else(|| format!("command {:#04x}", self.command), |entry| entry.name.to_owned());
        Ok(Described { name, encoded })
    }
}

impl Wire for Header {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        Self::read_after(reader.read("message_type")?, reader)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.protocol.message_type().write(out);
        let flags = (self.direction as u8) << 6 | (self.instance % INSTANCE_IDS);
        match self.protocol {
            Protocol::Control => out.push(flags),
            Protocol::Pldm(pldm_type) => out.extend([flags, pldm_type.0]),
            Protocol::Vendor { vendor, message_type, format } => {
                vendor.write_number(out);
                out.extend([flags, format as u8, message_type]);
            }
        }
        out.push(self.command);
    }
}

type Recode = fn(&mut Reader<'_>) -> Result<Vec<u8>, DecodeError>;

/// One row of a protocol's table of commands.
pub(crate) struct TableEntry {
    command: u8,
    name: &'static str,
    recode_request: Recode,
    recode_response: Recode,
}

impl TableEntry {
    pub(crate) const fn of<R: Request>() -> Self {
        Self {
            command: R::COMMAND,
            name: R::NAME,
            recode_request: |reader| Ok(reader.read::<R>("request")?.encode()),
            recode_response: |reader| Ok(reader.read::<R::Response>("response")?.encode()),
        }
    }
}

fn command_table(protocol: Protocol, command: u8) -> Option<&'static TableEntry> {
    let tables: &[&[TableEntry]] = match protocol {
        Protocol::Control => &[mctp::control::COMMANDS],
        Protocol::Pldm(PldmType::BASE) => &[pldm::base::COMMANDS],
        Protocol::Pldm(PldmType::PLATFORM) => &[
            pldm::sensor::COMMANDS,
            pldm::effecter::COMMANDS,
            pldm::event::COMMANDS,
            pldm::repository::COMMANDS,
        ],
        Protocol::Pldm(PldmType::FRU) => &[pldm::fru::COMMANDS],
        Protocol::Pldm(PldmType::FIRMWARE) => &[pldm::firmware::COMMANDS],
        Protocol::Pldm(PldmType::FILE) => &[pldm::file::COMMANDS],
        _ => &[],
    };
    tables.iter().copied().flatten().find(|entry| entry.command == command)
}

/// Gives each request its command code, name and response, and lists them in `COMMANDS`.
macro_rules! commands {
    ($protocol:expr; $($code:literal $name:literal $request:ty => $response:ty,)*) => {
        $(impl $crate::command::Request for $request {
            const PROTOCOL: $crate::command::Protocol = $protocol;
            const COMMAND: u8 = $code;
            const NAME: &'static str = $name;
            type Response = $response;
        })*

        pub(crate) const COMMANDS: &[$crate::command::TableEntry] =
            &[$($crate::command::TableEntry::of::<$request>()),*];
    };
}
pub(crate) use commands;
