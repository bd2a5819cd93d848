//! Refusals, in Redfish's error format.

use hyper::StatusCode;
use hyper::header::{self, HeaderName};
use serde_json::Value;
use sideband_service::{LOGIN_WAIT, MAX_ACCOUNTS, MAX_SESSIONS, Notice, ServiceError};

use crate::body::shortened;
use crate::messages::{self, Message};
use crate::schema;

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    pub(crate) header: Option<(HeaderName, String)>,
    pub(crate) notices: Vec<Notice>,
}

impl Message {
    /// The text with its arguments, then `detail`. An argument is never searched for placeholders.
    pub(crate) fn fill(&self, arguments: &[impl AsRef<str>], detail: &str) -> String {
        let mut parts = self.text.split(['%', '#']);
        let mut text = parts.next().unwrap_or_default().to_owned();
        for mut part in parts.map(str::chars) {
            let index = part.next().and_then(|digit| digit.to_digit(10)?.checked_sub(1));
            text.extend(index.and_then(|index| arguments.get(index as usize)).map(AsRef::as_ref));
            text.push_str(part.as_str());
        }
        if detail.is_empty() { text } else { format!("{text} {detail}") }
    }

    pub(crate) fn with(&self, arguments: &[&str]) -> Notice {
        self.explained(arguments, "")
    }

    /// `detail` is a sentence that says more than the registry's arguments can.
    pub(crate) fn explained(&self, arguments: &[&str], detail: &str) -> Notice {
        debug_assert_eq!(arguments.len(), self.parameter_types().len(), "{}", self.id);
        Notice {
            id: self.id.into(),
            severity: self.severity.into(),
            text: self.fill(arguments, detail),
            arguments: arguments.iter().map(|argument| (*argument).to_owned()).collect(),
            resolution: None,
        }
    }
}

pub(crate) fn message_object(notice: &Notice) -> Value {
    schema::without_nulls(json!({
        "@odata.type": schema::MESSAGE.odata_type(),
        "MessageId": notice.id,
        "Message": notice.text,
        "MessageArgs": notice.arguments,
        "MessageSeverity": notice.severity,
        // Deprecated, and still all that many clients read.
        "Severity": notice.severity,
        "Resolution": notice.resolution,
    }))
}

/// Redfish's error format, in which it also says `Success`.
pub(crate) fn error_object(notices: &[Notice]) -> Value {
    let general = messages::GENERAL_ERROR.with(&[]);
    let summary = if let [only] = notices { only } else { &general };
    json!({"error": {
        "code": summary.id,
        "message": summary.text,
        "@Message.ExtendedInfo": Value::from_iter(notices.iter().map(message_object)),
    }})
}

impl Failure {
    /// An argument may be the client's own text, so a long one is cut.
    pub(crate) fn new(status: StatusCode, message: &'static Message, arguments: &[&str]) -> Self {
        let arguments = Vec::from_iter(arguments.iter().copied().map(shortened));
        let arguments = Vec::from_iter(arguments.iter().map(String::as_str));
        Self { status, header: None, notices: vec![message.with(&arguments)] }
    }

    pub(crate) fn bad_request(message: &'static Message, arguments: &[&str]) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message, arguments)
    }

    pub(crate) fn of_several(notices: Vec<Notice>) -> Self {
        Self { status: StatusCode::BAD_REQUEST, header: None, notices }
    }

    pub(crate) fn bad_header(status: StatusCode, name: &str, detail: &str) -> Self {
        Self::new(status, &messages::HEADER_INVALID, &[name]).with_detail(detail)
    }

    pub(crate) fn too_large(max_bytes: usize) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, &messages::PAYLOAD_TOO_LARGE, &[])
            .with_detail(format!("The limit is {max_bytes} bytes."))
    }

    pub(crate) fn no_room(detail: String) -> Self {
        Self::new(StatusCode::INSUFFICIENT_STORAGE, &messages::INSUFFICIENT_STORAGE, &[]).with_detail(detail)
    }

    pub(crate) fn full(max_members: usize) -> Self {
        Self::new(StatusCode::CONFLICT, &messages::CREATE_LIMIT, &[])
            .with_detail(format!("The limit is {max_members}."))
    }

    pub(crate) fn unauthorized() -> Self {
        Self::new(StatusCode::UNAUTHORIZED, &messages::NO_VALID_SESSION, &[])
            .with_header(header::WWW_AUTHENTICATE, r#"Basic realm="Redfish", charset="UTF-8""#)
    }

    pub(crate) fn forbidden() -> Self {
        Self::new(StatusCode::FORBIDDEN, &messages::INSUFFICIENT_PRIVILEGE, &[])
    }

    pub(crate) fn not_found(uri: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, &messages::RESOURCE_MISSING, &[uri])
    }

    pub(crate) fn busy(retry_after_seconds: u64) -> Self {
        let seconds = retry_after_seconds.to_string();
        Self::new(StatusCode::SERVICE_UNAVAILABLE, &messages::TEMPORARILY_UNAVAILABLE, &[&seconds])
            .with_header(header::RETRY_AFTER, &seconds)
    }

    /// Adds a sentence that says more than the registry's arguments can.
    pub(crate) fn with_detail(mut self, detail: impl Into<String>) -> Self {
        if let Some(notice) = self.notices.last_mut() {
            notice.text = format!("{} {}", notice.text, detail.into());
        }
        self
    }

    pub(crate) fn with_header(self, name: HeaderName, value: &str) -> Self {
        Self { header: Some((name, value.to_owned())), ..self }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        let explained = |failure: Self| failure.with_detail(format!("Cause: {error}."));
        match &error {
            ServiceError::Denied => Self::unauthorized(),
            ServiceError::Busy => Self::busy(LOGIN_WAIT.as_secs()),
            ServiceError::SessionLimit => {
                Self::new(StatusCode::SERVICE_UNAVAILABLE, &messages::SESSION_LIMIT, &[]).with_detail(
                    format!("The limit is {MAX_SESSIONS}. Basic authentication can still delete one."),
                )
            }
            ServiceError::UnfitPassword => {
                explained(Self::bad_request(&messages::PROPERTY_VALUE_ERROR, &["Password"]))
            }
            ServiceError::UnfitSecret(_) => {
                explained(Self::bad_request(&messages::ACCOUNT_NOT_MODIFIED, &[]))
            }
            ServiceError::ShortPassword(_) => explained(Self::bad_request(&messages::PASSWORD_LENGTH, &[])),
            ServiceError::SamePassword => explained(Self::bad_request(&messages::PASSWORD_REUSED, &[])),
            ServiceError::UnfitUserName => {
                explained(Self::bad_request(&messages::PROPERTY_VALUE_ERROR, &["UserName"]))
            }
            ServiceError::AccountExists(user) => Self::new(
                StatusCode::CONFLICT,
                &messages::ALREADY_EXISTS,
                &["ManagerAccount", "UserName", user],
            ),
            ServiceError::NoSuchAccount => {
                explained(Self::new(StatusCode::NOT_FOUND, &messages::ACCOUNT_NOT_MODIFIED, &[]))
            }
            ServiceError::AccountLimit => Self::full(MAX_ACCOUNTS),
            ServiceError::LastAdministrator => {
                explained(Self::new(StatusCode::CONFLICT, &messages::ACCOUNT_NOT_MODIFIED, &[]))
            }
            ServiceError::Store(_) | ServiceError::Internal(_) => {
                tracing::error!("a Redfish request failed: {error}");
                Self::new(StatusCode::INTERNAL_SERVER_ERROR, &messages::INTERNAL_ERROR, &[])
            }
        }
    }
}
