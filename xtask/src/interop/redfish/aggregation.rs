//! A host's BMC with a baseboard in its tree, before DMTF's Service Validator.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::daemon::{Daemon, PASSWORD, USER};
use super::hardware::{ARM_NODE, UBB8};
use super::requests::Request;
use super::validators::{gather_schemas, validate};
use crate::interop::Bench;
use crate::tools;

const SOURCE: &str = "/redfish/v1/AggregationService/AggregationSources/AMC";
const ONLINE_MIN_PASSES: u64 = 27_000;
const LOST_MIN_PASSES: u64 = 12_000;

fn is(state: &'static str) -> impl Fn(&Value) -> bool {
    move |resource| resource.pointer("/Status/State").is_some_and(|found| found == state)
}

/// The smaller board shows the payloads of a lost AMC in less time.
pub(crate) fn service_validator(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-aggregation")?;
    let schemas = gather_schemas(bench, &folder)?;
    let mut daemon = Daemon::start(bench, &folder, &["arm-node", "--baseboard", "ubb8"])?;
    daemon.wait_for_line("Baseboard ubb8 is shown at")?;
    daemon.get("/redfish/v1/Chassis/AMC_OAM_7/Controls/Power_Cap").context("it is not yet shown")?;
    daemon.wait_for_verdicts("Success", ARM_NODE.devices + UBB8.devices)?;
    daemon.wait_for("the baseboard", "/redfish/v1/Systems/AMC_UBB", is("Enabled"))?;
    let dumps = "/redfish/v1/Managers/AMC_BMC/LogServices/Dump";
    let collect = format!("{dumps}/Actions/LogService.CollectDiagnosticData");
    daemon.change(USER, "POST", &collect, json!({"DiagnosticDataType": "Manager"}))?;
    daemon.wait_for("a dump", &format!("{dumps}/Entries"), |all| all.pointer("/Members/0").is_some())?;
    let online = validate(&daemon, &schemas, &folder.join("online"), ONLINE_MIN_PASSES)?;
    let refused = check_roles(&daemon)?;
    drop(daemon);

    let folder = tools::scratch_dir("redfish-aggregation-lost")?;
    let mut daemon = Daemon::start(bench, &folder, &["arm-node", "--baseboard", "arm-node"])?;
    daemon.wait_for_verdicts("Success", 2 * ARM_NODE.devices)?;
    daemon.wait_for("the baseboard", "/redfish/v1/Systems/AMC_System", is("Enabled"))?;
    tools::run(
        bench.sideband().args(["inject", "--state"]).arg(folder.join("state/baseboard")).arg("ac-off"),
    )?;
    daemon.wait_for("its loss", SOURCE, is("UnavailableOffline"))?;
    let lost = validate(&daemon, &schemas, &folder.join("lost"), LOST_MIN_PASSES)?;
    Ok(format!("with ubb8: {online}; with an AMC that is lost: {lost}; {refused} requests refused by role"))
}

/// The AMC takes the host for an administrator, so only the host can refuse these. A body that is no JSON gets 400
/// once its sender is admitted.
fn check_roles(daemon: &Daemon) -> Result<usize> {
    for (user, role) in [("operator", "Operator"), ("reader", "ReadOnly")] {
        let account = json!({"UserName": user, "Password": PASSWORD, "RoleId": role});
        daemon.change(USER, "POST", "/redfish/v1/AccountService/Accounts", account)?;
    }
    // For an administrator, an operator, a reader and a stranger, by DMTF's privilege registry.
    let cases = [
        ("GET", "Chassis/AMC_OAM_0/Sensors/GPU_Temp", [200, 200, 200, 401]),
        ("GET", "Chassis/AMC_OAM_0/Certificates/Slot0", [200, 403, 403, 401]),
        ("PATCH", "Chassis/AMC_OAM_0/Controls/Power_Cap", [400, 403, 403, 401]),
        ("PATCH", "Systems/AMC_UBB/Processors/GPU_0/EnvironmentMetrics", [400, 400, 403, 401]),
        ("POST", "Systems/AMC_UBB/Processors/GPU_0/Actions/Processor.Reset", [400, 400, 403, 401]),
        ("POST", "Managers/AMC_BMC/Actions/Manager.Reset", [400, 403, 403, 401]),
        ("DELETE", "Chassis/AMC_OAM_0", [405, 405, 405, 401]),
    ];
    for (method, path, expected) in cases {
        let (path, body) = (format!("/redfish/v1/{path}"), (method != "GET").then(|| "[".to_owned()));
        let users = [Some(USER), Some("operator"), Some("reader"), None];
        let requests = users.map(|user| Request { method, path: path.clone(), user, body: body.clone() });
        let got = Vec::from_iter(daemon.send_all(&requests)?.iter().map(|answer| answer.status));
        ensure!(got == expected, "{method} {path} got {got:?}, and should get {expected:?}");
    }
    Ok(cases.iter().flat_map(|(.., expected)| expected).filter(|status| **status == 403).count())
}
