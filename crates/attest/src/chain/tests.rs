use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, CustomExtension, DnType, ExtendedKeyUsagePurpose,
    IsCa, KeyPair, KeyUsagePurpose, date_time_ymd,
};

use super::*;

type Issued = CertifiedIssuer<'static, KeyPair>;
const ROOT: usize = 0;
const MIDDLE: usize = 1;
const LEAF: usize = 2;

/// A root, an intermediate and a leaf, after `change` has had its way with their parameters.
fn issue(vendor: &str, change: impl FnOnce(&mut [CertificateParams; 3])) -> [Issued; 3] {
    let mut all = ["root", "middle", "leaf"].map(|name| {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, vendor);
        params.is_ca =
            if name == "leaf" { IsCa::ExplicitNoCa } else { IsCa::Ca(BasicConstraints::Unconstrained) };
        params
    });
    change(&mut all);
    let [root, middle, leaf] = all;
    let key = || KeyPair::generate().unwrap();
    let root = Issued::self_signed(root, key()).unwrap();
    let middle = Issued::signed_by(middle, key(), &root).unwrap();
    let leaf = Issued::signed_by(leaf, key(), &middle).unwrap();
    [root, middle, leaf]
}

fn judge_at<'a>(
    trusted: &[&Issued],
    chain: impl IntoIterator<Item = &'a Issued>,
    now: Option<SystemTime>,
) -> Check {
    let mut roots = Roots::default();
    trusted.iter().for_each(|root| roots.add_pem(&root.pem()).unwrap());
    let der: Vec<_> = chain.into_iter().map(|certificate| certificate.der().to_vec()).collect();
    let slot =
        CertificateChain { root_hash: &Hash::Sha256.digest(&der[0]), certificates: &der.concat() }.encode();
    roots.judge(&slot, Hash::Sha256, now)
}

fn judge<'a>(trusted: &[&Issued], chain: impl IntoIterator<Item = &'a Issued>) -> Check {
    judge_at(trusted, chain, Some(date_time_ymd(2027, 1, 1).into()))
}

#[track_caller]
fn assert_fails(check: Check, cause: &str) {
    assert!(matches!(&check, Check::Failed(why) if why.contains(cause)), "{check:?}");
}

fn critical(oid: &[u64]) -> CustomExtension {
    let mut extension = CustomExtension::from_oid_content(oid, vec![0x30, 0]);
    extension.set_criticality(true);
    extension
}

#[test]
fn a_chain_passes_with_or_without_its_root_or_under_a_trusted_intermediate() {
    let chain = issue("Acme", |_| {});
    let older = issue("Acme", |_| {});
    assert_eq!(judge(&[&older[ROOT], &chain[ROOT]], &chain), Check::Passed);
    assert_eq!(judge(&[&older[ROOT], &chain[ROOT]], &chain[1..]), Check::Passed);
    assert_eq!(judge(&[&chain[MIDDLE]], &chain), Check::Passed);
}

#[test]
fn an_unknown_vendor_is_unverified_but_an_impostor_fails() {
    let [trusted, ..] = &issue("Acme", |_| {});
    assert!(matches!(judge(&[trusted], &issue("Other", |_| {})), Check::Unverified(_)));
    assert!(matches!(judge(&[], &issue("Acme", |_| {})), Check::Unverified(_)));
    let impostor = issue("Acme", |_| {});
    assert_fails(judge(&[trusted], &impostor), "claims the vendor");
    assert_fails(judge(&[trusted], &impostor[1..]), "is not signed by");
    assert_fails(judge(&[trusted], [trusted, &impostor[MIDDLE], &impostor[LEAF]]), "is not signed by");
    let borrowed_name =
        issue("Other", |all| all[LEAF].distinguished_name.push(DnType::OrganizationName, "ACME"));
    assert_fails(judge(&[trusted], &borrowed_name), "claims the vendor");
}

#[test]
fn a_broken_chain_fails_even_from_an_unknown_vendor() {
    let chain = issue("Other", |_| {});
    assert_fails(judge(&[], [&chain[ROOT], &chain[LEAF]]), "as its issuer, but follows");
}

#[test]
fn each_rule_of_the_path_is_enforced() {
    type Change = fn(&mut [CertificateParams; 3]);
    let cases: [(Change, &str); 9] = [
        (|all| all[MIDDLE].is_ca = IsCa::ExplicitNoCa, "is not a CA"),
        (|all| all[ROOT].is_ca = IsCa::Ca(BasicConstraints::Constrained(0)), "allows 0 CAs below it"),
        (
            |all| all[MIDDLE].key_usages = vec![KeyUsagePurpose::DigitalSignature],
            "forbids signing certificates",
        ),
        (|all| all[LEAF].key_usages = vec![KeyUsagePurpose::KeyAgreement], "forbids signatures"),
        (|all| all[LEAF].is_ca = IsCa::Ca(BasicConstraints::Unconstrained), "but is a CA"),
        (
            |all| all[MIDDLE].custom_extensions = vec![critical(&[1, 2, 3])],
            "unknown critical extension 1.2.3",
        ),
        (|all| all[MIDDLE].not_after = date_time_ymd(2026, 12, 31), "expired on 2026-12-31"),
        (|all| all[LEAF].not_before = date_time_ymd(2027, 1, 2), "is not valid until 2027-01-02"),
        (
            |all| {
                all[LEAF].extended_key_usages =
                    vec![ExtendedKeyUsagePurpose::Other(vec![1, 3, 6, 1, 4, 1, 412, 274, 4])]
            },
            "requesters only",
        ),
    ];
    for (change, cause) in cases {
        let chain = issue("Acme", change);
        assert_fails(judge(&[&chain[ROOT]], &chain), cause);
    }
}

#[test]
fn an_algorithm_off_the_list_is_refused() {
    let root = Issued::self_signed(
        {
            let mut params = CertificateParams::default();
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params
        },
        KeyPair::generate_for(&rcgen::PKCS_ED25519).unwrap(),
    )
    .unwrap();
    let leaf = Issued::signed_by(CertificateParams::default(), KeyPair::generate().unwrap(), &root).unwrap();
    assert_fails(judge(&[&root], [&root, &leaf]), "algorithm 1.3.101.112, which is not allowed");
}

#[test]
fn a_chain_of_over_16_certificates_fails_whether_a_device_or_a_controller_gives_it() {
    let [root, middle, leaf] = &issue("Acme", |_| {});
    let mut roots = Roots::default();
    roots.add_pem(&root.pem()).unwrap();
    let judge_both = |length: usize| {
        let chain = || std::iter::repeat_n(root, length - 2).chain([middle, leaf]);
        let chain_pem = &chain().map(Issued::pem).collect::<String>();
        let relayed = crate::Relayed { version: "1.2", signing: "", hash: "", bytes: &[], chain_pem };
        [judge(&[root], chain()), relayed.chain(&roots, None)]
    };
    assert_eq!(judge_both(16), [Check::Passed, Check::Passed]);
    judge_both(17).into_iter().for_each(|check| assert_fails(check, "limit of 16 certificates"));
}

#[test]
fn a_critical_dice_extension_is_accepted() {
    let chain = issue("Acme", |all| all[LEAF].custom_extensions = vec![critical(&[2, 23, 133, 5, 4, 1])]);
    assert_eq!(judge(&[&chain[ROOT]], &chain), Check::Passed);
}

#[test]
fn dates_are_not_checked_while_the_clock_is_unset() {
    let chain = issue("Acme", |all| all[LEAF].not_before = date_time_ymd(2030, 1, 1));
    assert_eq!(judge_at(&[&chain[ROOT]], &chain, None), Check::Passed);
}

#[test]
fn roots_are_read_as_people_save_them() {
    let [first, second, _] = issue("Acme", |_| {});
    let text = format!("\u{feff}{}subject=Acme\n\n{}", first.pem(), second.pem()).replace('\n', "\r\n");
    let mut roots = Roots::default();
    roots.add_pem(&text).unwrap();
    assert_eq!(roots.certificates, [first.der().to_vec(), second.der().to_vec()]);
    assert!(roots.add_pem(text.split_at(text.len() - 40).0).is_err());
}
