//! What a process needs in order to host the daemon: a log, a runtime, a port and a way to stop.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use sideband_bus::capture::{self, Capture};
use sideband_bus::link::{Link, LinkSpec};
use sideband_endpoint::Endpoint;
use sideband_model::platform::{Platform, Sku};
use sideband_store::Store;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::Daemon;

pub const PASSWORD_VARIABLE: &str = "SIDEBAND_ADMIN_PASSWORD";

/// Runs `work` on one thread, with a log on standard error, until it fails or SIGINT or SIGTERM comes.
pub fn run_until_stopped(work: impl Future<Output = Result<std::convert::Infallible>>) -> Result<()> {
    let log = tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false);
    // That crate warns of each bad packet, so a stranger could fill the log.
    let levels = Targets::new().with_default(LevelFilter::INFO).with_target("async_snmp", LevelFilter::OFF);
    log.with_timer(Seconds(std::time::Instant::now())).finish().with(levels).init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(async {
        let (mut interrupt, mut terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        tokio::select! {
            failed = work => failed.map(drop),
            _ = interrupt.recv() => Ok(()),
            _ = terminate.recv() => Ok(()),
        }
    });
    // A write to the state folder may finish. A read of a stuck EEPROM must not hold the exit up.
    runtime.shutdown_timeout(std::time::Duration::from_secs(2));
    outcome
}

/// Replaces this process with `reboot`, or else with itself. The state folder is safe from a cut at any moment.
pub fn reset(reboot: Option<&Path>) -> Result<std::convert::Infallible> {
    tracing::info!("resetting, as Redfish asked");
    let mut command = Command::new(reboot.map_or_else(std::env::current_exe, |path| Ok(path.into()))?);
    if reboot.is_none() {
        // That flag is meant for one start.
        command.args(std::env::args_os().skip(1).filter(|argument| argument != "--restore-password"));
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", command.get_program().display()))
}

/// Since the start. The wall clock may be unset, and a service manager adds it anyway.
struct Seconds(std::time::Instant);

impl tracing_subscriber::fmt::time::FormatTime for Seconds {
    fn format_time(&self, out: &mut tracing_subscriber::fmt::format::Writer<'_>) -> std::fmt::Result {
        write!(out, "{:7.2}s", self.0.elapsed().as_secs_f64())
    }
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).await.map_err(|cause| {
        let other = SocketAddr::new(address.ip(), if address.port() == 8444 { 8445 } else { 8444 });
        match cause.kind() {
            ErrorKind::AddrInUse => anyhow!(
                "the port of {address} is already in use. Stop the program that has it, or choose another: --listen {other}"
            ),
            ErrorKind::PermissionDenied => {
                anyhow!("listening on {address} needs privilege. Run as root, or choose a port above 1023: --listen {other}")
            }
            _ => anyhow!("cannot listen on {address}: {cause}. Give an address of this machine with --listen"),
        }
    })
}

/// `None` if it is unset or empty.
pub fn password_from_environment() -> Result<Option<String>> {
    let password = std::env::var_os(PASSWORD_VARIABLE).filter(|password| !password.is_empty());
    password
        .map(|password| {
            password.into_string().ok().with_context(|| format!("{PASSWORD_VARIABLE} is not UTF-8"))
        })
        .transpose()
}

/// A blank or unknown ID gives the default SKU, as on a board.
pub fn choose_sku<'a>(platform: &'a Platform, chassis_id: Option<&str>) -> &'a Sku {
    let Some(id) = chassis_id.map(str::trim).filter(|id| !id.is_empty()) else {
        return &platform.default_sku;
    };
    platform.sku(id).unwrap_or_else(|| {
        let known: Vec<_> = platform.skus().filter_map(|sku| sku.chassis_id.as_deref()).collect();
        tracing::warn!("chassis ID {id:?} is not one of {known:?}, so the default SKU is used");
        &platform.default_sku
    })
}

/// The flags for answering a host's BMC over MCTP.
#[derive(clap::Args, Default)]
pub struct ServeMctp {
    /// Also answer MCTP, SPDM and PLDM there, as one device. PATH is a tty, or else a Unix socket that is created
    #[arg(long, value_name = "serial:PATH", value_parser = serial_path)]
    serve_mctp: Option<PathBuf>,
    /// The speed of that tty
    #[arg(long, value_name = "BAUD", default_value_t = 115_200, requires = "serve_mctp")]
    serve_mctp_baud: u32,
}

fn serial_path(link: &str) -> Result<PathBuf, &'static str> {
    match link.parse() {
        Ok(LinkSpec::Serial(path)) => Ok(path),
        _ => Err("it is served only on serial:PATH"),
    }
}

impl ServeMctp {
    pub fn add_to(&self, daemon: &mut Daemon, platform: &Platform, store: &Store) -> Result<()> {
        let open =
            |path| Endpoint::open((path, self.serve_mctp_baud), platform, store, daemon.inventory.clone());
        daemon.endpoint = self.serve_mctp.as_deref().map(open).transpose()?;
        Ok(())
    }
}

#[derive(clap::Args, Default)]
pub struct Capturing {
    /// Write every MCTP packet to this pcap file. When it is full it becomes FILE.1, and a new one starts
    #[arg(long, value_name = "FILE")]
    capture: Option<PathBuf>,
    /// When the capture is full
    #[arg(long, value_name = "MIB", requires = "capture", default_value_t = capture::DEFAULT_LIMIT >> 20, value_parser = clap::value_parser!(u64).range(1..=64))]
    capture_size: u64,
    #[arg(skip)]
    file: std::sync::OnceLock<Arc<Capture>>,
}

impl Capturing {
    /// The links of a later boot go on in the same file.
    pub fn tap(&self, links: Vec<Arc<dyn Link>>) -> Result<Vec<Arc<dyn Link>>> {
        if let (Some(path), None) = (&self.capture, self.file.get()) {
            let _ = self.file.set(Capture::create(path, self.capture_size << 20)?);
        }
        if let Some(file) = self.file.get() {
            links.iter().for_each(|link| link.capture_to(file));
        }
        Ok(links)
    }
}

/// `LINK` or `BUS=LINK`, as given to `--link`.
#[derive(Debug, Clone)]
pub struct LinkChoice {
    bus: Option<String>,
    pub link: LinkSpec,
}

impl FromStr for LinkChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=').filter(|(bus, _)| !bus.contains(':')) {
            Some((bus, link)) => Ok(Self { bus: Some(bus.into()), link: link.parse()? }),
            None => Ok(Self { bus: None, link: text.parse()? }),
        }
    }
}

/// For each of the SKU's buses, in order, the link that was chosen for it. A bare link is the first bus's.
pub fn chosen_links(sku: &Sku, choices: &[LinkChoice]) -> Result<Vec<Option<LinkSpec>>> {
    let names: Vec<&str> = sku.buses.iter().map(|bus| bus.name.as_str()).collect();
    let mut links = vec![None; names.len()];
    for LinkChoice { bus, link } in choices {
        let Some((name, chosen)) =
            names.iter().zip(&mut links).find(|(name, _)| bus.as_ref().is_none_or(|bus| bus == *name))
        else {
            bail!("--link {link}: the board has no such bus. Its buses are: {}", names.join(", "));
        };
        if chosen.replace(link.clone()).is_some() {
            bail!("--link is given twice for bus {name}. Name each bus: --link BUS=LINK");
        }
    }
    Ok(links)
}
