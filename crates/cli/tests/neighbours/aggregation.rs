//! What a host's BMC takes from its AMCs: sources, tasks, events and messages.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use serde_json::{Value, json};
use sideband_service::{Notice, Task, TaskState};
use tokio::time::{Instant, sleep};

use crate::host::Host;
use crate::stand_in::{SILENCE, answer, step_the_clock, until, usual};

const SOURCES: &str = "/redfish/v1/AggregationService/AggregationSources";
const CHASSIS: &str = "/redfish/v1/Chassis/AMC_A";

/// Its AMC makes a task of each change, which runs for ever. `say` gives `None` for what is as usual.
async fn host(say: impl Fn(&str) -> Option<String> + Send + Sync + 'static) -> Host {
    let host = Host::start().await;
    let source = host.amc(move |path, head| {
        say(path).unwrap_or_else(|| match path {
            _ if head.starts_with("PATCH") => answer(202, json!({"@odata.id": "/task"})),
            "/task" => answer(200, json!({"TaskState": "Running"})),
            _ => usual(path),
        })
    });
    assert_eq!(host.status("POST", SOURCES, &source.await).await, 201);
    until(|| logged(&host).iter().any(|it| it.arguments == ["AMC", "Enabled"])).await;
    host
}

fn logged(host: &Host) -> Vec<Notice> {
    let log = host.service.event_log();
    log.ids().into_iter().map(|id| log.get(id).unwrap().notice.clone()).collect()
}

async fn forward(host: &Host) {
    assert_eq!(host.status("PATCH", CHASSIS, &json!({"AssetTag": "A"})).await, 202);
}

fn first_task(host: &Host) -> Task {
    host.service.tasks().get(1).unwrap()
}

fn stream(records: impl IntoIterator<Item = Value>) -> String {
    answer(200, format!("data: {}\n\n", json!({"Events": Value::from_iter(records)})))
}

#[tokio::test]
async fn there_are_at_most_4_amcs_with_a_certificate_of_8_kib() {
    let host = Host::start().await;
    for (copies_over, status) in [(1, 413), (0, 201), (0, 201), (0, 201), (0, 201), (0, 409)] {
        let mut source = host.amc(|path, _| usual(path)).await;
        let pem = &mut source["Oem"]["Sideband"]["CertificateString"];
        let one = pem.as_str().unwrap();
        *pem = one.repeat(8192 / one.len() + copies_over).into();
        assert_eq!(host.status("POST", SOURCES, &source).await, status);
    }
}

#[tokio::test]
async fn nothing_is_forwarded_while_64_tasks_run() {
    let host = host(|_| None).await;
    forward(&host).await;
    for _ in 2..64 {
        host.service.tasks().add(first_task(&host)).await;
    }
    forward(&host).await;
    let (patch, body) = ("PATCH".parse().unwrap(), json!({"AssetTag": "A"}));
    let refusal = host.client.send(&patch, CHASSIS, &[], Some((&body).into())).await.unwrap();
    assert_eq!((refusal.status.as_u16(), refusal.headers.contains_key("Retry-After")), (503, true));
}

#[tokio::test]
async fn a_task_fails_after_15_minutes_of_silence() {
    static IS_SILENT: AtomicBool = AtomicBool::new(false);
    let host = host(|_| IS_SILENT.load(Relaxed).then_some(SILENCE)).await;
    forward(&host).await;
    step_the_clock(100);
    sleep(Duration::from_secs(30)).await;
    IS_SILENT.store(true, Relaxed);
    let start = Instant::now();
    while first_task(&host).state == TaskState::Running && start.elapsed().as_secs() < 1000 {
        sleep(Duration::from_secs(1)).await;
    }
    assert!((898..=902).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    let task = host.client.get("/redfish/v1/TaskService/Tasks/1").await.unwrap();
    assert!(task["TaskState"] == "Exception" && task.to_string().contains("after 15 minutes"), "{task}");
}

#[tokio::test]
async fn events_beyond_200_a_minute_become_one_entry() {
    static IS_LATER: AtomicBool = AtomicBool::new(false);
    let host = host(|path| {
        let (id, count) = if IS_LATER.load(Relaxed) { ("Later", 1) } else { ("Flood", 300) };
        (path == "/stream").then(|| stream(vec![json!({"MessageId": id}); count]))
    });
    let host = host.await;
    let count = |id: &str| logged(&host).iter().filter(|it| it.id.ends_with(id)).count();
    until(|| count("EventBufferExceeded") > 0).await;
    step_the_clock(50);
    sleep(Duration::from_secs(15)).await;
    IS_LATER.store(true, Relaxed);
    sleep(Duration::from_secs(15)).await;
    assert_eq!(["Flood", "EventBufferExceeded", "Later"].map(count), [200, 1, 0]);
    until(|| count("Later") > 0).await;
}

#[tokio::test]
async fn an_amcs_messages_are_cut() {
    let long =
        json!({"MessageId": "Long", "Message": "é".repeat(401), "MessageArgs": vec!["é".repeat(401); 9]});
    let host = host(move |path| match path {
        "/stream" => Some(stream([long.clone()])),
        "/task" => Some(answer(200, json!({"TaskState": "Running", "Messages": vec![&long; 65]}))),
        _ => None,
    });
    let (host, cut) = (host.await, "é".repeat(400) + "…");
    forward(&host).await;
    let event = || logged(&host).into_iter().find(|it| it.id == "Long");
    until(|| event().is_some() && !first_task(&host).notices.is_empty()).await;
    let (event, told) = (event().unwrap(), first_task(&host).notices);
    assert_eq!((told.len(), &told[0].text, event.text), (64, &cut, format!("{cut} Reported by AMC.")));
    assert_eq!([&told[0].arguments, &event.arguments], [&vec![cut; 8]; 2]);
}
