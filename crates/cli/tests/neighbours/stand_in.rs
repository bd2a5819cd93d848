//! A Redfish service on loopback that says whatever a test tells it to.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use sideband_client::http::Url;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::time::{Instant, sleep};
use tokio_rustls::TlsAcceptor;

pub(crate) const MIB: usize = 1 << 20;
pub(crate) const CHASSIS: &str = "/redfish/v1/Chassis";
pub(crate) const SILENCE: String = String::new();

/// `say` takes a request's path and its whole head, and gives the bytes to send.
pub(crate) async fn start(
    tls: Option<TlsAcceptor>,
    say: impl Fn(&str, &str) -> String + Send + Sync + 'static,
) -> Url {
    let (listener, say) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::new(say));
    let url =
        format!("{}://{}", if tls.is_some() { "https" } else { "http" }, listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (tls, say) = (tls.clone(), say.clone());
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                match tls {
                    Some(tls) => converse(tls.accept(stream).await?, &*say).await,
                    None => converse(stream, &*say).await,
                }
            });
        }
    });
    Url::parse(&url).unwrap()
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    say: &impl Fn(&str, &str) -> String,
) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while stream.read_line(&mut head).await? > "\r\n".len() {}
        let Some(path) = head.split(' ').nth(1) else { return Ok(()) };
        let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        stream.read_exact(&mut vec![0; length.unwrap_or(0)]).await?;
        stream.write_all(say(path, &head).as_bytes()).await?;
        stream.flush().await?;
    }
}

pub(crate) fn answer(status: u16, body: impl ToString) -> String {
    let body = body.to_string();
    format!("HTTP/1.1 {status} -\r\nAllow: GET, PATCH\r\nContent-Length: {}\r\n\r\n{body}", body.len())
}

pub(crate) fn link(uri: impl ToString) -> Value {
    json!({"@odata.id": uri.to_string()})
}

pub(crate) fn collection(uris: impl IntoIterator<Item = impl ToString>) -> String {
    answer(200, json!({"Members": Value::from_iter(uris.into_iter().map(link))}))
}

/// An object of exactly so many bytes, which begins with `fields`.
pub(crate) fn padded(fields: &str, bytes: usize) -> String {
    format!(r#"{{{fields}"Pad":"{}"}}"#, "x".repeat(bytes - fields.len() - r#"{"Pad":""}"#.len()))
}

/// An object that is short for its number of values.
pub(crate) fn dense(values: usize) -> String {
    format!(r#"{{"Zeros":[{}0]}}"#, "0,".repeat(values))
}

/// What an AMC says unless a test says otherwise: it has the chassis `A`, and events at `/stream`.
pub(crate) fn usual(path: &str) -> String {
    match path {
        CHASSIS => collection([format!("{CHASSIS}/A")]),
        "/redfish/v1/Chassis/A" => answer(200, "{}"),
        "/redfish/v1/EventService" => answer(200, json!({"ServerSentEventUri": "/stream"})),
        _ => answer(404, ""),
    }
}

/// Pauses the clock. It then jumps to the next timer even while bytes are on their way, so one is kept near.
pub(crate) fn step_the_clock(millis: u64) {
    tokio::time::pause();
    tokio::spawn(async move {
        loop {
            sleep(Duration::from_millis(millis)).await;
        }
    });
}

pub(crate) async fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed().as_secs() < 50, "it never came to hold");
        sleep(Duration::from_millis(10)).await;
    }
}
