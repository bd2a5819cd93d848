//! Known-good measurements, by model and firmware version.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use sideband_model::inventory::{Check, Measurement};
use sideband_wire::spdm::Block;

use crate::crypto::Hash;
use crate::evidence::Hex;
use crate::policy::{check_version, without_bom};
use crate::{FormatError, Subject};

const FORMAT_VERSION: u64 = 1;

/// One file of reference values. An index that it leaves out is not judged.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reference {
    version: u64,
    model: String,
    firmware_version: String,
    measurements: Vec<Expected>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    index: u8,
    /// For people.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// Any one of these is good.
    values: Vec<Hex>,
}

/// The signed blocks of a device, by index.
pub(crate) struct Observed {
    pub(crate) blocks: BTreeMap<u8, Block>,
    /// What the device makes its digests with.
    pub(crate) hash: Option<Hash>,
}

/// Measurements with their verdicts.
pub(crate) struct Appraisal {
    pub(crate) measurements: Vec<Measurement>,
    /// Why reference values that may be meant for this device could not be applied.
    pub(crate) doubt: Option<String>,
}

impl Reference {
    /// Takes the measurements of a known-good device as the reference.
    pub fn record<'a>(
        model: &str,
        firmware_version: &str,
        measurements: impl IntoIterator<Item = &'a Measurement>,
    ) -> Result<Self, FormatError> {
        let expected = |measurement: &Measurement| Expected {
            index: measurement.index,
            description: sideband_wire::spdm::MeasurementKind(measurement.kind).name().map(str::to_owned),
            values: vec![Hex(measurement.value.clone())],
        };
        let measurements = measurements.into_iter().map(expected).collect();
        Self {
            version: FORMAT_VERSION,
            model: model.into(),
            firmware_version: firmware_version.into(),
            measurements,
        }
        .checked()
    }

    pub fn from_json(text: &str) -> Result<Self, FormatError> {
        serde_json::from_str::<Self>(without_bom(text))?.checked()
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", serde_json::json!(self))
    }

    pub fn subject(&self) -> Subject {
        Subject { model: Some(self.model.clone()), firmware_version: Some(self.firmware_version.clone()) }
    }

    pub(crate) fn checked(self) -> Result<Self, FormatError> {
        check_version(self.version, FORMAT_VERSION)?;
        let mut seen = BTreeSet::new();
        for Expected { index, values, .. } in &self.measurements {
            let problem = match index {
                0 | 255 => "is not from 1 to 254",
                _ if !seen.insert(index) => "is listed twice: put alternatives under one \"values\"",
                _ if values.is_empty() => "has no values: leave it out if it is not to be judged",
                _ => continue,
            };
            return Err(FormatError::new(format!("index {index} {problem}")));
        }
        if seen.is_empty() {
            return Err(FormatError::new("it lists no measurements, so every device would match it"));
        }
        Ok(self)
    }

    /// A subject of unknown firmware version may be any version of its model.
    pub fn describes(&self, subject: &Subject) -> bool {
        self.is_for_model(subject)
            && subject.firmware_version.as_ref().is_none_or(|version| same(version, &self.firmware_version))
    }

    fn is_for_model(&self, subject: &Subject) -> bool {
        subject.model.as_ref().is_some_and(|model| same(model, &self.model))
    }

    fn compare(&self, observed: &Observed) -> Vec<Measurement> {
        let mut measurements = observed.unjudged("no reference value");
        for Expected { index, values, .. } in &self.measurements {
            let verdict = match observed.blocks.get(index) {
                Some(block) if values.iter().any(|Hex(value)| observed.matches(block, value)) => {
                    Check::Passed
                }
                Some(_) => Check::Failed(format!("differs from the reference for {self}")),
                None => {
                    Check::Failed(format!("is in the reference for {self}, but the device did not sign it"))
                }
            };
            match measurements.iter_mut().find(|measurement| measurement.index == *index) {
                Some(measurement) => measurement.verdict = verdict,
                None => measurements.push(Measurement {
                    index: *index,
                    kind: 0,
                    raw: false,
                    value: Vec::new(),
                    verdict,
                }),
            }
        }
        measurements.sort_by_key(|measurement| measurement.index);
        measurements
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.model, self.firmware_version)
    }
}

/// FRU text is often padded, and people type it in another case.
fn same(left: &str, right: &str) -> bool {
    left.trim().eq_ignore_ascii_case(right.trim())
}

impl Observed {
    pub(crate) fn appraise(&self, references: &[Reference], subject: &Subject) -> Appraisal {
        let failures = |measurements: &Vec<Measurement>| {
            measurements.iter().filter(|measurement| matches!(measurement.verdict, Check::Failed(_))).count()
        };
        let candidates = references.iter().filter(|reference| reference.describes(subject));
        if let Some(measurements) = candidates.map(|reference| reference.compare(self)).min_by_key(failures) {
            return Appraisal { measurements, doubt: None };
        }
        // Nothing signs the version that a device reports, so a new one must not get around the references.
        let doubt = match (&subject.model, &subject.firmware_version) {
            (None, _) if !references.is_empty() => {
                Some("its model is not known, so no reference values apply".to_owned())
            }
            (Some(model), Some(version))
                if references.iter().any(|reference| reference.is_for_model(subject)) =>
            {
                Some(format!("there are reference values for {model}, but none for its firmware {version}"))
            }
            _ => None,
        };
        Appraisal { measurements: self.unjudged("no reference value"), doubt }
    }

    pub(crate) fn unjudged(&self, why: &str) -> Vec<Measurement> {
        let measurement = |block: &Block| Measurement {
            index: block.index,
            kind: block.kind.0,
            raw: block.raw,
            value: block.value.clone(),
            verdict: Check::Unverified(why.to_owned()),
        };
        self.blocks.values().map(measurement).collect()
    }

    /// A bit stream also matches its own digest, so one reference serves both forms.
    fn matches(&self, block: &Block, value: &[u8]) -> bool {
        block.value == value || block.raw && self.hash.is_some_and(|hash| hash.digest(&block.value) == value)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use sideband_wire::spdm::MeasurementKind;

    use super::*;

    fn parse(version: &str, measurements: serde_json::Value) -> Result<Reference, FormatError> {
        Reference::from_json(
            &json!({"version": 1, "model": "X1", "firmware_version": version, "measurements": measurements})
                .to_string(),
        )
    }

    /// Each verdict's first letter, for a device whose indices 1 and 2 are the bit streams `01` and `02`.
    fn appraise(references: &[Reference], model: Option<&str>, version: Option<&str>) -> (String, bool) {
        let block =
            |index| (index, Block { index, kind: MeasurementKind::FIRMWARE, raw: true, value: vec![index] });
        let observed = Observed { blocks: [block(1), block(2)].into(), hash: Some(Hash::Sha256) };
        let subject = Subject { model: model.map(Into::into), firmware_version: version.map(Into::into) };
        let Appraisal { measurements, doubt } = observed.appraise(references, &subject);
        (
            measurements.iter().filter_map(|m| format!("{:?}", m.verdict).chars().next()).collect(),
            doubt.is_some(),
        )
    }

    #[test]
    fn references_are_chosen_by_model_and_version() {
        let references = [
            parse("1", json!([{"index": 1, "values": ["ff"]}, {"index": 3, "values": ["03"]}])).unwrap(),
            parse("2", json!([{"index": 1, "values": ["ff", "01"]}])).unwrap(),
        ];
        assert_eq!(appraise(&references, Some("x1 "), Some("1")), ("FUF".into(), false));
        assert_eq!(appraise(&references, Some("X1"), Some("2")), ("PU".into(), false));
        assert_eq!(appraise(&references, Some("X1"), None), ("PU".into(), false));
        assert_eq!(appraise(&references, Some("X1"), Some("3")), ("UU".into(), true));
        assert_eq!(appraise(&references, None, None), ("UU".into(), true));
        assert_eq!(appraise(&references, Some("Y2"), Some("1")), ("UU".into(), false));
    }

    #[test]
    fn a_bit_stream_matches_its_digest() {
        let digest = "dbc1b4c900ffe48d575b5da5c638040125f65db0fe3e24494b76ea986457d986";
        let reference = parse("1", json!([{"index": 2, "values": [digest]}])).unwrap();
        assert_eq!(appraise(&[reference], Some("X1"), Some("1")).0, "UP");
    }

    #[test]
    fn a_file_that_would_judge_less_than_it_seems_to_is_refused() {
        for (measurements, cause) in [
            (json!([]), "no measurements"),
            (json!([{"index": 1, "values": []}]), "index 1 has no values"),
            (json!([{"index": 1, "value": "00"}]), "unknown field `value`"),
            (json!([{"index": 1, "values": ["00"]}, {"index": 1, "values": ["01"]}]), "listed twice"),
        ] {
            let error = parse("1", measurements).unwrap_err().to_string();
            assert!(error.contains(cause), "{error}");
        }
    }
}
