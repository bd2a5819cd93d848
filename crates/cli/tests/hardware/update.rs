//! Updates and dumps beyond what OCP's compliance tool asks, and our own client commands.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::rig::{Rig, pick};
use crate::updating::{FIRMWARE, MULTIPART, complaints, ending, multipart, untar};

const PUSH: &str = "UpdateService/update-multipart";

/// Answers one request on loopback, and gives its URL and then its head.
fn serve_once(response: Vec<u8>) -> (String, std::thread::JoinHandle<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("{}/firmware/gpu.pldm", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let head =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
        stream.write_all(&response).unwrap();
        head
    });
    (url, server)
}

#[test]
fn a_staged_version_shows_with_what_activates_it() {
    let rig = Rig::start("arm-node", "");
    let task = rig.task(&rig.push(&rig.sample("2.0.0"), json!({"Targets": ["/redfish/v1/Chassis/SLOT_1"]})));
    let message = &task["Messages"][1];
    assert_eq!(
        pick(message, ["MessageId", "MessageArgs"]),
        json!(["Update.1.3.AwaitToActivate", ["2.0.0", "GPU_1_FW_10"]])
    );
    assert!(
        message["Resolution"].as_str().unwrap().contains("AC power cycle (The host must be off"),
        "{message}"
    );
    let uri = format!("{FIRMWARE}/GPU_1_FW_10");
    let shown = ["Version", "Oem/Sideband/PendingVersion", "Oem/Sideband/Activation/1/Method"];
    assert_eq!(pick(&rig.get(&uri), shown), json!(["1.0.0", "2.0.0", "Reset"]));

    assert_eq!(
        rig.finish("POST", "Systems/System/Processors/GPU_1/Actions/Processor.Reset", json!({})).status,
        200
    );
    rig.until(&uri, |firmware| pick(firmware, shown) == json!(["2.0.0", null, "Reset"]));
    rig.until("Systems/System/LogServices/EventLog/Entries", |log| {
        log.to_string().contains("GPU_1_FW_10 now runs 2.0.0")
    });
}

#[test]
fn a_task_outlasts_a_restart_of_the_daemon_and_can_be_cancelled() {
    let rig = Rig::start("arm-node", "");
    let is_moving =
        |task: &Value| task["PercentComplete"].as_u64() > Some(0) && task["EstimatedDuration"].is_string();
    let reply = rig.push(&rig.sample("2.0.0 --size 200KiB"), json!({}));
    rig.until(reply.body["@odata.id"].as_str().unwrap(), is_moving);
    assert_eq!(rig.send("POST", "Managers/BMC/Actions/Manager.Reset", json!({})).status, 200);
    assert_eq!(ending(&rig.task(&reply)), "Completed OK");
    rig.comes_back_with("2.0.0", &[]);

    let reply = rig.push(&rig.sample("3.0.0 --size 4MiB"), json!({}));
    assert_eq!(rig.send("DELETE", &reply.location, Value::Null).status, 200);
    assert!(complaints(&rig.task(&reply))[0]["Message"].as_str().unwrap().contains("cancelled"));
    assert_eq!(rig.send("DELETE", &reply.location, Value::Null).status, 409);
}

#[test]
fn a_bad_upload_gets_its_cause_and_the_next_one_works() {
    let rig = Rig::start("arm-node", "");
    let package = rig.sample("2.0.0");
    let whole = multipart(&package, &json!({}));
    let renamed = |from: &str, to: &str| {
        String::from_utf8(multipart(b"x", &json!({}))).unwrap().replace(from, to).into_bytes()
    };
    for (media_type, body, outcome) in [
        ("application/json", b"{}".to_vec(), "415 HeaderInvalid"),
        (MULTIPART, whole[..whole.len() / 2].to_vec(), "400 UnrecognizedRequestBody"),
        (MULTIPART, vec![b'-'; 4 << 20], "400 UnrecognizedRequestBody"),
        (MULTIPART, renamed("UpdateFile", "File"), "400 PropertyUnknown"),
        (MULTIPART, renamed("UpdateParameters", "UpdateFile"), "400 PropertyDuplicate"),
        (MULTIPART, renamed("{}", "{"), "400 MalformedJSON"),
        (
            MULTIPART,
            multipart(&package, &json!({"Targets": ["/redfish/v1/Nothing"]})),
            "400 PropertyValueError",
        ),
    ] {
        assert_eq!(rig.exchange("POST", PUSH, media_type, &body).unwrap().outcome(), outcome);
    }

    let mut client = rig.open("POST", PUSH, MULTIPART, whole.len()).unwrap();
    client.write_all(&whole[..600]).and_then(|()| client.flush()).unwrap();
    let outcome = || rig.exchange("POST", PUSH, MULTIPART, b"").unwrap().outcome();
    rig.until("UpdateService", |_| outcome() == "409 UpdateInProgress");
    drop(client);
    rig.until("UpdateService", |_| outcome() != "409 UpdateInProgress");

    let staging = rig.state.path().join("staging");
    std::fs::remove_dir_all(&staging).and_then(|()| std::fs::write(&staging, "")).unwrap();
    assert_eq!(rig.push(&package, json!({})).outcome(), "507 InsufficientStorage");
    std::fs::remove_file(&staging).unwrap();
    rig.update(&package, json!({}));
}

#[test]
fn simple_update_fetches_a_package_and_follows_no_redirect() {
    let (rig, action) = (Rig::start("arm-node", ""), "UpdateService/Actions/UpdateService.SimpleUpdate");
    let fetch = |response: Vec<u8>| {
        let (url, server) = serve_once(response);
        let request = json!({"ImageURI": url, "TransferProtocol": "HTTP", "Username": "a", "Password": "b"});
        (rig.task(&rig.send("POST", action, request)), server.join().unwrap())
    };
    let package = rig.sample("2.0.0 --self-contained");
    let with_length = |length: usize| {
        [format!("HTTP/1.1 200 OK\r\nContent-Length: {length}\r\n\r\n").as_bytes(), &package].concat()
    };
    for (response, says) in [
        (b"HTTP/1.1 302 Found\r\nLocation: /elsewhere\r\nContent-Length: 0\r\n\r\n".to_vec(), "302 Found"),
        (with_length(package.len() + 1), "cannot be fetched"),
        (with_length(1 << 40), "PayloadTooLarge"),
    ] {
        let (task, _) = fetch(response);
        assert!(ending(&task) == "Exception Critical" && task.to_string().contains(says), "{task:#}");
    }
    let (task, head) = fetch(with_length(package.len()));
    assert!(head.starts_with("GET /firmware/gpu.pldm ") && head.contains("Basic YTpi"), "{head}");
    assert_eq!(task["Messages"][1]["MessageId"], "Update.1.3.UpdateSuccessful", "{task:#}");
    assert!(rig.versions().values().all(|version| version == "2.0.0"));

    // The daemon's own HTTPS server stands in for a file server, and its root for a file that is no package.
    let over_tls = || {
        rig.task(&rig.send("POST", action, json!({"ImageURI": format!("https://{}/redfish", rig.address)})))
            .to_string()
    };
    assert!(over_tls().contains("no certificate is trusted"));
    let pem = std::fs::read_to_string(rig.state.path().join("tls/cert.pem")).unwrap();
    let request = json!({"CertificateString": pem, "CertificateType": "PEM"});
    assert_eq!(rig.send("POST", "UpdateService/RemoteServerCertificates", request).status, 201);
    assert!(over_tls().contains("layer: identifier"));
}

#[test]
fn the_client_says_what_would_change_and_then_does_it() {
    let rig = Rig::start("arm-node", "");
    rig.sample_file("2.0.0");
    let (status, said) = rig.client("update sample.pldm --dry-run --target slot_2 --json");
    // The BMC and the BIOS come first.
    let rows = serde_json::from_str::<Value>(&said).unwrap()["firmware"].clone();
    assert_eq!(
        (status, pick(&rows, ["2/change", "4/id", "4/change"])),
        (0, json!(["not a target", "GPU_2_FW_10", "update"]))
    );
    assert!(
        rig.client("update sample.pldm --dry-run --target /redfish/v1/Systems/System")
            .1
            .contains("4 would be")
    );
    assert_eq!(rig.client("update sample.pldm --dry-run --target /redfish/v1/Nothing").0, 2);
    assert_eq!(rig.get("TaskService/Tasks")["Members"], json!([]));

    let (status, said) = rig.client("update sample.pldm --target slot_2");
    assert!(
        status == 0 && said.contains("2.0.0 is staged on GPU_2_FW_11") && said.contains("Activate it by"),
        "{said}"
    );
    rig.sample_file("0.1");
    let (status, said) = rig.client("update sample.pldm");
    assert!(status == 1 && said.contains("ForceUpdate"), "{said}");
    rig.sample_file("3 --damage length");
    assert!(rig.client("update sample.pldm").1.contains("Nothing was sent"));
    assert_eq!(rig.client("update lost.pldm").0, 2);
}

#[test]
fn a_dump_has_each_log_under_its_hash_and_a_self_test_fails_for_a_fault() {
    let rig = Rig::start("arm-node", "");
    rig.inject("fault SLOT_1 gpu-error");
    rig.inject("fault SLOT_2 silent");
    rig.until("Chassis/SLOT_2", |chassis| chassis["Status"]["Health"] == "Critical");
    let (status, said) = rig.client("dump");
    assert!(status == 0 && said.contains("2 files are missing"), "{said}");
    let files = untar(&std::fs::read(rig.state.path().join("dump-1.tar")).unwrap());
    let manifest: Value = serde_json::from_slice(&files["manifest.json"]).unwrap();
    let sha256 = hex::encode(ring::digest::digest(&ring::digest::SHA256, &files["SLOT_1/crash.bin"]));
    assert_eq!(
        manifest["files"][1],
        json!({"name": "SLOT_1/crash.bin", "class": "crash dump", "size": 6000, "sha256": sha256})
    );
    assert!(manifest["files"][2]["error"].as_str().unwrap().contains("degraded"));

    let (status, said) = rig.client("dump self-test --out report.tar");
    assert!(status == 1 && said.contains("failed: SLOT_2 link"), "{said}");
    let one = rig.collect(
        "Systems/System",
        json!({"DiagnosticDataType": "Device", "TargetDevice": {"@odata.id": "/redfish/v1/Chassis/SLOT_1"}}),
    );
    assert_eq!(Vec::from_iter(one.into_keys()), ["SLOT_1/boot.log", "SLOT_1/crash.bin", "manifest.json"]);
}
