//! Messages that a device starts: one outstanding at a time, retried, then dropped.

use std::collections::VecDeque;
use std::time::Duration;

use sideband_wire::Wire;
use sideband_wire::command::{Direction, Header, INSTANCE_IDS, Request};

const RETRY_AFTER: Duration = Duration::from_millis(300);
const ATTEMPTS: u8 = 3;
/// When more are waiting, new ones are lost.
const CAPACITY: usize = 64;

#[derive(Debug, Default)]
pub struct Outbox {
    queue: VecDeque<Letter>,
    next_instance: u8,
    /// How often the first letter has gone, and when it may go again.
    attempts: u8,
    not_before: Duration,
}

#[derive(Debug)]
struct Letter {
    header: Header,
    message: Vec<u8>,
    wants_answer: bool,
}

impl Outbox {
    pub fn request<R: Request>(&mut self, request: &R) {
        self.push(Header::request::<R>(0), request, true);
    }

    /// The header's instance ID is replaced.
    pub fn push(&mut self, header: Header, body: &impl Wire, wants_answer: bool) {
        if self.queue.len() < CAPACITY {
            let header = Header { instance: self.next_instance, ..header };
            self.next_instance = (self.next_instance + 1) % INSTANCE_IDS;
            self.queue.push_back(Letter { header, message: header.with_body(body), wants_answer });
        }
    }

    /// The message to send now, if any. `now` is the time since any fixed moment.
    pub fn due(&mut self, now: Duration) -> Option<Vec<u8>> {
        if now < self.not_before {
            return None;
        }
        if self.attempts == ATTEMPTS {
            self.finish();
        }
        let Letter { message, wants_answer, .. } = self.queue.front()?;
        let message = message.clone();
        if *wants_answer {
            (self.attempts, self.not_before) = (self.attempts + 1, now + RETRY_AFTER);
        } else {
            self.finish();
        }
        Some(message)
    }

    pub fn take_answer(&mut self, answer: &Header) {
        let answered = |Letter { header, .. }: &Letter| match answer.direction {
            Direction::Acknowledgement => {
                (answer.protocol, answer.instance) == (header.protocol, header.instance)
            }
            _ => answer.answers(header),
        };
        if self.attempts > 0 && self.queue.front().is_some_and(answered) {
            self.finish();
        }
    }

    fn finish(&mut self) {
        self.queue.pop_front();
        (self.attempts, self.not_before) = (0, Duration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use sideband_wire::mctp::control::DiscoveryNotify;

    use super::*;

    #[test]
    fn a_request_goes_three_times_before_the_next_and_an_answer_ends_it() {
        let mut outbox = Outbox::default();
        outbox.request(&DiscoveryNotify {});
        outbox.request(&DiscoveryNotify {});
        let mut flags_at = |millis| outbox.due(Duration::from_millis(millis)).map(|message| message[1]);
        assert_eq!(
            [0, 299, 300, 600, 900].map(&mut flags_at),
            [Some(0x80), None, Some(0x80), Some(0x80), Some(0x81)]
        );
        outbox.take_answer(&Header::decode(&[0, 0x01, 0x0d]).unwrap());
        assert_eq!(outbox.due(Duration::from_secs(9)), None);
    }
}
