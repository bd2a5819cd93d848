//! The receiving ends of events: a subscriber's web server on loopback, and a client of the stream.

use std::sync::Arc;
use std::time::Duration;

use rcgen::KeyPair;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::PrivateKeyDer;

use crate::rig::{BASIC, Connection, PATIENCE, Rig};

pub(crate) struct Listener(TcpListener);

pub(crate) struct Stream(Connection);

impl Listener {
    pub(crate) async fn new() -> Self {
        Self(TcpListener::bind("127.0.0.1:0").await.unwrap())
    }

    pub(crate) fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}/events", self.0.local_addr().unwrap())
    }

    pub(crate) async fn accept(&self) -> TcpStream {
        tokio::time::timeout(PATIENCE, self.0.accept()).await.unwrap().unwrap().0
    }

    pub(crate) async fn was_called(&self) -> bool {
        tokio::time::timeout(Duration::ZERO, self.0.accept()).await.is_ok()
    }

    /// One request's head and body. `answer` is a status, and any headers.
    pub(crate) async fn take(&self, answer: &str) -> (String, Value) {
        serve(self.accept().await, answer).await
    }

    /// `None` if the service refuses the certificate.
    pub(crate) async fn take_as(&self, certificate: &rcgen::Certificate, key: &KeyPair) -> Option<Value> {
        #[expect(deprecated, reason = "it picks ring, as the server does")]
        let builder = ServerConfig::builder().with_no_client_auth();
        let key = PrivateKeyDer::Pkcs8(key.serialize_der().into());
        let config = builder.with_single_cert(vec![certificate.der().clone()], key).unwrap();
        let stream = TlsAcceptor::from(Arc::new(config)).accept(self.accept().await).await.ok()?;
        Some(serve(stream, "200 OK").await.1)
    }
}

async fn serve(stream: impl AsyncRead + AsyncWrite + Unpin, answer: &str) -> (String, Value) {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length: ")).unwrap();
    let mut body = vec![0; length.parse().unwrap()];
    stream.read_exact(&mut body).await.unwrap();
    stream.write_all(format!("HTTP/1.1 {answer}\r\nContent-Length: 0\r\n\r\n").as_bytes()).await.unwrap();
    stream.flush().await.unwrap();
    (head, serde_json::from_slice(&body).unwrap())
}

impl Stream {
    pub(crate) async fn open(rig: &Rig, query: &str, headers: &str) -> Self {
        let mut connection = rig.connect().await;
        let path = format!("/redfish/v1/EventService/SSE{query}");
        let reply = connection.send("GET", &path, &format!("{BASIC}{headers}"), "").await;
        assert_eq!(reply.status, 200, "{}", reply.text);
        Self(connection)
    }

    /// An ID and its data. `None` at the stream's end.
    pub(crate) async fn next(&mut self) -> Option<(String, Value)> {
        let mut id = String::new();
        loop {
            let mut line = String::new();
            tokio::time::timeout(PATIENCE, self.0.0.read_line(&mut line)).await.unwrap().unwrap();
            match line.trim_end().split_once(": ") {
                Some(("id", text)) => id = text.into(),
                Some(("data", text)) => return Some((id, serde_json::from_str(text).unwrap())),
                // The last chunk.
                _ if line == "0\r\n" => return None,
                _ => assert_ne!(line, ""),
            }
        }
    }
}
