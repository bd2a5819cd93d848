//! `sideband run` on a free loopback port, and a client that uses what it printed.

use std::io::{self, BufRead, BufReader, Lines, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

/// Only so that a broken build ends. How soon things happen is tested on a paused clock.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Run {
    pub(crate) password: String,
    folder: PathBuf,
    address: SocketAddr,
    process: Process,
    _output: Lines<BufReader<ChildStdout>>,
}

pub(crate) struct Process(pub(crate) Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) fn sideband(folder: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
    command.current_dir(folder).args(args).env_remove("SIDEBAND_ADMIN_PASSWORD").env_remove("SIDEBAND_CPP");
    command
}

#[track_caller]
pub(crate) fn until(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(250));
    }
}

impl Run {
    pub(crate) fn start(folder: &Path, args: &[&str]) -> Self {
        let mut command = sideband(folder, &["run", "--listen", "127.0.0.1:0"]);
        let mut process =
            Process(command.args(args).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap());
        let mut output = BufReader::new(process.0.stdout.take().unwrap()).lines();
        let mut after =
            |start: &str| output.find_map(|line| Some(line.unwrap().strip_prefix(start)?.to_owned()));
        let address = after("Redfish  https://").unwrap().trim_end_matches("/redfish/v1").parse().unwrap();
        let password = after("Account  admin, password ").unwrap();
        Self { password, folder: folder.into(), address, process, _output: output }
    }

    pub(crate) fn inject(&self, action: &[&str]) {
        assert!(sideband(&self.folder, &["inject"]).args(action).output().unwrap().status.success());
    }

    /// As Ctrl-C does.
    pub(crate) fn interrupt(mut self) -> ExitStatus {
        kill_process(Pid::from_child(&self.process.0), Signal::INT).unwrap();
        self.process.0.wait().unwrap()
    }

    /// The status and the body.
    pub(crate) fn request(&self, path: &str, password: Option<&str>) -> io::Result<(u16, String)> {
        let mut roots = RootCertStore::empty();
        roots
            .add(CertificateDer::from_pem_file(self.folder.join(".sideband/ubb8/tls/cert.pem")).unwrap())
            .unwrap();
        #[expect(deprecated, reason = "it picks ring, as the server does")]
        let tls = Arc::new(ClientConfig::builder().with_root_certificates(roots).with_no_client_auth());
        let tls = ClientConnection::new(tls, self.address.ip().into()).unwrap();
        let mut stream = StreamOwned::new(tls, TcpStream::connect(self.address)?);
        let login = password.map(|password| BASE64_STANDARD.encode(format!("admin:{password}")));
        let login = login.map(|login| format!("Authorization: Basic {login}\r\n")).unwrap_or_default();
        stream.write_all(
            format!("GET {path} HTTP/1.1\r\nHost: bmc\r\nConnection: close\r\n{login}\r\n").as_bytes(),
        )?;
        let mut reply = String::new();
        stream.read_to_string(&mut reply)?;
        let (head, body) = reply.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.into()))
    }

    pub(crate) fn get(&self, path: &str) -> Value {
        let (status, body) = self.request(&format!("/redfish/v1/{path}"), Some(&self.password)).unwrap();
        assert_eq!(status, 200, "{path}: {body}");
        serde_json::from_str(&body).unwrap()
    }
}
