//! One simulated GPU, switch or retimer: its faults, its power-on state, and the firmware that answers messages.

mod departures;
mod design;
mod firmware;
mod identity;
mod load;
mod logs;
mod monitoring;
mod pcie_part;
mod product;
mod twin;
mod vendor;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use sideband_responder::Control;
use sideband_wire::mctp::{Eid, Message, Packet};
use sideband_wire::pldm::firmware::State;

pub(crate) use identity::FACTORY_VERSION;
pub use identity::{MODEL, reference_values};
pub(crate) use product::{Product, REGULATOR};

use crate::fault::Kind;
use crate::flash::{Chip, Flashes};
use crate::node::Sent;
use crate::pki::Pki;
use crate::scenario::Devices;
use crate::{Fault, Random, SimError};
use firmware::Firmware;
use identity::Identity;
use load::Load;
pub(crate) use load::{NOMINAL_AIRFLOW, sink_resistance};

const BOOT_TIME: Duration = Duration::from_millis(200);
const SLOW_BOOT_TIME: Duration = Duration::from_secs(20);
const SLOW_ANSWER: Duration = Duration::from_millis(80);
const LATE_ANSWER: Duration = Duration::from_millis(1200);
const SLOW_VENDOR_ANSWER: Duration = Duration::from_millis(150);
const ENUMERATION_TIME: Duration = Duration::from_secs(1);
/// In each tick. They take most of a 400 kHz bus.
const FLOOD_MESSAGES: usize = 120;
const LOSS_RATE: f64 = 0.02;

pub(crate) struct Gpu {
    pub(crate) slot: String,
    product: Product,
    position: usize,
    powered: bool,
    settings: Devices,
    pki: Arc<Pki>,
    flashes: Arc<Flashes>,
    faults: BTreeSet<Fault>,
    random: Random,
    load: Load,
    answers_from: Duration,
    firmware: Firmware,
}

impl Gpu {
    pub(crate) fn new(
        slot: &str,
        product: Product,
        position: usize,
        settings: &Devices,
        seed: u64,
        pki: Arc<Pki>,
        flashes: Arc<Flashes>,
    ) -> Result<Self, SimError> {
        let (faults, mut random) = (BTreeSet::new(), Random::new(seed ^ (position as u64) << 32));
        let chip = Chip::boot(&flashes, slot, product, settings, &faults);
        Ok(Self {
            firmware: Firmware::boot(product, position, settings, &faults, &pki, chip)?,
            load: Load::new(&mut random),
            slot: slot.into(),
            product,
            position,
            powered: true,
            settings: settings.clone(),
            pki,
            flashes,
            faults,
            random,
            answers_from: BOOT_TIME,
        })
    }

    pub(crate) fn restart(&mut self, now: Duration) -> Result<(), SimError> {
        let chip = Chip::boot(&self.flashes, &self.slot, self.product, &self.settings, &self.faults);
        self.firmware =
            Firmware::boot(self.product, self.position, &self.settings, &self.faults, &self.pki, chip)?;
        self.answers_from = now + if self.has(Fault::SlowBoot) { SLOW_BOOT_TIME } else { BOOT_TIME };
        Ok(())
    }

    /// Main power. The FRU does not need it.
    pub(crate) fn set_power(&mut self, on: bool, now: Duration) -> Result<(), SimError> {
        let on = on && (self.powered || !self.has(Fault::StaysDown));
        if on != std::mem::replace(&mut self.powered, on) { self.restart(now) } else { Ok(()) }
    }

    /// Returns its watts. Only an accelerator's count.
    pub(crate) fn ventilate(&mut self, airflow: f64) -> f64 {
        self.load.airflow = airflow;
        if matches!(self.product, Product::Gpu) && !self.has(Fault::Removed) { self.load.watts } else { 0.0 }
    }

    pub(crate) fn inject(&mut self, fault: Fault, now: Duration) -> Result<(), SimError> {
        match fault {
            Fault::Reset => return self.restart(now),
            Fault::GpuError => self.firmware.report_gpu_error(now),
            Fault::PcieEnumeration if self.has(Fault::DeafInEnumeration) => {
                self.answers_from = self.answers_from.max(now + ENUMERATION_TIME);
            }
            Fault::PcieEnumeration => {}
            Fault::Cper => self.firmware.report_cper(),
            _ => return self.set_faults(self.faults.iter().copied().chain([fault]).collect(), now),
        }
        Ok(())
    }

    /// Clears one fault, or all.
    pub(crate) fn clear(&mut self, only: Option<Fault>, now: Duration) -> Result<(), SimError> {
        let kept = self.faults.iter().copied().filter(|fault| only.is_some_and(|only| only != *fault));
        self.set_faults(kept.collect(), now)
    }

    fn set_faults(&mut self, faults: BTreeSet<Fault>, now: Duration) -> Result<(), SimError> {
        let changed: Vec<Fault> = self.faults.symmetric_difference(&faults).copied().collect();
        self.faults = faults;
        if changed.iter().any(|fault| fault.kind() == Kind::Restarting) {
            return self.restart(now);
        }
        if changed.contains(&Fault::ExtraSensor) {
            self.firmware.redescribe(&self.settings, &self.faults);
        }
        Ok(())
    }

    fn has(&self, fault: Fault) -> bool {
        self.faults.contains(&fault)
    }

    fn suffers(&mut self, fault: Fault) -> bool {
        self.has(fault) && self.random.fraction() < LOSS_RATE
    }

    pub(crate) fn is_up(&self, now: Duration) -> bool {
        self.powered && now >= self.answers_from && !self.has(Fault::Silent) && !self.has(Fault::Removed)
    }

    pub(crate) fn is_updating(&self) -> bool {
        self.firmware.update_state() != State::IDLE
    }

    pub(crate) fn control(&mut self) -> &mut Control {
        &mut self.firmware.port.control
    }

    /// The FRU is on auxiliary power, so it can be read while the firmware is down.
    pub(crate) fn eeprom(&self) -> Option<Vec<u8>> {
        let readable = !self.has(Fault::Removed) && !self.has(Fault::FruSilent);
        let readable = readable && (self.powered || !self.has(Fault::FruNeedsPower));
        if let Some(twin) = self.settings.twins.get(&self.position) {
            return Some(twin.eeprom.clone()).filter(|image| readable && !image.is_empty());
        }
        let identity = Identity::new(self.product, self.position, |fault| self.has(fault));
        readable.then(|| departures::eeprom(&self.faults, identity.fru()))?
    }

    pub(crate) fn receive(&mut self, packet: Packet, now: Duration) -> Option<Sent> {
        let request = self.is_up(now).then(|| self.firmware.port.accept(packet))??;
        if self.suffers(Fault::Lossy) {
            return None;
        }
        self.firmware.advance(now, &self.faults);
        let message = match self.firmware.serve(&request, &self.faults, &self.load, &mut self.random) {
            Some(response) => {
                request.response(self.eid(), departures::response(&self.faults, response, &mut self.random)?)
            }
            // In an update, the next request follows on the answer to the last.
            None => self.firmware.update_request(&self.faults)?,
        };
        let delay = match () {
            () if self.has(Fault::Late) => LATE_ANSWER,
            () if self.has(Fault::SlowVendor) && departures::is_vendor_message(&message.bytes) => {
                SLOW_VENDOR_ANSWER
            }
            () if self.has(Fault::Slow) => SLOW_ANSWER,
            () => Duration::from_millis(self.settings.answer_ms.into()),
        };
        self.send(&message, delay)
    }

    /// Moves the load on, and gives what the device sends unasked.
    pub(crate) fn tick(&mut self, now: Duration) -> Vec<Sent> {
        self.load.advance(now, self.firmware.cap(), &self.faults);
        self.firmware.advance(now, &self.faults);
        if self.firmware.work(&self.faults, &self.load, &mut self.random).is_break() {
            // A restart can fail only for want of the keys, which this device has used before.
            let _ = self.restart(now);
        }
        let mut messages =
            if self.is_up(now) { self.firmware.unasked(now, &self.faults) } else { Vec::new() };
        messages.iter_mut().for_each(|message| departures::unasked(&self.faults, &mut message.bytes));
        if self.is_up(now) && self.has(Fault::Flood) {
            let port = &mut self.firmware.port;
            messages.extend((0..FLOOD_MESSAGES).map(|_| port.start(Eid::NULL, departures::CHATTER.into())));
        }
        messages.iter().filter_map(|message| self.send(message, Duration::ZERO)).collect()
    }

    fn eid(&self) -> Eid {
        self.firmware.port.control.eid
    }

    fn send(&mut self, message: &Message, delay: Duration) -> Option<Sent> {
        let packets = self.firmware.port.packets(message);
        let packets = packets.into_iter().map(|packet| (packet, self.suffers(Fault::WrongPec))).collect();
        (!self.suffers(Fault::Lossy)).then_some(Sent { delay, packets })
    }
}
