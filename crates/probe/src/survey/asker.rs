//! Asking a device that may be broken: each answer is kept for the twin, and each failure for the report.

use std::time::Duration;

use sideband_bus::{CallError, Endpoint, Priority};
use sideband_wire::command::{CompletionCode, Header, Request};
use sideband_wire::mctp::MessageType;
use tokio::time::Instant;

use crate::twin::{Answer, Twin};

/// A thousand sensors take a quarter of it at 115200 baud.
const TIME_LIMIT: Duration = Duration::from_secs(180);
/// After so many silences in a row, a protocol is given up.
const MAX_SILENCES: u8 = 3;
const MAX_PROBLEMS: usize = 64;

pub(super) struct Asker {
    pub(super) endpoint: Endpoint,
    pub(super) twin: Twin,
    pub(super) problems: Vec<String>,
    silences: (MessageType, u8),
    deadline: Instant,
}

impl Asker {
    pub(super) fn new(endpoint: Endpoint) -> Self {
        let (twin, problems, silences) = Default::default();
        Self { endpoint, twin, problems, silences, deadline: Instant::now() + TIME_LIMIT }
    }

    pub(super) fn note(&mut self, problem: impl ToString) {
        let problem = match self.problems.len() {
            MAX_PROBLEMS.. => format!("problems after the first {MAX_PROBLEMS} are not listed"),
            _ => problem.to_string(),
        };
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub(super) async fn ask<R: Request>(&mut self, request: R) -> Option<R::Response> {
        self.call(request, true).await?.inspect_err(|error| self.note(error)).ok()
    }

    /// For what a device may refuse.
    pub(super) async fn try_for<R: Request>(&mut self, request: R) -> Option<R::Response> {
        let answer = self.call(request, true).await?;
        answer
            .inspect_err(|error| {
                if !matches!(error, CallError::Refused { .. }) {
                    self.note(error)
                }
            })
            .ok()
    }

    /// For what the twin keeps in another form.
    pub(super) async fn ask_unrecorded<R: Request>(&mut self, request: R) -> Option<R::Response> {
        self.call(request, false).await?.inspect_err(|error| self.note(error)).ok()
    }

    /// `None` if it was not sent.
    async fn call<R: Request>(&mut self, request: R, record: bool) -> Option<Result<R::Response, CallError>> {
        let protocol = R::PROTOCOL.message_type();
        if self.silences == (protocol, MAX_SILENCES) {
            self.note(format!(
                "{protocol} was given up after {MAX_SILENCES} requests in a row got no answer"
            ));
            return None;
        }
        if Instant::now() > self.deadline {
            self.note(format!("the rest was not asked for: the limit is {} s", TIME_LIMIT.as_secs()));
            return None;
        }
        // A long answer is waited for longer, and the first of its kind is not known to be short.
        let reply =
            self.endpoint.command(Priority::Bulk, R::PROTOCOL, R::COMMAND, R::NAME, &request.encode()).await;
        let earlier = if self.silences.0 == protocol { self.silences.1 } else { 0 };
        self.silences =
            (protocol, if reply.as_ref().is_err_and(CallError::is_silence) { earlier + 1 } else { 0 });
        let response = match &reply {
            Ok(reply) => Some([&[reply.code.0], &*reply.body].concat()),
            Err(CallError::Refused { code: CompletionCode(code), .. }) => Some(vec![*code]),
            Err(_) => None,
        };
        if let Some(response) = response.filter(|_| record) {
            let request = Header::request::<R>(0).with_body(&request);
            self.twin.answers.push(Answer { command: R::NAME.into(), request, response });
        }
        Some(reply.and_then(|reply| reply.decode(R::NAME)))
    }
}
