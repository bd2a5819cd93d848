//! Signed measurements that another controller collected, as Redfish's `SPDMGetSignedMeasurements` gives them.

use std::time::SystemTime;

use sideband_model::inventory::Check;
use sideband_wire::spdm::{HashAlgorithm, SigningAlgorithm, Version};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::chain::MAX_CERTIFICATES;
use crate::crypto::Suite;
use crate::{Purpose, Roots};

pub struct Relayed<'a> {
    /// Such as `1.2` or `1.2.0`.
    pub version: &'a str,
    /// By DSP0274's names.
    pub signing: &'a str,
    pub hash: &'a str,
    /// The transcript, then its signature.
    pub bytes: &'a [u8],
    /// With the leaf at either end.
    pub chain_pem: &'a str,
}

impl Relayed<'_> {
    /// Unverified if this build lacks the algorithms.
    pub fn signature(&self) -> Check {
        let bits = || (0..u32::BITS).map(|bit| 1 << bit);
        let signing = bits().map(SigningAlgorithm).find(|it| it.name() == Some(self.signing));
        let hash = bits().map(HashAlgorithm).find(|it| it.name() == Some(self.hash));
        let Some(suite) = signing.zip(hash).and_then(|(signing, hash)| Suite::new(signing, hash)) else {
            return Check::Unverified(format!("this build cannot check {} with {}", self.signing, self.hash));
        };
        let version = match self.version.as_bytes() {
            [b'1', b'.', minor @ b'0'..=b'9'] | [b'1', b'.', minor @ b'0'..=b'9', b'.', ..] => {
                Version(0x10 + (minor - b'0'))
            }
            _ => return Check::Failed(format!("{:?} is no version of SPDM", self.version)),
        };
        let size = suite.signing.signature_size().unwrap_or(0);
        let (transcript, signature) = self.bytes.split_at(self.bytes.len().saturating_sub(size));
        let signed = Purpose::Measurements.signing_input(version, suite.hash, transcript);
        self.with_chain(|chain| {
            let key = chain.last().map_or(&[][..], |leaf| &leaf.public_key().subject_public_key.data);
            match suite.verifies(key, &signed, signature) {
                true => Check::Passed,
                false => Check::Failed("one that the key did not make for these messages".into()),
            }
        })
    }

    pub fn chain(&self, roots: &Roots, now: Option<SystemTime>) -> Check {
        self.with_chain(|chain| roots.judge_certificates(chain, now))
    }

    /// `judge` gets the root first.
    fn with_chain(&self, judge: impl FnOnce(&[X509Certificate<'_>]) -> Check) -> Check {
        let mut given = Roots::default();
        if let Err(why) = given.add_pem(self.chain_pem) {
            return Check::Failed(format!("a certificate string that cannot be used: {why}"));
        }
        if given.certificates().len() > MAX_CERTIFICATES {
            return Check::Failed(format!("it has more than the limit of {MAX_CERTIFICATES} certificates"));
        }
        let parsed = given.certificates().iter().filter_map(|der| X509Certificate::from_der(der).ok());
        let mut chain: Vec<_> = parsed.map(|(_, certificate)| certificate).collect();
        if chain.first().is_some_and(|first| !first.is_ca()) {
            chain.reverse();
        }
        judge(&chain)
    }
}
