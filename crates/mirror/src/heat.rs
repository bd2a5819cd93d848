//! What the baseboard's accelerators ask of the host's fans.

use std::collections::{HashMap, HashSet};

use sideband_model::inventory::Heat;
use tokio::time::Instant;

use crate::cache::{Cache, STALE_AFTER};
use crate::names::top_of;
use crate::text;

/// One temperature that is missing might be the hottest, unless its chassis says that it makes no heat.
pub(crate) fn of(cache: &Cache, now: Instant) -> Heat {
    let (mut hottest, mut is_awaited) = (None::<f64>, false);
    let (mut measured, mut judged) = (HashSet::<&str>::new(), HashMap::<&str, Heat>::new());
    for (uri, sensor) in cache.sensors.iter().filter(|(_, sensor)| sensor.is_accelerator_temperature) {
        let chassis = top_of(uri).unwrap_or_default();
        measured.insert(chassis);
        let is_recent = now.saturating_duration_since(sensor.sample.taken) <= STALE_AFTER;
        match sensor.sample.value_at(now).filter(|_| is_recent) {
            Some(celsius) => hottest = Some(hottest.map_or(celsius, |other| other.max(celsius))),
            None => match *judged.entry(chassis).or_insert_with(|| without_reading(cache, chassis)) {
                Heat::Lost if !sensor.is_switched_off => return Heat::Lost,
                heat => is_awaited |= heat == Heat::Awaited,
            },
        }
    }
    // A module that is silent when the AMC starts has no sensors at all. One that works may have its own elsewhere.
    let modules: HashSet<&str> =
        cache.accelerators.values().chain(&cache.once_measured).map(String::as_str).collect();
    for chassis in modules.difference(&measured).copied() {
        if cache.once_measured.contains(chassis)
            || matches!(state(cache, chassis).0.as_str(), "Starting" | "UnavailableOffline")
        {
            match without_reading(cache, chassis) {
                Heat::Lost => return Heat::Lost,
                heat => is_awaited |= heat == Heat::Awaited,
            }
        }
    }
    // An AMC that has started without main power may not know its sensors yet.
    let is_off = || cache.members.values().flatten().any(|uri| state(cache, uri).0 == "StandbyOffline");
    match hottest {
        Some(celsius) => Heat::Hottest { celsius, heard: now, is_whole: !is_awaited },
        None if is_awaited || (measured.is_empty() && !is_off()) => Heat::Awaited,
        None => Heat::Cold,
    }
}

fn without_reading(cache: &Cache, chassis: &str) -> Heat {
    let (state, has_failed) = state(cache, chassis);
    match state.as_str() {
        "StandbyOffline" | "Absent" if !has_failed => Heat::Cold,
        "Starting" => Heat::Awaited,
        _ => Heat::Lost,
    }
}

/// Also says whether its health is critical.
fn state(cache: &Cache, uri: &str) -> (String, bool) {
    let tree = cache.resources.get(uri).filter(|it| !it.is_old).map(|it| it.tree()).unwrap_or_default();
    (
        text(&tree, "/Status/State").unwrap_or_default().into(),
        text(&tree, "/Status/Health") == Some("Critical"),
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::cache::tests::{CHASSIS, SENSOR, baseboard, put};

    #[test]
    fn a_missing_temperature_is_judged_by_its_chassis() {
        let start = Instant::now();
        let (mut cache, later) = (baseboard(start), start + Duration::from_secs(6));
        assert_eq!(of(&cache, start), Heat::Hottest { celsius: 50.0, heard: start, is_whole: true });
        // The AMC still gives it, but has not read it again.
        cache.sensors.get_mut(SENSOR).unwrap().sample.heard = later;
        let cases = [
            ("Enabled", "OK", Heat::Lost),
            ("Starting", "OK", Heat::Awaited),
            ("StandbyOffline", "OK", Heat::Cold),
            ("Absent", "OK", Heat::Cold),
            ("Absent", "Critical", Heat::Lost),
        ];
        for (state, health, heat) in cases {
            put(&mut cache, CHASSIS, "Chassis", json!({"Status": {"State": state, "Health": health}}), later);
            assert_eq!(of(&cache, later), heat, "{state}, {health}");
        }
    }

    #[test]
    fn a_module_that_has_no_sensor_is_not_left_out() {
        let (now, other) = (Instant::now(), "/redfish/v1/Chassis/AMC_OAM_1");
        let mut cache = baseboard(now);
        let gpu = json!({"ProcessorType": "GPU", "Links": {"Chassis": {"@odata.id": other}}});
        put(&mut cache, "/redfish/v1/Systems/AMC_UBB/Processors/GPU_1", "Processor", gpu, now);
        let hottest = |is_whole: bool| Heat::Hottest { celsius: 50.0, heard: now, is_whole };
        let cases = [
            ("Starting", hottest(false)),
            ("UnavailableOffline", Heat::Lost),
            ("Absent", hottest(true)),
            ("Enabled", hottest(true)),
        ];
        for (state, heat) in cases {
            put(&mut cache, other, "Chassis", json!({"Status": {"State": state}}), now);
            assert_eq!(of(&cache, now), heat, "{state}");
        }

        let sensor = format!("{other}/Sensors/Temp");
        let tree = json!({"Reading": 40, "ReadingType": "Temperature", "PhysicalContext": "GPU"});
        put(&mut cache, &sensor, "Sensor", tree, now);
        cache.remove(&sensor);
        assert_eq!(of(&cache, now), Heat::Lost);
        cache.remove(other);
        assert_eq!(of(&cache, now), hottest(true));
    }
}
