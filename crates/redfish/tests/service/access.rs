//! Logins, refusals and limits.

use serde_json::json;
use sideband_service::MAX_SESSIONS;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use crate::rig::{BASIC, PASSWORD, Rig};

const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";

fn login() -> String {
    json!({"UserName": "admin", "Password": PASSWORD}).to_string()
}

#[tokio::test]
async fn without_credentials_only_the_entry_points_can_be_read() {
    let rig = Rig::start().await;
    let mut stranger = rig.connect().await;
    let open = [
        "/",
        "/web/main.js",
        "/redfish",
        "/redfish/",
        "/redfish/v1",
        "/redfish/v1/",
        "/redfish/v1/odata",
        "/redfish/v1/%24metadata",
    ];
    let closed = [
        "/metrics",
        "/web/../accounts.json",
        "/redfish/v1/Chassis/OAM_0/Sensors/Core",
        "/redfish/v1/NoSuchThing",
        "/redfish/v1/odata/../Chassis",
        "/redfish/v1?$expand=*",
        "/redfish/v1/?%24expand=.($levels=2)",
        "/redfish/v1/SessionService/Sessions/0",
        SESSIONS,
    ];
    for path in open.into_iter().chain(closed) {
        for method in ["GET", "HEAD", "POST", "PATCH", "PUT", "DELETE", "OPTIONS"] {
            let expected = match method {
                "GET" | "HEAD" if open.contains(&path) => 200,
                "POST" if path == SESSIONS => 400,
                _ => 401,
            };
            let reply = stranger.send(method, path, "", "").await;
            assert_eq!(reply.status, expected, "{method} {path}");
            assert_eq!(reply.headers.contains_key("www-authenticate"), expected == 401);
        }
    }
}

#[tokio::test]
async fn wrong_credentials_are_refused_even_on_a_connection_that_had_right_ones() {
    let rig = Rig::start().await;
    let mut client = rig.connect().await;
    assert_eq!(client.send("GET", SESSIONS, BASIC, "").await.status, 200);
    for header in
        ["", "Authorization: Basic YWRtaW46b3Blbg==\r\n", "Authorization: Basic !\r\n", "X-Auth-Token: \r\n"]
    {
        assert_eq!(
            client.send("GET", SESSIONS, header, "").await.refusal(),
            "401 NoValidSession",
            "{header}"
        );
    }
}

#[tokio::test]
async fn a_token_works_from_login_to_logout() {
    let rig = Rig::start().await;
    let created = rig.send("POST", SESSIONS, "", &login()).await;
    assert_eq!((created.status, &created.json()["UserName"]), (201, &json!("admin")));
    let (uri, token) = (&created.headers["location"], &created.headers["x-auth-token"]);
    let header = format!("X-Auth-Token: {token}\r\n");
    let listed = rig.send("GET", &format!("{SESSIONS}?$expand=."), &header, "").await;
    assert_eq!(listed.json()["Members"], json!([created.json()]));
    assert!(!listed.text.contains(token));
    assert_eq!(rig.send("DELETE", uri, &header, "").await.status, 200);
    assert_eq!(rig.send("GET", SESSIONS, &header, "").await.status, 401);
}

#[tokio::test]
async fn each_mistake_gets_its_own_error() {
    let rig = Rig::start().await;
    let deep = "{\"a\":".repeat(2000);
    let cases = [
        ("POST", SESSIONS, r#"{"UserName": "admin", "Password": "no"}"#, "401 NoValidSession"),
        ("POST", SESSIONS, r#"{"UserName": "admin"}"#, "400 PropertyMissing"),
        ("POST", SESSIONS, r#"{"UserName": "admin", "Password": 1}"#, "400 PropertyValueError"),
        ("POST", SESSIONS, "[]", "400 MalformedJSON"),
        ("POST", SESSIONS, &deep, "400 UnrecognizedRequestBody"),
        ("PATCH", "/redfish/v1/Chassis", "", "405 OperationNotAllowed"),
        ("GET", "/redfish/v1/Chassis/OAM_9", "", "404 ResourceMissingAtURI"),
        ("GET", "/redfish/v1/Chassis/%ff%00", "", "404 ResourceMissingAtURI"),
        ("GET", "/redfish/v1/Chassis?$rpvunknown", "", "501 QueryParameterUnsupported"),
        ("GET", "/redfish/v1/Chassis?$expand=%c3%a9", "", "400 QueryParameterValueFormatError"),
        ("GET", "/redfish/v1/Chassis?$expand=.($levels=4)", "", "400 QueryParameterOutOfRange"),
        ("GET", "/redfish/v1/Chassis?$expand=.&$expand=*", "", "400 QueryCombinationInvalid"),
        ("GET", "/redfish/v1/odata?$expand=.", "", "400 QueryNotSupportedOnResource"),
        ("DELETE", "/redfish/v1/Chassis?$expand=.", "", "400 QueryNotSupportedOnOperation"),
    ];
    for (method, path, body, expected) in cases {
        assert_eq!(rig.send(method, path, BASIC, body).await.refusal(), expected, "{method} {path}");
    }
    assert_eq!(
        rig.send("GET", "/redfish/v1", "OData-Version: 5.0\r\n", "").await.refusal(),
        "412 HeaderInvalid"
    );
    let missing = rig.send("GET", "/%251", BASIC, "").await.json();
    assert_eq!(missing["error"]["message"], "There is nothing at '/%1'.");
}

#[tokio::test]
async fn large_bodies_and_one_session_too_many_are_refused() {
    let rig = Rig::start().await;
    let announced = format!("POST {SESSIONS} HTTP/1.1\r\nContent-Length: 32769\r\n\r\n");
    let chunked = format!(
        "POST {SESSIONS} HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n8001\r\n{}",
        " ".repeat(0x8001)
    );
    for request in [announced, chunked] {
        assert_eq!(rig.connect().await.exchange(&request).await.refusal(), "413 PayloadTooLarge");
    }
    let mut client = rig.connect().await;
    for _ in 0..MAX_SESSIONS {
        assert_eq!(client.send("POST", SESSIONS, "", &login()).await.status, 201);
    }
    assert_eq!(client.send("POST", SESSIONS, "", &login()).await.refusal(), "503 SessionLimitExceeded");
}

#[tokio::test]
async fn idle_strangers_give_way_to_each_other_and_not_to_the_administrator() {
    let rig = Rig::start().await;
    let mut admin = rig.connect().await;
    assert_eq!(admin.send("GET", SESSIONS, BASIC, "").await.status, 200);
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(TcpStream::connect(rig.address).await.unwrap());
    }
    rig.get(SESSIONS).await;
    assert_eq!(admin.send("GET", SESSIONS, BASIC, "").await.status, 200);
    assert_eq!(idle[0].try_read(&mut [0]).unwrap(), 0, "the first stranger was closed");
    assert!(idle[199].try_read(&mut [0]).is_err(), "the last is still open");
}

#[tokio::test]
async fn dropping_the_server_closes_its_connections() {
    let rig = Rig::start().await;
    let mut client = rig.connect().await;
    assert_eq!(client.send("GET", SESSIONS, BASIC, "").await.status, 200);
    rig.server.abort();
    let read = tokio::time::timeout(std::time::Duration::from_secs(30), client.0.read_u8()).await;
    assert!(read.unwrap().is_err());
}
