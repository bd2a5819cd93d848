//! Accepting connections, up to a limit.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::{AbortHandle, JoinSet};

use crate::StartError;
use crate::connection::{self, Client};
use crate::resources::{Parts, Site};
use crate::router::Work;

const MAX_CONNECTIONS: usize = 128;
/// After an error such as too many open files, which trying again at once would only repeat.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    site: Arc<Site>,
    background: mpsc::UnboundedReceiver<Work<()>>,
}

impl Server {
    /// Makes or loads the certificate, so that it covers `listen`.
    pub fn new(parts: Parts, listen: SocketAddr) -> Result<Self, StartError> {
        let (sender, background) = mpsc::unbounded_channel();
        Ok(Self { site: Site::open(parts, listen, sender)?, background })
    }

    /// The manager's, in its text form.
    pub fn uuid(&self) -> &str {
        &self.site.uuid
    }

    /// Serves until it is dropped, which closes the listener and every connection.
    pub async fn serve(mut self, listener: TcpListener) -> Infallible {
        let mut tasks = JoinSet::new();
        let mut open: Vec<(Arc<Client>, AbortHandle)> = Vec::new();
        loop {
            let accepted = tokio::select! {
                accepted = listener.accept() => accepted,
                Some(work) = self.background.recv() => {
                    tasks.spawn(work);
                    continue;
                }
                Some(_) = tasks.join_next() => continue,
            };
            let (stream, peer) = match accepted {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::debug!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            open.retain(|(_, task)| !task.is_finished());
            if open.len() >= MAX_CONNECTIONS {
                // Strangers cannot lock anyone out: the one that came first makes room.
                let Some(stranger) = open.iter().position(|(client, _)| !client.is_known()) else { continue };
                open.remove(stranger).1.abort();
            }
            // Without this, a reply of several TLS records waits for the client's delayed acknowledgement.
            let _ = stream.set_nodelay(true);
            let client = Arc::new(Client::new(peer.ip().to_canonical()));
            let task = tasks.spawn(connection::serve(
                self.site.tls.acceptor().accept(stream),
                self.site.clone(),
                client.clone(),
            ));
            open.push((client, task));
        }
    }
}
