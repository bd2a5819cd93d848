//! ERROR, and the messages that fetch an answer which it deferred or found too large.

use std::time::Duration;

use super::{Code, skip_reserved};
use crate::{DecodeError, Reader, Wire, codes, layout};

codes! {
    pub struct ErrorCode(u8) {
        INVALID_REQUEST = 0x01 "InvalidRequest",
        BUSY = 0x03 "Busy",
        UNEXPECTED_REQUEST = 0x04 "UnexpectedRequest",
        UNSPECIFIED = 0x05 "Unspecified",
        UNSUPPORTED_REQUEST = 0x07 "UnsupportedRequest",
        RESET_REQUIRED = 0x0c "ResetRequired",
        RESPONSE_TOO_LARGE = 0x0d "ResponseTooLarge",
        REQUEST_TOO_LARGE = 0x0e "RequestTooLarge",
        LARGE_RESPONSE = 0x0f "LargeResponse",
        VERSION_MISMATCH = 0x41 "VersionMismatch",
        RESPONSE_NOT_READY = 0x42 "ResponseNotReady",
        REQUEST_RESYNCH = 0x43 "RequestResynch",
        VENDOR_DEFINED = 0xff "vendor-defined",
    }
}

layout! {
    #[derive(Copy)]
    pub struct NotReady {
        pub rdt_exponent: u8,
        pub request_code: Code,
        pub token: u8,
        /// The answer may be dropped after this many times the delay.
        pub rdt_multiplier: u8,
    }

    /// RESPOND_IF_READY.
    #[derive(Copy)]
    pub struct RespondIfReady {
        pub request_code: Code,
        pub token: u8,
    }
}

impl NotReady {
    /// When the device promises its answer.
    pub fn delay(&self) -> Duration {
        Duration::from_micros(2u64.saturating_pow(self.rdt_exponent.into()))
    }
}

/// ERROR.
#[derive(Debug, Clone, PartialEq)]
pub enum ErrorResponse {
    NotReady(NotReady),
    /// The answer is to be fetched in chunks.
    Large {
        handle: u8,
    },
    Refusal {
        code: ErrorCode,
        data: u8,
        extended: Vec<u8>,
    },
}

impl From<ErrorCode> for ErrorResponse {
    fn from(code: ErrorCode) -> Self {
        Self::Refusal { code, data: 0, extended: Vec::new() }
    }
}

impl ErrorResponse {
    pub fn code(&self) -> ErrorCode {
        match self {
            Self::NotReady(_) => ErrorCode::RESPONSE_NOT_READY,
            Self::Large { .. } => ErrorCode::LARGE_RESPONSE,
            Self::Refusal { code, .. } => *code,
        }
    }
}

impl Wire for ErrorResponse {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let (code, data) = (reader.read("error_code")?, reader.read("error_data")?);
        Ok(match code {
            ErrorCode::RESPONSE_NOT_READY => Self::NotReady(reader.read("not_ready")?),
            ErrorCode::LARGE_RESPONSE => Self::Large { handle: reader.read("handle")? },
            _ if reader.is_empty() => Self::Refusal { code, data, extended: Vec::new() },
            _ => Self::Refusal { code, data, extended: reader.rest("extended_error_data")?.to_vec() },
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.code().write(out);
        let (data, extended) = match self {
            Self::NotReady(not_ready) => (0, not_ready.encode()),
            Self::Large { handle } => (0, vec![*handle]),
            Self::Refusal { data, extended, .. } => (*data, extended.clone()),
        };
        out.push(data);
        out.extend(extended);
    }
}

/// CHUNK_GET.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ChunkGet {
    pub handle: u8,
    pub sequence: u16,
}

impl Wire for ChunkGet {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        skip_reserved(reader, 1)?;
        Ok(Self { handle: reader.read("handle")?, sequence: reader.read("sequence")? })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend([0, self.handle]);
        self.sequence.write(out);
    }
}

/// CHUNK_RESPONSE.
#[derive(Debug, Clone, PartialEq)]
pub struct ChunkResponse {
    pub last: bool,
    pub handle: u8,
    pub sequence: u16,
    /// The size of the whole answer. In chunk 0 alone.
    pub total_size: Option<u32>,
    pub chunk: Vec<u8>,
}

impl ChunkResponse {
    /// The bytes of the message that come before the chunk.
    pub fn overhead(sequence: u16) -> usize {
        if sequence == 0 { 16 } else { 12 }
    }
}

impl Wire for ChunkResponse {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let last = reader.read::<u8>("attributes")? & 1 != 0;
        reader.explain(|| last.then_some("last chunk"));
        let (handle, sequence) = (reader.read("handle")?, reader.read("sequence")?);
        skip_reserved(reader, 2)?;
        let size: u32 = reader.read("chunk_size")?;
        let total_size = (sequence == 0).then(|| reader.read("large_message_size")).transpose()?;
        Ok(Self { last, handle, sequence, total_size, chunk: reader.bytes("chunk", size as usize)?.to_vec() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend([self.last.into(), self.handle]);
        self.sequence.write(out);
        out.extend([0, 0]);
        u32::try_from(self.chunk.len()).unwrap_or(u32::MAX).write(out);
        self.total_size.write(out);
        out.extend(&self.chunk);
    }
}
