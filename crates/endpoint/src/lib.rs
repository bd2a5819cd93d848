//! A baseboard's controller as one MCTP device, for the host's BMC (OCP's UBB-7).
//!
//! It answers from the inventory, so no request waits on a module, and it can change nothing. `layout` describes
//! the baseboard in PDRs, `device` answers messages, `identity` signs, and this file carries the frames.

mod device;
mod identity;
mod layout;

use std::convert::Infallible;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

use sideband_bus::link::{ByteStream, Tty, is_socket};
use sideband_model::inventory::Inventory;
use sideband_model::platform::Platform;
use sideband_store::{Store, StoreError};
use sideband_wire::mctp::{Binding, Deframer, Frame, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixListener;
use tokio::time::MissedTickBehavior;

use device::Device;
use identity::Identity;

/// How soon a change becomes an event. A reading that is asked for is always the latest.
const TICK: Duration = Duration::from_millis(100);
/// A tty whose other side is closed fails at once, again and again.
const REOPEN_DELAY: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot make the SPDM certificates: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error("cannot use {}: {why}. Correct it, or remove its folder to get a new identity", path.display())]
    Identity { path: PathBuf, why: &'static str },
    #[error("cannot serve MCTP on {}: {why}", path.display())]
    Port { path: PathBuf, why: io::Error },
    #[error("cannot measure the daemon's own program: {0}")]
    Measure(io::Error),
}

pub struct Endpoint {
    port: Port,
    device: Device,
}

enum Port {
    /// It is opened afresh after an error, as when a USB cable has been pulled.
    Tty { path: PathBuf, baud: u32 },
    /// The file is removed when this is dropped.
    Socket(UnixListener, PathBuf),
}

impl Endpoint {
    /// With the serial binding (DSP0253). `path` is a tty, or else becomes a Unix socket.
    pub fn open(
        (path, baud): (&Path, u32),
        platform: &Platform,
        store: &Store,
        inventory: Inventory,
    ) -> Result<Self, EndpointError> {
        let port = Port::open(path, baud).map_err(|why| EndpointError::Port { path: path.into(), why })?;
        Ok(Self { port, device: Device::new(Identity::open(store, platform)?, inventory) })
    }

    /// A link has one bus owner, so a second program waits until the first has left.
    pub async fn run(mut self) -> Infallible {
        loop {
            let served = async { self.device.serve(self.port.connect().await?).await };
            if let Err(error) = served.await {
                tracing::debug!("MCTP endpoint: {error}");
            }
            let is_tty = matches!(self.port, Port::Tty { .. });
            tokio::time::sleep(if is_tty { REOPEN_DELAY } else { TICK }).await;
        }
    }
}

impl Port {
    fn open(path: &Path, baud: u32) -> io::Result<Self> {
        match is_socket(path) {
            Ok(false) => return Tty::open(path, baud).map(|_| Self::Tty { path: path.into(), baud }),
            // A missing device is a mistake, and no place for a socket.
            Err(missing) if path.starts_with("/dev") => return Err(missing),
            Err(_) => {}
            // One that nobody listens on is left from a power cut.
            Ok(true) => {
                let connected = std::os::unix::net::UnixStream::connect(path);
                if connected.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused) {
                    std::fs::remove_file(path)?;
                }
            }
        }
        Ok(Self::Socket(UnixListener::bind(path)?, path.into()))
    }

    async fn connect(&self) -> io::Result<Box<dyn ByteStream>> {
        Ok(match self {
            Self::Tty { path, baud } => Box::new(Tty::open(path, *baud)?),
            Self::Socket(listener, _) => Box::new(listener.accept().await?.0),
        })
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if let Self::Socket(_, path) = self {
            let _ = std::fs::remove_file(path);
        }
    }
}

impl Device {
    /// Ends when the far end leaves.
    async fn serve(&mut self, mut stream: Box<dyn ByteStream>) -> io::Result<()> {
        let (mut deframer, mut buffer) = (Deframer::new(Binding::Serial), [0; 1024]);
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        self.announce();
        self.follow_inventory();
        loop {
            let messages: Vec<Message> = tokio::select! {
                length = stream.read(&mut buffer) => {
                    let Some(bytes @ [_, ..]) = buffer.get(..length?) else { return Ok(()) };
                    deframer.push(bytes);
                    deframer.by_ref().filter_map(|frame| self.receive(frame.ok()?.packet)).collect()
                }
                _ = ticks.tick() => self.tick(),
            };
            let packets = messages.iter().flat_map(|message| message.packets(0));
            let frames = packets.flat_map(|packet| Binding::Serial.frame(&Frame { to: 0, from: 0, packet }));
            stream.write_all(&Vec::from_iter(frames)).await?;
        }
    }
}
