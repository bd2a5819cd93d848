//! Packages on their way in, and dumps. No device takes a job up, so it runs until the test ends it.

use std::path::PathBuf;

use futures_util::FutureExt;
use serde_json::{Value, json};
use sideband_model::inventory::ModuleState;
use sideband_model::update::{DeviceJob, Failure, PackageName, Part, Remedy, Stage, Step};
use sideband_service::Dumps;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio::time::Instant;

use crate::clock::Clock;
use crate::listener::Listener;
use crate::rig::{BASIC, MAX_PACKAGE_BYTES, Reply, Rig};

const SERVICE: &str = "/redfish/v1/UpdateService";
const PUSH: &str = "/redfish/v1/UpdateService/update";
const PULL: &str = "/redfish/v1/UpdateService/Actions/UpdateService.SimpleUpdate";
const DUMPS: &str = "/redfish/v1/Systems/UBB/LogServices/Dump";

/// Updates and dumps would wait for a device to show up in the empty slot.
async fn settled() -> Rig {
    let rig = Rig::start().await;
    rig.inventory.update("OAM_1", |module| module.state = ModuleState::PoweredOff);
    rig
}

/// It is named for the BMC's UUID, and made on first use.
fn staging(rig: &Rig) -> PathBuf {
    rig.store.path("staging").join(&rig.uuid)
}

/// `wrapping` is the length of all but the package, if the parameters are to be padded.
async fn push_form(rig: &Rig, parameters: Value, wrapping: usize, package: usize) -> Reply {
    let head = |name| format!("--b\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n");
    let (first, end) = (format!("{}{parameters}", head("UpdateParameters")), "\r\n--b--\r\n");
    let second = format!("\r\n{}", head("UpdateFile"));
    let padding = " ".repeat(wrapping.saturating_sub(first.len() + second.len() + end.len()));
    let body = format!("{first}{padding}{second}{}{end}", "a".repeat(package));
    let headers = format!("{BASIC}Content-Type: multipart/form-data; boundary=b\r\n");
    rig.send("POST", &format!("{PUSH}-multipart"), &headers, &body).await
}

async fn ended(rig: &Rig, accepted: &Reply) -> String {
    assert_eq!(accepted.status, 202, "{}", accepted.text);
    let task = accepted.json()["@odata.id"].as_str().unwrap().to_owned();
    rig.until(&task, |task| task["TaskState"] != "Running").await;
    rig.get(&task).await.to_string()
}

async fn end_job(rig: &Rig, accepted: &Reply) {
    rig.updates.change(|job| job.ended = true);
    ended(rig, accepted).await;
}

#[tokio::test]
async fn a_package_may_be_as_large_as_the_board_says_and_keeps_a_second_one_out() {
    let (rig, listener, package) = (settled().await, Listener::new().await, "a".repeat(MAX_PACKAGE_BYTES));
    let post = format!("POST {PUSH} HTTP/1.1\r\n{BASIC}");
    for request in [
        format!("{post}Content-Length: {}\r\n\r\n", 1u64 << 40),
        format!("{post}Content-Length: {}\r\n\r\n{package}a", package.len() + 1),
        format!("{post}Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{package}a\r\n0\r\n\r\n", package.len() + 1),
    ] {
        assert_eq!(rig.connect().await.exchange(&request).await.refusal(), "413 PayloadTooLarge");
    }
    assert_eq!(push_form(&rig, json!({}), 0, package.len() + 1).await.refusal(), "413 PayloadTooLarge");

    let accepted = rig.send("POST", PUSH, BASIC, &package).await;
    assert_eq!(push_form(&rig, json!({}), 0, 1).await.refusal(), "409 UpdateInProgress");
    for path in [PUSH, PULL] {
        let body = json!({"ImageURI": listener.url("http")});
        assert_eq!(rig.outcome("POST", path, &body).await, "409 UpdateInProgress");
    }
    end_job(&rig, &accepted).await;
    assert_eq!(push_form(&rig, json!({}), 0, package.len()).await.status, 202);
}

#[tokio::test]
async fn a_form_may_hold_256_kib_beside_its_package() {
    let rig = settled().await;
    for wrapping in [(256 << 10) + 1, 1 << 20] {
        let reply = push_form(&rig, json!({}), wrapping, 100_000).await;
        assert!(reply.status == 400 && reply.text.contains("over 256 KiB"), "{}", reply.text);
    }
    assert_eq!(push_form(&rig, json!({}), 256 << 10, MAX_PACKAGE_BYTES).await.status, 202);
}

#[tokio::test]
async fn there_may_be_256_targets() {
    let (rig, listener) = (settled().await, Listener::new().await);
    let targets = |count| vec!["/redfish/v1/Chassis/UBB"; count];
    let pull = json!({"ImageURI": listener.url("http"), "Targets": targets(257)});
    assert_eq!(rig.outcome("POST", PULL, &pull).await, "400 ActionParameterValueError");
    for (count, patched, pushed) in [(257, "400 PropertyValueError", 400), (256, "200", 202)] {
        assert_eq!(
            rig.outcome("PATCH", SERVICE, &json!({"HttpPushUriTargets": targets(count)})).await,
            patched
        );
        assert_eq!(push_form(&rig, json!({"Targets": targets(count)}), 0, 1).await.status, pushed);
    }
}

#[tokio::test]
async fn a_server_that_is_silent_for_30_s_fails_the_task_before_or_within_its_answer() {
    let (rig, listener, clock) = (settled().await, Listener::new().await, Clock::stop());
    let request = json!({"ImageURI": listener.url("http")}).to_string();
    let (accepted, _silent) = (rig.send("POST", PULL, BASIC, &request).await, listener.accept().await);
    clock.pass_almost(&rig, 30).await;
    assert_eq!(rig.send("GET", &accepted.headers["location"], BASIC, "").await.status, 202);
    clock.pass_the_rest(&rig).await;
    assert!(ended(&rig, &accepted).await.contains("it sent nothing for 30 s"));

    let (accepted, mut server) = (rig.send("POST", PULL, BASIC, &request).await, listener.accept().await);
    server.readable().await.unwrap();
    server.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 8\r\n\r\nhalf").await.unwrap();
    rig.until(SERVICE, |_| staging(&rig).join("package").exists()).await;
    // The wait begins only when the thread that made the file has reported back.
    while rig.send("GET", &accepted.headers["location"], BASIC, "").await.status == 202 {
        clock.pass(&rig, 30).await;
    }
    assert!(ended(&rig, &accepted).await.contains("it sent nothing for 30 s"));
}

#[tokio::test]
async fn one_dump_is_collected_while_three_wait_and_the_last_16_are_kept() {
    let (mut rig, _clock) = (settled().await, Clock::stop());
    let action = format!("{DUMPS}/Actions/LogService.CollectDiagnosticData");
    let request = r#"{"DiagnosticDataType": "OEM", "OEMDiagnosticDataType": "DiagnosticType=SelfTest"}"#;
    let mut accepted = vec![rig.send("POST", &action, BASIC, request).await];
    let under_way = rig.errands.recv().await.unwrap();
    for _ in 0..3 {
        accepted.push(rig.send("POST", &action, BASIC, request).await);
    }
    let fifth = rig.send("POST", &action, BASIC, request).await;
    assert_eq!((fifth.status, &*fifth.headers["retry-after"]), (503, "10"));
    assert!(rig.errands.is_empty());

    rig.errands.close();
    drop(under_way);
    for reply in &accepted {
        ended(&rig, reply).await;
    }
    for _ in accepted.len()..17 {
        ended(&rig, &rig.send("POST", &action, BASIC, request).await).await;
    }
    let kept = rig.get(&format!("{DUMPS}/Entries")).await;
    assert_eq!((&kept["Members@odata.count"], &kept["Members"][0]["Id"]), (&json!(16), &json!("2")));
    assert_eq!(std::fs::read_dir(staging(&rig).join("dumps")).unwrap().count(), 16);
}

#[tokio::test]
async fn the_rest_of_a_refused_upload_is_read_for_120_s() {
    let (rig, clock) = (settled().await, Clock::stop());
    let (mut client, start) = (rig.connect().await, Instant::now());
    let head = format!("POST {PUSH} HTTP/1.1\r\n{BASIC}Content-Length: {}\r\n\r\n", 1u64 << 40);
    assert_eq!(client.exchange(&head).await.status, 413);
    for _ in 0..2 {
        client.write("a").await;
        clock.pass_almost(&rig, 60).await;
    }
    assert!(client.0.fill_buf().now_or_never().is_none());
    clock.pass(&rig, 1).await;
    assert!(client.0.fill_buf().await.unwrap_or_default().is_empty());
    assert_eq!(start.elapsed().as_secs(), 120);
}

#[tokio::test]
async fn the_last_4_updates_keep_every_failure_with_200_characters_of_its_cause() {
    let (rig, mut accepted) = (settled().await, Vec::new());
    let failure = Failure { step: Step::Transfer, cause: "é".repeat(201), remedy: Remedy::Retry };
    let failed = Part { size: 1, stage: Stage::Failed(failure), ..Part::default() };
    for _ in 0..5 {
        let reply = rig.send("POST", PUSH, BASIC, "a").await;
        rig.updates.change(|job| {
            job.package = Some(PackageName { version: "2".into(), header_sha256: String::new() });
            job.devices
                .insert("OAM_0".into(), DeviceJob { parts: vec![failed.clone(); 6], ..DeviceJob::default() });
        });
        end_job(&rig, &reply).await;
        accepted.push(reply);
    }
    let cause = format!("Cause: {}…", "é".repeat(200));
    for (reply, kept) in accepted.iter().zip([4, 6, 6, 6, 6]) {
        assert_eq!(ended(&rig, reply).await.matches(&cause).count(), kept);
    }
}

#[tokio::test]
async fn a_files_name_in_a_dump_is_cut_at_64_characters() {
    let folder = tempfile::tempdir().unwrap();
    let dumps = Dumps::open(&sideband_store::Store::open(&folder).unwrap(), folder.path(), 1 << 20).unwrap();
    let mut archive = dumps.begin(None).await.unwrap();
    archive.add(Some("OAM_0"), &"a".repeat(65), "log", Ok(vec![1])).await.unwrap();
    archive.finish("system", "Device", None).await.unwrap();
    // A tar starts with its first file's name.
    let name = format!("OAM_0/{}\0", "a".repeat(64));
    assert!(std::fs::read(dumps.path(1)).unwrap().starts_with(name.as_bytes()));
}
