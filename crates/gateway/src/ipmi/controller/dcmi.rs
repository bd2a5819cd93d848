//! DCMI 1.5's power management (section 6.6). The limit is the one on all the accelerators together.

use sideband_model::command::Action;
use sideband_model::inventory::{EntityKind, Module, ModuleState, PowerCap, Quantity, Sensor, Topology};
use tokio::time::Instant;

use super::{Answer, Code, Response, timestamp};
use crate::Parts;
use crate::ipmi::codec::request::DCMI;
use crate::ipmi::sessions::CHANNEL;

const NO_ACTIVE_LIMIT: Code = Code(0x80);
const LIMIT_OUT_OF_RANGE: Code = Code(0x84);
/// The statistics cover this many samples, one a second.
const WINDOW: usize = 60;

/// By slot.
pub(super) type Orders = Vec<(String, Action)>;

#[derive(Default)]
pub(super) struct Meter {
    samples: Vec<(Instant, f64)>,
    /// The limit that activation will apply.
    staged: Option<u16>,
}

/// The cap of each accelerator that is fitted.
struct Caps(Vec<(String, PowerCap)>);

fn fitted(topology: &Topology) -> impl Iterator<Item = &Module> {
    let modules = topology.modules.iter().map(|module| &**module);
    modules.filter(|it| {
        it.slot.kind.holds_accelerator() && !matches!(it.state, ModuleState::Absent | ModuleState::Gone)
    })
}

/// The board's own total if it has one, and else the accelerators'. A part left out would make that too low.
fn watts(parts: &Parts) -> Option<f64> {
    let (board, topology, now) = (parts.inventory.board(), parts.inventory.topology(), Instant::now());
    let is_total = |it: &&Sensor| {
        it.info.quantity == Quantity::Watts && it.info.id.to_ascii_lowercase().contains("total")
    };
    if let Some(total) = board.sensors.iter().find(is_total) {
        return total.reading(now).value.ok();
    }
    fitted(&topology).next()?;
    fitted(&topology).map(|it| it.total(EntityKind::Card, Quantity::Watts)?.reading(now).value.ok()).sum()
}

fn word(watts: f64) -> [u8; 2] {
    (watts.round() as u16).to_le_bytes()
}

pub(super) fn capabilities(parameter: u8) -> Answer {
    const HAS_POWER_MANAGEMENT: u8 = 1;
    const SEL_ROLLS_OVER: u16 = 0x8000;
    let [low, high] = (SEL_ROLLS_OVER | sideband_store::LOG_CAPACITY as u16).to_le_bytes();
    let value = match parameter {
        1 => vec![0, HAS_POWER_MANAGEMENT, 0],
        2 => vec![low, high, 0, 0, 1],
        3 => vec![0x20, 0],
        4 => vec![CHANNEL, 0xff, 0xff],
        _ => return Err(Code::OUT_OF_RANGE),
    };
    Ok([vec![DCMI, 1, 5, 2], value].concat())
}

impl Caps {
    fn of(parts: &Parts) -> Result<Self, Code> {
        let cap =
            |module: &Module| Some((module.slot.name.clone(), module.cap_on(EntityKind::Card)?.clone()));
        let caps: Option<Vec<_>> = fitted(&parts.inventory.topology()).map(cap).collect();
        caps.filter(|caps| !caps.is_empty()).map(Self).ok_or(Code::NOT_IN_THIS_STATE)
    }

    fn sum(&self, part: impl Fn(&PowerCap) -> f64) -> f64 {
        self.0.iter().map(|(_, cap)| part(cap)).sum()
    }

    fn unlimited(cap: &PowerCap) -> f64 {
        cap.default.unwrap_or(cap.max)
    }

    fn present(cap: &PowerCap) -> f64 {
        cap.present.unwrap_or(Self::unlimited(cap))
    }

    /// Whoever set it: Redfish sets the same caps.
    fn active(&self) -> Option<f64> {
        self.0
            .iter()
            .any(|(_, cap)| Self::present(cap) != Self::unlimited(cap))
            .then(|| self.sum(Self::present))
    }

    fn orders(&self, watts: impl Fn(&PowerCap) -> f64) -> Orders {
        let set = |cap: &PowerCap| Action::SetPowerCap { cap: cap.id.clone(), watts: watts(cap) };
        self.0.iter().map(|(slot, cap)| (slot.clone(), set(cap))).collect()
    }

    fn share(&self, watts: u16) -> Result<Orders, Code> {
        let (watts, range) = (f64::from(watts), self.sum(|cap| cap.min)..=self.sum(|cap| cap.max));
        range
            .contains(&watts)
            .then(|| self.orders(|cap| cap.share_of(watts, range.clone())))
            .ok_or(LIMIT_OUT_OF_RANGE)
    }
}

impl Meter {
    pub(super) fn sample(&mut self, parts: &Parts) {
        self.samples.retain(|(taken, _)| taken.elapsed().as_secs() < WINDOW as u64);
        self.samples.extend(watts(parts).map(|watts| (Instant::now(), watts)));
    }

    pub(super) fn reading(&self, parts: &Parts) -> Vec<u8> {
        const MEASURING: u8 = 0x40;
        let now = watts(parts);
        let all = Vec::from_iter(self.samples.iter().map(|(_, watts)| *watts).chain(now));
        let extreme = |pick: fn(f64, f64) -> f64| all.iter().copied().reduce(pick);
        let mean = extreme(|sum, watts| sum + watts).map(|sum| sum / all.len() as f64);
        let figures = [now, extreme(f64::min), extreme(f64::max), mean].map(|it| word(it.unwrap_or(0.0)));
        let period = self.samples.first().map_or(0, |(taken, _)| taken.elapsed().as_millis() as u32);
        let time = timestamp(parts.inventory.clock().now()).to_le_bytes();
        let state = if now.is_some() { MEASURING } else { 0 };
        [&[DCMI][..], figures.as_flattened(), &time, &period.to_le_bytes(), &[state]].concat()
    }

    /// The data comes with either code, since clients read the limit before they change one field of it.
    pub(super) fn limit(&self, parts: &Parts) -> Response {
        const CORRECTION_MS: u32 = 1000;
        let caps = match Caps::of(parts) {
            Ok(caps) => caps,
            Err(code) => return Err(code).into(),
        };
        let watts = caps.active().or(self.staged.map(f64::from)).unwrap_or(caps.sum(Caps::unlimited));
        Response {
            code: if caps.active().is_some() { Code::DONE } else { NO_ACTIVE_LIMIT },
            data: [&[DCMI, 0, 0, 0][..], &word(watts), &CORRECTION_MS.to_le_bytes(), &[0, 0, 1, 0]].concat(),
        }
    }

    pub(super) fn set_limit(&mut self, parts: &Parts, watts: u16) -> Result<Orders, Code> {
        let caps = Caps::of(parts)?;
        let orders = caps.share(watts)?;
        self.staged = Some(watts);
        Ok(caps.active().map(|_| orders).unwrap_or_default())
    }

    pub(super) fn activate(&mut self, parts: &Parts, is_on: bool) -> Result<Orders, Code> {
        let caps = Caps::of(parts)?;
        match (is_on, caps.active()) {
            (true, None) => caps.share(self.staged.ok_or(Code::NOT_IN_THIS_STATE)?),
            (false, Some(watts)) => {
                self.staged = Some(watts.round() as u16);
                Ok(caps.orders(Caps::unlimited))
            }
            _ => Ok(Vec::new()),
        }
    }
}
