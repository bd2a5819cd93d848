//! What a device is judged against.

use serde::Deserialize;
use sideband_model::platform::AttestationSettings;

use crate::{Reference, Roots};

#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub roots: Roots,
    pub references: Vec<Reference>,
}

/// Why a file of evidence, roots or reference values cannot be used.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct FormatError(String);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    #[error("file {number} of the trusted roots: {cause}")]
    Root { number: usize, cause: FormatError },
    #[error("file {number} of the reference values: {cause}")]
    Reference { number: usize, cause: FormatError },
    #[error("two files hold reference values for {0}: keep one, and list alternatives under \"values\"")]
    Duplicate(String),
}

impl Policy {
    /// The board's policy, which also trusts each certificate in the PEM texts `extra_roots`.
    pub fn new(settings: &AttestationSettings, extra_roots: &[String]) -> Result<Self, PolicyError> {
        let mut policy = Self::default();
        for (pem, number) in settings.trusted_roots.iter().chain(extra_roots).zip(1..) {
            policy.roots.add_pem(pem).map_err(|cause| PolicyError::Root { number, cause })?;
        }
        for (document, number) in settings.reference_values.iter().zip(1..) {
            let reference =
                Reference::deserialize(document).map_err(FormatError::from).and_then(Reference::checked);
            let reference = reference.map_err(|cause| PolicyError::Reference { number, cause })?;
            if policy.references.iter().any(|earlier| earlier.describes(&reference.subject())) {
                return Err(PolicyError::Duplicate(reference.to_string()));
            }
            policy.references.push(reference);
        }
        Ok(policy)
    }
}

impl FormatError {
    pub(crate) fn new(why: impl ToString) -> Self {
        Self(why.to_string())
    }
}

impl From<serde_json::Error> for FormatError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error)
    }
}

pub(crate) fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

pub(crate) fn check_version(found: u64, known: u64) -> Result<(), FormatError> {
    if (1..=known).contains(&found) {
        return Ok(());
    }
    Err(FormatError(format!("it has format version {found}, and this build reads version {known}")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_bad_file_is_named_by_its_place() {
        let reference = json!({"version": 1, "model": "A", "firmware_version": "1", "measurements": [{"index": 1, "values": ["00"]}]});
        let error = |trusted_roots, reference_values| {
            let settings = AttestationSettings { trusted_roots, reference_values, ..Default::default() };
            Policy::new(&settings, &[]).unwrap_err().to_string()
        };
        assert!(error(vec!["text".into()], vec![]).starts_with("file 1 of the trusted roots: it holds no"));
        assert!(
            error(vec![], vec![reference.clone(), json!({})]).starts_with("file 2 of the reference values")
        );
        assert!(error(vec![], vec![reference.clone(), reference]).starts_with("two files"));
    }
}
