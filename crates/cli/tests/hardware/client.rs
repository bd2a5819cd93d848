//! `status`, `top`, `cap`, `reset` and `logs`: against us, and against a BMC of an older and foreign kind.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::rig::{Rig, pick, sideband};

fn client(rig: &Rig, line: &str) -> Command {
    let mut command = sideband();
    command.args(line.split(' ')).args(["--url", &rig.address.to_string(), "--ca"]);
    command.arg(rig.state.path().join("tls/cert.pem")).env("SIDEBAND_PASSWORD", "only-on-loopback");
    command.stdin(Stdio::null());
    command
}

#[track_caller]
fn printed(mut command: Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn document(command: Command) -> Value {
    serde_json::from_str(&printed(command)).unwrap()
}

#[track_caller]
fn assert_refused(mut command: Command, words: &str) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let said = String::from_utf8(stderr).unwrap();
    assert!(status.code() == Some(2) && said.contains(words), "{status}: {said}");
}

#[test]
fn an_operator_caps_a_card_follows_a_fault_and_resets_it() {
    let rig = Rig::start("arm-node", "");
    let capped = document(client(&rig, "cap slot_1 450W --json"));
    assert_eq!(pick(&capped, ["id", "cap_watts", "default_watts"]), json!(["SLOT_1", 450.0, 700.0]));
    assert_eq!(rig.get("Chassis/SLOT_1/Controls/Power_Cap")["SetPoint"], 450.0);
    assert_refused(client(&rig, "cap GPU_2 9000"), "GPU_2 takes a cap from 140 W to 500 W");
    assert_refused(client(&rig, "reset SLOT_1 --type on"), "takes only these, by --type: ForceRestart");
    let mut untrusting = sideband();
    untrusting.args(["status", "--password", "any", "--url", &rig.address.to_string()]);
    assert_refused(untrusting, "certificate");

    let mut logs =
        client(&rig, "logs --follow --severity critical --json").stdout(Stdio::piped()).spawn().unwrap();
    rig.inject("fault SLOT_2 overheat");
    let lines = BufReader::new(logs.stdout.take().unwrap()).lines();
    let mut entries = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let entry = entries.find(|entry| entry["origin"].as_str().unwrap().contains("SLOT_2/Sensors"));
    logs.kill().unwrap();
    logs.wait().unwrap();
    assert_eq!(entry.unwrap()["severity"], "Critical");

    let status = client(&rig, "status --check --json").output().unwrap();
    let report: Value = serde_json::from_slice(&status.stdout).unwrap();
    assert_eq!(status.status.code(), Some(1));
    assert_eq!(
        pick(&report["chassis"][2], ["id", "health", "attestation"]),
        json!(["SLOT_2", "Critical", "passed"])
    );
    assert!(report["chassis"][2]["problems"].to_string().contains("Temp is Critical"), "{report}");
    assert_eq!(document(client(&rig, "top -n 1 --json"))["chassis"][1]["power_cap_watts"], 450.0);

    assert_eq!(
        printed(client(&rig, "reset system --type force-off")),
        "System: the BMC has accepted ForceOff\n"
    );
    rig.until("Systems/System", |system| system["PowerState"] == "Off");
}

/// It has no `$expand`, `EnvironmentMetrics` or URI of ours, has a dead link, pages its log backwards, and wants `If-Match`.
fn older_bmc() -> (String, Arc<Mutex<Vec<String>>>) {
    let link = |uri: &str| json!({"@odata.id": uri});
    let tree = json!({
        "/redfish/v1": {"Chassis": link("/c"), "Systems": link("/s")},
        "/c": {"Members": [link("/c/box"), link("/c/gone")]},
        "/c/box": {"Model": "\u{1b}[2J", "Status": {"Health": "Warning"}, "Thermal": link("/t"), "Power": link("/p")},
        "/t": {"Temperatures": [
            {"Name": "Inlet", "ReadingCelsius": 21},
            {"Name": "CPU", "ReadingCelsius": 88, "Status": {"Health": "Warning"}},
        ]},
        "/p": {"PowerControl": [{"PowerConsumedWatts": 310, "PowerLimit": {"LimitInWatts": 400}}]},
        "/s": {"Members": [link("/s/1")]},
        "/s/1": {"LogServices": link("/l"), "Actions": {"#ComputerSystem.Reset": {"target": "/go", "@Redfish.ActionInfo": "/i"}}},
        "/i": {"Parameters": [{"Name": "ResetType", "AllowableValues": ["On", "ForceRestart"]}]},
        "/l": {"Members": [link("/l/sel")]},
        "/l/sel": {"Entries": link("/e")},
        "/e": {"Members": [{"Created": "2020-01-01T09:00:00Z", "Message": "later"}], "Members@odata.nextLink": "/e2"},
        "/e2": {"Members": [{"Created": "2020-01-01T10:00:00+02:00", "Message": "earlier"}]},
    });
    let (listener, writes) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new(Vec::new())));
    let (url, noted) = (format!("http://{}", listener.local_addr().unwrap()), writes.clone());
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let head: Vec<_> =
                stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let header = |name: &str| head.iter().find_map(|line| line.strip_prefix(name));
            let mut body = vec![0; header("Content-Length: ").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body).unwrap();
            let [method, path, _] = head[0].split(' ').collect::<Vec<_>>()[..] else { panic!("{head:?}") };
            let (status, answer) = match (method, tree.get(path).cloned()) {
                ("GET", None) => (404, String::new()),
                ("GET", Some(mut resource)) => {
                    resource["@odata.id"] = path.into();
                    (200, resource.to_string())
                }
                ("PATCH", _) if header("If-Match: ") != Some("\"7\"") => (428, String::new()),
                _ => {
                    noted
                        .lock()
                        .unwrap()
                        .push(format!("{method} {path} {}", String::from_utf8(body).unwrap()));
                    (204, String::new())
                }
            };
            let head = format!(
                "HTTP/1.1 {status} -\r\nETag: \"7\"\r\nConnection: close\r\nContent-Length: {}",
                answer.len()
            );
            let _ = stream.get_mut().write_all(format!("{head}\r\n\r\n{answer}").as_bytes());
        }
    });
    (url, writes)
}

#[test]
fn the_client_assumes_no_uri_and_reads_the_older_resources() {
    let (url, writes) = older_bmc();
    let client = |line: &str| {
        let mut command = sideband();
        command.args(line.split(' ')).args(["--url", &url, "--password", "any"]).stdin(Stdio::null());
        command
    };
    let status = printed(client("status"));
    let row: Vec<_> =
        status.lines().find(|line| line.starts_with("box ")).unwrap().split_whitespace().collect();
    assert_eq!(row.join(" "), r"box - Warning 88.0 °C 310 W 400 W - - \u{1b}[2J -");
    assert!(status.ends_with("box: CPU is Warning, at 88.0 °C\n"), "{status}");
    assert_eq!(document(client("top box -n 1 --json"))["sensors"][2]["reading"], 310.0);
    let entries = document(client("logs --json"));
    assert_eq!(pick(&entries, ["0/message", "1/message"]), json!(["earlier", "later"]));
    assert_refused(client("cap nothing 300"), "Give one of: box");
    printed(client("cap box 300"));
    printed(client("reset 1"));
    let expected = [
        r#"PATCH /p {"PowerControl":[{"PowerLimit":{"LimitInWatts":300}}]}"#,
        r#"POST /go {"ResetType":"ForceRestart"}"#,
    ];
    assert_eq!(*writes.lock().unwrap(), expected);
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    let (folder, mut bash, mut man) = (tempfile::tempdir().unwrap(), sideband(), sideband());
    bash.args(["completions", "bash"]);
    assert!(printed(bash).contains("--follow"));
    man.args(["man", "--out"]).arg(folder.path());
    printed(man);
    assert!(std::fs::read_to_string(folder.path().join("sideband-logs.1")).unwrap().contains("follow"));
}
