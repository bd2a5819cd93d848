//! What a host's BMC copies of an AMC's tree.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use sideband_client::Trust;
use sideband_mirror::{Link, Login, Mirror};
use sideband_model::WallClock;
use sideband_model::inventory::Inventory;
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout};

use crate::stand_in::{
    self, CHASSIS, MIB, SILENCE, answer, collection, dense, link, padded, step_the_clock, until, usual,
};

struct Rig {
    mirror: Arc<Mirror>,
    events: mpsc::Receiver<Value>,
}

impl Rig {
    /// The AMC lists these chassis. `say` gives `None` for what is as usual.
    async fn start(
        chassis: &[&str],
        say: impl Fn(&str, &str) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let listed = collection(chassis.iter().map(|id| format!("{CHASSIS}/{id}")));
        let url = stand_in::start(None, move |path, head| {
            say(path, head).unwrap_or_else(|| if path == CHASSIS { listed.clone() } else { usual(path) })
        });
        let login =
            Login { url: url.await, trust: Trust::Anyone, user: "admin".into(), password: "any".into() };
        let mirror = Arc::new(Mirror::new("AMC", login, &[], Inventory::new(&[], WallClock::unset())));
        let ((sender, events), running) = (mpsc::channel(16), mirror.clone());
        tokio::spawn(async move { running.run(sender).await });
        let rig = Self { mirror, events };
        until(|| rig.link() != Link::Starting).await;
        rig
    }

    fn link(&self) -> Link {
        self.mirror.link().borrow().clone()
    }

    fn chassis(&self, id: &str) -> Option<Value> {
        Some(self.mirror.get(&format!("{CHASSIS}/AMC_{id}"), false, Instant::now())?.tree)
    }
}

fn id_of(path: &str) -> Option<&str> {
    path.strip_prefix(CHASSIS)?.strip_prefix('/')
}

#[tokio::test]
async fn an_amc_with_over_16384_resources_is_lost() {
    let ids = Vec::from_iter((0..=16_384).map(|id| id.to_string()));
    let rig = Rig::start(&Vec::from_iter(ids.iter().map(String::as_str)), |_, _| None).await;
    assert_eq!(rig.link(), Link::Lost("its tree is over the limit of 16384 resources".into()));
}

#[tokio::test]
async fn an_amc_with_over_12_mib_is_lost_until_its_tree_is_smaller() {
    static HAS_SHRUNK: AtomicBool = AtomicBool::new(false);
    let rig = Rig::start(&["1", "2", "3", "4", "5", "6", "7"], |path, _| match id_of(path) {
        Some(_) => Some(answer(200, padded("", 2 * MIB - 1000))),
        None => (path == CHASSIS && HAS_SHRUNK.load(Relaxed)).then(|| collection([format!("{CHASSIS}/New")])),
    });
    let rig = rig.await;
    assert_eq!(rig.link(), Link::Lost("its tree is over the limit of 16384 resources or 12 MiB".into()));
    assert_eq!(["6", "7"].map(|id| rig.chassis(id).is_some()), [true, false]);
    HAS_SHRUNK.store(true, Relaxed);
    step_the_clock(1);
    until(|| rig.link() == Link::Online).await;
    assert!(rig.chassis("New").is_some());
}

#[tokio::test]
async fn an_answer_over_2_mib_or_pages_over_4_are_not_read() {
    let ids = ["Fits", "Long", "Dense", "Pages2", "Pages3"];
    let page = |next: &str, bytes| {
        padded(&format!(r#""Members":[],"Members@odata.nextLink":"{CHASSIS}/{next}","#), bytes)
    };
    let rig = Rig::start(&ids, move |path, _| {
        let body = match id_of(path)? {
            "Fits" => padded("", 2 * MIB),
            "Long" => padded("", 2 * MIB + 1),
            "Dense" => dense(MIB / 8),
            "Pages2" => page("Fits", 2 * MIB),
            _ => page("Pages2", 100),
        };
        Some(answer(200, body))
    });
    let rig = rig.await;
    assert_eq!(rig.link(), Link::Online);
    assert_eq!(ids.map(|id| rig.chassis(id).is_some()), [true, false, false, true, false]);
}

#[tokio::test]
async fn pages_and_metric_reports_beyond_64_are_left_out() {
    static ASKED: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
    let rig = Rig::start(&["A"], |path, head| {
        if let Some(report) = path.strip_prefix("/report/") {
            ASKED.lock().unwrap().insert(report.parse().unwrap());
            let metric = json!({"MetricProperty": format!("{CHASSIS}/A/Sensors/{report}")});
            return Some(answer(200, json!({"MetricValues": [metric]})));
        } else if head.contains("/MetricReports ") {
            return Some(collection((0..1000).map(|report| format!("/report/{report}"))));
        }
        let page: u32 = id_of(path)?.strip_prefix("A?page=").map_or(0, |page| page.parse().unwrap());
        let next = format!("{CHASSIS}/A?page={}", page + 1);
        Some(answer(200, json!({"Members": [page], "Members@odata.nextLink": next})))
    });
    assert_eq!(rig.await.chassis("A").unwrap()["Members"], Value::from_iter(0..64));
    step_the_clock(1);
    tokio::time::sleep(Duration::from_secs(3)).await;
    assert_eq!(*ASKED.lock().unwrap(), BTreeSet::from_iter(0..64));
}

#[tokio::test]
async fn a_link_over_512_bytes_is_dropped() {
    let [fits, long] = [512, 513].map(|bytes| format!("A/{}", "x".repeat(bytes - "AMC_A/".len())));
    let body = json!({"Fits": link(format!("{CHASSIS}/{fits}")), "Long": link(format!("{CHASSIS}/{long}"))});
    let rig = Rig::start(&["A"], move |path, _| (id_of(path)? == "A").then(|| answer(200, &body))).await;
    let chassis = rig.chassis("A").unwrap();
    assert_eq!((&chassis["Fits"], chassis.get("Long")), (&link(format!("{CHASSIS}/AMC_{fits}")), None));
}

#[tokio::test]
async fn an_amc_that_gives_no_readings_for_10_seconds_is_lost() {
    static SILENT_SINCE: Mutex<Option<Instant>> = Mutex::new(None);
    static IS_SILENT: AtomicBool = AtomicBool::new(false);
    let rig = Rig::start(&["A"], |path, _| {
        (path == CHASSIS && IS_SILENT.load(Relaxed)).then(|| {
            SILENT_SINCE.lock().unwrap().get_or_insert_with(Instant::now);
            SILENCE
        })
    });
    let rig = rig.await;
    step_the_clock(5);
    IS_SILENT.store(true, Relaxed);
    until(|| rig.link() != Link::Online).await;
    assert_eq!(rig.link(), Link::Lost("it has not answered for 10 s".into()));
    assert_eq!(SILENT_SINCE.lock().unwrap().unwrap().elapsed().as_secs_f64().round(), 10.0);
}

#[tokio::test]
async fn a_resource_that_is_silent_for_30_seconds_is_not_read() {
    step_the_clock(5);
    let start = Instant::now();
    let rig = Rig::start(&["Hung", "A"], |path, _| (id_of(path)? == "Hung").then_some(SILENCE)).await;
    assert_eq!((rig.link(), start.elapsed().as_secs()), (Link::Online, 30));
    assert_eq!(["Hung", "A"].map(|id| rig.chassis(id).is_some()), [false, true]);
}

/// An AMC sends the same again to whoever resumes from before it.
#[tokio::test]
async fn an_event_over_4_mib_drops_the_stream_and_is_not_asked_for_again() {
    step_the_clock(5);
    for large in [padded(r#""Events":["large"],"#, 4 * MIB + 1), dense(MIB / 4)] {
        let is_first = AtomicBool::new(true);
        let rig = Rig::start(&["A"], move |path, head| {
            let first = match path {
                "/stream" if is_first.swap(false, Relaxed) => padded(r#""Events":["fits"],"#, 4 * MIB - 16),
                "/stream" if head.contains("Last-Event-Id: 1") => "{}".into(),
                "/stream" => return Some(answer(200, "data: {\"Events\":[\"later\"]}\n\n")),
                _ => return None,
            };
            let rest = format!("id: 2\ndata: {large}\n\ndata: {{\"Events\":[\"dropped\"]}}\n\n");
            Some(answer(200, format!("id: 1\ndata: {first}\n\n{rest}")))
        });
        let mut rig = rig.await;
        for expected in ["fits", "later"] {
            assert_eq!(timeout(Duration::from_secs(30), rig.events.recv()).await.unwrap().unwrap(), expected);
        }
    }
}

#[tokio::test]
async fn no_page_is_read_after_16384_members() {
    let rig = Rig::start(&["A"], |path, _| {
        let page = json!({"Members": vec![0; 4096], "Members@odata.nextLink": format!("{CHASSIS}/A")});
        (id_of(path)? == "A").then(|| answer(200, page))
    });
    assert_eq!(rig.await.chassis("A").unwrap()["Members"].as_array().unwrap().len(), 16_384);
}

#[tokio::test]
async fn a_restart_keeps_128_resources_with_properties_of_200_bytes() {
    let ids = Vec::from_iter((0..129).map(|id| id.to_string()));
    let body = json!({"Name": "x".repeat(200), "Model": "x".repeat(201)});
    let say = move |path: &str, _: &str| id_of(path).map(|_| answer(200, &body));
    let rig = Rig::start(&Vec::from_iter(ids.iter().map(String::as_str)), say).await;
    let (last, outline) = (rig.chassis("128").unwrap(), rig.mirror.outline());
    assert_eq!((outline.len(), last["Model"].as_str().map(str::len)), (128, Some(201)));
    assert_eq!((&outline[127]["Name"], outline[127].get("Model")), (&last["Name"], None));
}
