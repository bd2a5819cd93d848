//! What a rule saw, before a profile is chosen.

use std::time::Duration;

use crate::{Profile, Verdict};

/// The bytes behind a check.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Exchange {
    /// A command's name, a method and URI, or a place in an EEPROM.
    pub what: String,
    /// An MCTP message from its type byte on, or an HTTP body. Empty if nothing was sent.
    pub sent: Vec<u8>,
    /// `None` if nothing came.
    pub received: Option<Vec<u8>>,
    pub took: Option<Duration>,
}

/// One expectation of a rule.
#[derive(Debug, Clone, PartialEq)]
pub struct Check {
    /// What was tried: `Get Endpoint ID`.
    pub name: String,
    pub expected: String,
    /// What came; for a check that did not run, why not.
    pub got: String,
    pub bytes: Vec<Exchange>,
    reviewed: Verdict,
    draft: Verdict,
}

impl Check {
    /// Passes if `met`, and otherwise fails under both profiles.
    pub fn new(
        name: impl Into<String>,
        met: bool,
        expected: impl Into<String>,
        got: impl Into<String>,
    ) -> Self {
        let verdict = if met { Verdict::Pass } else { Verdict::Fail };
        let (name, expected, got) = (name.into(), expected.into(), got.into());
        Self { name, expected, got, bytes: Vec::new(), reviewed: verdict, draft: verdict }
    }

    /// A further check that did not run. It is listed, and the rule is judged on its other checks: where the
    /// rule cannot be judged without it, use [`Findings::skip`].
    pub fn skipped(name: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::new(name, false, "", reason).unmet_is(Verdict::Skipped, Verdict::Skipped)
    }

    /// If not met, this is only a warning.
    pub fn advisory(self) -> Self {
        self.unmet_is(Verdict::Warn, Verdict::Warn)
    }

    /// If not met, this has these verdicts in place of `fail`.
    pub fn unmet_is(self, reviewed: Verdict, draft: Verdict) -> Self {
        if self.reviewed == Verdict::Fail { Self { reviewed, draft, ..self } } else { self }
    }

    /// With another verdict under one profile.
    pub fn under(self, profile: Profile, verdict: Verdict) -> Self {
        match profile {
            Profile::Reviewed => Self { reviewed: verdict, ..self },
            Profile::Draft => Self { draft: verdict, ..self },
        }
    }

    pub fn is_met(&self) -> bool {
        (self.reviewed, self.draft) == (Verdict::Pass, Verdict::Pass)
    }

    pub fn with(mut self, bytes: impl IntoIterator<Item = Exchange>) -> Self {
        self.bytes.extend(bytes);
        self
    }

    pub fn verdict(&self, profile: Profile) -> Verdict {
        match profile {
            Profile::Reviewed => self.reviewed,
            Profile::Draft => self.draft,
        }
    }
}

/// A figure that a rule measured, such as the slowest answer.
#[derive(Debug, Clone, PartialEq)]
pub struct Measurement {
    pub name: String,
    pub value: f64,
    pub unit: &'static str,
    /// The most that the specification allows.
    pub limit: Option<f64>,
}

/// All that one rule saw.
#[derive(Debug, Clone, PartialEq, Default)]
pub struct Findings {
    pub checks: Vec<Check>,
    pub measurements: Vec<Measurement>,
    /// Why the rule as a whole was not judged, under the profiles named.
    unjudged: Vec<(Profile, Verdict, String)>,
}

impl Findings {
    pub fn add(&mut self, check: Check) {
        self.checks.push(check);
    }

    pub fn measure(&mut self, name: impl Into<String>, value: f64, unit: &'static str, limit: Option<f64>) {
        self.measurements.push(Measurement { name: name.into(), value, unit, limit });
    }

    /// The rule cannot pass, whatever its checks say. It can still warn or fail.
    pub fn skip(&mut self, reason: impl Into<String>) {
        self.leave_unjudged(Verdict::Skipped, &reason.into());
    }

    pub fn not_applicable(&mut self, reason: impl Into<String>) {
        self.leave_unjudged(Verdict::NotApplicable, &reason.into());
    }

    /// As [`Self::skip`] or [`Self::not_applicable`], under one profile. The first reason given stands.
    pub fn unjudged_under(&mut self, profile: Profile, verdict: Verdict, reason: impl Into<String>) {
        self.unjudged.push((profile, verdict, reason.into()));
    }

    fn leave_unjudged(&mut self, verdict: Verdict, reason: &str) {
        self.unjudged_under(Profile::Reviewed, verdict, reason);
        self.unjudged_under(Profile::Draft, verdict, reason);
    }

    /// The verdict and, unless it is a pass, one line that says why.
    pub fn verdict(&self, profile: Profile) -> (Verdict, Option<String>) {
        // The first of the worst: later failures often follow from it.
        let worst = self.checks.iter().rev().max_by_key(|check| check.verdict(profile));
        let unjudged = self.unjudged.iter().find(|(under, ..)| *under == profile);
        match (worst.map(|check| (check.verdict(profile), check)), unjudged) {
            (Some((verdict @ (Verdict::Fail | Verdict::Warn), check)), _) => {
                (verdict, Some(format!("{}: expected {}; got {}", check.name, check.expected, check.got)))
            }
            (_, Some((_, verdict, reason))) => (*verdict, Some(reason.clone())),
            (Some((Verdict::Pass, _)), None) => (Verdict::Pass, None),
            (Some((verdict, check)), None) => (verdict, Some(check.got.clone())),
            (None, None) => (Verdict::Skipped, Some("there was nothing to check".to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skip_outranks_a_pass_and_not_a_failure() {
        let mut findings = Findings::default();
        assert_eq!(findings.verdict(Profile::Draft).0, Verdict::Skipped);
        findings.add(Check::new("a", true, "x", "x"));
        assert_eq!(findings.verdict(Profile::Draft), (Verdict::Pass, None));
        findings.skip("needs a power cycle");
        assert_eq!(findings.verdict(Profile::Draft), (Verdict::Skipped, Some("needs a power cycle".into())));
        findings.add(Check::new("b", false, "x", "y").unmet_is(Verdict::Warn, Verdict::Fail));
        assert_eq!(findings.verdict(Profile::Draft), (Verdict::Fail, Some("b: expected x; got y".into())));
        assert_eq!(findings.verdict(Profile::Reviewed).0, Verdict::Warn);
    }
}
