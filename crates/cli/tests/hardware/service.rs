//! Events, tasks and resets of the manager, with the simulated devices behind them.

use serde_json::{Value, json};

use crate::rig::{Rig, pick};

const ENTRIES: &str = "Systems/System/LogServices/EventLog/Entries";

#[test]
fn each_fault_reaches_the_log_with_a_standard_message_and_its_origin() {
    let rig = Rig::start("arm-node", "");
    let link = "Systems/System/Processors/GPU_1/Ports/Link_0";
    rig.until(link, |port| port["LinkStatus"] == "LinkUp");
    for (action, message, origin) in [
        ("fault SLOT_1 link-down", "ResourceEvent.1.4.ResourceStatusChangedWarning", link),
        ("clear SLOT_1", "ResourceEvent.1.4.ResourceStatusChangedOK", link),
        ("fault SLOT_1 gpu-error", "Platform.1.3.PlatformErrorAtLocation", "Processors/GPU_1"),
        ("fault SLOT_1 overheat", "SensorEvent.1.1.ReadingAboveUpperCriticalThreshold", "SLOT_1/Sensors/"),
        (
            "fault SLOT_2 bad-signature",
            "ResourceEvent.1.4.ResourceStatusChangedCritical",
            "ComponentIntegrity/GPU_2",
        ),
    ] {
        rig.inject(action);
        rig.until(&format!("{ENTRIES}?$filter=MessageId+eq+'{message}'&$select=Links"), |found| {
            found.to_string().contains(origin)
        });
    }
}

#[test]
fn a_task_ends_when_the_power_is_cut_and_is_still_there_after_a_reset() {
    let rig = Rig::start("arm-node", "");
    let cap = "Chassis/SLOT_1/Controls/Power_Cap";
    rig.until(cap, |cap| cap["SetPoint"].is_number());
    rig.inject("fault SLOT_1 stuck-cap");
    let accepted = rig.send("PATCH", cap, json!({"SetPoint": 500}));
    let uri = accepted.body["@odata.id"].as_str().unwrap();
    rig.inject("ac-off");
    rig.inject("ac-on");
    let task = rig.until(uri, |_| true);
    assert_eq!(pick(&task, ["TaskState", "TaskStatus"]), json!(["Exception", "Critical"]));

    let before = rig.get("Managers/BMC");
    let reset =
        rig.send("POST", "Managers/BMC/Actions/Manager.Reset", json!({"ResetType": "GracefulRestart"}));
    assert_eq!(reset.outcome(), "200 Success");
    let audit = "Managers/BMC/LogServices/AuditLog/Entries";
    let is_start = |entry: &Value| entry["MessageArgs"] == json!(["BMC", "Enabled"]);
    let log = rig
        .until(audit, |log| log["Members"].as_array().unwrap().iter().filter(|it| is_start(it)).count() == 3);
    assert!(log.to_string().contains("Manager.Reset"));
    let after = rig.get("Managers/BMC");
    assert!(
        after["UUID"] == before["UUID"] && after["LastResetTime"].as_str() > before["LastResetTime"].as_str()
    );
    assert_eq!(rig.get(uri), task);
    rig.until_all_are("Enabled");
}
