//! One request, on its way to the code that serves it.

use sideband_wire::command::{CompletionCode, Direction, Header, Request};
use sideband_wire::{Problem, Reader};

#[derive(Debug, Clone, Copy)]
pub struct Call<'a> {
    pub header: Header,
    pub body: &'a [u8],
}

pub type Served<R> = Result<<R as Request>::Response, CompletionCode>;

impl<'a> Call<'a> {
    /// `None` if the message has no whole header.
    pub fn read(message: &'a [u8]) -> Option<Self> {
        let mut reader = Reader::new(message);
        Some(Self { header: reader.read("header").ok()?, body: reader.peek() })
    }

    pub fn is_request(&self) -> bool {
        self.header.direction == Direction::Request
    }

    /// The response, if the call is an `R`. A device is strict about length, where a requester is lenient.
    pub fn serve<R: Request>(&self, handle: impl FnOnce(R) -> Served<R>) -> Option<Vec<u8>> {
        if !self.header.is::<R>() {
            return None;
        }
        let mut reader = Reader::new(self.body);
        let request = reader.read("request").and_then(|request| reader.finish().map(|()| request));
        let request = request.map_err(|error| match error.problem {
            Problem::Short { .. } | Problem::Trailing(_) => CompletionCode::INVALID_LENGTH,
            Problem::Invalid(_) => CompletionCode::INVALID_DATA,
        });
        Some(match request.and_then(handle) {
            Ok(response) => self.header.respond(CompletionCode::SUCCESS, &response),
            Err(code) => self.refuse(code),
        })
    }

    pub fn refuse(&self, code: CompletionCode) -> Vec<u8> {
        self.header.respond(code, &())
    }
}
