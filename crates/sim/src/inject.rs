//! Acting on running hardware, through a socket in its state folder. Each side sends one JSON document.

use std::convert::Infallible;
use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};

use crate::{Fault, Hardware, SimError};

pub const SOCKET: &str = "inject.sock";
const MAX_MESSAGE: u64 = 64 * 1024;
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "kebab-case")]
pub enum Injection {
    AcOff,
    AcOn,
    PowerOff,
    PowerOn,
    Fault { target: String, name: Fault },
    Clear { target: String, name: Option<Fault> },
}

/// Also a lock on the state folder, so that two simulators cannot share one.
pub struct InjectSocket {
    listener: UnixListener,
    path: PathBuf,
    _folder: File,
}

/// A socket's path may have only 107 bytes, which a state folder's easily exceeds.
fn short_path(folder: &File) -> PathBuf {
    format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into()
}

impl InjectSocket {
    pub fn open(state: &Path) -> Result<Self, SimError> {
        let failed = |cause| SimError::Socket { path: state.join(SOCKET), cause };
        let folder = File::open(state).map_err(failed)?;
        folder.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => SimError::StateInUse(state.into()),
            TryLockError::Error(cause) => failed(cause),
        })?;
        let path = state.join(SOCKET);
        // One may be left from a run that was killed. If it cannot be removed, binding says so.
        let _ = fs::remove_file(&path);
        let listener = UnixListener::bind(short_path(&folder)).map_err(failed)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).map_err(failed)?;
        Ok(Self { listener, path, _folder: folder })
    }

    /// `before_power_cut` runs first at `ac-off`, so that nothing can be saved after it.
    pub async fn serve(&self, hardware: &Hardware, before_power_cut: impl Fn()) -> Infallible {
        loop {
            let act = |injection| match injection {
                Injection::AcOff => {
                    before_power_cut();
                    hardware.set_ac_power(false)
                }
                Injection::AcOn => hardware.set_ac_power(true),
                Injection::PowerOff => hardware.set_device_power(false),
                Injection::PowerOn => hardware.set_device_power(true),
                Injection::Fault { target, name } => hardware.inject(&target, name),
                Injection::Clear { target, name } => hardware.clear(&target, name),
            };
            match self.listener.accept().await {
                // A client that fails or stalls has only itself to tell.
                Ok((client, _)) => drop(tokio::time::timeout(PATIENCE, answer(client, act)).await),
                Err(_) => tokio::time::sleep(PATIENCE).await,
            }
        }
    }
}

async fn answer(
    mut client: UnixStream,
    act: impl FnOnce(Injection) -> Result<(), SimError>,
) -> io::Result<()> {
    let mut request = Vec::new();
    (&mut client).take(MAX_MESSAGE).read_to_end(&mut request).await?;
    let injection = serde_json::from_slice(&request).map_err(|error| error.to_string());
    let outcome = injection.and_then(|injection| act(injection).map_err(|error| error.to_string()));
    client.write_all(&serde_json::to_vec(&outcome)?).await
}

impl Drop for InjectSocket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// The inner error is the simulator's refusal.
pub fn send(state: &Path, injection: &Injection) -> io::Result<Result<(), String>> {
    let mut socket = std::os::unix::net::UnixStream::connect(short_path(&File::open(state)?))?;
    socket.set_read_timeout(Some(2 * PATIENCE))?;
    socket.write_all(&serde_json::to_vec(injection)?)?;
    socket.shutdown(std::net::Shutdown::Write)?;
    Ok(serde_json::from_reader(socket.take(MAX_MESSAGE))?)
}
