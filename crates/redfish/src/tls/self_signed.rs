//! Our own certificate: made at first start, and made again only when it lacks a name.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair, PublicKeyData};
use sideband_store::{Access, Store};
use tokio_rustls::rustls::pki_types::DnsName;
use x509_parser::prelude::{FromDer, GeneralName, X509Certificate};

use super::{CERTIFICATE_FILE, KEY_FILE, read_chain, unusable};
use crate::StartError;

/// Tells our certificates from one that an operator put in place, which is never replaced.
const OUR_ORGANISATION: &str = "Sideband self-signed";
/// Names of earlier starts are kept up to this total, so that going back and forth changes nothing.
const MAX_NAMES: usize = 32;

/// Everything that a client may call this server.
fn names(listen: IpAddr) -> Result<Vec<String>, StartError> {
    let mut addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
    if listen.is_unspecified() {
        let interfaces = if_addrs::get_if_addrs().map_err(StartError::Addresses)?;
        addresses.extend(
            interfaces.iter().map(if_addrs::Interface::ip).filter(|ip| listen.is_ipv6() || ip.is_ipv4()),
        );
    } else {
        addresses.push(listen.to_canonical());
    }
    let host = rustix::system::uname().nodename().to_string_lossy().to_lowercase();
    let hosts =
        [host, "localhost".into()].into_iter().filter(|name| DnsName::try_from(name.as_str()).is_ok());
    Ok(hosts.chain(addresses.iter().map(IpAddr::to_string)).collect())
}

pub(super) fn ensure(store: &Store, listen: IpAddr) -> Result<(), StartError> {
    let wanted = names(listen)?;
    let stored = store.read(CERTIFICATE_FILE)?.map(|pem| Stored::parse(&pem)).transpose();
    let stored = stored.map_err(|why| unusable(store, CERTIFICATE_FILE, why))?;
    if stored.as_ref().is_some_and(|stored| !stored.is_ours) {
        return Ok(());
    }
    let key = own_key(store)?;
    let earlier = stored.filter(|stored| stored.public_key == key.subject_public_key_info());
    let earlier = earlier.map(|stored| stored.names).unwrap_or_default();
    if wanted.iter().all(|name| earlier.contains(name)) {
        return Ok(());
    } else if !earlier.is_empty() {
        let path = store.path(CERTIFICATE_FILE);
        tracing::warn!("{} was made again, to cover a new name: clients need a fresh copy", path.display());
    }

    let certificate = self_signed(merged(wanted, earlier), &key)?;
    Ok(store.write(CERTIFICATE_FILE, certificate.as_bytes(), Access::Public)?)
}

fn merged(wanted: Vec<String>, earlier: Vec<String>) -> Vec<String> {
    let most = MAX_NAMES.max(wanted.len());
    let mut names = Vec::new();
    for name in wanted.into_iter().chain(earlier) {
        if !names.contains(&name) && names.len() < most {
            names.push(name);
        }
    }
    names
}

fn own_key(store: &Store) -> Result<KeyPair, StartError> {
    if let Some(pem) = store.read(KEY_FILE)? {
        return KeyPair::from_pem(&String::from_utf8_lossy(&pem))
            .map_err(|why| unusable(store, KEY_FILE, why));
    }
    // Every new connection costs a signature, and ring's P-256 is far faster than its P-384.
    let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
    store.write(KEY_FILE, key.serialize_pem().as_bytes(), Access::Secret)?;
    Ok(key)
}

fn self_signed(names: Vec<String>, key: &KeyPair) -> Result<String, StartError> {
    let common_name = names.first().cloned().unwrap_or_default();
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.distinguished_name.push(DnType::OrganizationName, OUR_ORGANISATION);
    // A BMC often starts without the time, so the dates cannot depend on it. RFC 5280 names this end for "never".
    params.not_before = time::macros::datetime!(2000-01-01 0:00 UTC);
    params.not_after = time::macros::datetime!(9999-12-31 23:59:59 UTC);
    // Browsers refuse a second certificate with the same issuer and serial number.
    params.serial_number = Some(sideband_service::random::<16>()?.to_vec().into());
    params.is_ca = IsCa::ExplicitNoCa;
    params.use_authority_key_identifier_extension = true;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    Ok(params.self_signed(key)?.pem())
}

struct Stored {
    is_ours: bool,
    names: Vec<String>,
    public_key: Vec<u8>,
}

impl Stored {
    fn parse(pem: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        let der = read_chain(pem)?.swap_remove(0);
        let (_, certificate) = X509Certificate::from_der(&der)?;
        let name = |name: &GeneralName| match *name {
            GeneralName::DNSName(host) => Some(host.to_owned()),
            GeneralName::IPAddress(bytes) => {
                let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
                address
                    .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from))
                    .ok()
                    .map(|ip| ip.to_string())
            }
            _ => None,
        };
        let alternatives = certificate.subject_alternative_name()?;
        Ok(Self {
            is_ours: certificate.issuer().iter_organization().any(|o| o.as_str() == Ok(OUR_ORGANISATION)),
            names: alternatives.iter().flat_map(|all| &all.value.general_names).filter_map(name).collect(),
            public_key: certificate.public_key().raw.to_vec(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tls::{Tls, read};

    fn certificate_after_start(store: &Store, listen: &str) -> Vec<u8> {
        Tls::open(store, listen.parse().unwrap()).unwrap();
        read(store, CERTIFICATE_FILE).unwrap()
    }

    #[test]
    fn the_certificate_changes_only_to_gain_a_name() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let first = certificate_after_start(&store, "127.0.0.2");
        assert_eq!(certificate_after_start(&store, "127.0.0.1"), first);
        let second = certificate_after_start(&store, "127.0.0.3");
        let (old, new) = (Stored::parse(&first).unwrap(), Stored::parse(&second).unwrap());
        assert_eq!(old.public_key, new.public_key);
        for name in ["localhost", "127.0.0.1", "::1", "127.0.0.2", "127.0.0.3"] {
            assert!(new.names.iter().any(|covered| covered == name), "{name}");
        }
        assert_eq!(certificate_after_start(&store, "127.0.0.2"), second);
        std::fs::remove_file(store.path(KEY_FILE)).unwrap();
        assert_ne!(certificate_after_start(&store, "127.0.0.2"), second);
    }

    #[test]
    fn the_oldest_names_make_room_and_none_that_this_start_needs_is_left_out() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let addresses = Vec::from_iter((2..42).map(|last| format!("127.0.0.{last}")));
        let certificates = Vec::from_iter(addresses.iter().map(|it| certificate_after_start(&store, it)));
        let names = Stored::parse(&certificates[39]).unwrap().names;
        assert_eq!(names.len(), 32);
        assert!(addresses[20..].iter().all(|it| names.contains(it)) && !names.contains(&addresses[0]));
        assert_eq!(merged(addresses.clone(), names), addresses);
    }

    #[test]
    fn an_operators_certificate_is_kept_and_a_wrong_key_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let write = |name, pem: String| store.write(name, pem.as_bytes(), Access::Secret).unwrap();
        let theirs = rcgen::generate_simple_self_signed(["bmc.example".to_owned()]).unwrap();
        write(CERTIFICATE_FILE, theirs.cert.pem());
        write(KEY_FILE, theirs.signing_key.serialize_pem());
        assert_eq!(certificate_after_start(&store, "127.0.0.1"), theirs.cert.pem().as_bytes());
        write(KEY_FILE, KeyPair::generate().unwrap().serialize_pem());
        let error = Tls::open(&store, Ipv4Addr::LOCALHOST.into()).err().unwrap().to_string();
        assert!(error.contains("key.pem"), "{error}");
    }
}
