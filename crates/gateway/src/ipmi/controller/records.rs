//! One sensor: its record (sections 43.1 and 43.2), and its reading (section 35.14).

use sideband_model::inventory::{Health, Quantity, SensorInfo};
use tokio::time::Instant;

use super::scale::{Scale, limits};
use super::{Answer, Code, chassis};
use crate::Parts;
use crate::ipmi::codec::message::BMC_ADDRESS;
use crate::lan::catalogue::Probe;

/// LUN 2 is for messages to the host's software.
pub(super) const LUNS: [u8; 3] = [0, 1, 3];
/// Number 255 is reserved.
pub(super) const SENSORS_IN_A_LUN: u32 = 255;
/// Event and reading types (table 42-1).
pub(super) const THRESHOLD: u8 = 0x01;
pub(super) const SEVERITY: u8 = 0x07;
pub(super) const SPECIFIC: u8 = 0x6f;
/// The event of going beyond each of [`limits`].
pub(super) const CROSSINGS: [u8; 6] = [0, 2, 4, 7, 9, 11];
pub(super) const ACPI_ON: u8 = 0;
pub(super) const ACPI_OFF: u8 = 5;

pub(super) struct Sensor {
    pub(super) key: String,
    pub(super) lun: u8,
    pub(super) number: u8,
    pub(super) source: Source,
}

pub(super) enum Source {
    Number(Probe, Scale),
    BoardHealth,
    SlotHealth(usize),
    FanHealth(usize),
    HostPower,
    Intrusion,
}

/// Its sensor type and its unit (tables 42-3 and 43-15).
fn codes(quantity: Quantity) -> (u8, u8) {
    const OTHER_UNITS: u8 = 0x0b;
    match quantity {
        Quantity::Celsius => (0x01, 1),
        Quantity::Volts => (0x02, 4),
        Quantity::Amperes => (0x03, 5),
        Quantity::Rpm => (0x04, 18),
        Quantity::Watts => (OTHER_UNITS, 6),
        Quantity::Hertz => (OTHER_UNITS, 19),
        Quantity::Percent | Quantity::Joules | Quantity::Other => (OTHER_UNITS, 0),
    }
}

fn mask(bits: impl IntoIterator<Item = bool>) -> u8 {
    bits.into_iter().zip(0..8).fold(0, |mask, (is_set, bit)| mask | (u8::from(is_set) << bit))
}

/// Table 43-8, after the header. It ends with its name.
pub(super) fn fru_locator(device: u8, [entity, instance]: [u8; 2]) -> Vec<u8> {
    const LOGICAL: u8 = 0x80;
    const FRU_INVENTORY: u8 = 0x10;
    vec![BMC_ADDRESS, device, LOGICAL, 0, 0, FRU_INVENTORY, 0, entity, instance, 0]
}

impl Source {
    pub(super) fn analog(&self) -> Option<(&SensorInfo, Scale)> {
        let Self::Number(probe, scale) = self else { return None };
        Some((probe.read()?.0, *scale))
    }

    /// A value that its scale cannot show, and a wider one could.
    pub(super) fn outgrown(&self) -> Option<f64> {
        let Self::Number(probe, scale) = self else { return None };
        let (info, reading) = probe.read()?;
        let fits_wider =
            |value: &f64| Scale::of(info, Some(*value)).and_then(|it| it.exact(*value)).is_some();
        reading.value.ok().filter(|value| *value > 0.0 && scale.exact(*value).is_none()).filter(fits_wider)
    }

    /// Its sensor type, and its event and reading type.
    pub(super) fn types(&self) -> [u8; 2] {
        match self {
            Self::Number(..) => [self.analog().map_or(0, |(info, _)| codes(info.quantity).0), THRESHOLD],
            Self::BoardHealth => [0x15, SEVERITY],
            Self::SlotHealth(_) => [0x17, SEVERITY],
            Self::FanHealth(_) => [0x04, SEVERITY],
            Self::HostPower => [0x22, SPECIFIC],
            Self::Intrusion => [0x05, SPECIFIC],
        }
    }
}

impl Sensor {
    /// The record's type, and what lies between its header and its name.
    pub(super) fn record(&self, entity: [u8; 2]) -> (u8, Vec<u8>) {
        const SCANNED: u8 = 0x03;
        /// It rearms itself, and its events cannot be switched off singly.
        const CAPABILITIES: u8 = 0x42;
        const READABLE_THRESHOLDS: u8 = 0x04;
        const FIXED_THRESHOLDS: u8 = 0x0c;
        let start = |more: u8| {
            [
                &[BMC_ADDRESS, self.lun, self.number][..],
                &entity,
                &[SCANNED, CAPABILITIES | more],
                &self.source.types(),
            ]
            .concat()
        };
        let Some((info, scale)) = self.source.analog() else {
            let [low, high] = match self.source {
                Source::HostPower => (1u16 << ACPI_ON) | (1 << ACPI_OFF),
                Source::Intrusion => 1,
                _ => 0x107,
            }
            .to_le_bytes();
            const NOT_ANALOG: u8 = 0xc0;
            return (2, [&start(0)[..], &[low, high, 0, 0, low, high, NOT_ANALOG], &[0; 10]].concat());
        };
        let limits = limits(&info.thresholds);
        let readable = mask(limits.map(|limit| limit.is_some()));
        let events =
            limits.iter().zip(CROSSINGS).fold(0u16, |all, (it, bit)| all | (u16::from(it.is_some()) << bit));
        let [asserted, deasserted] =
            [readable & 7, readable >> 3].map(|it| (events | (u16::from(it) << 12)).to_le_bytes());
        let [lnc, lc, lnr, unc, uc, unr] = limits.map(|limit| limit.map_or(0, |limit| scale.nearest(limit)));
        let units = [u8::from(info.quantity == Quantity::Percent), codes(info.quantity).1, 0];
        let access = match (readable, self.lun) {
            (0, _) => 0,
            (_, 0) => READABLE_THRESHOLDS,
            // FreeIPMI would ask LUN 0 for them, and show another sensor's.
            _ => FIXED_THRESHOLDS,
        };
        let fields: [&[u8]; 9] = [
            &start(access),
            &asserted,
            &deasserted,
            &[readable, 0],
            &units,
            &[0],
            &scale.factors(),
            &[0, 0, 0, 0, 0xff, 0, unr, uc, unc, lnr, lc, lnc],
            &[0; 5],
        ];
        (1, fields.concat())
    }

    pub(super) fn thresholds(&self) -> Answer {
        let (info, scale) = self.source.analog().ok_or(Code::WRONG_SENSOR_TYPE)?;
        let limits = limits(&info.thresholds);
        let raw = limits.map(|limit| limit.map_or(0, |limit| scale.nearest(limit)));
        Ok([&[mask(limits.map(|limit| limit.is_some()))][..], &raw].concat())
    }

    pub(super) fn reading(&self, parts: &Parts) -> Vec<u8> {
        const SCANNING: u8 = 0xc0;
        const UNAVAILABLE: u8 = 0x20;
        let (board, now) = (parts.inventory.board(), Instant::now());
        let state = |bit: u8| (0, 1 << bit);
        let health = |health: Option<Health>| health.map(|health| state(health as u8));
        let known = match &self.source {
            Source::Number(probe, scale) => measure(probe, *scale),
            Source::BoardHealth => health(board.health(now)),
            Source::SlotHealth(slot) => {
                health(parts.inventory.topology().modules.get(*slot).and_then(|it| it.health()))
            }
            Source::FanHealth(fan) => health(
                board.fans.get(*fan).map(|it| if it.has_failed { Health::Critical } else { Health::Ok }),
            ),
            Source::HostPower => {
                chassis::is_on(parts).map(|is_on| state(if is_on { ACPI_ON } else { ACPI_OFF }))
            }
            Source::Intrusion => board.is_open.map(|is_open| (0, u8::from(is_open))),
        };
        let (raw, states) = known.unwrap_or_default();
        vec![raw, if known.is_some() { SCANNING } else { SCANNING | UNAVAILABLE }, states, 0x80]
    }
}

/// The thresholds are judged on the exact value. One beyond the scale is served only if it is an alarm.
fn measure(probe: &Probe, scale: Scale) -> Option<(u8, u8)> {
    const RESERVED: u8 = 0xc0;
    let (info, reading) = probe.read()?;
    let value = reading.value.ok()?;
    let is_beyond = |(limit, place): (Option<f64>, u8)| {
        limit.is_some_and(|it| if place < 3 { value <= it } else { value >= it })
    };
    let crossed = mask(limits(&info.thresholds).into_iter().zip(0..).map(is_beyond));
    let raw = scale.exact(value).or((crossed != 0).then(|| scale.nearest(value)))?;
    Some((raw, RESERVED | crossed))
}
