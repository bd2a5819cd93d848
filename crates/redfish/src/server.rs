//! Accepting connections, up to a limit.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sideband_model::inventory::Inventory;
use sideband_model::platform::Platform;
use sideband_service::Service;
use sideband_store::Store;
use tokio::net::TcpListener;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

use crate::connection::{self, Client};
use crate::resources::Site;
use crate::{StartError, tls};

const MAX_CONNECTIONS: usize = 128;
/// After an error such as too many open files, which trying again at once would only repeat.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Server {
    site: Arc<Site>,
    tls: TlsAcceptor,
}

impl Server {
    /// Makes or loads the certificate, so that it covers `listen`.
    pub fn new(
        store: Store,
        service: Service,
        platform: impl Into<Arc<Platform>>,
        inventory: Inventory,
        listen: SocketAddr,
    ) -> Result<Self, StartError> {
        let tls = tls::config(&store, listen.ip())?.into();
        Ok(Self { site: Arc::new(Site::open(&store, service, platform.into(), inventory)?), tls })
    }

    /// Serves until it is dropped, which closes the listener and every connection.
    pub async fn serve(self, listener: TcpListener) -> Infallible {
        let mut tasks = JoinSet::new();
        let mut open: Vec<(Arc<Client>, AbortHandle)> = Vec::new();
        loop {
            let (stream, peer) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::debug!("cannot accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            while tasks.try_join_next().is_some() {}
            open.retain(|(_, task)| !task.is_finished());
            if open.len() >= MAX_CONNECTIONS {
                // Strangers cannot lock anyone out: the one that came first makes room.
                let Some(stranger) = open.iter().position(|(client, _)| !client.is_known()) else { continue };
                open.remove(stranger).1.abort();
            }
            // Without this, a reply of several TLS records waits for the client's delayed acknowledgement.
            let _ = stream.set_nodelay(true);
            let client = Arc::new(Client::new(peer.ip().to_canonical()));
            let task =
                tasks.spawn(connection::serve(self.tls.accept(stream), self.site.clone(), client.clone()));
            open.push((client, task));
        }
    }
}
