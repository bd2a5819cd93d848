//! Power caps and resets.

use serde_json::{Value, json};

use crate::rig::{Rig, pick};

const CAP: &str = "Chassis/SLOT_1/Controls/Power_Cap";
const TOTAL: &str = "Chassis/System/Controls/Accelerator_Power_Cap";
const GPU: &str = "Systems/System/Processors/GPU_1";

fn start() -> Rig {
    let rig = Rig::start("arm-node", "");
    rig.until(TOTAL, |total| total["SetPoint"] == 1400.0);
    rig
}

fn caps(rig: &Rig) -> Value {
    ["SLOT_1", "SLOT_2"]
        .map(|slot| rig.get(&format!("Chassis/{slot}/Controls/Power_Cap"))["SetPoint"].clone())
        .into()
}

#[test]
fn a_cap_is_checked_against_the_devices_limits_and_set_by_any_of_its_resources() {
    let rig = start();
    let patch = |path: &str, body| rig.finish("PATCH", path, body).outcome();
    assert_eq!(pick(&rig.get(CAP), ["AllowableMin", "AllowableMax"]), json!([200.0, 700.0]));
    for (body, outcome) in [
        (json!({"SetPoint": 700.5}), "400 PropertyValueOutOfRange"),
        (json!({"SetPoint": -1}), "400 PropertyValueOutOfRange"),
        (json!({"SetPoint": "300"}), "400 PropertyValueTypeError"),
        (json!({"SetPoint": 300, "ControlMode": "Disabled"}), "400 PropertyValueNotInList"),
        (json!({"AllowableMax": 900}), "400 PropertyNotWritable"),
    ] {
        assert_eq!(patch(CAP, body), outcome);
    }
    assert_eq!(caps(&rig), json!([700.0, 700.0]));

    assert!(patch(CAP, json!({"SetPoint": 250.5})).starts_with("200"));
    patch(
        "Chassis/SLOT_2/EnvironmentMetrics",
        json!({"PowerLimitWatts": {"SetPoint": 400, "ControlMode": "Automatic"}}),
    );
    assert_eq!(caps(&rig), json!([250.5, 400.0]));
    rig.until("Chassis/SLOT_1/Sensors/Total_Power", |sensor| {
        sensor["Reading"].as_f64().is_some_and(|watts| watts < 260.0)
    });

    patch(&format!("{GPU}/EnvironmentMetrics"), json!({"PowerLimitWatts": {"SetPoint": 150}}));
    assert_eq!(rig.get("Chassis/SLOT_1/Controls/GPU_Power_Cap")["SetPoint"], 150.0);

    patch(TOTAL, json!({"SetPoint": 1001}));
    assert_eq!((caps(&rig), &rig.get(TOTAL)["SetPoint"]), (json!([500.0, 500.0]), &json!(1000.0)));
    rig.finish("POST", &format!("{CAP}/Actions/Control.ResetToDefaults"), json!({}));
    assert_eq!(caps(&rig), json!([700.0, 500.0]));
}

#[test]
fn a_cap_that_a_device_does_not_apply_ends_as_a_failed_task() {
    let rig = start();
    rig.inject("fault SLOT_1 stuck-cap");
    let accepted = rig.send("PATCH", TOTAL, json!({"SetPoint": 600}));
    assert_eq!(accepted.status, 202);
    let task = rig.until(accepted.body["@odata.id"].as_str().unwrap(), |task| task["TaskState"] != "Running");
    assert_eq!(pick(&task, ["TaskState", "TaskStatus"]), json!(["Exception", "Critical"]));
    let said = task["Messages"].to_string();
    assert!(said.contains("SLOT_1: the device did not do it") && said.contains("1 of 2"), "{said}");
    assert_eq!(caps(&rig), json!([700.0, 300.0]));

    rig.inject("fault SLOT_1 silent");
    rig.until(CAP, |cap| cap["Status"]["State"] == "UnavailableOffline");
    assert_eq!(rig.send("PATCH", TOTAL, json!({"SetPoint": 800})).outcome(), "409 ResourceInUse");
    assert_eq!(caps(&rig), json!([null, 300.0]));
}

#[test]
fn a_reset_keeps_the_cap_and_a_reset_to_defaults_forgets_it() {
    let rig = start();
    let post =
        |action: &str, body| rig.finish("POST", &format!("{GPU}/Actions/Processor.{action}"), body).outcome();
    let attested = || rig.get("ComponentIntegrity/GPU_1")["LastUpdated"].clone();
    let before = attested();
    rig.finish("PATCH", CAP, json!({"SetPoint": 300}));
    assert_eq!(post("Reset", json!({"ResetType": "ForceOff"})), "400 ActionParameterValueNotInList");
    assert_eq!(post("Reset", json!({"ResetType": "ForceRestart"})), "200 Success");
    rig.until(CAP, |cap| {
        let now = attested();
        now.is_string()
            && now != before
            && pick(cap, ["SetPoint", "Status/State"]) == json!([300.0, "Enabled"])
    });
    assert_eq!(post("ResetToDefaults", json!({})), "200 Success");
    rig.until(CAP, |cap| cap["SetPoint"] == 700.0);
}

#[test]
fn a_switch_and_a_slot_restart_their_own_device_and_no_other() {
    let rig = Rig::start("ubb8", "");
    let attested = |device: &str| rig.get(&format!("ComponentIntegrity/{device}"))["LastUpdated"].clone();
    let bystander = attested("GPU_3");
    for (resource, action, device) in [
        ("Fabrics/PCIe/Switches/SWITCH_1", "#Switch.Reset", "SWITCH_1"),
        ("Chassis/OAM_2", "#Chassis.Reset", "GPU_2"),
    ] {
        let (before, target) = (attested(device), rig.get(resource)["Actions"][action]["target"].clone());
        let reset = rig.finish("POST", target.as_str().unwrap(), json!({"ResetType": "ForceRestart"}));
        assert_eq!(reset.outcome(), "200 Success");
        rig.until(&format!("ComponentIntegrity/{device}"), |it| {
            it["LastUpdated"].is_string() && it["LastUpdated"] != before
        });
    }
    assert_eq!(attested("GPU_3"), bystander);
}
