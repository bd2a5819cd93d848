//! Refusals, in Redfish's error format.

use hyper::StatusCode;
use hyper::header::{self, HeaderName};
use serde_json::{Value, json};
use sideband_service::{LOGIN_WAIT, MAX_SESSIONS, ServiceError};

use crate::messages::{self, Message};
use crate::schema;

#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) header: Option<(HeaderName, String)>,
    message: &'static Message,
    arguments: Vec<String>,
    detail: String,
}

impl Message {
    /// The text with its arguments, then `detail`. An argument is never searched for placeholders.
    pub(crate) fn fill(&self, arguments: &[impl AsRef<str>], detail: &str) -> String {
        let mut parts = self.text.split('%');
        let mut text = parts.next().unwrap_or_default().to_owned();
        for mut part in parts.map(str::chars) {
            let index = part.next().and_then(|digit| digit.to_digit(10)?.checked_sub(1));
            text.extend(index.and_then(|index| arguments.get(index as usize)).map(AsRef::as_ref));
            text.push_str(part.as_str());
        }
        if detail.is_empty() { text } else { format!("{text} {detail}") }
    }
}

impl Failure {
    pub(crate) fn new(status: StatusCode, message: &'static Message, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|argument| (*argument).to_owned()).collect();
        Self { status, header: None, message, arguments, detail: String::new() }
    }

    pub(crate) fn bad_request(message: &'static Message, arguments: &[&str]) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message, arguments)
    }

    pub(crate) fn unauthorized() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, &messages::NO_VALID_SESSION, &[])
            .with_header(header::WWW_AUTHENTICATE, r#"Basic realm="Redfish", charset="UTF-8""#)
    }

    /// Adds a sentence that says more than the registry's arguments can.
    pub(crate) fn with_detail(self, detail: impl Into<String>) -> Self {
        Self { detail: detail.into(), ..self }
    }

    pub(crate) fn with_header(self, name: HeaderName, value: &str) -> Self {
        Self { header: Some((name, value.to_owned())), ..self }
    }

    pub(crate) fn body(&self) -> Value {
        let text = self.message.fill(&self.arguments, &self.detail);
        json!({"error": {
            "code": self.message.id,
            "message": text,
            "@Message.ExtendedInfo": [{
                "@odata.type": schema::MESSAGE.odata_type(),
                "MessageId": self.message.id,
                "Message": text,
                "MessageArgs": self.arguments,
                "MessageSeverity": self.message.severity,
            }],
        }})
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::Denied => Self::unauthorized(),
            ServiceError::Busy => {
                let seconds = LOGIN_WAIT.as_secs().to_string();
                Self::new(StatusCode::SERVICE_UNAVAILABLE, &messages::TEMPORARILY_UNAVAILABLE, &[&seconds])
                    .with_header(header::RETRY_AFTER, &seconds)
            }
            ServiceError::SessionLimit => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, &messages::SESSION_LIMIT, &[]).with_detail(
                    format!("The limit is {MAX_SESSIONS}. Basic authentication can still delete one."),
                )
            }
            ServiceError::UnfitPassword => Self::bad_request(&messages::PROPERTY_VALUE_ERROR, &["Password"]),
            ServiceError::Store(_) | ServiceError::Internal(_) => {
                tracing::error!("a Redfish request failed: {error}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, &messages::INTERNAL_ERROR, &[])
            }
        }
    }
}
