//! What each fault does to each verdict, live and offline.

use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};
use sideband_attest::{Evidence, Plan, Policy, verify};
use sideband_model::inventory::AttestationStatus::{Failed, Passed, Unverified};
use sideband_model::inventory::Check;
use sideband_responder::spdm::Config;
use sideband_sim::root_of_trust::Fault;
use sideband_wire::spdm::{Flags, Version};

use crate::rig::*;

/// The first letter of each verdict.
fn letters<'a>(checks: impl IntoIterator<Item = &'a Check>) -> String {
    checks.into_iter().filter_map(|check| format!("{check:?}").chars().next()).collect()
}

#[tokio::test(start_paused = true)]
async fn each_fault_shows_in_its_own_verdict_and_the_same_offline() {
    // Chain, signature and freshness; then each measurement.
    for (fault, status, parts, measurements) in [
        (None, Passed, "PPP", "PPPPPP"),
        (Some(Fault::BadSignature), Failed, "PFU", "UUUUUU"),
        (Some(Fault::ReplayedSignature), Failed, "PFF", "UUUUUU"),
        (Some(Fault::ChangedMeasurement), Failed, "PPP", "PFPPPP"),
        (Some(Fault::ExpiredCertificate), Failed, "FPP", "PPPPPP"),
        (Some(Fault::UntrustedCertificate), Failed, "FPP", "PPPPPP"),
        (Some(Fault::UnknownVendor), Unverified, "UPP", "PPPPPP"),
        (Some(Fault::NotReady), Passed, "PPP", "PPPPPP"),
    ] {
        let attestation = Link::to(device(fault)).attest().await;
        let report = attestation.report.as_deref().unwrap();
        assert_eq!(
            (attestation.status, attestation.cause.is_none()),
            (status, status == Passed),
            "{fault:?}"
        );
        assert_eq!(letters([&report.chain, &report.signature, &report.freshness]), parts, "{fault:?}");
        assert_eq!(letters(report.measurements.iter().map(|m| &m.verdict)), measurements, "{fault:?}");
        assert_eq!(verify(&evidence(&attestation), &policy(), now()).report.as_ref(), Some(report));
    }
}

#[tokio::test(start_paused = true)]
async fn a_callers_nonce_and_indices_give_the_exact_signed_transcript() {
    let plan = Plan {
        nonces: vec![[7; 32].into()],
        measurements: vec![2, 9, 17],
        raw: true,
        challenge: None,
        ..Plan::default()
    };
    let attestation = Link::to(device(None)).try_attest(&plan).await.unwrap();
    let evidence = evidence(&attestation);
    assert_eq!(evidence.nonces.last(), Some(&[7; 32]));
    let report = verify(&evidence, &Policy { references: Vec::new(), ..policy() }, now()).report.unwrap();
    assert_eq!(letters([&report.chain, &report.signature, &report.freshness]), "PPP");
    assert_eq!(indices(&report), [2, 17]);
    assert_eq!(report.measurements[0].value, b"simulated firmware 1.4.0");
    let messages: Vec<_> = evidence.messages.iter().map(|message| message.bytes.clone()).collect();
    assert_eq!(
        report.signed_measurements,
        [&messages[..6], &messages[messages.len() - 4..]].concat().concat()
    );
}

#[tokio::test(start_paused = true)]
async fn an_unset_clock_passes_with_a_note() {
    let evidence = evidence(&Link::to(device(Some(Fault::ExpiredCertificate))).attest().await);
    let verdict = verify(&evidence, &policy(), None);
    assert_eq!(verdict.status, Passed);
    assert!(verdict.report.unwrap().notes[0].contains("clock is unset"));
}

#[tokio::test(start_paused = true)]
async fn old_measurements_do_not_pass_beside_a_fresh_challenge() {
    // In 1.1 a measurement signature does not cover its connection, so it can be moved to another.
    let link = Link::to(configured(Config { versions: vec![Version::V1_1], ..Config::default() }));
    let (old, mut new) = (evidence(&link.attest().await), evidence(&link.attest().await));
    new.messages.extend_from_slice(&old.messages[old.messages.len() - 2..]);
    assert_eq!(
        verify(&new, &policy(), now()).cause.unwrap(),
        "freshness: the measurements were signed for another nonce"
    );
    let relabelled = Evidence { nonces: new.nonces, ..old };
    assert!(
        verify(&relabelled, &policy(), now()).cause.unwrap().starts_with("freshness: no signature covers")
    );
}

#[tokio::test(start_paused = true)]
async fn measurements_that_nothing_signs_count_for_nothing() {
    let flags = Flags::CERTIFICATES.with(Flags::CHALLENGE).with(Flags::UNSIGNED_MEASUREMENTS);
    let mut evidence = evidence(&Link::to(configured(Config { flags, ..Config::default() })).attest().await);
    evidence.messages.last_mut().unwrap().bytes[20] ^= 1;
    let verdict = verify(&evidence, &policy(), now());
    assert!(verdict.cause.unwrap().ends_with("the device did not sign it"));
    assert!(verdict.report.unwrap().notes[0].starts_with("no signature covers measurements 1, 2, 3"));
}

#[tokio::test(start_paused = true)]
async fn evidence_past_its_limits_is_refused() {
    let mut evidence = evidence(&Link::to(device(None)).attest().await);
    let signed = evidence.messages[evidence.messages.len() - 2..].to_vec();
    evidence.messages.extend(std::iter::repeat_n(signed, 64).flatten());
    assert!(verify(&evidence, &policy(), now()).cause.unwrap().ends_with("limit of 64 signatures"));
    evidence.messages[1].bytes.resize(1 << 20, 0);
    assert!(verify(&evidence, &policy(), now()).cause.unwrap().ends_with("limit of 8388608 bytes"));
}

#[tokio::test(start_paused = true)]
async fn no_change_to_the_messages_passes_or_panics() {
    let (good, policy) = (evidence(&Link::to(device(None)).attest().await), policy());
    let config = ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(274),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let changes = (any::<prop::sample::Index>(), any::<prop::sample::Index>(), 1..=255u8, 0..4);
    let outcome = TestRunner::new(config).run(&changes, |(message, place, mask, how)| {
        let mut evidence = good.clone();
        let bytes = &mut message.get_mut(&mut evidence.messages).bytes;
        match how {
            0 => bytes.truncate(place.index(bytes.len())),
            1 => bytes.insert(place.index(bytes.len() + 1), mask),
            _ => *place.get_mut(bytes) ^= mask,
        }
        prop_assert_eq!(verify(&evidence, &policy, now()).status, Failed);
        Ok(())
    });
    outcome.unwrap();
}
