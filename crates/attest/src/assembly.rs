//! Joins a deferred or chunked response to the request that it answers.

use sideband_wire::spdm::{ChunkGet, ChunkResponse, Code, ErrorCode, ErrorResponse, NotReady, Response};

/// The largest response that is put together from chunks.
pub const MAX_MESSAGE_BYTES: usize = 64 * 1024;

/// A request and its final response, as a transcript holds them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exchange {
    pub request: Vec<u8>,
    pub response: Vec<u8>,
}

/// What must happen next.
#[derive(Debug, Clone, PartialEq)]
pub enum Step {
    Done(Exchange),
    /// Ask again with RESPOND_IF_READY. `late` once an earlier promise has run out.
    Wait {
        promise: NotReady,
        late: bool,
    },
    Fetch(ChunkGet),
}

/// Follows the messages of one connection.
#[derive(Debug, Default)]
pub struct Assembly {
    request: Vec<u8>,
    waiting: Waiting,
}

#[derive(Debug, Default)]
enum Waiting {
    #[default]
    Nothing,
    Promise(NotReady),
    Chunks {
        next: ChunkGet,
        total: usize,
        received: Vec<u8>,
    },
}

impl Assembly {
    /// Takes one request and its response as they were on the wire.
    pub fn push(&mut self, request: &[u8], response: &[u8]) -> Result<Step, String> {
        let waiting = std::mem::take(&mut self.waiting);
        let waiting = match (Code::of(request), waiting) {
            (Some(Code::RESPOND_IF_READY), waiting @ Waiting::Promise(_)) => waiting,
            (Some(Code::CHUNK_GET), waiting @ Waiting::Chunks { .. }) => waiting,
            (Some(code @ (Code::RESPOND_IF_READY | Code::CHUNK_GET)), _) => {
                return Err(format!("{code} follows nothing that called for it"));
            }
            _ => {
                self.request = request.to_vec();
                Waiting::Nothing
            }
        };
        if !matches!(Code::of(response), Some(Code::ERROR | Code::CHUNK_RESPONSE)) {
            return Ok(self.done(response.to_vec()));
        }
        match (Response::decode(response, None).map_err(|error| error.to_string())?.1, waiting) {
            (Response::Chunk(chunk), Waiting::Chunks { next, total, received }) => {
                self.add_chunk(chunk, next, total, received)
            }
            (Response::Error(ErrorResponse::Large { handle }), Waiting::Nothing | Waiting::Promise(_)) => {
                Ok(self.fetch(ChunkGet { handle, sequence: 0 }, 0, Vec::new()))
            }
            (Response::Error(ErrorResponse::NotReady(promise)), Waiting::Nothing) => {
                self.wait(promise, false)
            }
            (Response::Error(ErrorResponse::NotReady(promise)), Waiting::Promise(_)) => {
                self.wait(promise, true)
            }
            (Response::Error(error), Waiting::Promise(promise)) if error.code() == ErrorCode::BUSY => {
                self.wait(promise, true)
            }
            _ => Ok(self.done(response.to_vec())),
        }
    }

    fn done(&mut self, response: Vec<u8>) -> Step {
        Step::Done(Exchange { request: std::mem::take(&mut self.request), response })
    }

    fn wait(&mut self, promise: NotReady, late: bool) -> Result<Step, String> {
        if Code::of(&self.request) != Some(promise.request_code) {
            return Err(format!("the device deferred {}, which was not asked", promise.request_code));
        }
        self.waiting = Waiting::Promise(promise);
        Ok(Step::Wait { promise, late })
    }

    fn fetch(&mut self, next: ChunkGet, total: usize, received: Vec<u8>) -> Step {
        self.waiting = Waiting::Chunks { next, total, received };
        Step::Fetch(next)
    }

    fn add_chunk(
        &mut self,
        chunk: ChunkResponse,
        due: ChunkGet,
        total: usize,
        mut received: Vec<u8>,
    ) -> Result<Step, String> {
        let ChunkGet { handle, sequence } = due;
        if (chunk.handle, chunk.sequence) != (handle, sequence) {
            return Err(format!(
                "chunk {} of handle {} came in place of chunk {sequence} of handle {handle}",
                chunk.sequence, chunk.handle
            ));
        }
        let total = chunk.total_size.map_or(total, |size| size as usize);
        if total > MAX_MESSAGE_BYTES {
            return Err(format!("a response of {total} bytes is above the limit of {MAX_MESSAGE_BYTES}"));
        }
        received.extend(&chunk.chunk);
        match sequence.checked_add(1) {
            _ if chunk.last && received.len() == total => Ok(self.done(received)),
            Some(sequence) if !chunk.last && !chunk.chunk.is_empty() && received.len() < total => {
                Ok(self.fetch(ChunkGet { handle, sequence }, total, received))
            }
            _ => Err(format!("the chunks hold {} bytes, but {total} were announced", received.len())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(assembly: &mut Assembly, request: &str, response: &str) -> Result<Step, String> {
        let bytes = |text: &str| hex::decode(text.replace(' ', "")).unwrap();
        assembly.push(&bytes(request), &bytes(response))
    }

    fn awaiting_chunks() -> Assembly {
        let mut assembly = Assembly::default();
        push(&mut assembly, "12810000", "127f0f00 07").unwrap();
        assembly
    }

    #[test]
    fn a_deferred_and_chunked_answer_belongs_to_the_first_request() {
        let mut assembly = Assembly::default();
        assert!(matches!(
            push(&mut assembly, "12810000", "127f4200 0a810102"),
            Ok(Step::Wait { late: false, .. })
        ));
        assert!(matches!(push(&mut assembly, "12ff8101", "127f0300"), Ok(Step::Wait { late: true, .. })));
        push(&mut assembly, "12ff8101", "127f0f00 07").unwrap();
        push(&mut assembly, "128600070000", "12060007 0000 0000 02000000 03000000 1201").unwrap();
        let step = push(&mut assembly, "128600070100", "12060107 0100 0000 01000000 aa");
        assert_eq!(
            step,
            Ok(Step::Done(Exchange { request: vec![0x12, 0x81, 0, 0], response: vec![0x12, 1, 0xaa] }))
        );
    }

    #[test]
    fn chunks_that_do_not_add_up_are_refused() {
        for (chunk, cause) in [
            ("12060007 0000 0000 00000000 03000000", "hold 0 bytes"),
            ("12060107 0000 0000 01000000 03000000 12", "hold 1 bytes"),
            ("12060007 0000 0000 01000000 01000100 12", "above the limit"),
            ("12060007 0100 0000 01000000 12", "in place of chunk 0"),
        ] {
            let error = push(&mut awaiting_chunks(), "128600070000", chunk).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
