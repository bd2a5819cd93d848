//! One zone: what its inputs ask of its fans.

use std::collections::BTreeMap;
use std::time::Duration;

use sideband_model::inventory::{
    Absence, Board, EntityKind, Heat, Module, ModuleState, Quantity, Sensor, Topology,
};
use sideband_model::platform::{EVERY_BASEBOARD, Sku, Zone};
use tokio::time::Instant;

use super::law::Memory;
use crate::sensors::STALE_AFTER;

/// OCP gives a device this long from power-on.
const BOOT_TIME: Duration = Duration::from_secs(60);
/// After the daemon starts, a slot looks empty for a while only because it has not been reached.
const FIRST_LOOK: Duration = Duration::from_secs(5);
/// A baseboard's controller is asked each second.
const BASEBOARD_SILENCE: Duration = Duration::from_secs(4);

pub(super) struct Sight<'a> {
    pub(super) sku: &'a Sku,
    pub(super) board: &'a Board,
    pub(super) topology: &'a Topology,
    pub(super) heat: &'a BTreeMap<String, Heat>,
    pub(super) now: Instant,
    pub(super) started: Instant,
}

enum Input {
    Fresh(f64, Instant),
    /// It makes no heat now.
    Cold,
    /// It has power, and has not given its first reading.
    Awaited,
    Lost,
}

pub(super) struct Demand {
    pub(super) duty: f64,
    /// An input is awaited, so no fan may be below its default duty.
    pub(super) is_starting: bool,
    /// Why the zone is at its failsafe duty or above.
    pub(super) failsafe: Option<String>,
}

pub(super) struct Control<'a> {
    pub(super) zone: &'a Zone,
    loops: Vec<Memory>,
    awaited_since: Option<Instant>,
    /// The last demand. At the start it is the failsafe duty, since the host may be under any load.
    duty: f64,
    host_was_off: Option<Instant>,
}

impl<'a> Control<'a> {
    pub(super) fn new(zone: &'a Zone) -> Self {
        let loops = zone.loops.iter().map(|_| Memory::default()).collect();
        Self { zone, loops, awaited_since: None, duty: zone.failsafe_duty.into(), host_was_off: None }
    }

    pub(super) fn demand(&mut self, sight: &Sight, failed_fan: Option<&str>) -> Demand {
        let floor = f64::from(self.zone.min_duty);
        self.host_was_off = sight.is_host_off().then_some(sight.now).or(self.host_was_off);
        let may_be_booting = self.host_was_off.is_some_and(|then| sight.now - then <= BOOT_TIME);
        let (mut duty, mut awaited, mut lost) = (floor, None, None);
        for (control, memory) in self.zone.loops.iter().zip(&mut self.loops) {
            let sensors = control.sensors.iter().map(|name| (name, sight.sensor(name)));
            let mut hottest: Option<(f64, Instant)> = None;
            let slots = control.slots.iter().map(|name| (name, sight.slot(name)));
            let is_followed = |name| control.baseboards.iter().any(|it| it == name || it == EVERY_BASEBOARD);
            let baseboards =
                sight.heat.iter().filter(|(name, _)| is_followed(*name)).flat_map(|(name, heat)| {
                    sight.baseboard(*heat, may_be_booting).map(|input| (name, input))
                });
            for (name, input) in sensors.chain(slots).chain(baseboards) {
                match input {
                    Input::Fresh(value, taken) => {
                        hottest =
                            Some(hottest.map_or((value, taken), |it| (it.0.max(value), it.1.max(taken))));
                    }
                    Input::Cold => {}
                    Input::Awaited => awaited = Some(name),
                    Input::Lost => lost = Some(name),
                }
            }
            match hottest {
                Some((value, taken)) => duty = duty.max(memory.duty(&control.law, floor, value, taken)),
                None => memory.pause(),
            }
        }
        self.awaited_since = awaited.map(|_| self.awaited_since.unwrap_or(sight.now));
        let overdue = awaited.filter(|_| self.awaited_since.is_some_and(|it| sight.now - it > BOOT_TIME));
        let failed = failed_fan.map(|name| format!("{name} has failed"));
        let failsafe = failed.or(lost.or(overdue).map(|name| format!("{name} gives no temperature")));
        // The inputs that are left may ask for more than the failsafe duty.
        if failsafe.is_some() {
            duty = duty.max(self.zone.failsafe_duty.into());
        }
        // A card whose controller starts again may be as hot as it was.
        self.duty = if awaited.is_some() { duty.max(self.duty) } else { duty };
        Demand { duty: self.duty, is_starting: awaited.is_some(), failsafe }
    }
}

impl Sight<'_> {
    pub(super) fn is_host_off(&self) -> bool {
        self.board.is_host_on() == Some(false)
    }

    fn sensor(&self, name: &str) -> Input {
        let needs_host = self.sku.sensors.iter().any(|sensor| sensor.name == name && sensor.host_on_only);
        match self.board.sensor(name) {
            Some(_) if needs_host && self.is_host_off() => Input::Cold,
            Some(sensor) if sensor.reading(self.now).value == Err(Absence::Disabled) => Input::Awaited,
            Some(sensor) => self.reading(sensor),
            None => Input::Lost,
        }
    }

    fn slot(&self, name: &str) -> Input {
        let Some(module) = self.topology.module(name).filter(|_| !self.is_host_off()) else {
            return Input::Cold;
        };
        match module.state {
            ModuleState::Absent if self.now - self.started < FIRST_LOOK => Input::Awaited,
            ModuleState::Absent => Input::Cold,
            ModuleState::PoweredOff if self.board.is_host_on().is_none() => Input::Cold,
            ModuleState::PoweredOff | ModuleState::Present | ModuleState::Starting => Input::Awaited,
            ModuleState::Degraded | ModuleState::Gone => Input::Lost,
            ModuleState::Ready => self.hottest(module),
        }
    }

    /// Those of its accelerators that give a temperature, and the rest. Its controller may run on the host's power.
    fn baseboard(&self, heat: Heat, may_be_booting: bool) -> [Input; 2] {
        match heat {
            Heat::Hottest { celsius, heard, is_whole } if self.now - heard <= BASEBOARD_SILENCE => {
                [Input::Fresh(celsius, heard), if is_whole { Input::Cold } else { Input::Awaited }]
            }
            _ if heat == Heat::Cold || self.is_host_off() => [Input::Cold, Input::Cold],
            _ if heat == Heat::Awaited || may_be_booting => [Input::Cold, Input::Awaited],
            _ => [Input::Cold, Input::Lost],
        }
    }

    /// Of the accelerator's own temperatures, or else of any that the device has. One that is lost might be it.
    fn hottest(&self, module: &Module) -> Input {
        let mut sensors = Vec::from_iter(module.sensors_on(EntityKind::Accelerator, Quantity::Celsius));
        if sensors.is_empty() {
            sensors.extend(module.sensors.iter().filter(|sensor| sensor.info.quantity == Quantity::Celsius));
        }
        sensors.retain(|sensor| sensor.reading(self.now).value != Err(Absence::Disabled));
        let worse = |one, other| match (one, other) {
            (Input::Lost, _) | (_, Input::Lost) => Input::Lost,
            (Input::Fresh(one, then), Input::Fresh(other, now)) => {
                Input::Fresh(one.max(other), then.max(now))
            }
            _ => Input::Awaited,
        };
        sensors.into_iter().map(|sensor| self.reading(sensor)).reduce(worse).unwrap_or(Input::Lost)
    }

    /// Cooling gives up on a reading sooner than Redfish does on a device's.
    fn reading(&self, sensor: &Sensor) -> Input {
        let reading = sensor.reading(self.now);
        match (reading.value, reading.taken) {
            (Ok(value), Some(taken)) if self.now - taken <= STALE_AFTER => Input::Fresh(value, taken),
            (Err(Absence::NotReadYet), _) => Input::Awaited,
            _ => Input::Lost,
        }
    }
}
