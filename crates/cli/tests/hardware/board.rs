//! The board's own hardware, through Redfish.

use serde_json::{Value, json};

use crate::rig::{Rig, pick};
use crate::updating::{FIRMWARE, ending};

const SYSTEM: &str = "Systems/System";
const RESET: &str = "Systems/System/Actions/ComputerSystem.Reset";
const PORT: &str = "Managers/BMC/EthernetInterfaces/eth0";

fn count(rig: &Rig, collection: &str) -> Value {
    rig.get(collection)["Members@odata.count"].clone()
}

fn logged(rig: &Rig, message: &str) -> Value {
    let has_it = |entry: &&Value| entry["MessageId"].as_str().unwrap().ends_with(message);
    let find = |log: &Value| log["Members"].as_array().unwrap().iter().find(has_it).cloned();
    find(&rig.until("Systems/System/LogServices/EventLog/Entries", |log| find(log).is_some())).unwrap()
}

#[test]
fn a_stand_alone_node_has_its_own_parts_fans_and_power() {
    let rig = Rig::start("arm-node", "");
    let chassis = rig.until("Chassis/System", |chassis| chassis["SerialNumber"].is_string());
    assert_eq!(
        pick(&chassis, ["SKU", "ChassisType", "Links/ContainedBy"]),
        json!(["ASRR", "RackMount", "absent"])
    );
    let parts = ["Drives", "NetworkAdapters", "PowerSubsystem/PowerSupplies", "ThermalSubsystem/Fans"];
    assert_eq!(parts.map(|part| count(&rig, &format!("Chassis/System/{part}"))), [6, 1, 2, 6]);
    assert_eq!(count(&rig, "Systems/System/Memory"), 12 + 2);
    assert_eq!(rig.get("Systems/System/Storage/RAID_0")["Drives@odata.count"], 6);

    rig.inject("fault FAN3 stall");
    let fan = rig.follow(&logged(&rig, "FanFailed")["Links"]["OriginOfCondition"]);
    assert_eq!(
        pick(&fan, ["Id", "Status/Health", "SpeedPercent/SpeedRPM"]),
        json!(["FAN3", "Critical", 0.0])
    );
    assert_eq!(rig.get("Chassis/System/ThermalSubsystem")["FanRedundancy"][0]["Status"]["Health"], "Warning");

    assert_eq!(rig.send("POST", RESET, json!({})).outcome(), "400 ActionParameterMissing");
    assert_eq!(rig.finish("POST", RESET, json!({"ResetType": "GracefulShutdown"})).status, 200);
    rig.until_all_are("StandbyOffline");
    assert_eq!(rig.finish("POST", RESET, json!({"ResetType": "On"})).status, 200);
    rig.until_all_are("Enabled");
}

#[test]
fn a_node_of_two_is_in_an_enclosure_that_has_the_fans() {
    let rig = Rig::start("arm-node --chassis-id 2OU2N-ARM", "node_position = 1");
    let node = rig.get("Chassis/System");
    let seen = pick(&node, ["SKU", "ChassisType", "Location/PartLocation/LocationOrdinalValue"]);
    assert_eq!(seen, json!(["2OU2N-ARM", "Sled", 1]));
    let enclosure = rig.follow(&node["Links"]["ContainedBy"]);
    assert_eq!(
        pick(&enclosure, ["ChassisType", "Links/Contains/0/@odata.id"]),
        json!(["Enclosure", node["@odata.id"]])
    );
    assert_eq!(count(&rig, "Chassis/Enclosure/ThermalSubsystem/Fans"), 4);
    assert_eq!(
        rig.get("Chassis/Enclosure/ThermalSubsystem/Fans/FAN1")["SpeedPercent"]["Reading"],
        Value::Null
    );
    assert_eq!(rig.send("GET", "Chassis/System/ThermalSubsystem/Fans", Value::Null).status, 404);
}

#[test]
fn a_new_board_gets_it_all_from_its_files() {
    let folder = tempfile::tempdir().unwrap();
    let board = folder.path().join("meta-new");
    let mut new = std::process::Command::new(env!("CARGO_BIN_EXE_sideband"));
    assert!(new.args(["board", "new", "--soc", "npcm845"]).arg(&board).output().unwrap().status.success());
    let files = std::fs::read_to_string(board.join("platform.toml")).unwrap();
    std::fs::write(
        board.join("platform.toml"),
        files.replace("Inlet_Temp", "Riser_Temp").replace("FAN1", "Blower"),
    )
    .unwrap();
    let rig = Rig::start(board.to_str().unwrap(), "");
    rig.inject("fault Riser_Temp overheat");
    rig.until("Chassis/System/Sensors/Riser_Temp", |sensor| sensor["Status"]["Health"] == "Critical");
    rig.until("Chassis/System/ThermalSubsystem/Fans/Blower", |fan| fan["SpeedPercent"]["Reading"] == 100);
    assert_eq!(
        rig.send("PATCH", SYSTEM, json!({"LocationIndicatorActive": true})).body["LocationIndicatorActive"],
        true
    );
    assert_eq!(rig.finish("POST", RESET, json!({"ResetType": "ForceOff"})).status, 200);
    assert_eq!(rig.get(SYSTEM)["PowerState"], "Off");
}

#[test]
fn settings_are_checked_kept_through_a_power_cut_and_cleared_by_a_factory_reset() {
    let rig = Rig::start("arm-node", "");
    let address = json!({"Address": "192.0.2.50", "SubnetMask": "255.255.255.0", "Gateway": "192.0.2.1"});
    for (wrong, outcome) in [
        (json!({"HostName": "a;reboot"}), "400 PropertyValueFormatError"),
        (json!({"StaticNameServers": ["dns"]}), "400 PropertyValueFormatError"),
        (json!({"DHCPv4": {"DHCPEnabled": false}}), "400 PropertyValueConflict"),
        (
            json!({"IPv4StaticAddresses": [{"Address": "192.0.2.50", "SubnetMask": "255.0.255.0"}]}),
            "400 PropertyValueError",
        ),
    ] {
        assert_eq!(rig.send("PATCH", PORT, wrong).outcome(), outcome);
    }
    let boot = json!({"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Continuous"});
    for (path, change) in [
        (PORT, json!({"FQDN": "node7.example.org", "IPv4StaticAddresses": [address]})),
        (PORT, json!({"HostName": "node8", "IPv4StaticAddresses": [{"Address": "192.0.2.51"}]})),
        (SYSTEM, json!({"Boot": boot, "AssetTag": "R12", "PowerRestorePolicy": "AlwaysOn"})),
    ] {
        assert_eq!(rig.send("PATCH", path, change).status, 200);
    }
    let settings = |address: &str| {
        let port = rig.until(PORT, |port| port["IPv4Addresses"][0]["Address"] == address);
        let system =
            pick(&rig.get(SYSTEM), ["Boot/BootSourceOverrideTarget", "AssetTag", "PowerRestorePolicy"]);
        json!([port["FQDN"], port["DHCPv4"]["DHCPEnabled"], system])
    };
    rig.inject("ac-off");
    rig.inject("ac-on");
    assert_eq!(settings("192.0.2.51"), json!(["node8.example.org", false, ["Pxe", "R12", "AlwaysOn"]]));

    // Whatever the daemon has stored must go, and nothing else.
    let files = || {
        let entries = std::fs::read_dir(rig.state.path()).unwrap().map(|entry| entry.unwrap());
        Vec::from_iter(
            entries.map(|entry| (entry.file_name().into_string().unwrap(), entry.metadata().unwrap())),
        )
    };
    std::fs::write(rig.state.path().join("notes.json"), "{}").unwrap();
    let asked = std::fs::metadata(rig.state.path().join("notes.json")).unwrap().modified().unwrap();
    let reset =
        rig.send("POST", "Managers/BMC/Actions/Manager.ResetToDefaults", json!({"ResetType": "ResetAll"}));
    assert_eq!(reset.status, 200);
    assert_eq!(settings("192.0.2.10"), json!(["bmc", true, ["None", "", "LastState"]]));
    let mut older =
        Vec::from_iter(files().into_iter().filter(|(_, it)| it.modified().unwrap() <= asked).map(|it| it.0));
    older.retain(|name| {
        !["admin-password", "inject.sock", "scenario.toml", "sim", "staging"].contains(&name.as_str())
    });
    assert_eq!(older, ["notes.json"]);
}

#[test]
fn a_bios_image_goes_through_the_update_service() {
    let rig = Rig::start("arm-node", "");
    let bios = json!({"Targets": [format!("{FIRMWARE}/BIOS")]});
    let refused = rig.task(&rig.push(b"short", bios.clone()));
    assert_eq!(ending(&refused), "Exception Critical");
    assert!(refused["Messages"].to_string().contains("the whole chip of 8388608 bytes"), "{refused}");
    rig.update(&vec![0xa5; 8 << 20], bios);
    logged(&rig, "ResourcePoweredOn");
    assert_eq!(
        pick(&rig.get(&format!("{FIRMWARE}/Power_IC")), ["Version", "Updateable"]),
        json!(["SIM1", false])
    );
}
