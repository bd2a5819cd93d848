//! Every sensor's reading, each second: from the AMC's metric reports, and one by one for those that are in none.
//!
//! This is also what finds that the AMC is lost.

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::sync::watch;
use tokio::time::{Instant, MissedTickBehavior, timeout};

use crate::cache::{MAX_RESOURCES, Sample};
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
/// RFC 3339 allows any number of decimals, and one time is kept for each sensor.
const MAX_TIME_BYTES: usize = 40;

#[derive(Clone)]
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
    let chosen = watch::Sender::new(choose(&mut reader).await?);
    // On a connection of its own, since a large report that is of no use must not hold the readings up.
    let choose_again = async {
        loop {
            tokio::time::sleep(CHOOSE_AGAIN).await;
            chosen.send_replace(choose(&mut mirror.reader(PATIENCE)).await?);
        }
    };
    tokio::select! {
        ended = poll(mirror, reader, chosen.subscribe()) => ended,
        ended = choose_again => ended,
    }
}

async fn poll(
    mirror: &Mirror,
    mut reader: Reader,
    mut chosen: watch::Receiver<Vec<Report>>,
) -> Result<Infallible, Fault> {
    let (mut ticks, mut reports) = (tokio::time::interval(PERIOD), chosen.borrow().clone());
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if chosen.has_changed().unwrap_or(false) {
            reports = chosen.borrow_and_update().clone();
        }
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

/// Few reports that between them hold every sensor that any does: the largest first.
async fn choose(reader: &mut Reader) -> Result<Vec<Report>, Fault> {
    let mut get = async |uri: &str| match reader.get(uri).await {
        Err(Fault::Denied) => Err(Fault::Denied),
        answer => Ok(answer.map(|answer| answer.body).unwrap_or_default()),
    };
    let (collection, mut offered) = (get(REPORTS).await?, Vec::new());
    let uris = items(&collection, "Members").filter_map(|member| text(member, "/@odata.id"));
    // Hashes, so that what is held does not grow with the length of the names.
    let hasher = RandomState::new();
    for uri in Vec::from_iter(uris.take(MAX_REPORTS)) {
        let body = get(uri).await?;
        let report = Report { uri: uri.into(), made: timestamp(&body).map(String::from) };
        let sensors: Vec<u64> =
            readings(&body).take(MAX_RESOURCES).map(|(sensor, _)| hasher.hash_one(sensor)).collect();
        offered.push((report, sensors));
    }
    offered.sort_by_key(|(_, sensors)| std::cmp::Reverse(sensors.len()));
    let mut covered = HashSet::new();
    offered.retain(|(_, sensors)| sensors.iter().filter(|it| covered.insert(**it)).count() > 0);
    Ok(offered.into_iter().map(|(report, _)| report).collect())
}

/// The values that are a sensor's reading, each with the sensor's URI. OpenBMC names the sensor alone.
fn readings(report: &Value) -> impl Iterator<Item = (&str, &Value)> {
    items(report, "MetricValues").filter_map(|value| {
        let property = value.get("MetricProperty")?.as_str()?;
        let (uri, pointer) = property.split_once('#').unwrap_or((property, "/Reading"));
        (pointer == "/Reading" && uri.contains("/Sensors/")).then_some((uri, value))
    })
}

fn timestamp(object: &Value) -> Option<&str> {
    object.get("Timestamp")?.as_str().filter(|time| time.len() <= MAX_TIME_BYTES)
}

/// Ages are differences between the AMC's own times, so its clock need not agree with ours.
fn take(mirror: &Mirror, report: &mut Report, body: &Value, asked: Instant) {
    let made = timestamp(body);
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
        let (time, taken) = timestamp(metric).and_then(|it| Some((it, parse(it)?))).unzip();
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
            due.insert((
                !sensor.is_accelerator_temperature,
                sensor.tried.max(Some(sensor.sample.heard)),
                uri.clone(),
            ));
        }
        // Only its chassis can say whether a temperature that has gone is a failure.
        if sensor.has_old_status && sensor.is_accelerator_temperature {
            due.extend(top_of(uri).map(|chassis| (false, None, chassis.to_owned())));
            mirror.stirred.notify_one();
        }
    }
    for (.., uri) in due.iter().take_while(|_| start.elapsed() < PERIOD) {
        if let Some(sensor) = mirror.cache().sensors.get_mut(uri) {
            sensor.tried = Some(Instant::now());
        }
        // An AMC that asks a hung device before it answers is not lost.
        if let Ok(Err(fault @ (Fault::Denied | Fault::TooLarge(_)))) =
            timeout(PERIOD, walk::load(mirror, reader, uri)).await
        {
            return Err(fault);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sideband_client::Trust;
    use sideband_client::http::Url;
    use sideband_model::WallClock;
    use sideband_model::inventory::Inventory;

    use super::*;
    use crate::Login;
    use crate::cache::tests::{SENSOR, baseboard};

    #[test]
    fn a_reading_is_aged_by_the_amcs_own_clock_and_a_report_that_stands_still_confirms_nothing() {
        let url = Url::parse("https://localhost").unwrap();
        let login =
            Login { url, trust: Trust::Only(Vec::new()), user: String::new(), password: String::new() };
        let (mirror, start) =
            (Mirror::new("AMC", login, &[], Inventory::new(&[], WallClock::unset())), Instant::now());
        *mirror.cache() = baseboard(start);
        let mut report = Report { uri: String::new(), made: None };
        let mut after = |seconds, made: &str, path: &str, value: Value| {
            let property = format!("/redfish/v1/Chassis/OAM_0/Sensors/Temp{path}");
            let metric = json!({"MetricProperty": property, "MetricValue": value, "Timestamp": "1971-01-01T02:00:00+02:00"});
            let body = json!({"Timestamp": format!("1971-01-01T00:00:{made}Z"), "MetricValues": [metric]});
            take(&mirror, &mut report, &body, start + Duration::from_secs(seconds));
            let Sample { value, taken, heard, .. } = mirror.cache().sensors[SENSOR].sample;
            (value, (taken - start).as_secs(), (heard - start).as_secs())
        };
        assert_eq!(after(10, "02", "#/Reading", json!("61.5")), (Some(61.5), 8, 10));
        assert_eq!(after(11, "02", "#/Reading", json!("61.5")), (Some(61.5), 8, 10));
        assert_eq!(after(12, "04", "", json!("62")), (Some(62.0), 8, 12));
        assert_eq!(after(13, "05", "#/ReadingRangeMax", json!("200")), (Some(62.0), 8, 12));
        assert_eq!(after(14, "06", "", json!("nan")), (None, 8, 14));
    }
}
