//! One request at a time: waiting out a busy or slow device, fetching chunks, and keeping the record.

use std::time::Duration;

use sideband_wire::spdm::{Code, ErrorCode, NotReady, Request, RespondIfReady, Response, Version};
use tokio::time::{Instant, sleep};

use super::{Failure, Transport};
use crate::{Assembly, Direction, Exchange, Message, Step};

/// DSP0274 allows 100 ms. A timeout costs the whole conversation, so this is generous.
const PLAIN_TIMEOUT: Duration = Duration::from_millis(500);
/// Some devices advertise that they sign in one microsecond.
const MIN_SIGNING_TIMEOUT: Duration = Duration::from_secs(1);
/// The longest wait for one answer, whatever the device asks for.
const MAX_WAIT: Duration = Duration::from_secs(30);
const MIN_POLL: Duration = Duration::from_millis(1);
/// Doubles with each retry.
const FIRST_BUSY_PAUSE: Duration = Duration::from_millis(100);
const BUSY_RETRIES: u32 = 5;
const MAX_EXCHANGES: usize = 4096;
const MAX_RECORDED_BYTES: usize = 1 << 20;
const MAX_CONVERSATION: Duration = Duration::from_secs(300);

pub struct Connection<'a, T> {
    transport: &'a T,
    started: Instant,
    signing_timeout: Duration,
    assembly: Assembly,
    messages: Vec<Message>,
    recorded_bytes: usize,
    errors: usize,
}

impl<'a, T: Transport> Connection<'a, T> {
    pub fn new(transport: &'a T) -> Self {
        Self {
            transport,
            started: Instant::now(),
            signing_timeout: MIN_SIGNING_TIMEOUT,
            assembly: Assembly::default(),
            messages: Vec::new(),
            recorded_bytes: 0,
            errors: 0,
        }
    }

    /// Sends a request, and returns its whole final response. An ERROR is [`Failure::Refused`].
    pub async fn call(&mut self, version: Version, request: &Request) -> Result<Vec<u8>, Failure> {
        let mut retries = 0;
        loop {
            let response = self.complete(version, request).await?;
            let Some(Code::ERROR) = Code::of(&response) else { return Ok(response) };
            self.errors += 1;
            let code = match Response::decode(&response, None) {
                Ok((_, Response::Error(error))) => error.code(),
                _ => ErrorCode::UNSPECIFIED,
            };
            if code != ErrorCode::BUSY || retries == BUSY_RETRIES {
                return Err(Failure::Refused { request: request.code(), code });
            }
            sleep(FIRST_BUSY_PAUSE * (1 << retries)).await;
            retries += 1;
        }
    }

    /// Every message so far.
    pub fn into_messages(self) -> Vec<Message> {
        self.messages
    }

    /// How many ERRORs have come. Each one breaks a run of measurements.
    pub(super) fn errors(&self) -> usize {
        self.errors
    }

    pub(super) fn set_signing_time(&mut self, ct_exponent: u8) {
        let promised = Duration::from_micros(2u64.saturating_pow(ct_exponent.into()));
        self.signing_timeout = promised.saturating_add(PLAIN_TIMEOUT).clamp(MIN_SIGNING_TIMEOUT, MAX_WAIT);
    }

    async fn complete(&mut self, version: Version, request: &Request) -> Result<Vec<u8>, Failure> {
        // Measuring can take as long as signing.
        let slow = matches!(request, Request::Challenge(_) | Request::GetMeasurements(_));
        let timeout = if slow { self.signing_timeout } else { PLAIN_TIMEOUT };
        let asked = Instant::now();
        let mut next = request.encode(version);
        loop {
            let response = self.exchange(&next, timeout).await?;
            let step = self.assembly.push(&next, &response);
            let follow_up = match step.map_err(|why| Failure::Malformed { request: request.code(), why })? {
                Step::Done(Exchange { response, .. }) => return Ok(response),
                Step::Fetch(chunk) => Request::ChunkGet(chunk),
                Step::Wait { promise, .. } => {
                    let pause = pause(&promise, asked.elapsed());
                    if asked.elapsed().saturating_add(pause) > MAX_WAIT {
                        return Err(Failure::Limit(format!(
                            "{} s for the answer to {}",
                            MAX_WAIT.as_secs(),
                            request.code()
                        )));
                    }
                    sleep(pause).await;
                    Request::RespondIfReady(RespondIfReady {
                        request_code: promise.request_code,
                        token: promise.token,
                    })
                }
            };
            next = follow_up.encode(version);
        }
    }

    async fn exchange(&mut self, request: &[u8], timeout: Duration) -> Result<Vec<u8>, Failure> {
        if self.messages.len() >= 2 * MAX_EXCHANGES
            || self.recorded_bytes > MAX_RECORDED_BYTES
            || self.started.elapsed() > MAX_CONVERSATION
        {
            return Err(Failure::Limit(format!(
                "{MAX_EXCHANGES} exchanges, {MAX_RECORDED_BYTES} bytes or {} s for a conversation",
                MAX_CONVERSATION.as_secs()
            )));
        }
        let response = self.transport.exchange(request, timeout).await.map_err(Failure::Silent)?;
        self.recorded_bytes += request.len() + response.len();
        self.messages.push(Message { direction: Direction::Request, bytes: request.to_vec() });
        self.messages.push(Message { direction: Direction::Response, bytes: response.clone() });
        Ok(response)
    }
}

/// At least what the device asked for. A device that stays late is asked less and less often, but
/// before it may drop the answer.
fn pause(promise: &NotReady, waited: Duration) -> Duration {
    let kept_for = promise.delay().saturating_mul(promise.rdt_multiplier.into());
    (waited / 4).min(kept_for / 2).max(promise.delay()).max(MIN_POLL)
}
