//! The daemon: wiring only. It cannot tell a board from a simulator, since all that differs is [`Drivers`].

mod journal;
pub mod lan;
pub mod process;
mod supervision;

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use sideband_attest::{Policy, Reference};
use sideband_bus::Bus;
use sideband_bus::link::Link;
use sideband_device::{Devices, Parts};
use sideband_endpoint::Endpoint;
use sideband_gateway::Gateway;
#[cfg(feature = "dbus")]
pub use sideband_gateway::dbus::DbusAddress;
use sideband_host::eeprom::FruReader;
use sideband_host::{Claim, Host};
use sideband_model::WallClock;
use sideband_model::inventory::Inventory;
use sideband_model::platform::{Platform, Sku};
use sideband_redfish::Server;
use sideband_service::Service;
use sideband_store::Store;
use tokio::net::TcpListener;
use tokio::sync::watch;

/// 2026-01-01. A system clock before this has never been set.
const EARLIEST_REAL_TIME: Duration = Duration::from_secs(1_767_225_600);
/// How soon a step of the system clock, as by NTP, is followed.
const CLOCK_CHECK: Duration = Duration::from_secs(10);

/// How the daemon reaches its hardware.
pub struct Drivers {
    /// One for each of the SKU's buses, in order.
    pub links: Vec<Arc<dyn Link>>,
    pub fru: Arc<dyn FruReader>,
    /// PEM texts that are trusted beside the board's own.
    pub extra_roots: Vec<String>,
    /// For the models and versions that the board has none for.
    pub extra_references: Vec<Reference>,
}

/// The BMC and its board, apart from the accelerators.
pub struct Machine {
    pub board: Claim,
    /// The device to feed.
    pub watchdog: Option<PathBuf>,
    /// When the image was built. The system clock is raised to this.
    pub built: Option<SystemTime>,
}

pub struct Daemon {
    pub inventory: Inventory,
    pub service: Service,
    /// Serves no view until it is told to.
    pub gateway: Gateway,
    /// For answering a host's BMC over MCTP too.
    endpoint: Option<Endpoint>,
    devices: Devices,
    host: Host,
    watchdog: Option<PathBuf>,
    built: Option<SystemTime>,
    server: Server,
    listener: TcpListener,
}

/// The accelerators alone, with no northbound service.
pub fn devices(
    platform: &Platform,
    sku: &Sku,
    drivers: Drivers,
    store: Store,
    inventory: Inventory,
) -> Result<Devices> {
    let Drivers { links, fru, extra_roots, extra_references } = drivers;
    let mut policy =
        Policy::new(&platform.attestation, &extra_roots).context("cannot use the attestation policy")?;
    policy.references.extend(extra_references);
    let buses =
        sku.buses.iter().zip(links).map(|(settings, link)| Bus::new(settings.clone(), link)).collect();
    Ok(Devices::new(platform, sku, Parts { buses, fru, policy, store, inventory })?)
}

impl Daemon {
    pub fn new(
        platform: &Platform,
        sku: &Sku,
        drivers: Drivers,
        Machine { board, watchdog, built }: Machine,
        store: Store,
        listener: TcpListener,
    ) -> Result<Self> {
        if let Some(Err(error)) = built.map(supervision::raise_clock_to) {
            tracing::warn!("cannot set the clock: {error}");
        }
        if board.wants_factory_reset() {
            store.request_factory_reset()?;
        }
        if sideband_host::finish_factory_reset(&store)? {
            tracing::warn!("every setting has been reset");
        }
        let inventory = Inventory::new(&sku.slots, WallClock::unset());
        read_system_clock(inventory.clock(), built);
        let service = Service::open(store.clone())?;
        let devices = devices(platform, sku, drivers, store.clone(), inventory.clone())?;
        let host = Host::new(platform, board, store.clone(), inventory.clone(), devices.handle().power);
        let gateway = Gateway::new(sideband_gateway::Parts {
            platform: platform.clone().into(),
            sku: sku.clone().into(),
            inventory: inventory.clone(),
            commands: devices.handle().commands,
            board: host.commands(),
            service: service.clone(),
            store: store.clone(),
        });
        let parts = sideband_redfish::Parts {
            store,
            service: service.clone(),
            platform: gateway.parts.platform.clone(),
            inventory: inventory.clone(),
            commands: devices.handle().commands.clone(),
            updates: devices.handle().updates,
            diagnostics: devices.handle().diagnostics,
            sku: sku.clone(),
            board: host.commands(),
            roots: devices.handle().roots,
        };
        let server = Server::new(parts, listener.local_addr()?)?;
        Ok(Self {
            inventory,
            service,
            endpoint: None,
            gateway,
            devices,
            host,
            watchdog,
            built,
            server,
            listener,
        })
    }

    /// For telling the daemon whether the devices have main power, on a board whose host it does not switch.
    pub fn device_power(&self) -> watch::Sender<bool> {
        self.devices.handle().power
    }

    /// Takes the endpoints from `mctpd`, and the devices' power from OpenBMC's chassis.
    #[cfg(feature = "dbus")]
    pub fn follow_openbmc(&mut self, address: &DbusAddress) {
        let directory = self.gateway.follow_mctpd(address.clone());
        self.devices.handle().networks.buses().for_each(|bus| bus.follow(&directory));
        self.gateway.follow_chassis_power(address.clone(), self.device_power());
    }

    /// For reference values that are published while the daemon runs.
    pub fn reference_adder(&self) -> impl Fn(Vec<Reference>) + use<> {
        self.devices.reference_adder()
    }

    /// One future that owns all the daemon's tasks. Dropping it stops them, and leaves the fans safe.
    pub async fn run(self) -> Infallible {
        let events = self.inventory.events().listen();
        let follow_clock = async {
            loop {
                tokio::time::sleep(CLOCK_CHECK).await;
                read_system_clock(self.inventory.clock(), self.built);
            }
        };
        let answer_mctp = async {
            match self.endpoint {
                Some(endpoint) => endpoint.run().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            never = answer_mctp => never,
            never = journal::run(events) => never,
            never = self.devices.run() => never,
            never = self.server.serve(self.listener) => never,
            never = self.gateway.run() => never,
            never = self.host.run() => never,
            never = supervision::run(self.watchdog.as_deref()) => never,
            never = follow_clock => never,
        }
    }
}

fn read_system_clock(clock: &WallClock, built: Option<SystemTime>) {
    // That is not the time of day, and by it a device made since would have a certificate from the future.
    if built.is_some_and(supervision::is_counting_from) {
        return;
    }
    let now = SystemTime::now();
    // Setting it when nothing has stepped would make one reading's time flicker in its last digit.
    let drift = |known: SystemTime| now.duration_since(known).unwrap_or_else(|behind| behind.duration());
    let is_off = clock.now().is_none_or(|known| drift(known) > Duration::from_millis(20));
    if is_off && now >= SystemTime::UNIX_EPOCH + EARLIEST_REAL_TIME {
        clock.set(now);
    }
}
