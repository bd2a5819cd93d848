//! Server-sent events, as the HTML standard frames them.

use std::collections::VecDeque;

use sideband_model::weight::weight;

use crate::http::{Problem, Response};

/// A metric report of 5,000 sensors fits.
const MAX_EVENT_BYTES: usize = 4 << 20;
/// Each event gets a copy of the last ID, so a longer one counts as none.
const MAX_ID_BYTES: usize = 1024;
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// To resume from the last ID would bring the same event again.
#[derive(Debug, thiserror::Error)]
#[error("an event is over {MAX_EVENT_BYTES} bytes, or has too many values")]
pub struct EventTooLarge;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerEvent {
    /// The last one that the stream gave, to resume from.
    pub id: Option<String>,
    pub data: String,
}

/// Dropping it closes the connection.
pub struct EventStream {
    response: Response,
    framing: Framing,
}

/// Bytes in, events out.
#[derive(Default)]
pub struct Framing {
    line: Vec<u8>,
    follows_return: bool,
    has_begun: bool,
    id: Option<String>,
    data: String,
    whole: VecDeque<ServerEvent>,
}

impl EventStream {
    pub fn new(response: Response) -> Self {
        Self { response, framing: Framing::default() }
    }

    /// `None` when the server ends the stream. It has no time limit, and loses nothing if it is cancelled.
    pub async fn next(&mut self) -> Result<Option<ServerEvent>, Problem> {
        while self.framing.whole.is_empty() {
            let Some(chunk) = self.response.chunk().await? else { break };
            self.framing.take(&chunk)?;
        }
        match self.framing.pop() {
            Some(event) if weight(event.data.as_bytes()) > MAX_EVENT_BYTES => Err(EventTooLarge.into()),
            event => Ok(event),
        }
    }
}

impl Framing {
    pub fn pop(&mut self) -> Option<ServerEvent> {
        self.whole.pop_front()
    }

    pub fn take(&mut self, bytes: &[u8]) -> Result<(), Problem> {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\r' | b'\n')) {
            let follows_return = std::mem::replace(&mut self.follows_return, piece.ends_with(b"\r"));
            if self.line.len() + self.data.len() + piece.len() > MAX_EVENT_BYTES {
                return Err(EventTooLarge.into());
            }
            match piece {
                b"\n" if follows_return => {}
                [rest @ .., b'\r' | b'\n'] => {
                    self.line.extend(rest);
                    self.end_line();
                }
                _ => self.line.extend(piece),
            }
        }
        Ok(())
    }

    fn end_line(&mut self) {
        let bytes = std::mem::take(&mut self.line);
        let text = String::from_utf8_lossy(&bytes);
        let is_first = !std::mem::replace(&mut self.has_begun, true);
        let line = text.strip_prefix(BYTE_ORDER_MARK).filter(|_| is_first).unwrap_or(&text);
        let (field, value) = line.split_once(':').unwrap_or((line, ""));
        let value = value.strip_prefix(' ').unwrap_or(value);
        match field {
            "data" => self.data.extend([value, "\n"]),
            "id" if !value.contains('\0') => {
                self.id = (1..=MAX_ID_BYTES).contains(&value.len()).then(|| value.to_owned());
            }
            _ if line.is_empty() && self.data.pop().is_some() => self
                .whole
                .push_back(ServerEvent { id: self.id.clone(), data: std::mem::take(&mut self.data) }),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(id: Option<&str>, data: &str) -> ServerEvent {
        ServerEvent { id: id.map(Into::into), data: data.into() }
    }

    #[test]
    fn events_are_the_same_with_any_line_ending_and_wherever_the_stream_is_cut() {
        let stream = "\u{feff}data: a\ndata:é\n\n: alive\n\nid: 7\nevent: x\ndata:  b\n\ndata\n\nid\ndata:c\n\ndata: cut";
        let expected = [event(None, "a\né"), event(Some("7"), " b"), event(Some("7"), ""), event(None, "c")];
        for ending in ["\n", "\r\n", "\r"] {
            for size in 1..=stream.len() {
                let mut framing = Framing::default();
                stream
                    .replace('\n', ending)
                    .as_bytes()
                    .chunks(size)
                    .for_each(|chunk| framing.take(chunk).unwrap());
                assert_eq!(framing.whole, expected, "{ending:?} in pieces of {size}");
            }
        }
    }

    #[test]
    fn an_endless_event_is_refused() {
        let (mut framing, line) = (Framing::default(), format!("data: {}\n", "x".repeat(1 << 16)));
        assert!((0..65).any(|_| framing.take(line.as_bytes()).is_err()));
    }

    #[test]
    fn a_long_id_is_not_kept() {
        for (length, is_kept) in [(1024, true), (1025, false)] {
            let mut framing = Framing::default();
            framing.take(format!("id: 1\nid: {}\ndata\n\n", "7".repeat(length)).as_bytes()).unwrap();
            assert_eq!(framing.whole[0].id.as_ref().map(String::len), is_kept.then_some(length));
        }
    }
}
