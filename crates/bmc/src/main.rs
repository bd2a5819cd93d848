//! `sideband-bmc`, the daemon on real hardware.

mod openbmc;
mod unit;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::Parser;
use sideband_attest::{Reference, Roots};
use sideband_bmc::lan::Addresses;
use sideband_bmc::process::{self, LinkChoice};
use sideband_bmc::{Daemon, Drivers, Machine};
use sideband_bus::link::{Kernel, LinkSpec};
use sideband_host::eeprom::Eeproms;
use sideband_host::i2c::LinuxI2c;
use sideband_host::identity::Identity;
use sideband_host::linux::LinuxSystem;
use sideband_host::{Claim, Service, driver};
use sideband_model::files::{self, MAX_EVIDENCE_BYTES, MAX_PLATFORM_BYTES, MAX_ROOT_BYTES};
use sideband_model::platform::{Bus, Medium, Platform, Sku};
use sideband_store::Store;

const SERIAL_BAUD: u32 = 115_200;

/// Runs a board's sensors, fans and power, attests and monitors its accelerators, and serves them over Redfish.
///
/// At the first start, the account `admin` gets the password in SIDEBAND_ADMIN_PASSWORD, or else the one
/// provisioned in the board's EEPROM, or else a random one that is printed once.
#[derive(Parser)]
#[command(name = "sideband-bmc", version)]
struct Args {
    /// The board's platform.json, from `sideband board gen`
    #[arg(long, value_name = "FILE")]
    platform: PathBuf,
    /// Where to serve HTTPS [default: 0.0.0.0:443, or 127.0.0.1:8443 for a guest]
    #[arg(long, value_name = "ADDR")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    openbmc: openbmc::Options,
    /// The folder for accounts, certificates, evidence and power caps
    #[arg(long, value_name = "DIR", default_value = "/var/lib/sideband")]
    state: PathBuf,
    /// What Redfish's Manager.Reset runs, such as /sbin/reboot. Without it, only the daemon starts afresh
    #[arg(long, value_name = "PROGRAM")]
    reboot: Option<PathBuf>,
    /// The folder for uploads and dumps, in place of the board's
    #[arg(long, value_name = "DIR")]
    staging: Option<PathBuf>,
    /// Reach a bus through kernel:INTERFACE, serial:PATH or smbus:PATH, in place of what the board says
    #[arg(long, value_name = "BUS=LINK")]
    link: Vec<LinkChoice>,
    #[command(flatten)]
    capturing: process::Capturing,
    /// Trust these root certificates, beside the board's own
    #[arg(long, value_name = "PEM")]
    trust: Vec<PathBuf>,
    /// Reference values, for the models and versions that the board has none for
    #[arg(long, value_name = "FILE")]
    reference: Vec<PathBuf>,
    /// The SKU to be, in place of the one that the board's EEPROM names
    #[arg(long, value_name = "ID")]
    chassis_id: Option<String>,
    /// Give this UART to the kernel, at 115200 baud. The first becomes mctpserial0, the next mctpserial1
    #[arg(long, value_name = "TTY")]
    mctp_serial: Vec<PathBuf>,
    #[command(flatten)]
    serve_mctp: process::ServeMctp,
    /// Give `admin` its first password again, and keep all other state
    #[arg(long)]
    restore_password: bool,
    /// Leave these to another program: hook, sensors, inventory, fans, power, leds, bios, power-ic, bmc-update,
    /// network, clock, watchdog
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    without: Vec<Service>,
    /// What applies the network settings that Redfish sets. Without it, they are only shown
    #[arg(long, value_name = "PROGRAM")]
    network: Option<String>,
    /// The watchdog to feed, such as /dev/watchdog
    #[arg(long, value_name = "DEVICE")]
    watchdog: Option<PathBuf>,
    /// Raise a clock that is behind the date of the --platform file, which an image gives its build date
    #[arg(long)]
    raise_clock: bool,
    /// A folder that a reboot empties, for SystemId
    #[arg(long, value_name = "DIR", default_value = "/run/sideband")]
    run_dir: PathBuf,
}

/// What the files that the arguments name hold.
struct Inputs {
    platform: Platform,
    extra_roots: Vec<String>,
    extra_references: Vec<Reference>,
}

fn main() -> ExitCode {
    let args = Args::parse();
    let (status, error) = match read_inputs(&args) {
        Ok(Ok(inputs)) => match process::run_until_stopped(serve(args, inputs)) {
            Ok(()) => return ExitCode::SUCCESS,
            Err(cannot_run) => (2, cannot_run),
        },
        Ok(Err(wrong_input)) => (1, wrong_input),
        Err(unreadable) => (2, unreadable),
    };
    eprintln!("error: {error:#}");
    ExitCode::from(status)
}

/// The inner error is about what a file holds.
fn read_inputs(args: &Args) -> Result<Result<Inputs>> {
    let platform = files::read_text(&args.platform, MAX_PLATFORM_BYTES)?;
    let read_all = |paths: &[PathBuf], limit| {
        paths.iter().map(|path| files::read_text(path, limit)).collect::<Result<Vec<_>, _>>()
    };
    let roots = read_all(&args.trust, MAX_ROOT_BYTES)?;
    let references = read_all(&args.reference, MAX_EVIDENCE_BYTES)?;
    let check = || {
        for (pem, path) in roots.iter().zip(&args.trust) {
            Roots::default().add_pem(pem).with_context(|| path.display().to_string())?;
        }
        let references = references
            .iter()
            .zip(&args.reference)
            .map(|(text, path)| Reference::from_json(text).with_context(|| path.display().to_string()));
        let platform = Platform::from_json(&platform).with_context(|| args.platform.display().to_string())?;
        Ok(Inputs { platform, extra_roots: roots, extra_references: references.collect::<Result<_>>()? })
    };
    Ok(check())
}

async fn serve(
    mut args: Args,
    Inputs { mut platform, extra_roots, extra_references }: Inputs,
) -> Result<Infallible> {
    if let Some(folder) = &args.staging {
        platform.update.staging = std::path::absolute(folder)?;
    }
    args.openbmc.apply(&mut platform)?;
    if platform.hardware.openbmc_guest {
        args.without = Service::all();
    }
    let mut identity = unit::identity(&platform);
    identity.chassis_id = args.chassis_id.as_deref().map(|id| id.trim().into()).or(identity.chassis_id);
    let sku = process::choose_sku(&platform, identity.chassis_id.as_deref());
    // First, so that whatever fails below leaves the fans at a safe duty.
    let machine = machine(&args, sku, identity.clone())?;
    let attach = |tty: &PathBuf| {
        Kernel::attach_serial(tty, SERIAL_BAUD).with_context(|| format!("--mctp-serial {}", tty.display()))
    };
    let _attached = args.mctp_serial.iter().map(attach).collect::<Result<Vec<_>>>()?;
    let kernel = Kernel::default();
    let links = sku.buses.iter().zip(process::chosen_links(sku, &args.link)?).map(|(bus, chosen)| {
        let spec = chosen.map_or_else(|| board_link(bus), Ok)?;
        tracing::info!("{}: reached through {spec}", bus.name);
        Ok(spec.link(bus, &kernel))
    });
    let links = args.capturing.tap(links.collect::<Result<_>>()?)?;
    let drivers = Drivers { links, fru: Arc::new(Eeproms::linux()), extra_roots, extra_references };
    let listener = process::listen(args.listen.unwrap_or(openbmc::default_listen_address(&platform))).await?;
    let address = listener.local_addr()?;
    let store = Store::open(&args.state)?;
    let mut daemon = Daemon::new(&platform, sku, drivers, machine, store.clone(), listener)?;
    args.serve_mctp.add_to(&mut daemon, &platform, &store)?;
    args.openbmc.join(&mut daemon, &platform, identity.chassis_id.clone());
    daemon.serve_lan(Addresses::default())?;

    if args.restore_password || daemon.service.accounts().is_empty() {
        unit::set_first_password(daemon.service.accounts(), &identity).await?;
    }
    tracing::info!("serving https://{address}/redfish/v1");
    let service = daemon.service.clone();
    tokio::select! {
        never = daemon.run() => Ok(never),
        () = service.reset_requested() => process::reset(args.reboot.as_deref()),
    }
}

fn machine(args: &Args, sku: &Sku, identity: Identity) -> Result<Machine> {
    let system = LinuxSystem {
        share: std::path::absolute(&args.platform)?.with_file_name(""),
        run: args.run_dir.clone(),
        network_program: args.network.clone(),
    };
    let runs = |service| !args.without.contains(&service);
    let built = std::fs::metadata(&args.platform).and_then(|file| file.modified());
    Ok(Machine {
        board: Claim::take(sku, identity, driver::Drivers::linux(system), &args.without),
        watchdog: args.watchdog.clone().filter(|_| runs(Service::Watchdog)),
        built: built.ok().filter(|_| args.raise_clock && runs(Service::Clock)),
    })
}

fn board_link(bus: &Bus) -> Result<LinkSpec> {
    Ok(match &bus.medium {
        Medium::Serial { device } => LinkSpec::Serial(device.clone()),
        Medium::Kernel { interface } => LinkSpec::Kernel(interface.clone()),
        Medium::I2c { bus: controller, muxes, .. } => {
            let adapter = LinuxI2c::default()
                .adapter(*controller, muxes)
                .with_context(|| format!("bus {}", bus.name))?;
            LinkSpec::Kernel(format!("mctpi2c{adapter}"))
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_input_file_is_refused() {
        for (options, limit) in [
            ("--platform /dev/zero", 8),
            ("--platform /dev/null --trust /dev/zero", 1),
            ("--platform /dev/null --reference /dev/zero", 8),
        ] {
            let args = Args::parse_from(format!("sideband-bmc {options}").split(' '));
            let said = read_inputs(&args).err().unwrap().to_string();
            assert_eq!(said, format!("cannot read /dev/zero: it is larger than the limit of {limit} MiB"));
        }
    }
}
