//! Telling the hardware watchdog and systemd that the daemon lives, and giving the clock a floor.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, Timespec, clock_gettime, clock_settime};

/// Watchdogs on these SoCs allow 30 s or more.
const FEEDING: Duration = Duration::from_secs(2);

/// Dropping it stops the watchdog. After a crash or a hang nothing does, and the BMC is reset.
struct Watchdog(File);

impl Drop for Watchdog {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            let _ = self.0.write_all(b"V");
        }
    }
}

/// Runs on the thread that runs everything else, so a stall of that starves both.
pub(crate) async fn run(watchdog: Option<&Path>) -> Infallible {
    let open = |path: &Path| {
        let opened = File::options().write(true).open(path);
        opened.inspect_err(|error| tracing::warn!("cannot open {}: {error}", path.display())).ok()
    };
    let mut watchdog = watchdog.and_then(open).map(Watchdog);
    if let Err(error) = notify("READY=1") {
        tracing::warn!("cannot tell systemd that the daemon is ready: {error}");
    }
    loop {
        // Neither failure can be helped, and each shows as a restart.
        let _ = watchdog.as_mut().map(|device| device.0.write_all(b"."));
        let _ = notify("WATCHDOG=1");
        tokio::time::sleep(FEEDING).await;
    }
}

fn notify(state: &str) -> io::Result<()> {
    let Some(name) = std::env::var_os("NOTIFY_SOCKET") else { return Ok(()) };
    let address = match name.as_bytes().strip_prefix(b"@") {
        Some(name) => SocketAddr::from_abstract_name(name),
        None => SocketAddr::from_pathname(&name),
    };
    let socket = UnixDatagram::unbound()?;
    socket.set_nonblocking(true)?;
    socket.send_to_addr(state.as_bytes(), &address?).map(drop)
}

/// Sets a clock that is behind `built` as if the BMC had booted then.
pub(crate) fn raise_clock_to(built: SystemTime) -> io::Result<()> {
    if SystemTime::now() >= built {
        return Ok(());
    }
    let time = built.duration_since(UNIX_EPOCH).unwrap_or_default() + uptime();
    Ok(clock_settime(ClockId::Realtime, Timespec::try_from(time).map_err(io::Error::other)?)?)
}

/// Whether the clock is still only counting on from [`raise_clock_to`].
pub(crate) fn is_counting_from(built: SystemTime) -> bool {
    let counted = built + uptime();
    let apart = SystemTime::now().duration_since(counted).unwrap_or_else(|behind| behind.duration());
    apart < Duration::from_secs(1)
}

fn uptime() -> Duration {
    clock_gettime(ClockId::Boottime).try_into().unwrap_or_default()
}
