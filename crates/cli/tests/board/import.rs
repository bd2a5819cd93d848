//! `board import`.

use std::fs;
use std::process::Output;

use serde_json::{Value, json};

use crate::rig::{DTS, Rig, TOML, text};

const PORT: &str = include_str!("entity-manager.json");
const ENTRIES: &str = r#"[sensors]
P3_3V_main = { part = "adc1", input = "adc1", scale = 4.0, lower_warning = 3.1, critical = 3.6, hysteresis = 0.05, host_on_only = true }
Inlet_Temp = { part = "i2c0/0x4c", input = "temp1", warning = 40 }
Inlet_Temp_2 = { part = "i2c0/0x4c", input = "temp2", fatal = 90 }
HSC_Power = { part = "i2c6/0x11", input = "power1", critical = 900 }

[fans]
FAN1 = { part = "i2c0/0x20", pwm = 3, tach = [3, 4], min_rpm = 800 }

[zones.Front]
fans = ["FAN1"]
min_duty = 25
failsafe_duty = 90
loops = [
    { sensors = ["Inlet_Temp"], pid = { setpoint = 35, p = 4, i = 0.2, d = 0 } },
    { sensors = ["Inlet_Temp"], curve = [[20, 30], [40, 100]] },
]
"#;

fn import(rig: &Rig, port: &str, more: &[&str]) -> Output {
    fs::write(rig.root.path().join("port.json"), port).unwrap();
    rig.sideband(&["board", "import", "port.json", "--soc", "ast2600"]).args(more).output().unwrap()
}

fn document(rig: &Rig, port: &str) -> Value {
    serde_json::from_slice(&import(rig, port, &["--json"]).stdout).unwrap()
}

#[test]
fn the_entries_and_the_nodes_make_a_board_that_checks() {
    let rig = Rig::new();
    assert_eq!(text(&import(&rig, PORT, &[]).stdout), ENTRIES);
    let nodes = document(&rig, PORT)["dts_nodes"].take();
    let nodes = nodes.as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let missing = Vec::from_iter(nodes.filter(|node| !node.contains("@20")));
    let kept = rig.read(TOML).split_once("[sensors]").unwrap().0.to_owned();
    rig.write(TOML, kept + ENTRIES).add(DTS, &missing.join("\n")).add(DTS, "&adc1 { status = \"okay\"; };");
    rig.assert_clean();
}

#[test]
fn all_that_is_not_carried_over_is_listed() {
    let left_out = document(&Rig::new(), PORT)["left_out"].take();
    let names = Vec::from_iter(left_out.as_array().unwrap().iter().map(|it| it["names"].clone()));
    assert_eq!(
        json!(names),
        json!([["P3.3V \"main\""], ["Inlet Temp"], ["HSC vout1"], ["Riser"], ["CPU 1"]])
    );
}

#[test]
fn a_zone_that_would_lose_an_input_or_is_in_rpm_is_left_out_whole() {
    let rig = Rig::new();
    let changes = [
        (r#""Inputs": ["Inlet Temp"]"#, r#""Inputs": ["Inlet Temp", "Riser"]"#, "Riser"),
        (r#""FFGainCoefficient": 1"#, r#""FFGainCoefficient": 0.01"#, "by speed"),
    ];
    for (old, new, cause) in changes {
        let document = document(&rig, &PORT.replacen(old, new, 1));
        assert!(!document["toml"].as_str().unwrap().contains("zones"));
        let last = document["left_out"].as_array().unwrap().last().unwrap();
        assert!(
            last["names"] == json!(["Front"]) && last["reason"].as_str().unwrap().contains(cause),
            "{last}"
        );
    }
}

#[test]
fn a_warning_beyond_its_critical_threshold_gives_way() {
    let port = PORT.replace(r#""Severity": 3, "Value": 3.9"#, r#""Severity": 0, "Value": 3.9"#);
    let document = document(&Rig::new(), &port);
    assert_eq!(document["toml"], ENTRIES);
    assert!(document["left_out"][0]["reason"].as_str().unwrap().contains("`warning` of 3.9"));
}

#[test]
fn a_file_saved_on_windows_gives_the_same() {
    let saved = format!("\u{feff}{}", PORT.replace('\n', "\r\n"));
    assert_eq!(text(&import(&Rig::new(), &saved, &[]).stdout), ENTRIES);
}

#[test]
fn a_broken_file_is_refused_with_its_place() {
    let rig = Rig::new();
    let cases = [
        (PORT.replace("\"Index\": 9,", "\"Index\": 9"), "line 9"),
        (PORT.replace("*/", ""), "starts at line 7"),
        (PORT.replace("Exposes", "Exposed"), "`Exposes`"),
        (PORT.replace("\"Type\": \"ADC\",", ""), "entry 1"),
    ];
    for (port, place) in cases {
        let Output { status, stdout, stderr } = import(&rig, &port, &[]);
        assert!(text(&stderr).contains("port.json: ") && text(&stderr).contains(place), "{}", text(&stderr));
        assert_eq!((status.code(), stdout.len()), (Some(1), 0));
    }
}

#[test]
fn a_file_is_never_overwritten() {
    let rig = Rig::new();
    let before = rig.read(TOML);
    assert_eq!(import(&rig, PORT, &["--out", "meta-demo/platform.toml"]).status.code(), Some(2));
    assert_eq!(rig.read(TOML), before);
    assert!(import(&rig, PORT, &["--out", "meta-demo/new.toml"]).status.success());
    assert_eq!(rig.read("new.toml"), ENTRIES);
}
