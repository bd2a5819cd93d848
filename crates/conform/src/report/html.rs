//! One page that needs no other file and runs no script.

use std::cmp::Reverse;

use super::{
    SPECIFICATION, TOOL, TOOL_VERSION, by_subject, escaped, exchange_lines, left_out, measurement_text,
    other_verdict, timestamp,
};
use crate::{Check, Profile, Report, Rule, RuleResult, Verdict};

pub fn html(report: &Report) -> String {
    let (target, subjects) = (escaped(&report.target), by_subject(report));
    let tiles =
        Verdict::ALL.map(|it| format!("<li class=\"{it}\"><b>{}</b> {it}</li>", report.count(it))).concat();
    let (class, outcome) = match report.count(Verdict::Pass) + report.count(Verdict::Warn) {
        _ if report.failed() => (Verdict::Fail, "Does not conform"),
        0 => (Verdict::Skipped, "Nothing was judged"),
        _ => (Verdict::Pass, "No rule failed"),
    };
    let mut page = format!(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
         <title>Conformance of {target}</title>\n<style>\n{}</style>\n\
         <h1>Conformance of <code>{target}</code></h1>\n\
         <p class=\"quiet\">{}, {} profile. {TOOL} {TOOL_VERSION}, {} UTC, {:.1} s.</p>\n\
         <p class=\"outcome {class}\">{outcome}</p>\n<ul class=\"tiles\">{tiles}</ul>\n\
         <p class=\"quiet\">A skipped rule was not judged, and is no pass.</p>\n",
        include_str!("report.css"),
        escaped(SPECIFICATION),
        report.profile,
        String::from_iter(timestamp(report.started).replace('T', " ").chars().take("2026-01-01 00:00".len())),
        report.took.as_secs_f64(),
    );
    if subjects.len() > 1 {
        page += &overview(&subjects);
    }
    for (number, (subject, results)) in subjects.iter().enumerate() {
        page += &format!("<h2>{}</h2>\n", escaped(subject));
        page.extend(results.iter().map(|result| rule(number, result, report.profile)));
    }
    page + "</html>\n"
}

/// Rules down, subjects across.
fn overview(subjects: &[(&str, Vec<&RuleResult>)]) -> String {
    let mut rules = Vec::new();
    for result in subjects.iter().flat_map(|(_, results)| results) {
        if !rules.contains(&result.rule) {
            rules.push(result.rule);
        }
    }
    let heads: String =
        subjects.iter().map(|(subject, _)| format!("<th>{}</th>", escaped(subject))).collect();
    let row = |Rule { id, title, .. }: &Rule| {
        let cells = subjects.iter().enumerate().map(|(number, (_, results))| {
            let verdict = results.iter().find(|result| result.rule.id == *id).map(|result| result.verdict);
            format!(
                "<td>{}</td>",
                verdict.map(|it| format!("<a href=\"#{id}-{number}\">{}</a>", badge(it))).unwrap_or_default()
            )
        });
        format!("<tr><th>{id}</th><td>{}</td>{}</tr>\n", escaped(title), String::from_iter(cells))
    };
    let rows = String::from_iter(rules.iter().map(row));
    format!(
        "<div class=\"wide\"><table class=\"overview\">\n<tr><th colspan=\"2\">Rule</th>{heads}</tr>\n{rows}</table></div>\n"
    )
}

fn badge(verdict: Verdict) -> String {
    format!("<span class=\"badge {verdict}\">{verdict}</span>")
}

fn rule(subject: usize, result: &RuleResult, profile: Profile) -> String {
    let RuleResult { rule, verdict, .. } = result;
    let notes =
        result.reason.iter().cloned().chain(other_verdict(result, profile)).chain(left_out(result, profile));
    let notes: String = notes.map(|note| format!("<small>{}</small>", escaped(&note))).collect();
    let figures: String =
        result.measurements.iter().map(|it| format!("<li>{}</li>", escaped(&measurement_text(it)))).collect();
    let mut checks = Vec::from_iter(&result.checks);
    checks.sort_by_key(|it| Reverse(it.verdict(profile).max(Verdict::Pass)));
    let (unmet, others) = checks.split_at(checks.partition_point(|it| it.verdict(profile) > Verdict::Pass));
    let table = |checks: &[&Check]| match checks {
        [] => String::new(),
        _ => format!(
            "<table class=\"checks\"><tr><th>Verdict</th><th>Check</th><th>Expected</th><th>Got</th></tr>\n{}</table>",
            String::from_iter(checks.iter().map(|it| check(it, profile)))
        ),
    };
    let others = match unmet.is_empty() || others.is_empty() {
        true => table(others),
        false => {
            format!("<details><summary>{} other checks</summary>{}</details>", others.len(), table(others))
        }
    };
    format!(
        "<details class=\"rule\" id=\"{id}-{subject}\"{}><summary>{}<b>{id}</b><span>{}{notes}</span></summary>\n\
         <div><p class=\"quiet\">Section {}, {}. {:.2} s.</p><ul>{figures}</ul>{}{others}</div></details>\n",
        if *verdict == Verdict::Fail { " open" } else { "" },
        badge(*verdict),
        escaped(rule.title),
        escaped(rule.clause),
        rule.level.name(),
        result.took.as_secs_f64(),
        table(unmet),
        id = rule.id,
    )
}

/// A check that passed keeps its bytes for `--json`: they would make the page many times larger.
fn check(check: &Check, profile: Profile) -> String {
    let verdict = check.verdict(profile);
    let [name, expected, got] = [&check.name, &check.expected, &check.got].map(|text| escaped(text));
    let mut rows =
        format!("<tr><td>{}</td><td>{name}</td><td>{expected}</td><td>{got}</td></tr>\n", badge(verdict));
    if verdict > Verdict::Pass && !check.bytes.is_empty() {
        let bytes = escaped(&Vec::from_iter(check.bytes.iter().flat_map(exchange_lines)).join("\n"));
        rows += &format!("<tr class=\"bytes\"><td></td><td colspan=\"3\"><pre>{bytes}</pre></td></tr>\n");
    }
    rows
}
