//! A running `sideband run`, and a plain client.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

const PASSWORD: &str = "only-on-loopback";
const AUTHORIZATION: &str = "Basic YWRtaW46b25seS1vbi1sb29wYmFjaw==";
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Rig {
    process: Child,
    pub(crate) board: String,
    pub(crate) address: SocketAddr,
    pub(crate) state: TempDir,
}

pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) location: String,
    pub(crate) body: Value,
    pub(crate) bytes: Vec<u8>,
}

/// These properties of a resource, each given as a path such as `Status/State`.
pub(crate) fn pick<const N: usize>(resource: &Value, paths: [&str; N]) -> Value {
    paths
        .iter()
        .map(|path| resource.pointer(&format!("/{path}")).cloned().unwrap_or(json!("absent")))
        .collect()
}

pub(crate) fn sideband() -> Command {
    Command::new(env!("CARGO_BIN_EXE_sideband"))
}

impl Rig {
    /// `board` may have options after it. `scenario` is a scenario file's text.
    pub(crate) fn start(board: &str, scenario: &str) -> Self {
        let state = TempDir::new().unwrap();
        let file = state.path().join("scenario.toml");
        std::fs::write(&file, scenario).unwrap();
        let mut command = sideband();
        command.arg("run").args(board.split(' '));
        command.args(["--listen", "127.0.0.1:0", "--scenario"]).arg(file);
        command.arg("--state").arg(state.path()).env("SIDEBAND_ADMIN_PASSWORD", PASSWORD);
        let mut process = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let address = |line: String| line.split_once("https://")?.1.split_once('/')?.0.parse().ok();
        let address = lines.find_map(address).unwrap();
        std::thread::spawn(move || lines.for_each(drop));
        let rig = Self { process, board: board.into(), address, state };
        rig.until_all_are("Enabled");
        rig
    }

    pub(crate) fn until_all_are(&self, state: &str) {
        self.until("Chassis?$expand=.", |all| {
            all["Members"].as_array().unwrap().iter().all(|chassis| chassis["Status"]["State"] == state)
        });
    }

    pub(crate) fn inject(&self, action: &str) {
        let output =
            sideband().args(["inject", "--state"]).arg(self.state.path()).args(action.split(' ')).output();
        assert!(output.as_ref().unwrap().status.success(), "{output:?}");
    }

    /// `path` may leave out `/redfish/v1/`.
    fn try_send(&self, method: &str, path: &str, body: &Value) -> Option<Reply> {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        self.exchange(method, path, "application/json", body.as_bytes())
    }

    /// Sends a request's head.
    pub(crate) fn open(
        &self,
        method: &str,
        path: &str,
        media_type: &str,
        length: usize,
    ) -> Option<impl Read + Write + use<>> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(self.state.path().join("tls/cert.pem")).ok()?).ok()?;
        #[expect(deprecated, reason = "it picks ring, as the server does")]
        let config = Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
        let socket = TcpStream::connect(self.address).ok()?;
        socket.set_nodelay(true).and(socket.set_read_timeout(Some(PATIENCE))).ok()?;
        let mut stream =
            StreamOwned::new(ClientConnection::new(config, self.address.ip().into()).ok()?, socket);
        let path = path.trim_start_matches("/redfish/v1/");
        let head = format!(
            "{method} /redfish/v1/{path} HTTP/1.1\r\nHost: bmc\r\nAuthorization: {AUTHORIZATION}\r\n\
             Content-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).ok().map(|()| stream)
    }

    /// Reads no answer until it has sent all, as most clients do.
    pub(crate) fn exchange(&self, method: &str, path: &str, media_type: &str, body: &[u8]) -> Option<Reply> {
        let mut stream = self.open(method, path, media_type, body.len())?;
        stream.write_all(body).ok()?;
        let mut stream = BufReader::new(stream);
        let head: Vec<_> =
            stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "));
        let mut body = vec![0; header("Content-Length")?.parse().ok()?];
        stream.read_exact(&mut body).ok()?;
        Some(Reply {
            status: head.first()?.split(' ').nth(1)?.parse().ok()?,
            location: header("Location").unwrap_or_default().into(),
            body: serde_json::from_slice(&body).unwrap_or_default(),
            bytes: body,
        })
    }

    pub(crate) fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        self.try_send(method, path, &body).unwrap()
    }

    /// Follows a task to its end, so that a busy machine changes no result.
    pub(crate) fn finish(&self, method: &str, path: &str, body: Value) -> Reply {
        let mut reply = self.send(method, path, body);
        while reply.status == 202 {
            std::thread::sleep(Duration::from_millis(100));
            reply = self.send("GET", &reply.location, Value::Null);
        }
        reply
    }

    #[track_caller]
    pub(crate) fn get(&self, path: &str) -> Value {
        let Reply { status, body, .. } = self.send("GET", path, Value::Null);
        assert_eq!(status, 200, "{path}: {body}");
        body
    }

    #[track_caller]
    pub(crate) fn follow(&self, link: &Value) -> Value {
        self.get(link.get("@odata.id").unwrap_or(link).as_str().unwrap())
    }

    #[track_caller]
    pub(crate) fn until(&self, path: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            match self.try_send("GET", path, &Value::Null).map(|reply| (reply.status, reply.body)) {
                Some((200, body)) if holds(&body) => return body,
                last => assert!(start.elapsed() < PATIENCE, "{path} is still {last:?}"),
            }
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Reply {
    /// Such as `409 ResourceInStandby`.
    pub(crate) fn outcome(&self) -> String {
        let id = self.body["error"]["@Message.ExtendedInfo"][0]["MessageId"].as_str().unwrap_or_default();
        format!("{} {}", self.status, id.rsplit('.').next().unwrap()).trim().into()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
