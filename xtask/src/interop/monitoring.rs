//! Our metrics, alert rules and dashboard, before Prometheus.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Bench;
use crate::background::Background;
use crate::tools;

const NODES: usize = 36;
const HOT_NODE: &str = "node17";
const HOT_SLOT: &str = "SLOT_2";
/// No update is run here.
const WITHOUT_SAMPLES: [&str; 1] = ["sideband_update_progress_ratio"];

fn shipped(name: &str) -> PathBuf {
    tools::workspace_root().join("monitoring").join(name)
}

pub(super) fn rules(_: &Bench) -> Result<String> {
    tools::debian_packages(&["prometheus"])?;
    let (rules, tests) = (shipped("alerts.yml"), shipped("alerts.test.yml"));
    tools::run(Command::new("promtool").args(["check", "rules", "--lint-fatal"]).arg(&rules))?;
    tools::run(Command::new("promtool").args(["test", "rules"]).arg(&tests))?;
    let (rules, tests) = (fs::read_to_string(rules)?, fs::read_to_string(tests)?);
    let alerts: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    for alert in &alerts {
        ensure!(tests.contains(&format!("alertname: {alert}\n")), "no test makes {alert} fire");
    }
    Ok(format!("promtool passes {} alert rules, and a test makes each fire", alerts.len()))
}

pub(super) fn rack(bench: &Bench) -> Result<String> {
    tools::debian_packages(&["prometheus", "curl"])?;
    let folder = tools::scratch_dir("rack")?;
    let mut rack = bench.sideband();
    rack.args(["rack", "--first-port", "0", "--state", "."]).current_dir(&folder);
    let mut rack = Background::start(&mut rack, folder.join("rack.log"))?;
    let printed = rack.printed("Press Ctrl-C")?;
    ensure!(printed.contains(&fs::read_to_string(folder.join("prometheus.yml"))?), "it printed:\n{printed}");

    let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.to_string();
    let mut prometheus = Command::new("prometheus");
    prometheus.args([
        "--config.file",
        "prometheus.yml",
        "--storage.tsdb.path",
        "tsdb",
        "--web.listen-address",
        &address,
    ]);
    let mut prometheus = Background::start(prometheus.current_dir(&folder), folder.join("prometheus.log"))?;
    let query = |expression: &str| -> Result<Vec<Value>> {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--fail-with-body",
            "--noproxy",
            "*",
            "--data-urlencode",
            &format!("query={expression}"),
        ]);
        let answer = tools::run_json(curl.arg(format!("http://{address}/api/v1/query")))?;
        Ok(answer.pointer("/data/result").and_then(Value::as_array).context("no result")?.clone())
    };
    let mut until = |expression: &str, count: usize| {
        prometheus.wait_for(&format!("{count} of {expression}"), |_| {
            query(expression).ok().filter(|found| found.len() == count)
        })
    };
    until("count by (instance) (sideband_device_temperature_celsius) == 2", NODES)?;
    let overheating = r#"ALERTS{alertname="SidebandOverheating", alertstate="firing"}"#;
    ensure!(query(overheating)?.is_empty(), "it fires with no fault");
    tools::run(
        bench
            .sideband()
            .args(["inject", "--state", HOT_NODE, "fault", HOT_SLOT, "overheat"])
            .current_dir(&folder),
    )?;
    let fired = until(overheating, 1)?;
    let place = ["instance", "slot"].map(|label| fired.first()?.get("metric")?.get(label)?.as_str());
    ensure!(place == [Some(HOT_NODE), Some(HOT_SLOT)], "it fired for {place:?}");

    // A misspelt name is no error to Prometheus: its rule would never fire.
    let texts = fs::read_to_string(shipped("alerts.yml"))? + &fs::read_to_string(shipped("grafana.json"))?;
    let words = texts.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let names: BTreeSet<_> = words.filter(|word| word.starts_with("sideband_")).collect();
    for name in names.iter().filter(|name| !WITHOUT_SAMPLES.contains(name)) {
        until(&format!("count({name})"), 1)?;
    }
    let dashboard: Value = tools::read_json(&shipped("grafana.json"))?;
    let array =
        |value: &Value, key: &str| value.get(key).and_then(Value::as_array).cloned().unwrap_or_default();
    let targets: Vec<_> =
        array(&dashboard, "panels").iter().flat_map(|panel| array(panel, "targets")).collect();
    ensure!(!targets.is_empty(), "the dashboard has no queries");
    for target in &targets {
        let expression = target.get("expr").and_then(Value::as_str).context("a query has no expression")?;
        let found = query(&expression.replace("$instance", ".*").replace("$__rate_interval", "1m"))?;
        let may_be_empty = WITHOUT_SAMPLES.iter().any(|name| expression.contains(name));
        ensure!(may_be_empty || !found.is_empty(), "{expression} finds nothing");
    }
    let series = query(&format!("{{instance=\"{HOT_NODE}\", __name__=~\"sideband_.*\"}}"))?.len();
    Ok(format!(
        "Prometheus scrapes {NODES} nodes, of {series} series each, an overheat fires its alert, and it answers the dashboard's {} queries",
        targets.len()
    ))
}
