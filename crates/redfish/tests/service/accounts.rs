//! Accounts, their roles and passwords, and the audit log.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::rig::{BASIC, Rig};

const SERVICE: &str = "/redfish/v1/AccountService";
const ACCOUNTS: &str = "/redfish/v1/AccountService/Accounts";
const ADA: &str = "/redfish/v1/AccountService/Accounts/ada";
const SESSIONS: &str = "/redfish/v1/SessionService/Sessions";
const AUDIT: &str = "/redfish/v1/Managers/BMC/LogServices/AuditLog/Entries";
const FIRST: &str = "first secret";

fn as_ada(password: &str) -> String {
    format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("ada:{password}")))
}

async fn with_ada() -> Rig {
    let rig = Rig::start().await;
    assert_eq!(
        rig.create(ACCOUNTS, json!({"UserName": "ada", "Password": FIRST, "RoleId": "ReadOnly"})).await,
        ADA
    );
    rig
}

async fn log_in(rig: &Rig) -> String {
    let created =
        rig.send("POST", SESSIONS, "", &json!({"UserName": "ada", "Password": FIRST}).to_string()).await;
    format!("X-Auth-Token: {}\r\n", created.headers["x-auth-token"])
}

#[tokio::test]
async fn an_open_session_follows_its_accounts_role_and_ends_with_it() {
    let rig = with_ada().await;
    let token = log_in(&rig).await;
    assert_eq!(rig.send("GET", &format!("{ACCOUNTS}/admin"), &token, "").await.status, 403);
    rig.change("PATCH", ADA, json!({"RoleId": "Administrator"})).await;
    assert_eq!(rig.send("GET", &format!("{ACCOUNTS}/admin"), &token, "").await.status, 200);
    for enabled in [false, true] {
        rig.change("PATCH", ADA, json!({"Enabled": enabled})).await;
        assert_eq!(rig.send("GET", ADA, &token, "").await.status, 401);
        assert_eq!(rig.send("GET", ADA, &as_ada(FIRST), "").await.status, if enabled { 200 } else { 401 });
    }
    rig.change("DELETE", ADA, json!({})).await;
    assert_eq!(rig.send("GET", ACCOUNTS, &as_ada(FIRST), "").await.status, 401);
}

#[tokio::test]
async fn a_reader_changes_only_its_own_password_and_no_query_shows_it_more() {
    let (rig, ada) = (with_ada().await, as_ada(FIRST));
    let promotion = r#"{"Password": "second secret", "RoleId": "Administrator"}"#;
    assert_eq!(rig.send("PATCH", ADA, &ada, promotion).await.refusal(), "403 InsufficientPrivilege");
    for query in ["$expand=.", "$select=RoleId"] {
        let members = &rig.send("GET", &format!("{ACCOUNTS}?{query}"), &ada, "").await.json()["Members"];
        assert_eq!(members[0]["RoleId"], "ReadOnly");
        assert_eq!(members[1], json!({"@odata.id": format!("{ACCOUNTS}/admin")}));
    }
    let guess = rig.send("GET", &format!("{ACCOUNTS}?$filter=RoleId+eq+'Administrator'"), &ada, "").await;
    assert_eq!(guess.json()["Members"], json!([]));
    assert_eq!(rig.send("PATCH", ADA, &ada, r#"{"Password": "second secret"}"#).await.status, 200);
    assert_eq!(rig.send("GET", ADA, &ada, "").await.status, 401);
}

#[tokio::test]
async fn a_password_that_must_change_opens_nothing_else() {
    let rig = with_ada().await;
    rig.change("PATCH", ADA, json!({"PasswordChangeRequired": true, "RoleId": "Administrator"})).await;
    let token = log_in(&rig).await;
    let send = async |method, path, body| rig.send(method, path, &token, body).await;
    assert_eq!(send("GET", SERVICE, "").await.refusal(), "403 PasswordChangeRequired");
    assert_eq!(send("PATCH", ADA, r#"{"PasswordChangeRequired": false}"#).await.status, 403);
    assert_eq!(
        send("PATCH", ADA, r#"{"Password": "first secret"}"#).await.refusal(),
        "400 PasswordReuseTooRecent"
    );
    assert_eq!(send("PATCH", ADA, r#"{"Password": "second secret"}"#).await.status, 200);
    assert_eq!(send("GET", SERVICE, "").await.status, 200);
}

#[tokio::test]
async fn a_lock_is_shown_logged_and_lifted() {
    let rig = with_ada().await;
    rig.change(
        "PATCH",
        SERVICE,
        json!({"AccountLockoutThreshold": 2, "AccountLockoutCounterResetAfter": 3600}),
    )
    .await;
    for password in ["wrong", "wrong", FIRST] {
        assert_eq!(rig.send("GET", ADA, &as_ada(password), "").await.status, 401);
    }
    assert_eq!(rig.get(ADA).await["Locked"], true);
    rig.until(AUDIT, |log| log.to_string().contains("The state of ada is Locked")).await;
    rig.change("PATCH", ADA, json!({"Locked": false})).await;
    assert_eq!(rig.send("GET", ADA, &as_ada(FIRST), "").await.status, 200);
}

#[tokio::test]
async fn each_mistake_is_named_and_changes_nothing() {
    let rig = with_ada().await;
    let before = rig.get(&format!("{SERVICE}?$expand=.($levels=2)")).await;
    let new = |user: &str, password: &str, role: &str| json!({"UserName": user, "Password": password, "RoleId": role});
    let admin = format!("{ACCOUNTS}/admin");
    for (method, path, body, expected) in [
        ("POST", ACCOUNTS, new("ada", FIRST, "Operator"), "409 ResourceAlreadyExists"),
        ("POST", ACCOUNTS, new("../bob", FIRST, "Operator"), "400 PropertyValueError"),
        ("POST", ACCOUNTS, new("bob", "short", "Operator"), "400 PasswordIncorrectLength"),
        ("POST", ACCOUNTS, new("bob", FIRST, "Root"), "400 PropertyValueNotInList"),
        ("PATCH", ADA, json!({}), "400 NoOperation"),
        ("PATCH", ADA, json!({"UserName": "bob"}), "400 PropertyNotWritable"),
        ("PATCH", ADA, json!({"Enabled": "no", "RoleId": "Operator"}), "400 PropertyValueTypeError"),
        ("PATCH", &admin, json!({"RoleId": "Operator"}), "409 AccountNotModified"),
        ("DELETE", &admin, json!({}), "409 AccountNotModified"),
        ("PATCH", SERVICE, json!({"MinPasswordLength": 7}), "400 PropertyValueOutOfRange"),
        (
            "PATCH",
            SERVICE,
            json!({"AccountLockoutDuration": 1, "AccountLockoutCounterResetAfter": 2}),
            "400 PropertyValueConflict",
        ),
    ] {
        assert_eq!(rig.send(method, path, BASIC, &body.to_string()).await.refusal(), expected, "{body}");
    }
    let twice = r#"{"Enabled": true, "Enabled": false}"#;
    assert_eq!(rig.send("PATCH", ADA, BASIC, twice).await.refusal(), "400 PropertyDuplicate");
    let forged = format!("{BASIC}Origin: https://elsewhere.example\r\n");
    assert_eq!(rig.send("DELETE", ADA, &forged, "").await.refusal(), "403 HeaderInvalid");
    assert_eq!(rig.get(&format!("{SERVICE}?$expand=.($levels=2)")).await, before);
}

#[tokio::test]
async fn of_two_writes_with_one_etag_only_one_lands() {
    let rig = with_ada().await;
    let tag = &rig.send("HEAD", ADA, BASIC, "").await.headers["etag"];
    assert_eq!(rig.send("GET", ADA, &format!("{BASIC}If-None-Match: {tag}\r\n"), "").await.status, 304);
    let headers = format!("{BASIC}If-Match: {tag}\r\n");
    let write = || rig.send("PATCH", ADA, &headers, r#"{"Password": "second secret"}"#);
    let (one, other) = tokio::join!(write(), write());
    assert_eq!([one.status.min(other.status), one.status.max(other.status)], [200, 412]);
}

#[tokio::test]
async fn changes_and_their_audit_survive_a_restart_without_their_secrets() {
    let rig = with_ada().await;
    let answer = rig.change("PATCH", ADA, json!({"RoleId": "Operator", "Colour": "red"})).await;
    assert_eq!(answer["@Message.ExtendedInfo"][0]["MessageArgs"], json!(["Colour"]));
    rig.change("PATCH", "/redfish/v1/SessionService", json!({"SessionTimeout": 30})).await;

    let rig = rig.restart().await;
    assert_eq!(rig.send("GET", ADA, &as_ada(FIRST), "").await.json()["RoleId"], "Operator");
    assert_eq!(rig.get("/redfish/v1/SessionService").await["SessionTimeout"], 30);
    let log = rig.get(&format!("{AUDIT}?$filter=Username+eq+'admin'")).await;
    assert_eq!(log["Members@odata.count"], 3);
    let expected =
        format!(r#"A resource has changed. admin from 127.0.0.1: PATCH {ADA} {{"RoleId":"Operator"}}"#);
    assert_eq!(log["Members"][1]["Message"], expected);
    assert!(!log.to_string().contains(FIRST));
}
