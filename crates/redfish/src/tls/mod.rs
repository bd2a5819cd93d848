//! The HTTPS certificate, which can be replaced while the server runs.

mod self_signed;

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use rcgen::{CertificateParams, KeyPair};
use sideband_service::lock;
use sideband_store::{Access, Store, StoreError};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::{self, ServerConfig};
use x509_parser::prelude::{FromDer, X509Certificate};

use crate::StartError;

/// In the state folder.
pub const CERTIFICATE_FILE: &str = "tls/cert.pem";
const KEY_FILE: &str = "tls/key.pem";
/// The key of the last signing request, until its certificate comes.
const REQUEST_KEY_FILE: &str = "tls/request-key.pem";
/// A new chain and its key together, so that a power cut cannot leave one without the other.
const INCOMING_FILE: &str = "tls/incoming.pem";

/// Leaf first.
pub(crate) type Chain = Vec<CertificateDer<'static>>;

pub(crate) struct Tls {
    store: Store,
    served: Mutex<(Arc<ServerConfig>, Chain)>,
    /// Held while the files change.
    turn: Mutex<()>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Refusal {
    #[error("Its own key cannot be used: {0}.")]
    UnusableKey(String),
    #[error(
        "The first certificate is not for the key in use, nor for that of the last GenerateCSR. Add its private key, unencrypted."
    )]
    NoKey,
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Tls {
    /// Makes or loads the certificate, so that it covers `listen`.
    pub(crate) fn open(store: &Store, listen: IpAddr) -> Result<Self, StartError> {
        if let Some(incoming) = store.read(INCOMING_FILE)? {
            let chain = read_chain(&incoming).map_err(|why| unusable(store, INCOMING_FILE, why))?;
            let key = PrivateKeyDer::from_pem_slice(&incoming)
                .map_err(|why| unusable(store, INCOMING_FILE, why))?;
            install(store, &chain, &key)?;
        }
        self_signed::ensure(store, listen)?;
        let chain = read_chain(&read(store, CERTIFICATE_FILE)?)
            .map_err(|why| unusable(store, CERTIFICATE_FILE, why))?;
        let config = config(&chain, &read(store, KEY_FILE)?).map_err(|why| unusable(store, KEY_FILE, why))?.0;
        Ok(Self { store: store.clone(), served: Mutex::new((config, chain)), turn: Mutex::default() })
    }

    pub(crate) fn acceptor(&self) -> TlsAcceptor {
        lock(&self.served).0.clone().into()
    }

    pub(crate) fn chain(&self) -> Chain {
        lock(&self.served).1.clone()
    }

    /// `text` is the PEM that `chain` came from, which may hold its key too. Open connections go on. This blocks.
    pub(crate) fn replace(&self, chain: Chain, text: &str) -> Result<(), Refusal> {
        let _turn = lock(&self.turn);
        let (config, key) = if text.contains("PRIVATE KEY-----") {
            config(&chain, text.as_bytes()).map_err(Refusal::UnusableKey)?
        } else {
            let keys = [self.store.read(REQUEST_KEY_FILE)?, self.store.read(KEY_FILE)?];
            keys.iter().flatten().find_map(|key| config(&chain, key).ok()).ok_or(Refusal::NoKey)?
        };
        self.store.write(INCOMING_FILE, (chain_pem(&chain) + &key_pem(&key)).as_bytes(), Access::Secret)?;
        *lock(&self.served) = (config, chain.clone());
        Ok(install(&self.store, &chain, &key)?)
    }

    /// A signing request, in PEM, for a new key that never leaves the BMC. This blocks.
    pub(crate) fn request(
        &self,
        params: &CertificateParams,
        curve: &'static rcgen::SignatureAlgorithm,
    ) -> Result<String, StartError> {
        let _turn = lock(&self.turn);
        let key = KeyPair::generate_for(curve)?;
        let request = params.serialize_request(&key)?.pem()?;
        self.store.write(REQUEST_KEY_FILE, key.serialize_pem().as_bytes(), Access::Secret)?;
        Ok(request)
    }
}

/// The certificates in a PEM text, and nothing else of it.
pub(crate) fn read_chain(text: &[u8]) -> Result<Chain, String> {
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    // The parser's own message may quote a line of a key.
    let chain: Chain =
        CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>().map_err(|_| "its PEM is damaged")?;
    match chain.iter().position(|der| X509Certificate::from_der(der).is_err()) {
        Some(index) => Err(format!("its certificate {} is not X.509", index + 1)),
        None if chain.is_empty() => Err("it holds no PEM certificate".into()),
        None => Ok(chain),
    }
}

/// For when we are the client.
pub(crate) fn trust<'a>(verify: bool, pems: impl Iterator<Item = &'a String>) -> sideband_client::Trust {
    let certificates = pems.filter_map(|pem| read_chain(pem.as_bytes()).ok()).flatten();
    if verify { sideband_client::Trust::Only(certificates.collect()) } else { sideband_client::Trust::Anyone }
}

pub(crate) fn chain_pem(chain: &Chain) -> String {
    chain.iter().map(|der| to_pem("CERTIFICATE", der)).collect()
}

fn key_pem(key: &PrivateKeyDer) -> String {
    let label = match key {
        PrivateKeyDer::Pkcs1(_) => "RSA PRIVATE KEY",
        PrivateKeyDer::Sec1(_) => "EC PRIVATE KEY",
        _ => "PRIVATE KEY",
    };
    to_pem(label, key.secret_der())
}

fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(
        &pem::Pem::new(label, der),
        pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF),
    )
}

fn install(store: &Store, chain: &Chain, key: &PrivateKeyDer) -> Result<(), StoreError> {
    store.write(KEY_FILE, key_pem(key).as_bytes(), Access::Secret)?;
    store.write(CERTIFICATE_FILE, chain_pem(chain).as_bytes(), Access::Public)?;
    store.remove(INCOMING_FILE)
}

/// With the first key in `pem`, if that is the leaf's.
fn config(chain: &Chain, pem: &[u8]) -> Result<(Arc<ServerConfig>, PrivateKeyDer<'static>), String> {
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(pem);
    let key = PrivateKeyDer::from_pem_slice(pem).map_err(|_| "it is not an unencrypted PEM key")?;
    #[expect(
        deprecated,
        reason = "only for want of post-quantum key exchange; ring is our one crypto library"
    )]
    let config = ServerConfig::builder_with_provider(Arc::new(ring::default_provider()))
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain.clone(), key.clone_key()));
    let mut config = config.map_err(|why| match why {
        rustls::Error::InconsistentKeys(_) => "it is not the key of the first certificate".into(),
        other => other.to_string(),
    })?;
    config.alpn_protocols = vec![b"http/1.1".into(), b"http/1.0".into()];
    Ok((Arc::new(config), key))
}

fn read(store: &Store, name: &str) -> Result<Vec<u8>, StartError> {
    store.read(name)?.ok_or_else(|| unusable(store, name, "it is missing"))
}

fn unusable(store: &Store, name: &str, why: impl ToString) -> StartError {
    StartError::UnusableTlsFile { path: store.path(name), why: why.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_between_the_new_key_and_its_certificate_is_made_good_at_the_next_start() {
        let folder = tempfile::tempdir().unwrap();
        let (store, listen) = (Store::open(&folder).unwrap(), [127, 0, 0, 1].into());
        Tls::open(&store, listen).unwrap();
        let new = rcgen::generate_simple_self_signed(["bmc.example".to_owned()]).unwrap();
        let key = new.signing_key.serialize_pem();
        store.write(INCOMING_FILE, (new.cert.pem() + &key).as_bytes(), Access::Secret).unwrap();
        store.write(KEY_FILE, key.as_bytes(), Access::Secret).unwrap();
        assert_eq!(Tls::open(&store, listen).unwrap().chain(), [new.cert.der().clone()]);
        assert_eq!(store.read(INCOMING_FILE).unwrap(), None);
    }
}
