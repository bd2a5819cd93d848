//! One job from start to end, whatever its devices do.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use sideband_bus::owner::Networks;
use sideband_model::inventory::{Inventory, ModuleState};
use sideband_model::update::{DeviceJob, Job, Part, Phase, Rejection, Remedy};
use sideband_wire::package::Layer;
use tokio::time::{Instant, sleep};

use super::{Staged, Updater, plan, transfer};
use crate::slot::SlotState;

const TICK: Duration = Duration::from_millis(250);
/// For a device that is not ready when a job starts.
const DISCOVERY_PATIENCE: Duration = Duration::from_secs(30);
/// For a device that is lost in the middle. By then it has given up too (FD_T1).
const ABSENCE_PATIENCE: Duration = Duration::from_secs(150);
pub(super) const CANCELLED: &str = "the update was cancelled";

pub(crate) struct Overseer<'a> {
    pub(crate) updater: &'a Updater,
    pub(crate) slots: &'a [Arc<SlotState>],
    pub(crate) networks: &'a Networks,
    pub(crate) inventory: &'a Inventory,
}

impl Overseer<'_> {
    pub(crate) async fn run(&self) -> Infallible {
        let Updater { updates, staged, .. } = self.updater;
        loop {
            let _ = updates.watch().wait_for(|job| !job.ended).await.map(drop);
            match self.prepare().await {
                Ok(()) => self.oversee().await,
                Err(rejection) => {
                    updates.change(|job| (job.rejection, job.devices) = (Some(rejection), BTreeMap::new()))
                }
            }
            // The results go to flash before the package goes, and the package before the next can come.
            self.updater.save_or_warn().await;
            staged.send_replace(None);
            let file = updates.look(|job| job.file.clone());
            let _ = tokio::task::spawn_blocking(|| std::fs::remove_file(file)).await;
            updates.change(|job| (job.ended, job.time_left) = (true, None));
            self.updater.save_or_warn().await;
        }
    }

    async fn prepare(&self) -> Result<(), Rejection> {
        let Updater { updates, staged, .. } = self.updater;
        let job = updates.look(Job::clone);
        if let Some(rejection) = job.rejection {
            return Err(rejection);
        }
        let path = job.file.clone();
        let opened = tokio::task::spawn_blocking(move || Staged::open(&path)).await;
        let opened = opened.map_err(|error| Rejection::Local(error.to_string()))?.map(Arc::new);
        if let Some(name) = &job.package {
            let same = opened.ok().filter(|opened| opened.name == *name);
            staged.send_replace(Some(same.ok_or_else(|| "the staged package was lost in a restart".into())));
            return Ok(());
        }
        let opened = opened.map_err(|error| match error.layer {
            Layer::FILE => Rejection::Local(format!("the staged package is lost: {}", error.why)),
            _ => Rejection::Damaged(error.to_string()),
        })?;
        self.inventory.settle().await;
        let mut planned = Ok(());
        updates.change(|job| {
            job.package = Some(opened.name.clone());
            planned = plan::make(&opened.package, job, self.slots);
        });
        planned?;
        self.updater.save().await.map_err(Rejection::Local)?;
        staged.send_replace(Some(Ok(opened)));
        Ok(())
    }

    /// An agent runs while its device is ready. This stands in for those that do not.
    async fn oversee(&self) {
        let updates = &self.updater.updates;
        let (mut absences, mut estimator) =
            (BTreeMap::<String, (u64, Duration)>::new(), Estimator::default());
        while !updates.look(|job| job.devices.values().all(DeviceJob::is_over)) {
            let topology = self.inventory.topology();
            updates.note(|job| {
                for (slot, device) in job.devices.iter_mut().filter(|(_, device)| !device.is_over()) {
                    let (left_before, absence) = absences.entry(slot.clone()).or_default();
                    if std::mem::replace(left_before, bytes_left(device)) != *left_before {
                        *absence = Duration::ZERO;
                    }
                    let state = topology.module(slot).map_or(ModuleState::Absent, |module| module.state);
                    if state == ModuleState::Ready {
                        continue;
                    }
                    *absence += TICK;
                    let patience = match device.rounds_opened {
                        0 => DISCOVERY_PATIENCE,
                        _ => ABSENCE_PATIENCE + Duration::from_secs(device.activation_seconds.into()),
                    };
                    // An activation cannot be taken back.
                    if job.cancelled && device.phase != Phase::Activating {
                        device.fail_the_rest(CANCELLED, Remedy::Retry);
                    } else if *absence > patience {
                        let cause =
                            format!("the device has been {} for {} s", state.name(), patience.as_secs());
                        device.fail_the_rest(&cause, Remedy::Inspect);
                    }
                }
                job.time_left = estimator.time_left(self, job);
            });
            sleep(TICK).await;
        }
    }
}

fn bytes_left(device: &DeviceJob) -> u64 {
    device.parts.iter().map(Part::bytes_left).map(u64::from).sum()
}

/// For each bus: the bytes that it had left, when, and its rate in bytes a second.
#[derive(Default)]
struct Estimator(BTreeMap<String, (u64, Instant, f64)>);

impl Estimator {
    const WINDOW: Duration = Duration::from_secs(5);

    /// At first from each bus's clock and load, and then from the rate that it achieves.
    fn time_left(&mut self, overseer: &Overseer<'_>, job: &Job) -> Option<Duration> {
        let on_bus = overseer.networks.buses().map(|bus| {
            let name = &bus.settings.name;
            let slots = overseer.slots.iter().filter(|slot| slot.slot.attachment.bus == *name);
            let left: u64 = slots.filter_map(|slot| job.devices.get(&slot.slot.name)).map(bytes_left).sum();
            let (left_before, since, rate) = self.0.entry(name.clone()).or_insert_with(|| {
                let reports = overseer.inventory.buses();
                let load =
                    reports.iter().find(|report| report.name == *name).map_or(0.0, |report| report.load);
                (left, Instant::now(), transfer::bytes_per_second(bus) * (1.0 - load).max(0.05))
            });
            if since.elapsed() >= Self::WINDOW {
                let measured = left_before.saturating_sub(left) as f64 / since.elapsed().as_secs_f64();
                (*left_before, *since, *rate) =
                    (left, Instant::now(), (*rate * 0.75 + measured * 0.25).max(1.0));
            }
            left as f64 / *rate
        });
        Duration::try_from_secs_f64(on_bus.fold(0.0, f64::max)).ok()
    }
}
