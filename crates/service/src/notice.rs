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
