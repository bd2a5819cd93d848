//! A report in each of its formats. Whatever a device or a service said stays text in all of them.

mod html;
mod json;
mod junit;
mod ocp;
pub mod terminal;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::{Check, Exchange, Measurement, Profile, Report, RuleResult, Verdict};
pub use html::html;
pub use json::json;
pub use junit::junit;
pub use ocp::ocp;

const TOOL: &str = "sideband conform";
const TOOL_VERSION: &str = env!("CARGO_PKG_VERSION");
const SPECIFICATION: &str = "OCP GPU & Accelerator Management Interfaces v1.1 (draft)";

fn timestamp(time: SystemTime) -> String {
    OffsetDateTime::from(time).format(&Rfc3339).unwrap_or_default()
}

/// For XML and HTML, in text and in attributes. XML cannot hold control characters even as references.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '&' => "&amp;".into(),
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '"' => "&quot;".into(),
        '\n' => "\n".into(),
        c if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') => c.escape_default().to_string(),
        c => c.to_string(),
    };
    text.chars().map(escape).collect()
}

fn is_http(exchange: &Exchange) -> bool {
    ["GET /", "POST /"].iter().any(|start| exchange.what.starts_with(start))
}

/// An HTTP body as text, and anything else as hex that `sideband decode` takes.
fn bytes_text(exchange: &Exchange, bytes: &[u8], between: &str) -> String {
    match is_http(exchange) {
        true => String::from_utf8_lossy(bytes).into_owned(),
        false => Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(between),
    }
}

fn exchange_lines(exchange: &Exchange) -> Vec<String> {
    let took = exchange.took.map(|took| format!(" ({:.1} ms)", took.as_secs_f64() * 1e3)).unwrap_or_default();
    let sent =
        (!exchange.sent.is_empty()).then(|| format!("  sent: {}", bytes_text(exchange, &exchange.sent, " ")));
    let came =
        exchange.received.as_ref().map_or_else(|| "nothing".into(), |bytes| bytes_text(exchange, bytes, " "));
    [format!("{}{took}", exchange.what)].into_iter().chain(sent).chain([format!("  came: {came}")]).collect()
}

fn check_lines(check: &Check, profile: Profile) -> Vec<String> {
    let mut lines = vec![format!("{}: {}", check.verdict(profile), check.name)];
    lines.extend((!check.expected.is_empty()).then(|| format!("  expected: {}", check.expected)));
    lines.push(format!("  got:      {}", check.got));
    lines.extend(check.bytes.iter().flat_map(exchange_lines).map(|line| format!("  {line}")));
    lines
}

/// Those that failed, then those that warn.
fn unmet(result: &RuleResult, profile: Profile) -> impl Iterator<Item = &Check> {
    let with = move |verdict| result.checks.iter().filter(move |check| check.verdict(profile) == verdict);
    with(Verdict::Fail).chain(with(Verdict::Warn))
}

/// The checks that a rule was judged without, so that its verdict is not taken for more than it is.
fn left_out(result: &RuleResult, profile: Profile) -> Option<String> {
    const NAMED: usize = 3;
    let skipped =
        Vec::from_iter(result.checks.iter().filter(|check| check.verdict(profile) == Verdict::Skipped));
    let mut named =
        Vec::from_iter(skipped.iter().take(NAMED).map(|check| format!("{} ({})", check.name, check.got)));
    named.extend((skipped.len() > NAMED).then(|| format!("and {} more", skipped.len() - NAMED)));
    let is_judged = matches!(result.verdict, Verdict::Pass | Verdict::Warn);
    (is_judged && !named.is_empty()).then(|| format!("not judged: {}", named.join("; ")))
}

fn other_verdict(result: &RuleResult, profile: Profile) -> Option<String> {
    result.under_other_profile.map(|verdict| format!("{verdict} under the {} profile", profile.other()))
}

fn measurement_text(Measurement { name, value, unit, limit }: &Measurement) -> String {
    let limit = limit.map(|limit| format!(" (limit {limit})")).unwrap_or_default();
    format!("{name}: {} {unit}{limit}", (value * 100.0).round() / 100.0)
}

fn counts(report: &Report) -> String {
    Verdict::ALL.map(|verdict| format!("{} {verdict}", report.count(verdict))).join(", ")
}

/// Each with its results, in the order in which they first appear.
fn by_subject(report: &Report) -> Vec<(&str, Vec<&RuleResult>)> {
    let mut subjects: Vec<(&str, Vec<_>)> = Vec::new();
    for result in &report.results {
        match subjects.iter_mut().find(|(subject, _)| *subject == result.subject) {
            Some((_, results)) => results.push(result),
            None => subjects.push((&result.subject, vec![result])),
        }
    }
    subjects
}
