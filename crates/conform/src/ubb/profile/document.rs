//! A Redfish interoperability profile (DSP0272), as far as reading a service can judge it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct InteropProfile {
    pub(super) profile_name: String,
    #[serde(default)]
    pub(super) profile_version: String,
    #[serde(default)]
    pub(super) required_profiles: BTreeMap<String, Value>,
    #[serde(default)]
    pub(super) protocol: Versioned,
    #[serde(default)]
    pub(super) registries: BTreeMap<String, Versioned>,
    pub(super) resources: BTreeMap<String, Requirement>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Versioned {
    pub(super) min_version: Option<String>,
    pub(super) read_requirement: Option<Need>,
}

/// Of a resource, use case, property, condition, action or parameter: DSP0272 gives them one vocabulary.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub(super) struct Requirement {
    pub(super) read_requirement: Option<Need>,
    pub(super) write_requirement: Option<Need>,
    pub(super) min_version: Option<String>,
    #[serde(rename = "URIs")]
    pub(super) uris: Vec<String>,
    pub(super) property_requirements: BTreeMap<String, Requirement>,
    pub(super) action_requirements: BTreeMap<String, Requirement>,
    pub(super) conditional_requirements: Vec<Requirement>,
    pub(super) min_count: Option<usize>,
    pub(super) comparison: Option<Comparison>,
    pub(super) values: Vec<Value>,
    pub(super) replaced_by_property: Option<String>,
    pub(super) replaces_property: Option<String>,
    pub(super) min_support_values: Vec<Value>,
    pub(super) create_resource: bool,
    pub(super) update_resource: bool,
    pub(super) delete_resource: bool,

    pub(super) subordinate_to_resource: Vec<String>,
    pub(super) compare_property: Option<String>,
    pub(super) compare_type: Option<Comparison>,
    pub(super) compare_values: Vec<Value>,

    pub(super) use_cases: Vec<Requirement>,
    pub(super) use_case_title: Option<String>,
    pub(super) use_case_type: Option<String>,
    pub(super) use_case_key_property: Option<String>,
    pub(super) use_case_comparison: Option<Comparison>,
    pub(super) use_case_key_values: Vec<Value>,

    pub(super) parameters: BTreeMap<String, Requirement>,
    pub(super) parameter_values: Vec<String>,
}

/// Weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(super) enum Need {
    None,
    Conditional,
    /// OCP's published UBB profiles misspell it.
    #[serde(alias = "IfImplement")]
    IfImplemented,
    Recommended,
    /// On at least one instance.
    Supported,
    IfPopulated,
    Mandatory,
    Excluded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum Comparison {
    Absent,
    Present,
    AnyOf,
    AllOf,
    Equal,
    NotEqual,
    GreaterThan,
    GreaterThanOrEqual,
    LessThan,
    LessThanOrEqual,
    LinkToResource,
}

impl InteropProfile {
    /// The error names the line.
    pub fn parse(text: &str) -> Result<Self, String> {
        serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|why| why.to_string())
    }
}

impl Requirement {
    pub(super) fn need(&self) -> Need {
        self.read_requirement.unwrap_or(Need::Mandatory)
    }
}
