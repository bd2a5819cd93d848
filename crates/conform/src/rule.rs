//! The vocabulary of a judgement: clauses, readings of them, and verdicts.

use std::fmt;
use std::str::FromStr;

/// One clause of the specification.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rule {
    /// Ours, and stable: `MCTP-6`.
    pub id: &'static str,
    /// The section of the specification: `3.3.3`.
    pub clause: &'static str,
    pub level: Level,
    /// The requirement, in one line.
    pub title: &'static str,
}

impl Rule {
    pub const fn new(id: &'static str, clause: &'static str, level: Level, title: &'static str) -> Self {
        Self { id, clause, level, title }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Mandatory,
    /// Mandatory for a device that has the feature.
    Conditional,
    Recommended,
    Optional,
}

impl Level {
    pub fn name(self) -> &'static str {
        match self {
            Self::Mandatory => "mandatory",
            Self::Conditional => "conditional",
            Self::Recommended => "recommended",
            Self::Optional => "optional",
        }
    }
}

/// How the disputed clauses are read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Profile {
    /// With the reviewers' objections applied.
    #[default]
    Reviewed,
    /// As written.
    Draft,
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Reviewed => "reviewed",
            Self::Draft => "draft",
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Reviewed => Self::Draft,
            Self::Draft => Self::Reviewed,
        }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Profile {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        [Self::Reviewed, Self::Draft]
            .into_iter()
            .find(|profile| profile.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| "the profiles are `reviewed` and `draft`".to_owned())
    }
}

/// Ordered so that the greatest of a rule's checks is the rule's verdict.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Verdict {
    NotApplicable,
    Skipped,
    Pass,
    Warn,
    Fail,
}

impl Verdict {
    pub const ALL: [Self; 5] = [Self::Pass, Self::Fail, Self::Warn, Self::Skipped, Self::NotApplicable];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::Warn => "warn",
            Self::Skipped => "skipped",
            Self::NotApplicable => "not-applicable",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
