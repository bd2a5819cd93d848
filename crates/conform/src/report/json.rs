//! `--json`.

use serde_json::{Map, Value, json};

use super::{SPECIFICATION, TOOL_VERSION, bytes_text, is_http, timestamp};
use crate::{Check, Exchange, Profile, Report, RuleResult, Verdict};

const VERSION: u32 = 1;

pub fn json(report: &Report) -> Value {
    json!({
        "version": VERSION,
        "tool_version": TOOL_VERSION,
        "specification": SPECIFICATION,
        "target": report.target,
        "profile": report.profile.name(),
        "started": timestamp(report.started),
        "seconds": report.took.as_secs_f64(),
        "summary": Map::from_iter(Verdict::ALL.map(|verdict| (verdict.name().into(), report.count(verdict).into()))),
        "results": Value::from_iter(report.results.iter().map(|it| result(it, report.profile))),
    })
}

fn result(result: &RuleResult, profile: Profile) -> Value {
    let measurements = result
        .measurements
        .iter()
        .map(|it| json!({"name": it.name, "value": it.value, "unit": it.unit, "limit": it.limit}));
    json!({
        "id": result.rule.id,
        "verdict": result.verdict.name(),
        "subject": result.subject,
        "clause": result.rule.clause,
        "level": result.rule.level.name(),
        "title": result.rule.title,
        "reason": result.reason,
        "other_profile": result.under_other_profile.map(|it| json!({"profile": profile.other().name(), "verdict": it.name()})),
        "seconds": result.took.as_secs_f64(),
        "measurements": Value::from_iter(measurements),
        "checks": Value::from_iter(result.checks.iter().map(|it| check(it, profile))),
    })
}

pub(super) fn check(check: &Check, profile: Profile) -> Value {
    json!({
        "name": check.name,
        "verdict": check.verdict(profile).name(),
        "expected": check.expected,
        "got": check.got,
        "bytes": Value::from_iter(check.bytes.iter().map(exchange)),
    })
}

fn exchange(exchange: &Exchange) -> Value {
    json!({
        "what": exchange.what,
        "encoding": if is_http(exchange) { "text" } else { "hex" },
        "sent": bytes_text(exchange, &exchange.sent, ""),
        "received": exchange.received.as_ref().map(|bytes| bytes_text(exchange, bytes, "")),
        "seconds": exchange.took.map(|took| took.as_secs_f64()),
    })
}
