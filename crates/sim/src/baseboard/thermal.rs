//! Fans move air, and air cools the accelerators and the board. The figures are plausible, not measured.

use std::collections::BTreeMap;
use std::time::Duration;

use sideband_model::platform::{BoardSensor, ControlLoop, Fan, SensorInput};

use super::Baseboard;
use crate::Fault;
use crate::gpu::{NOMINAL_AIRFLOW, sink_resistance};

const FULL_RPM: f64 = 16_000.0;
const AMBIENT_CELSIUS: f64 = 24.0;
const FAN_SECONDS: f64 = 1.0;
const BOARD_SECONDS: f64 = 20.0;
const HOST_WATTS: f64 = 220.0;
const STANDBY_WATTS: f64 = 15.0;

#[derive(Default)]
pub(super) struct Air {
    /// By fan, from 0 to 1.
    speeds: BTreeMap<String, f64>,
    /// By sensor: how far it is from the ambient temperature to its first threshold.
    warmth: BTreeMap<String, f64>,
    watts: f64,
    joules: f64,
}

fn approach(value: &mut f64, target: f64, step: Duration, seconds: f64) {
    *value += (target - *value) * (1.0 - (-step.as_secs_f64() / seconds).exp());
}

impl Air {
    pub(super) fn advance(&mut self, board: &Baseboard, duties: &BTreeMap<String, u8>, step: Duration) {
        let (sku, is_on) = (board.sku(), board.is_host_on());
        for fan in &sku.fans {
            // One that this BMC does not drive is another's.
            let wanted = duties.get(&fan.name).map_or(NOMINAL_AIRFLOW, |duty| f64::from(*duty) / 100.0);
            let speed = self.speeds.entry(fan.name.clone()).or_insert(wanted);
            approach(speed, wanted, step, FAN_SECONDS);
            if board.has(&fan.name, Fault::Stall) || (fan.host_on_only && !is_on) {
                *speed = 0.0;
            }
        }
        let flows = sku.slots.iter().map(|slot| (slot, self.flow(board, |it| it.slots.contains(&slot.name))));
        let devices: f64 = flows.map(|(slot, flow)| board.hardware.ventilate(&slot.name, flow)).sum();
        self.watts = if is_on { HOST_WATTS + devices } else { STANDBY_WATTS };
        self.joules += self.watts * step.as_secs_f64();
        for sensor in &sku.sensors {
            let flow = self.flow(board, |control| control.sensors.contains(&sensor.name));
            let settled = if is_on { 0.3 + 0.25 * sink_resistance(flow) } else { 0.05 };
            approach(self.warmth.entry(sensor.name.clone()).or_insert(settled), settled, step, BOARD_SECONDS);
        }
    }

    /// From the fans of the zones that follow a part, or else from all.
    fn flow(&self, board: &Baseboard, follows: impl Fn(&ControlLoop) -> bool) -> f64 {
        let zones = board.sku().zones.iter().filter(|zone| zone.loops.iter().any(&follows));
        let mut speeds =
            Vec::from_iter(zones.flat_map(|zone| &zone.fans).filter_map(|it| self.speeds.get(it)));
        if speeds.is_empty() {
            speeds.extend(self.speeds.values());
        }
        if speeds.is_empty() {
            NOMINAL_AIRFLOW
        } else {
            speeds.iter().copied().sum::<f64>() / speeds.len() as f64
        }
    }

    pub(super) fn rpm(&self, fan: &Fan) -> f64 {
        (self.speeds.get(&fan.name).unwrap_or(&NOMINAL_AIRFLOW) * FULL_RPM).round()
    }

    /// A healthy value, by the sensor's own thresholds.
    pub(super) fn read(&self, board: &Baseboard, sensor: &BoardSensor) -> f64 {
        let limits = sensor.thresholds;
        let (low, high) =
            (limits.lower_warning.or(limits.lower_critical), limits.upper_warning.or(limits.upper_critical));
        let within = |usual: f64| match (low, high) {
            (Some(low), Some(high)) => low.midpoint(high),
            (Some(low), None) => low * 1.1,
            (None, Some(high)) => high * 0.9,
            (None, None) => usual,
        };
        match sensor.input {
            SensorInput::Temperature if board.has(&sensor.name, Fault::Overheat) => {
                limits.upper_critical.or(high).unwrap_or(100.0) + 3.0
            }
            SensorInput::Temperature if sensor.name.to_ascii_lowercase().contains("inlet") => AMBIENT_CELSIUS,
            SensorInput::Temperature => {
                let warmth = self.warmth.get(&sensor.name).unwrap_or(&0.0);
                ((AMBIENT_CELSIUS + warmth * (high.unwrap_or(80.0) - AMBIENT_CELSIUS)) * 16.0).round() / 16.0
            }
            SensorInput::Voltage | SensorInput::Adc => within(12.0),
            SensorInput::Current => within(self.watts / 54.0),
            SensorInput::Power => {
                let meters = board.sku().sensors.iter().filter(|it| it.input == SensorInput::Power).count();
                within((self.watts / meters as f64).round())
            }
            SensorInput::Energy => self.joules,
        }
    }
}
