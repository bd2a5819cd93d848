//! `sideband run`: the daemon on simulated hardware, in one process.

mod baseboard;
mod lan;
mod summary;

use std::cell::RefCell;
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use sideband_bmc::{Daemon, Drivers, Machine, process};
use sideband_host::identity::Identity;
use sideband_host::{Claim, Service};
use sideband_model::platform::Sku;
use sideband_service::{MAX_IPMI_PASSWORD_BYTES, random_password};
use sideband_sim::{Baseboard, Hardware};
use sideband_store::{Access, Store};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::simulation::{self, Simulation, Started};
use crate::output::{self, Outcome};
use summary::Login;
pub(super) use summary::quote_path;

/// In the state folder. Only `run` keeps a password in the clear, so that it can print lines that work.
pub(super) const PASSWORD_FILE: &str = "admin-password";
/// In the state folder: the public key that the simulated BMC checks its own updates with.
const UPDATE_KEY_FILE: &str = "sim/update-key.pem";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    simulation: simulation::Args,
    #[command(flatten)]
    capturing: process::Capturing,
    /// Where to serve HTTPS
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Publish on this D-Bus, such as unix:path=bus.sock
    #[cfg(feature = "dbus")]
    #[arg(long, value_name = "ADDRESS")]
    dbus: Option<sideband_bmc::DbusAddress>,
    /// Switch these services of the board off, such as fans,power
    #[arg(long, value_name = "SERVICE", value_delimiter = ',')]
    without: Vec<Service>,
    #[command(flatten)]
    serve_mctp: process::ServeMctp,
    /// Also run this board, such as ubb8, as a baseboard that the first one aggregates
    #[arg(long, value_name = "BOARD")]
    baseboard: Option<String>,
    #[command(flatten)]
    lan: lan::Args,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let Some(simulation) = Simulation::load(&args.simulation)? else { return Ok(Outcome::FailedCheck) };
    match args.baseboard.as_deref().map(|board| baseboard::load(&args, board, &simulation)).transpose()? {
        Some(Some(baseboard)) => process::run_until_stopped(baseboard.beside(&args, &simulation))?,
        Some(None) => return Ok(Outcome::FailedCheck),
        None => process::run_until_stopped(async {
            simulate(&args, &simulation, process::listen(args.listen).await?, &Notify::new()).await
        })?,
    }
    output::print("\nStopped.\n")?;
    Ok(Outcome::Good)
}

/// `settled` is told once the slots have come up.
async fn simulate(
    args: &Args,
    simulation: &Simulation,
    listener: TcpListener,
    settled: &Notify,
) -> Result<Infallible> {
    let platform = &simulation.platform;
    let sku = process::choose_sku(platform, simulation.chassis_id.as_deref());
    let Started { hardware, socket, root_pem } = simulation.start(sku, &[])?;
    let what = match sku.slots.len() {
        0 => "it".to_owned(),
        1 => "its slot".to_owned(),
        slots => format!("its {slots} slots"),
    };
    output::print(&format!("Board {} is checked. Starting {what} on simulated hardware.\n", platform.board))?;

    let store = RefCell::new(Store::open(&simulation.state)?);
    let (position, key) = (simulation.scenario.node_position, simulation.state.join(UPDATE_KEY_FILE));
    let baseboard = Baseboard::new(platform, hardware.clone(), position, key);
    let bmc = Bmc {
        args,
        simulation,
        sku,
        hardware: &hardware,
        baseboard: &baseboard,
        root_pem,
        store: &store,
        settled,
    };
    tokio::select! {
        failed = bmc.follow_power(listener) => failed,
        never = socket.serve(&hardware, || store.borrow().cut_off()) => Ok(never),
        never = hardware.play() => Ok(never),
        never = baseboard.run() => Ok(never),
    }
}

/// The simulated board's controller, which runs while the board has AC power.
struct Bmc<'a> {
    args: &'a Args,
    simulation: &'a Simulation,
    sku: &'a Sku,
    hardware: &'a Arc<Hardware>,
    baseboard: &'a Arc<Baseboard>,
    root_pem: String,
    store: &'a RefCell<Store>,
    settled: &'a Notify,
}

impl Bmc<'_> {
    async fn follow_power(&self, mut listener: TcpListener) -> Result<Infallible> {
        let (address, mut power) = (listener.local_addr()?, self.hardware.ac_power());
        let mut is_first_boot = true;
        loop {
            tokio::select! {
                biased;
                // Any change means that it has been off, however briefly.
                changed = power.changed() => {
                    changed?;
                    self.baseboard.lose_power();
                    tracing::info!("AC power is off");
                }
                reset = self.boot(listener, &mut is_first_boot) => {
                    reset?;
                    self.store.borrow().cut_off();
                    tracing::info!("resetting, as Redfish asked");
                }
            }
            power.wait_for(|on| *on).await?;
            tracing::info!("AC power is on");
            self.store.replace(Store::open(&self.simulation.state)?);
            listener = process::listen(address).await?;
        }
    }

    fn chassis_id(&self) -> Option<String> {
        // Unless told otherwise, the unit was provisioned as the default SKU.
        let chosen = self.simulation.chassis_id.as_deref().or(self.sku.chassis_id.as_deref());
        chosen.map(str::trim).filter(|id| !id.is_empty()).map(String::from)
    }

    fn machine(&self) -> Machine {
        let identity = Identity { chassis_id: self.chassis_id(), ..Identity::default() };
        let board = Claim::take(self.sku, identity, self.baseboard.boot(), &self.args.without);
        Machine { board, watchdog: None, built: None }
    }

    /// Runs the daemon until it asks to be reset.
    async fn boot(&self, listener: TcpListener, is_first_boot: &mut bool) -> Result<()> {
        let (store, address) = (self.store.borrow().clone(), listener.local_addr()?);
        let (links, far_ends) = self.hardware.links();
        let drivers = Drivers {
            links: self.args.capturing.tap(links)?,
            fru: self.hardware.fru_reader(),
            extra_roots: vec![self.root_pem.clone()],
            extra_references: self.hardware.references(),
        };
        let mut daemon = Daemon::new(
            &self.simulation.platform,
            self.sku,
            drivers,
            self.machine(),
            store.clone(),
            listener,
        )?;
        self.args.serve_mctp.add_to(&mut daemon, &self.simulation.platform, &store)?;
        #[cfg(feature = "dbus")]
        if let Some(address) = &self.args.dbus {
            daemon.gateway.serve_dbus(address.clone(), self.chassis_id());
        }
        daemon.serve_lan(self.args.lan.addresses())?;
        let (service, inventory) = (daemon.service.clone(), daemon.inventory.clone());
        // A password that was changed over Redfish outlasts a reset and a power cut, as on a board.
        let mut login = None;
        if *is_first_boot || service.accounts().is_empty() {
            let (password, is_secret) = admin_password(&store)?;
            let set = service.accounts().reset_admin(&password).await;
            set.with_context(|| {
                format!("cannot use the password in {} or {PASSWORD_FILE}", process::PASSWORD_VARIABLE)
            })?;
            store.write(PASSWORD_FILE, password.as_bytes(), Access::Secret)?;
            self.args.lan.admit_admin(&service, &password).await?;
            login = Some(Login {
                lan: &self.args.lan,
                service: service.clone(),
                address,
                state: &self.simulation.state,
                password: (!is_secret).then_some(password),
            });
            *is_first_boot = false;
        }
        let summarise = async {
            summary::print_when_settled(&inventory, login.as_ref()).await?;
            self.settled.notify_one();
            std::future::pending().await
        };
        let (mut power_good, told) = (self.hardware.device_power(), daemon.device_power());
        let follow_device_power = async {
            if inventory.board().host.is_some() {
                return std::future::pending().await;
            }
            loop {
                let on = *power_good.borrow_and_update();
                told.send_if_modified(|known| std::mem::replace(known, on) != on);
                power_good.changed().await?;
            }
        };
        let references = self.hardware.publish_references(daemon.reference_adder());
        tokio::select! {
            biased;
            failed = follow_device_power => failed,
            never = references => match never {},
            never = daemon.run() => match never {},
            () = service.reset_requested() => Ok(()),
            never = far_ends => match never {},
            failed = summarise => failed,
        }
    }
}

/// Also says whether the user chose it, in which case it is not printed.
pub(super) fn admin_password(store: &Store) -> Result<(String, bool)> {
    if let Some(chosen) = process::password_from_environment()? {
        return Ok((chosen, true));
    }
    Ok(match store.read(PASSWORD_FILE)? {
        Some(kept) => (String::from_utf8_lossy(&kept).trim_end_matches(['\r', '\n']).to_owned(), false),
        None => (random_password()?.chars().take(MAX_IPMI_PASSWORD_BYTES).collect(), false),
    })
}
