//! OCP's Test and Validation output, version 2.0: one JSON object a line, and a step for each rule.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::{TOOL, TOOL_VERSION, by_subject, json::check, left_out, other_verdict, timestamp, unmet};
use crate::{Profile, Report, RuleResult, Verdict};

#[derive(Default)]
struct Lines(Vec<String>);

impl Lines {
    fn add(&mut self, time: SystemTime, kind: &str, artifact: Value) {
        self.0.push(
            json!({kind: artifact, "sequenceNumber": self.0.len(), "timestamp": timestamp(time)}).to_string()
                + "\n",
        );
    }
}

/// `command_line` must hold no secret.
pub fn ocp(report: &Report, command_line: &str) -> String {
    let (mut lines, mut time, subjects) = (Lines::default(), report.started, by_subject(report));
    let hardware = subjects.iter().map(|(subject, _)| json!({"hardwareInfoId": subject, "name": subject}));
    let start = json!({
        "name": TOOL,
        "version": TOOL_VERSION,
        "commandLine": command_line,
        "parameters": {"target": report.target, "profile": report.profile.name()},
        "dutInfo": {"dutInfoId": report.target, "hardwareInfos": Value::from_iter(hardware)},
    });
    lines.add(time, "schemaVersion", json!({"major": 2, "minor": 0}));
    lines.add(time, "testRunArtifact", json!({"testRunStart": start}));
    for (index, result) in report.results.iter().enumerate() {
        for (kind, artifact) in step(result, report.profile) {
            lines.add(time, "testStepArtifact", json!({"testStepId": index.to_string(), kind: artifact}));
            if kind == "testStepStart" {
                time += result.took;
            }
        }
    }
    let (status, result) = match report.count(Verdict::Pass) + report.count(Verdict::Warn) {
        _ if report.failed() => ("COMPLETE", "FAIL"),
        0 => ("SKIP", "NOT_APPLICABLE"),
        _ => ("COMPLETE", "PASS"),
    };
    let end = time.max(report.started + report.took);
    lines.add(end, "testRunArtifact", json!({"testRunEnd": {"status": status, "result": result}}));
    lines.0.concat()
}

fn step(result: &RuleResult, profile: Profile) -> Vec<(&'static str, Value)> {
    let (rule, subject) = (result.rule, &result.subject);
    let log = |severity: &str, message: &str| ("log", json!({"severity": severity, "message": message}));
    let mut artifacts = vec![("testStepStart", json!({"name": format!("{} {}", rule.id, rule.title)}))];
    artifacts.extend(result.measurements.iter().filter(|it| it.value.is_finite()).map(|it| {
        let validators = Value::from_iter(it.limit.map(|limit| json!({"type": "LESS_THAN_OR_EQUAL", "value": limit})));
        ("measurement", json!({"name": it.name, "value": it.value, "unit": it.unit, "validators": validators, "hardwareInfoId": subject}))
    }));
    artifacts.extend(
        unmet(result, profile)
            .map(|it| ("extension", json!({"name": "check", "content": check(it, profile)}))),
    );
    artifacts.extend(other_verdict(result, profile).map(|text| log("INFO", &text)));
    artifacts.extend(left_out(result, profile).map(|text| log("INFO", &text)));
    let message = result.reason.as_deref().unwrap_or(rule.title);
    let diagnosis = |kind: &str| {
        let verdict = format!("{}-{}", rule.id.to_lowercase(), result.verdict);
        (
            "diagnosis",
            json!({"verdict": verdict, "type": kind, "message": message, "hardwareInfoId": subject}),
        )
    };
    artifacts.extend(match result.verdict {
        Verdict::Pass => vec![diagnosis("PASS")],
        Verdict::Warn => vec![log("WARNING", message), diagnosis("PASS")],
        Verdict::Fail => vec![diagnosis("FAIL")],
        Verdict::Skipped | Verdict::NotApplicable => {
            vec![log("INFO", &format!("{} on {subject}: {message}", result.verdict))]
        }
    });
    artifacts.push((
        "testStepEnd",
        json!({"status": if result.verdict >= Verdict::Pass { "COMPLETE" } else { "SKIP" }}),
    ));
    artifacts
}
