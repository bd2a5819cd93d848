//! GETs, one after another, on a connection that is kept open.

use std::sync::Arc;
use std::time::Duration;

use hyper::header::{self, HeaderName};
use hyper::{Method, StatusCode};
use serde_json::Value;
use sideband_client::Trust;
use sideband_client::http::{self, Connection, Problem, Response, Url};
use sideband_model::weight::weight;

/// A metric report of 10,000 sensors fits.
const MAX_ANSWER_BYTES: usize = 2 << 20;

pub struct Login {
    pub url: Url,
    pub trust: Trust,
    pub user: String,
    pub password: String,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("{0}")]
    Unreachable(String),
    #[error("it refuses the user name or password")]
    Denied,
    #[error("it answers {0} with {1}")]
    Refused(String, StatusCode),
    #[error("its tree is over the limit of {0}")]
    TooLarge(String),
}

pub struct Answer {
    pub status: StatusCode,
    /// Without its host.
    pub location: Option<String>,
    pub(crate) allow: String,
    pub(crate) weight: usize,
    /// Null if it is not JSON.
    pub body: Value,
}

pub struct Reader {
    login: Arc<Login>,
    patience: Duration,
    connection: Option<Connection>,
}

impl Answer {
    pub async fn read(mut response: Response) -> Result<Self, Problem> {
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_ANSWER_BYTES
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        let weight = weight(&bytes);
        if weight > MAX_ANSWER_BYTES {
            return Err(format!("an answer is over {MAX_ANSWER_BYTES} bytes, or has too many values").into());
        }
        let header = |name: HeaderName| response.headers.get(name)?.to_str().ok();
        let path = |uri: &str| Url::parse(uri).as_ref().map_or(uri, Url::path).to_owned();
        Ok(Self {
            status: response.status,
            location: header(header::LOCATION).map(path),
            allow: header(header::ALLOW).unwrap_or_default().into(),
            weight,
            body: serde_json::from_slice(&bytes).unwrap_or_default(),
        })
    }
}

impl Reader {
    pub fn new(login: Arc<Login>, patience: Duration) -> Self {
        Self { login, patience, connection: None }
    }

    /// Whatever the AMC answers for its own `uri`, unless it refuses the login.
    pub async fn ask(&mut self, uri: &str) -> Result<Answer, Fault> {
        let patience = self.patience;
        let asking = async {
            // The AMC may have closed a connection that was idle.
            if let Some(kept) = self.connection.take()
                && let Ok(answer) = self.ask_on(kept, uri).await
            {
                return Ok(answer);
            }
            let fresh = self.login.url.connect(&self.login.trust).await?;
            self.ask_on(fresh, uri).await
        };
        match tokio::time::timeout(patience, asking).await {
            Ok(Ok(answer)) if answer.status == StatusCode::UNAUTHORIZED => Err(Fault::Denied),
            Ok(answer) => answer.map_err(|cause| Fault::Unreachable(cause.to_string())),
            Err(_) => Err(Fault::Unreachable(format!("it has not answered for {} s", patience.as_secs()))),
        }
    }

    /// A resource.
    pub(crate) async fn get(&mut self, uri: &str) -> Result<Answer, Fault> {
        match self.ask(uri).await? {
            answer if answer.status == StatusCode::OK && answer.body.is_object() => Ok(answer),
            answer => Err(Fault::Refused(uri.into(), answer.status)),
        }
    }

    /// `None` if the AMC answers, but not with a resource.
    pub(crate) async fn get_if_there(&mut self, uri: &str) -> Result<Option<Value>, Fault> {
        match self.get(uri).await {
            Err(Fault::Refused(..)) => Ok(None),
            answer => Ok(Some(answer?.body)),
        }
    }

    async fn ask_on(&mut self, mut connection: Connection, uri: &str) -> Result<Answer, Problem> {
        let Login { url, user, password, .. } = &*self.login;
        let request =
            url.request(Method::GET, uri).header(header::AUTHORIZATION, http::basic(user, password));
        let answer = Answer::read(connection.send(request).await?).await?;
        self.connection = Some(connection);
        Ok(answer)
    }
}
