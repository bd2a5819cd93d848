//! DMTF's Protocol Validator and Use Case Checkers, and OpenSSL as the issuer of our certificate.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::daemon::{Daemon, PASSWORD, URL, USER};
use super::hardware::ARM_NODE;
use super::validators::totals;
use crate::interop::Bench;
use crate::tools;

const PROTOCOL_MIN_PASSES: usize = 410;
const USE_CASE_MIN_PASSES: u64 = 31;
/// Enabling a new account, and clearing its `PasswordChangeRequired`: ours need neither.
const USE_CASES_SKIPPED: u64 = 2;
/// It lists each assertion that the Protocol Validator leaves untested.
const MANUAL: &str = include_str!("../../../../docs/redfish.md");

fn python() -> Result<PathBuf> {
    tools::python_packages(
        "redfish-protocol",
        &["redfish_protocol_validator==1.3.2", "redfish_use_case_checkers==2.1.1"],
    )
}

/// This release has its tests of event streams commented out. They run, and are the only outside ones.
fn enable_stream_tests() -> Result<()> {
    let find = "import redfish_protocol_validator.resources as it; print(it.__file__, end='')";
    let file = tools::run(Command::new(python()?.join("python")).args(["-c", find]))?;
    let off = "#uri = data.get('ServerSentEventUri')\n            uri = None";
    Ok(fs::write(&file, fs::read_to_string(&file)?.replace(off, "uri = data.get('ServerSentEventUri')"))?)
}

pub(super) fn judge(daemon: &Daemon, program: &str, reports: &Path) -> Result<Command> {
    let mut judge = daemon.client(python()?.join(program));
    judge.args(["-r", URL, "-u", USER, "-p", PASSWORD, "--report-dir"]).arg(reports);
    Ok(judge)
}

pub(crate) fn validator(bench: &Bench) -> Result<String> {
    enable_stream_tests()?;
    let folder = tools::scratch_dir("redfish-protocol")?;
    let (daemon, reports) = (ARM_NODE.start(bench, &folder)?, folder.join("reports"));
    let mut validator = judge(&daemon, "rf_protocol_validator", &reports)?;
    let output =
        tools::capture(validator.args(["--report-type", "tsv", "--ca-bundle"]).arg(daemon.certificate()))?;
    let mut files = fs::read_dir(&reports)?.flatten().map(|entry| entry.path());
    let report = files.find(|path| path.extension().is_some_and(|extension| extension == "tsv"));
    let report =
        report.with_context(|| format!("it left no report:\n{}", String::from_utf8_lossy(&output.stderr)))?;

    let (text, see) = (fs::read_to_string(&report)?, report.display());
    let with_result = |result: &str| {
        let rows = text.lines().filter(|row| row.split('\t').nth(4) == Some(result));
        Vec::from_iter(rows.filter_map(|row| row.split('\t').next()))
    };
    let [passed, warned, failed, untested] = ["PASS", "WARN", "FAIL", "NOT_TESTED"].map(with_result);
    ensure!(
        output.status.success() && failed.is_empty() && warned.is_empty(),
        "failed {failed:?}, warned of {warned:?}: see {see}"
    );
    ensure!(passed.len() >= PROTOCOL_MIN_PASSES, "only {} passed: see {see}", passed.len());
    let names = MANUAL.split('`');
    let families = Vec::from_iter(names.clone().filter_map(|name| name.strip_suffix("_*")));
    let unexplained = BTreeSet::from_iter(untested.iter().filter(|name| {
        !names.clone().any(|listed| listed == **name)
            && !families.iter().any(|family| name.starts_with(family))
    }));
    ensure!(
        unexplained.is_empty(),
        "docs/redfish.md does not say why {unexplained:?} are untested: see {see}"
    );
    Ok(format!("{} passed, 0 warnings, 0 failed, {} not tested", passed.len(), untested.len()))
}

pub(crate) fn use_cases(bench: &Bench) -> Result<String> {
    let folder = tools::scratch_dir("redfish-use-cases")?;
    let daemon = ARM_NODE.start(bench, &folder)?;
    let mut checkers = judge(&daemon, "rf_use_case_checkers", &folder.join("reports"))?;
    let printed = tools::run(checkers.args(["--test-list", "AccountManagement", "QueryParameters"]))?;
    let totals = totals(&printed).with_context(|| format!("no totals in:\n{printed}"))?;
    ensure!(
        matches!(totals, [passed, 0, 0, USE_CASES_SKIPPED] if passed >= USE_CASE_MIN_PASSES),
        "not all passed:\n{printed}"
    );
    Ok(format!(
        "accounts and query parameters: {} passed, 0 warnings, 0 failed, {USE_CASES_SKIPPED} skipped",
        totals[0]
    ))
}

/// A request that OpenSSL checks and signs, and then an RSA key of OpenSSL's own. curl must accept each at once.
pub(crate) fn certificates(bench: &Bench) -> Result<String> {
    const ACTIONS: &str = "/redfish/v1/CertificateService/Actions/CertificateService";
    const HTTPS: &str = "/redfish/v1/Managers/BMC/NetworkProtocol/HTTPS/Certificates";
    tools::debian_packages(&["openssl"])?;
    let folder = tools::scratch_dir("redfish-certificates")?;
    let daemon = ARM_NODE.start(bench, &folder)?;
    let openssl =
        |arguments: &str| tools::run(Command::new("openssl").current_dir(&folder).args(arguments.split(' ')));
    let install = |pem: String, root: &str| {
        let body = json!({"CertificateUri": {"@odata.id": format!("{HTTPS}/1")}, "CertificateType": "PEM", "CertificateString": pem});
        daemon.change(USER, "POST", &format!("{ACTIONS}.ReplaceCertificate"), body)?;
        tools::run(
            daemon
                .client("curl")
                .args(["--fail", "--cacert"])
                .arg(folder.join(root))
                .arg(format!("{URL}/redfish")),
        )
    };

    let wanted = json!({
        "CertificateCollection": {"@odata.id": HTTPS},
        "CommonName": "bmc.example",
        "AlternativeNames": ["127.0.0.1"],
        "Country": "CH",
        "State": "ZH",
        "City": "Zürich",
        "Organization": "Example",
        "OrganizationalUnit": "Racks",
        "KeyCurveId": "TPM_ECC_NIST_P384",
    });
    let answer = daemon.change(USER, "POST", &format!("{ACTIONS}.GenerateCSR"), wanted)?;
    fs::write(
        folder.join("request.pem"),
        answer.get("CSRString").and_then(Value::as_str).context("no CSRString")?,
    )?;
    let shown = openssl("req -in request.pem -noout -text -nameopt utf8")?;
    for part in [
        "C=CH, ST=ZH, L=Zürich, O=Example, OU=Racks, CN=bmc.example",
        "P-384",
        "DNS:bmc.example, IP Address:127.0.0.1",
    ] {
        ensure!(shown.contains(part), "the request lacks {part}:\n{shown}");
    }
    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=CA -keyout ca.key -out ca.pem",
    )?;
    // This also checks the request's signature.
    let issued = openssl("x509 -req -in request.pem -CA ca.pem -CAkey ca.key -copy_extensions copy")?;
    install(issued + &fs::read_to_string(folder.join("ca.pem"))?, "ca.pem")?;

    openssl(
        "req -x509 -newkey rsa:2048 -noenc -subj /CN=own -addext subjectAltName=IP:127.0.0.1 -keyout own.key -out own.pem",
    )?;
    install(
        fs::read_to_string(folder.join("own.pem"))? + &openssl("rsa -in own.key -traditional")?,
        "own.pem",
    )?;
    Ok("OpenSSL signed our request, and curl accepted that certificate and an RSA one without a restart"
        .into())
}
