//! Services that go past the limits of a walk. Times are the paused clock's.

use std::cell::Cell;
use std::net::TcpListener;
use std::time::Duration;

use serde_json::{Value, json};
use sideband_client::http::Url;
use sideband_client::{Redfish, Trust};
use tokio::time::{Instant, sleep};

use super::tree::ROOT;
use super::{Options, Service, Trouble, judge};
use crate::{Profile, Report, Run, Verdict};

/// A root that links to `width` numbered resources.
struct Numbered<F> {
    width: usize,
    resource: F,
    gets: Cell<usize>,
    posts: Cell<usize>,
}

fn link(number: usize) -> Value {
    json!({"@odata.id": format!("{ROOT}/{number}")})
}

fn measured_at(target: &str) -> Value {
    json!({
        "@odata.type": "#ComponentIntegrity.v1_2_0.ComponentIntegrity",
        "ComponentIntegrityType": "SPDM",
        "Actions": {"#ComponentIntegrity.SPDMGetSignedMeasurements": {"target": target}},
    })
}

impl<F: AsyncFn(usize) -> Result<Value, Trouble>> Service for Numbered<F> {
    async fn get(&self, uri: &str) -> Result<Value, Trouble> {
        let Some(number) = uri.strip_prefix(ROOT).unwrap().strip_prefix('/') else {
            return Ok(
                json!({"RedfishVersion": "1.18.0", "Links": Vec::from_iter((0..self.width).map(link))}),
            );
        };
        self.gets.set(self.gets.get() + 1);
        (self.resource)(number.parse().unwrap()).await
    }

    async fn post(&self, uri: &str, _: &Value) -> Result<Value, Trouble> {
        self.posts.set(self.posts.get() + 1);
        Err(if uri == "/silent" {
            Trouble::Silent("no answer".into())
        } else {
            Trouble::Forbidden("403".into())
        })
    }
}

/// The report, and how many resources and actions were asked for.
async fn walk(
    width: usize,
    only: &str,
    resource: impl AsyncFn(usize) -> Result<Value, Trouble>,
) -> (Report, usize, usize) {
    let service = Numbered { width, resource, gets: Cell::new(0), posts: Cell::new(0) };
    let mut run = Run::new("an AMC", Profile::Reviewed, |_| ());
    judge(&service, "an AMC", &Options { only: vec![only.into()], ..Options::default() }, &mut run).await;
    (run.finish(), service.gets.get(), service.posts.get())
}

/// Returns how many resources were asked for.
async fn assert_cut_short(
    width: usize,
    why: &str,
    resource: impl AsyncFn(usize) -> Result<Value, Trouble>,
) -> usize {
    let (report, gets, _) = walk(width, "UBB", resource).await;
    let (first, rest) = report.results.split_first().unwrap();
    assert!(first.checks.iter().any(|it| !it.is_met() && it.got.contains(why)), "{:?}", first.checks);
    assert_eq!((first.rule.id, first.verdict), ("UBB-1", Verdict::Fail));
    assert_eq!(Vec::from_iter(rest.iter().map(|it| it.verdict)), [Verdict::Skipped; 8]);
    gets
}

#[tokio::test(start_paused = true)]
async fn a_walk_ends_at_20000_resources() {
    let endless = async |number| Ok(json!({"Next": link(number + 1)}));
    assert_eq!(assert_cut_short(1, "over 20000 resources", endless).await, 19_999);
}

#[tokio::test(start_paused = true)]
async fn a_walk_ends_at_32_mib() {
    let large = async |_| Ok(json!({"Name": "x".repeat(1 << 20)}));
    assert!((32..36).contains(&assert_cut_short(100, "over 33554432 bytes", large).await));
}

#[tokio::test(start_paused = true)]
async fn a_walk_ends_after_15_minutes() {
    let slow = async |number| {
        sleep(Duration::from_secs(10)).await;
        Ok(json!({"Next": link(number + 1)}))
    };
    assert_eq!(assert_cut_short(1, "over 900 s", slow).await, 91);
}

#[tokio::test(start_paused = true)]
async fn a_walk_ends_after_eight_silences_in_a_row() {
    let silent = async |_| Err(Trouble::Silent("no answer".into()));
    assert!((8..12).contains(&assert_cut_short(100, "8 requests in a row", silent).await));
}

#[tokio::test(start_paused = true)]
async fn only_64_devices_are_asked_for_measurements() {
    let device = async |_| Ok(measured_at("/measure"));
    for rule in ["UBB-8", "UBB-9"] {
        let (report, _, posts) = walk(65, rule, device).await;
        assert_eq!(posts, 64);
        assert!(format!("{:?}", report.results).contains("only the first 64 devices were tried"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_get_is_unanswered_after_20_seconds_and_an_action_after_60() {
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = Url::parse(&format!("http://{}", mute.local_addr().unwrap())).unwrap();
    let (client, start) = (Redfish::new(url, Trust::Anyone, "admin", ""), Instant::now());
    assert!(matches!(Service::get(&client, ROOT).await, Err(Trouble::Silent(_))));
    assert_eq!(start.elapsed().as_secs(), 20);
    assert!(matches!(Service::post(&client, ROOT, &json!({})).await, Err(Trouble::Silent(_))));
    assert_eq!(start.elapsed().as_secs(), 20 + 60);
}

#[tokio::test(start_paused = true)]
async fn no_action_is_tried_after_two_silent_ones() {
    let (report, _, posts) = walk(3, "UBB-8", async |_| Ok(measured_at("/silent"))).await;
    assert_eq!((posts, report.count(Verdict::Fail)), (2, 1));
}
