//! `sideband sim`: the devices alone, for another program to manage.

use std::convert::Infallible;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use sideband_bmc::process::{self, LinkChoice};
use sideband_bus::link::{LinkSpec, Tty, is_socket};
use sideband_model::platform::Bus;
use sideband_sim::Hardware;
use sideband_wire::mctp::Binding;
use tokio::net::{UnixListener, UnixStream};

use super::simulation::{self, Simulation, Started};
use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    simulation: simulation::Args,
    /// Where to serve a bus: smbus:PATH, or serial:PATH behind a bridge. PATH is a Unix socket, which is
    /// created, or for serial an existing tty. Without BUS, it is the board's first
    #[arg(long, value_name = "[BUS=]LINK", required = true)]
    link: Vec<LinkChoice>,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let Some(simulation) = Simulation::load(&args.simulation)? else { return Ok(Outcome::FailedCheck) };
    process::run_until_stopped(simulate(&args, &simulation))?;
    Ok(Outcome::Good)
}

async fn simulate(args: &Args, simulation: &Simulation) -> Result<Infallible> {
    let sku = process::choose_sku(&simulation.platform, simulation.chassis_id.as_deref());
    let links: Vec<_> = sku.buses.iter().zip(process::chosen_links(sku, &args.link)?).collect();
    let serial = links.iter().filter(|(_, link)| matches!(link, Some(LinkSpec::Serial(_))));
    let on_serial: Vec<_> = serial.map(|(bus, _)| bus.name.clone()).collect();
    let Started { hardware, socket, .. } = simulation.start(sku, &on_serial)?;

    let (mut served, mut text) = (Vec::new(), String::new());
    for (bus, link) in links {
        let Some(link) = link else {
            text += &format!("Bus {0} is not served. To serve it, add --link {0}=LINK\n", bus.name);
            continue;
        };
        served.push(serve(&hardware, bus, Port::open(&link, bus, &hardware).await?));
        let slots =
            sku.slots.iter().filter(|slot| slot.attachment.bus == bus.name).map(|slot| slot.name.as_str());
        text += &format!("Bus {} is on {link}, with {}\n", bus.name, slots.collect::<Vec<_>>().join(", "));
    }
    let root = simulation.state.join("sim/ca.pem");
    output::print(&format!("{text}Their root certificate is {}\nPress Ctrl-C to stop.\n", root.display()))?;
    tokio::select! {
        Err(failed) = try_join_all(served) => Err(failed),
        never = socket.serve(&hardware, || ()) => Ok(never),
        never = hardware.play() => Ok(never),
    }
}

pub(super) enum Port {
    Tty(Tty),
    /// The file is removed when this is dropped.
    Socket(UnixListener, PathBuf),
}

impl Port {
    pub(super) async fn open(link: &LinkSpec, bus: &Bus, hardware: &Hardware) -> Result<Self> {
        let path = match link {
            LinkSpec::Kernel(_) => {
                bail!("{link} is a BMC's end of a link. Serve the devices on serial:PATH or smbus:PATH")
            }
            LinkSpec::Serial(path) if is_socket(path).is_ok_and(|is_socket| !is_socket) => {
                let tty = Tty::open(path, bus.bits_per_second);
                return Ok(Self::Tty(tty.with_context(|| {
                    format!("{} is no socket, and cannot be used as a tty", path.display())
                })?));
            }
            LinkSpec::Serial(path) => path,
            LinkSpec::Smbus(path) => {
                let shared = hardware.binding(&bus.name) == Some(Binding::Smbus);
                ensure!(shared, "bus {} is a point-to-point link here: serve it on serial:PATH", bus.name);
                path
            }
        };
        remove_if_stale(path).await?;
        let listener =
            UnixListener::bind(path).with_context(|| format!("cannot make the socket {}", path.display()))?;
        Ok(Self::Socket(listener, path.clone()))
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        if let Self::Socket(_, path) = self {
            let _ = std::fs::remove_file(path);
        }
    }
}

/// A socket that nobody listens on is left from a simulator that was killed.
async fn remove_if_stale(path: &Path) -> Result<()> {
    let is_stale = is_socket(path).unwrap_or(false)
        && UnixStream::connect(path).await.is_err_and(|error| error.kind() == ErrorKind::ConnectionRefused);
    if is_stale {
        std::fs::remove_file(path)?;
    }
    Ok(())
}

/// A bus has one owner, so a second program waits until the first has left.
pub(super) async fn serve(hardware: &Hardware, bus: &Bus, mut port: Port) -> Result<Infallible> {
    loop {
        hardware.ac_power().wait_for(|on| *on).await?;
        let served = match &mut port {
            Port::Tty(tty) => hardware.serve(&bus.name, tty).await,
            Port::Socket(listener, _) => hardware.serve(&bus.name, listener.accept().await?.0).await,
        };
        if let Err(error) = served {
            tracing::debug!("{}: {error}", bus.name);
        }
        // A tty whose other side is closed fails at once, again and again.
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
