//! Entity tags, which are hashes of what is served.
//!
//! A resource that takes PATCH has a tag of two halves: one of what it says apart from its readings, and one of all
//! of it. `If-Match` looks at the first alone, or a power cap could never be set while the power moves.

use std::hash::{DefaultHasher, Hash, Hasher};

use hyper::header::{HeaderMap, HeaderName};
use serde_json::Value;

/// Most resources fit, and glibc has a fast path up to this size.
const USUAL_BYTES: usize = 1024;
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

/// An answer that is being written, with what its tag will be made of.
pub(crate) struct Tagged {
    pub(crate) bytes: Vec<u8>,
    hasher: DefaultHasher,
    /// The hasher has had the bytes before this, or their summary.
    covered: usize,
}

impl Tagged {
    pub(crate) fn new() -> Self {
        Self { bytes: Vec::with_capacity(USUAL_BYTES), hasher: DefaultHasher::new(), covered: 0 }
    }

    /// Hashing a text costs more than encrypting it. So `summary` stands for what `write` appends, and must differ
    /// whenever that does.
    pub(crate) fn summarised(&mut self, summary: &[u64], write: impl FnOnce(&mut Vec<u8>)) {
        self.catch_up();
        u64::hash_slice(summary, &mut self.hasher);
        write(&mut self.bytes);
        self.covered = self.bytes.len();
    }

    pub(crate) fn tag(&mut self) -> String {
        self.catch_up();
        let mut tag = [b'"'; 18];
        // The lengths fit. `format!` would be a hundredth of a sensor's GET.
        let _ = hex::encode_to_slice(self.hasher.finish().to_be_bytes(), &mut tag[1..17]);
        str::from_utf8(&tag).unwrap_or_default().into()
    }

    fn catch_up(&mut self) {
        if let Some(rest @ [_, ..]) = self.bytes.get(self.covered..) {
            self.hasher.write(rest);
            self.covered = self.bytes.len();
        }
    }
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

pub(crate) fn hash(value: impl Hash) -> u64 {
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

    use super::*;

    #[test]
    fn a_tag_follows_each_summary_and_the_text_on_both_sides_of_it() {
        let tag = |before: &str, summary: u64, after: &str| {
            let mut answer = Tagged::new();
            answer.bytes.extend(before.as_bytes());
            answer.summarised(&[summary], |bytes| bytes.extend(summary.to_string().as_bytes()));
            answer.bytes.extend(after.as_bytes());
            assert_eq!(answer.bytes, format!("{before}{summary}{after}").as_bytes());
            answer.tag()
        };
        assert_eq!(tag("a", 1, "z"), tag("a", 1, "z"));
        assert!(![tag("b", 1, "z"), tag("a", 2, "z"), tag("a", 1, "y")].contains(&tag("a", 1, "z")));
    }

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
