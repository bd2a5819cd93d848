//! The simulated vendor's certificate authority, and the identities that it gives to devices.
//!
//! In a folder: `ca.pem` is the root, for others to trust. `authority.json` holds the issuing CA with
//! its key, and `devices/` a key and chain for each serial number.

use std::path::{Path, PathBuf};

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, SanType, date_time_ymd,
};
use serde::{Deserialize, Serialize};
use sideband_attest::crypto::Hash;
use sideband_store::{Access, Document, Store, StoreError};

const VENDOR: &str = "Sideband Simulator";
const UNKNOWN_VENDOR: &str = "Unknown Simulated Vendor";
const ROOT_FILE: &str = "ca.pem";
/// DSP0274's otherName, which holds `maker:product:serial`.
const DEVICE_INFO: [u64; 9] = [1, 3, 6, 1, 4, 1, 412, 274, 1];
const RESPONDER_AUTHENTICATION: [u64; 9] = [1, 3, 6, 1, 4, 1, 412, 274, 3];

#[derive(Debug, thiserror::Error)]
pub enum PkiError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot make the simulator's certificates: {0}")]
    Issue(#[from] rcgen::Error),
    #[error("the simulator cannot sign with its key: {0}")]
    Key(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Curve {
    P256,
    P384,
}

/// What is wrong with an identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    Expired,
    /// Under another root that bears the vendor's name.
    Untrusted,
    /// Under the root of a vendor that nobody trusts.
    UnknownVendor,
}

/// A device's key and chain.
#[derive(Clone, PartialEq, Eq)]
pub struct Identity {
    /// DER, root first.
    pub certificates: Vec<Vec<u8>>,
    /// PKCS #8.
    pub key: Vec<u8>,
}

pub struct Pki {
    vendor: &'static str,
    root_pem: String,
    /// The issuing CA. The root's key signs it and is thrown away.
    authority: Identity,
    store: Option<Store>,
}

#[derive(Serialize, Deserialize)]
struct StoredAuthority {
    pem: String,
}

impl Document for StoredAuthority {
    const NAME: &'static str = "authority.json";
    const VERSION: u32 = 1;
    const ACCESS: Access = Access::Secret;
}

impl Pki {
    /// Loads the authority in `folder`, or makes one there.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, PkiError> {
        let store = Store::open(folder)?;
        let authority = match store.load::<StoredAuthority>()? {
            Some(stored) => Identity::from_pem(stored.pem.as_bytes()).ok_or_else(|| StoreError::Damaged {
                path: store.path(StoredAuthority::NAME),
                why: "it lacks a key or its certificates".to_owned(),
            })?,
            None => new_authority(VENDOR)?,
        };
        store.save(&StoredAuthority { pem: authority.to_pem() })?;
        let pki = Self::with(VENDOR, authority);
        store.write(ROOT_FILE, pki.root_pem.as_bytes(), Access::Public)?;
        Ok(Self { store: Some(store), ..pki })
    }

    /// An authority that keeps nothing: each call of [`Pki::identity`] makes a new key.
    pub fn in_memory() -> Result<Self, PkiError> {
        Self::of_vendor(VENDOR)
    }

    /// The root to trust.
    pub fn root_pem(&self) -> &str {
        &self.root_pem
    }

    /// The simulator's folder, unless this is in memory.
    pub(crate) fn store(&self) -> Option<Store> {
        self.store.clone()
    }

    /// Where [`Pki::root_pem`] lies, unless this is in memory.
    pub fn root_path(&self) -> Option<PathBuf> {
        self.store.as_ref().map(|store| store.path(ROOT_FILE))
    }

    /// The P-384 identity of the device with this serial number, the same on every start.
    pub fn identity(&self, serial: &str) -> Result<Identity, PkiError> {
        let Some(store) = &self.store else { return self.issue(serial, Curve::P384) };
        let name = file_name(serial);
        let kept = store.read(&name)?.and_then(|pem| Identity::from_pem(&pem));
        // One from an earlier authority is of no more use than a damaged one.
        if let Some(identity) =
            kept.filter(|kept| kept.certificates.starts_with(&self.authority.certificates))
        {
            return Ok(identity);
        }
        let identity = self.issue(serial, Curve::P384)?;
        store.write(&name, identity.to_pem().as_bytes(), Access::Secret)?;
        Ok(identity)
    }

    /// A new identity, which is not kept.
    pub fn issue(&self, serial: &str, curve: Curve) -> Result<Identity, PkiError> {
        self.certify(device_params(self.vendor, serial), curve)
    }

    /// A new P-384 identity that must not pass, and is not kept.
    pub fn flawed(&self, serial: &str, flaw: Flaw) -> Result<Identity, PkiError> {
        match flaw {
            Flaw::Expired => {
                let mut params = device_params(self.vendor, serial);
                params.not_after = date_time_ymd(2021, 1, 1);
                self.certify(params, Curve::P384)
            }
            Flaw::Untrusted => Self::of_vendor(self.vendor)?.issue(serial, Curve::P384),
            Flaw::UnknownVendor => Self::of_vendor(UNKNOWN_VENDOR)?.issue(serial, Curve::P384),
        }
    }

    fn of_vendor(vendor: &'static str) -> Result<Self, PkiError> {
        Ok(Self::with(vendor, new_authority(vendor)?))
    }

    fn with(vendor: &'static str, authority: Identity) -> Self {
        let root_pem =
            authority.certificates.first().map(|root| to_pem("CERTIFICATE", root)).unwrap_or_default();
        Self { vendor, root_pem, authority, store: None }
    }

    fn certify(&self, params: CertificateParams, curve: Curve) -> Result<Identity, PkiError> {
        let issuer =
            Issuer::new(issuing_params(self.vendor), KeyPair::try_from(self.authority.key.as_slice())?);
        let key = new_key(curve)?;
        let mut certificates = self.authority.certificates.clone();
        certificates.push(params.signed_by(&key, &issuer)?.der().to_vec());
        Ok(Identity { certificates, key: key.serialize_der() })
    }
}

impl Identity {
    fn to_pem(&self) -> String {
        let certificates = self.certificates.iter().map(|der| to_pem("CERTIFICATE", der));
        std::iter::once(to_pem("PRIVATE KEY", &self.key)).chain(certificates).collect()
    }

    fn from_pem(text: &[u8]) -> Option<Self> {
        let mut blocks = pem::parse_many(text).ok()?.into_iter().map(pem::Pem::into_contents);
        let key = blocks.next().filter(|key| KeyPair::try_from(key.as_slice()).is_ok())?;
        Some(Self { key, certificates: blocks.collect() }).filter(|identity| identity.certificates.len() >= 2)
    }
}

fn to_pem(tag: &str, der: &[u8]) -> String {
    pem::encode_config(
        &pem::Pem::new(tag, der),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    )
}

/// A serial number may hold any character, so a hash of it names the file.
fn file_name(serial: &str) -> String {
    let hash: Vec<u8> = Hash::Sha256.digest(serial.as_bytes()).into_iter().take(8).collect();
    format!("devices/{}.pem", hex::encode(hash))
}

fn new_key(curve: Curve) -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(match curve {
        Curve::P256 => &rcgen::PKCS_ECDSA_P256_SHA256,
        Curve::P384 => &rcgen::PKCS_ECDSA_P384_SHA384,
    })
}

fn new_authority(vendor: &str) -> Result<Identity, rcgen::Error> {
    let (root_params, root_key, key) =
        (authority_params(vendor, "Root CA", 1), new_key(Curve::P384)?, new_key(Curve::P384)?);
    let root = root_params.self_signed(&root_key)?;
    let issuing = issuing_params(vendor).signed_by(&key, &Issuer::new(root_params, root_key))?;
    Ok(Identity { certificates: vec![root.der().to_vec(), issuing.der().to_vec()], key: key.serialize_der() })
}

fn issuing_params(vendor: &str) -> CertificateParams {
    authority_params(vendor, "Device CA", 0)
}

fn authority_params(vendor: &str, name: &str, authorities_below: u8) -> CertificateParams {
    let mut params = params(vendor, name);
    params.is_ca = IsCa::Ca(BasicConstraints::Constrained(authorities_below));
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    params
}

fn device_params(vendor: &str, serial: &str) -> CertificateParams {
    let mut params = params(vendor, serial);
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::Other(RESPONDER_AUTHENTICATION.to_vec())];
    params.subject_alt_names =
        vec![SanType::OtherName((DEVICE_INFO.to_vec(), format!("{vendor}:Accelerator:{serial}").into()))];
    params
}

/// Like real device certificates, these never expire.
fn params(vendor: &str, name: &str) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::OrganizationName, vendor);
    params.distinguished_name.push(DnType::CommonName, name);
    params.not_before = date_time_ymd(1970, 1, 1);
    params.not_after = date_time_ymd(9999, 12, 31);
    params.use_authority_key_identifier_extension = true;
    params
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_second_start_finds_the_same_root_and_keys() {
        let folder = tempfile::tempdir().unwrap();
        let first = Pki::open(folder.path()).unwrap();
        let identity = first.identity("../GPU 1").unwrap();
        fs::remove_file(first.root_path().unwrap()).unwrap();
        let second = Pki::open(folder.path()).unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("ca.pem")).unwrap(), first.root_pem());
        assert!(second.identity("../GPU 1").unwrap() == identity);
        assert!(second.identity("GPU 2").unwrap().key != identity.key);
        for name in [StoredAuthority::NAME, &file_name("GPU 2")] {
            assert_eq!(fs::metadata(folder.path().join(name)).unwrap().permissions().mode() & 0o777, 0o600);
        }
    }

    #[test]
    fn a_new_authority_gives_its_devices_new_chains() {
        let folder = tempfile::tempdir().unwrap();
        let old = Pki::open(folder.path()).unwrap().identity("1").unwrap();
        fs::remove_file(folder.path().join(StoredAuthority::NAME)).unwrap();
        let pki = Pki::open(folder.path()).unwrap();
        let root = &pki.identity("1").unwrap().certificates[0];
        assert_ne!(root, &old.certificates[0]);
        assert_eq!(to_pem("CERTIFICATE", root), pki.root_pem());
    }
}
