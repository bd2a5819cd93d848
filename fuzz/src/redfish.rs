//! Requests to the real service, over HTTPS on loopback.

#[path = "../../crates/redfish/tests/service/rig.rs"]
#[expect(dead_code, reason = "the service's tests use the rest")]
mod rig;

use std::cell::RefCell;

use tokio::io::AsyncWriteExt;
use tokio::runtime::Runtime;

use rig::{Connection, PASSWORD, Rig};

struct Session {
    rig: Rig,
    connection: Connection,
    token: String,
}

thread_local! {
    static SERVICE: RefCell<(Session, Runtime)> = {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        RefCell::new((runtime.block_on(log_in()), runtime))
    };
}

async fn log_in() -> Session {
    let rig = Rig::start().await;
    let mut connection = rig.connect().await;
    let login = serde_json::json!({"UserName": "admin", "Password": PASSWORD}).to_string();
    let reply = connection.send("POST", "/redfish/v1/SessionService/Sessions", "", &login).await;
    Session { token: format!("X-Auth-Token: {}\r\n", reply.headers["x-auth-token"]), rig, connection }
}

/// The answer must be JSON, and no fault of the server's. Returns its status.
fn exchange(head: &str, headers: &str, body: &[u8]) -> u16 {
    SERVICE.with_borrow_mut(|(session, runtime)| {
        runtime.block_on(async {
            let (token, length) = (&session.token, body.len());
            let head =
                format!("{head} HTTP/1.1\r\nHost: bmc\r\n{token}{headers}Content-Length: {length}\r\n\r\n");
            session.connection.0.write_all(&[head.as_bytes(), body].concat()).await.unwrap();
            let reply = session.connection.exchange("").await;
            assert_ne!(reply.status, 500, "{}", reply.text);
            reply.json();
            if reply.headers.get("connection").is_some_and(|it| it == "close") {
                session.connection = session.rig.connect().await;
            }
            reply.status
        })
    })
}

/// The first byte picks the resource.
pub fn query(input: &[u8]) {
    const RESOURCES: [&str; 4] = ["Chassis/OAM_0/Sensors", "Chassis", "Chassis/OAM_0", "Registries"];
    let Some((resource, query)) = input.split_first() else { return };
    // Escaped, they fit the limit on a header.
    let escaped = query.iter().take(4096).map(|&byte| match byte {
        b'$' | b'%' | b'&' | b'+' | b'=' | b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z' => char::from(byte).into(),
        _ => format!("%{byte:02x}"),
    });
    let resource = RESOURCES[usize::from(*resource) % RESOURCES.len()];
    exchange(&format!("GET /redfish/v1/{resource}?{}", String::from_iter(escaped)), "", &[]);
}

pub fn multipart(body: &[u8]) {
    let media_type = "Content-Type: multipart/form-data; boundary=B\r\n";
    // While an earlier input's update runs, no body is parsed. No device is here to end it.
    let was_parsed = (0..1000).any(|_| {
        SERVICE.with_borrow(|(session, _)| session.rig.updates.change(|job| job.ended = true));
        exchange("POST /redfish/v1/UpdateService/update-multipart", media_type, body) != 409
    });
    assert!(was_parsed, "the service takes no more updates");
}
