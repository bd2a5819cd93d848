//! What each version has stored opens whole. A folder in `stored/` is never changed: a new format gets a new folder.

use std::fs;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use sideband_model::platform::Platform;
use tempfile::TempDir;

use crate::rig::{Run, sideband, until};

fn versions() -> Vec<PathBuf> {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/run/stored")).unwrap();
    let versions = Vec::from_iter(folder.map(|entry| entry.unwrap().path()));
    assert!(!versions.is_empty());
    versions
}

/// A working folder with that state. The subscriber and the AMC that it names become a socket that never answers.
fn restore(stored: &Path) -> (TempDir, TcpListener) {
    let (folder, peer) = (TempDir::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let state = folder.path().join(".sideband/ubb8");
    fs::create_dir(folder.path().join(".sideband")).unwrap();
    assert!(Command::new("cp").arg("-r").arg(stored).arg(&state).status().unwrap().success());
    for file in ["subscriptions.json", "aggregation-sources.json"].map(|name| state.join(name)) {
        if let Ok(text) = fs::read_to_string(&file) {
            fs::write(file, text.replace("127.0.0.1:1", &peer.local_addr().unwrap().to_string())).unwrap();
        }
    }
    (folder, peer)
}

/// `new` may have more keys.
fn holds(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(_), Value::Object(old)) => old.iter().all(|(key, old)| holds(&new[key], old)),
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| holds(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_platform_file_loses_nothing() {
    for version in versions() {
        let text = fs::read_to_string(version.join("platform.json")).unwrap();
        let read = serde_json::to_string(&Platform::from_json(&text).unwrap()).unwrap();
        let [read, written] = [read, text].map(|json| serde_json::from_str::<Value>(&json).unwrap());
        assert!(holds(&read, &written), "{}", version.display());
    }
}

#[test]
fn evidence_still_verifies() {
    for version in versions() {
        let verify = "attest verify state/evidence/OAM_0.json --root device-root.pem --at 2027-01-01";
        let output = sideband(&version, &Vec::from_iter(verify.split(' '))).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
}

#[test]
fn a_state_folder_keeps_its_settings_accounts_and_logs() {
    for version in versions() {
        let (folder, _peer) = restore(&version.join("state"));
        let run = Run::start(folder.path(), &[]);
        assert_eq!(run.get("Chassis/UBB")["AssetTag"], "kept");
        assert_eq!(run.get("SessionService")["SessionTimeout"], 900);
        assert_eq!(run.get("AccountService/Accounts/viewer")["RoleId"], "ReadOnly");
        assert_eq!(run.get("EventService/Subscriptions?$expand=.")["Members"][0]["Context"], "kept");
        assert_eq!(run.get("UpdateService")["HttpPushUriTargetsBusy"], true);
        let logged = run.get("Systems/UBB/LogServices/EventLog/Entries/1");
        assert!(logged["Created"].as_str().unwrap().starts_with("2026-12-26T12:1"), "{logged}");
        until(|| run.get("Chassis/OAM_0/Controls/Power_Cap")["SetPoint"] == 500.0);
    }
}

#[test]
fn a_state_folder_keeps_its_tasks_dumps_roots_reports_and_baseboards() {
    for version in versions() {
        let (folder, _peer) = restore(&version.join("services"));
        let run = Run::start(folder.path(), &[]);
        let update = run.get("TaskService/Tasks/1");
        assert_eq!(update["TaskState"], "Completed");
        assert!(update["Messages"].to_string().contains("GPU_0_FW_11"), "{update}");
        assert_eq!(update["Oem"]["Sideband"]["Devices"][0]["Name"], "OAM_0");
        assert_eq!(run.get("Systems/UBB/LogServices/Dump/Entries/1")["AdditionalDataSizeBytes"], 11264);
        let root = run.get("Managers/BMC/SecurityPolicy/SPDM/TrustedCertificates/3b08f040cc9df958");
        assert_eq!(root["Subject"]["CommonName"], "Root CA");
        let report = run.get("TelemetryService/MetricReportDefinitions/Kept");
        assert_eq!(report["Schedule"]["RecurrenceInterval"], "PT10S");
        assert_eq!(run.get("AggregationService/AggregationSources/AMC")["UserName"], "admin");
        assert_eq!(run.get("Systems/AMC_System")["SerialNumber"], "SIM-NODE0");
    }
}

#[test]
#[cfg(feature = "snmp")]
fn snmp_keeps_its_engine_and_communities() {
    let read =
        |folder: &Path, name| serde_json::from_slice::<Value>(&fs::read(folder.join(name)).unwrap()).unwrap();
    for version in versions() {
        let stored = version.join("services");
        let (folder, _peer) = restore(&stored);
        let run = Run::start(folder.path(), &["--snmp", "127.0.0.1:0"]);
        let state = folder.path().join(".sideband/ubb8");
        until(|| read(&state, "snmp-engine.json")["boots"] != 1);
        assert_eq!(read(&state, "snmp-engine.json")["id"], read(&stored, "snmp-engine.json")["id"]);
        let protocols = run.get("Managers/BMC/NetworkProtocol");
        assert_eq!(protocols["Status"]["Health"], "OK");
        assert_eq!(protocols["SNMP"]["EnableSNMPv2c"], true);
        assert_eq!(protocols["SNMP"]["CommunityStrings"].as_array().unwrap().len(), 1);
    }
}
