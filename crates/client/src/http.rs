//! One request on a connection of its own, or several without a body on one that is kept.

use std::error::Error;
use std::sync::Arc;

use base64::Engine;
use http_body_util::{BodyExt, Empty};
use hyper::body::{Body, Bytes, Incoming};
use hyper::client::conn::http1;
use hyper::header::{self, HeaderMap};
use hyper::http::request::Builder;
use hyper::{Method, Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use crate::tls::{self, Trust};

const MAX_HEADER_BYTES: usize = 16 * 1024;

pub type Problem = Box<dyn Error + Send + Sync>;

#[derive(Debug, Clone)]
pub struct Url {
    uri: Uri,
    host: ServerName<'static>,
    port: u16,
    pub is_https: bool,
}

/// Its body is still to be read. Dropping it closes the connection.
pub struct Response {
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
    _connection: Arc<JoinSet<hyper::Result<()>>>,
}

/// It closes once it and its responses have been dropped.
pub struct Connection<B = Empty<Bytes>> {
    sender: http1::SendRequest<B>,
    running: Arc<JoinSet<hyper::Result<()>>>,
}

impl Url {
    /// Credentials do not belong in it, since URLs are shown and logged.
    pub fn parse(text: &str) -> Option<Self> {
        let uri: Uri = text.parse().ok()?;
        let (is_https, usual_port) = match uri.scheme_str()? {
            "https" => (true, 443),
            "http" => (false, 80),
            _ => return None,
        };
        let port = match uri.authority()?.as_str().strip_prefix(uri.host()?)? {
            "" => usual_port,
            rest => rest.strip_prefix(':')?.parse().ok().filter(|port| *port != 0)?,
        };
        let host = ServerName::try_from(uri.host()?.trim_matches(['[', ']'])).ok()?.to_owned();
        Some(Self { uri, host, port, is_https })
    }

    pub fn authority(&self) -> &str {
        self.uri.authority().map_or("", |authority| authority.as_str())
    }

    pub fn path(&self) -> &str {
        self.uri.path_and_query().map_or("/", |path| path.as_str())
    }

    /// For `path` on this URL's host.
    pub fn request(&self, method: Method, path: &str) -> Builder {
        Request::builder().method(method).uri(path).header(header::HOST, self.authority())
    }

    /// Has no time limit of its own.
    pub async fn send<B>(&self, trust: &Trust, request: Request<B>) -> Result<Response, Problem>
    where
        B: Body<Data = Bytes, Error: Into<Problem>> + Send + 'static,
    {
        self.connect(trust).await?.exchange(request).await
    }

    /// Has no time limit of its own.
    pub async fn connect<B>(&self, trust: &Trust) -> Result<Connection<B>, Problem>
    where
        B: Body<Data = Bytes, Error: Into<Problem>> + Send + 'static,
    {
        let stream = TcpStream::connect((&*self.host.to_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        if !self.is_https {
            return handshake(stream).await;
        }
        let connector = TlsConnector::from(Arc::new(tls::client_config(trust.clone())?));
        handshake(connector.connect(self.host.clone(), stream).await?).await
    }
}

/// The value of an `Authorization` header.
pub fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(format!("{user}:{password}")))
}

async fn handshake<B>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<Connection<B>, Problem>
where
    B: Body<Data = Bytes, Error: Into<Problem>> + Send + 'static,
{
    let mut http = http1::Builder::new();
    let (sender, connection) =
        http.title_case_headers(true).max_buf_size(MAX_HEADER_BYTES).handshake(TokioIo::new(stream)).await?;
    let mut running = JoinSet::new();
    running.spawn(connection);
    Ok(Connection { sender, running: running.into() })
}

impl<B: Body + 'static> Connection<B> {
    async fn exchange(&mut self, request: Request<B>) -> Result<Response, Problem> {
        self.sender.ready().await?;
        let (head, body) = self.sender.send_request(request).await?.into_parts();
        Ok(Response { status: head.status, headers: head.headers, body, _connection: self.running.clone() })
    }
}

impl Connection {
    /// The last response must have been read to its end.
    pub async fn send(&mut self, request: Builder) -> Result<Response, Problem> {
        self.exchange(request.body(Empty::new())?).await
    }
}

impl Response {
    /// What is left of the body, if the server said.
    pub fn length(&self) -> Option<u64> {
        self.body.size_hint().exact()
    }

    /// `None` at the end. A body that is cut short gives an error.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>, Problem> {
        while let Some(frame) = self.body.frame().await {
            if let Ok(data) = frame?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }
}
