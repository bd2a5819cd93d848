//! What OCP's Compliance Tool for Accelerator Management 0.9.0 demands. Each test is named by its cases.
//!
//! T0, the Service Validator, runs in `cargo xtask interop`. F63 and F64, the time limits, are among the
//! simulator's tests, on a paused clock.

use serde_json::{Value, json};

use crate::rig::{Rig, pick};
use crate::updating::{FIRMWARE, complaints, ending};

const SYSTEM: &str = "Systems/System";
const MANAGER: &str = "Managers/BMC";

fn two_cards() -> Rig {
    Rig::start("arm-node", "")
}

fn members(collection: &Value) -> &[Value] {
    collection["Members"].as_array().unwrap()
}

#[test]
fn h4_to_h11_h51_r3_the_services_answer_and_expand() {
    let rig = two_cards();
    for path in ["UpdateService", "TelemetryService", "EventService", "TaskService"] {
        assert_eq!(rig.get(path)["Status"]["State"], "Enabled", "{path}");
    }
    for path in [FIRMWARE, "UpdateService/SoftwareInventory", "Systems/System/Processors"] {
        let all = rig.get(&format!("{path}?$expand=*($levels=1)"));
        assert!(
            !members(&all).is_empty() && members(&all).iter().all(|member| member["Id"].is_string()),
            "{all}"
        );
    }
    let firmware = rig.get(&format!("{FIRMWARE}/GPU_1_FW_10"));
    assert_eq!(pick(&firmware, ["Version", "Updateable", "SoftwareId"]), json!(["1.0.0", true, "0x10"]));
}

#[test]
fn h80_h81_h83_a_subscription_is_made_listed_and_deleted_with_200() {
    let (rig, all) = (two_cards(), "EventService/Subscriptions");
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let request = json!({
        "Destination": format!("https://{}/events", listener.local_addr().unwrap()),
        "RegistryPrefixes": ["ResourceEvent"], "Context": "test", "Protocol": "Redfish", "HttpHeaders": [],
    });
    let made = rig.send("POST", all, request);
    assert_eq!((made.status, &members(&rig.get(all))[0]["@odata.id"]), (201, &json!(made.location)));
    assert_eq!(
        (rig.send("DELETE", &made.location, Value::Null).status, members(&rig.get(all)).len()),
        (200, 0)
    );
}

#[test]
fn t2_t4_every_metric_value_has_a_property_and_a_value() {
    let rig = two_cards();
    let reports = rig.get("TelemetryService/MetricReports");
    let values: Vec<_> = members(&reports)
        .iter()
        .flat_map(|link| rig.follow(link)["MetricValues"].as_array().unwrap().clone())
        .collect();
    assert!(
        values.len() > 50
            && values.iter().all(|it| it["MetricProperty"].is_string() && it.get("MetricValue").is_some())
    );
}

#[test]
fn h50_h96_h97_h99_h100_r1_r2_dumps_are_collected_kept_and_cleared() {
    let rig = two_cards();
    assert_eq!(
        pick(&rig.self_test(SYSTEM), ["header/summary/test-case-failed", "header/summary/test-case-passed"]),
        json!([0, 8])
    );
    assert!(rig.collect(MANAGER, json!({"DiagnosticDataType": "Manager"}))["audit.log"].len() > 100);
    rig.cycle_ac();
    for owner in [SYSTEM, MANAGER] {
        let services = rig.get(&format!("{owner}/LogServices?$expand=."));
        let dump = members(&services).iter().find(|service| service["Id"] == "Dump").unwrap();
        assert_eq!(members(&rig.follow(&dump["Entries"])).len(), 1);
        assert_eq!(
            rig.send(
                "POST",
                dump["Actions"]["#LogService.ClearLog"]["target"].as_str().unwrap(),
                Value::Null
            )
            .status,
            200
        );
        assert_eq!(members(&rig.follow(&dump["Entries"])).len(), 0);
    }
}

#[test]
fn f1_f67_a_full_update_of_gpus_switches_and_retimers_and_then_the_self_test() {
    let rig = Rig::start("ubb8", "");
    rig.update(&rig.sample("2.0.0"), json!({"Targets": [], "ForceUpdate": true}));
    assert!(rig.versions().len() == 20 && rig.versions().values().all(|version| version == "1.0.0"));
    rig.comes_back_with("2.0.0", &[]);
    assert_eq!(
        pick(
            &rig.self_test("Systems/UBB"),
            ["header/summary/test-case-failed", "header/summary/test-case-passed"]
        ),
        json!([0, 48])
    );
}

#[test]
fn f0_f16_f19_f88_rollback_the_same_bundle_twice_an_older_one_and_two_in_turn() {
    let rig = two_cards();
    for version in ["2.0.0", "2.0.0", "1.0.0", "2.0.0", "0.5.0"] {
        rig.update(&rig.sample(version), json!({"Targets": [], "ForceUpdate": true}));
        rig.comes_back_with(version, &[]);
    }
}

#[test]
fn f4_f89_one_target_changes_alone_by_either_way_of_pushing() {
    let (rig, target) = (two_cards(), format!("{FIRMWARE}/GPU_2_FW_10"));
    rig.update(&rig.sample("3.0.0"), json!({"Targets": [target], "ForceUpdate": true}));
    rig.comes_back_with("1.0.0", &[("GPU_2_FW_10", "3.0.0")]);

    let set = rig.send(
        "PATCH",
        "UpdateService",
        json!({"HttpPushUriTargets": [target], "HttpPushUriOptions": {"ForceUpdate": true}}),
    );
    assert_eq!(set.body["@Message.ExtendedInfo"][0]["Message"], "The request completed successfully.");
    let push = rig.exchange(
        "POST",
        set.body["HttpPushUri"].as_str().unwrap(),
        "application/octet-stream",
        &rig.sample("2.0.0"),
    );
    assert_eq!(ending(&rig.task(&push.unwrap())), "Completed OK");
    rig.comes_back_with("1.0.0", &[("GPU_2_FW_10", "2.0.0")]);
}

#[test]
fn f8_f24_f62_a_second_upload_is_refused_and_an_ac_cut_in_staging_changes_nothing() {
    let rig = two_cards();
    let (small, first) = (rig.sample("3.0.0"), rig.push(&rig.sample("2.0.0 --size 8MiB"), json!({})));
    assert_eq!(first.body["TaskState"], "Running");
    assert_eq!(rig.push(&small, json!({})).outcome(), "409 UpdateInProgress");
    let is_transferring = |message: &&Value| message["MessageId"] == "Update.1.3.TransferringToComponent";
    rig.until(first.body["@odata.id"].as_str().unwrap(), |task| {
        task["Messages"].as_array().unwrap().iter().filter(is_transferring).count() == 2
    });
    rig.comes_back_with("1.0.0", &[]);
    let task = rig.task(&first);
    assert_eq!((ending(&task).as_str(), complaints(&task).len()), ("Exception Critical", 4), "{task:#}");
    rig.update(&small, json!({}));
    rig.comes_back_with("3.0.0", &[]);
}

#[test]
fn f25_f32_an_oversized_upload_is_refused_and_a_fixed_target_is_no_failure() {
    let rig = two_cards();
    let limit = rig.get("UpdateService")["MaxImageSizeBytes"].as_u64().unwrap() as usize;
    for excess in [1, 1 << 20] {
        assert_eq!(rig.push(&vec![0; limit + excess], json!({})).outcome(), "413 PayloadTooLarge");
    }
    rig.update(&rig.sample("2.0.0"), json!({"Targets": [format!("{FIRMWARE}/BMC")]}));
    rig.comes_back_with("1.0.0", &[]);
}

#[test]
fn f18_f22_f23_f26_f27_f28_f90_every_bad_bundle_ends_as_a_critical_task() {
    let rig = two_cards();
    let good = rig.sample("2.0.0 --size 16384");
    let header_size = usize::from(u16::from_le_bytes([good[17], good[18]]));
    let changed = |range: std::ops::Range<usize>, byte: u8| {
        let mut bundle = good.clone();
        bundle[range].fill(byte);
        bundle
    };
    let uuid_at = good.windows(4).position(|bytes| bytes == [2, 0, 16, 0]).unwrap() + 4;
    let main = json!({"Targets": [format!("{FIRMWARE}/GPU_1_FW_10")]});
    for (case, bundle, parameters, says) in [
        ("F27", changed(0..16, 0), json!({}), "identifier"),
        ("F28", changed(uuid_at..uuid_at + 16, 0x5a), json!({}), "header-checksum"),
        ("F23", rig.sample("2.0.0 --damage image"), json!({}), "damaged"),
        ("F26", changed(header_size..header_size + 4096, 0), main, "damaged"),
        (
            "F22",
            changed(good.len() - 1024..good.len(), 0x5a),
            json!({"Targets": [format!("{FIRMWARE}/GPU_1_FW_11")]}),
            "security",
        ),
        ("F18 and F90", rig.sample("2.0.0 --damage signature"), json!({}), "security"),
        ("foreign", rig.sample("2.0.0 --damage descriptors"), json!({}), "descriptors"),
    ] {
        let task = rig.task(&rig.push(&bundle, parameters));
        assert_eq!(ending(&task), "Exception Critical", "{case}");
        let complaint = &complaints(&task)[0];
        assert!(complaint["Message"].as_str().unwrap().contains(says), "{case}: {complaint}");
        assert!(complaint["Resolution"].as_str().unwrap().starts_with("Do not retry"), "{case}: {complaint}");
    }
    rig.comes_back_with("1.0.0", &[]);
}

#[test]
fn f55_f56_one_bad_component_is_named_and_the_others_are_updated() {
    let rig = two_cards();
    let task =
        rig.task(&rig.push(&rig.sample("2.0.0 --revision 4 --damage image --component 0x10"), json!({})));
    let named: Vec<_> = complaints(&task).iter().map(|message| message["MessageArgs"][1].clone()).collect();
    assert_eq!(
        (ending(&task).as_str(), named),
        ("Exception Critical", vec![json!("GPU_1_FW_10"), json!("GPU_2_FW_10")])
    );
    rig.comes_back_with("2.0.0", &[("GPU_1_FW_10", "1.0.0"), ("GPU_2_FW_10", "1.0.0")]);
}
