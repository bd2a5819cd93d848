//! The main job, through the real program and HTTPS.
#![cfg(test)]

mod bench;
mod limits;
mod rig;
mod stored;

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Output;

use serde_json::Value;
use tempfile::TempDir;

use rig::{Run, sideband, until};

fn refusal(output: Output) -> (Option<i32>, String) {
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn readings(run: &Run, number: u8) -> Vec<Value> {
    let sensors = run.get(&format!("Chassis/OAM_{number}/Sensors?$expand=."));
    sensors["Members"].as_array().unwrap().iter().map(|sensor| sensor["Reading"].clone()).collect()
}

fn is_read(run: &Run, number: u8) -> bool {
    let readings = readings(run, number);
    !readings.is_empty() && readings.iter().all(Value::is_number)
}

fn attestation(run: &Run, number: u8) -> Value {
    let integrity = run.get(&format!("ComponentIntegrity/GPU_{number}"));
    integrity["SPDM"]["IdentityAuthentication"]["ResponderAuthentication"]["VerificationStatus"].clone()
}

/// A copy of `ubb8`, with its platform.toml changed.
fn changed_board(folder: &Path, change: impl Fn(String) -> String) {
    let ubb8 = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../boards/meta-ast2600/meta-ubb8");
    let board = folder.join("meta-ast2600/meta-ubb8");
    fs::create_dir_all(board.join("classes")).unwrap();
    for file in ["classes/prjconfig.bbclass", "ubb8.dts"] {
        fs::copy(ubb8.join(file), board.join(file)).unwrap();
    }
    fs::write(board.join("platform.toml"), change(fs::read_to_string(ubb8.join("platform.toml")).unwrap()))
        .unwrap();
}

#[test]
fn eight_gpus_are_attested_and_read_and_faults_cost_one_alone() {
    let folder = TempDir::new().unwrap();
    let run = Run::start(folder.path(), &[]);
    until(|| (0..8).all(|number| is_read(&run, number) && attestation(&run, number) == "Success"));
    let all = || (0..8).flat_map(|number| readings(&run, number));
    let first: Vec<_> = all().collect();
    until(|| all().zip(&first).filter(|(now, then)| now != *then).count() >= 200);

    for open in ["/redfish", "/redfish/v1", "/redfish/v1/odata", "/redfish/v1/$metadata"] {
        assert_eq!(run.request(open, None).unwrap().0, 200, "{open}");
    }
    for closed in ["Systems/UBB/Processors/GPU_0", "Chassis/UBB", "Managers/BMC", "SessionService", "Nothing"]
    {
        assert_eq!(run.request(&format!("/redfish/v1/{closed}"), None).unwrap().0, 401, "{closed}");
    }

    run.inject(&["fault", "OAM_3", "silent"]);
    run.inject(&["fault", "OAM_5", "bad-signature"]);
    until(|| readings(&run, 3).iter().all(Value::is_null));
    until(|| {
        attestation(&run, 5) == "Failed" && [0, 1, 2, 4, 5, 6, 7].iter().all(|number| is_read(&run, *number))
    });
    run.inject(&["clear", "OAM_3"]);
    run.inject(&["clear", "OAM_5"]);
    until(|| is_read(&run, 3) && attestation(&run, 5) == "Success");
    assert!(run.interrupt().success());
}

#[test]
fn a_board_with_four_slots_gives_four_gpus_after_a_power_cut_and_a_second_start_too() {
    let folder = TempDir::new().unwrap();
    let slots = (0..4).map(|n| format!("OAM_{n} = {{ address = 0x3{n}, fru = \"oam{n}_fru\" }}\n"));
    let text = format!(
        "system = \"UBB\"\n[buses]\nsmbus = {{ i2c = \"i2c1\" }}\n[slots]\n{}",
        slots.collect::<String>()
    );
    changed_board(folder.path(), |_| text.clone());
    let board = ["meta-ast2600/meta-ubb8"];
    let has_four = |run: &Run| {
        until(|| (0..4).all(|number| is_read(run, number)));
        assert_eq!(run.get("Systems/UBB/Processors")["Members@odata.count"], 4);
    };
    let run = Run::start(folder.path(), &board);
    has_four(&run);

    let (status, text) =
        refusal(sideband(folder.path(), &["run", "--listen", "127.0.0.1:0"]).output().unwrap());
    assert!(status == Some(2) && text.contains("--state"), "a state folder in use: {text}");

    run.inject(&["ac-off"]);
    until(|| run.request("/redfish", None).is_err());
    run.inject(&["ac-on"]);
    until(|| run.request("/redfish", None).is_ok());
    has_four(&run);

    let password = run.password.clone();
    assert!(run.interrupt().success());
    let run = Run::start(folder.path(), &board);
    assert_eq!(run.password, password);
    has_four(&run);
}

#[test]
fn a_wrong_board_file_gets_its_file_line_and_remedy() {
    let folder = TempDir::new().unwrap();
    changed_board(folder.path(), |text| text.replace("\"oam3_fru\"", "\"oam3_frw\""));
    let text = fs::read_to_string(folder.path().join("meta-ast2600/meta-ubb8/platform.toml")).unwrap();
    let line = text.lines().position(|line| line.contains("oam3_frw")).unwrap() + 1;
    let (status, text) =
        refusal(sideband(folder.path(), &["run", "meta-ast2600/meta-ubb8"]).output().unwrap());
    assert!(status == Some(1) && text.contains(&format!("platform.toml:{line}")), "{text}");
    assert!(text.contains("oam3_fru"), "{text}");
}

#[test]
fn what_stops_it_from_running_is_named_with_what_to_do() {
    let folder = TempDir::new().unwrap();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut run = sideband(folder.path(), &["run", "--listen", &taken.local_addr().unwrap().to_string()]);
    let (status, text) = refusal(run.output().unwrap());
    assert!(status == Some(2) && text.contains("already in use") && text.contains("--listen"), "{text}");

    let (status, text) = refusal(run.env("PATH", folder.path()).output().unwrap());
    assert!(status == Some(2) && text.contains("install a C compiler"), "{text}");

    let (status, text) = refusal(sideband(folder.path(), &["inject", "ac-off"]).output().unwrap());
    assert!(status == Some(2) && text.contains("Start `sideband run`"), "{text}");
}
