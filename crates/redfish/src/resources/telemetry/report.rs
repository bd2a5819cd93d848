//! Making a report, from the same resources that a GET would give.

use serde_json::Value;
use sideband_service::{Caller, Role};

use super::definition::Definition;
use super::{definition_uri, report_uri};
use crate::body::shortened;
use crate::failure::Failure;
use crate::messages;
use crate::render::tree_of;
use crate::resources::wildcards::Expansion;
use crate::resources::{Site, View, is_hardware};
use crate::schema::{self, link, merge, without_nulls};

/// Of one report of a client's. Each value, and each collection that a wildcard looks into, is one.
const MAX_LOOKUPS: usize = 2048;

/// As text, which is a fraction of a tree's size.
pub(crate) struct Report {
    pub(crate) id: String,
    json: Box<str>,
}

impl Report {
    pub(super) fn new(id: &str, tree: &Value) -> Self {
        Self { id: id.into(), json: tree.to_string().into() }
    }

    pub(crate) fn tree(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

/// Anyone may read a report, so it holds only what anyone may read.
fn anyone() -> Caller {
    Caller::new("", Role::ReadOnly)
}

/// A property that is not there is left out, and one whose value is unknown is null.
pub(super) fn collect(site: &Site, id: &str, definition: &Definition) -> Value {
    let reader = anyone();
    let view = site.view(Some(&reader));
    let steps_left = if Definition::built_in(id).is_some() { usize::MAX } else { MAX_LOOKUPS };
    let mut expansion = Expansion { view: &view, values: &definition.wildcards, steps_left };
    let mut values = Vec::new();
    for (metric, pattern) in definition.patterns().filter(|_| definition.enabled) {
        let found = expansion.expand(pattern).into_iter().filter_map(|property| value_of(&view, &property));
        values.extend(found.map(|value| merge(value, without_nulls(json!({"MetricId": metric})))));
    }
    let properties =
        json!({"MetricReportDefinition": link(definition_uri(id)), "Timestamp": view.time_of(view.now)});
    let mut report =
        schema::REPORT.resource(&report_uri(id), definition.name.as_deref().unwrap_or(id), properties);
    report.as_object_mut().map(|fields| fields.insert("MetricValues".into(), values.into()));
    report
}

/// A pattern that names nothing now is far more often a slip than a device that is yet to come.
pub(super) fn check(site: &Site, definition: &Definition) -> Result<(), Failure> {
    let reader = anyone();
    let view = site.view(Some(&reader));
    // The spare step tells a definition that needs them all from one that needs more.
    let mut expansion = Expansion { view: &view, values: &definition.wildcards, steps_left: MAX_LOOKUPS + 1 };
    for (_, pattern) in definition.patterns() {
        let properties = if is_hardware(pattern) { expansion.expand(pattern) } else { Vec::new() };
        let detail = if expansion.steps_left == 0 {
            format!("A report takes up to {MAX_LOOKUPS} look-ups.")
        } else if !properties.iter().any(|property| value_of(&view, property).is_some()) {
            format!(
                "'{}' names no value of the hardware. Give a URI, #, and a path such as /Reading.",
                shortened(pattern)
            )
        } else {
            continue;
        };
        return Err(
            Failure::bad_request(&messages::PROPERTY_VALUE_ERROR, &["MetricProperties"]).with_detail(detail)
        );
    }
    Ok(())
}

fn value_of(view: &View, property: &str) -> Option<Value> {
    // OpenBMC's clients name a sensor for its reading.
    let (uri, pointer) = property.split_once('#').unwrap_or((property, "/Reading"));
    let content = is_hardware(uri).then(|| view.read(uri))??;
    let resource = tree_of(view, &content);
    let value = match resource.pointer(pointer)? {
        Value::Object(_) | Value::Array(_) => return None,
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    };
    let taken = resource.get("ReadingTime").filter(|_| pointer == "/Reading").cloned();
    Some(
        json!({"MetricProperty": property, "MetricValue": value, "Timestamp": taken.unwrap_or_else(|| json!(view.time_of(view.now)))}),
    )
}
