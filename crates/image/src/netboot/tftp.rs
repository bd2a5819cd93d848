//! Read-only TFTP for the plain files of one folder.

use std::fs::File;
use std::io;
use std::net::{SocketAddr, SocketAddrV4, UdpSocket};
use std::path::{Path, PathBuf};

use async_tftp::packet::Error as Refusal;
use async_tftp::server::{Handler, TftpServer, TftpServerBuilder};
use futures_util::io::{AllowStdIo, Sink};

pub(super) struct Folder(PathBuf);

/// `folder` has no link in its path. Returns the port too.
pub(super) async fn bind(folder: PathBuf, address: SocketAddrV4) -> io::Result<(TftpServer<Folder>, u16)> {
    let socket = UdpSocket::bind(address)?;
    let port = socket.local_addr()?.port();
    let builder = TftpServerBuilder::with_handler(Folder(folder)).max_send_retries(10).std_socket(socket);
    Ok((builder.map_err(io::Error::other)?.build().await.map_err(io::Error::other)?, port))
}

impl Folder {
    fn open(&self, name: &Path) -> Option<(File, u64)> {
        let real = self.0.join(name.strip_prefix("/").unwrap_or(name)).canonicalize().ok()?;
        let facts = real.metadata().ok().filter(|facts| facts.is_file() && real.starts_with(&self.0))?;
        Some((File::open(real).ok()?, facts.len()))
    }
}

impl Handler for Folder {
    type Reader = AllowStdIo<File>;
    type Writer = Sink;

    async fn read_req_open(
        &mut self,
        client: &SocketAddr,
        name: &Path,
    ) -> Result<(Self::Reader, Option<u64>), Refusal> {
        let opened = self.open(name);
        tracing::info!(
            "TFTP: {} asks for {name:?}{}",
            client.ip(),
            if opened.is_some() { "" } else { ": not found" }
        );
        opened.map(|(file, size)| (AllowStdIo::new(file), Some(size))).ok_or(Refusal::FileNotFound)
    }

    async fn write_req_open(&mut self, _: &SocketAddr, _: &Path, _: Option<u64>) -> Result<Sink, Refusal> {
        Err(Refusal::PermissionDenied)
    }
}
