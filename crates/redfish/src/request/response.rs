//! Answers, and the headers that all of them have.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use http_body_util::{Either, Full};
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame};
use hyper::header::{self, HeaderName, HeaderValue};
use serde_json::Value;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};

use super::ODATA_VERSION;
use crate::connection::Client;
use crate::failure::Failure;

pub(super) const JSON: &str = "application/json; charset=utf-8";
pub(super) const XML: &str = "application/xml; charset=utf-8";
pub(super) const EVENT_STREAM: &str = "text/event-stream; charset=utf-8";
const LARGE_BYTES: usize = 64 * 1024;
const MAX_UNSENT_BYTES: usize = 16 << 20;

pub(crate) type Response = hyper::Response<Either<Full<Bytes>, Streamed>>;

/// Bounds the memory of large answers that clients are slow to take.
pub(crate) struct Unsent(Arc<Semaphore>);

struct Counted(Vec<u8>, #[expect(dead_code, reason = "held until the bytes are sent")] OwnedSemaphorePermit);

pub(crate) struct Streamed {
    chunks: mpsc::Receiver<Bytes>,
    client: Arc<Client>,
}

impl Default for Unsent {
    fn default() -> Self {
        Self(Semaphore::new(MAX_UNSENT_BYTES).into())
    }
}

impl Unsent {
    pub(super) fn admit(&self, mut body: Vec<u8>) -> Result<Bytes, Failure> {
        if body.len() <= LARGE_BYTES {
            return Ok(body.into());
        }
        body.shrink_to_fit();
        let share = self.0.clone().try_acquire_many_owned(body.len().try_into().unwrap_or(u32::MAX));
        Ok(Bytes::from_owner(Counted(body, share.map_err(|_| Failure::busy(1))?)))
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Body for Streamed {
    type Data = Bytes;
    type Error = Infallible;

    /// This is polled only while the client keeps up, so one that stops reading runs out of time.
    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.client.note_progress();
        self.chunks.poll_recv(cx).map(|chunk| chunk.map(|chunk| Ok(Frame::data(chunk))))
    }
}

pub(super) fn json(status: StatusCode, body: &Value) -> Response {
    whole(status, JSON, body.to_string().into())
}

pub(super) fn whole(status: StatusCode, content_type: &'static str, body: Bytes) -> Response {
    respond(status, content_type, Either::Left(body.into()))
}

pub(super) fn streamed(
    content_type: &'static str,
    chunks: mpsc::Receiver<Bytes>,
    client: Arc<Client>,
) -> Response {
    respond(StatusCode::OK, content_type, Either::Right(Streamed { chunks, client }))
}

fn respond(status: StatusCode, content_type: &'static str, body: Either<Full<Bytes>, Streamed>) -> Response {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.reserve(8);
    headers.insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    headers.insert(ODATA_VERSION, const { HeaderValue::from_static("4.0") });
    headers.insert(header::CACHE_CONTROL, const { HeaderValue::from_static("no-store") });
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, const { HeaderValue::from_static("nosniff") });
    response
}

/// The values are ours, and always fit for a header.
pub(super) fn with_headers(
    mut response: Response,
    headers: impl IntoIterator<Item = (HeaderName, String)>,
) -> Response {
    let headers =
        headers.into_iter().filter_map(|(name, value)| Some((name, HeaderValue::try_from(value).ok()?)));
    response.headers_mut().extend(headers);
    response
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_answers_wait_for_earlier_ones_to_be_sent_and_small_ones_never_do() {
        let unsent = Unsent::default();
        let held = unsent.admit(vec![0; MAX_UNSENT_BYTES]).unwrap();
        assert_eq!(unsent.admit(vec![0; LARGE_BYTES + 1]).unwrap_err().status, 503);
        assert!(unsent.admit(vec![0; LARGE_BYTES]).is_ok());
        drop(held);
        assert!(unsent.admit(vec![0; LARGE_BYTES + 1]).is_ok());
    }
}
