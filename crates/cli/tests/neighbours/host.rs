//! A host's Redfish service in the test's own process, so that its clock can be paused.

use std::sync::Arc;

use serde_json::{Value, json};
use sideband_client::http::Url;
use sideband_client::{ClientError, Redfish, Trust};
use sideband_model::WallClock;
use sideband_model::board::BoardCommands;
use sideband_model::inventory::Inventory;
use sideband_model::platform::{Platform, UpdateSettings};
use sideband_model::trust::{RootRefusal, TrustedRoot, TrustedRoots};
use sideband_redfish::{CERTIFICATE_FILE, Parts, Server};
use sideband_service::Service;
use sideband_store::Store;
use tempfile::TempDir;
use tokio::net::TcpListener;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};

use crate::stand_in;

const PASSWORD: &str = "only-on-loopback";

pub(crate) struct Host {
    pub(crate) client: Redfish,
    pub(crate) service: Service,
    state: TempDir,
}

struct NoRoots;

impl TrustedRoots for NoRoots {
    fn list(&self) -> Vec<TrustedRoot> {
        Vec::new()
    }

    fn add(&self, _: &str) -> Result<TrustedRoot, RootRefusal> {
        Err(RootRefusal::Full)
    }

    fn remove(&self, _: &str) -> Result<(), RootRefusal> {
        Err(RootRefusal::NotAdded)
    }
}

impl Host {
    pub(crate) async fn start() -> Self {
        let state = TempDir::new().unwrap();
        let store = Store::open(&state).unwrap();
        let service = Service::open(store.clone()).unwrap();
        service.accounts().create_admin(PASSWORD).await.unwrap();
        let update = UpdateSettings { staging: state.path().join("staging"), ..Default::default() };
        let parts = Parts {
            store,
            service: service.clone(),
            sku: Default::default(),
            roots: Arc::new(NoRoots),
            platform: Platform { system: "System".into(), update, ..Default::default() }.into(),
            inventory: Inventory::new(&[], WallClock::unset()),
            commands: Default::default(),
            updates: Default::default(),
            diagnostics: Default::default(),
            board: BoardCommands::new().0,
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(Server::new(parts, address).unwrap().serve(listener));
        let url = Url::parse(&format!("https://{address}")).unwrap();
        Self { client: Redfish::new(url, Trust::Anyone, "admin", PASSWORD), service, state }
    }

    pub(crate) async fn status(&self, method: &str, uri: &str, body: &Value) -> u16 {
        let answer = match method {
            "POST" => self.client.post(uri, body).await,
            _ => self.client.patch(uri, body).await,
        };
        match answer {
            Ok(answer) => answer.status.as_u16(),
            Err(ClientError::Refused { status, .. }) => status.as_u16(),
            Err(error) => panic!("{error}"),
        }
    }

    /// Starts an AMC that borrows this host's certificate, and gives the body that adds it as a source.
    pub(crate) async fn amc(&self, say: impl Fn(&str, &str) -> String + Send + Sync + 'static) -> Value {
        let pem = std::fs::read_to_string(self.state.path().join(CERTIFICATE_FILE)).unwrap();
        let chain = vec![CertificateDer::from_pem_slice(pem.as_bytes()).unwrap()];
        let key = PrivateKeyDer::from_pem_file(self.state.path().join("tls/key.pem")).unwrap();
        #[expect(deprecated, reason = "it picks ring, as the host does")]
        let config = ServerConfig::builder().with_no_client_auth().with_single_cert(chain, key).unwrap();
        let url =
            format!("https://{}", stand_in::start(Some(Arc::new(config).into()), say).await.authority());
        json!({"HostName": url, "UserName": "admin", "Password": "any", "Oem": {"Sideband": {"CertificateString": pem}}})
    }
}
