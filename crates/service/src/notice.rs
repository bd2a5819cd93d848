//! A message from a registry, with its arguments filled in.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Notice {
    /// Such as `Base.1.22.Success`.
    pub id: String,
    /// `OK`, `Warning` or `Critical`.
    pub severity: String,
    pub text: String,
    pub arguments: Vec<String>,
    /// What to do about it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolution: Option<String>,
}

impl Notice {
    /// No less than it takes in a stored document.
    pub(crate) fn stored_size(&self) -> usize {
        /// For a text's key, quotes and indentation, and its share of the brackets.
        const AROUND: usize = 48;
        let escaped = |byte| match byte {
            ..b' ' => 6,
            b'"' | b'\\' => 2,
            _ => 1,
        };
        let texts = [&self.id, &self.severity, &self.text].into_iter().chain(&self.arguments);
        texts.chain(&self.resolution).map(|text| AROUND + text.bytes().map(escaped).sum::<usize>()).sum()
    }
}
