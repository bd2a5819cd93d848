//! Reading sensors. Each has its own moment in the sweep, so the bus is loaded evenly and no gap is long.

use std::convert::Infallible;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use sideband_bus::{CallError, Priority};
use sideband_model::event::EventKind;
use sideband_model::inventory::{Absence, EntityKind, Health, Quantity, Sensor};
use sideband_model::platform::MAX_PORTS;
use sideband_wire::pldm::sensor::{
    EventEnable, GetSensorReading, GetStateSensorReadings, SensorEnable, SensorOperation,
    SetNumericSensorEnable,
};
use tokio::time::{Instant, sleep, sleep_until};

use crate::description::{Conversion, Description, StateSensor, worst_health};
use crate::lock;
use crate::session::{End, Session, answered};
use crate::vendor::SensorGroup;

/// Under a second, so that waiting for the bus leaves no gap above one.
pub(crate) const THERMAL_PERIOD: Duration = Duration::from_millis(925);
const OTHER_PERIOD: Duration = Duration::from_secs(2);
const STATE_PERIOD: Duration = Duration::from_secs(5);
/// Other sensors give way to late thermal ones, for up to this long each.
const MAX_YIELD: Duration = Duration::from_secs(1);
const LATE: Duration = Duration::from_millis(100);
/// A thermal reading that starts later than this keeps slow and bulk work off the bus until it has its answer.
const CATCH_UP_FROM: Duration = Duration::from_millis(10);
/// A sensor that twice gets no answer from a device that otherwise answers rests for this long.
const REST: Duration = Duration::from_secs(10);
/// A reading must be this far inside a threshold before its sensor is reported as better.
const RECOVERY_MARGIN: f64 = 0.02;

pub(crate) fn is_thermal(quantity: Quantity) -> bool {
    matches!(quantity, Quantity::Celsius | Quantity::Watts)
}

/// One request that is made again and again.
pub(crate) struct Job {
    thermal: bool,
    source: Source,
    history: Mutex<History>,
}

/// Indices are into the description's sensors.
pub(crate) enum Source {
    Pldm {
        id: u16,
        index: usize,
        conversion: Conversion,
        needs_enabling: bool,
    },
    /// Each member is a sample's tag, and its sensor.
    Vendor {
        group: &'static SensorGroup,
        members: Vec<(u8, usize)>,
    },
}

#[derive(Default)]
struct History {
    silences: u8,
    resting_until: Option<Instant>,
    /// For each sensor that is past a threshold, the health that was last announced.
    alarms: Vec<(usize, Health)>,
}

impl Job {
    pub(crate) fn new(thermal: bool, source: Source) -> Self {
        Self { thermal, source, history: Mutex::default() }
    }
}

pub(crate) async fn run(session: &Session<'_>) -> Infallible {
    let mut descriptions = session.description.subscribe();
    loop {
        let description = descriptions.borrow_and_update().clone();
        let (thermal, other): (Vec<_>, Vec<_>) = description.jobs.iter().partition(|job| job.thermal);
        tokio::select! {
            biased;
            never = poll_thermal(session, &description, &thermal) => match never {},
            never = poll_others(session, &description, &other) => match never {},
            never = poll_states(session, &description) => match never {},
            _ = descriptions.changed() => {}
        }
    }
}

/// Spreads turns evenly over a period. After a delay it catches up, by at most one period.
struct Pace {
    period: Duration,
    step: Duration,
    due: Instant,
}

impl Pace {
    /// Never ends if there are no turns to spread.
    async fn new(period: Duration, turns: usize) -> Self {
        match period.checked_div(turns as u32) {
            Some(step) => Self { period, step, due: Instant::now() },
            None => std::future::pending().await,
        }
    }

    /// Says how late this turn is.
    async fn turn(&mut self) -> Duration {
        sleep_until(self.due).await;
        let late = self.due.elapsed();
        self.due += self.step + late.saturating_sub(self.period);
        late
    }
}

async fn poll_thermal(session: &Session<'_>, description: &Description, jobs: &[&Job]) -> Infallible {
    let (mut pace, mut sweep_start) = (Pace::new(THERMAL_PERIOD, jobs.len()).await, None);
    let mut catching_up = None;
    loop {
        for (position, job) in jobs.iter().enumerate() {
            catching_up.take_if(|_| pace.due.elapsed() <= CATCH_UP_FROM);
            let late = pace.turn().await;
            session.behind.store(late > LATE, Relaxed);
            if late > CATCH_UP_FROM && catching_up.is_none() {
                catching_up = Some(session.endpoint.bus().catch_up());
            }
            if position == 0 {
                *lock(&session.slot.sweep) = sweep_start.replace(Instant::now()).map(|start| start.elapsed());
            }
            attempt(session, description, job, Priority::Thermal).await;
        }
    }
}

async fn poll_others(session: &Session<'_>, description: &Description, jobs: &[&Job]) -> Infallible {
    let mut pace = Pace::new(OTHER_PERIOD, jobs.len()).await;
    loop {
        for job in jobs {
            pace.turn().await;
            give_way(session).await;
            attempt(session, description, job, Priority::Slow).await;
        }
    }
}

async fn poll_states(session: &Session<'_>, description: &Description) -> Infallible {
    let mut pace = Pace::new(STATE_PERIOD, description.state_sensors.len()).await;
    loop {
        for sensor in &description.state_sensors {
            pace.turn().await;
            give_way(session).await;
            // Silence has already cast doubt on the device.
            let _ = read_states(session, description, sensor, Priority::Slow).await;
            publish_states(session, description, sensor);
        }
    }
}

/// A device answers one PLDM request at a time, so on a slow one every other sensor costs a thermal reading.
async fn give_way(session: &Session<'_>) {
    if session.behind.load(Relaxed) {
        sleep(MAX_YIELD).await;
    }
}

/// The first sweep, as fast as the bus allows.
pub(crate) async fn read_all(session: &Session<'_>, description: &Description) -> Result<(), End> {
    for sensor in &description.state_sensors {
        if read_states(session, description, sensor, Priority::Slow).await.is_err() {
            session.check_identity().await?;
        }
    }
    // Thermal sensors come last, so that they are the freshest when polling starts.
    let (thermal, other): (Vec<_>, Vec<_>) = description.jobs.iter().partition(|job| job.thermal);
    for job in other.into_iter().chain(thermal) {
        if let Source::Pldm { id: sensor_id, needs_enabling: true, .. } = job.source {
            let enable = SensorEnable {
                operational_state: SensorOperation::ENABLED,
                event_message_enable: EventEnable::NO_CHANGE,
            };
            // If it refuses, its readings will say that it is disabled.
            let _ =
                answered(session.call(Priority::Slow, SetNumericSensorEnable { sensor_id, enable }).await)?;
        }
        let priority = if job.thermal { Priority::Thermal } else { Priority::Slow };
        if read(session, description, job, priority).await.is_err() {
            session.check_identity().await?;
        }
    }
    Ok(())
}

/// For a sensor that the device has sent an event about.
pub(crate) async fn refresh(session: &Session<'_>, sensor_id: u16) {
    let description = session.description.borrow().clone();
    let is_it = |job: &&Job| matches!(job.source, Source::Pldm { id, .. } if id == sensor_id);
    if let Some(job) = description.jobs.iter().find(is_it) {
        attempt(session, &description, job, Priority::Control).await;
    } else if let Some(sensor) = description.state_sensors.iter().find(|sensor| sensor.id == sensor_id) {
        // Silence has already cast doubt on the device.
        let _ = read_states(session, &description, sensor, Priority::Control).await;
        publish_states(session, &description, sensor);
    }
}

async fn attempt(session: &Session<'_>, description: &Description, job: &Job, priority: Priority) {
    if lock(&job.history).resting_until.is_some_and(|until| Instant::now() < until) {
        return;
    }
    let silent = read(session, description, job, priority).await.is_err();
    let mut history = lock(&job.history);
    history.silences = if silent { history.silences.saturating_add(1) } else { 0 };
    history.resting_until = (history.silences >= 2).then(|| Instant::now() + REST);
}

/// Only silence is an error. The last reading then stands until it is stale.
async fn read(
    session: &Session<'_>,
    description: &Description,
    job: &Job,
    priority: Priority,
) -> Result<(), CallError> {
    let record = |index: usize, value: Result<f64, Absence>| match (description.sensors.get(index), value) {
        (Some(sensor), Ok(value)) => {
            sensor.record(value, Instant::now());
            announce(session, &mut lock(&job.history).alarms, index, sensor, value);
        }
        (Some(sensor), Err(why)) => sensor.record_absence(why),
        (None, _) => {}
    };
    match &job.source {
        Source::Pldm { id, index, conversion, .. } => {
            let reading = answered(
                session.call(priority, GetSensorReading { sensor_id: *id, rearm_event_state: 0 }).await,
            )?;
            let value = match reading.map(|reading| (reading.operational_state, reading.present_reading)) {
                Ok((SensorOperation::ENABLED, raw)) => Ok(conversion.value(raw)),
                Ok((SensorOperation::DISABLED, _)) => Err(Absence::Disabled),
                Ok((SensorOperation::FAILED, _)) => Err(Absence::Failed),
                _ => Err(Absence::Unavailable),
            };
            record(*index, value);
        }
        Source::Vendor { group, members } => {
            let samples = answered(group.read(session, priority).await)?.unwrap_or_default();
            for (tag, index) in members {
                let value = samples.iter().find(|(sample, _)| sample == tag).and_then(|(_, value)| *value);
                record(*index, value.ok_or(Absence::Unavailable));
            }
        }
    }
    Ok(())
}

fn announce(
    session: &Session<'_>,
    alarms: &mut Vec<(usize, Health)>,
    index: usize,
    sensor: &Sensor,
    value: f64,
) {
    let from = alarms.iter().find(|(alarm, _)| *alarm == index).map_or(Health::Ok, |(_, health)| *health);
    let judge = |value| sensor.info.thresholds.judge(value);
    let to = match judge(value) {
        worse if worse >= from => worse,
        _ => from.min(judge(value * (1.0 + RECOVERY_MARGIN)).max(judge(value * (1.0 - RECOVERY_MARGIN)))),
    };
    if to != from {
        alarms.retain(|(alarm, _)| *alarm != index);
        alarms.extend((to != Health::Ok).then_some((index, to)));
        session.slot.raise(EventKind::SensorHealthChanged {
            sensor: sensor.info.id.clone(),
            value,
            from,
            to,
        });
    }
}

async fn read_states(
    session: &Session<'_>,
    description: &Description,
    sensor: &StateSensor,
    priority: Priority,
) -> Result<(), CallError> {
    let request = GetStateSensorReadings { sensor_id: sensor.id, rearm_mask: 0, reserved: 0 };
    let answer = answered(session.call(priority, request).await);
    let readings = answer.iter().flatten().flat_map(|answer| &answer.readings.0);
    let mut readings =
        readings.map(|r| Some(r.present_state).filter(|_| r.operational_state == SensorOperation::ENABLED));
    for (state, set) in lock(&description.states).iter_mut().skip(sensor.first).zip(&sensor.sets) {
        state.value = readings.next().flatten().and_then(|reading| StateSensor::value(*set, reading));
    }
    answer.map(drop)
}

/// Only the members of the sensor just read are compared, so that a sweep's work grows no faster than its sensors.
fn publish_states(session: &Session<'_>, description: &Description, sensor: &StateSensor) {
    let (before, states) = (session.slot.module(), lock(&description.states));
    let members = sensor.first..sensor.first + sensor.sets.len();
    if before.states.get(members.clone()) == states.get(members) {
        return;
    }
    let health = worst_health(&states);
    session.slot.update(|module| (module.states, module.reported_health) = (states.clone(), health));
    if let Some(health) = health.filter(|health| *health != before.reported_health.unwrap_or(Health::Ok)) {
        session.slot.raise(EventKind::HealthChanged(health));
    }
    let after = session.slot.module();
    for kind in [EntityKind::Link, EntityKind::Pcie] {
        for port in (0..MAX_PORTS).take(after.parts(kind).len()) {
            if let (Some(was_up), Some(is_up)) = (before.link(kind, port).is_up, after.link(kind, port).is_up)
                && was_up != is_up
            {
                session.slot.raise(EventKind::LinkChanged { is_pcie: kind == EntityKind::Pcie, port, is_up });
            }
        }
    }
}
