//! A host's BMC and a baseboard's AMC, each in a process of its own.

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::rig::{Rig, pick, sideband};

const SOURCES: &str = "AggregationService/AggregationSources";
const SOURCE: &str = "AggregationService/AggregationSources/AMC";
const CHASSIS: &str = "Chassis/AMC_SLOT_1";
const SENSOR: &str = "Chassis/AMC_SLOT_1/Sensors/GPU_Temp";
const CAP: &str = "Chassis/AMC_SLOT_1/Controls/Power_Cap";
const LOG: &str = "Systems/System/LogServices/EventLog/Entries";

fn certificate(rig: &Rig) -> Value {
    let pem = std::fs::read_to_string(rig.state.path().join("tls/cert.pem")).unwrap();
    json!({"Sideband": {"CertificateString": pem}})
}

fn source(amc: &Rig) -> Value {
    let url = format!("https://{}", amc.address);
    json!({"HostName": url, "UserName": "admin", "Password": "only-on-loopback", "Oem": certificate(amc)})
}

/// The smaller board stands in for the baseboard. Each of its names is one that the host has too.
fn pair() -> (Rig, Rig) {
    let (host, amc) = std::thread::scope(|scope| {
        let amc = scope.spawn(|| Rig::start("arm-node", ""));
        (Rig::start("arm-node", ""), amc.join().unwrap())
    });
    assert_eq!(host.send("POST", SOURCES, source(&amc)).status, 201);
    host.until(SOURCE, |source| source["Status"]["State"] == "Enabled");
    (host, amc)
}

fn logged(host: &Rig, origin: &str, words: &str) {
    host.until(LOG, |log| {
        log["Members"].as_array().unwrap().iter().any(|entry| {
            entry["Links"]["OriginOfCondition"]["@odata.id"] == format!("/redfish/v1/{origin}")
                && entry["Message"].as_str().unwrap().contains(words)
        })
    });
}

#[test]
fn a_baseboard_is_shown_beside_the_host_and_as_offline_once_it_is_lost() {
    let (host, amc) = pair();
    let systems = host.get("Systems?$expand=.");
    assert_eq!(
        pick(
            &systems,
            ["Members@odata.count", "Members/0/Id", "Members/1/Id", "Members/1/Links/ManagedBy/0/@odata.id"]
        ),
        json!([2, "System", "AMC_System", "/redfish/v1/Managers/AMC_BMC"])
    );
    let first = host.until(SENSOR, |sensor| sensor["Reading"].is_number());
    host.until(SENSOR, |sensor| {
        sensor["Reading"].is_number() && sensor["ReadingTime"] != first["ReadingTime"]
    });

    amc.inject("fault SLOT_1 overheat");
    logged(&host, SENSOR, "Reported by AMC.");
    host.until(SENSOR, |sensor| sensor["Status"]["Health"] == "Critical");
    host.until("Chassis/System/ThermalSubsystem/Fans/FAN1", |fan| fan["SpeedPercent"]["Reading"] == 100);
    assert_eq!(host.get("Chassis/SLOT_1/Sensors/GPU_Temp")["Status"]["Health"], "OK");

    amc.inject("ac-off");
    let offline = json!(["UnavailableOffline", "Critical", "SIMA0000"]);
    let is_offline =
        |chassis: &Value| pick(chassis, ["Status/State", "Status/Health", "SerialNumber"]) == offline;
    host.until(CHASSIS, is_offline);
    assert_eq!(pick(&host.get(SENSOR), ["Reading", "Status/Health"]), json!([null, null]));
    assert_eq!(
        host.send("PATCH", CAP, json!({"SetPoint": 400})).outcome(),
        "503 ServiceTemporarilyUnavailable"
    );
    logged(&host, SOURCE, "It cannot be read");

    host.inject("ac-off");
    host.inject("ac-on");
    host.until(CHASSIS, is_offline);
    amc.inject("ac-on");
    host.until(SENSOR, |sensor| sensor["Reading"].is_number());

    assert_eq!(host.send("DELETE", SOURCE, Value::Null).status, 200);
    assert_eq!(host.send("GET", CHASSIS, Value::Null).status, 404);
    assert_eq!(host.get("Systems")["Members@odata.count"], 1);
}

#[test]
fn changes_dumps_and_updates_are_forwarded_and_their_tasks_followed() {
    let (host, amc) = pair();
    assert_eq!(host.finish("PATCH", CAP, json!({"SetPoint": 450})).status, 200);
    let own = "Chassis/SLOT_1/Controls/Power_Cap";
    assert_eq!(
        [host.get(CAP), amc.get(own), host.get(own)].map(|cap| cap["SetPoint"].clone()),
        [450.0, 450.0, 700.0]
    );
    assert_eq!(host.finish("PATCH", CAP, json!({"SetPoint": 1})).outcome(), "400 PropertyValueOutOfRange");
    assert_eq!(host.send("POST", &format!("{CAP}/Actions/Control.Unlisted"), json!({})).status, 404);

    let integrity =
        host.follow(host.get("ComponentIntegrity")["Members"].as_array().unwrap().last().unwrap());
    let sign =
        integrity["Actions"]["#ComponentIntegrity.SPDMGetSignedMeasurements"]["target"].as_str().unwrap();
    let evidence = host.finish("POST", sign, json!({})).body;
    assert!(host.follow(&evidence["Certificate"])["@odata.id"].as_str().unwrap().contains("/AMC_SLOT_"));

    let collect = "Managers/AMC_BMC/LogServices/Dump/Actions/LogService.CollectDiagnosticData";
    let entry = host.finish("POST", collect, json!({"DiagnosticDataType": "Manager"})).body;
    let attachment = entry["AdditionalDataURI"].as_str().unwrap();
    let direct = amc.send("GET", &attachment.replace("AMC_", ""), Value::Null).bytes;
    assert!(direct.len() > 512 && host.send("GET", attachment, Value::Null).bytes == direct);

    let package = host.state.path().join("package");
    let made =
        sideband().args(["pkg", "sample", "arm-node", "--version", "2.0.0", "--out"]).arg(&package).output();
    assert!(made.unwrap().status.success());
    let push = |targets: &[&str], package: &[u8]| {
        let targets = Vec::from_iter(targets.iter().map(|target| format!("/redfish/v1/{target}")));
        let part = "--B\r\nContent-Disposition: form-data; name=";
        let head = format!(
            "{part}UpdateParameters\r\n\r\n{}\r\n{part}UpdateFile\r\n\r\n",
            json!({"Targets": targets})
        );
        let form = [head.as_bytes(), package, b"\r\n--B--\r\n"].concat();
        host.exchange("POST", "UpdateService/update-multipart", "multipart/form-data; boundary=B", &form)
            .unwrap()
    };
    let ended =
        |task: Value| host.until(task["@odata.id"].as_str().unwrap(), |task| task["EndTime"].is_string());
    assert_eq!(push(&[CHASSIS, "Chassis/SLOT_1"], b"").outcome(), "400 PropertyValueError");
    let failed = ended(push(&[CHASSIS], b"no package").body);
    assert_eq!(
        pick(&failed, ["TaskState", "Messages/1/MessageId"]),
        json!(["Exception", "Update.1.3.VerificationFailed"])
    );

    let task = push(&[CHASSIS], &std::fs::read(package).unwrap()).body;
    host.until(task["@odata.id"].as_str().unwrap(), |task| task["Messages"][1].is_object());
    host.inject("ac-off");
    host.inject("ac-on");
    assert_eq!(ended(task)["TaskState"], "Completed");
    let has_it = |all: &Value, prefix: &str| {
        let mut members = all["Members"].as_array().unwrap().iter();
        members.any(|it| it["Id"].as_str().unwrap().starts_with(prefix) && it.to_string().contains("2.0.0"))
    };
    let all = host.until("UpdateService/FirmwareInventory?$expand=.", |all| has_it(all, "AMC_"));
    assert_eq!(
        all.to_string().matches("\"2.0.0\"").count(),
        amc.get("UpdateService/FirmwareInventory?$expand=.").to_string().matches("\"2.0.0\"").count()
    );
}

#[test]
fn a_source_must_prove_itself_and_its_password_is_never_shown() {
    let (host, amc) = pair();
    let patch = |body: Value| host.send("PATCH", SOURCE, body).outcome();
    let lost_for =
        |cause: &str| host.until(SOURCE, |source| source["Status"]["Conditions"].to_string().contains(cause));
    assert_eq!(host.send("POST", SOURCES, source(&amc)).outcome(), "409 ResourceAlreadyExists");
    assert_eq!(patch(json!({"HostName": format!("http://{}", amc.address)})), "400 PropertyValueError");
    assert_eq!(patch(json!({"Oem": certificate(&host)})), "400 PropertyMissing");
    assert_eq!(patch(json!({"Oem": certificate(&host), "Password": "only-on-loopback"})), "200");
    lost_for("certificate");
    assert_eq!(patch(json!({"Oem": certificate(&amc), "Password": "not-the-password"})), "200");
    assert!(lost_for("refuses the user name or password")["Password"].is_null());

    let audit = host.get("Managers/BMC/LogServices/AuditLog/Entries").to_string();
    assert!(
        audit.contains(SOURCE) && !audit.contains("not-the-password") && !audit.contains("only-on-loopback")
    );
    let file = std::fs::metadata(host.state.path().join("aggregation-sources.json")).unwrap();
    assert_eq!(file.permissions().mode() & 0o777, 0o600);
}
