//! What the tree says of healthy, failed and powered-off hardware.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::rig::{Rig, pick};

const GPU_3: &str = "Systems/UBB/Processors/GPU_3";
const HARDWARE: [&str; 4] = ["Systems", "Chassis", "Fabrics", "ComponentIntegrity"];
const LOCATED: [&str; 7] = ["Chassis", "Control", "Memory", "Port", "Processor", "Sensor", "Switch"];

fn references(value: &Value) -> Vec<&str> {
    match value {
        Value::Object(fields) => {
            fields.iter().filter(|(name, _)| *name != "Actions").flat_map(|(_, it)| references(it)).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::String(text) => {
            Vec::from_iter(text.strip_prefix("/redfish/v1/").and_then(|uri| uri.split('#').next()))
        }
        _ => Vec::new(),
    }
}

/// Every resource under the hardware's roots. Each must answer 200.
fn walk(rig: &Rig) -> BTreeMap<String, Value> {
    let (mut seen, mut waiting) = (BTreeMap::new(), Vec::from(HARDWARE.map(String::from)));
    while let Some(uri) = waiting.pop() {
        let is_hardware = HARDWARE.iter().any(|root| uri.starts_with(root)) && !uri.contains("LogServices");
        if is_hardware && !seen.contains_key(&uri) {
            let resource = rig.get(&uri);
            waiting.extend(references(&resource).into_iter().map(String::from));
            seen.insert(uri, resource);
        }
    }
    seen
}

/// The memory's top clock is the last thing that a device is asked.
fn until_all_is_told(rig: &Rig, system: &str) {
    rig.until(&format!("Systems/{system}/Memory?$expand=."), |all| {
        all["Members"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|memory| memory["Id"].as_str().unwrap().starts_with("GPU"))
            .all(|memory| memory["AllowedSpeedsMHz"] == json!([1600, 2600]))
    });
}

#[test]
fn the_baseboard_is_whole_located_and_wired_both_ways() {
    let rig = Rig::start("ubb8", "");
    until_all_is_told(&rig, "UBB");
    let tree = walk(&rig);
    let of_type = |name: &'static str| {
        tree.values().filter(move |it| it["@odata.type"].as_str().unwrap().ends_with(&format!(".{name}")))
    };
    assert_eq!(
        ["Processor", "Switch", "Port"].map(|name| of_type(name).count()),
        [8, 4, 8 * 7 + 2 * 5 + 2 * 2]
    );
    for resource in LOCATED.into_iter().flat_map(of_type) {
        let place = pick(
            &resource["Location"],
            ["PartLocationContext", "PartLocation/LocationType", "PartLocation/ServiceLabel"],
        );
        assert!(place.as_array().unwrap().iter().all(|it| it.is_string() && it != "absent"), "{resource}");
    }
    let mut wired = 0;
    for port in of_type("Port") {
        for far in references(&port["Links"]["ConnectedPorts"]) {
            assert_eq!(tree[far]["Links"]["ConnectedPorts"][0]["@odata.id"], port["@odata.id"]);
            assert_eq!(tree[far]["CurrentSpeedGbps"], port["CurrentSpeedGbps"]);
            wired += 1;
        }
    }
    assert_eq!(wired, 2 * (24 + 10));

    let gpu = pick(
        &tree[GPU_3],
        [
            "FirmwareVersion",
            "MaxSpeedMHz",
            "MemorySummary/TotalMemorySizeMiB",
            "SystemInterface/PCIe/PCIeType",
        ],
    );
    assert_eq!(gpu, json!(["1.0.0", 1900, 131_072, "Gen5"]));
    let link = |id: &str| {
        pick(&tree[&format!("{GPU_3}/Ports/{id}")], ["PortProtocol", "CurrentSpeedGbps", "LinkStatus"])
    };
    assert_eq!(
        [link("PCIe_0"), link("Link_5")],
        [json!(["PCIe", 512.0, "LinkUp"]), json!(["NVLink", 100.0, "LinkUp"])]
    );
    assert!(tree[&format!("{GPU_3}/Ports/Link_5/Metrics")]["RXBytes"].as_u64().unwrap() > 0);
    assert!(tree["Chassis/RETIMER_1/Sensors/Die_Temp"]["Reading"].is_number());
    let watts = tree["Chassis/UBB/EnvironmentMetrics"]["PowerWatts"]["Reading"].as_f64().unwrap();
    assert!((8.0 * 80.0..8.0 * 720.0).contains(&watts), "{watts}");

    rig.inject("fault OAM_3 link-down");
    let down = rig.until(&format!("{GPU_3}/Ports/Link_0"), |port| port["LinkStatus"] == "LinkDown");
    assert_eq!(pick(&down, ["Status/Health", "CurrentSpeedGbps"]), json!(["Warning", null]));
    for above in ["Fabrics/GPU_Links", GPU_3, "Chassis/OAM_3", "Systems/UBB"] {
        assert_eq!(rig.get(above)["Status"]["HealthRollup"], "Warning", "{above}");
    }
}

#[test]
fn a_gpu_is_named_by_its_slot_with_its_serial_uuid_and_pci_address_together() {
    let rig = Rig::start("ubb8", "[[fault]]\nname = 'slow'\ntarget = 'OAM_0'");
    let mut identities = BTreeSet::new();
    for (slot, bus) in ["0x5d", "0x4c", "0x3b", "0x19", "0xdb", "0xcb", "0xbb", "0x9b"].iter().enumerate() {
        let gpu = rig.get(&format!("Systems/UBB/Processors/GPU_{slot}?$expand=~"));
        let found = pick(&gpu, ["SerialNumber", "Links/Chassis/Id", "Links/PCIeFunctions/0/BusNumber"]);
        assert_eq!(found, json!([format!("SIMA000{slot}"), format!("OAM_{slot}"), bus]));
        assert_eq!(gpu["Links"]["PCIeDevice"]["UUID"], gpu["UUID"]);
        identities.insert(gpu["UUID"].as_str().unwrap().to_owned());
    }
    assert_eq!(identities.len(), 8);
}

#[test]
fn a_hosts_cards_are_under_its_system_and_nothing_is_made_up_for_them() {
    let rig = Rig::start("arm-node", "[devices]\nvendor_binding = 'none'");
    let tree = walk(&rig);
    assert_eq!(references(&tree["Systems/System/Processors"]["Members"]).len(), 1 + 2);
    assert_eq!(tree["Chassis/SLOT_2"]["ChassisType"], "Card");
    let card = &tree["Systems/System/Processors/GPU_2"];
    assert_eq!(pick(card, ["Location/PartLocationContext", "MaxSpeedMHz"]), json!(["System/PCIE2", null]));
    let function = &tree["Chassis/SLOT_2/PCIeDevices/GPU_2/PCIeFunctions/0"];
    assert_eq!(pick(function, ["VendorId", "BusNumber"]), json!([null, null]));
    let port = &tree["Systems/System/Processors/GPU_2/Ports/Link_0"];
    assert_eq!(pick(port, ["LinkStatus", "PortProtocol", "CurrentSpeedGbps"]), json!(["LinkUp", null, null]));
}

#[test]
fn a_silent_card_has_null_readings_with_their_last_time_and_no_total_hides_it() {
    const SENSOR: &str = "Chassis/SLOT_1/Sensors/Total_Power";
    let rig = Rig::start("arm-node", "");
    let fresh = rig.until(SENSOR, |sensor| sensor["SensingInterval"].is_string());
    let interval = fresh["SensingInterval"].as_str().unwrap();
    assert!(interval.trim_matches(['P', 'T', 'S']).parse::<f64>().unwrap() > 0.0, "{interval}");

    rig.inject("fault SLOT_1 silent");
    let stale = rig.until(SENSOR, |sensor| sensor["Reading"].is_null());
    assert_eq!(pick(&stale, ["Status/State", "SensingInterval"]), json!(["UnavailableOffline", null]));
    assert!(stale["ReadingTime"].as_str().unwrap() >= fresh["ReadingTime"].as_str().unwrap());
    for summary in ["Chassis/SLOT_1/EnvironmentMetrics", "Chassis/System/EnvironmentMetrics"] {
        assert_eq!(pick(&rig.get(summary), ["PowerWatts/Reading"]), json!([null]), "{summary}");
    }
    rig.until("Chassis/SLOT_1", |card| {
        pick(card, ["Status/State", "Status/Health"]) == json!(["UnavailableOffline", "Critical"])
    });
    assert!(rig.get("Chassis/SLOT_2/Sensors/Total_Power")["Reading"].is_number());
}

/// The devices never answer again, so a GET that asked one could not give these.
#[test]
fn the_whole_inventory_is_one_request_that_needs_no_device() {
    const ALL: &str = "Chassis?$expand=.($levels=3)";
    let rig = Rig::start("arm-node", "");
    rig.inject("fault SLOT_1 silent");
    rig.inject("fault SLOT_2 silent");
    let versions = [
        "Members/1/PCIeDevices/Members/0/FirmwareVersion",
        "Members/2/PCIeDevices/Members/0/FirmwareVersion",
    ];
    assert_eq!(pick(&rig.get(ALL), versions), json!(["1.0.0", "1.0.0"]));
    rig.until("Chassis/SLOT_1", |card| card["Status"]["State"] == "UnavailableOffline");
    assert_eq!(pick(&rig.get(ALL), versions), json!(["1.0.0", "1.0.0"]));

    let serial = rig.get("Chassis/SLOT_1")["SerialNumber"].clone();
    rig.inject("clear SLOT_1");
    rig.inject("fault SLOT_1 swapped-card");
    rig.until(ALL, |all| all["Members"][1]["SerialNumber"].as_str().is_some_and(|now| now != serial));
}

#[test]
fn cards_that_are_off_keep_their_uris_and_their_identity_also_through_a_restart() {
    const CARD: &str = "Systems/System/Processors/GPU_1";
    const IDENTITY: [&str; 5] =
        ["SerialNumber", "UUID", "FirmwareVersion", "Model", "MemorySummary/TotalMemorySizeMiB"];
    let rig = Rig::start("arm-node", "");
    until_all_is_told(&rig, "System");
    let before = walk(&rig);
    let saved = |name| std::fs::read_to_string(rig.state.path().join(name)).unwrap_or_default();
    rig.until(CARD, |_| saved("modules.json").matches("memory_size").count() == 2);

    rig.inject("power-off");
    rig.until_all_are("StandbyOffline");
    let off = walk(&rig);
    assert!(off.keys().eq(before.keys()));
    assert_eq!(pick(&off[CARD], IDENTITY), pick(&before[CARD], IDENTITY));
    assert_eq!(
        pick(&off[CARD], ["PowerState", "Status/Health", "OperatingSpeedMHz"]),
        json!(["Off", null, null])
    );
    let reset = rig.send("POST", &format!("{CARD}/Actions/Processor.Reset"), json!({}));
    assert_eq!(reset.outcome(), "409 ResourceInStandby");

    // Any sooner, the host's going off is taken for the loss of AC itself, and it is switched on again.
    rig.until(CARD, |_| saved("board.json").contains(r#""host_was_on": false"#));
    rig.inject("ac-off");
    rig.inject("ac-on");
    rig.until_all_are("StandbyOffline");
    let recalled = walk(&rig);
    assert!(recalled.keys().eq(before.keys().filter(|uri| !uri.contains("/Certificates/"))));
    assert_eq!(pick(&recalled[CARD], IDENTITY), pick(&before[CARD], IDENTITY));
    assert_eq!(recalled["Chassis/SLOT_1/Controls/Power_Cap"], off["Chassis/SLOT_1/Controls/Power_Cap"]);
    let sensor = &recalled["Chassis/SLOT_1/Sensors/Total_Power"];
    assert_eq!(
        pick(sensor, ["Reading", "ReadingUnits", "Status/State"]),
        json!([null, "W", "UnavailableOffline"])
    );

    rig.inject("power-on");
    rig.until_all_are("Enabled");
    assert!(walk(&rig).keys().eq(before.keys()));
}
