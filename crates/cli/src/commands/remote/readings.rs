//! A chassis's readings, from `EnvironmentMetrics` and `Sensors`, or from the older `Thermal` and `Power`.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::tree::{self, Tree};
use super::{list, number, text};

/// Of a chassis. What the BMC does not know is `None`.
#[derive(Default, Serialize)]
pub(super) struct Vitals {
    pub(super) temperature_celsius: Option<f64>,
    pub(super) power_watts: Option<f64>,
    pub(super) power_cap_watts: Option<f64>,
}

#[derive(Serialize)]
pub(super) struct Sensor {
    pub(super) name: String,
    pub(super) reading: Option<f64>,
    pub(super) units: String,
    pub(super) health: Option<String>,
}

/// The worst that a resource says of itself and its parts.
pub(super) fn health(resource: &Value) -> Option<&str> {
    let said = ["Status/Health", "Status/HealthRollup"].into_iter().filter_map(|path| text(resource, path));
    said.max_by_key(|health| rank(health))
}

pub(super) fn rank(health: &str) -> u8 {
    match health {
        "Critical" => 2,
        "Warning" => 1,
        _ => 0,
    }
}

/// For a table's cell.
pub(super) fn quantity(value: Option<f64>, units: &str) -> String {
    let Some(value) = value else { return "-".into() };
    let digits = match units {
        "W" if value.abs() >= 10.0 => 0,
        "Cel" | "W" | "%" => 1,
        _ if value.abs() >= 100.0 => 0,
        _ => 2,
    };
    let units = match units {
        "Cel" => "°C",
        "{rev}/min" => "RPM",
        other => other,
    };
    format!("{value:.digits$} {units}").trim_end().into()
}

/// The one processor that a chassis holds, as an accelerator's does. Null for any other.
pub(super) async fn processor(tree: Tree<'_>, chassis: &Value) -> Result<Value> {
    match list(chassis, "Links/Processors") {
        [only] => tree.follow(Some(only)).await,
        _ => Ok(Value::Null),
    }
}

/// The temperature is the processor's, if it has one.
pub(super) async fn vitals(tree: Tree<'_>, chassis: &Value, processor: &Value) -> Result<Vitals> {
    let own = tree.follow(chassis.get("EnvironmentMetrics")).await?;
    let core = tree.follow(processor.get("EnvironmentMetrics")).await?;
    let mut vitals = Vitals {
        temperature_celsius: number(&own, "TemperatureCelsius/Reading"),
        power_watts: number(&own, "PowerWatts/Reading"),
        power_cap_watts: number(&own, "PowerLimitWatts/SetPoint"),
    };
    if core.get("TemperatureCelsius").is_some() {
        vitals.temperature_celsius = number(&core, "TemperatureCelsius/Reading");
    } else if own.get("TemperatureCelsius").is_none() {
        let thermal = tree.follow(chassis.get("Thermal")).await?;
        let readings = list(&thermal, "Temperatures").iter().filter_map(|it| number(it, "ReadingCelsius"));
        vitals.temperature_celsius = readings.reduce(f64::max);
    }
    if own.get("PowerWatts").is_none() {
        let power = tree.follow(chassis.get("Power")).await?;
        vitals.power_watts = number(&power, "PowerControl/0/PowerConsumedWatts");
        vitals.power_cap_watts =
            vitals.power_cap_watts.or(number(&power, "PowerControl/0/PowerLimit/LimitInWatts"));
    }
    Ok(vitals)
}

pub(super) async fn sensors(tree: Tree<'_>, chassis: &Value) -> Result<Vec<Sensor>> {
    let sensor = |resource: &Value, reading: &str, units: &str| Sensor {
        name: text(resource, "Name").unwrap_or(tree::id(resource)).into(),
        reading: number(resource, reading),
        units: text(resource, "ReadingUnits").unwrap_or(units).into(),
        health: health(resource).map(Into::into),
    };
    let mut found: Vec<_> =
        tree.members(chassis.get("Sensors")).await?.iter().map(|it| sensor(it, "Reading", "")).collect();
    // A BMC that has both may list in `Sensors` only what the older two cannot hold.
    if !found.iter().any(|sensor| sensor.units == "Cel") {
        let (thermal, power) =
            (tree.follow(chassis.get("Thermal")).await?, tree.follow(chassis.get("Power")).await?);
        for (resource, array, reading, units) in [
            (&thermal, "Temperatures", "ReadingCelsius", "Cel"),
            (&thermal, "Fans", "Reading", ""),
            (&power, "PowerControl", "PowerConsumedWatts", "W"),
            (&power, "Voltages", "ReadingVolts", "V"),
        ] {
            found.extend(list(resource, array).iter().map(|it| sensor(it, reading, units)));
        }
    }
    Ok(found)
}
