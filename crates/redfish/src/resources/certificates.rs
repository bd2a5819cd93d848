//! The certificate service, and the HTTPS certificate that it replaces.

use std::net::IpAddr;

use rcgen::{
    CertificateParams, DistinguishedName, DnType, DnValue, ExtendedKeyUsagePurpose, KeyUsagePurpose,
};
use serde_json::Value;
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{ServiceError, off_thread};
use tokio_rustls::rustls::pki_types::DnsName;
use x509_parser::prelude::{FromDer, X509Certificate};

use super::managers::HTTPS_CERTIFICATES;
use super::wildcards::Expansion;
use super::{View, x509};
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::router::{Router, trimmed};
use crate::schema::{self, action, link, links, merge};
use crate::tls::{self, Chain, Refusal};

const SERVICE: &str = "/redfish/v1/CertificateService";
const LOCATIONS: &str = "/redfish/v1/CertificateService/CertificateLocations";
const GENERATE: &str = "CertificateService.GenerateCSR";
const REPLACE: &str = "CertificateService.ReplaceCertificate";
const TEXT: &str = "CertificateString";
const TYPES: [&str; 2] = ["PEM", "PEMchain"];
const ALGORITHMS: [&str; 2] = ["TPM_ALG_ECDSA", "TPM_ALG_ECC"];
const CURVES: [(&str, &rcgen::SignatureAlgorithm); 2] = [
    ("TPM_ECC_NIST_P256", &rcgen::PKCS_ECDSA_P256_SHA256),
    ("TPM_ECC_NIST_P384", &rcgen::PKCS_ECDSA_P384_SHA384),
];
const KEY_USAGES: [&str; 4] = ["ServerAuthentication", "DigitalSignature", "KeyAgreement", "KeyEncipherment"];
/// Each with its attribute's number under 2.5.4, in the usual order.
const SUBJECT: [(&str, u64); 10] = [
    ("Country", 6),
    ("State", 8),
    ("City", 7),
    ("Organization", 10),
    ("OrganizationalUnit", 11),
    ("ContactPerson", 41),
    ("GivenName", 42),
    ("Initials", 43),
    ("Surname", 4),
    ("CommonName", 3),
];
const EMAIL: [u64; 7] = [1, 2, 840, 113_549, 1, 9, 1];

pub(super) fn routes(router: &mut Router) {
    router
        .fixed(SERVICE, |_| service())
        .action(GENERATE, ConfigureManager, generate)
        .action(REPLACE, ConfigureManager, replace)
        .linked();
    router.fixed(LOCATIONS, locations).readable_by(ConfigureManager).linked();
    router
        .fixed(HTTPS_CERTIFICATES, |_| {
            schema::CERTIFICATE.collection(HTTPS_CERTIFICATES, "HTTPS Certificates", [https_uri()])
        })
        .readable_by(ConfigureManager);
    router
        .fixed(&https_uri(), |view| describe(&https_uri(), "HTTPS Certificate", &view.site.tls.chain()))
        .readable_by(ConfigureManager);
}

/// Of a web server: ours, or a subscriber's.
pub(super) fn describe(uri: &str, name: &str, chain: &Chain) -> Value {
    x509::describe(
        uri,
        name,
        &Vec::from_iter(chain.iter().map(|der| &**der)),
        json!({"CertificateUsageTypes": ["Web"]}),
    )
}

/// Also gives the text, which may hold a key.
pub(super) fn read_chain(body: &mut Body) -> Result<(Chain, String), Failure> {
    let text: String = body.required(TEXT)?;
    body.choice("CertificateType", &TYPES.map(|name| (name, ())))?;
    let chain = tls::read_chain(text.as_bytes())
        .map_err(|why| body.invalid(TEXT).with_detail(format!("As a certificate, {why}.")))?;
    Ok((chain, text))
}

fn https_uri() -> String {
    format!("{HTTPS_CERTIFICATES}/1")
}

fn service() -> Value {
    let generate = json!({
        "KeyPairAlgorithm@Redfish.AllowableValues": ALGORITHMS,
        "KeyCurveId@Redfish.AllowableValues": CURVES.map(|(name, _)| name),
        "KeyUsage@Redfish.AllowableValues": KEY_USAGES,
    });
    let replace = json!({"CertificateType@Redfish.AllowableValues": TYPES});
    let actions = merge(action(SERVICE, GENERATE, generate), action(SERVICE, REPLACE, replace));
    schema::CERTIFICATE_SERVICE.resource(SERVICE, "Certificate Service", json!({"Actions": actions}))
}

fn locations(view: &View) -> Value {
    let mut expansion = Expansion { view, values: &Default::default(), steps_left: usize::MAX };
    let patterns = view.site.router.patterns().filter(|pattern| pattern.ends_with("Certificates/{}"));
    let others = patterns.flat_map(|pattern| expansion.expand(pattern));
    let properties = json!({"Links": {"Certificates": links([https_uri()].into_iter().chain(others))}});
    schema::CERTIFICATE_LOCATIONS.resource(LOCATIONS, "Certificate Locations", properties)
}

fn expect_reference(body: &mut Body, name: &str, expected: &str) -> Result<(), Failure> {
    // Some clients give the URI bare.
    let given: Value = body.required(name)?;
    let is_expected = given.get("@odata.id").unwrap_or(&given).as_str().map(trimmed) == Some(expected);
    is_expected
        .then_some(())
        .ok_or_else(|| body.invalid(name).with_detail(format!("Give {}.", link(expected))))
}

async fn replace(mut call: Call, []: [String; 0]) -> Outcome {
    expect_reference(&mut call.body, "CertificateUri", &https_uri())?;
    let (chain, text) = read_chain(&mut call.body)?;
    call.body.finish()?;
    let refused = |why: String| call.body.invalid(TEXT).with_detail(why);
    let end = chain
        .first()
        .and_then(|der| X509Certificate::from_der(der).ok())
        .map(|(_, leaf)| leaf.validity().not_after);
    if let Some((end, _)) =
        end.zip(call.site.inventory.clock().now()).filter(|(end, now)| end.to_datetime() < *now)
    {
        return Err(refused(format!("It expired on {end}.")));
    }
    let site = call.site.clone();
    match off_thread(move || Ok(site.tls.replace(chain, &text))).await? {
        Ok(()) => Ok(Reply::Done),
        Err(Refusal::Store(error)) => Err(ServiceError::from(error).into()),
        Err(refusal) => Err(refused(refusal.to_string())),
    }
}

async fn generate(mut call: Call, []: [String; 0]) -> Outcome {
    let body = &mut call.body;
    expect_reference(body, "CertificateCollection", HTTPS_CERTIFICATES)?;
    body.choice("KeyPairAlgorithm", &ALGORITHMS.map(|name| (name, ())))?;
    body.choices("KeyUsage", &KEY_USAGES)?;
    let curve = body.choice("KeyCurveId", &CURVES)?.unwrap_or(&rcgen::PKCS_ECDSA_P256_SHA256);
    let mut params =
        CertificateParams::new(read_names(body)?).map_err(|_| body.malformed("AlternativeNames"))?;
    params.distinguished_name = read_subject(body)?;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    body.finish()?;
    let site = call.site.clone();
    let request = off_thread(move || {
        site.tls.request(&params, curve).map_err(|why| ServiceError::Internal(why.to_string()))
    });
    Ok(Reply::Json(json!({"CSRString": request.await?, "CertificateCollection": link(HTTPS_CERTIFICATES)})))
}

/// Clients look only at alternative names, so a common name that is a host's is one too.
fn read_names(body: &mut Body) -> Result<Vec<String>, Failure> {
    let is_host = |name: &String| {
        name.parse::<IpAddr>().is_ok() || DnsName::try_from(name.trim_start_matches("*.")).is_ok()
    };
    let common: String = body.required("CommonName")?;
    let mut names: Vec<String> = body.optional("AlternativeNames")?.unwrap_or_default();
    if !names.iter().all(is_host) {
        return Err(body.malformed("AlternativeNames").with_detail("Give host names and IP addresses."));
    } else if is_host(&common) && !names.contains(&common) {
        names.insert(0, common);
    }
    Ok(names)
}

fn read_subject(body: &mut Body) -> Result<DistinguishedName, Failure> {
    let mut subject = DistinguishedName::new();
    for (name, number) in SUBJECT {
        let Some(text) = body.optional::<String>(name)?.filter(|text| !text.is_empty()) else { continue };
        let value = if name == "Country" {
            let letters = text.clone().try_into().ok().filter(|_| text.len() == 2);
            DnValue::PrintableString(
                letters.ok_or_else(|| body.malformed(name).with_detail("Give two letters."))?,
            )
        } else {
            text.into()
        };
        subject.push(DnType::from_oid(&[2, 5, 4, number]), value);
    }
    if let Some(email) = body.optional::<String>("Email")?.filter(|text| !text.is_empty()) {
        subject.push(
            DnType::from_oid(&EMAIL),
            DnValue::Ia5String(email.try_into().map_err(|_| body.malformed("Email"))?),
        );
    }
    Ok(subject)
}
