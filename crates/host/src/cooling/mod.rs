//! The fans. One loop decides every duty and waits on no chip; each fan then has a writer of its own.

mod law;
mod zone;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use sideband_model::board::BoardEvent;
use sideband_model::inventory::{Absence, FanReport, ZoneReport};
use sideband_model::platform::Fan;
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::sensors::rotor_ids;
use crate::{Shared, every};
use zone::{Control, Demand, Sight};

const TICK: Duration = Duration::from_millis(250);
/// A controller that has been reset, or has a watchdog, gets its duty again this soon.
const REFRESH: Duration = Duration::from_secs(2);
/// From standstill.
const SPIN_UP: Duration = Duration::from_secs(5);
/// Two slow readings in a row.
const STALL: Duration = Duration::from_millis(1250);

/// Between the loop and a fan's writer.
struct Output<'a> {
    fan: &'a Fan,
    duty: watch::Sender<u8>,
    refusal: watch::Sender<Option<String>>,
}

struct Watch<'a> {
    output: &'a Output<'a>,
    rotors: Vec<String>,
    /// When it was last allowed to stand still.
    rested: Instant,
    slow_since: Option<Instant>,
    fault: Option<String>,
}

pub(crate) fn describe(shared: &Shared) {
    let wiring = &shared.wiring;
    let fans = wiring.sku.fans.iter().map(|fan| FanReport {
        name: fan.name.clone(),
        rotors: rotor_ids(fan),
        duty: wiring.drives(fan).then(|| wiring.safe_duty(fan)),
        has_failed: false,
        is_shared: wiring.is_shared(fan),
    });
    let zones = wiring.sku.zones.iter().map(|zone| ZoneReport {
        name: zone.name.clone(),
        fans: zone.fans.clone(),
        spare_fans: zone.spare_fans as usize,
        failed_fans: 0,
        failsafe: None,
        is_shared: zone.shared && wiring.sku.enclosure.is_some(),
    });
    shared.inventory.update_board(|board| {
        (board.fans, board.zones, board.position) = (fans.collect(), zones.collect(), wiring.position);
    });
}

pub(crate) async fn run(shared: Arc<Shared>) {
    let wiring = &shared.wiring;
    let outputs = Vec::from_iter(wiring.sku.fans.iter().map(|fan| Output {
        fan,
        duty: watch::Sender::new(wiring.safe_duty(fan)),
        refusal: watch::Sender::new(None),
    }));
    if !outputs.is_empty() {
        let writers = outputs.iter().filter(|it| wiring.drives(it.fan)).map(|it| write(&shared, it));
        join(decide(&shared, &outputs), join_all(writers)).await;
    }
}

async fn write(shared: &Shared, output: &Output<'_>) {
    let (mut wanted, mut failed_before) = (output.duty.subscribe(), false);
    loop {
        let (fan, duty) = (output.fan.clone(), *wanted.borrow_and_update());
        let refusal = shared.wiring.write(move |it| it.drivers.circuits.set_duty(&fan, duty)).await.err();
        // One lost transfer is no failure.
        let is_repeated = std::mem::replace(&mut failed_before, refusal.is_some());
        output.refusal.send_replace(refusal.filter(|_| is_repeated).map(|error| error.to_string()));
        let _ = timeout(if failed_before { TICK * 2 } else { REFRESH }, wanted.changed()).await;
    }
}

async fn decide(shared: &Shared, outputs: &[Output<'_>]) {
    let (sku, started, mut ticks) = (&shared.wiring.sku, Instant::now(), every(TICK));
    let mut controls = Vec::from_iter(sku.zones.iter().map(Control::new));
    let mut fans = Vec::from_iter(outputs.iter().map(|output| Watch {
        output,
        rotors: rotor_ids(output.fan),
        rested: started,
        slow_since: None,
        fault: None,
    }));
    loop {
        ticks.tick().await;
        let (board, topology) = (shared.inventory.board(), shared.inventory.topology());
        let heat = shared.inventory.heat();
        let sight =
            Sight { sku, board: &board, topology: &topology, heat: &heat, now: Instant::now(), started };
        fans.iter_mut().for_each(|fan| fan.look(shared, &sight));
        let (mut duties, mut zones) = (vec![None; fans.len()], board.zones.clone());
        for (control, report) in controls.iter_mut().zip(&mut zones) {
            let zone = control.zone;
            let is_member = |fan: &Watch| zone.fans.contains(&fan.output.fan.name);
            let failed = Vec::from_iter(fans.iter().filter(|fan| is_member(fan) && fan.fault.is_some()));
            let Demand { duty: wanted, is_starting, failsafe } =
                control.demand(&sight, failed.first().map(|fan| fan.output.fan.name.as_str()));
            for (fan, duty) in fans.iter().zip(&mut duties).filter(|(fan, _)| is_member(fan)) {
                let least = if is_starting { fan.output.fan.default_duty } else { 0 };
                *duty = (*duty).max(Some(least.max(wanted.clamp(0.0, 100.0).round() as u8)));
            }
            report.failed_fans = failed.len();
            let is_ours = fans.iter().any(|fan| is_member(fan) && shared.wiring.drives(fan.output.fan));
            let cause = failsafe.filter(|_| is_ours);
            if cause.is_some() != report.failsafe.is_some() {
                shared
                    .raise(&zone.name, cause.clone().map_or(BoardEvent::FailsafeEnded, BoardEvent::Failsafe));
            }
            report.failsafe = cause;
        }
        let mut reports = board.fans.clone();
        for ((fan, duty), report) in fans.iter().zip(duties).zip(&mut reports) {
            let duty = duty.unwrap_or(fan.output.fan.default_duty).max(board.fan_floor);
            fan.output.duty.send_if_modified(|old| std::mem::replace(old, duty) != duty);
            (report.duty, report.has_failed) = (report.duty.map(|_| duty), fan.fault.is_some());
        }
        if (&reports, &zones) != (&board.fans, &board.zones) {
            shared.inventory.update_board(|board| (board.fans, board.zones) = (reports, zones));
        }
    }
}

impl Watch<'_> {
    fn look(&mut self, shared: &Shared, sight: &Sight) {
        let (Output { fan, duty, refusal }, now) = (self.output, sight.now);
        let may_rest = if shared.wiring.drives(fan) {
            *duty.borrow() == 0
        } else {
            sight.sku.zones.iter().any(|zone| zone.min_duty == 0 && zone.fans.contains(&fan.name))
        };
        if may_rest || (fan.host_on_only && sight.is_host_off()) {
            self.rested = now;
        }
        let speeds = self.rotors.iter().filter_map(|id| Some(sight.board.sensor(id)?.reading(now).value));
        let speeds = Vec::from_iter(speeds);
        let slow = speeds.iter().flatten().find(|rpm| **rpm < fan.min_rpm.into());
        self.slow_since =
            slow.filter(|_| now - self.rested > SPIN_UP).map(|_| self.slow_since.unwrap_or(now));
        let fault = match (&*refusal.borrow(), slow) {
            // Its controller may have no power either.
            _ if fan.host_on_only && now - self.rested <= SPIN_UP => None,
            (Some(error), _) => Some(format!("its duty cannot be set: {error}")),
            _ if speeds.contains(&Err(Absence::Stale)) => Some("its speed cannot be read".into()),
            (_, Some(rpm)) if self.slow_since.is_some_and(|since| now - since >= STALL) => {
                Some(format!("it has stalled: {rpm} RPM, and {} is the least", fan.min_rpm))
            }
            _ => None,
        };
        if fault.is_some() != self.fault.is_some() {
            shared.raise(&fan.name, fault.clone().map_or(BoardEvent::FanBack, BoardEvent::FanFailed));
        }
        self.fault = fault;
    }
}
