//! The controller's SPDM key and chain, and what it measures. Both are the daemon's word, and no hardware's.

use std::fs::File;
use std::io::{self, Read};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, date_time_ymd,
};
use ring::digest::{Context, SHA256, SHA384, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair, KeyPair as _};
use sideband_model::platform::Platform;
use sideband_responder::spdm::{Attester, Config, Measured};
use sideband_store::{Access, Store};
use sideband_wire::spdm::{Flags, MeasurementKind, Nonce};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::EndpointError;

/// In the state folder: the first of the chain, for a requester to trust.
const ROOT_FILE: &str = "mctp/ca.pem";
/// A P-384 key in PKCS #8, and the chain, root first. One file, so that a power cut cannot part them.
const IDENTITY_FILE: &str = "mctp/identity.pem";
const RESPONDER_AUTHENTICATION: [u64; 9] = [1, 3, 6, 1, 4, 1, 412, 274, 3];
/// About a second, since a BMC signs in software, on the thread that does all else.
const SIGNING_TIME_EXPONENT: u8 = 20;

pub(crate) struct Identity {
    pub(crate) uuid: [u8; 16],
    key: EcdsaKeyPair,
    chain: Vec<Vec<u8>>,
    measured: Vec<Measured>,
}

impl Identity {
    pub(crate) fn open(store: &Store, platform: &Platform) -> Result<Self, EndpointError> {
        let text = match store.read(IDENTITY_FILE)? {
            Some(kept) => kept,
            None => {
                let made = self_made(&platform.model)?.into_bytes();
                store.write(IDENTITY_FILE, &made, Access::Secret)?;
                made
            }
        };
        let (key, chain) =
            read(&text).map_err(|why| EndpointError::Identity { path: store.path(IDENTITY_FILE), why })?;
        let root =
            String::from_iter(chain.first().map(|der| pem::encode(&pem::Pem::new("CERTIFICATE", &**der))));
        if store.read(ROOT_FILE)?.as_deref() != Some(root.as_bytes()) {
            store.write(ROOT_FILE, root.as_bytes(), Access::Public)?;
        }
        let mut uuid =
            digest(&SHA256, key.public_key().as_ref()).as_ref().first_chunk().copied().unwrap_or([0; 16]);
        // Version 8: made by a method of our own.
        (uuid[6], uuid[8]) = (uuid[6] & 0x0f | 0x80, uuid[8] & 0x3f | 0x80);
        let description = digest(&SHA384, &serde_json::to_vec(platform).unwrap_or_default());
        let measured = [
            (1, MeasurementKind::FIRMWARE, own_program().map_err(EndpointError::Measure)?),
            (2, MeasurementKind::FIRMWARE_CONFIGURATION, description.as_ref().to_vec()),
            (3, MeasurementKind::VERSION, platform.firmware_version.clone().into_bytes()),
        ];
        let measured = measured.map(|(index, kind, content)| Measured { index, kind, content }).into();
        Ok(Self { uuid, key, chain, measured })
    }

    pub(crate) fn config(&self) -> Config {
        Config {
            // They are taken at the start, so they are not "fresh".
            flags: Flags::CERTIFICATES
                .with(Flags::CHALLENGE)
                .with(Flags::SIGNED_MEASUREMENTS)
                .with(Flags::CHUNKS),
            ct_exponent: SIGNING_TIME_EXPONENT,
            chains: [(0, self.chain.clone())].into(),
            ..Config::default()
        }
    }
}

impl Attester for Identity {
    fn sign(&mut self, _: u8, message: &[u8]) -> Option<Vec<u8>> {
        Some(self.key.sign(&SystemRandom::new(), message).ok()?.as_ref().to_vec())
    }

    fn measure(&mut self) -> Vec<Measured> {
        self.measured.clone()
    }

    fn nonce(&mut self) -> Option<Nonce> {
        ring::rand::generate(&SystemRandom::new()).ok().map(|random| random.expose())
    }
}

fn read(text: &[u8]) -> Result<(EcdsaKeyPair, Vec<Vec<u8>>), &'static str> {
    let blocks = pem::parse_many(text).map_err(|_| "its PEM is damaged")?;
    let tagged = |tag| blocks.iter().filter(move |block| block.tag() == tag).map(pem::Pem::contents);
    let key = tagged("PRIVATE KEY").next().ok_or("it has no PRIVATE KEY")?;
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, key, &SystemRandom::new());
    let key = key.map_err(|_| "its key is not ECDSA P-384")?;
    let leaf = tagged("CERTIFICATE").next_back().and_then(|der| X509Certificate::from_der(der).ok());
    if leaf.is_none_or(|(_, leaf)| *leaf.public_key().subject_public_key.data != *key.public_key().as_ref()) {
        return Err("its last certificate is not that of its key. Give the root first");
    }
    Ok((key, tagged("CERTIFICATE").map(Vec::from).collect()))
}

/// The root's key is thrown away, so the root vouches for this unit alone. Like a device's, neither expires.
fn self_made(model: &str) -> Result<String, rcgen::Error> {
    let new_key = || KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384);
    let (root_key, key) = (new_key()?, new_key()?);
    // A verifier finds a root by its name, so each unit's must differ.
    let unit = hex::encode(digest(&SHA256, key.public_key_raw()).as_ref().get(..8).unwrap_or_default());
    let named = |name: String| {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (date_time_ymd(1970, 1, 1), date_time_ymd(9999, 12, 31));
        params.use_authority_key_identifier_extension = true;
        params
    };
    let (mut root, mut leaf) = (named(format!("Root of {model} {unit}")), named(format!("{model} {unit}")));
    (root.is_ca, root.key_usages) =
        (IsCa::Ca(BasicConstraints::Constrained(0)), vec![KeyUsagePurpose::KeyCertSign]);
    (leaf.is_ca, leaf.key_usages) = (IsCa::ExplicitNoCa, vec![KeyUsagePurpose::DigitalSignature]);
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::Other(RESPONDER_AUTHENTICATION.into())];
    let first = root.self_signed(&root_key)?.pem();
    Ok(key.serialize_pem() + &first + &leaf.signed_by(&key, &Issuer::new(root, root_key))?.pem())
}

/// Its SHA-384.
fn own_program() -> io::Result<Vec<u8>> {
    let (mut file, mut hash, mut block) =
        (File::open("/proc/self/exe")?, Context::new(&SHA384), vec![0; 1 << 16]);
    loop {
        let length = file.read(&mut block)?;
        let Some(bytes @ [_, ..]) = block.get(..length) else { return Ok(hash.finish().as_ref().to_vec()) };
        hash.update(bytes);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_read_however_it_was_saved_and_a_chain_of_another_key_is_refused() {
        let (own, other) = (self_made("M").unwrap(), self_made("M").unwrap());
        let (_, chain) = read(own.as_bytes()).unwrap();
        let saved = format!("\u{feff}A note\r\n{}", own.replace('\n', "\r\n"));
        assert_eq!((chain.len(), read(saved.as_bytes()).unwrap().1), (2, chain));
        assert!(read((own + &other).as_bytes()).unwrap_err().contains("last certificate"));
    }
}
