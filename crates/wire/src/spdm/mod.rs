//! SPDM 1.1 to 1.3 (DSP0274): the messages that authenticate a device and read its measurements.
//!
//! A message starts at its version byte. Bytes after its last field are tolerated, except that a
//! signature is all that is left of its message.

mod algorithms;
mod certificates;
mod challenge;
mod error;
mod measurements;
mod message;
mod negotiation;
#[cfg(test)]
mod tests;

use std::fmt;

pub use algorithms::{HashAlgorithm, MeasurementHash, SigningAlgorithm};
pub use certificates::{Certificate, CertificateChain, Digests, GetCertificate};
pub use challenge::{Challenge, ChallengeAuth, Summary};
pub use error::{ChunkGet, ChunkResponse, ErrorCode, ErrorResponse, NotReady, RespondIfReady};
pub use measurements::{Block, GetMeasurements, MeasurementKind, Measurements, SignatureRequest};
pub use message::{Request, Response, Shape};
pub use negotiation::{AlgorithmTable, Algorithms, Capabilities, Flags, TransferSizes, VersionEntry};

use crate::{DecodeError, Reader, Wire, codes};

pub type Nonce = [u8; 32];

/// Chosen by the requester and echoed by the responder. It is on the wire only from 1.3.
pub type RequesterContext = [u8; 8];

/// Reads one message with no knowledge of its connection, and returns its name.
pub fn describe(reader: &mut Reader<'_>) -> Result<String, DecodeError> {
    let code = Code(reader.peek().get(1).copied().unwrap_or_default());
    if code.is_request() {
        Request::read(reader)?;
    } else {
        Response::read(reader, None)?;
    }
    Ok(code.name().map_or_else(|| format!("SPDM message {code}"), str::to_owned))
}

/// The major version in the high nibble, the minor in the low.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u8);

impl Version {
    /// What GET_VERSION and VERSION always carry.
    pub const V1_0: Self = Self(0x10);
    pub const V1_1: Self = Self(0x11);
    pub const V1_2: Self = Self(0x12);
    pub const V1_3: Self = Self(0x13);
    /// Those whose layouts this module knows.
    pub const SUPPORTED: [Self; 3] = [Self::V1_1, Self::V1_2, Self::V1_3];

    fn read_context(self, reader: &mut Reader<'_>) -> Result<RequesterContext, DecodeError> {
        if self >= Self::V1_3 { reader.read("requester_context") } else { Ok([0; 8]) }
    }

    fn write_context(self, context: &RequesterContext, out: &mut Vec<u8>) {
        if self >= Self::V1_3 {
            out.extend(context);
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0 >> 4, self.0 & 0x0f)
    }
}

impl Wire for Version {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let version = Self(reader.read(name)?);
        reader.explain(|| Some(version));
        Ok(version)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.push(self.0);
    }
}

codes! {
    /// A request or response code.
    pub struct Code(u8) {
        DIGESTS = 0x01 "DIGESTS",
        CERTIFICATE = 0x02 "CERTIFICATE",
        CHALLENGE_AUTH = 0x03 "CHALLENGE_AUTH",
        VERSION = 0x04 "VERSION",
        CHUNK_SEND_ACK = 0x05 "CHUNK_SEND_ACK",
        CHUNK_RESPONSE = 0x06 "CHUNK_RESPONSE",
        MEASUREMENTS = 0x60 "MEASUREMENTS",
        CAPABILITIES = 0x61 "CAPABILITIES",
        ALGORITHMS = 0x63 "ALGORITHMS",
        KEY_EXCHANGE_RSP = 0x64 "KEY_EXCHANGE_RSP",
        PSK_EXCHANGE_RSP = 0x66 "PSK_EXCHANGE_RSP",
        CSR = 0x6d "CSR",
        VENDOR_DEFINED_RESPONSE = 0x7e "VENDOR_DEFINED_RESPONSE",
        ERROR = 0x7f "ERROR",
        GET_DIGESTS = 0x81 "GET_DIGESTS",
        GET_CERTIFICATE = 0x82 "GET_CERTIFICATE",
        CHALLENGE = 0x83 "CHALLENGE",
        GET_VERSION = 0x84 "GET_VERSION",
        CHUNK_SEND = 0x85 "CHUNK_SEND",
        CHUNK_GET = 0x86 "CHUNK_GET",
        GET_MEASUREMENTS = 0xe0 "GET_MEASUREMENTS",
        GET_CAPABILITIES = 0xe1 "GET_CAPABILITIES",
        NEGOTIATE_ALGORITHMS = 0xe3 "NEGOTIATE_ALGORITHMS",
        KEY_EXCHANGE = 0xe4 "KEY_EXCHANGE",
        PSK_EXCHANGE = 0xe6 "PSK_EXCHANGE",
        GET_CSR = 0xed "GET_CSR",
        VENDOR_DEFINED_REQUEST = 0xfe "VENDOR_DEFINED_REQUEST",
        RESPOND_IF_READY = 0xff "RESPOND_IF_READY",
    }
}

impl Code {
    /// The code of a whole message, if it is long enough to have one.
    pub fn of(message: &[u8]) -> Option<Self> {
        message.get(1).copied().map(Self)
    }

    pub fn is_request(self) -> bool {
        self.0 & 0x80 != 0
    }

    /// The code that answers this request when it succeeds.
    pub fn response(self) -> Self {
        Self(self.0 & 0x7f)
    }
}

fn skip_reserved(reader: &mut Reader<'_>, size: usize) -> Result<(), DecodeError> {
    reader.bytes("reserved", size).map(drop)
}

fn read_opaque(reader: &mut Reader<'_>) -> Result<Vec<u8>, DecodeError> {
    let length: u16 = reader.read("opaque_length")?;
    Ok(reader.bytes("opaque", length.into())?.to_vec())
}

/// A length too great for its field saturates, which gives a message that the peer refuses.
fn length16(length: usize) -> u16 {
    u16::try_from(length).unwrap_or(u16::MAX)
}

fn count8(count: usize) -> u8 {
    u8::try_from(count).unwrap_or(u8::MAX)
}
