//! Fans and their redundancy, under the chassis that they belong to.

use serde_json::Value;
use sideband_model::inventory::{FanReport, Health, ZoneReport};

use super::enclosure;
use crate::resources::{View, chassis, location, sensors, status};
use crate::router::Router;
use crate::schema::{self, link, links, merge, without_nulls};

const FANS: &str = "/redfish/v1/Chassis/{}/ThermalSubsystem/Fans";

pub(super) fn routes(router: &mut Router) {
    router.at(FANS, |view, [id]| {
        let members = Vec::from_iter(of(view, id).map(|fan| uri(view, fan)));
        (!members.is_empty()).then(|| schema::FAN.collection(&FANS.replace("{}", id), "Fans", members))
    });
    router.at(&format!("{FANS}/{{}}"), |view, [id, name]| {
        of(view, id).find(|fan| fan.name == name).map(|fan| describe(view, fan))
    });
}

/// Whether the chassis `id` has what is shared, or what is not.
fn has(view: &View, id: &str, is_shared: bool) -> bool {
    if is_shared { enclosure::is_it(view, id) } else { view.system(id).is_some() }
}

fn of<'a>(view: &'a View, id: &'a str) -> impl Iterator<Item = &'a FanReport> {
    view.board.fans.iter().filter(move |fan| has(view, id, fan.is_shared))
}

pub(super) fn subsystem_uri(view: &View, is_shared: bool) -> String {
    enclosure::uri(view).filter(|_| is_shared).unwrap_or_else(|| chassis::baseboard_uri(view))
        + "/ThermalSubsystem"
}

pub(super) fn uri(view: &View, fan: &FanReport) -> String {
    format!("{}/Fans/{}", subsystem_uri(view, fan.is_shared), fan.name)
}

pub(in crate::resources) fn health(view: &View, is_shared: bool) -> Option<Health> {
    view.board.zones.iter().filter(|zone| zone.is_shared == is_shared).map(ZoneReport::health).max()
}

pub(super) fn status(view: &View, is_shared: bool) -> Value {
    json!({"State": "Enabled", "Health": health(view, is_shared).map(status::health_name)})
}

/// For the `ThermalSubsystem` of the chassis `id`.
pub(in crate::resources) fn of_subsystem(view: &View, id: &str) -> Value {
    let group = |zone: &ZoneReport| {
        let health = match zone.failed_fans {
            0 => Health::Ok,
            failed if failed <= zone.spare_fans => Health::Warning,
            _ => Health::Critical,
        };
        let members = view.board.fans.iter().filter(|fan| zone.fans.contains(&fan.name));
        json!({
            "RedundancyType": if zone.spare_fans > 0 { "NPlusM" } else { "NotRedundant" },
            "MinNeededInGroup": zone.fans.len().saturating_sub(zone.spare_fans),
            "MaxSupportedInGroup": zone.fans.len(),
            "RedundancyGroup": links(members.map(|fan| uri(view, fan))),
            "Status": {"State": "Enabled", "Health": status::health_name(health)},
        })
    };
    let groups = view.board.zones.iter().filter(|zone| has(view, id, zone.is_shared)).map(group);
    match of(view, id).next() {
        Some(_) => json!({"Fans": link(FANS.replace("{}", id)), "FanRedundancy": Value::from_iter(groups)}),
        None => json!({}),
    }
}

/// `Reading` is the duty, since the board's files do not say what speed is 100%.
fn describe(view: &View, fan: &FanReport) -> Value {
    let speed = |id: &String| {
        let rpm = view.board.sensor(id).and_then(|sensor| sensor.reading(view.now).value.ok());
        json!({"DataSourceUri": sensors::uri(&view.site.platform.system, id), "Reading": fan.duty, "SpeedRPM": rpm})
    };
    let properties = json!({
        "Status": {"State": "Enabled", "Health": if fan.has_failed { "Critical" } else { "OK" }},
        "PhysicalContext": "Fan",
        "Location": location::of_part(view, fan.is_shared, "Bay", &fan.name),
    });
    let speeds = json!({"SpeedPercent": fan.rotors.first().map(speed), "SecondarySpeedPercent": fan.rotors.get(1).map(speed)});
    schema::FAN.resource(&uri(view, fan), &fan.name, merge(properties, without_nulls(speeds)))
}
