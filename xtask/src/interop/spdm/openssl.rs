//! The simulator's certificate chains, as OpenSSL judges them.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use sideband_sim::pki::{Curve, Flaw, Pki};

use super::Bench;
use crate::tools;

pub(crate) fn simulator_under_openssl(_: &Bench) -> Result<String> {
    tools::debian_packages(&["openssl"])?;
    let folder = tools::scratch_dir("spdm-openssl")?;
    // The second start issues from the key that the first one stored.
    Pki::open(&folder)?;
    let pki = Pki::open(&folder)?;
    let cases = [
        (pki.identity("SN1")?, "leaf.pem: OK"),
        (pki.issue("SN1", Curve::P256)?, "leaf.pem: OK"),
        (pki.flawed("SN1", Flaw::Expired)?, "certificate has expired"),
        (pki.flawed("SN1", Flaw::Untrusted)?, "self-signed certificate in certificate chain"),
        (pki.flawed("SN1", Flaw::UnknownVendor)?, "self-signed certificate in certificate chain"),
    ];
    for (identity, expected) in &cases {
        let to_pem = |der: &Vec<u8>| pem::encode(&pem::Pem::new("CERTIFICATE", der.as_slice()));
        let (leaf, issuers) = identity.certificates.split_last().context("the chain is empty")?;
        std::fs::write(folder.join("leaf.pem"), to_pem(leaf))?;
        std::fs::write(folder.join("issuers.pem"), issuers.iter().map(to_pem).collect::<String>())?;
        let mut openssl = Command::new("openssl");
        openssl.current_dir(&folder).args([
            "verify",
            "-x509_strict",
            "-trusted",
            "ca.pem",
            "-untrusted",
            "issuers.pem",
            "leaf.pem",
        ]);
        let output = tools::capture(&mut openssl)?;
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        ensure!(said.contains(expected), "expected \"{expected}\", but openssl says: {said}");
    }
    Ok("openssl verify accepts the P-384 and P-256 chains, and refuses the 3 flawed ones".to_owned())
}
