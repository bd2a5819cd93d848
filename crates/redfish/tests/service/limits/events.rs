//! Events, subscriptions and report definitions.

use serde_json::{Value, json};
use sideband_model::event::EventKind;

use crate::clock::Clock;
use crate::events::{ENTRIES, SERVICE, SUBSCRIPTIONS, is_error, raise_error, subscribe};
use crate::listener::{Listener, Stream};
use crate::rig::{BASIC, Rig};
use crate::telemetry::{CORE, DEFINITIONS};

#[tokio::test]
async fn of_a_burst_the_last_256_events_are_logged_after_word_of_the_loss() {
    let rig = Rig::start().await;
    let mut stream = Stream::open(&rig, "", "").await;
    (0..10_256).for_each(|code| raise_error(&rig, &format!("BRIDGE_{}", code % 3), code));
    let loss = &stream.next().await.unwrap().1["Events"][0];
    assert_eq!(loss["MessageId"], "Base.1.22.EventBufferExceeded");
    assert!(loss["Message"].as_str().unwrap().ends_with(" 10000 came too fast."), "{loss}");
    for code in 10_000..10_256 {
        assert!(is_error(&stream.next().await.unwrap().1, code));
    }
}

#[tokio::test]
async fn a_devices_text_is_cut_at_300_characters_and_a_changes_values_at_600() {
    let (rig, listener, long) = (Rig::start().await, Listener::new().await, "é".repeat(2000));
    let kept = |entry: &Value, after: &str| {
        let (_, text) = entry["Message"].as_str().unwrap().split_once(after).unwrap();
        text.chars().position(|c| c == '…')
    };
    let mut stream = Stream::open(&rig, "", "").await;
    rig.inventory.events().raise("OAM_0", EventKind::DeviceError { code: None, text: long.clone() });
    assert_eq!(kept(&stream.next().await.unwrap().1["Events"][0], "OAM_0: "), Some(300));
    subscribe(&rig, listener.url("http"), json!({"Context": long})).await;
    let audit = rig.get("/redfish/v1/Managers/BMC/LogServices/AuditLog/Entries").await;
    assert_eq!(kept(&audit["Members"][1], "/Subscriptions "), Some(600));
}

#[tokio::test]
async fn the_largest_test_events_do_not_keep_the_next_start_from_reading_the_log() {
    let rig = Rig::start().await;
    // JSON takes six bytes for each of these.
    let text = "\u{1}".repeat(300);
    let event =
        json!({"MessageId": "Update.1.3.UpdateSuccessful", "MessageArgs": [text, text], "Message": text});
    let (action, event) = (format!("{SERVICE}/Actions/EventService.SubmitTestEvent"), event.to_string());
    let mut client = rig.connect().await;
    for _ in 0..128 {
        assert_eq!(client.send("POST", &action, BASIC, &event).await.status, 200);
    }
    let rig = rig.restart().await;
    assert!(rig.get(&format!("{ENTRIES}?$top=0")).await["Members@odata.count"].as_u64() > Some(100));
}

#[tokio::test]
async fn a_subscriber_has_10_s_to_answer_and_is_then_tried_again() {
    let (rig, listener, clock) = (Rig::start().await, Listener::new().await, Clock::stop());
    let uri = subscribe(&rig, listener.url("http"), json!({})).await;
    raise_error(&rig, "OAM_0", 1);
    let _silent = listener.accept().await;
    clock.pass_almost(&rig, 10).await;
    assert_eq!(rig.get(&uri).await["Status"]["Health"], "OK");
    clock.pass_the_rest(&rig).await;
    assert!(rig.get(&uri).await["Status"].to_string().contains("no answer within 10 s"));
    clock.pass(&rig, 5).await;
    assert!(is_error(&listener.take("200 OK").await.1, 1));
}

#[tokio::test]
async fn retries_and_the_size_of_a_subscription_are_bounded() {
    let (rig, listener) = (Rig::start().await, Listener::new().await);
    for (name, most) in [("DeliveryRetryAttempts", 100), ("DeliveryRetryIntervalSeconds", 600)] {
        assert_eq!(rig.outcome("PATCH", SERVICE, &json!({name: most})).await, "200");
        assert_eq!(
            rig.outcome("PATCH", SERVICE, &json!({name: most + 1})).await,
            "400 PropertyValueOutOfRange"
        );
    }
    let with_context = |length| json!({"Destination": listener.url("http"), "Context": "a".repeat(length)});
    let uri = rig.create(SUBSCRIPTIONS, with_context(7 << 10)).await;
    for (method, path) in [("POST", SUBSCRIPTIONS), ("PATCH", &uri)] {
        assert_eq!(rig.outcome(method, path, &with_context(8 << 10)).await, "413 PayloadTooLarge");
    }
}

#[tokio::test]
async fn a_definition_is_taken_at_each_limit_and_refused_beyond_it() {
    let rig = Rig::start().await;
    let with = |name: &str, value: Value| json!({"MetricProperties": [CORE], name: value});
    let every = |seconds: u32| with("Schedule", json!({"RecurrenceInterval": format!("PT{seconds}S")}));
    let metric =
        |length| with("Metrics", json!([{"MetricId": "a".repeat(length), "MetricProperties": [CORE]}]));
    let wildcard = |length| with("Wildcards", json!([{"Name": "A", "Values": ["a".repeat(length)]}]));
    // Each takes a step for its pattern, and one for each value.
    let steps = |plain: usize| {
        let patterns = [vec![CORE.replace("OAM_0", "{A}"); 23], vec![CORE.into(); plain]].concat();
        json!({"MetricProperties": patterns, "Wildcards": [{"Name": "A", "Values": vec!["OAM_0"; 88]}]})
    };
    // The request is within its own limit, and what would be stored is not.
    let large = with("Wildcards", json!([{"Name": "A", "Values": vec!["a"; 3000]}]));
    for (body, expected) in [
        (steps(2048 - 23 * 89), "201"),
        (steps(2049 - 23 * 89), "400 PropertyValueError"),
        (with("Id", "a".repeat(64).into()), "201"),
        (with("Id", "a".repeat(65).into()), "400 PropertyValueFormatError"),
        (metric(64), "201"),
        (metric(65), "400 PropertyValueError"),
        (wildcard(64), "201"),
        (wildcard(65), "400 PropertyValueError"),
        (every(0), "400 PropertyValueOutOfRange"),
        (every(1), "201"),
        (every(86_400), "201"),
        (every(86_401), "400 PropertyValueOutOfRange"),
        (with("Name", "a".repeat(31 << 10).into()), "201"),
        (large, "413 PayloadTooLarge"),
    ] {
        assert_eq!(rig.outcome("POST", DEFINITIONS, &body).await, expected, "{:.200}", body.to_string());
    }
}

/// Written out in full, each of these takes about a gigabyte or more.
#[tokio::test]
async fn wildcards_that_are_repeated_do_not_multiply_memory() {
    let rig = Rig::start().await;
    let wide = json!(["A", "B"].map(|name| json!({"Name": name, "Values": vec!["a".repeat(64); 44]})));
    let nameless = json!([{"Name": "", "Values": vec!["a"; 1200]}]);
    for (rest, wildcards) in [
        ("{B}".to_owned() + &"{A}".repeat(8000), wide),
        ("{}".repeat(7000), nameless.clone()),
        ("{}".repeat(500), nameless),
    ] {
        let body =
            json!({"MetricProperties": [format!("/redfish/v1/Chassis/{rest}")], "Wildcards": wildcards});
        assert_eq!(rig.outcome("POST", DEFINITIONS, &body).await, "400 PropertyValueError");
    }
}

#[tokio::test]
async fn a_test_event_has_arguments_of_300_bytes_and_a_message_of_300_characters() {
    let (rig, action) = (Rig::start().await, format!("{SERVICE}/Actions/EventService.SubmitTestEvent"));
    let mut stream = Stream::open(&rig, "", "").await;
    for (argument, status) in [("é".repeat(150) + "a", "400"), ("é".repeat(150), "200")] {
        let (id, text) = ("Update.1.3.UpdateSuccessful", "ü".repeat(301));
        let event = json!({"MessageId": id, "MessageArgs": [argument, "1"], "Message": text});
        assert!(rig.outcome("POST", &action, &event).await.starts_with(status));
    }
    let event = &stream.next().await.unwrap().1["Events"][0];
    assert!(event["Message"].as_str().unwrap().ends_with(&format!(" {}…", "ü".repeat(300))), "{event}");
}

#[tokio::test]
async fn the_last_16_reports_wait_for_a_slow_subscriber() {
    let (rig, listener, clock) = (Rig::start().await, Listener::new().await, Clock::stop());
    subscribe(&rig, listener.url("http"), json!({"EventFormatType": "MetricReport"})).await;
    let define = async |id: &str| {
        let definition = json!({
            "Id": id, "MetricProperties": [CORE],
            "Schedule": {"RecurrenceInterval": "PT1S"}, "ReportActions": ["RedfishEvent"],
        });
        rig.create(DEFINITIONS, definition).await
    };
    let definitions = [define("A").await, define("B").await, define("C").await, define("D").await];
    for _ in 0..6 {
        clock.pass(&rig, 1).await;
    }
    for uri in definitions {
        assert!(rig.send("DELETE", &uri, BASIC, "").await.status < 300);
    }
    // One was on its way all that time.
    for _ in 0..1 + 16 {
        assert_eq!(listener.take("200 OK").await.1["Id"].as_str().map(str::len), Some(1));
    }
    define("Next").await;
    clock.pass(&rig, 1).await;
    assert_eq!(listener.take("200 OK").await.1["Id"], "Next");
}
