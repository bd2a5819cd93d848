//! A server over an inventory that the test fills, and a plain client.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::Value;
use sideband_model::WallClock;
use sideband_model::board::BoardCommands;
use sideband_model::command::{Command, Commands};
use sideband_model::diagnostics::{Diagnostics, Errand};
use sideband_model::inventory::{
    Asset, EntityKind, Inventory, ModuleState, Quantity, Sensor, SensorInfo, Thresholds,
};
use sideband_model::platform::{Attachment, FruSource, Platform, Sku, Slot, SlotKind, UpdateSettings};
use sideband_model::trust::{RootRefusal, TrustedRoot, TrustedRoots};
use sideband_model::update::Updates;
use sideband_redfish::{CERTIFICATE_FILE, Parts, Server};
use sideband_service::Service;
use sideband_store::Store;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, RootCertStore};

/// Only a failing test waits this long.
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);
pub(crate) const PASSWORD: &str = "open:sesame";
pub(crate) const BASIC: &str = "Authorization: Basic YWRtaW46b3BlbjpzZXNhbWU=\r\n";
pub(crate) const STALE_AFTER: Duration = Duration::from_secs(600);
pub(crate) const MAX_PACKAGE_BYTES: usize = 1 << 20;

pub(crate) struct Rig {
    pub(crate) inventory: Inventory,
    pub(crate) address: SocketAddr,
    pub(crate) server: JoinHandle<std::convert::Infallible>,
    tls: TlsConnector,
    pub(crate) store: Store,
    pub(crate) uuid: String,
    pub(crate) service: Service,
    pub(crate) updates: Updates,
    /// What `OAM_0` is asked to do. Only the test answers.
    pub(crate) commands: mpsc::Receiver<Command>,
    pub(crate) errands: mpsc::Receiver<Errand>,
    state: tempfile::TempDir,
}

pub(crate) struct Connection(pub(crate) BufReader<TlsStream<TcpStream>>);

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HashMap<String, String>,
    pub(crate) text: String,
}

struct OneRoot;

impl TrustedRoots for OneRoot {
    fn list(&self) -> Vec<TrustedRoot> {
        vec![TrustedRoot { id: "0123".into(), der: vec![0x30, 0], built_in: true }]
    }

    fn add(&self, _: &str) -> Result<TrustedRoot, RootRefusal> {
        Err(RootRefusal::Full)
    }

    fn remove(&self, _: &str) -> Result<(), RootRefusal> {
        Err(RootRefusal::NotAdded)
    }
}

fn slot(number: u8) -> Slot {
    Slot {
        name: format!("OAM_{number}"),
        processor: format!("GPU_{number}"),
        label: format!("OAM {number}"),
        kind: SlotKind::Module,
        attachment: Attachment { bus: "smbus".into(), bridge: None, address: None, static_eid: None },
        fru: FruSource::Device,
    }
}

pub(crate) fn sensor(id: &str) -> Sensor {
    let sensor = Sensor::new(SensorInfo {
        id: id.into(),
        name: format!("\"{id}\"}}\n"),
        quantity: Quantity::Celsius,
        entity: None,
        entity_kind: Some(EntityKind::Accelerator),
        min: None,
        max: Some(125.0),
        thresholds: Thresholds { upper_warning: Some(85.0), ..Default::default() },
        stale_after: STALE_AFTER,
    });
    sensor.record(45.5, Instant::now());
    sensor
}

fn connector(root: CertificateDer) -> TlsConnector {
    let mut roots = RootCertStore::empty();
    roots.add(root).unwrap();
    #[expect(deprecated, reason = "it picks ring, as the server does")]
    Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth()).into()
}

impl Rig {
    /// `OAM_0` is ready with two sensors, and `OAM_1` is empty.
    pub(crate) async fn start() -> Self {
        Self::boot(tempfile::tempdir().unwrap()).await
    }

    /// As after a power cut.
    pub(crate) async fn restart(self) -> Self {
        self.store.cut_off();
        self.server.abort();
        Self::boot(self.state).await
    }

    pub(crate) fn trusting(self, root: CertificateDer) -> Self {
        Self { tls: connector(root), ..self }
    }

    async fn boot(state: tempfile::TempDir) -> Self {
        let slots = vec![slot(0), slot(1)];
        let inventory = Inventory::new(&slots, WallClock::starting_at(SystemTime::now()));
        inventory.update("OAM_0", |module| {
            module.state = ModuleState::Ready;
            module.asset = Some(Asset { serial_number: Some("0042".into()), ..Default::default() });
            module.sensors = Arc::new([sensor("Core"), sensor("Edge")]);
        });
        let platform = Platform {
            version: 1,
            board: "bench".into(),
            model: "BENCH2".into(),
            firmware_version: "1.0".into(),
            system: "UBB".into(),
            attestation: Default::default(),
            default_sku: Sku { slots, ..Default::default() },
            other_skus: Vec::new(),
            hardware: Default::default(),
            quirks: Vec::new(),
            update: UpdateSettings {
                staging: state.path().join("staging"),
                max_package_bytes: MAX_PACKAGE_BYTES as u64,
                ..Default::default()
            },
        };
        let store = Store::open(&state).unwrap();
        let service = Service::open(store.clone()).unwrap();
        service.accounts().create_admin(PASSWORD).await.unwrap();
        let socket = TcpSocket::new_v4().unwrap();
        // Left to itself, the kernel would take in megabytes for a client that does not read.
        socket.set_send_buffer_size(256 << 10).unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let listener = socket.listen(1024).unwrap();
        let address = listener.local_addr().unwrap();
        let audit_log = service.audit_log().clone();
        let ((commands, mut queues), (diagnostics, mut errands)) =
            (Commands::new(["OAM_0"]), Diagnostics::new(["OAM_0"]));
        let (updates, (board, mut orders)) = (Updates::default(), BoardCommands::new());
        tokio::spawn(async move {
            while let Some(order) = orders.recv().await {
                let _ = order.reply.send(Ok(()));
            }
        });
        let parts = Parts {
            store: store.clone(),
            service: service.clone(),
            sku: platform.default_sku.clone(),
            roots: Arc::new(OneRoot),
            platform: platform.into(),
            inventory: inventory.clone(),
            commands,
            updates: updates.clone(),
            diagnostics,
            board,
        };
        let server = Server::new(parts, address).unwrap();
        let uuid = server.uuid().to_owned();

        let tls = connector(CertificateDer::from_pem_file(store.path(CERTIFICATE_FILE)).unwrap());
        // The server logs its start first, so that a test's entries have known numbers.
        let (server, last) = (tokio::spawn(server.serve(listener)), audit_log.last_id());
        audit_log.after(last).await;
        let (commands, errands) = (queues.remove(0), errands.remove(0));
        Self { inventory, address, server, tls, store, uuid, service, updates, commands, errands, state }
    }

    pub(crate) async fn connect(&self) -> Connection {
        self.try_connect().await.unwrap()
    }

    pub(crate) async fn try_connect(&self) -> std::io::Result<Connection> {
        let stream = TcpStream::connect(self.address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Ok(Connection(BufReader::new(self.tls.connect(self.address.ip().into(), stream).await?)))
    }

    pub(crate) async fn send(&self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        self.connect().await.send(method, path, headers, body).await
    }

    /// As the administrator. The answer must be 200.
    pub(crate) async fn get(&self, path: &str) -> Value {
        let reply = self.send("GET", path, BASIC, "").await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.json()
    }

    /// As the administrator. The answer must be 200.
    pub(crate) async fn change(&self, method: &str, path: &str, body: Value) -> Value {
        let reply = self.send(method, path, BASIC, &body.to_string()).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        reply.json()
    }

    /// As the administrator. Gives the status alone for a success, and otherwise [`Reply::refusal`].
    pub(crate) async fn outcome(&self, method: &str, path: &str, body: &Value) -> String {
        let reply = self.send(method, path, BASIC, &body.to_string()).await;
        if reply.status < 300 { reply.status.to_string() } else { reply.refusal() }
    }

    /// Gives the new member's URI.
    pub(crate) async fn create(&self, collection: &str, body: Value) -> String {
        let reply = self.send("POST", collection, BASIC, &body.to_string()).await;
        assert_eq!(reply.status, 201, "{collection}: {}", reply.text);
        reply.headers["location"].clone()
    }

    pub(crate) async fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) {
        let start = std::time::Instant::now();
        while !holds(&self.get(path).await) {
            assert!(start.elapsed() < PATIENCE, "{}", self.get(path).await);
            // In real time, since the clock may be stopped.
            tokio::task::spawn_blocking(|| std::thread::sleep(Duration::from_millis(20))).await.unwrap();
        }
    }
}

impl Connection {
    pub(crate) async fn send(&mut self, method: &str, path: &str, headers: &str, body: &str) -> Reply {
        self.ask(method, path, headers, body).await;
        self.reply(method != "HEAD").await
    }

    /// Waits for no answer.
    pub(crate) async fn ask(&mut self, method: &str, path: &str, headers: &str, body: &str) {
        let length = body.len();
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: bmc\r\n{headers}Content-Length: {length}\r\n\r\n{body}"
        );
        self.write(&request).await;
    }

    pub(crate) async fn exchange(&mut self, request: &str) -> Reply {
        self.write(request).await;
        self.reply(!request.starts_with("HEAD")).await
    }

    pub(crate) async fn write(&mut self, text: &str) {
        self.0.write_all(text.as_bytes()).await.unwrap();
        self.0.flush().await.unwrap();
    }

    pub(crate) async fn reply(&mut self, with_body: bool) -> Reply {
        let mut head = String::new();
        while self.0.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let fields = head.lines().filter_map(|line| line.split_once(": "));
        let headers: HashMap<_, _> =
            fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
        let length = headers.get("content-length").filter(|_| with_body);
        let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
        self.0.read_exact(&mut body).await.unwrap();
        let status = head.split(' ').nth(1).unwrap().parse().unwrap();
        Reply { status, headers, text: String::from_utf8(body).unwrap() }
    }
}

impl Reply {
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    /// Such as `404 ResourceMissingAtURI`.
    pub(crate) fn refusal(&self) -> String {
        let id = &self.json()["error"]["@Message.ExtendedInfo"][0]["MessageId"];
        format!("{} {}", self.status, id.as_str().unwrap().rsplit('.').next().unwrap())
    }
}
