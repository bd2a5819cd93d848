//! The board's own hardware before DMTF's judges and OCP's Baseline Hardware profile, as each SKU of `arm-node`.

use anyhow::{Context, Result, ensure};

use super::daemon::Daemon;
use super::hardware::{ARM_NODE, python};
use super::protocol::judge;
use super::validators::{ARM_NODE_MIN_PASSES, Report, gather_schemas, totals, validate};
use crate::interop::Bench;
use crate::tools;

const PROFILE: &str = "redfish/profiles/OCPBaselineHardwareManagement.v1_1_1.json";
const PROFILE_MIN_PASSES: u64 = 160;
/// Two for the system, one for its reset types, and two for each of five of those.
const POWER_CHECKS: u64 = 13;

pub(crate) fn skus(bench: &Bench) -> Result<String> {
    let mut found = Vec::new();
    for (id, kind) in [("ASRR", "RackMount"), ("2OU2N-ARM", "Sled")] {
        let folder = tools::scratch_dir(&format!("redfish-board-{id}"))?;
        let mut daemon = Daemon::start(bench, &folder, &["arm-node", "--chassis-id", id])?;
        daemon.wait_for_verdicts("Success", ARM_NODE.devices)?;
        // A failed fan and an empty socket change the payloads, and give the log something to hold.
        daemon.inject(bench, &["fault", "DIMM_L", "removed"])?;
        daemon.inject(bench, &["fault", "FAN2", "stall"])?;
        daemon.wait_for("a failed fan", "/redfish/v1/Chassis/System", |chassis| {
            let has = |pointer, value: &str| chassis.pointer(pointer).is_some_and(|found| found == value);
            has("/SKU", id) && has("/ChassisType", kind) && has("/Status/HealthRollup", "Critical")
        })?;
        let schemas = gather_schemas(bench, &folder)?;
        let service = validate(&daemon, &schemas, &folder.join("service"), ARM_NODE_MIN_PASSES)?;

        let mut validator = daemon.client(python()?.join("rf_interop_validator"));
        let report = Report::of(
            validator.arg(bench.corpus.join(PROFILE)),
            &folder.join("profile"),
            PROFILE_MIN_PASSES,
        )?;
        let failed = report.failed_requirements()?;
        ensure!(failed.is_empty(), "{id} fails on {failed:?}: see {}", folder.display());
        found.push(format!(
            "{id}: {service}; its profile: {} passed, {} warnings, 0 failed",
            report.passes, report.warnings
        ));
    }
    Ok(found.join(". "))
}

pub(crate) fn power_control(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-board-power")?;
    let daemon = ARM_NODE.start(bench, &folder)?;
    let mut checkers = judge(&daemon, "rf_use_case_checkers", &folder.join("reports"))?;
    let printed = tools::run(checkers.args(["--test-list", "PowerControl"]))?;
    let totals = totals(&printed).with_context(|| format!("no totals in:\n{printed}"))?;
    ensure!(totals == [POWER_CHECKS, 0, 0, 0], "not all passed:\n{printed}");
    Ok(format!("{POWER_CHECKS} passed, 0 warnings, 0 failed, 0 skipped"))
}
