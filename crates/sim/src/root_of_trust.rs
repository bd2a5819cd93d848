//! The part of a simulated device that answers SPDM.

use std::collections::BTreeMap;

use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair};
use sideband_attest::{FormatError, Reference};
use sideband_model::inventory::{Check, Measurement};
use sideband_responder::spdm::{Attester, Config, Deferral, Measured, Responder};
use sideband_wire::spdm::{Flags, MeasurementKind, Nonce, SigningAlgorithm};

use crate::pki::{Flaw, Identity, Pki, PkiError};

const FIRMWARE_INDEX: u8 = 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    BadSignature,
    /// Gives its first signature again for every later request.
    ReplayedSignature,
    /// Runs other firmware than its version says. Only reference values show it.
    ChangedMeasurement,
    /// Shows only while the clock is set.
    ExpiredCertificate,
    /// A chain under a forged root of the right vendor.
    UntrustedCertificate,
    UnknownVendor,
    /// Defers each signature three times, so that it is later than it promised. It still passes.
    NotReady,
}

#[derive(Debug)]
pub struct RootOfTrust(Responder<Silicon>);

impl RootOfTrust {
    /// An SPDM 1.2 device with one P-384 chain, which sends large answers in chunks.
    pub fn new(
        pki: &Pki,
        serial: &str,
        firmware_version: &str,
        fault: Option<Fault>,
    ) -> Result<Self, PkiError> {
        let identity = match fault {
            Some(Fault::ExpiredCertificate) => pki.flawed(serial, Flaw::Expired),
            Some(Fault::UntrustedCertificate) => pki.flawed(serial, Flaw::Untrusted),
            Some(Fault::UnknownVendor) => pki.flawed(serial, Flaw::UnknownVendor),
            _ => pki.identity(serial),
        };
        let mut config = Config::default();
        config.flags = config.flags.with(Flags::CHUNKS);
        if fault == Some(Fault::NotReady) {
            config.deferral = Some(Deferral { times: 3, rdt_exponent: 15, rdt_multiplier: 8 });
        }
        Self::configured(config, [(0, identity?)], firmware_version, fault)
    }

    /// A device with these identities in these slots. Of the faults, those of signatures and measurements apply.
    pub fn configured(
        mut config: Config,
        slots: impl IntoIterator<Item = (u8, Identity)>,
        firmware_version: &str,
        fault: Option<Fault>,
    ) -> Result<Self, PkiError> {
        let algorithm = match config.signing {
            SigningAlgorithm::ECDSA_P256 => &signature::ECDSA_P256_SHA256_FIXED_SIGNING,
            _ => &signature::ECDSA_P384_SHA384_FIXED_SIGNING,
        };
        let mut keys = BTreeMap::new();
        for (slot, Identity { certificates, key }) in slots {
            let key = EcdsaKeyPair::from_pkcs8(algorithm, &key, &SystemRandom::new());
            keys.insert(slot, key.map_err(|why| PkiError::Key(why.to_string()))?);
            config.chains.insert(slot, certificates);
        }
        let mut measured = contents(firmware_version);
        if fault == Some(Fault::ChangedMeasurement) {
            let firmware = measured.iter_mut().filter(|measured| measured.index == FIRMWARE_INDEX);
            firmware.for_each(|firmware| firmware.content.extend(b", patched"));
        }
        Ok(Self(Responder::new(config, Silicon { keys, measured, fault, first_signature: None })))
    }

    /// Answers one SPDM message. Neither has an MCTP type byte.
    pub fn handle(&mut self, request: &[u8]) -> Vec<u8> {
        self.0.handle(request)
    }

    /// Forgets the SPDM connection.
    pub fn reset(&mut self) {
        self.0.reset();
    }

    /// What the simulated vendor publishes for a healthy device of this model and version.
    pub fn reference(model: &str, firmware_version: &str) -> Result<Reference, FormatError> {
        let hash = Config::default().hash;
        let blocks = contents(firmware_version).into_iter().map(|measured| measured.block(hash, false));
        let measurements: Vec<_> = blocks
            .map(|block| Measurement {
                index: block.index,
                kind: block.kind.0,
                raw: block.raw,
                value: block.value,
                verdict: Check::Passed,
            })
            .collect();
        Reference::record(model, firmware_version, &measurements)
    }
}

/// The same in every unit, and sparse in its indices, as on real devices.
fn contents(firmware_version: &str) -> Vec<Measured> {
    let firmware = format!("simulated firmware {firmware_version}");
    let contents: [(u8, MeasurementKind, &[u8]); 6] = [
        (1, MeasurementKind::ROM, b"simulated boot ROM"),
        (FIRMWARE_INDEX, MeasurementKind::FIRMWARE, firmware.as_bytes()),
        (3, MeasurementKind::HARDWARE_CONFIGURATION, b"simulated fuses: production"),
        (4, MeasurementKind::FIRMWARE_CONFIGURATION, b"simulated settings: debug off"),
        (16, MeasurementKind::SECURITY_VERSION, &1u64.to_le_bytes()),
        (17, MeasurementKind::VERSION, firmware_version.as_bytes()),
    ];
    contents.map(|(index, kind, content)| Measured { index, kind, content: content.to_vec() }).into()
}

#[derive(Debug)]
struct Silicon {
    keys: BTreeMap<u8, EcdsaKeyPair>,
    measured: Vec<Measured>,
    fault: Option<Fault>,
    first_signature: Option<Vec<u8>>,
}

impl Attester for Silicon {
    fn sign(&mut self, slot: u8, message: &[u8]) -> Option<Vec<u8>> {
        let mut signature = self.keys.get(&slot)?.sign(&SystemRandom::new(), message).ok()?.as_ref().to_vec();
        match self.fault {
            Some(Fault::BadSignature) => *signature.last_mut()? ^= 1,
            Some(Fault::ReplayedSignature) => {
                return Some(self.first_signature.get_or_insert(signature).clone());
            }
            _ => {}
        }
        Some(signature)
    }

    fn measure(&mut self) -> Vec<Measured> {
        self.measured.clone()
    }

    fn nonce(&mut self) -> Option<Nonce> {
        ring::rand::generate(&SystemRandom::new()).ok().map(|random| random.expose())
    }
}
