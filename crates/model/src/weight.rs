//! The size of JSON, for a limit. Parsed, `[0,0,0]` takes 36 times its length, so length alone bounds no memory.

use serde_json::Value;

/// What a value counts as, at least. Real resources have about twice as many bytes for each.
const LEAST_BYTES: usize = 16;

/// Of JSON that is yet to be parsed. A mark inside a string counts too.
pub fn weight(json: &[u8]) -> usize {
    let text = String::from_utf8_lossy(json);
    let values: usize = [',', '[', '{'].into_iter().map(|mark| text.matches(mark).count()).sum();
    json.len().max(values.saturating_mul(LEAST_BYTES))
}

/// `name` is that of the property, if it is one.
pub fn weight_of_tree(name: &str, tree: &Value) -> usize {
    let own = LEAST_BYTES.max(name.len() + tree.as_str().map_or(0, str::len));
    own + match tree {
        Value::Array(items) => items.iter().map(|item| weight_of_tree("", item)).sum(),
        Value::Object(fields) => fields.iter().map(|(name, field)| weight_of_tree(name, field)).sum(),
        _ => 0,
    }
}
