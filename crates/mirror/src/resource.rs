//! One resource as it is kept, and as it is shown.

use serde_json::{Value, json};
use tokio::time::Instant;

use crate::names::ID;
use crate::text;

/// What says how the hardware is now, beside `Status`, readings and the numbers of a metrics resource.
const LIVE: [&str; 5] =
    ["CurrentSpeedGbps", "DateTime", "OperatingSpeedMHz", "PowerState", "SensingInterval"];

/// By the AMC's `Allow` header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct Writes {
    pub patch: bool,
    pub post: bool,
    pub delete: bool,
}

/// A resource as it is now.
pub struct Copy {
    pub tree: Value,
    pub writes: Writes,
    /// It is a collection that came with its members in full.
    pub is_inlined: bool,
}

pub(crate) struct Resource {
    /// As text, which is a fraction of a tree's size.
    pub(crate) json: Box<str>,
    pub(crate) writes: Writes,
    pub(crate) is_inlined: bool,
    pub(crate) asked: Instant,
    /// The last attempt to read it failed.
    pub(crate) is_old: bool,
}

impl Writes {
    pub(crate) fn of(allow: &str) -> Self {
        let has = |method| allow.split(',').any(|allowed| allowed.trim() == method);
        Self { patch: has("PATCH"), post: has("POST"), delete: has("DELETE") }
    }
}

impl Resource {
    pub(crate) fn new(tree: &Value, writes: Writes, asked: Instant) -> Self {
        Self { json: tree.to_string().into(), writes, is_inlined: false, asked, is_old: false }
    }

    pub(crate) fn tree(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }
}

impl Copy {
    /// Such as `Sensor`.
    pub fn kind(&self) -> &str {
        kind(&self.tree)
    }
}

pub(crate) fn kind(tree: &Value) -> &str {
    text(tree, "/@odata.type").and_then(|name| name.rsplit('.').next()).unwrap_or_default()
}

/// The resources that `value` leads to.
pub(crate) fn add_links(value: &Value, links: &mut Vec<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|item| add_links(item, links)),
        Value::Object(fields) => {
            for (key, field) in fields {
                match field
                    .as_str()
                    .filter(|_| [ID, "@Redfish.ActionInfo", "DataSourceUri"].contains(&&**key))
                {
                    Some(uri) => links.extend(uri.split('#').next().map(String::from)),
                    None => add_links(field, links),
                }
            }
        }
        _ => {}
    }
}

/// Leaves what the hardware is, and takes out how it was.
pub(crate) fn fade(value: &mut Value, state: &str, is_metrics: bool) {
    match value {
        Value::Number(_) if is_metrics => *value = Value::Null,
        Value::Array(items) => items.iter_mut().for_each(|item| fade(item, state, is_metrics)),
        Value::Object(fields) => {
            // Its schema allows no null.
            fields.retain(|key, _| key != "LinkStatus");
            for (key, field) in fields.iter_mut().filter(|(key, _)| !key.contains('@')) {
                match key.as_str() {
                    "Status" if field.is_object() => *field = json!({"State": state, "Health": null}),
                    key if LIVE.contains(&key) => *field = Value::Null,
                    _ => fade(field, state, is_metrics),
                }
            }
        }
        _ => {}
    }
}

/// Puts what `reading` gives for a sensor into each excerpt of it.
pub(crate) fn fill_excerpts(value: &mut Value, reading: &impl Fn(&str) -> Option<f64>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| fill_excerpts(item, reading)),
        Value::Object(fields) => {
            let source = fields.get("DataSourceUri").and_then(Value::as_str);
            let Some(now) = source.filter(|uri| uri.contains("/Sensors/")).map(reading) else {
                return fields.values_mut().for_each(|field| fill_excerpts(field, reading));
            };
            // A fan's `Reading` is a percentage, whatever its sensor counts in.
            let is_fan = fields.contains_key("SpeedRPM");
            for (key, field) in fields {
                if matches!(key.as_str(), "Reading" | "SpeedRPM") && (!is_fan || now.is_none()) {
                    *field = now.into();
                }
            }
        }
        _ => {}
    }
}
