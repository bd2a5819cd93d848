//! Replacing the HTTPS certificate.

use rcgen::{CertificateParams, KeyPair};
use serde_json::json;

use crate::events::authority;
use crate::rig::{BASIC, Rig};

const REPLACE: &str = "/redfish/v1/CertificateService/Actions/CertificateService.ReplaceCertificate";
const HTTPS: &str = "/redfish/v1/Managers/BMC/NetworkProtocol/HTTPS/Certificates/1";

#[tokio::test]
async fn only_a_current_certificate_with_its_own_key_replaces_the_old_and_it_stays() {
    let (rig, issuer, key) = (Rig::start().await, authority("CA"), KeyPair::generate().unwrap());
    let mut params = CertificateParams::new(["127.0.0.1".into()]).unwrap();
    let good = params.signed_by(&key, &issuer).unwrap();
    params.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = params.signed_by(&key, &issuer).unwrap();
    let body = |text: String| {
        json!({"CertificateUri": {"@odata.id": HTTPS}, "CertificateType": "PEM", "CertificateString": text})
            .to_string()
    };

    let (before, mut open) = (rig.get(HTTPS).await, rig.connect().await);
    for (text, cause) in [
        ("no PEM".into(), "no PEM certificate"),
        (good.pem(), "Add its private key"),
        (good.pem() + &issuer.key().serialize_pem(), "not the key of the first certificate"),
        (expired.pem() + &key.serialize_pem(), "expired"),
    ] {
        let reply = open.send("POST", REPLACE, BASIC, &body(text)).await;
        assert!(
            reply.status == 400 && reply.text.contains(cause) && !reply.text.contains("BEGIN"),
            "{}",
            reply.text
        );
    }
    assert_eq!(rig.get(HTTPS).await, before);

    let as_saved = format!("\u{feff}{}{}", key.serialize_pem(), good.pem()).replace('\n', "\r\n");
    assert_eq!(open.send("POST", REPLACE, BASIC, &body(as_saved)).await.status, 200);
    assert_eq!(open.send("GET", HTTPS, BASIC, "").await.json()["CertificateString"], good.pem());
    let rig = rig.restart().await.trusting(issuer.der().clone());
    assert_eq!(rig.get(HTTPS).await["Issuer"]["CommonName"], "CA");
}
