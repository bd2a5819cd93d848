//! What goes into each kind of dump.

use std::io;

use serde::Serialize;
use serde_json::Value;
use sideband_model::diagnostics::{TestCase, Verdict};
use sideband_model::inventory::{Module, ModuleState};
use sideband_service::{Archive, Log};

use crate::resources::{Site, Timestamp};

const REPORT_VERSION: u32 = 1;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Every log that the devices list.
    Device,
    Manager,
    SelfTest,
}

impl Kind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Device => "Device",
            Self::Manager => "Manager",
            Self::SelfTest => "SelfTest",
        }
    }
}

/// Gives the dump's ID.
pub(super) async fn run(
    site: &Site,
    task: u64,
    (service, kind): (&str, Kind),
    only: Option<&str>,
) -> io::Result<u64> {
    let mut archive = site.dumps.begin(site.inventory.clock().now()).await?;
    site.inventory.settle().await;
    let slots: Vec<_> =
        site.sku.slots.iter().filter(|slot| only.is_none_or(|only| only == slot.name)).collect();
    let mut tested = Vec::new();
    for (done, slot) in slots.iter().enumerate().filter(|_| kind != Kind::Manager) {
        site.service.tasks().set_progress(task, (done * 100 / slots.len()) as u8).await;
        let Some(module) = site.inventory.topology().module(&slot.name).cloned() else { continue };
        match kind {
            Kind::SelfTest => tested.push((module.clone(), self_test(site, &module).await)),
            _ => device_logs(site, &module, &mut archive).await?,
        }
    }
    let mut warning = None;
    if kind == Kind::SelfTest {
        let report = report(site, &tested);
        let failed = tested.iter().flat_map(|(module, cases)| {
            let failed = cases.iter().filter(|case| case.verdict == Verdict::Failed);
            failed.map(|case| format!("{} {}", module.slot.name, case.name))
        });
        let failed = Vec::from_iter(failed).join(", ");
        warning = (!failed.is_empty()).then(|| format!("These tests failed: {failed}."));
        archive.add(None, "selftest_report.json", "self test", pretty(&report)).await?;
    } else if kind == Kind::Manager {
        manager_files(site, &mut archive).await?;
    }
    archive.finish(service, kind.name(), warning).await
}

fn pretty(document: &impl Serialize) -> Result<Vec<u8>, String> {
    serde_json::to_vec_pretty(document).map_err(|error| error.to_string())
}

fn not_ready(module: &Module) -> String {
    let cause = module.cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    format!("the device is {}{cause}", module.state.name())
}

async fn device_logs(site: &Site, module: &Module, archive: &mut Archive<'_>) -> io::Result<()> {
    let slot = &module.slot.name;
    if module.logs.is_empty() && !matches!(module.state, ModuleState::Absent | ModuleState::Ready) {
        return archive.add(Some(slot), "logs", "unknown", Err(not_ready(module))).await;
    }
    for log in &module.logs {
        let content = match module.state {
            ModuleState::Ready | ModuleState::Starting => site.diagnostics.read_log(slot, log.id).await,
            _ => Err(not_ready(module)),
        };
        archive.add(Some(slot), &log.name, &log.class, content).await?;
    }
    Ok(())
}

async fn self_test(site: &Site, module: &Module) -> Vec<TestCase> {
    let link = |verdict, detail| vec![TestCase { name: "link", verdict, detail }];
    match module.state {
        ModuleState::Absent | ModuleState::PoweredOff => link(Verdict::Skipped, not_ready(module)),
        ModuleState::Ready | ModuleState::Starting => site
            .diagnostics
            .self_test(&module.slot.name)
            .await
            .unwrap_or_else(|why| link(Verdict::Failed, why)),
        _ => link(Verdict::Failed, not_ready(module)),
    }
}

fn report(site: &Site, tested: &[(std::sync::Arc<Module>, Vec<TestCase>)]) -> Value {
    let cases = || tested.iter().flat_map(|(_, cases)| cases);
    let count = |verdict| cases().filter(|case| case.verdict == verdict).count();
    let case = |TestCase { name, verdict, detail }: &TestCase| {
        let result = match verdict {
            Verdict::Passed => "passed",
            Verdict::Failed => "failed",
            Verdict::Skipped => "skipped",
        };
        json!({"name": name, "result": result, "detail": detail})
    };
    let devices = tested.iter().map(|(module, cases)| {
        let serial = module.asset.as_ref().and_then(|asset| asset.serial_number.as_ref());
        json!({"device": module.slot.name, "serial-number": serial, "test-cases": Value::from_iter(cases.iter().map(case))})
    });
    let summary = json!({
        "test-case-total": cases().count(),
        "test-case-passed": count(Verdict::Passed),
        "test-case-failed": count(Verdict::Failed),
        "test-case-skipped": count(Verdict::Skipped),
    });
    let time = site.inventory.clock().now().and_then(Timestamp::new);
    json!({"header": {"version": REPORT_VERSION, "timestamp": time, "summary": summary}, "tests": Value::from_iter(devices)})
}

/// Nothing here is secret: no key, password or token.
async fn manager_files(site: &Site, archive: &mut Archive<'_>) -> io::Result<()> {
    let slots = site.inventory.topology();
    let slots = slots.modules.iter().map(|module| {
        let firmware =
            module.firmware.iter().map(|it| json!({"id": it.id, "active": it.active, "pending": it.pending}));
        json!({
            "slot": module.slot.name,
            "state": module.state.name(),
            "cause": module.cause,
            "eid": module.eid,
            "asset": module.asset,
            "attestation": module.attestation.status.name(),
            "attestation_cause": module.attestation.cause,
            "firmware": Value::from_iter(firmware),
            "defects": module.defects,
        })
    });
    let buses = site.inventory.buses().into_iter().map(|bus| {
        json!({
            "bus": bus.name,
            "load": bus.load,
            "period_seconds": bus.period.map(|period| period.as_secs_f64()),
            "requests": bus.requests,
            "retries": bus.retries,
            "timeouts": bus.timeouts,
            "late_replies": bus.late_replies,
            "bad_frames": bus.bad_frames,
        })
    });
    let state = pretty(&json!({"slots": Value::from_iter(slots), "buses": Value::from_iter(buses)}));
    archive.add(None, "devices.json", "state", state).await?;
    archive.add(None, "update.json", "state", site.updates.look(pretty)).await?;
    archive.add(None, "platform.json", "configuration", pretty(&site.sku)).await?;
    archive.add(None, "events.log", "event log", Ok(lines(site.service.event_log()))).await?;
    archive.add(None, "audit.log", "security log", Ok(lines(site.service.audit_log()))).await
}

/// One JSON object a line.
fn lines(log: &Log) -> Vec<u8> {
    let line = |id| {
        let entry = log.get(id)?;
        let (time, notice) = (entry.time.and_then(Timestamp::new), &entry.notice);
        let object = json!({"id": id, "time": time, "severity": notice.severity, "message": notice.text, "by": entry.by});
        Some(format!("{object}\n"))
    };
    log.ids().into_iter().filter_map(line).collect::<String>().into()
}
