//! What has been read, by our URIs. A reading is kept apart from its sensor, and goes stale by age alone.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde_json::{Map, Value, json};
use tokio::time::Instant;

use crate::names::{COLLECTIONS, ID, top_of};
use crate::resource::{self, Copy, Resource, Writes};
use crate::{Fault, Link, text};

/// Since the AMC last vouched for a reading.
pub(crate) const STALE_AFTER: Duration = Duration::from_secs(5);
/// A baseboard of eight GPUs has about 800 resources, in 0.6 MiB.
pub(crate) const MAX_RESOURCES: usize = 16_384;
const MAX_BYTES: usize = 12 << 20;
const MAX_OUTLINED: usize = 128;
const MAX_OUTLINED_BYTES: usize = 200;
const OUTLINED: [&str; 12] = [
    ID,
    "@odata.type",
    "Id",
    "Name",
    "ChassisType",
    "SystemType",
    "ManagerType",
    "Manufacturer",
    "Model",
    "PartNumber",
    "SerialNumber",
    "UUID",
];

#[derive(Default)]
pub(crate) struct Cache {
    pub(crate) members: BTreeMap<&'static str, Vec<String>>,
    pub(crate) resources: HashMap<String, Resource>,
    pub(crate) sensors: HashMap<String, Sensor>,
    /// By the URI of each accelerator, that of its chassis.
    pub(crate) accelerators: HashMap<String, String>,
    /// The chassis from which an accelerator's temperature sensor has vanished.
    pub(crate) once_measured: HashSet<String>,
    bytes: usize,
}

pub(crate) struct Sensor {
    pub(crate) sample: Sample,
    pub(crate) is_accelerator_temperature: bool,
    pub(crate) is_switched_off: bool,
    thresholds: Vec<f64>,
    /// Its `Status` was read when the reading was on the other side of a threshold, or of null.
    pub(crate) has_old_status: bool,
    /// When it was last asked for by itself, with no answer.
    pub(crate) tried: Option<Instant>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Sample {
    pub(crate) value: Option<f64>,
    /// As the AMC wrote it.
    pub(crate) time: Option<String>,
    /// That time, by our clock.
    pub(crate) taken: Instant,
    /// When the AMC last gave this as its present reading.
    pub(crate) heard: Instant,
}

impl Sample {
    pub(crate) fn value_at(&self, now: Instant) -> Option<f64> {
        self.value.filter(|_| now.saturating_duration_since(self.heard) <= STALE_AFTER)
    }
}

impl Sensor {
    fn new(tree: &Value, asked: Instant) -> Self {
        let time = text(tree, "/ReadingTime").map(String::from);
        let limits = tree.get("Thresholds").and_then(Value::as_object).into_iter().flat_map(Map::values);
        Self {
            sample: Sample {
                value: tree.get("Reading").and_then(Value::as_f64),
                time,
                taken: asked,
                heard: asked,
            },
            is_accelerator_temperature: text(tree, "/ReadingType") == Some("Temperature")
                && matches!(text(tree, "/PhysicalContext"), Some("GPU" | "Accelerator")),
            is_switched_off: matches!(text(tree, "/Status/State"), Some("Disabled" | "Absent")),
            thresholds: limits.filter_map(|limit| limit.get("Reading")?.as_f64()).collect(),
            has_old_status: false,
            tried: None,
        }
    }

    /// Answers on different connections may overtake each other.
    pub(crate) fn record(&mut self, mut sample: Sample) {
        if sample.heard < self.sample.heard {
            return;
        }
        if sample.time.is_some() && sample.time == self.sample.time {
            sample.taken = sample.taken.min(self.sample.taken);
        }
        let band = |value: Option<f64>| {
            value.map(|value| self.thresholds.iter().filter(|limit| value >= **limit).count())
        };
        self.has_old_status |= band(sample.value) != band(self.sample.value);
        self.sample = sample;
    }
}

impl Cache {
    pub(crate) fn from_outline(outline: &[Value]) -> Self {
        let mut cache = Self::default();
        for (uri, tree) in outline.iter().filter_map(|tree| Some((text(tree, "/@odata.id")?, tree))) {
            let resource =
                Resource { is_old: true, ..Resource::new(tree, Writes::default(), Instant::now()) };
            if let Some(collection) = COLLECTIONS.into_iter().find(|collection| uri.starts_with(collection))
                && cache.put(uri, tree, resource).is_ok()
            {
                cache.members.entry(collection).or_default().push(uri.into());
            }
        }
        cache
    }

    pub(crate) fn outline(&self) -> Vec<Value> {
        let members =
            COLLECTIONS.iter().take(3).filter_map(|collection| self.members.get(collection)).flatten();
        let outline = |uri: &String| {
            let mut tree = self.resources.get(uri)?.tree();
            let fields = tree.as_object_mut()?;
            let is_short =
                |value: &Value| value.as_str().is_some_and(|text| text.len() <= MAX_OUTLINED_BYTES);
            fields.retain(|key, value| OUTLINED.contains(&key.as_str()) && is_short(value));
            fields.insert("Status".into(), json!({}));
            Some(tree)
        };
        members.filter_map(outline).take(MAX_OUTLINED).collect()
    }

    /// `resource` holds `tree`. It is ignored if a later request has been answered already.
    pub(crate) fn put(&mut self, uri: &str, tree: &Value, resource: Resource) -> Result<(), Fault> {
        let old = self.resources.get(uri);
        if old.is_some_and(|old| old.asked > resource.asked) {
            return Ok(());
        }
        let bytes = self.bytes + resource.json.len() - old.map_or(0, |old| old.json.len());
        if bytes > MAX_BYTES || (old.is_none() && self.resources.len() >= MAX_RESOURCES) {
            return Err(Fault::TooLarge(format!("{MAX_RESOURCES} resources or {} MiB", MAX_BYTES >> 20)));
        }
        if resource::kind(tree) == "Sensor" {
            let mut sensor = Sensor::new(tree, resource.asked);
            if let Some(Sensor { sample: known, .. }) = self.sensors.remove(uri) {
                if known.time.is_some() && known.time == sensor.sample.time {
                    sensor.sample.taken = known.taken;
                }
                sensor.record(known);
            }
            self.sensors.insert(uri.into(), sensor);
        }
        let is_accelerator = matches!(text(tree, "/ProcessorType"), Some("GPU" | "Accelerator"));
        if is_accelerator && let Some(chassis) = text(tree, "/Links/Chassis/@odata.id") {
            self.accelerators.insert(uri.into(), chassis.into());
        } else {
            self.accelerators.remove(uri);
        }
        self.bytes = bytes;
        self.resources.insert(uri.into(), resource);
        Ok(())
    }

    pub(crate) fn remove(&mut self, uri: &str) {
        self.bytes -= self.resources.remove(uri).map_or(0, |old| old.json.len());
        self.accelerators.remove(uri);
        self.once_measured.remove(uri);
        if self.sensors.remove(uri).is_some_and(|sensor| sensor.is_accelerator_temperature)
            && let Some(chassis) = top_of(uri).filter(|chassis| self.resources.contains_key(*chassis))
        {
            self.once_measured.insert(chassis.into());
        }
    }

    /// Forgets what a walk that began at `start` did not reach.
    pub(crate) fn keep_only(&mut self, reached: &HashSet<String>, start: Instant) {
        let gone =
            self.resources.iter().filter(|(uri, resource)| resource.asked < start && !reached.contains(*uri));
        for uri in Vec::from_iter(gone.map(|(uri, _)| uri.clone())) {
            self.remove(&uri);
        }
    }

    pub(crate) fn copy(&self, uri: &str, link: &Link, is_off: bool, now: Instant) -> Option<Copy> {
        let resource = self.resources.get(uri)?;
        let mut tree = resource.tree();
        let is_online = *link == Link::Online;
        let reading = |uri: &str| self.sensors.get(uri)?.sample.value_at(now).filter(|_| is_online);
        let sample = self.sensors.get(uri).map(|sensor| &sensor.sample);
        let has_gone_stale = sample.is_some_and(|sample| {
            reading(uri).is_none()
                && (sample.value.is_some() || tree.get("Reading").is_some_and(Value::is_number))
        });
        if !is_online || resource.is_old || has_gone_stale {
            let state = match link {
                Link::Starting => "Starting",
                _ if is_off => "StandbyOffline",
                _ => "UnavailableOffline",
            };
            let is_metrics = resource::kind(&tree).ends_with("Metrics");
            resource::fade(&mut tree, state, is_metrics);
            let is_failure = state == "UnavailableOffline" && top_of(uri) == Some(uri);
            if let Some(health) = tree.pointer_mut("/Status/Health").filter(|_| is_failure) {
                *health = "Critical".into();
            }
        }
        match sample.zip(tree.as_object_mut()) {
            Some((sample, fields)) => {
                fields.insert("Reading".into(), reading(uri).into());
                fields.entry("ReadingTime").and_modify(|time| *time = sample.time.clone().into());
            }
            None => resource::fill_excerpts(&mut tree, &reading),
        }
        Some(Copy { tree, writes: resource.writes, is_inlined: resource.is_inlined })
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub(crate) const CHASSIS: &str = "/redfish/v1/Chassis/AMC_OAM_0";
    pub(crate) const SENSOR: &str = "/redfish/v1/Chassis/AMC_OAM_0/Sensors/Temp";
    const METRICS: &str = "/redfish/v1/Chassis/AMC_OAM_0/EnvironmentMetrics";

    pub(crate) fn put(cache: &mut Cache, uri: &str, kind: &str, mut tree: Value, now: Instant) {
        (tree[ID], tree["@odata.type"]) = (uri.into(), format!("#{kind}.v1_0_0.{kind}").into());
        cache.put(uri, &tree, Resource::new(&tree, Writes::default(), now)).unwrap();
    }

    pub(crate) fn baseboard(now: Instant) -> Cache {
        let (mut cache, status) = (Cache::default(), json!({"State": "Enabled", "Health": "OK"}));
        let sensor = json!({
            "Reading": 50, "ReadingType": "Temperature", "PhysicalContext": "GPU", "Status": status,
            "Thresholds": {"UpperCritical": {"Reading": 95}},
        });
        put(&mut cache, SENSOR, "Sensor", sensor, now);
        put(&mut cache, CHASSIS, "Chassis", json!({"Model": "M", "PowerState": "On", "Status": status}), now);
        let metrics = json!({"TemperatureCelsius": {"DataSourceUri": SENSOR, "Reading": 1}, "Errors": 3});
        put(&mut cache, METRICS, "EnvironmentMetrics", metrics, now);
        cache.members.insert(COLLECTIONS[0], vec![CHASSIS.into()]);
        cache
    }

    #[test]
    fn a_reading_goes_stale_by_age_in_its_sensor_and_in_excerpts() {
        let start = Instant::now();
        let cache = baseboard(start);
        let at = |millis| {
            let get = |uri| {
                cache.copy(uri, &Link::Online, false, start + Duration::from_millis(millis)).unwrap().tree
            };
            let sensor = get(SENSOR);
            assert_eq!(sensor["Thresholds"]["UpperCritical"]["Reading"], 95);
            json!([sensor["Reading"], sensor["Status"], get(METRICS)["TemperatureCelsius"]["Reading"]])
        };
        assert_eq!(at(5000), json!([50.0, {"State": "Enabled", "Health": "OK"}, 50.0]));
        assert_eq!(at(5001), json!([null, {"State": "UnavailableOffline", "Health": null}, null]));
    }

    #[test]
    fn a_lost_amc_keeps_its_identity_and_is_no_failure_while_the_host_is_off() {
        let (now, lost) = (Instant::now(), Link::Lost(String::new()));
        let cache = baseboard(now);
        assert_eq!(cache.copy(METRICS, &lost, false, now).unwrap().tree["Errors"], Value::Null);
        for cache in [&cache, &Cache::from_outline(&cache.outline())] {
            let seen = |is_off| {
                let tree = cache.copy(CHASSIS, &lost, is_off, now).unwrap().tree;
                json!([tree["Model"], tree["PowerState"], tree["Status"]["State"], tree["Status"]["Health"]])
            };
            assert_eq!(seen(false), json!(["M", null, "UnavailableOffline", "Critical"]));
            assert_eq!(seen(true), json!(["M", null, "StandbyOffline", null]));
        }
    }

    #[test]
    fn crossing_a_threshold_asks_for_the_status_and_a_late_answer_is_ignored() {
        let start = Instant::now();
        let mut cache = baseboard(start);
        let sensor = cache.sensors.get_mut(SENSOR).unwrap();
        let mut record = |value, seconds| {
            let heard = start + Duration::from_secs(seconds);
            sensor.record(Sample { value: Some(value), time: None, taken: heard, heard });
            (sensor.sample.value.unwrap(), sensor.has_old_status)
        };
        assert_eq!(
            [record(94.0, 2), record(99.0, 1), record(95.0, 3)],
            [(94.0, false), (94.0, false), (95.0, true)]
        );
    }

    #[test]
    fn a_tree_without_end_is_refused() {
        let (mut cache, tree) = (Cache::default(), json!({"Name": "x".repeat(1 << 20)}));
        let mut put = |id: usize| {
            cache.put(&id.to_string(), &tree, Resource::new(&tree, Writes::default(), Instant::now()))
        };
        assert!((0..20).all(|_| put(0).is_ok()));
        assert_eq!((0..20).position(|id| put(id).is_err()), Some(11));
    }

    #[test]
    fn a_tree_has_room_for_16384_resources() {
        let (mut cache, tree, now) = (Cache::default(), json!({}), Instant::now());
        let mut put =
            |id: usize| cache.put(&id.to_string(), &tree, Resource::new(&tree, Writes::default(), now));
        assert_eq!((0..20_000).position(|id| put(id).is_err()), Some(16_384));
        assert_eq!(put(0), Ok(()));
    }
}
