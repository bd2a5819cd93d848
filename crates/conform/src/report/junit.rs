//! JUnit XML: a suite for each subject, and a case for each rule. A warning passes, and is in the case's output.

use super::{
    TOOL, by_subject, check_lines, escaped, left_out, measurement_text, other_verdict, timestamp, unmet,
};
use crate::{Profile, Report, RuleResult, Verdict};

pub fn junit(report: &Report) -> String {
    let all = Vec::from_iter(&report.results);
    let mut xml = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"{TOOL}\" {}>\n",
        totals(&all)
    );
    // The format's time has no fraction and no zone.
    let started: String = timestamp(report.started).chars().take("2026-01-01T00:00:00".len()).collect();
    for (subject, results) in by_subject(report) {
        xml += &format!(
            "  <testsuite name=\"{}\" timestamp=\"{started}\" {}>\n",
            escaped(subject),
            totals(&results)
        );
        xml += &format!(
            "    <properties><property name=\"target\" value=\"{}\"/><property name=\"profile\" value=\"{}\"/></properties>\n",
            escaped(&report.target),
            report.profile
        );
        xml.extend(results.iter().map(|result| case(result, report.profile)));
        xml += "  </testsuite>\n";
    }
    xml + "</testsuites>\n"
}

fn totals(results: &[&RuleResult]) -> String {
    let count = |verdict| results.iter().filter(|result| result.verdict == verdict).count();
    format!(
        "tests=\"{}\" failures=\"{}\" errors=\"0\" skipped=\"{}\" time=\"{:.3}\"",
        results.len(),
        count(Verdict::Fail),
        count(Verdict::Skipped) + count(Verdict::NotApplicable),
        results.iter().map(|result| result.took.as_secs_f64()).sum::<f64>()
    )
}

fn case(result: &RuleResult, profile: Profile) -> String {
    let reason = escaped(result.reason.as_deref().unwrap_or_default());
    let details = Vec::from_iter(unmet(result, profile).flat_map(|check| check_lines(check, profile)));
    let mut output = Vec::from_iter(other_verdict(result, profile));
    output.extend(left_out(result, profile));
    output.extend(result.measurements.iter().map(measurement_text));
    let mut body = match result.verdict {
        Verdict::Fail => format!(
            "<failure type=\"{}\" message=\"{reason}\">{}</failure>",
            result.rule.id,
            escaped(&details.join("\n"))
        ),
        Verdict::Skipped | Verdict::NotApplicable => {
            format!("<skipped message=\"{}: {reason}\"/>", result.verdict)
        }
        Verdict::Pass | Verdict::Warn => {
            output.extend(details);
            String::new()
        }
    };
    if !output.is_empty() {
        body += &format!("<system-out>{}</system-out>", escaped(&output.join("\n")));
    }
    format!(
        "    <testcase classname=\"{}\" name=\"{} {}\" time=\"{:.3}\">{body}</testcase>\n",
        escaped(&result.subject),
        result.rule.id,
        escaped(result.rule.title),
        result.took.as_secs_f64()
    )
}
