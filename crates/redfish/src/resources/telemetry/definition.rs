//! What a report holds, and when it is made.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{definition_uri, report_uri};
use crate::body::{Body, shortened};
use crate::failure::Failure;
use crate::resources::wildcards::EVERY_MEMBER;
use crate::schema::{self, link, without_nulls};

pub(super) const ENABLED: &str = "MetricReportDefinitionEnabled";
const INTERVAL: &str = "Schedule/RecurrenceInterval";
const MAX_PERIOD_SECONDS: u32 = 86_400;
const MAX_NAME_BYTES: usize = 64;
const MAX_STORED_BYTES: usize = 32 * 1024;

/// Each wildcard stands for every member.
pub(super) const BUILT_IN: &[(&str, &[&str])] = &[
    ("Sensors", &["/redfish/v1/Chassis/{Chassis}/Sensors/{Sensor}#/Reading"]),
    (
        "Health",
        &[
            "/redfish/v1/Chassis/{Chassis}#/Status/State",
            "/redfish/v1/Chassis/{Chassis}#/Status/HealthRollup",
        ],
    ),
];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Definition {
    pub(super) name: Option<String>,
    pub(super) enabled: bool,
    /// `None` if it is made for each request.
    pub(super) period_seconds: Option<u32>,
    /// To subscribers.
    pub(super) is_sent: bool,
    properties: Vec<String>,
    metrics: Vec<Metric>,
    pub(super) wildcards: BTreeMap<String, Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Metric {
    metric_id: Option<String>,
    metric_properties: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase", deny_unknown_fields)]
struct Wildcard {
    name: String,
    values: Vec<String>,
}

impl Definition {
    pub(super) fn built_in(id: &str) -> Option<Self> {
        let (_, properties) = BUILT_IN.iter().find(|(name, _)| *name == id)?;
        let names = properties.iter().flat_map(|property| wildcard_names(property));
        Some(Self {
            enabled: true,
            properties: properties.iter().map(|property| (*property).into()).collect(),
            wildcards: names.map(|name| (name.into(), vec![EVERY_MEMBER.into()])).collect(),
            ..Self::default()
        })
    }

    /// Each with its `MetricId`.
    pub(super) fn patterns(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let named = self.metrics.iter().flat_map(|metric| {
            metric.metric_properties.iter().map(|it| (metric.metric_id.as_deref(), it.as_str()))
        });
        self.properties.iter().map(|property| (None, property.as_str())).chain(named)
    }

    pub(super) fn describe(&self, id: &str) -> Value {
        let actions =
            ["LogToMetricReportsCollection"].into_iter().chain(self.is_sent.then_some("RedfishEvent"));
        let properties = json!({
            "MetricReportDefinitionType": if self.period_seconds.is_some() { "Periodic" } else { "OnRequest" },
            ENABLED: self.enabled,
            "Schedule": self.period_seconds.map(|seconds| json!({"RecurrenceInterval": format!("PT{seconds}S")})),
            "ReportActions": Vec::from_iter(actions),
            "ReportUpdates": "Overwrite",
            "MetricProperties": self.properties,
            "Metrics": self.metrics,
            "Wildcards": Value::from_iter(self.wildcards.iter().map(|(name, values)| json!({"Name": name, "Values": values}))),
            "MetricReport": link(report_uri(id)),
            "Status": {"State": if self.enabled { "Enabled" } else { "Disabled" }},
        });
        schema::REPORT_DEFINITION.resource(
            &definition_uri(id),
            self.name.as_deref().unwrap_or(id),
            without_nulls(properties),
        )
    }

    /// Also gives the `Id`, if the client chose one.
    pub(super) fn read(body: &mut Body) -> Result<(Option<String>, Self), Failure> {
        let id: Option<String> = body.optional("Id")?;
        if !id.as_deref().is_none_or(is_name) {
            return Err(body
                .malformed("Id")
                .with_detail(format!("Give up to {MAX_NAME_BYTES} ASCII letters, digits, _ and -.")));
        }
        body.choice("ReportUpdates", &[("Overwrite", ())])?;
        let is_periodic =
            body.choice("MetricReportDefinitionType", &[("OnRequest", false), ("Periodic", true)])?;
        let actions = body.choices("ReportActions", &["LogToMetricReportsCollection", "RedfishEvent"])?;
        let wildcards: Vec<Wildcard> = body.optional("Wildcards")?.unwrap_or_default();
        let metrics = body.optional("Metrics").map_err(|failure| {
            failure.with_detail("Each takes MetricProperties and MetricId, and nothing else.")
        })?;
        let definition = Self {
            name: body.optional("Name")?,
            enabled: body.optional(ENABLED)?.unwrap_or(true),
            period_seconds: if is_periodic == Some(false) { None } else { read_period(body)? },
            is_sent: actions.iter().any(|action| action == "RedfishEvent"),
            properties: body.optional("MetricProperties")?.unwrap_or_default(),
            metrics: metrics.unwrap_or_default(),
            wildcards: wildcards.into_iter().map(|wildcard| (wildcard.name, wildcard.values)).collect(),
        };
        body.finish()?;
        if definition.period_seconds.is_none() && (is_periodic == Some(true) || definition.is_sent) {
            return Err(body
                .missing(INTERVAL)
                .with_detail("Only a periodic report can be sent as an event."));
        }
        definition.check(body)?;
        Ok((id, definition))
    }

    fn check(&self, body: &Body) -> Result<(), Failure> {
        let names = self.patterns().flat_map(|(_, pattern)| wildcard_names(pattern));
        let mut values = self.wildcards.values().flatten();
        if self.patterns().next().is_none() {
            Err(body.missing("MetricProperties"))
        } else if let Some(name) = names.into_iter().find(|name| !self.wildcards.contains_key(*name)) {
            Err(body.invalid("Wildcards").with_detail(format!("It does not define {{{}}}.", shortened(name))))
        } else if let Some(value) = values.find(|value| *value != EVERY_MEMBER && !is_name(value)) {
            Err(body
                .invalid("Wildcards")
                .with_detail(format!("'{}' is neither * nor an Id.", shortened(value))))
        } else if !self.patterns().filter_map(|(id, _)| id).all(|id| id.len() <= MAX_NAME_BYTES) {
            Err(body.invalid("Metrics").with_detail(format!("A MetricId has up to {MAX_NAME_BYTES} bytes.")))
        } else if serde_json::to_vec_pretty(self).map_or(true, |stored| stored.len() > MAX_STORED_BYTES) {
            Err(Failure::too_large(MAX_STORED_BYTES))
        } else {
            Ok(())
        }
    }
}

fn is_name(text: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
}

fn wildcard_names(pattern: &str) -> impl Iterator<Item = &str> {
    pattern.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

fn read_period(body: &mut Body) -> Result<Option<u32>, Failure> {
    let Some(text) = body.optional::<String>(INTERVAL)? else { return Ok(None) };
    let seconds = seconds_of(&text)
        .ok_or_else(|| body.malformed(INTERVAL).with_detail("Give a duration such as PT10S."))?;
    let is_fit = seconds.fract() == 0.0 && (1.0..=MAX_PERIOD_SECONDS.into()).contains(&seconds);
    is_fit.then_some(Some(seconds as u32)).ok_or_else(|| {
        body.out_of_range(INTERVAL).with_detail(format!("Give 1 to {MAX_PERIOD_SECONDS} whole seconds."))
    })
}

/// Redfish's durations: `P[nD][T[nH][nM][nS]]`.
fn seconds_of(duration: &str) -> Option<f64> {
    let rest = duration.strip_prefix('P')?;
    let (days, time) = rest.split_once('T').unwrap_or((rest, ""));
    let sum = |mut text: &str, units: &[(char, f64)]| {
        let mut seconds = 0.0;
        for (letter, unit) in units {
            if let Some((count, rest)) = text.split_once(*letter) {
                (seconds, text) = (seconds + count.parse::<f64>().ok()? * unit, rest);
            }
        }
        text.is_empty().then_some(seconds)
    };
    Some(sum(days, &[('D', 86_400.0)])? + sum(time, &[('H', 3600.0), ('M', 60.0), ('S', 1.0)])?)
}

#[cfg(test)]
mod tests {
    #[test]
    fn durations_are_read_in_every_unit() {
        let read = ["PT10S", "P0DT1H2M3.000S", "P1D", "10", "P1M", "PT1S1M"].map(super::seconds_of);
        assert_eq!(read, [Some(10.0), Some(3723.0), Some(86_400.0), None, None, None]);
    }
}
