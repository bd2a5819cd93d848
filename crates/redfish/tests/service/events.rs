//! The event log, and the two ways to follow it.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use sideband_model::event::EventKind;
use sideband_model::inventory::{AttestationStatus, Health, ModuleState};
use sideband_store::LOG_CAPACITY;

use crate::listener::{Listener, Stream};
use crate::rig::{BASIC, Rig};

pub(crate) const SERVICE: &str = "/redfish/v1/EventService";
pub(crate) const SUBSCRIPTIONS: &str = "/redfish/v1/EventService/Subscriptions";
const LOG: &str = "/redfish/v1/Systems/UBB/LogServices/EventLog";
pub(crate) const ENTRIES: &str = "/redfish/v1/Systems/UBB/LogServices/EventLog/Entries";

pub(crate) fn raise_error(rig: &Rig, slot: &str, code: u32) {
    rig.inventory
        .events()
        .raise(slot, EventKind::DeviceError { code: Some(code), text: "ECC\n\nid: 0".into() });
}

pub(crate) fn is_error(event: &Value, code: u32) -> bool {
    event["Events"][0]["Message"].as_str().unwrap().contains(&format!("error {code}:"))
}

pub(crate) async fn subscribe(rig: &Rig, url: String, mut more: Value) -> String {
    more["Destination"] = url.into();
    rig.create(SUBSCRIPTIONS, more).await
}

#[tokio::test]
async fn each_kind_of_event_has_a_standard_id_and_outlasts_a_restart() {
    let rig = Rig::start().await;
    let hot = EventKind::SensorHealthChanged {
        sensor: "Core".into(),
        value: 90.5,
        from: Health::Ok,
        to: Health::Warning,
    };
    let cases = [
        (
            EventKind::LinkChanged { is_pcie: true, port: 0, is_up: false },
            "Platform.1.3.PCIeLinkDown",
            json!(["OAM_0"]),
            "Systems/UBB/Processors/GPU_0/Ports/PCIe_0",
        ),
        (
            hot,
            "SensorEvent.1.1.ReadingAboveUpperCautionThreshold",
            json!(["OAM_0/Core", "90.5", "Cel", "85"]),
            "Chassis/OAM_0/Sensors/Core",
        ),
        (
            EventKind::HealthChanged(Health::Critical),
            "ResourceEvent.1.4.ResourceStatusChangedCritical",
            json!(["OAM_0", "Critical"]),
            "Systems/UBB/Processors/GPU_0",
        ),
        (
            EventKind::Attested { status: AttestationStatus::Failed, cause: None },
            "ResourceEvent.1.4.ResourceStatusChangedCritical",
            json!(["OAM_0/Attestation", "Critical"]),
            "ComponentIntegrity/GPU_0",
        ),
        (
            EventKind::DeviceError { code: Some(79), text: "off the bus".into() },
            "Platform.1.3.PlatformErrorAtLocation",
            json!(["OAM_0"]),
            "Systems/UBB/Processors/GPU_0",
        ),
        (
            EventKind::StateChanged { state: ModuleState::Gone, cause: None },
            "Platform.1.3.DeviceMissing",
            json!(["OAM_0"]),
            "Chassis/OAM_0",
        ),
    ];
    cases.iter().for_each(|(kind, ..)| rig.inventory.events().raise("OAM_0", kind.clone()));
    rig.until(ENTRIES, |log| log["Members@odata.count"] == 1 + cases.len()).await;

    let rig = rig.restart().await;
    let log = rig.get(&format!("{ENTRIES}?$skip=1")).await;
    for (index, (_, id, arguments, origin)) in cases.into_iter().enumerate() {
        let entry = &log["Members"][index];
        let shown = json!([
            entry["MessageId"],
            entry["MessageArgs"],
            entry["Links"]["OriginOfCondition"]["@odata.id"]
        ]);
        assert_eq!(shown, json!([id, arguments, format!("/redfish/v1/{origin}")]));
    }
    rig.change("POST", &format!("{LOG}/Actions/LogService.ClearLog"), json!({})).await;
    let log = rig.get(ENTRIES).await;
    assert_eq!(
        json!([log["Members@odata.count"], log["Members"][0]["Id"], log["Members"][0]["Username"]]),
        json!([1, "9", "admin"])
    );
}

#[tokio::test]
async fn a_flash_that_takes_no_writes_raises_an_event_and_stops_only_changes() {
    let rig = Rig::start().await;
    let mut stream = Stream::open(&rig, "", "").await;
    rig.store.cut_off();
    raise_error(&rig, "OAM_0", 1);
    assert!(is_error(&stream.next().await.unwrap().1, 1));
    assert!(stream.next().await.unwrap().1.to_string().contains("logs are in memory alone"));
    assert_eq!(rig.get("/redfish/v1/Managers/BMC").await["Status"]["Health"], "Warning");
    let refused = rig.send("PATCH", SERVICE, BASIC, r#"{"DeliveryRetryAttempts": 1}"#).await;
    assert_eq!(refused.refusal(), "500 InternalError");
    assert_eq!(rig.get(SERVICE).await["DeliveryRetryAttempts"], 5);
}

#[tokio::test]
async fn a_stream_resumes_after_its_last_event_even_across_a_restart() {
    let rig = Rig::start().await;
    let filter = "?$filter=RegistryPrefix%20eq%20Platform";
    let mut stream = Stream::open(&rig, filter, "").await;
    (1..=3).for_each(|code| raise_error(&rig, "OAM_0", code));
    let (id, first) = stream.next().await.unwrap();
    assert!(is_error(&first, 1));
    rig.until(ENTRIES, |log| log["Members@odata.count"] == 4).await;

    let rig = rig.restart().await;
    let mut stream = Stream::open(&rig, filter, &format!("Last-Event-ID: {id}\r\n")).await;
    raise_error(&rig, "OAM_0", 4);
    for code in 2..=4 {
        assert!(is_error(&stream.next().await.unwrap().1, code));
    }
    let own = rig.get(&format!("{SUBSCRIPTIONS}?only")).await;
    rig.change("DELETE", own["@odata.id"].as_str().unwrap(), json!({})).await;
    assert_eq!(stream.next().await, None);
}

#[tokio::test]
async fn subscribers_that_never_read_delay_nobody_and_a_late_one_is_told_of_its_loss() {
    let (rig, stuck) = (Rig::start().await, Listener::new().await);
    subscribe(&rig, stuck.url("http"), json!({})).await;
    let (_unread, mut live) = (Stream::open(&rig, "", "").await, Stream::open(&rig, "", "").await);
    for slot in 0..11 {
        (0..100).for_each(|code| raise_error(&rig, &format!("BRIDGE_{slot}"), code));
        for code in 0..100 {
            assert!(is_error(&live.next().await.unwrap().1, code));
        }
    }
    raise_error(&rig, "BRIDGE_10", 100);
    assert!(live.next().await.unwrap().1.to_string().contains("BRIDGE_10 raises too many"));
    assert_eq!(rig.get(&format!("{ENTRIES}?$top=0")).await["Members@odata.count"], LOG_CAPACITY);

    let mut late = Stream::open(&rig, "", "Last-Event-ID: 1\r\n").await;
    assert_eq!(late.next().await.unwrap().1["Events"][0]["MessageId"], "Base.1.22.EventBufferExceeded");
    assert_eq!(late.next().await.unwrap().0, (1103 - LOG_CAPACITY).to_string());
}

#[tokio::test]
async fn a_push_is_filtered_and_retried_in_order_and_follows_no_redirect() {
    let (rig, listener, elsewhere) = (Rig::start().await, Listener::new().await, Listener::new().await);
    rig.change("PATCH", SERVICE, json!({"DeliveryRetryIntervalSeconds": 1})).await;
    let settings = json!({
        "Context": "rack 7",
        "HttpHeaders": [{"X-Token": "hush"}],
        "OriginResources": [{"@odata.id": "/redfish/v1/Systems/UBB/Processors/GPU_0"}],
    });
    let uri = subscribe(&rig, listener.url("http"), settings).await;
    let rig = rig.restart().await;
    for (slot, code) in [("OAM_1", 1), ("OAM_0", 2), ("OAM_0", 3)] {
        raise_error(&rig, slot, code);
    }
    let redirect = format!("307 Elsewhere\r\nLocation: {}", elsewhere.url("http"));
    for (answer, code) in [(&*redirect, 2), ("200 OK", 2), ("200 OK", 3)] {
        let (head, event) = listener.take(answer).await;
        assert!(
            head.contains("X-Token: hush") && event["Context"] == "rack 7" && is_error(&event, code),
            "{event}"
        );
    }
    assert!(!elsewhere.was_called().await);
    for shown in [&uri, "/redfish/v1/Managers/BMC/LogServices/AuditLog/Entries"] {
        assert!(!rig.get(shown).await.to_string().contains("hush"));
    }
}

#[tokio::test]
async fn a_subscription_can_be_suspended_and_resumed_or_end_when_its_retries_run_out() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    rig.change("PATCH", SERVICE, json!({"DeliveryRetryAttempts": 0})).await;
    let uri = subscribe(&rig, listener.url("http"), json!({"DeliveryRetryPolicy": "SuspendRetries"})).await;
    let test = format!("{SERVICE}/Actions/EventService.SubmitTestEvent");
    rig.change("POST", &test, json!({})).await;
    let (_, first) = listener.take("500 No").await;
    rig.until(&uri, |it| it["Status"]["State"] == "Disabled").await;
    rig.change("POST", &format!("{uri}/Actions/EventDestination.ResumeSubscription"), json!({})).await;
    assert_eq!(listener.take("200 OK").await.1, first);

    rig.change("PATCH", &uri, json!({"DeliveryRetryPolicy": "TerminateAfterRetries"})).await;
    rig.change("POST", &test, json!({})).await;
    listener.take("500 No").await;
    rig.until(SUBSCRIPTIONS, |all| all["Members"] == json!([])).await;
}

pub(crate) fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[tokio::test]
async fn https_reaches_only_a_trusted_certificate_for_the_right_name_unless_told_otherwise() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    rig.change("PATCH", SERVICE, json!({"DeliveryRetryIntervalSeconds": 1})).await;
    let uri = subscribe(&rig, listener.url("https"), json!({"DeliveryRetryPolicy": "RetryForever"})).await;
    raise_error(&rig, "OAM_0", 1);
    rig.until(&uri, |it| it["Status"].to_string().contains("no certificate is trusted")).await;

    let (ours, false_one, pinned, key) =
        (authority("CA"), authority("CA"), authority("Itself"), KeyPair::generate().unwrap());
    let leaf =
        |name: &str, issuer| CertificateParams::new([name.into()]).unwrap().signed_by(&key, issuer).unwrap();
    for pem in [ours.pem(), pinned.pem()] {
        rig.create(
            &format!("{uri}/Certificates"),
            json!({"CertificateString": pem, "CertificateType": "PEM"}),
        )
        .await;
    }
    for wrong in [leaf("127.0.0.1", &false_one), leaf("127.0.0.2", &ours)] {
        assert_eq!(listener.take_as(&wrong, &key).await, None);
    }
    assert!(is_error(&listener.take_as(&leaf("127.0.0.1", &ours), &key).await.unwrap(), 1));
    raise_error(&rig, "OAM_0", 2);
    assert!(is_error(&listener.take_as(pinned.as_ref(), pinned.key()).await.unwrap(), 2));
    rig.change("PATCH", &uri, json!({"VerifyCertificate": false})).await;
    raise_error(&rig, "OAM_0", 3);
    assert!(is_error(&listener.take_as(&leaf("127.0.0.2", &false_one), &key).await.unwrap(), 3));
}

#[tokio::test]
async fn bad_subscriptions_and_one_too_many_are_refused() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    let url = listener.url("http");
    for (body, expected) in [
        (json!({}), "400 PropertyMissing"),
        (json!({"Destination": listener.url("ftp")}), "400 PropertyValueError"),
        (json!({"Destination": url.replace("//", "//me:secret@")}), "400 PropertyValueError"),
        (json!({"Destination": url, "HttpHeaders": [{"A": "b\r\nC: d"}]}), "400 PropertyValueError"),
        (json!({"Destination": url, "RegistryPrefixes": ["Nothing"]}), "400 PropertyValueNotInList"),
        (json!({"Destination": url, "Context": "a".repeat(9000)}), "413 PayloadTooLarge"),
    ] {
        assert_eq!(rig.send("POST", SUBSCRIPTIONS, BASIC, &body.to_string()).await.refusal(), expected);
    }
    let mut streams = Vec::new();
    while streams.len() < 16 {
        streams.push(Stream::open(&rig, "", "").await);
    }
    for _ in 0..20 {
        subscribe(&rig, url.clone(), json!({})).await;
    }
    let (stream, body) = (format!("{SERVICE}/SSE"), json!({"Destination": url}).to_string());
    for (method, path, body) in [("GET", &*stream, ""), ("POST", SUBSCRIPTIONS, &body)] {
        assert_eq!(rig.send(method, path, BASIC, body).await.refusal(), "503 EventSubscriptionLimitExceeded");
    }
    drop(streams);
    rig.until(SUBSCRIPTIONS, |all| all["Members@odata.count"] == 20).await;
}
