//! The rules for a certification path (RFC 5280, and DSP0274's for the leaf).

use std::time::SystemTime;

use time::OffsetDateTime;
use x509_parser::prelude::{X509Certificate, X509Error, X509Version};

use super::same_name;

/// SHA-1 and MD5 are left out on purpose.
const SIGNATURE_ALGORITHMS: [&str; 6] = [
    "1.2.840.10045.4.3.2",   // ECDSA with SHA-256
    "1.2.840.10045.4.3.3",   // ECDSA with SHA-384
    "1.2.840.113549.1.1.10", // RSASSA-PSS, which is checked only with SHA-2
    "1.2.840.113549.1.1.11", // RSA with SHA-256
    "1.2.840.113549.1.1.12", // RSA with SHA-384
    "1.2.840.113549.1.1.13", // RSA with SHA-512
];

/// Extensions that may be critical: those checked here, and those that describe and do not restrict.
const KNOWN_EXTENSIONS: [&str; 10] = [
    "2.5.29.15",             // key usage
    "2.5.29.17",             // subject alternative name
    "2.5.29.19",             // basic constraints
    "2.5.29.32",             // certificate policies
    "2.5.29.37",             // extended key usage
    "1.3.6.1.4.1.412.274.2", // DMTF hardware identity
    "1.3.6.1.4.1.412.274.6", // DMTF SPDM extension
    "2.23.133.5.4.1",        // DICE TcbInfo
    "2.23.133.5.4.4",        // DICE Ueid
    "2.23.133.5.4.5",        // DICE MultiTcbInfo
];

const RESPONDER_AUTHENTICATION: &str = "1.3.6.1.4.1.412.274.3";
const REQUESTER_AUTHENTICATION: &str = "1.3.6.1.4.1.412.274.4";

/// Checks a path, root first. Dates are not checked while the clock is unset.
pub(super) fn check(path: &[&X509Certificate<'_>], now: Option<SystemTime>) -> Result<(), String> {
    let mut issuer = None;
    for (position, certificate) in path.iter().enumerate() {
        let role = match (path.len() - position).checked_sub(2) {
            Some(authorities_below) => check_authority(certificate, authorities_below, position == 0),
            None => check_leaf(certificate),
        };
        issuer
            .map_or(Ok(()), |issuer| check_link(certificate, issuer))
            .and(check_extensions(certificate))
            .and(role)
            .and(now.map_or(Ok(()), |now| check_dates(certificate, now)))
            .map_err(|why| format!("\"{}\" {why}", certificate.subject()))?;
        issuer = Some(*certificate);
    }
    Ok(())
}

fn check_link(certificate: &X509Certificate<'_>, issuer: &X509Certificate<'_>) -> Result<(), String> {
    let algorithm = certificate.signature_algorithm.algorithm.to_id_string();
    if !same_name(certificate.issuer(), issuer.subject()) {
        Err(format!("names \"{}\" as its issuer, but follows \"{}\"", certificate.issuer(), issuer.subject()))
    } else if !SIGNATURE_ALGORITHMS.contains(&algorithm.as_str()) {
        Err(format!("is signed with algorithm {algorithm}, which is not allowed"))
    } else if certificate.signature_algorithm.algorithm != certificate.tbs_certificate.signature.algorithm {
        Err("names two different signature algorithms".to_owned())
    } else {
        certificate.verify_signature(Some(issuer.public_key())).map_err(|error| match error {
            X509Error::SignatureUnsupportedAlgorithm => {
                "is signed with a key or hash that is not allowed".to_owned()
            }
            _ => format!("is not signed by \"{}\"", issuer.subject()),
        })
    }
}

fn check_extensions(certificate: &X509Certificate<'_>) -> Result<(), String> {
    certificate.extensions_map().map_err(malformed)?;
    let mut critical = certificate
        .iter_extensions()
        .filter(|extension| extension.critical)
        .map(|extension| extension.oid.to_id_string());
    match critical.find(|oid| !KNOWN_EXTENSIONS.contains(&oid.as_str())) {
        Some(oid) => Err(format!("has the unknown critical extension {oid}")),
        None => Ok(()),
    }
}

fn check_authority(
    certificate: &X509Certificate<'_>,
    authorities_below: usize,
    is_root: bool,
) -> Result<(), String> {
    // Version 1 has no extensions with which to say that it is a CA.
    if is_root && certificate.version() == X509Version::V1 {
        return Ok(());
    }
    let constraints = certificate.basic_constraints().map_err(malformed)?;
    let constraints = constraints
        .filter(|constraints| constraints.value.ca)
        .ok_or("issues a certificate, but is not a CA")?;
    if let Some(limit) =
        constraints.value.path_len_constraint.filter(|limit| (*limit as usize) < authorities_below)
    {
        return Err(format!("allows {limit} CAs below it, but has {authorities_below}"));
    }
    if certificate.key_usage().map_err(malformed)?.is_some_and(|usage| !usage.value.key_cert_sign()) {
        return Err("has a key usage that forbids signing certificates".to_owned());
    }
    Ok(())
}

fn check_leaf(certificate: &X509Certificate<'_>) -> Result<(), String> {
    if certificate.basic_constraints().map_err(malformed)?.is_some_and(|constraints| constraints.value.ca) {
        return Err("ends the chain, but is a CA".to_owned());
    }
    if certificate.key_usage().map_err(malformed)?.is_some_and(|usage| !usage.value.digital_signature()) {
        return Err("has a key usage that forbids signatures".to_owned());
    }
    let usage = certificate.extended_key_usage().map_err(malformed)?;
    let is_for = |purpose: &str| {
        usage.iter().flat_map(|usage| &usage.value.other).any(|oid| oid.to_id_string() == purpose)
    };
    if is_for(REQUESTER_AUTHENTICATION) && !is_for(RESPONDER_AUTHENTICATION) {
        return Err("is for SPDM requesters only".to_owned());
    }
    Ok(())
}

fn check_dates(certificate: &X509Certificate<'_>, now: SystemTime) -> Result<(), String> {
    let validity = certificate.validity();
    let [start, end]: [OffsetDateTime; 2] =
        [validity.not_before, validity.not_after].map(|time| time.to_datetime());
    if now < SystemTime::from(start) {
        Err(format!("is not valid until {}", start.date()))
    } else if now > SystemTime::from(end) {
        Err(format!("expired on {}", end.date()))
    } else {
        Ok(())
    }
}

fn malformed(error: X509Error) -> String {
    format!("has malformed extensions: {error}")
}
