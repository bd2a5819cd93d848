//! Which servers to trust.

use std::sync::Arc;

use tokio_rustls::rustls::client::WebPkiServerVerifier;
use tokio_rustls::rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use tokio_rustls::rustls::crypto::{self, CryptoProvider, ring};
use tokio_rustls::rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use tokio_rustls::rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Trust {
    Anyone,
    /// The server must show one of these itself, or a certificate for its name that one of them issued.
    Only(Vec<CertificateDer<'static>>),
}

#[derive(Debug)]
struct Verifier {
    trusted: Trust,
    provider: Arc<CryptoProvider>,
}

pub(crate) fn client_config(trusted: Trust) -> Result<ClientConfig, Error> {
    #[expect(
        deprecated,
        reason = "only for want of post-quantum key exchange; ring is our one crypto library"
    )]
    let provider = Arc::new(ring::default_provider());
    let builder =
        ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions()?;
    Ok(builder
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { trusted, provider }))
        .with_no_client_auth())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        // What `openssl req -x509` makes is a CA's certificate, which path validation refuses as a leaf.
        let trusted = match &self.trusted {
            Trust::Only(trusted) if !trusted.contains(leaf) => trusted,
            _ => return Ok(ServerCertVerified::assertion()),
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().cloned());
        let by_path =
            WebPkiServerVerifier::builder_with_provider(roots.into(), self.provider.clone()).build();
        by_path.map_err(|why| Error::General(why.to_string()))?.verify_server_cert(
            leaf,
            intermediates,
            name,
            ocsp,
            now,
        )
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            leaf,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            leaf,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
