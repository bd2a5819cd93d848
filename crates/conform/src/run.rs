//! A run of rules, and its report.

use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::{Check, Findings, Measurement, Profile, Rule, Verdict};

/// One rule's verdict on one subject.
#[derive(Debug, Clone, PartialEq)]
pub struct RuleResult {
    pub rule: Rule,
    /// What was judged: an endpoint, a file or a service. A link can have several.
    pub subject: String,
    /// Under the report's profile.
    pub verdict: Verdict,
    /// One line, for every verdict but a pass.
    pub reason: Option<String>,
    /// The verdict under the other profile, if it differs.
    pub under_other_profile: Option<Verdict>,
    pub checks: Vec<Check>,
    pub measurements: Vec<Measurement>,
    pub took: Duration,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    /// The link, URL or file, as the user gave it.
    pub target: String,
    pub profile: Profile,
    pub started: SystemTime,
    pub took: Duration,
    pub results: Vec<RuleResult>,
}

impl Report {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.results.iter().filter(|result| result.verdict == verdict).count()
    }

    pub fn failed(&self) -> bool {
        self.count(Verdict::Fail) > 0
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    /// This many more rules will run.
    Planned(usize),
    Started {
        rule: &'a Rule,
        subject: &'a str,
    },
    Finished(&'a RuleResult),
}

/// Collects results, and tells of each as it comes.
pub struct Run<'a> {
    report: Report,
    began: Instant,
    rule_began: Instant,
    progress: Box<dyn FnMut(Progress<'_>) + 'a>,
}

impl<'a> Run<'a> {
    pub fn new(target: impl Into<String>, profile: Profile, progress: impl FnMut(Progress<'_>) + 'a) -> Self {
        let (target, started, now) = (target.into(), SystemTime::now(), Instant::now());
        let report = Report { target, profile, started, took: Duration::ZERO, results: Vec::new() };
        Self { report, began: now, rule_began: now, progress: Box::new(progress) }
    }

    pub fn plan(&mut self, rules: usize) {
        (self.progress)(Progress::Planned(rules));
    }

    pub fn start(&mut self, rule: &Rule, subject: &str) {
        self.rule_began = Instant::now();
        (self.progress)(Progress::Started { rule, subject });
    }

    /// Ends the rule last started.
    pub fn record(&mut self, rule: &Rule, subject: &str, findings: Findings) {
        let (verdict, reason) = findings.verdict(self.report.profile);
        let (other, _) = findings.verdict(self.report.profile.other());
        let result = RuleResult {
            rule: *rule,
            subject: subject.to_owned(),
            verdict,
            reason,
            under_other_profile: (other != verdict).then_some(other),
            checks: findings.checks,
            measurements: findings.measurements,
            took: self.rule_began.elapsed(),
        };
        (self.progress)(Progress::Finished(&result));
        self.report.results.push(result);
    }

    pub fn finish(self) -> Report {
        Report { took: self.began.elapsed(), ..self.report }
    }
}
