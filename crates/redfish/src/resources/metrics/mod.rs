//! `/metrics`: the inventory, for Prometheus. What is stale or unknown has no sample.

mod devices;
mod exposition;
mod readings;

use sideband_model::inventory::{BusReport, Health};
use sideband_model::update::{Job, Part, Stage};

use super::View;
use exposition::Exposition;

pub(crate) const PATH: &str = "/metrics";
pub(crate) const MEDIA_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) fn render(view: &View) -> String {
    let mut out = Exposition::default();
    controller(view, &mut out);
    board(view, &mut out);
    devices::write(view, &mut out);
    readings::write(view, &mut out);
    buses(&view.site.inventory.buses(), &mut out);
    view.site.updates.look(|job| update(job, &mut out));
    out.finish()
}

fn health_number(health: Health) -> f64 {
    match health {
        Health::Ok => 0.0,
        Health::Warning => 1.0,
        Health::Critical => 2.0,
    }
}

fn controller(view: &View, out: &mut Exposition) {
    let (site, asset) = (view.site, view.board.asset.as_ref());
    let labels = [
        ("board", site.platform.board.as_str()),
        ("model", &site.platform.model),
        ("sku", site.sku.chassis_id.as_deref().unwrap_or_default()),
        ("serial", asset.and_then(|asset| asset.serial_number.as_deref()).unwrap_or_default()),
    ];
    out.info("bmc", "The board that this controller manages.").add(&labels, Some(1.0));
    out.gauge("bmc_uptime_seconds", "Since the daemon started.")
        .add(&[], Some(view.now.saturating_duration_since(site.started).as_secs() as f64));
    out.gauge("bmc_storage_failing", "1 if the last write to a log failed.")
        .flag(&[], Some(site.service.write_failure().borrow().is_some()));
}

fn board(view: &View, out: &mut Exposition) {
    let board = &view.board;
    out.gauge("board_health", "The worst of the board's own sensors and fans: 0 OK, 1 warning, 2 critical.")
        .add(&[], board.health(view.now).map(health_number));
    out.gauge("host_power_on", "By the power-good line.").flag(&[], board.is_host_on());
    out.gauge("chassis_open", "By the intrusion switch.").flag(&[], board.is_open);
    let mut duty = out.gauge("fan_duty_ratio", "What the fan is driven at.");
    for fan in &board.fans {
        duty.add(&[("fan", &fan.name)], fan.duty.map(|percent| f64::from(percent) / 100.0));
    }
    let mut failed = out.gauge("fan_failed", "1 if the fan has failed.");
    for fan in &board.fans {
        failed.flag(&[("fan", &fan.name)], Some(fan.has_failed));
    }
    let mut zones = out.gauge("fan_zone_health", "0 OK, 1 at its failsafe duty, 2 short of fans.");
    for zone in &board.zones {
        zones.add(&[("zone", &zone.name)], Some(health_number(zone.health())));
    }
}

fn buses(buses: &[BusReport], out: &mut Exposition) {
    type Metric = (&'static str, &'static str, fn(&BusReport) -> Option<f64>);
    let gauges: [Metric; 3] = [
        ("bus_load_ratio", "The share of the bus's time that was used lately.", |bus| Some(bus.load)),
        ("bus_sweep_seconds", "The slowest device's last sweep of thermal and power sensors.", |bus| {
            bus.period.map(|period| period.as_secs_f64())
        }),
        ("bus_overloaded", "1 if the bus cannot carry what is polled.", |bus| Some(bus.overloaded.into())),
    ];
    let counters: [Metric; 5] = [
        ("bus_requests", "MCTP requests.", |bus| Some(bus.requests as f64)),
        ("bus_retries", "Requests that were sent again.", |bus| Some(bus.retries as f64)),
        ("bus_timeouts", "Requests that got no answer.", |bus| Some(bus.timeouts as f64)),
        ("bus_late_replies", "Replies that no request waited for.", |bus| Some(bus.late_replies as f64)),
        ("bus_bad_frames", "Frames with a wrong checksum or length.", |bus| Some(bus.bad_frames as f64)),
    ];
    for (name, help, value) in gauges {
        let mut family = out.gauge(name, help);
        buses.iter().for_each(|bus| family.add(&[("bus", &bus.name)], value(bus)));
    }
    for (name, help, value) in counters {
        let mut family = out.counter(name, help);
        buses.iter().for_each(|bus| family.add(&[("bus", &bus.name)], value(bus)));
    }
}

fn update(job: &Job, out: &mut Exposition) {
    out.gauge("update_running", "1 while devices are being updated.").flag(&[], Some(!job.ended));
    out.gauge("update_failed", "1 if any of the last update failed.").flag(&[], Some(job.has_failed()));
    let mut progress = out.gauge("update_progress_ratio", "Of the last update, for each device.");
    for (slot, device) in &job.devices {
        progress.add(&[("slot", slot)], Some(f64::from(device.percent()) / 100.0));
    }
    let mut stages = out.info("update_component", "Where each component of the last update stands.");
    for (slot, device) in &job.devices {
        for part in &device.parts {
            let labels = [
                ("slot", &**slot),
                ("firmware", &part.firmware),
                ("version", &part.version),
                ("stage", stage(part)),
            ];
            stages.add(&labels, Some(1.0));
        }
    }
}

fn stage(part: &Part) -> &'static str {
    match part.stage {
        Stage::Waiting => "waiting",
        Stage::Transferring => "transferring",
        Stage::Verifying => "verifying",
        Stage::Applying | Stage::Applied => "applying",
        Stage::Staged { .. } => "staged",
        Stage::Active => "active",
        Stage::Skipped => "skipped",
        Stage::Failed(_) => "failed",
    }
}
