//! `probe`, twins, captures and reports, through the real program.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use serde_json::Value;
use tempfile::TempDir;

use crate::rig::{Process, sideband};

fn simulator(folder: &Path, arguments: &str) -> Process {
    let mut command = sideband(folder, &["sim", "--state", "devices"]);
    let mut process = Process(command.args(arguments.split(' ')).stdout(Stdio::piped()).spawn().unwrap());
    let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("Ctrl-C")));
    process
}

/// The exit status, and the document or else the message.
fn json(folder: &Path, arguments: &str) -> (i32, Value) {
    let output = sideband(folder, &Vec::from_iter(arguments.split(' '))).arg("--json").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr).into();
    (output.status.code().unwrap(), serde_json::from_slice(&output.stdout).unwrap_or(message))
}

#[test]
fn a_card_is_recorded_on_one_link_and_its_twin_is_probed_and_judged_on_another() {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    let original = simulator(folder, "--link smbus:bus");
    let (status, first) =
        json(folder, "probe smbus:bus --address 0x33 --record card.json --capture bus.pcap");
    assert_eq!(status, 0, "{first}");
    assert_eq!(json(folder, "probe smbus:bus --address 0x60 --record card.json").0, 1);
    drop(original);
    let (_, capture) = json(folder, "decode bus.pcap");
    assert!(
        capture["messages"]
            .as_array()
            .unwrap()
            .iter()
            .any(|it| it["name"] == "GetPDR" && it["answers"].is_u64())
    );

    let _twin = simulator(folder, "--link serial:line --twin oam_0=card.json");
    let (_, second) = json(folder, "probe serial:line --speed 400000 --address 0x30");
    for part in ["mctp", "pldm", "fru", "entities", "firmware"] {
        assert_eq!(first["endpoints"][0][part], second["endpoints"][0][part], "{second}");
    }
    let eid = &second["endpoints"][0]["eid"];
    let (status, report) =
        json(folder, &format!("conform serial:line --eid {eid} --only PLDM-3 --html report.html"));
    assert_eq!((status, report["results"][0]["verdict"].as_str()), (0, Some("pass")), "{report}");
    assert!(std::fs::read_to_string(folder.join("report.html")).unwrap().contains("PLDM-3"));
}

#[test]
fn a_mistake_is_named_before_any_device_is_touched() {
    let folder = TempDir::new().unwrap();
    for (arguments, said) in [
        ("probe serial:nowhere", "cannot open nowhere"),
        ("probe smbus:bus --address 0xa0", "In seven bits it is 0x50"),
        ("conform smbus:bus --junit no/folder.xml", "cannot write no/folder.xml"),
        ("conform https://127.0.0.1:1 --allow reset", "those options are for a link"),
        ("decode plmd 00", "is no protocol"),
    ] {
        let (status, message) = json(folder.path(), arguments);
        assert!(status == 2 && message.as_str().unwrap().contains(said), "{arguments}: {status}, {message}");
    }
}
