//! The size and depth of a request, and how much of it an error quotes.

use serde_json::{Value, json};

use crate::events::SUBSCRIPTIONS;
use crate::listener::Listener;
use crate::rig::{BASIC, Rig};
use crate::telemetry::{CORE, DEFINITIONS};

const SESSION_SERVICE: &str = "/redfish/v1/SessionService";

#[tokio::test]
async fn a_long_request_line_or_header_gets_431() {
    let rig = Rig::start().await;
    for (before, after) in
        [("GET /redfish?", " HTTP/1.1\r\n\r\n"), ("GET /redfish HTTP/1.1\r\nA: ", "\r\n\r\n")]
    {
        for (length, status) in [(16 << 10, 200), ((16 << 10) + 1, 431), (64 << 10, 431)] {
            let request = format!("{before}{}{after}", "a".repeat(length - before.len() - after.len()));
            assert_eq!(rig.connect().await.exchange(&request).await.status, status, "{before} {length}");
        }
    }
    for (count, status) in [(100, 200), (101, 431)] {
        let request = format!("GET /redfish HTTP/1.1\r\n{}\r\n", "A: a\r\n".repeat(count));
        assert_eq!(rig.connect().await.exchange(&request).await.status, status, "{count} headers");
    }
}

#[tokio::test]
async fn json_may_take_32_kib_and_nest_16_levels() {
    let rig = Rig::start().await;
    let nested = |inner: usize, innermost: &str| {
        format!(r#"{{"SessionTimeout": 30, "A": {}{innermost}{}}}"#, "[".repeat(inner), "]".repeat(inner))
    };
    let padded = |length: usize| format!("{:length$}", nested(0, "1"));
    for (body, status) in [
        (padded(32 << 10), 200),
        (padded((32 << 10) + 1), 413),
        (nested(15, "1"), 200),
        (nested(15, "[]"), 400),
        (nested(15, "{}"), 400),
        (nested(16_000, "1"), 400),
    ] {
        assert_eq!(rig.send("PATCH", SESSION_SERVICE, BASIC, &body).await.status, status, "{body:.80}");
    }
}

#[tokio::test]
async fn a_query_is_served_at_each_limit_and_refused_beyond_it() {
    let rig = Rig::start().await;
    for (beyond, status) in [(0, 200), (1, 400)] {
        for query in [
            format!("$expand=*($levels={})", 3 + beyond),
            format!("$filter=Id+eq+'{}'", "a".repeat(1024 - "Id eq ''".len() + beyond)),
            format!("$select={}", "a".repeat(1024 + beyond)),
            format!("$filter={}Id+eq+1{}", "(".repeat(16 + beyond), ")".repeat(16 + beyond)),
            format!("$filter={}Id+eq+1", "not+".repeat(16 + beyond)),
        ] {
            let reply = rig.send("GET", &format!("/redfish/v1/Chassis?{query}"), BASIC, "").await;
            assert_eq!(reply.status, status, "{query}");
        }
    }
}

#[tokio::test]
async fn an_error_quotes_100_characters_and_16_unknown_properties() {
    let (rig, url, long) = (Rig::start().await, Listener::new().await.url("http"), "z".repeat(5000));
    for (method, path, body) in [
        ("GET", &*format!("/redfish/v1/{long}"), json!({})),
        ("GET", &format!("/redfish/v1?$expand={long}"), json!({})),
        ("GET", &format!("/redfish/v1?$top={long}"), json!({})),
        ("PATCH", SESSION_SERVICE, json!({"SessionTimeout": long})),
        ("PATCH", SESSION_SERVICE, json!({&long: 1})),
        ("POST", SUBSCRIPTIONS, json!({"Destination": url, "MessageIds": [long]})),
        ("POST", SUBSCRIPTIONS, json!({"Destination": url, "OriginResources": [{"@odata.id": long}]})),
        ("POST", DEFINITIONS, json!({"MetricProperties": [format!("{{{long}}}")]})),
        (
            "POST",
            DEFINITIONS,
            json!({"MetricProperties": [CORE], "Wildcards": [{"Name": "A", "Values": [long]}]}),
        ),
    ] {
        let text = rig.send(method, path, BASIC, &body.to_string()).await.text;
        assert!(text.contains("zz…") && !text.contains(&"z".repeat(101)), "{text}");
    }
    let unknown = Value::from_iter((0..2000).map(|number| (format!("A{number}"), 1)));
    let error = rig.send("PATCH", SESSION_SERVICE, BASIC, &unknown.to_string()).await.json();
    assert_eq!(error["error"]["@Message.ExtendedInfo"].as_array().unwrap().len(), 16);
}
