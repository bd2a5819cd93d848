//! Any Redfish service, with Basic authentication.

use std::io::{self, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http_body_util::StreamBody;
use hyper::body::{Bytes, Frame};
use hyper::{Method, StatusCode, header};
use serde_json::Value;
use sideband_model::weight::weight;
use tokio::time::{Instant, timeout, timeout_at};

use crate::http::{self, Response, Url};
use crate::{EventStream, Trust};

/// With nothing sent or received.
const PATIENCE: Duration = Duration::from_secs(60);
const MAX_JSON_BYTES: usize = 16 << 20;
const BLOCK_BYTES: u64 = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error("cannot talk to {host}: {cause}")]
    Unreachable { host: String, cause: String },
    #[error("{request} was answered with {status}{}", messages.iter().map(|text| format!(". {text}")).collect::<String>())]
    Refused { request: String, status: StatusCode, messages: Vec<String> },
    #[error("the answer to {request} {problem}")]
    Malformed { request: String, problem: String },
}

pub struct Redfish {
    url: Url,
    trust: Trust,
    authorization: String,
}

/// A body that is read as it is sent.
pub struct Payload {
    pub media_type: String,
    pub length: u64,
    pub reader: Box<dyn Read + Send>,
}

pub struct Answer {
    pub status: StatusCode,
    pub location: Option<String>,
    /// Null if there is none.
    pub body: Value,
}

impl From<&Value> for Payload {
    fn from(json: &Value) -> Self {
        let text = json.to_string();
        Self {
            media_type: "application/json".into(),
            length: text.len() as u64,
            reader: Box::new(io::Cursor::new(text)),
        }
    }
}

impl Redfish {
    pub fn new(url: Url, trust: Trust, user: &str, password: &str) -> Self {
        Self { url, trust, authorization: http::basic(user, password) }
    }

    pub async fn get(&self, uri: &str) -> Result<Value, ClientError> {
        Ok(self.call(Method::GET, uri, None).await?.body)
    }

    /// What a property such as `{"@odata.id": …}` leads to. `None` if it is no link.
    pub async fn follow(&self, link: Option<&Value>) -> Result<Option<Value>, ClientError> {
        match link.and_then(|link| link.get("@odata.id")?.as_str()) {
            Some(uri) => self.get(uri).await.map(Some),
            None => Ok(None),
        }
    }

    pub async fn post(&self, uri: &str, payload: impl Into<Payload>) -> Result<Answer, ClientError> {
        self.call(Method::POST, uri, Some(payload.into())).await
    }

    pub async fn patch(&self, uri: &str, json: &Value) -> Result<Answer, ClientError> {
        self.call(Method::PATCH, uri, Some(json.into())).await
    }

    /// If the service demands `If-Match`, reads the resource and tries again. Only then, since on other services the
    /// ETag changes with each reading.
    pub async fn patch_current(&self, uri: &str, json: &Value) -> Result<Answer, ClientError> {
        match self.patch(uri, json).await {
            Err(ClientError::Refused { status: StatusCode::PRECONDITION_REQUIRED, .. }) => {}
            answer => return answer,
        }
        let current = self.send(&Method::GET, uri, &[], None).await?;
        let tag = current.headers.get(header::ETAG).and_then(|tag| tag.to_str().ok());
        let headers = Vec::from_iter(tag.map(|tag| ("If-Match", tag)));
        let response = self.send(&Method::PATCH, uri, &headers, Some(json.into())).await?;
        self.read(&Method::PATCH, uri, response).await
    }

    /// Hands each piece of a file to `take`.
    pub async fn download<E: From<ClientError>>(
        &self,
        uri: &str,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut response = self.send(&Method::GET, uri, &[], None).await?;
        if !response.status.is_success() {
            return Ok(self.read(&Method::GET, uri, response).await.map(drop)?);
        }
        while let Some(chunk) = self.chunk(&mut response).await? {
            take(&chunk)?;
        }
        Ok(())
    }

    /// Opens an `EventService`'s `ServerSentEventUri`, with what came after `last_seen` first.
    pub async fn events(&self, uri: &str, last_seen: Option<&str>) -> Result<EventStream, ClientError> {
        let resume = last_seen.map(|id| ("Last-Event-ID", id));
        let headers = Vec::from_iter([("Accept", "text/event-stream")].into_iter().chain(resume));
        let response = self.send(&Method::GET, uri, &headers, None).await?;
        if response.status == StatusCode::OK {
            return Ok(EventStream::new(response));
        }
        self.read(&Method::GET, uri, response).await?;
        Err(ClientError::Malformed { request: format!("GET {uri}"), problem: "is not a stream".into() })
    }

    async fn call(&self, method: Method, uri: &str, payload: Option<Payload>) -> Result<Answer, ClientError> {
        let response = self.send(&method, uri, &[], payload).await?;
        self.read(&method, uri, response).await
    }

    fn unreachable(&self, cause: impl ToString) -> ClientError {
        ClientError::Unreachable { host: self.url.authority().into(), cause: cause.to_string() }
    }

    fn silent(&self) -> ClientError {
        self.unreachable(format!("nothing has moved for {} s", PATIENCE.as_secs()))
    }

    /// A link that names another host is taken for its path alone, so the credentials go nowhere else.
    /// The response may have any status.
    pub async fn send(
        &self,
        method: &Method,
        uri: &str,
        headers: &[(&str, &str)],
        payload: Option<Payload>,
    ) -> Result<Response, ClientError> {
        let absolute = Url::parse(uri);
        let mut request = self.url.request(method.clone(), absolute.as_ref().map_or(uri, Url::path));
        request = request.header(header::AUTHORIZATION, &self.authorization).header("OData-Version", "4.0");
        request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let mut reader: Box<dyn Read + Send> = Box::new(io::empty());
        if let Some(payload) = payload {
            request = request
                .header(header::CONTENT_TYPE, payload.media_type)
                .header(header::CONTENT_LENGTH, payload.length);
            reader = payload.reader;
        }
        let last_moved = Arc::new(Mutex::new(Instant::now()));
        let moved = last_moved.clone();
        let blocks = std::iter::from_fn(move || {
            *moved.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
            let mut block = Vec::new();
            let read = reader.by_ref().take(BLOCK_BYTES).read_to_end(&mut block);
            read.map(|length| (length > 0).then(|| Frame::data(Bytes::from(block)))).transpose()
        });
        let request = request.body(StreamBody::new(futures_util::stream::iter(blocks)));
        let request =
            request.map_err(|why| self.unreachable(format!("{uri:?} cannot be asked for: {why}")))?;
        let mut response = std::pin::pin!(self.url.send(&self.trust, request));
        loop {
            let deadline = *last_moved.lock().unwrap_or_else(PoisonError::into_inner) + PATIENCE;
            if Instant::now() >= deadline {
                return Err(self.silent());
            }
            if let Ok(response) = timeout_at(deadline, &mut response).await {
                return response.map_err(|cause| self.unreachable(cause));
            }
        }
    }

    async fn chunk(&self, response: &mut Response) -> Result<Option<Bytes>, ClientError> {
        timeout(PATIENCE, response.chunk())
            .await
            .map_err(|_| self.silent())?
            .map_err(|cause| self.unreachable(cause))
    }

    async fn read(&self, method: &Method, uri: &str, mut response: Response) -> Result<Answer, ClientError> {
        let request = format!("{method} {uri}");
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_JSON_BYTES
            && let Some(chunk) = self.chunk(&mut response).await?
        {
            bytes.extend_from_slice(&chunk);
        }
        if weight(&bytes) > MAX_JSON_BYTES {
            let problem = format!("is over {MAX_JSON_BYTES} bytes, or has too many values");
            return Err(ClientError::Malformed { request, problem });
        }
        let body = if bytes.is_empty() { Ok(Value::Null) } else { serde_json::from_slice(&bytes) };
        if !response.status.is_success() {
            let body = body.unwrap_or_default();
            let listed =
                body.pointer("/error/@Message.ExtendedInfo").and_then(Value::as_array).into_iter().flatten();
            let mut texts: Vec<_> = listed.filter_map(|message| message.get("Message")?.as_str()).collect();
            texts.extend(body.pointer("/error/message").and_then(Value::as_str).filter(|_| texts.is_empty()));
            let messages = texts.into_iter().map(|text| text.trim_end_matches('.').to_owned()).collect();
            return Err(ClientError::Refused { request, status: response.status, messages });
        }
        let body =
            body.map_err(|why| ClientError::Malformed { request, problem: format!("is not JSON: {why}") })?;
        let location =
            response.headers.get(header::LOCATION).and_then(|value| Some(value.to_str().ok()?.to_owned()));
        Ok(Answer { status: response.status, location, body })
    }
}
