use serde_json::Value;

use super::*;
use crate::{Findings, Level, Rule, Run};

const HOSTILE: &str = "</pre><script>\"&\u{1b}[2J";

/// One rule that fails only as drafted, and one that is skipped.
fn report(profile: Profile) -> Report {
    let mut run = Run::new(HOSTILE, profile, |_| ());
    let bytes = Exchange {
        what: "Get Endpoint ID".into(),
        sent: vec![0, 0x80, 2],
        received: Some(vec![0, 0, 2, 5]),
        took: None,
    };
    let (mut disputed, mut skipped) = (Findings::default(), Findings::default());
    disputed.add(
        Check::new("Name", false, "a name", HOSTILE).unmet_is(Verdict::Warn, Verdict::Fail).with([bytes]),
    );
    disputed.measure("slowest answer", 12.5, "ms", Some(100.0));
    skipped.skip("needs a power cycle");
    run.record(&Rule::new("X-1", "1", Level::Mandatory, "One"), HOSTILE, disputed);
    run.record(&Rule::new("X-2", "2", Level::Mandatory, "Two"), "EID 9", skipped);
    run.finish()
}

#[test]
fn a_failure_has_its_expectation_its_bytes_and_its_other_verdict_in_every_format() {
    let report = report(Profile::Draft);
    let terminal = terminal::result(&report.results[0], report.profile).join("\n");
    for text in [html(&report), junit(&report), ocp(&report, ""), terminal] {
        for wanted in ["a name", "warn under the reviewed profile"] {
            assert!(text.contains(wanted), "{wanted} is not in {text}");
        }
        assert!(text.replace(' ', "").contains("00000205"), "{text}");
    }
    let first = &json(&report)["results"][0];
    assert_eq!(
        [&first["id"], &first["verdict"], &first["other_profile"]["verdict"]],
        ["X-1", "fail", "warn"]
    );
    assert_eq!(first["checks"][0]["bytes"][0]["received"], "00000205");
}

#[test]
fn a_devices_text_stays_text() {
    for text in [html(&report(Profile::Draft)), junit(&report(Profile::Draft))] {
        assert!(!text.contains("<script") && !text.contains('\u{1b}'), "{text}");
    }
}

#[test]
fn a_skipped_rule_is_no_pass() {
    let mut report = report(Profile::Reviewed);
    report.results.remove(0);
    assert!(junit(&report).contains("<skipped message=\"skipped: needs a power cycle\"/>"));
    assert!(html(&report).contains("Nothing was judged"));
    let last: Value = serde_json::from_str(ocp(&report, "").lines().last().unwrap()).unwrap();
    assert_eq!(last["testRunArtifact"]["testRunEnd"]["result"], "NOT_APPLICABLE");
}

#[test]
fn a_pass_says_what_it_left_out() {
    let (mut run, mut findings) = (Run::new("a link", Profile::Reviewed, |_| ()), Findings::default());
    findings.add(Check::new("Inventory", true, "some", "some"));
    findings.add(Check::skipped("An update", "needs a package"));
    run.record(&Rule::new("X-1", "1", Level::Mandatory, "One"), "EID 9", findings);
    let report = run.finish();
    let terminal = terminal::result(&report.results[0], report.profile).join("\n");
    for text in [html(&report), junit(&report), ocp(&report, ""), terminal] {
        assert!(text.contains("not judged: An update (needs a package)"), "{text}");
    }
}
