//! Whole messages: the header, and the body that its code selects.

use super::{
    Algorithms, Capabilities, Certificate, Challenge, ChallengeAuth, ChunkGet, ChunkResponse, Code, Digests,
    ErrorResponse, GetCertificate, GetMeasurements, Measurements, RespondIfReady, Summary, Version,
    VersionEntry, skip_reserved,
};
use crate::{Counted, DecodeError, Reader, Wire};

#[derive(Debug, Clone, PartialEq)]
pub enum Request {
    GetVersion,
    GetCapabilities(Capabilities),
    NegotiateAlgorithms(Algorithms),
    GetDigests,
    GetCertificate(GetCertificate),
    Challenge(Challenge),
    GetMeasurements(GetMeasurements),
    RespondIfReady(RespondIfReady),
    ChunkGet(ChunkGet),
    /// Any other code, with its parameters and body.
    Other(Code, Vec<u8>),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Response {
    Version(Vec<VersionEntry>),
    Capabilities(Capabilities),
    Algorithms(Algorithms),
    Digests(Digests),
    Certificate(Certificate),
    ChallengeAuth(ChallengeAuth),
    Measurements(Measurements),
    Chunk(ChunkResponse),
    Error(ErrorResponse),
    /// Any other code, or one that cannot be read without a [`Shape`], with its parameters and body.
    Other(Code, Vec<u8>),
}

/// What the layout of a response depends on, and the response does not say.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    pub hash_size: usize,
    /// The challenge asked for a summary of the measurements.
    pub summary: bool,
}

impl Shape {
    pub fn answering(request: &Request, hash_size: usize) -> Self {
        let summary = matches!(request, Request::Challenge(challenge) if challenge.summary != Summary::NONE);
        Self { hash_size, summary }
    }
}

impl Request {
    pub fn decode(bytes: &[u8]) -> Result<(Version, Self), DecodeError> {
        Self::read(&mut Reader::new(bytes))
    }

    pub fn read(reader: &mut Reader<'_>) -> Result<(Version, Self), DecodeError> {
        let (version, code) = (reader.read("version")?, reader.read("code")?);
        let request = match code {
            Code::GET_VERSION => skip_reserved(reader, 2).map(|()| Self::GetVersion)?,
            Code::GET_CAPABILITIES => Self::GetCapabilities(Capabilities::read(reader, version)?),
            Code::NEGOTIATE_ALGORITHMS => Self::NegotiateAlgorithms(Algorithms::read(reader, false)?),
            Code::GET_DIGESTS => skip_reserved(reader, 2).map(|()| Self::GetDigests)?,
            Code::GET_CERTIFICATE => Self::GetCertificate(reader.read("request")?),
            Code::CHALLENGE => Self::Challenge(Challenge::read(reader, version)?),
            Code::GET_MEASUREMENTS => Self::GetMeasurements(GetMeasurements::read(reader, version)?),
            Code::RESPOND_IF_READY => Self::RespondIfReady(reader.read("request")?),
            Code::CHUNK_GET => Self::ChunkGet(reader.read("request")?),
            _ => Self::Other(code, read_opaque_body(reader, read_parameters)?),
        };
        Ok((version, request))
    }

    pub fn code(&self) -> Code {
        match self {
            Self::GetVersion => Code::GET_VERSION,
            Self::GetCapabilities(_) => Code::GET_CAPABILITIES,
            Self::NegotiateAlgorithms(_) => Code::NEGOTIATE_ALGORITHMS,
            Self::GetDigests => Code::GET_DIGESTS,
            Self::GetCertificate(_) => Code::GET_CERTIFICATE,
            Self::Challenge(_) => Code::CHALLENGE,
            Self::GetMeasurements(_) => Code::GET_MEASUREMENTS,
            Self::RespondIfReady(_) => Code::RESPOND_IF_READY,
            Self::ChunkGet(_) => Code::CHUNK_GET,
            Self::Other(code, _) => *code,
        }
    }

    pub fn encode(&self, version: Version) -> Vec<u8> {
        let mut out = vec![version.0, self.code().0];
        match self {
            Self::GetVersion | Self::GetDigests => out.extend([0, 0]),
            Self::GetCapabilities(body) => body.write(&mut out),
            Self::NegotiateAlgorithms(body) => body.write(&mut out),
            Self::GetCertificate(body) => body.write(&mut out),
            Self::Challenge(body) => body.write(version, &mut out),
            Self::GetMeasurements(body) => body.write(version, &mut out),
            Self::RespondIfReady(body) => body.write(&mut out),
            Self::ChunkGet(body) => body.write(&mut out),
            Self::Other(_, body) => out.extend(body),
        }
        out
    }
}

impl Response {
    pub fn decode(bytes: &[u8], shape: Option<Shape>) -> Result<(Version, Self), DecodeError> {
        Self::read(&mut Reader::new(bytes), shape)
    }

    pub fn read(reader: &mut Reader<'_>, shape: Option<Shape>) -> Result<(Version, Self), DecodeError> {
        let (version, code) = (reader.read("version")?, reader.read("code")?);
        let response = match (code, shape) {
            (Code::VERSION, _) => {
                skip_reserved(reader, 3)?;
                Self::Version(reader.read::<Counted<_>>("entry")?.0)
            }
            (Code::CAPABILITIES, _) => Self::Capabilities(Capabilities::read(reader, version)?),
            (Code::ALGORITHMS, _) => Self::Algorithms(Algorithms::read(reader, true)?),
            (Code::DIGESTS, Some(shape)) => Self::Digests(Digests::read(reader, shape.hash_size)?),
            (Code::DIGESTS, None) => Self::Other(code, read_opaque_body(reader, Digests::read_masks)?),
            (Code::CERTIFICATE, _) => Self::Certificate(reader.read("response")?),
            (Code::CHALLENGE_AUTH, Some(shape)) => {
                Self::ChallengeAuth(ChallengeAuth::read(reader, version, shape)?)
            }
            (Code::CHALLENGE_AUTH, None) => {
                Self::Other(code, read_opaque_body(reader, ChallengeAuth::read_slots)?)
            }
            (Code::MEASUREMENTS, _) => Self::Measurements(Measurements::read(reader, version)?),
            (Code::CHUNK_RESPONSE, _) => Self::Chunk(reader.read("response")?),
            (Code::ERROR, _) => Self::Error(reader.read("response")?),
            _ => Self::Other(code, read_opaque_body(reader, read_parameters)?),
        };
        Ok((version, response))
    }

    pub fn code(&self) -> Code {
        match self {
            Self::Version(_) => Code::VERSION,
            Self::Capabilities(_) => Code::CAPABILITIES,
            Self::Algorithms(_) => Code::ALGORITHMS,
            Self::Digests(_) => Code::DIGESTS,
            Self::Certificate(_) => Code::CERTIFICATE,
            Self::ChallengeAuth(_) => Code::CHALLENGE_AUTH,
            Self::Measurements(_) => Code::MEASUREMENTS,
            Self::Chunk(_) => Code::CHUNK_RESPONSE,
            Self::Error(_) => Code::ERROR,
            Self::Other(code, _) => *code,
        }
    }

    pub fn encode(&self, version: Version) -> Vec<u8> {
        let mut out = vec![version.0, self.code().0];
        match self {
            Self::Version(entries) => {
                out.extend([0, 0, 0]);
                Counted(entries.clone()).write(&mut out);
            }
            Self::Capabilities(body) => body.write(&mut out),
            Self::Algorithms(body) => body.write(&mut out),
            Self::Digests(body) => body.write(&mut out),
            Self::Certificate(body) => body.write(&mut out),
            Self::ChallengeAuth(body) => body.write(version, &mut out),
            Self::Measurements(body) => body.write(version, &mut out),
            Self::Chunk(body) => body.write(&mut out),
            Self::Error(body) => body.write(&mut out),
            Self::Other(_, body) => out.extend(body),
        }
        out
    }
}

fn read_parameters(reader: &mut Reader<'_>) -> Result<(u8, u8), DecodeError> {
    Ok((reader.read("param1")?, reader.read("param2")?))
}

/// Reads the two parameters as `parameters` names them, and the rest as bytes. Returns all of it.
fn read_opaque_body(
    reader: &mut Reader<'_>,
    parameters: fn(&mut Reader<'_>) -> Result<(u8, u8), DecodeError>,
) -> Result<Vec<u8>, DecodeError> {
    let whole = reader.peek();
    parameters(reader)?;
    if !reader.is_empty() {
        reader.rest("body")?;
    }
    Ok(whole.to_vec())
}
