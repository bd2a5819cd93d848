//! Publishes what each bus achieves, and says when it cannot carry what is asked of it.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use sideband_bus::Bus;
use sideband_bus::owner::Networks;
use sideband_model::event::EventKind;
use sideband_model::inventory::{BusReport, Inventory};
use tokio::time::{Instant, sleep};

use crate::lock;
use crate::slot::SlotState;

const WINDOW: Duration = Duration::from_secs(5);
const TARGET_PERIOD: Duration = Duration::from_secs(1);
/// Below this load, a long sweep is a slow device's doing and not the bus's.
const FULL_LOAD: f64 = 0.85;

struct Watched<'a> {
    bus: &'a Bus,
    slots: Vec<&'a SlotState>,
    time_used: Duration,
    /// Whether the last window missed the target. One window may: a retry takes a third of a second.
    missed: bool,
    report: BusReport,
}

pub(crate) async fn run(networks: &Networks, slots: &[Arc<SlotState>], inventory: &Inventory) -> Infallible {
    let mut buses: Vec<_> = (networks.buses())
        .map(|bus| Watched {
            bus,
            slots: slots
                .iter()
                .map(Arc::as_ref)
                .filter(|slot| slot.slot.attachment.bus == bus.settings.name)
                .collect(),
            time_used: Duration::ZERO,
            missed: false,
            report: BusReport { name: bus.settings.name.clone(), ..BusReport::default() },
        })
        .collect();
    loop {
        inventory.report_buses(buses.iter().map(|watched| watched.report.clone()).collect());
        let start = Instant::now();
        sleep(WINDOW).await;
        buses.iter_mut().for_each(|watched| watched.review(start.elapsed(), inventory));
    }
}

impl Watched<'_> {
    fn review(&mut self, window: Duration, inventory: &Inventory) {
        let used =
            self.bus.time_used().saturating_sub(std::mem::replace(&mut self.time_used, self.bus.time_used()));
        let load = used.div_duration_f64(window).min(1.0);
        let sweeps = self.slots.iter().filter_map(|slot| Some(((*lock(&slot.sweep))?, *slot)));
        let slowest = sweeps.max_by_key(|(sweep, _)| *sweep);
        let late = slowest.filter(|(sweep, _)| *sweep > TARGET_PERIOD);
        let keeps_missing = late.filter(|_| self.missed);
        self.missed = late.is_some();

        let overloaded = keeps_missing.is_some() && load >= FULL_LOAD;
        match keeps_missing {
            Some((period, _)) if overloaded && !self.report.overloaded => {
                inventory.events().raise(&self.report.name, EventKind::BusOverloaded { period, load });
            }
            Some((_, slot)) if !overloaded => {
                slot.report_defect(
                    "it answers too slowly or too seldom for one thermal and power sweep a second".into(),
                );
            }
            _ => {}
        }
        if self.report.overloaded && !overloaded {
            inventory.events().raise(&self.report.name, EventKind::BusRecovered);
        }
        let counters = &self.bus.counters;
        self.report = BusReport {
            name: self.bus.settings.name.clone(),
            load,
            period: slowest.map(|(sweep, _)| sweep),
            overloaded,
            requests: counters.requests.get(),
            retries: counters.retries.get(),
            timeouts: counters.timeouts.get(),
            late_replies: counters.late_replies.get(),
            bad_frames: counters.bad_frames.get(),
        };
    }
}
