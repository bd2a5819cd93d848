//! Links as users name them.

use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use sideband_model::platform::Bus;
use sideband_wire::mctp::Binding;
use tokio::net::UnixStream;

use super::{ByteStream, Kernel, Link, StreamLink, Tty};

/// `IFNAMSIZ`, less its terminator.
const MAX_INTERFACE_NAME: usize = 15;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LinkSpec {
    /// An AF_MCTP network interface.
    Kernel(String),
    /// A tty, or a Unix socket.
    Serial(PathBuf),
    /// The Unix socket of a simulated shared bus.
    Smbus(PathBuf),
}

impl LinkSpec {
    /// Opens nothing yet: a link connects, and connects again, while it runs.
    pub fn link(&self, bus: &Bus, kernel: &Kernel) -> Arc<dyn Link> {
        let (binding, path) = match self {
            Self::Kernel(interface) => return kernel.link(interface, bus),
            Self::Serial(path) => (Binding::Serial, path.clone()),
            Self::Smbus(path) => (Binding::Smbus, path.clone()),
        };
        let baud = bus.bits_per_second;
        let connector = Box::new(move || Box::pin(connect(path.clone(), binding, baud)) as _);
        Arc::new(StreamLink::new(bus, binding, connector))
    }
}

pub fn is_socket(path: &Path) -> io::Result<bool> {
    Ok(path.metadata()?.file_type().is_socket())
}

async fn connect(path: PathBuf, binding: Binding, baud: u32) -> io::Result<Box<dyn ByteStream>> {
    let opened = async {
        let stream: Box<dyn ByteStream> = if binding == Binding::Smbus || is_socket(&path)? {
            Box::new(UnixStream::connect(&path).await?)
        } else {
            Box::new(Tty::open(&path, baud)?)
        };
        io::Result::Ok(stream)
    };
    opened
        .await
        .map_err(|cause| io::Error::new(cause.kind(), format!("cannot open {}: {cause}", path.display())))
}

impl FromStr for LinkSpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').filter(|(_, place)| !place.is_empty()) {
            Some(("kernel", name)) if name.len() > MAX_INTERFACE_NAME || name.contains('/') => {
                Err(format!("{name:?} cannot be a network interface's name"))
            }
            Some(("kernel", name)) => Ok(Self::Kernel(name.into())),
            Some(("serial", path)) => Ok(Self::Serial(path.into())),
            Some(("smbus", path)) => Ok(Self::Smbus(path.into())),
            _ => Err("a link is kernel:INTERFACE, serial:PATH or smbus:PATH".into()),
        }
    }
}

impl fmt::Display for LinkSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kernel(interface) => write!(f, "kernel:{interface}"),
            Self::Serial(path) => write!(f, "serial:{}", path.display()),
            Self::Smbus(path) => write!(f, "smbus:{}", path.display()),
        }
    }
}
