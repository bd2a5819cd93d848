//! A load that varies, and the power and heat that follow from it.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::{Fault, Random};

const IDLE_WATTS: f64 = 90.0;
const FULL_WATTS: f64 = 650.0;
const INLET_CELSIUS: f64 = 28.0;
/// From the die to its heat sink, and again from there to the air at the nominal flow.
const CELSIUS_PER_WATT: f64 = 0.031;
/// As if the cold plate had come loose.
const OVERHEAT_CELSIUS: f64 = 70.0;
const DIE_SECONDS: f64 = 3.0;
const SINK_SECONDS: f64 = 20.0;
/// As a share of what the fans can move. It is also the flow where no fans are simulated.
pub(crate) const NOMINAL_AIRFLOW: f64 = 0.65;

/// 1 at the nominal flow.
pub(crate) fn sink_resistance(airflow: f64) -> f64 {
    (1.0 + 1.3 * (airflow - NOMINAL_AIRFLOW)).recip().min(3.0)
}

#[derive(Debug, Clone)]
pub(super) struct Load {
    phase: f64,
    updated: Duration,
    /// From 0 to 1, after any cap.
    pub(super) utilisation: f64,
    pub(super) watts: f64,
    pub(super) joules: f64,
    pub(super) airflow: f64,
    /// Of the die above its heat sink, and of that above the inlet.
    die_rise: f64,
    sink_rise: f64,
}

/// How a reading follows from the load.
#[derive(Debug, Clone, Copy)]
pub(super) enum Source {
    /// The inlet's temperature, and this share of the die's rise above it.
    Heat(f64),
    /// This share of the module's power.
    Power(f64),
    Energy,
    /// A rail of these volts, which sags a little under load.
    Voltage(f64),
    /// A share of the power, on a rail of these volts.
    Current(f64, f64),
}

impl Load {
    pub(super) fn new(random: &mut Random) -> Self {
        let phase = random.fraction() * 600.0;
        Self {
            phase,
            updated: Duration::ZERO,
            utilisation: 0.0,
            watts: IDLE_WATTS,
            joules: 0.0,
            airflow: NOMINAL_AIRFLOW,
            die_rise: 5.0,
            sink_rise: 10.0,
        }
    }

    pub(super) fn advance(&mut self, now: Duration, cap: Option<f64>, faults: &BTreeSet<Fault>) {
        let step = now.saturating_sub(std::mem::replace(&mut self.updated, now)).as_secs_f64();
        let time = now.as_secs_f64() + self.phase;
        let demand = match () {
            () if faults.contains(&Fault::FullLoad) => 1.0,
            () if faults.contains(&Fault::Idle) => 0.0,
            () => 0.55 + 0.3 * (time / 9.0).sin() + 0.12 * (time / 2.3).sin(),
        };
        self.watts = (IDLE_WATTS + demand * (FULL_WATTS - IDLE_WATTS)).min(cap.unwrap_or(f64::MAX));
        self.utilisation = ((self.watts - IDLE_WATTS) / (FULL_WATTS - IDLE_WATTS)).max(0.0);
        self.joules += self.watts * step;
        let (heat, is_loose) = (self.watts * CELSIUS_PER_WATT, faults.contains(&Fault::Overheat));
        let settled = heat + if is_loose { OVERHEAT_CELSIUS } else { 0.0 };
        self.die_rise += (settled - self.die_rise) * (1.0 - (-step / DIE_SECONDS).exp());
        let settled = heat * sink_resistance(self.airflow);
        self.sink_rise += (settled - self.sink_rise) * (1.0 - (-step / SINK_SECONDS).exp());
    }

    /// With a sensor's noise.
    pub(super) fn read(&self, source: Source, random: &mut Random) -> f64 {
        let noise = 1.0 + (random.fraction() - 0.5) * 0.004;
        match source {
            Source::Heat(share) => (INLET_CELSIUS + (self.die_rise + self.sink_rise) * share) * noise,
            Source::Power(share) => self.watts * share * noise,
            Source::Energy => self.joules,
            Source::Voltage(volts) => volts * (1.0 - 0.02 * self.utilisation) * noise,
            Source::Current(share, volts) => self.watts * share / volts * noise,
        }
    }
}
