//! Every sensor's reading, each second: from the AMC's metric reports, and one by one for those that are in none.
//!
//! This is also what finds that the AMC is lost.

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::time::{Instant, MissedTickBehavior};

use crate::cache::Sample;
use crate::names::{COLLECTIONS, top_of};
use crate::{Fault, Mirror, Reader, items, text, walk};

pub(crate) const PATIENCE: Duration = Duration::from_secs(10);
const PERIOD: Duration = Duration::from_secs(1);
/// A sensor that no report has given for this long is asked for itself.
const OVERDUE: Duration = Duration::from_millis(1500);
/// Reports come and go, and an AMC that has just started has few sensors in them.
const CHOOSE_AGAIN: Duration = Duration::from_secs(60);
const REPORTS: &str = "/redfish/v1/TelemetryService/MetricReports";
const MAX_REPORTS: usize = 64;

struct Report {
    uri: String,
    /// A periodic report that still has this `Timestamp` says nothing new.
    made: Option<String>,
}

/// It takes a login, which the service root does not.
pub(crate) async fn heartbeat(reader: &mut Reader) -> Result<(), Fault> {
    reader.get(COLLECTIONS[0]).await.map(drop)
}

pub(crate) async fn follow(mirror: &Mirror, mut reader: Reader) -> Result<Infallible, Fault> {
    let mut ticks = tokio::time::interval(PERIOD);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        let (mut reports, chosen) = (choose(&mut reader).await?, Instant::now());
        while chosen.elapsed() < CHOOSE_AGAIN {
            ticks.tick().await;
            let mut has_heard = false;
            for report in &mut reports {
                let asked = Instant::now();
                if let Some(body) = reader.get_if_there(&report.uri).await? {
                    take(mirror, report, &body, asked);
                    has_heard = true;
                }
            }
            if !has_heard {
                heartbeat(&mut reader).await?;
            }
            ask_for_the_rest(mirror, &mut reader).await?;
            mirror.report_heat();
        }
    }
}

/// Few reports that between them hold every sensor that any does: the largest first.
async fn choose(reader: &mut Reader) -> Result<Vec<Report>, Fault> {
    let collection = reader.get_if_there(REPORTS).await?.unwrap_or_default();
    let mut offered = Vec::new();
    for uri in items(&collection, "Members").filter_map(|it| text(it, "/@odata.id")).take(MAX_REPORTS) {
        let body = reader.get_if_there(uri).await?.unwrap_or_default();
        offered.push((uri, Vec::from_iter(readings(&body).map(|(sensor, _)| sensor.to_owned()))));
    }
    offered.sort_by_key(|(_, sensors)| std::cmp::Reverse(sensors.len()));
    let mut covered = HashSet::new();
    offered
        .retain(|(_, sensors)| sensors.iter().filter(|sensor| covered.insert((*sensor).clone())).count() > 0);
    Ok(offered.into_iter().map(|(uri, _)| Report { uri: uri.into(), made: None }).collect())
}

/// The values that are a sensor's reading, each with the sensor's URI. OpenBMC names the sensor alone.
fn readings(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    items(report, "MetricValues").filter_map(|value| {
        let property = value.get("MetricProperty")?.as_str()?;
        let (uri, pointer) = property.split_once('#').unwrap_or((property, "/Reading"));
        (pointer == "/Reading" && uri.contains("/Sensors/")).then_some((uri, value))
    })
}

/// Ages are differences between the AMC's own times, so its clock need not agree with ours.
fn take(mirror: &Mirror, report: &mut Report, body: &Value, asked: Instant) {
    let made = text(body, "/Timestamp");
    if made.is_some() && std::mem::replace(&mut report.made, made.map(String::from)).as_deref() == made {
        return;
    }
    let parse = |time: &str| OffsetDateTime::parse(time, &Rfc3339).ok();
    let (made, mut cache) = (made.and_then(parse), mirror.cache());
    for (uri, metric) in readings(body) {
        let Some(sensor) = mirror.names.ours(uri).and_then(|uri| cache.sensors.get_mut(&uri)) else {
            continue;
        };
        let value = metric.get("MetricValue").and_then(|value| value.as_str()?.parse().ok());
        let (time, taken) =
            metric.get("Timestamp").and_then(Value::as_str).and_then(|it| Some((it, parse(it)?))).unzip();
        let age = made.zip(taken).and_then(|(made, taken)| Duration::try_from(made - taken).ok());
        sensor.record(Sample {
            value: value.filter(|value: &f64| value.is_finite()),
            time: time.map(String::from),
            taken: age.and_then(|age| asked.checked_sub(age)).unwrap_or(asked),
            heard: asked,
        });
    }
}

/// For at most one period: what the fans need first, and then what has waited longest.
async fn ask_for_the_rest(mirror: &Mirror, reader: &mut Reader) -> Result<(), Fault> {
    let (start, mut due) = (Instant::now(), BTreeSet::new());
    for (uri, sensor) in &mirror.cache().sensors {
        if sensor.has_old_status || start.saturating_duration_since(sensor.sample.heard) > OVERDUE {
            due.insert((!sensor.is_accelerator_temperature, Some(sensor.sample.heard), uri.clone()));
        }
        // Only its chassis can say whether a temperature that has gone is a failure.
        if sensor.has_old_status && sensor.is_accelerator_temperature {
            due.extend(top_of(uri).map(|chassis| (false, None, chassis.to_owned())));
            mirror.stirred.notify_one();
        }
    }
    for (.., uri) in due.iter().take_while(|_| start.elapsed() < PERIOD) {
        match walk::load(mirror, reader, uri).await {
            Ok(()) | Err(Fault::Refused(..)) => {}
            Err(fault) => return Err(fault),
        }
    }
    Ok(())
}
