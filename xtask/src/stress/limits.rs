//! The tests that go past the limits of `docs/limits.md`, each alone, under a cap on memory and time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::programs::Programs;
use crate::tools;

/// Of each process's heap, stacks and other private memory, whether it is touched or not.
const MEMORY_MIB: u64 = 1024;
const SECONDS: u32 = 60;
/// In the place of a package: a suite of `cargo xtask interop`, whose browser or bus no such cap would suit.
const SUITE: &str = "interop";

/// By a row's first cell, its tests as `PACKAGE NAME`.
fn tests_by_row() -> Result<BTreeMap<String, Vec<String>>> {
    Ok(toml::from_str(include_str!("limits.toml"))?)
}

struct TestProgram {
    path: PathBuf,
    package_folder: PathBuf,
}

/// By `PACKAGE NAME`, the program that holds each test of the workspace.
fn build_tests() -> Result<BTreeMap<String, TestProgram>> {
    let built =
        tools::run(tools::cargo().args("test --workspace --no-run --message-format json".split(' ')))?;
    let mut tests = BTreeMap::new();
    for message in built.lines().map(serde_json::from_str::<Value>) {
        let message = message?;
        let path = |key| message.get(key).and_then(Value::as_str).map(PathBuf::from);
        let is_test = message.pointer("/profile/test").is_some_and(|it| it == true);
        let Some((program, manifest)) = path("executable").zip(path("manifest_path")).filter(|_| is_test)
        else {
            continue;
        };
        let described: toml::Table = fs::read_to_string(&manifest)?.parse()?;
        let package = described.get("package").and_then(|it| it.get("name")?.as_str()).context("no name")?;
        let listing = tools::run(Command::new(&program).arg("--list"))?;
        for name in listing.lines().filter_map(|line| line.strip_suffix(": test")) {
            let holder = TestProgram { path: program.clone(), package_folder: manifest.with_file_name("") };
            tests.insert(format!("{package} {name}"), holder);
        }
    }
    Ok(tests)
}

/// Its seconds, and the peak resident MiB of its largest process.
fn run_capped(program: &TestProgram, name: &str) -> Result<[f64; 2]> {
    let report = tools::scratch_dir("stress-limits")?.join("time");
    let mut test = Command::new("time");
    test.args(["--format", "%e %M", "--output"]).arg(&report).current_dir(&program.package_folder);
    test.args(["timeout", &SECONDS.to_string(), "prlimit", &format!("--data={}", MEMORY_MIB << 20)]);
    let output = tools::run(test.arg(&program.path).args(["--exact", name]))?;
    ensure!(output.contains(" 1 passed"), "it did not run:\n{output}");
    let report = fs::read_to_string(report)?;
    let (seconds, kib) = report.trim().split_once(' ').context("`time` gave no figures")?;
    Ok([seconds.parse()?, kib.parse::<f64>()? / 1024.0])
}

pub(super) fn trial(_: &Programs) -> Result<String> {
    tools::debian_packages(&["time"])?;
    let (rows, programs) = (tests_by_row()?, build_tests()?);
    let (suites, tests): (BTreeSet<_>, BTreeSet<_>) =
        rows.values().flatten().partition(|test| test.starts_with(SUITE));
    let (mut costs, mut failures) = (Vec::new(), String::new());
    for test in &tests {
        let found = programs.get(*test).zip(test.split_once(' ')).context("there is no such test");
        match found.and_then(|(program, (_, name))| run_capped(program, name)) {
            Ok(cost) => costs.push((cost, test)),
            Err(error) => failures += &format!("\n{test}: {error:#}"),
        }
    }
    ensure!(failures.is_empty(), "{failures}");
    let most = |figure: fn([f64; 2]) -> f64| {
        let figures = costs.iter().map(|(cost, test)| (figure(*cost), test));
        figures.max_by(|a, b| a.0.total_cmp(&b.0)).context("no test")
    };
    let ((seconds, slowest), (mib, largest)) = (most(|[seconds, _]| seconds)?, most(|[_, mib]| mib)?);
    Ok(format!(
        "{} tests go past the {} rows, each within {MEMORY_MIB} MiB and {SECONDS} s\n        \
         slowest: {seconds:.1} s, {slowest}\n        largest: {mib:.0} MiB, {largest}\n        \
         not run here: {suites:?}",
        tests.len(),
        rows.len(),
    ))
}

#[test]
fn every_stated_limit_names_a_test_that_exists() {
    let (rows, page) = (tests_by_row().unwrap(), include_str!("../../../docs/limits.md"));
    let tables = page.split("\n\n").filter(|paragraph| paragraph.starts_with('|'));
    let stated: BTreeSet<_> = tables
        .flat_map(|table| table.lines().skip(2))
        .map(|row| row.split('|').nth(1).unwrap().trim())
        .collect();
    let tested: BTreeSet<_> =
        rows.iter().filter(|(_, tests)| !tests.is_empty()).map(|(row, _)| &**row).collect();
    assert_eq!(Vec::from_iter(stated.symmetric_difference(&tested)), Vec::<&&str>::new());

    let mut grep = Command::new("grep");
    grep.args(["--recursive", "--only-matching", "--no-filename", "--include=*.rs", r"fn \w*", "crates"]);
    let functions = tools::run(grep.current_dir(tools::workspace_root())).unwrap();
    let functions: BTreeSet<_> = functions.split_whitespace().collect();
    for test in rows.values().flatten().filter(|test| !test.starts_with(SUITE)) {
        assert!(functions.contains(test.rsplit([':', ' ']).next().unwrap()), "{test} is gone");
    }
}
