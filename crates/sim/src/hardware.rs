//! A board's simulated hardware, built from its slots, buses and bridges.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use sideband_attest::Reference;
use sideband_model::platform::{Attachment, Medium, Sku};
use sideband_wire::mctp::{Binding, Eid};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::baseboard::PartFaults;
use crate::bridge::Bridge;
use crate::bus::Bus;
use crate::fault::Kind;
use crate::flash::Flashes;
use crate::gpu::{Gpu, Product};
use crate::node::{Node, Segment};
use crate::pki::Pki;
use crate::{Fault, Scenario, SimError, lock};

pub struct Hardware {
    pub(crate) sku: Sku,
    pub(crate) parts: PartFaults,
    buses: BTreeMap<String, Bus>,
    /// Slots, then bridges.
    targets: Vec<String>,
    /// When, to what, and whether the fault starts or ends. In order of time.
    script: Vec<(Duration, String, Fault, bool)>,
    flashes: Arc<Flashes>,
    start: Instant,
    ac_power: watch::Sender<bool>,
    device_power: watch::Sender<bool>,
}

impl Hardware {
    /// `on_serial` names the buses that are reached through a serial line, beside those that the board or
    /// the scenario puts on one.
    pub fn new(
        sku: &Sku,
        scenario: &Scenario,
        pki: Pki,
        on_serial: &[String],
    ) -> Result<Arc<Self>, SimError> {
        let sku = &scenario.fit(sku);
        let flashes = Flashes::open(pki.store()).map_err(crate::pki::PkiError::from)?;
        let builder = Builder { sku, scenario, pki: Arc::new(pki), flashes: flashes.clone() };
        let slots = sku.slots.iter().map(|slot| slot.name.clone());
        let mut targets: Vec<_> = slots.chain(sku.bridges.iter().map(|bridge| bridge.name.clone())).collect();
        let (mut buses, mut external_eids) = (BTreeMap::new(), Eid(32));
        for settings in &sku.buses {
            let mut nodes = builder.segment(&settings.name, None)?;
            let addressed = nodes.iter().any(|(address, _)| *address != 0);
            let serial = scenario.serial
                || on_serial.contains(&settings.name)
                || matches!(settings.medium, Medium::Serial { .. });
            if serial && addressed {
                nodes = vec![(0, Node::Bridge(Box::new(Bridge::new(&settings.name, nodes))))];
                targets.push(settings.name.clone());
            }
            let binding = if addressed && !serial { Binding::Smbus } else { Binding::Serial };
            let needed = nodes.iter().map(|(_, node)| node.eids_needed()).fold(0, u8::saturating_add);
            let bus = Bus {
                settings: settings.clone(),
                binding,
                external_eids,
                nodes: Mutex::new(nodes),
                used: Mutex::default(),
            };
            external_eids.0 = external_eids.0.saturating_add(needed);
            buses.insert(settings.name.clone(), bus);
        }
        let (start, ac_power) = (Instant::now(), watch::Sender::new(true));
        let mut hardware = Self {
            sku: sku.clone(),
            parts: PartFaults::of(sku),
            buses,
            targets,
            script: Vec::new(),
            flashes,
            start,
            ac_power,
            device_power: watch::Sender::new(true),
        };
        hardware.load_script(scenario)?;
        Ok(Arc::new(hardware))
    }

    /// Whether the scenario fits the board.
    pub fn check(sku: &Sku, scenario: &Scenario) -> Result<(), SimError> {
        if scenario.faults.is_empty() {
            return Ok(());
        }
        Self::new(sku, scenario, Pki::in_memory()?, &[]).map(drop)
    }

    /// Faults that start at 0 are there from power-on.
    fn load_script(&mut self, scenario: &Scenario) -> Result<(), SimError> {
        for fault in &scenario.faults {
            let target = self.resolve(&fault.target)?.to_owned();
            let is_part = self.parts.check(&target, fault.name).transpose()?.is_some();
            let is_bridge = !is_part && self.sku.slots.iter().all(|slot| slot.name != target);
            if is_bridge && !matches!(fault.name, Fault::Silent | Fault::Reset) {
                return Err(SimError::NotForBridges(target));
            }
            if fault.at.0.is_zero() {
                self.inject(&target, fault.name)?;
            } else {
                self.script.push((fault.at.0, target.clone(), fault.name, true));
            }
            let until = fault.until.filter(|_| fault.name.kind() != Kind::Momentary);
            self.script.extend(until.map(|until| (until.0, target, fault.name, false)));
        }
        self.script.sort_by_key(|(time, ..)| *time);
        Ok(())
    }

    /// Plays the scenario's faults.
    pub async fn play(&self) -> Infallible {
        for (time, target, fault, starts) in &self.script {
            sleep_until(self.start + *time).await;
            let done = if *starts { self.inject(target, *fault) } else { self.clear(target, Some(*fault)) };
            match done {
                Ok(()) => tracing::info!(
                    "scenario: {} {} on {target}",
                    fault.name(),
                    if *starts { "starts" } else { "ends" }
                ),
                Err(error) => tracing::warn!("scenario: {error}"),
            }
        }
        std::future::pending().await
    }

    /// The framing that a BMC must use on this bus.
    pub fn binding(&self, bus: &str) -> Option<Binding> {
        Some(self.buses.get(bus)?.binding)
    }

    /// All the time that frames have taken on this bus.
    pub fn time_used(&self, bus: &str) -> Option<Duration> {
        Some(*lock(&self.buses.get(bus)?.used))
    }

    /// Is the far end of `bus` for one BMC, until that closes the stream or AC power goes.
    pub async fn serve(&self, bus: &str, stream: impl AsyncRead + AsyncWrite + Unpin) -> io::Result<()> {
        let bus =
            self.buses.get(bus).ok_or_else(|| io::Error::other(format!("the board has no bus {bus}")))?;
        let mut power = self.ac_power();
        tokio::select! {
            biased;
            _ = power.wait_for(|on| !on) => Ok(()),
            served = bus.serve(stream, self.start) => served,
        }
    }

    /// The reference values that the simulated vendor has published: one for each product and signed version.
    pub fn references(&self) -> Vec<Reference> {
        let versions = self.flashes.versions.borrow();
        versions.iter().flat_map(|version| Product::reference_values(version)).flatten().collect()
    }

    /// Hands on [`Hardware::references`] whenever there are more.
    pub async fn publish_references(&self, take: impl Fn(Vec<Reference>)) -> Infallible {
        let mut versions = self.flashes.versions.subscribe();
        while versions.changed().await.is_ok() {
            take(self.references());
        }
        std::future::pending().await
    }

    /// Whether the slot's device is in update mode.
    pub fn is_updating(&self, slot: &str) -> Result<bool, SimError> {
        self.with_node(slot, |node| matches!(node, Node::Gpu(gpu) if gpu.is_updating()))
    }

    pub fn targets(&self) -> &[String] {
        &self.targets
    }

    pub fn inject(&self, target: &str, fault: Fault) -> Result<(), SimError> {
        if let Some(done) = self.parts.inject(self.resolve(target)?, fault) {
            return done;
        }
        self.with_node(target, |node| node.inject(fault, self.start.elapsed()))?
    }

    /// Clears one fault, or all.
    pub fn clear(&self, target: &str, only: Option<Fault>) -> Result<(), SimError> {
        if self.parts.clear(self.resolve(target)?, only) {
            return Ok(());
        }
        self.with_node(target, |node| node.clear(only, self.start.elapsed()))?
    }

    pub fn ac_power(&self) -> watch::Receiver<bool> {
        self.ac_power.subscribe()
    }

    /// Faults outlast a power cut.
    pub fn set_ac_power(&self, on: bool) -> Result<(), SimError> {
        if on && !*self.ac_power.borrow() {
            for bus in self.buses.values() {
                lock(&bus.nodes).iter_mut().try_for_each(|(_, node)| node.power_on(self.start.elapsed()))?;
            }
        }
        self.ac_power.send_if_modified(|power| std::mem::replace(power, on) != on);
        Ok(())
    }

    pub fn device_power(&self) -> watch::Receiver<bool> {
        self.device_power.subscribe()
    }

    /// The main power of every slot. The BMC, the bridges and the FRUs stay up, and an AC cycle leaves it as it is.
    pub fn set_device_power(&self, on: bool) -> Result<(), SimError> {
        for slot in &self.sku.slots {
            self.with_node(&slot.name, |node| match node {
                Node::Gpu(gpu) => gpu.set_power(on, self.start.elapsed()),
                Node::Bridge(_) => Ok(()),
            })??;
        }
        self.device_power.send_if_modified(|power| std::mem::replace(power, on) != on);
        Ok(())
    }

    pub fn eeprom(&self, slot: &str) -> Option<Vec<u8>> {
        let image = |node: &mut Node| if let Node::Gpu(gpu) = node { gpu.eeprom() } else { None };
        self.with_node(slot, image).ok()?.filter(|_| *self.ac_power.borrow())
    }

    /// Gives a slot a share of the most air that fans can move, and returns the watts that it takes.
    pub(crate) fn ventilate(&self, slot: &str, airflow: f64) -> f64 {
        let cool = |node: &mut Node| if let Node::Gpu(gpu) = node { gpu.ventilate(airflow) } else { 0.0 };
        self.with_node(slot, cool).unwrap_or(0.0)
    }

    fn names(&self) -> impl Iterator<Item = &String> {
        self.targets.iter().chain(self.parts.names())
    }

    fn resolve(&self, target: &str) -> Result<&str, SimError> {
        let mut gpus =
            self.sku.slots.iter().filter(|slot| slot.kind.holds_accelerator()).map(|slot| &slot.name);
        let found = match target {
            "first-slot" => gpus.next(),
            "last-slot" => gpus.next_back(),
            "first-bridge" => self.targets.get(self.sku.slots.len()),
            _ => (self.names().find(|name| *name == target))
                .or_else(|| self.names().find(|name| name.eq_ignore_ascii_case(target))),
        };
        found.map(String::as_str).ok_or_else(|| self.no_such_target(target))
    }

    fn no_such_target(&self, target: &str) -> SimError {
        SimError::NoSuchTarget {
            target: target.into(),
            known: Vec::from_iter(self.names().cloned()).join(", "),
        }
    }

    fn with_node<T>(&self, target: &str, act: impl FnOnce(&mut Node) -> T) -> Result<T, SimError> {
        let name = self.resolve(target)?;
        for bus in self.buses.values() {
            if let Some(node) = lock(&bus.nodes).iter_mut().find_map(|(_, node)| node.find(name)) {
                return Ok(act(node));
            }
        }
        Err(self.no_such_target(target))
    }
}

struct Builder<'a> {
    sku: &'a Sku,
    scenario: &'a Scenario,
    pki: Arc<Pki>,
    flashes: Arc<Flashes>,
}

impl Builder<'_> {
    /// What is wired to `bus` directly, or directly behind one of its bridges.
    fn segment(&self, bus: &str, bridge: Option<&str>) -> Result<Segment, SimError> {
        let here = |attachment: &Attachment| attachment.bus == bus && attachment.bridge.as_deref() == bridge;
        let mut nodes = Segment::new();
        for (position, slot) in self.sku.slots.iter().enumerate().filter(|(_, slot)| here(&slot.attachment)) {
            let (product, Scenario { devices, seed, .. }) = (Product::fitting(self.sku, slot), self.scenario);
            let gpu = Gpu::new(
                &slot.name,
                product,
                position,
                devices,
                *seed,
                self.pki.clone(),
                self.flashes.clone(),
            )?;
            nodes.push((slot.attachment.address.unwrap_or(0), Node::Gpu(Box::new(gpu))));
        }
        for next in self.sku.bridges.iter().filter(|next| here(&next.attachment)) {
            let node = Bridge::new(&next.name, self.segment(bus, Some(&next.name))?);
            nodes.push((next.attachment.address.unwrap_or(0), Node::Bridge(Box::new(node))));
        }
        Ok(nodes)
    }
}
