//! The baseboard's controller as one MCTP device, before `sideband conform`.

use std::path::Path;

use serde_json::Value;

use crate::rig::{Rig, sideband};

const SENSOR_RULES: &str = "PLDM-2,PLDM-3,PLDM-4,PLDM-5,PLDM-8,PLDM-9";

/// Each rule's ID, verdict and reason.
fn judge(link: &str, root: &Path, rules: &str, more: &[String]) -> Vec<[String; 3]> {
    let output = sideband()
        .args(["conform", link, "--json", "--only", rules, "--root"])
        .arg(root)
        .args(more)
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let row = |result: &Value| {
        ["id", "verdict", "reason"].map(|key| result[key].as_str().unwrap_or_default().into())
    };
    report["results"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn it_passes_the_mctp_spdm_and_sensor_rules_and_gives_no_stale_reading() {
    let folder = tempfile::tempdir().unwrap();
    let link = format!("serial:{}", folder.path().join("amc.sock").display());
    let rig = Rig::start(&format!("ubb8 --serve-mctp {link}"), "");
    let root = rig.state.path().join("mctp/ca.pem");
    rig.until("Chassis/UBB/Sensors/Accelerator_Max_Temp", |hottest| hottest["Reading"].is_number());

    // Some rules time their answers, which a busy machine can spoil.
    let mut attempts = (0..4).map(|_| judge(&link, &root, &format!("MCTP,SPDM,{SENSOR_RULES}"), &[]));
    let mut results = attempts.next().unwrap();
    while results.iter().any(|[_, verdict, _]| verdict == "fail") {
        results = attempts.next().unwrap_or_else(|| panic!("{results:#?}"));
    }
    let passed =
        Vec::from_iter(results.iter().filter(|[_, verdict, _]| verdict == "pass").map(|[id, ..]| id));
    for rule in
        ["MCTP-1", "MCTP-2", "MCTP-6", "MCTP-8", "SPDM-2", "SPDM-3", "PLDM-3", "PLDM-5", "PLDM-8", "PLDM-9"]
    {
        assert!(passed.iter().any(|id| *id == rule), "{rule}: {results:#?}");
    }
    assert_eq!(results.len(), 17);
    assert_eq!(judge(&link, &rig.state.path().join("sim/ca.pem"), "SPDM-2", &[])[0][1], "fail");

    rig.inject("fault OAM_2 silent");
    rig.until("Chassis/OAM_2/Sensors/Inlet_Temp", |sensor| sensor["Reading"].is_null());
    let [_, _, reason] = &judge(&link, &root, "PLDM-4", &[])[0];
    assert!(reason.contains("sensor 3001 is in state 3"), "{reason}");

    let inject =
        format!("'{}' inject --state '{}'", env!("CARGO_BIN_EXE_sideband"), rig.state.path().display());
    let switch = ["ac-off", "ac-on"].map(|action| format!("--{action}={inject} {action}"));
    let restarted = judge(&link, &root, "MCTP-3,MCTP-4", &switch);
    assert_eq!([&restarted[0][1], &restarted[1][1]], ["pass"; 2], "{restarted:?}");
}
