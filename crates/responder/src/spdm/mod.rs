//! An SPDM responder that authenticates and reports measurements. It has no secure sessions.
//!
//! This file decides whether and when a request is answered; `answers` says with what.

mod answers;
mod config;
#[cfg(test)]
mod tests;

use sideband_attest::Transcript;
use sideband_wire::spdm::{
    ChunkGet, ChunkResponse, Code, ErrorCode, ErrorResponse, NotReady, Request, RespondIfReady, Response,
    Version,
};

pub use config::{Attester, Config, Deferral, Measured};

/// A requester that reads on and on without asking for a signature is told to start again.
const MAX_TRANSCRIPT_BYTES: usize = 256 * 1024;

#[derive(Debug)]
pub struct Responder<A> {
    config: Config,
    attester: A,
    connection: Connection,
    /// Names the latest deferred or chunked answer.
    ticket: u8,
}

#[derive(Debug, Default)]
struct Connection {
    stage: Stage,
    version: Option<Version>,
    /// The largest message that may be sent in one piece.
    piece_limit: usize,
    /// The largest answer. It is above `piece_limit` only if both ends have chunks.
    message_limit: usize,
    transcript: Transcript,
    pending: Option<Pending>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
enum Stage {
    #[default]
    Reset,
    VersionSent,
    CapabilitiesSent,
    Negotiated,
}

/// An answer that the requester has to come back for. Any other request drops it.
#[derive(Debug)]
enum Pending {
    Deferred { request: Vec<u8>, promise: NotReady, times_left: u32 },
    Chunks { response: Vec<u8>, sent: usize, sequence: u16 },
}

type Answer = Result<Vec<u8>, ErrorCode>;

impl<A: Attester> Responder<A> {
    pub fn new(config: Config, attester: A) -> Self {
        Self { config, attester, connection: Connection::default(), ticket: 0 }
    }

    /// Forgets the connection, as a device does when it is reset.
    pub fn reset(&mut self) {
        self.connection = Connection::default();
    }

    /// Answers one message. Both start at the version byte.
    pub fn handle(&mut self, request: &[u8]) -> Vec<u8> {
        self.dispatch(request).unwrap_or_else(|code| {
            let asked = Code::of(request).unwrap_or_default();
            let data = if code == ErrorCode::UNSUPPORTED_REQUEST { asked.0 } else { 0 };
            let version = match request.first().map(|byte| Version(*byte)) {
                _ if asked == Code::GET_VERSION => Version::V1_0,
                Some(chosen)
                    if self.connection.stage == Stage::VersionSent
                        && self.config.versions.contains(&chosen) =>
                {
                    chosen
                }
                _ => self.version(),
            };
            let refusal =
                Response::Error(ErrorResponse::Refusal { code, data, extended: Vec::new() }).encode(version);
            self.connection.transcript.record(request, &refusal);
            refusal
        })
    }

    fn version(&self) -> Version {
        self.connection.version.unwrap_or(Version::V1_0)
    }

    fn dispatch(&mut self, bytes: &[u8]) -> Answer {
        let pending = self.connection.pending.take();
        self.admit(bytes)?;
        let (_, request) = Request::decode(bytes).map_err(|_| ErrorCode::INVALID_REQUEST)?;
        let wants_signature = match &request {
            Request::RespondIfReady(asked) => return self.resume(*asked, pending),
            Request::ChunkGet(asked) => return self.next_chunk(*asked, pending),
            Request::GetMeasurements(asked) => asked.signature.is_some(),
            other => other.code() == Code::CHALLENGE,
        };
        match self.config.deferral.filter(|_| wants_signature) {
            Some(Deferral { times, rdt_exponent, rdt_multiplier }) => {
                let promise = NotReady {
                    rdt_exponent,
                    request_code: request.code(),
                    token: self.next_ticket(),
                    rdt_multiplier,
                };
                self.answer_after(times, bytes.to_vec(), promise)
            }
            None => self.answer_now(bytes),
        }
    }

    /// Checks the header against the state of the connection.
    fn admit(&mut self, bytes: &[u8]) -> Result<(), ErrorCode> {
        let &[version, code, _, _, ..] = bytes else { return Err(ErrorCode::INVALID_REQUEST) };
        let (version, code) = (Version(version), Code(code));
        if code == Code::GET_VERSION {
            return if version == Version::V1_0 { Ok(()) } else { Err(ErrorCode::VERSION_MISMATCH) };
        }
        if self.connection.transcript.size() > MAX_TRANSCRIPT_BYTES {
            return Err(ErrorCode::REQUEST_RESYNCH);
        }
        let stage_due = match code {
            Code::GET_CAPABILITIES => Stage::VersionSent,
            Code::NEGOTIATE_ALGORITHMS => Stage::CapabilitiesSent,
            _ => Stage::Negotiated,
        };
        let version_fits = self
            .connection
            .version
            .map_or(self.config.versions.contains(&version), |chosen| chosen == version);
        if self.connection.stage != stage_due {
            Err(ErrorCode::UNEXPECTED_REQUEST)
        } else if !version_fits {
            Err(ErrorCode::VERSION_MISMATCH)
        } else {
            Ok(())
        }
    }

    fn answer_after(&mut self, times: u32, request: Vec<u8>, promise: NotReady) -> Answer {
        let Some(times_left) = times.checked_sub(1) else { return self.answer_now(&request) };
        self.connection.pending = Some(Pending::Deferred { request, promise, times_left });
        Ok(Response::Error(ErrorResponse::NotReady(promise)).encode(self.version()))
    }

    fn resume(&mut self, asked: RespondIfReady, pending: Option<Pending>) -> Answer {
        match pending {
            Some(Pending::Deferred { request, promise, times_left })
                if (promise.request_code, promise.token) == (asked.request_code, asked.token) =>
            {
                self.answer_after(times_left, request, promise)
            }
            _ => Err(ErrorCode::INVALID_REQUEST),
        }
    }

    fn answer_now(&mut self, request: &[u8]) -> Answer {
        let response = self.answer(request)?;
        if self.connection.stage != Stage::Negotiated || response.len() <= self.connection.piece_limit {
            return Ok(response);
        }
        self.connection.pending = Some(Pending::Chunks { response, sent: 0, sequence: 0 });
        Ok(Response::Error(ErrorResponse::Large { handle: self.next_ticket() }).encode(self.version()))
    }

    fn next_chunk(&mut self, asked: ChunkGet, pending: Option<Pending>) -> Answer {
        let Some(Pending::Chunks { response, sent, sequence }) = pending else {
            return Err(ErrorCode::UNEXPECTED_REQUEST);
        };
        if asked != (ChunkGet { handle: self.ticket, sequence }) {
            return Err(ErrorCode::INVALID_REQUEST);
        }
        let room = self.connection.piece_limit.saturating_sub(ChunkResponse::overhead(sequence));
        let chunk: Vec<u8> = response.iter().skip(sent).take(room).copied().collect();
        let sent = sent + chunk.len();
        let last = sent == response.len();
        let total_size = u32::try_from(response.len()).ok().filter(|_| sequence == 0);
        if !last {
            self.connection.pending =
                Some(Pending::Chunks { response, sent, sequence: sequence.wrapping_add(1) });
        }
        Ok(Response::Chunk(ChunkResponse { last, handle: asked.handle, sequence, total_size, chunk })
            .encode(self.version()))
    }

    fn next_ticket(&mut self) -> u8 {
        self.ticket = self.ticket.wrapping_add(1);
        self.ticket
    }
}
