//! Lines for a terminal. They hold the devices' own text, which the caller must make printable.

use super::{check_lines, counts, left_out, other_verdict, unmet};
use crate::{Profile, Report, RuleResult, Verdict};

const MAX_LINE: usize = 240;
const MAX_LINES_A_CHECK: usize = 12;
const MAX_CHECKS: usize = 5;

/// What follows the verdict, as each rule ends.
pub fn result(result: &RuleResult, profile: Profile) -> Vec<String> {
    let other = other_verdict(result, profile).map(|text| format!(" [{text}]")).unwrap_or_default();
    let mut lines = vec![format!("{:<8} {}{other}", result.rule.id, result.rule.title)];
    match result.verdict {
        Verdict::Fail => {
            let failed = Vec::from_iter(unmet(result, profile));
            let shown = failed.iter().take(MAX_CHECKS);
            lines.extend(
                shown.flat_map(|check| check_lines(check, profile).into_iter().take(MAX_LINES_A_CHECK)),
            );
            let more = failed.len().saturating_sub(MAX_CHECKS);
            lines.extend((more > 0).then(|| format!("and {more} more, which --html and --json list")));
        }
        _ => lines.extend(result.reason.iter().cloned().chain(left_out(result, profile))),
    }
    let shorten = |line: String| match line.chars().count() > MAX_LINE {
        true => line.chars().take(MAX_LINE).chain(['…']).collect(),
        false => line,
    };
    lines.into_iter().map(shorten).collect()
}

pub fn summary(report: &Report) -> Vec<String> {
    let mut failed = Vec::new();
    for result in report.results.iter().filter(|result| result.verdict == Verdict::Fail) {
        if !failed.contains(&result.rule.id) {
            failed.push(result.rule.id);
        }
    }
    let total = format!("{}; {} profile, {:.1} s", counts(report), report.profile, report.took.as_secs_f64());
    [total].into_iter().chain(report.failed().then(|| format!("Failed: {}", failed.join(", ")))).collect()
}
