//! Metric reports, built in and defined by a client.

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::events::SUBSCRIPTIONS;
use crate::listener::{Listener, Stream};
use crate::rig::{BASIC, Rig, STALE_AFTER};

pub(crate) const DEFINITIONS: &str = "/redfish/v1/TelemetryService/MetricReportDefinitions";
const REPORTS: &str = "/redfish/v1/TelemetryService/MetricReports";
pub(crate) const CORE: &str = "/redfish/v1/Chassis/OAM_0/Sensors/Core#/Reading";

fn core(report: &Value) -> &Value {
    report["MetricValues"].as_array().unwrap().iter().find(|value| value["MetricProperty"] == CORE).unwrap()
}

#[tokio::test]
async fn a_stale_reading_is_null_in_a_report_and_keeps_its_time() {
    let rig = Rig::start().await;
    let fresh = rig.get(&format!("{REPORTS}/Sensors")).await;
    assert_eq!(core(&fresh)["MetricValue"], "45.5");
    tokio::time::pause();
    tokio::time::advance(STALE_AFTER).await;
    tokio::time::resume();
    let stale = rig.get(&format!("{REPORTS}/Sensors")).await;
    assert_eq!(
        core(&stale),
        &json!({"MetricProperty": CORE, "MetricValue": null, "Timestamp": core(&fresh)["Timestamp"]})
    );
}

#[tokio::test]
async fn a_periodic_report_is_pushed_and_streamed_after_a_restart_until_it_is_deleted() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    let definition = json!({
        "Id": "Cores",
        "MetricReportDefinitionType": "Periodic",
        "Schedule": {"RecurrenceInterval": "PT1S"},
        "ReportActions": ["RedfishEvent"],
        "Wildcards": [{"Name": "Slot", "Values": ["*"]}],
        "MetricProperties": ["/redfish/v1/Chassis/{Slot}/Sensors/Core#/Reading"],
    });
    let uri = rig.create(DEFINITIONS, definition).await;
    let rig = rig.restart().await;
    rig.inventory.topology().modules[0].sensors[0].record(50.0, Instant::now());
    rig.create(
        SUBSCRIPTIONS,
        json!({"Destination": listener.url("http"), "EventFormatType": "MetricReport"}),
    )
    .await;
    let mut stream = Stream::open(&rig, "?$filter=EventFormatType+eq+MetricReport", "").await;
    for report in [listener.take("200 OK").await.1, stream.next().await.unwrap().1] {
        assert_eq!((&report["Id"], &core(&report)["MetricValue"]), (&json!("Cores"), &json!("50.0")));
    }
    rig.change("PATCH", &uri, json!({"MetricReportDefinitionEnabled": false})).await;
    assert_eq!(rig.get(&format!("{REPORTS}/Cores")).await["MetricValues"], json!([]));
    rig.change("DELETE", &uri, json!({})).await;
    assert_eq!(rig.send("GET", &format!("{REPORTS}/Cores"), BASIC, "").await.status, 404);
}

#[tokio::test]
async fn a_definition_cannot_name_nothing_or_secrets_or_too_much() {
    let rig = Rig::start().await;
    let many =
        Vec::from_iter(["A", "B", "C"].map(|name| json!({"Name": name, "Values": vec!["OAM_0"; 100]})));
    for (body, expected) in [
        (json!({"MetricProperties": [CORE.replace("Core", "Cor")]}), "400 PropertyValueError"),
        (
            json!({"MetricProperties": ["/redfish/v1/AccountService/Accounts/admin#/RoleId"]}),
            "400 PropertyValueError",
        ),
        (
            json!({"MetricProperties": ["/redfish/v1/Managers/BMC/NetworkProtocol/HTTPS/Certificates/1#/Id"]}),
            "400 PropertyValueError",
        ),
        (
            json!({"MetricProperties": ["/redfish/v1/Chassis/{A}{B}{C}#/Id"], "Wildcards": many}),
            "400 PropertyValueError",
        ),
        (
            json!({"MetricProperties": [CORE], "Schedule": {"RecurrenceInterval": "PT0.1S"}}),
            "400 PropertyValueOutOfRange",
        ),
        (json!({"MetricProperties": [CORE], "Id": "Sensors"}), "409 ResourceAlreadyExists"),
    ] {
        assert_eq!(
            rig.send("POST", DEFINITIONS, BASIC, &body.to_string()).await.refusal(),
            expected,
            "{body}"
        );
    }
    let good = json!({"MetricProperties": [CORE]});
    for _ in 0..16 {
        rig.create(DEFINITIONS, good.clone()).await;
    }
    assert_eq!(
        rig.send("POST", DEFINITIONS, BASIC, &good.to_string()).await.refusal(),
        "409 CreateLimitReachedForResource"
    );
}
