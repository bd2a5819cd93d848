//! A `Certificate` resource, from its bytes.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use x509_parser::prelude::{ASN1Time, AttributeTypeAndValue, FromDer, X509Certificate, X509Name};

use super::Timestamp;
use crate::schema::{self, merge, without_nulls};

/// `chain` is DER, leaf first. `more` holds the usage, and whatever else the bytes cannot say.
pub(super) fn describe(uri: &str, name: &str, chain: &[&[u8]], more: Value) -> Value {
    let config = pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF);
    let blocks = Vec::from_iter(chain.iter().map(|der| pem::Pem::new("CERTIFICATE", *der)));
    let text = json!({
        "CertificateType": if chain.len() == 1 { "PEM" } else { "PEMchain" },
        "CertificateString": String::from_iter(blocks.iter().map(|block| pem::encode_config(block, config))),
    });
    let leaf = chain.first().and_then(|der| X509Certificate::from_der(der).ok());
    let fields = leaf.map(|(_, leaf)| {
        without_nulls(json!({
            "Subject": identifier(leaf.subject()),
            "Issuer": identifier(leaf.issuer()),
            "SerialNumber": leaf.raw_serial_as_string().to_uppercase(),
            "ValidNotBefore": timestamp(leaf.validity().not_before),
            "ValidNotAfter": timestamp(leaf.validity().not_after),
        }))
    });
    schema::CERTIFICATE.resource(uri, name, merge(merge(text, fields.unwrap_or_default()), more))
}

fn identifier(name: &X509Name) -> Value {
    let text = |part: Option<&AttributeTypeAndValue>| Some(part?.as_str().ok()?.to_owned());
    without_nulls(json!({
        "CommonName": text(name.iter_common_name().next()),
        "Organization": text(name.iter_organization().next()),
        "OrganizationalUnit": text(name.iter_organizational_unit().next()),
        "Country": text(name.iter_country().next()),
        "DisplayString": name.to_string(),
    }))
}

fn timestamp(time: ASN1Time) -> Option<Timestamp> {
    Timestamp::new(SystemTime::UNIX_EPOCH + Duration::from_secs(time.timestamp().try_into().ok()?))
}
