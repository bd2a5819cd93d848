//! Entity tags, which are hashes of what is served.
//!
//! A resource that takes PATCH has a tag of two halves: one of what it says apart from its readings, and one of all
//! of it. `If-Match` looks at the first alone, or a power cap could never be set while the power moves.

use std::hash::{DefaultHasher, Hash, Hasher};

use hyper::header::{HeaderMap, HeaderName};
use serde_json::Value;

const PROPERTY: &str = "@odata.etag";
const LIVE: [&str; 7] =
    ["BootProgress", "PowerState", "Reading", "ReadingTime", "SpeedRPM", "DateTime", "Status"];

/// A tag that the resource has already is hashed in, so that it can stand for what is not shown.
pub(crate) fn stamp(resource: &mut Value) {
    let mut settled = DefaultHasher::new();
    hash_settled(resource, &mut settled);
    let tag = format!("\"{:016x}-{:016x}\"", settled.finish(), hash(&*resource));
    resource.as_object_mut().map(|fields| fields.insert(PROPERTY.into(), tag.into()));
}

pub(crate) fn stamped(resource: &Value) -> Option<String> {
    resource.get(PROPERTY)?.as_str().map(String::from)
}

pub(crate) fn of_bytes(body: &[u8]) -> String {
    format!("\"{:016x}\"", hash(body))
}

pub(crate) fn is_cached(headers: &HeaderMap, tag: &str) -> bool {
    listed(headers, hyper::header::IF_NONE_MATCH).any(|theirs| theirs == "*" || theirs == tag)
}

pub(crate) fn is_unchanged(headers: &HeaderMap, tag: &str) -> bool {
    let same = |theirs: &str| theirs.len() == tag.len() && theirs.split('-').next() == tag.split('-').next();
    listed(headers, hyper::header::IF_MATCH).any(|theirs| theirs == "*" || same(theirs))
}

/// Redfish compares weakly, and a proxy that compresses makes a tag weak.
fn listed(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &str> {
    let lines = headers.get_all(name).into_iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(|line| line.split(',')).map(|tag| tag.trim().trim_start_matches("W/"))
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn hash_settled(value: &Value, hasher: &mut DefaultHasher) {
    match value {
        Value::Object(fields) => {
            for (key, field) in fields.iter().filter(|(key, _)| !LIVE.contains(&key.as_str())) {
                key.hash(hasher);
                hash_settled(field, hasher);
            }
        }
        Value::Array(items) => items.iter().for_each(|item| hash_settled(item, hasher)),
        _ => value.hash(hasher),
    }
}

#[cfg(test)]
mod tests {
    use hyper::header::{IF_MATCH, IF_NONE_MATCH};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_new_reading_spoils_a_cached_copy_and_not_a_conditional_write() {
        let tag = |set_point: u32, reading: u32| {
            let mut control = json!({"SetPoint": set_point, "Sensor": {"Reading": reading}});
            stamp(&mut control);
            stamped(&control).unwrap()
        };
        let headers = HeaderMap::from_iter(
            [IF_MATCH, IF_NONE_MATCH]
                .map(|name| (name, format!("\"x\", W/{}", tag(700, 1)).parse().unwrap())),
        );
        assert!(is_cached(&headers, &tag(700, 1)) && !is_cached(&headers, &tag(700, 2)));
        assert!(is_unchanged(&headers, &tag(700, 2)) && !is_unchanged(&headers, &tag(600, 1)));
    }
}
