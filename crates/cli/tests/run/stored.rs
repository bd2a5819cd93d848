//! What each version has stored opens whole. A folder in `stored/` is never changed: a new format gets a new folder.

use std::fs;
use std::path::PathBuf;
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
        let folder = TempDir::new().unwrap();
        let state = folder.path().join(".sideband/ubb8");
        fs::create_dir(folder.path().join(".sideband")).unwrap();
        assert!(
            Command::new("cp").arg("-r").arg(version.join("state")).arg(state).status().unwrap().success()
        );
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
