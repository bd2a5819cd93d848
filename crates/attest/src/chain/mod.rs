//! Trusted roots, and whether a device's certificate chain leads to one.

mod path;
#[cfg(test)]
mod tests;

use std::time::SystemTime;

use sideband_model::inventory::Check;
use sideband_wire::spdm::CertificateChain;
use x509_parser::prelude::{FromDer, X509Certificate, X509Name};

use crate::FormatError;
use crate::crypto::Hash;

pub(crate) const MAX_CERTIFICATES: usize = 16;

/// The certificates that are trusted to vouch for devices.
#[derive(Debug, Clone, Default)]
pub struct Roots {
    /// DER, each known to parse.
    certificates: Vec<Vec<u8>>,
}

/// The certificates of one slot, root first.
pub(crate) struct Chain<'a>(Vec<X509Certificate<'a>>);

impl<'a> Chain<'a> {
    /// Reads a slot's content.
    pub(crate) fn parse(slot: &'a [u8], hash: Hash) -> Result<Self, String> {
        let CertificateChain { root_hash, certificates: mut rest } =
            CertificateChain::decode(slot, hash.size()).map_err(|error| error.to_string())?;
        let mut certificates = Vec::new();
        while !rest.is_empty() {
            let number = certificates.len() + 1;
            if number > MAX_CERTIFICATES {
                return Err(format!("it has more than the limit of {MAX_CERTIFICATES} certificates"));
            }
            let parsed = X509Certificate::from_der(rest);
            let (after, certificate) =
                parsed.map_err(|why| format!("certificate {number} is malformed: {why}"))?;
            certificates.push(certificate);
            rest = after;
        }
        let first = certificates.first().ok_or("it has no certificates")?;
        // A device may leave its root out, and then the hash is of a certificate that is not here.
        if same_name(first.subject(), first.issuer()) && hash.digest(first.as_raw()) != root_hash {
            return Err("its root hash is not the hash of its root".to_owned());
        }
        Ok(Self(certificates))
    }

    pub(crate) fn leaf_key(&self) -> &[u8] {
        self.0.last().map_or(&[], |leaf| &leaf.public_key().subject_public_key.data)
    }

    pub(crate) fn to_der(&self) -> Vec<Vec<u8>> {
        self.0.iter().map(|certificate| certificate.as_raw().to_vec()).collect()
    }
}

impl Roots {
    /// In DER.
    pub fn certificates(&self) -> &[Vec<u8>] {
        &self.certificates
    }

    /// Trusts every certificate in a PEM text.
    pub fn add_pem(&mut self, text: &str) -> Result<(), FormatError> {
        let blocks =
            pem::parse_many(text).map_err(|why| FormatError::new(format!("it is not PEM: {why}")))?;
        let found: Vec<_> = blocks.into_iter().filter(|block| block.tag() == "CERTIFICATE").collect();
        if found.is_empty() {
            return Err(FormatError::new(
                "it holds no certificate between BEGIN CERTIFICATE and END CERTIFICATE lines",
            ));
        }
        if text.matches("-----BEGIN CERTIFICATE-----").count() > found.len() {
            return Err(FormatError::new("a certificate in it lacks its END CERTIFICATE line"));
        }
        for (block, number) in found.iter().zip(1..) {
            X509Certificate::from_der(block.contents())
                .map_err(|why| FormatError::new(format!("certificate {number} is malformed: {why}")))?;
        }
        self.certificates.extend(found.into_iter().map(pem::Pem::into_contents));
        Ok(())
    }

    /// The verdict on a slot's content.
    pub(crate) fn judge(&self, slot: &[u8], hash: Hash, now: Option<SystemTime>) -> Check {
        Chain::parse(slot, hash)
            .map_or_else(Check::Failed, |Chain(chain)| self.judge_certificates(&chain, now))
    }

    /// The root comes first.
    pub(crate) fn judge_certificates(&self, chain: &[X509Certificate<'_>], now: Option<SystemTime>) -> Check {
        let parsed = self.certificates.iter().filter_map(|der| X509Certificate::from_der(der).ok());
        let roots: Vec<_> = parsed.map(|(_, root)| root).collect();
        let mut refusal = None;
        for path in roots.iter().filter_map(|root| path_from(root, chain)) {
            match path::check(&path, now) {
                Ok(()) => return Check::Passed,
                Err(why) => refusal = Some(why),
            }
        }
        if let Some(why) = refusal.or_else(|| path::check(&chain.iter().collect::<Vec<_>>(), now).err()) {
            return Check::Failed(why);
        }
        let issuer = chain.first().map(|first| first.issuer().to_string()).unwrap_or_default();
        match roots.iter().find(|root| chain.iter().any(|certificate| claims(certificate, root))) {
            Some(root) => Check::Failed(format!(
                "it claims the vendor of the trusted root \"{}\", but does not lead to that root",
                root.subject()
            )),
            None => Check::Unverified(format!("no root is trusted for its issuer, \"{issuer}\"")),
        }
    }
}

/// Such as `O=Acme, CN=Device CA`. Empty if `der` is no certificate.
pub fn certificate_subject(der: &[u8]) -> String {
    X509Certificate::from_der(der)
        .map(|(_, certificate)| certificate.subject().to_string())
        .unwrap_or_default()
}

/// The chain as `root` would vouch for it. The trusted copy of a root replaces the device's, whose
/// limits nothing signs.
fn path_from<'c, 'a>(
    root: &'c X509Certificate<'a>,
    chain: &'c [X509Certificate<'a>],
) -> Option<Vec<&'c X509Certificate<'a>>> {
    let is_root = |certificate: &X509Certificate<'_>| {
        same_name(certificate.subject(), root.subject())
            && certificate.public_key().raw == root.public_key().raw
    };
    if chain.iter().any(is_root) {
        return Some(
            chain.iter().map(|certificate| if is_root(certificate) { root } else { certificate }).collect(),
        );
    }
    let first = chain.first()?;
    let root_left_out =
        same_name(first.issuer(), root.subject()) && !same_name(first.issuer(), first.subject());
    root_left_out.then(|| std::iter::once(root).chain(chain).collect())
}

/// Whether a certificate names `root` as its issuer, or bears its organisation.
fn claims(certificate: &X509Certificate<'_>, root: &X509Certificate<'_>) -> bool {
    let organisations = |name: &X509Name<'_>| -> Vec<String> {
        name.iter_organization()
            .filter_map(|value| value.as_str().ok())
            .map(|text| text.trim().to_lowercase())
            .collect()
    };
    let trusted = organisations(root.subject());
    same_name(certificate.issuer(), root.subject())
        || [certificate.subject(), certificate.issuer()]
            .into_iter()
            .flat_map(organisations)
            .any(|name| trusted.contains(&name))
}

/// Names are equal across string encodings, which a device's own CA may choose differently.
fn same_name(left: &X509Name<'_>, right: &X509Name<'_>) -> bool {
    let attributes = |name: &X509Name<'_>| -> Vec<_> {
        name.iter_attributes()
            .map(|attribute| (attribute.attr_type().as_bytes().to_vec(), attribute.as_slice().to_vec()))
            .collect()
    };
    attributes(left) == attributes(right)
}
