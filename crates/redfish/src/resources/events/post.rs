//! One POST to a subscriber. A redirect is a failure like any other, so events go only where they were asked for.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use http_body_util::Full;
use hyper::body::Bytes;
use hyper::client::conn::http1;
use hyper::{Request, Uri, header};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::subscriptions::Subscription;
use crate::tls;

const PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEADER_BYTES: usize = 16 * 1024;

type Problem = Box<dyn Error + Send + Sync>;

pub(super) struct Destination {
    uri: Uri,
    host: ServerName<'static>,
    port: u16,
    is_https: bool,
}

impl Destination {
    /// Credentials do not belong in it, since every account can read it.
    pub(super) fn parse(text: &str) -> Option<Self> {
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
}

pub(super) async fn post(subscription: &Subscription, payload: String) -> Result<(), Problem> {
    let sent = tokio::time::timeout(PATIENCE, connect_and_send(subscription, payload)).await;
    sent.map_err(|_| format!("no answer within {} s", PATIENCE.as_secs()))?
}

async fn connect_and_send(subscription: &Subscription, payload: String) -> Result<(), Problem> {
    let Destination { uri, host, port, is_https } =
        Destination::parse(&subscription.destination).ok_or("not a URL")?;
    let mut request = Request::post(uri.path_and_query().map_or("/", |path| path.as_str()))
        .header(header::HOST, uri.authority().map_or("", |authority| authority.as_str()))
        .header(header::CONTENT_TYPE, "application/json")
        .header(header::CONNECTION, "close");
    for (name, value) in &subscription.headers {
        request = request.header(name, value);
    }
    let request = request.body(Full::from(payload))?;
    let stream = TcpStream::connect((&*host.to_str(), port)).await?;
    stream.set_nodelay(true)?;
    if !is_https {
        return send(stream, request).await;
    }
    let chains = subscription.certificates.values().filter_map(|pem| tls::read_chain(pem.as_bytes()).ok());
    let trusted = subscription.verify.then(|| Vec::from_iter(chains.flatten()));
    if trusted.as_ref().is_some_and(Vec::is_empty) {
        return Err("no certificate is trusted. POST one to the subscription's Certificates, or set VerifyCertificate to false".into());
    }
    send(TlsConnector::from(Arc::new(tls::client_config(trusted)?)).connect(host, stream).await?, request)
        .await
}

async fn send(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    request: Request<Full<Bytes>>,
) -> Result<(), Problem> {
    let mut http = http1::Builder::new();
    let (mut sender, connection) =
        http.title_case_headers(true).max_buf_size(MAX_HEADER_BYTES).handshake(TokioIo::new(stream)).await?;
    let mut answer = std::pin::pin!(sender.send_request(request));
    let answer = tokio::select! {
        answer = &mut answer => answer,
        _ = connection => answer.await,
    };
    match answer?.status() {
        status if status.is_success() => Ok(()),
        status => Err(format!("it answered {status}").into()),
    }
}
