//! The board's outputs, which are made safe when they are taken and again when they are let go.

use std::io;
use std::str::FromStr;
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use sideband_model::platform::{Fan, Gpio, GpioRole, LedRole, Sku};

use crate::driver::Drivers;
use crate::identity::Identity;

/// Together well within the 4 s after which a held button cuts the host's power.
const RELEASE_TRIES: usize = 20;
const RELEASE_PAUSE: Duration = Duration::from_millis(100);

macro_rules! services {
    ($($variant:ident $name:literal)*) => {
        /// Each can be left to another program.
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub enum Service { $($variant),* }

        const SERVICES: &[(Service, &str)] = &[$((Service::$variant, $name)),*];
    };
}

services! {
    Hook "hook"
    Sensors "sensors"
    Inventory "inventory"
    Fans "fans"
    Power "power"
    Leds "leds"
    Bios "bios"
    PowerIc "power-ic"
    BmcUpdate "bmc-update"
    Network "network"
    Clock "clock"
    Watchdog "watchdog"
}

impl Service {
    pub fn all() -> Vec<Self> {
        SERVICES.iter().map(|(service, _)| *service).collect()
    }
}

impl FromStr for Service {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
        let found = SERVICES.iter().find(|(_, name)| *name == wanted).map(|(service, _)| *service);
        let names = || Vec::from_iter(SERVICES.iter().map(|(_, name)| *name)).join(", ");
        found.ok_or_else(|| format!("the services are: {}", names()))
    }
}

/// Take this before anything that can fail, such as reading the state folder: the fans are safe from then on.
pub struct Claim {
    pub(crate) wiring: Arc<Wiring>,
    pub(crate) identity: Identity,
}

pub(crate) struct Wiring {
    pub(crate) drivers: Drivers,
    /// Less what belongs to the services that are off.
    pub(crate) sku: Sku,
    pub(crate) position: Option<u8>,
    off: Vec<Service>,
    /// Each write holds this, so that none can land after the safe values.
    is_released: RwLock<bool>,
}

impl Claim {
    pub fn take(sku: &Sku, identity: Identity, drivers: Drivers, off: &[Service]) -> Self {
        let sku = without(sku.clone(), off);
        let position = sku.enclosure.as_ref().and_then(|enclosure| {
            let bits = [GpioRole::NodeId0, GpioRole::NodeId1, GpioRole::NodeId2].into_iter().zip([1, 2, 4]);
            let read = bits.filter_map(|(role, weight)| {
                Some(drivers.circuits.read_line(sku.gpios.get(&role)?).map(|set| u8::from(set) * weight))
            });
            let position = read.sum::<io::Result<u8>>();
            let position = position.inspect_err(|error| tracing::warn!("the node's position: {error}"));
            position.ok().filter(|position| *position < enclosure.nodes)
        });
        let wiring = Wiring { drivers, sku, position, off: off.into(), is_released: RwLock::new(false) };
        wiring.make_safe();
        Self { wiring: Arc::new(wiring), identity }
    }

    /// Whether the jumper that asks for it is fitted.
    pub fn wants_factory_reset(&self) -> bool {
        let jumper = self.wiring.sku.gpios.get(&GpioRole::FactoryReset);
        jumper.is_some_and(|line| self.wiring.drivers.circuits.read_line(line).unwrap_or(false))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        *self.wiring.is_released.write().unwrap_or_else(PoisonError::into_inner) = true;
        self.wiring.make_safe();
    }
}

fn without(mut sku: Sku, off: &[Service]) -> Sku {
    use GpioRole::*;
    for service in off {
        let mut lines: &[GpioRole] = &[];
        match service {
            Service::Hook => sku.hook = None,
            // A zone that followed them stays at its failsafe duty.
            Service::Sensors => sku.sensors.clear(),
            Service::Inventory => (sku.components, lines) = (Vec::new(), &[Intrusion]),
            Service::Fans => (sku.fans, sku.zones) = (Vec::new(), Vec::new()),
            Service::Power => {
                sku.power = None;
                lines = &[PowerControl, PowerGood, PowerButton, ResetControl, ResetButton];
                sku.gpios.retain(|role, _| ![NmiControl, NmiButton, PostComplete, BmcReady].contains(role));
            }
            Service::Leds => (sku.leds, lines) = (Vec::new(), &[IdentifyButton]),
            Service::Bios => lines = &[BiosSpiSelect],
            Service::PowerIc | Service::BmcUpdate | Service::Network | Service::Clock | Service::Watchdog => {
            }
        }
        sku.gpios.retain(|role, _| !lines.contains(role));
    }
    sku
}

impl Wiring {
    pub(crate) fn runs(&self, service: Service) -> bool {
        !self.off.contains(&service)
    }

    pub(crate) fn is_shared(&self, fan: &Fan) -> bool {
        self.sku.enclosure.is_some()
            && self.sku.zones.iter().any(|zone| zone.shared && zone.fans.contains(&fan.name))
    }

    /// A node that does not know its position leaves the shared fans alone.
    pub(crate) fn drives(&self, fan: &Fan) -> bool {
        !self.is_shared(fan) || self.sku.enclosure.as_ref().map(|it| it.fan_owner) == self.position
    }

    pub(crate) fn safe_duty(&self, fan: &Fan) -> u8 {
        let zones = self.sku.zones.iter().filter(|zone| zone.fans.contains(&fan.name));
        zones.map(|zone| zone.failsafe_duty).max().unwrap_or(fan.default_duty)
    }

    /// A power line that is held while the host is on is never touched here.
    fn make_safe(&self) {
        let circuits = &self.drivers.circuits;
        let fans = self.sku.fans.iter().filter(|fan| self.drives(fan));
        // The services report a part that does not answer.
        fans.for_each(|fan| drop(circuits.set_duty(fan, self.safe_duty(fan))));
        let is_pulsed = self.sku.power.as_ref().is_some_and(|power| power.pulse_ms.is_some());
        let idle =
            [GpioRole::ResetControl, GpioRole::NmiControl, GpioRole::BiosSpiSelect, GpioRole::BmcReady];
        let roles = idle.into_iter().chain(is_pulsed.then_some(GpioRole::PowerControl));
        for line in roles.filter_map(|role| self.sku.gpios.get(&role)) {
            if let Err(error) = circuits.drive_line(line, false) {
                tracing::warn!("a line cannot be put at rest: {error}");
            }
        }
        let heartbeat = self.sku.leds.iter().filter(|group| group.role == LedRole::Heartbeat);
        heartbeat.flat_map(|group| &group.leds).for_each(|led| drop(circuits.set_led(led, false)));
    }

    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        if !self.drivers.circuits.may_block() {
            return work(self);
        }
        let wiring = self.clone();
        tokio::task::spawn_blocking(move || work(&wiring)).await?
    }

    /// For a short change to an output.
    pub(crate) async fn write<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        self.read(|wiring| {
            let is_released = wiring.is_released.read().unwrap_or_else(PoisonError::into_inner);
            if *is_released { Err(io::Error::other("the daemon is stopping")) } else { work(wiring) }
        })
        .await
    }

    pub(crate) fn has(&self, role: GpioRole) -> bool {
        self.sku.gpios.contains_key(&role)
    }

    fn line(&self, role: GpioRole) -> io::Result<&Gpio> {
        self.sku.gpios.get(&role).ok_or_else(|| io::Error::other(format!("the board has no {role:?} line")))
    }

    /// Blocks.
    pub(crate) fn sense(&self, role: GpioRole) -> io::Result<bool> {
        self.drivers.circuits.read_line(self.line(role)?)
    }

    pub(crate) async fn drive(self: &Arc<Self>, role: GpioRole, is_active: bool) -> io::Result<()> {
        self.write(move |wiring| wiring.drivers.circuits.drive_line(wiring.line(role)?, is_active)).await
    }

    /// One transfer that an expander loses must not leave a button down, or the host without its flash.
    pub(crate) async fn release(self: &Arc<Self>, role: GpioRole) -> io::Result<()> {
        for _ in 1..RELEASE_TRIES {
            if self.drive(role, false).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(RELEASE_PAUSE).await;
        }
        self.drive(role, false).await
    }
}
