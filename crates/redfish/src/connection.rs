//! One connection, and how long it may keep us waiting.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::Instant;
use tokio_rustls::Accept;

use crate::request;
use crate::resources::Site;

const MAX_HEADER_BYTES: usize = 16 * 1024;
/// From connecting to the first request, and from one request to the next. That bounds a slow handshake,
/// header, body and reader, and an idle connection, all at once.
const STRANGER_PATIENCE: Duration = Duration::from_secs(15);
/// Above a minute, so that a client that polls every minute keeps its connection.
const KNOWN_PATIENCE: Duration = Duration::from_secs(75);

pub(crate) struct Client {
    pub(crate) address: IpAddr,
    known: AtomicBool,
    last_progress: Mutex<Instant>,
}

impl Client {
    pub(crate) fn new(address: IpAddr) -> Self {
        Self { address, known: AtomicBool::new(false), last_progress: Mutex::new(Instant::now()) }
    }

    /// Whether it has shown good credentials on this connection.
    pub(crate) fn is_known(&self) -> bool {
        self.known.load(Ordering::Relaxed)
    }

    pub(crate) fn mark_known(&self) {
        self.known.store(true, Ordering::Relaxed);
    }

    /// A request, or a piece of a long upload or answer.
    pub(crate) fn note_progress(&self) {
        *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    fn deadline(&self) -> Instant {
        let patience = if self.is_known() { KNOWN_PATIENCE } else { STRANGER_PATIENCE };
        *self.last_progress.lock().unwrap_or_else(PoisonError::into_inner) + patience
    }

    async fn overdue(&self) {
        while Instant::now() < self.deadline() {
            tokio::time::sleep_until(self.deadline()).await;
        }
    }
}

pub(crate) async fn serve(handshake: Accept<TcpStream>, site: Arc<Site>, client: Arc<Client>) {
    let (site, client) = (&site, &client);
    let answer = service_fn(|request| async move {
        client.note_progress();
        Ok::<_, Infallible>(request::answer(site, client, request).await)
    });
    let conversation = async {
        let stream = TokioIo::new(site.handshakes.pace(handshake).await?);
        let mut http = http1::Builder::new();
        http.max_buf_size(MAX_HEADER_BYTES).max_header_size(MAX_HEADER_BYTES).title_case_headers(true);
        http.serve_connection(stream, answer).await.map_err(std::io::Error::other)
    };
    tokio::select! {
        ended = conversation => if let Err(error) = ended {
            tracing::debug!("connection from {}: {error}", client.address);
        },
        () = client.overdue() => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn each_request_buys_time_and_credentials_buy_more() {
        let (client, start) = (Client::new([127, 0, 0, 1].into()), Instant::now());
        client.overdue().await;
        assert_eq!(start.elapsed(), STRANGER_PATIENCE);
        client.note_progress();
        tokio::join!(client.overdue(), async { client.mark_known() });
        assert_eq!(start.elapsed(), STRANGER_PATIENCE + KNOWN_PATIENCE);
    }
}
