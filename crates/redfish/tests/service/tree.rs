//! What the resources say, as the inventory changes.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use sideband_model::inventory::{
    Attestation, AttestationStatus, Check, Measurement, ModuleState, SpdmReport,
};
use tokio::time::Instant;

use crate::rig::{BASIC, Rig, STALE_AFTER, sensor};

const SENSORS: &str = "/redfish/v1/Chassis/OAM_0/Sensors";
const GPU: &str = "/redfish/v1/Systems/UBB/Processors/GPU_0";

fn references(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) => {
            let is_link = |key: &str| {
                ![
                    "target",
                    "ServerSentEventUri",
                    "HttpPushUri",
                    "MultipartHttpPushUri",
                    "MetricProperty",
                    "MetricProperties",
                ]
                .contains(&key)
            };
            fields.iter().filter(|(key, _)| is_link(key)).flat_map(|(_, field)| references(field)).collect()
        }
        Value::Array(items) => items.iter().flat_map(references).collect(),
        Value::String(text) if text.starts_with("/redfish/") && !text.contains('#') => vec![text.clone()],
        _ => Vec::new(),
    }
}

#[tokio::test]
async fn every_link_leads_to_a_resource_that_the_metadata_describes() {
    let rig = Rig::start().await;
    let metadata = rig.send("GET", "/redfish/v1/$metadata", "", "").await.text;
    let (mut seen, mut waiting) = (BTreeSet::new(), vec!["/redfish/v1".to_owned()]);
    while let Some(uri) = waiting.pop() {
        if seen.insert(uri.clone()) {
            let resource = rig.get(&uri).await;
            assert_eq!(resource["@odata.id"], uri);
            let (namespace, _) = resource["@odata.type"].as_str().unwrap().rsplit_once('.').unwrap();
            assert!(
                metadata.contains(&format!("Namespace=\"{}\"", namespace.trim_start_matches('#'))),
                "{uri}"
            );
            waiting.extend(references(&resource));
        }
    }
    assert!(seen.len() >= 75, "{seen:#?}");
}

#[tokio::test]
async fn a_sensor_is_live_goes_stale_by_age_alone_and_follows_rediscovery() {
    let rig = Rig::start().await;
    let live = async || {
        let sensor = rig.get(&format!("{SENSORS}/Core")).await;
        json!([
            sensor["Reading"],
            sensor["Status"]["State"],
            sensor["Status"]["Health"],
            sensor["ReadingTime"]
        ])
    };
    rig.get(SENSORS).await;
    tokio::time::pause();
    rig.inventory.clock().set(SystemTime::UNIX_EPOCH + Duration::from_millis(1_798_761_600_007));
    rig.inventory.topology().modules[0].sensors[0].record(90.25, Instant::now());
    tokio::time::resume();
    assert_eq!(live().await, json!([90.25, "Enabled", "Warning", "2027-01-01T00:00:00.007+00:00"]));
    assert_eq!(rig.get("/redfish/v1/Chassis/UBB").await["Status"]["HealthRollup"], "Warning");

    tokio::time::pause();
    tokio::time::advance(STALE_AFTER).await;
    tokio::time::resume();
    assert_eq!(live().await, json!([null, "UnavailableOffline", null, "2027-01-01T00:00:00.007+00:00"]));

    rig.inventory.update("OAM_0", |module| module.sensors = Arc::new([sensor("Memory")]));
    assert_eq!(rig.get(SENSORS).await["Members"], json!([{"@odata.id": format!("{SENSORS}/Memory")}]));
    assert_eq!(rig.send("GET", &format!("{SENSORS}/Core"), BASIC, "").await.status, 404);
}

#[tokio::test]
async fn expand_gives_what_single_requests_give_as_deep_as_asked() {
    let rig = Rig::start().await;
    let mut sensors = rig.get(SENSORS).await;
    assert_eq!(rig.get(&format!("{SENSORS}?$expand=~&other=1")).await, sensors);
    sensors["Members"] =
        json!([rig.get(&format!("{SENSORS}/Core")).await, rig.get(&format!("{SENSORS}/Edge")).await]);
    for query in ["$expand=.", "$expand=*($levels=1)", "%24expand=%2A%28%24levels%3D1%29"] {
        assert_eq!(rig.get(&format!("{SENSORS}?{query}")).await, sensors, "{query}");
    }
    let all = rig.get("/redfish/v1/Chassis?$expand=.($levels=3)").await;
    assert_eq!(all["Members"][1]["Sensors"], sensors);
    assert_eq!(all["Members"][1]["Links"]["Processors"], json!([{"@odata.id": GPU}]));
    assert_eq!(all["Members"][2]["Sensors"]["Members"], json!([]));
    let linked = rig.get("/redfish/v1/Chassis/OAM_0?$expand=~").await;
    assert_eq!(linked["Links"]["Processors"][0], rig.get(GPU).await);
    assert_eq!(linked["Sensors"], json!({"@odata.id": SENSORS}));
}

#[tokio::test]
async fn an_answer_beyond_the_limit_is_refused() {
    let rig = Rig::start().await;
    rig.inventory
        .update("OAM_0", |module| module.sensors = (0..500).map(|n| sensor(&format!("{n:04000}"))).collect());
    let reply = rig.send("GET", &format!("{SENSORS}?$expand=."), BASIC, "").await;
    assert_eq!(reply.refusal(), "507 InsufficientStorage");
}

#[tokio::test]
async fn a_module_that_is_off_or_silent_keeps_its_identity() {
    let rig = Rig::start().await;
    for (state, expected) in [
        (ModuleState::Ready, json!(["0042", "Enabled", "OK"])),
        (ModuleState::PoweredOff, json!(["0042", "StandbyOffline", null])),
        (ModuleState::Degraded, json!(["0042", "UnavailableOffline", "Critical"])),
    ] {
        rig.inventory.update("OAM_0", |module| module.state = state);
        let gpu = rig.get(GPU).await;
        assert_eq!(json!([gpu["SerialNumber"], gpu["Status"]["State"], gpu["Status"]["Health"]]), expected);
    }
    assert_eq!(rig.get("/redfish/v1/Chassis/OAM_1").await["Status"]["State"], "Absent");
}

#[tokio::test]
async fn the_four_verdicts_can_be_told_apart() {
    let rig = Rig::start().await;
    let measurement = |raw| Measurement { index: 1, kind: 1, raw, value: vec![0xff], verdict: Check::Passed };
    let digest_and_raw = json!([
        {"MeasurementIndex": 1, "MeasurementType": "MutableFirmware", "Measurement": "/w=="},
        {"MeasurementIndex": 1, "MeasurementType": "MutableFirmware"},
    ]);
    for (status, signature, expected) in [
        (AttestationStatus::Pending, Check::default(), json!(["Starting", null, null, "OK"])),
        (AttestationStatus::Passed, Check::Passed, json!(["Enabled", "OK", "Success", "OK"])),
        (AttestationStatus::Unverified, Check::Passed, json!(["Enabled", "Warning", null, "OK"])),
        (
            AttestationStatus::Failed,
            Check::Failed("no".into()),
            json!(["Enabled", "Critical", "Failed", "Critical"]),
        ),
    ] {
        let served = if signature == Check::Passed { &digest_and_raw } else { &Value::Null };
        let measurements = vec![measurement(false), measurement(true)];
        let report = SpdmReport { version: "1.2".into(), signature, measurements, ..Default::default() };
        let (cause, report) = (Some("the signature is wrong".into()), Some(Arc::new(report)));
        rig.inventory.update("OAM_0", |module| {
            module.attestation = Attestation { status, cause, report, finished: None }
        });

        let (found, gpu) = (rig.get("/redfish/v1/ComponentIntegrity/GPU_0").await, rig.get(GPU).await);
        let verification =
            &found["SPDM"]["IdentityAuthentication"]["ResponderAuthentication"]["VerificationStatus"];
        let shown = json!([
            found["Status"]["State"],
            found["Status"]["Health"],
            verification,
            gpu["Status"]["Health"]
        ]);
        assert_eq!(shown, expected);
        assert_eq!(&found["SPDM"]["MeasurementSet"]["Measurements"], served);
    }
    let condition = &rig.get(GPU).await["Status"]["Conditions"][0];
    assert_eq!(
        condition["Message"],
        "The health of GPU_0 is Critical. Attestation failed: the signature is wrong."
    );
    assert_eq!(condition["OriginOfCondition"]["@odata.id"], "/redfish/v1/ComponentIntegrity/GPU_0");
}
