//! `sideband attest`, on evidence from a simulated device.
#![cfg(test)]

use std::process::Command;
use std::sync::Mutex;
use std::time::Duration;

use serde_json::Value;
use sideband_attest::{Policy, Subject, Transport, TransportError, attest};
use sideband_sim::pki::Pki;
use sideband_sim::root_of_trust::{Fault, RootOfTrust};
use tempfile::TempDir;

struct Direct(Mutex<RootOfTrust>);

impl Transport for Direct {
    async fn exchange(&self, request: &[u8], _: Duration) -> Result<Vec<u8>, TransportError> {
        Ok(self.0.lock().unwrap().handle(request))
    }
}

/// A folder with the root `ca.pem`.
struct Desk {
    folder: TempDir,
    pki: Pki,
}

impl Desk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { pki: Pki::open(folder.path()).unwrap(), folder }
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).unwrap();
    }

    async fn collect(&self, name: &str, firmware: &str, fault: Option<Fault>) {
        let device = Direct(Mutex::new(RootOfTrust::new(&self.pki, "SN1", firmware, fault).unwrap()));
        let subject = Subject { model: Some("X1\u{1b}[2J".into()), firmware_version: Some(firmware.into()) };
        let attestation = attest(&device, &Policy::default(), &subject, None).await.unwrap();
        self.write(name, &attestation.report.unwrap().evidence);
    }

    /// The exit status, and all that was printed.
    fn run(&self, line: &str) -> (i32, String) {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
        let output =
            command.current_dir(self.folder.path()).arg("attest").args(line.split(' ')).output().unwrap();
        (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    }

    fn json(&self, line: &str) -> (i32, Value) {
        let (status, text) = self.run(&format!("{line} --json"));
        (status, serde_json::from_str(&text).unwrap())
    }

    #[track_caller]
    fn expect(&self, line: &str, status: i32, words: &str) {
        let (found, text) = self.run(line);
        assert!(found == status && text.contains(words) && !text.contains('\u{1b}'), "{found}: {text}");
    }
}

#[tokio::test]
async fn only_a_chain_that_leads_to_the_root_is_a_success() {
    let desk = Desk::new();
    desk.collect("good.json", "1.0", None).await;
    desk.collect("stranger.json", "1.0", Some(Fault::UnknownVendor)).await;
    desk.write("other.pem", Pki::in_memory().unwrap().root_pem());
    desk.expect("verify good.json --root ca.pem", 0, "Attestation passed\n");
    desk.expect("verify good.json --root other.pem --root ca.pem", 0, "Attestation passed\n");
    desk.expect("verify good.json --root other.pem", 1, "Attestation failed: certificate chain");
    desk.expect("verify stranger.json --root ca.pem", 1, "Attestation unverified: no root is trusted");
}

#[tokio::test]
async fn certificates_are_judged_at_the_given_time() {
    let desk = Desk::new();
    desk.collect("old.json", "1.0", Some(Fault::ExpiredCertificate)).await;
    desk.expect("verify old.json --root ca.pem --at 2020-12-31", 0, "passed");
    desk.expect("verify old.json --root ca.pem --at 2021-01-01T00:00:01Z", 1, "expired on 2021-01-01");
    desk.expect("verify old.json --root ca.pem --at 01/02/2021", 2, "write it as 2027-01-01");
}

#[tokio::test]
async fn recorded_values_find_the_one_index_that_changed() {
    let desk = Desk::new();
    desk.collect("good.json", "1.0", None).await;
    desk.collect("changed.json", "1.0", Some(Fault::ChangedMeasurement)).await;
    desk.collect("newer.json", "2.0", None).await;
    desk.expect("record good.json --root ca.pem --skip 3,4 --out x1.json", 0, "");
    desk.expect("verify good.json --root ca.pem --reference x1.json", 0, "Attestation passed");
    desk.expect("verify newer.json --root ca.pem --reference x1.json", 1, "but the reference values are for");
    let (status, report) = desk.json("verify changed.json --root ca.pem --reference x1.json");
    let measurements = report["measurements"].as_array().unwrap();
    let verdicts: Vec<_> = measurements.iter().map(|measurement| &measurement["status"]).collect();
    assert_eq!(verdicts, ["passed", "failed", "unverified", "unverified", "passed", "passed"]);
    assert_eq!((status, &report["signature"]["status"]), (1, &"passed".into()));
    assert_eq!((&measurements[5]["index"], &measurements[5]["value"]), (&17.into(), &"312e30".into()));
}

#[tokio::test]
async fn nothing_is_recorded_from_a_device_that_fails() {
    let desk = Desk::new();
    desk.collect("bad.json", "1.0", Some(Fault::BadSignature)).await;
    desk.expect("record bad.json --root ca.pem --out x1.json", 1, "signature");
    assert!(!desk.folder.path().join("x1.json").exists());
}

#[tokio::test]
async fn the_callers_nonce_outranks_those_in_the_file() {
    let desk = Desk::new();
    desk.collect("good.json", "1.0", None).await;
    let (_, report) = desk.json("verify good.json --root ca.pem");
    let with_nonce =
        |nonce: &Value| format!("verify good.json --root ca.pem --nonce {}", nonce.as_str().unwrap());
    desk.expect(&with_nonce(&report["signatures"][1]["nonce"]), 0, "Freshness    passed");
    desk.expect(&with_nonce(&report["signatures"][0]["nonce"]), 1, "signed for another nonce");
    desk.expect(&with_nonce(&"00".repeat(32).into()), 1, "no signature covers the nonce");
}

#[test]
fn bad_evidence_fails_the_check_and_other_bad_files_stop_it() {
    let desk = Desk::new();
    desk.write("cut.json", "{\"messages\": [");
    desk.write("empty.json", "{\"messages\": []}");
    let (status, report) = desk.json("verify cut.json --root ca.pem");
    assert_eq!((status, &report["status"]), (1, &"failed".into()));
    desk.expect("verify empty.json --root ca.pem", 1, "holds no signature");
    desk.expect("verify absent.json --root ca.pem", 2, "cannot read absent.json");
    desk.expect("verify empty.json --root empty.json", 2, "holds no certificate");
    desk.expect(
        "verify empty.json --root ca.pem --reference empty.json",
        2,
        "does not hold reference values",
    );
}
