//! Devices of every kind, and ones that are slow, busy or gone.

use std::time::Duration;

use sideband_attest::crypto::Hash;
use sideband_attest::{Plan, Policy, Subject};
use sideband_model::inventory::AttestationStatus::{Failed, Unverified};
use sideband_responder::spdm::{Config, Deferral};
use sideband_sim::pki::{Curve, Flaw};
use sideband_sim::root_of_trust::{Fault, RootOfTrust};
use sideband_wire::spdm::{Code, Flags, SigningAlgorithm, Version};
use tokio::time::Instant;

use crate::rig::*;

fn with_flags(flags: Flags) -> Config {
    Config { flags: Flags::CERTIFICATES.with(flags), ..Config::default() }
}

#[tokio::test(start_paused = true)]
async fn every_version_passes_in_small_messages() {
    for version in Version::SUPPORTED {
        let attestation =
            Link::to(configured(Config { versions: vec![version], ..Config::default() })).attest().await;
        assert_eq!(passed(&attestation).version, version.to_string());
        assert_eq!(indices(passed(&attestation)), INDICES);
        assert!(evidence(&attestation).messages.iter().all(|message| message.bytes.len() < 512));
    }
}

#[tokio::test(start_paused = true)]
async fn a_p256_device_passes_on_another_task() {
    let config = Config { signing: SigningAlgorithm::ECDSA_P256, hash: Hash::Sha256, ..Config::default() };
    let link = Link::to(
        RootOfTrust::configured(config, [(0, PKI.issue("SN1", Curve::P256).unwrap())], FIRMWARE, None)
            .unwrap(),
    );
    let policy = Policy { references: Vec::new(), ..policy() };
    let task =
        tokio::spawn(
            async move { sideband_attest::attest(&link, &policy, &Subject::default(), now()).await },
        );
    assert_eq!(passed(&task.await.unwrap().unwrap()).signing_algorithm, "TPM_ALG_ECDSA_ECC_NIST_P256");
}

#[tokio::test(start_paused = true)]
async fn large_answers_come_in_chunks() {
    let flags = Config::default().flags.with(Flags::CHUNKS);
    let link = Link::to(configured(Config { flags, transfer_size: 42, ..Config::default() }));
    assert_eq!(indices(passed(&link.attest().await)), INDICES);
    assert!(link.count(Code::CHUNK_GET) > 40);
}

#[tokio::test(start_paused = true)]
async fn without_chunks_measurements_that_do_not_fit_are_read_one_by_one() {
    let link = Link::to(configured(Config { transfer_size: 256, ..Config::default() }));
    assert_eq!(indices(passed(&link.attest().await)), INDICES);
    // All, the count, indices 1 to 17, then the six that exist.
    assert_eq!(link.count(Code::GET_MEASUREMENTS), 1 + 1 + 17 + 6);
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_cannot_be_split_gets_a_larger_buffer() {
    let mut plan = Plan::default();
    plan.sizes.data_transfer_size = 100;
    let link = Link::to(configured(Config::default()));
    passed(&link.try_attest(&plan).await.unwrap());
    assert_eq!(link.count(Code::GET_VERSION), 2);
}

#[tokio::test(start_paused = true)]
async fn either_a_challenge_or_signed_measurements_will_do() {
    let no_challenge = Link::to(configured(with_flags(Flags::SIGNED_MEASUREMENTS)));
    assert_eq!(indices(passed(&no_challenge.attest().await)), INDICES);
    assert_eq!(no_challenge.count(Code::CHALLENGE), 0);
    let summarised = Link::to(configured(with_flags(Flags::CHALLENGE.with(Flags::UNSIGNED_MEASUREMENTS))));
    assert_eq!(indices(passed(&summarised.attest().await)), INDICES);
}

#[tokio::test(start_paused = true)]
async fn a_device_with_nothing_in_common_is_unverified() {
    for (config, cause) in [
        (Config { versions: vec![Version::V1_0], ..Config::default() }, "speaks SPDM 1.0"),
        (Config { signing: SigningAlgorithm::ECDSA_P521, ..Config::default() }, "none of P-256"),
        (Config { flags: Flags::CHALLENGE, ..Config::default() }, "no certificates"),
        (with_flags(Flags::UNSIGNED_MEASUREMENTS), "signs neither"),
    ] {
        assert_ends(&Link::to(configured(config)).attest().await, Unverified, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn the_trusted_slot_is_found_and_an_unknown_one_hides_no_forgery() {
    let attest = async |slots: [_; 2]| {
        Link::to(RootOfTrust::configured(Config::default(), slots, FIRMWARE, None).unwrap()).attest().await
    };
    let unknown = (0, PKI.flawed("SN1", Flaw::UnknownVendor).unwrap());
    assert_eq!(
        passed(&attest([unknown.clone(), (5, PKI.identity("SN1").unwrap())]).await).certificate_slot,
        5
    );
    assert_ends(
        &attest([unknown, (5, PKI.flawed("SN1", Flaw::Untrusted).unwrap())]).await,
        Failed,
        "claims the vendor",
    );
}

#[tokio::test(start_paused = true)]
async fn a_device_that_is_later_than_it_promised_is_asked_again_and_noted() {
    let link = Link::to(device(Some(Fault::NotReady)));
    let started = Instant::now();
    let attestation = link.attest().await;
    let notes = ["CHALLENGE", "GET_MEASUREMENTS"]
        .map(|code| format!("the device answered {code} later than it promised"));
    assert_eq!(passed(&attestation).notes, notes);
    assert_eq!((link.count(Code::RESPOND_IF_READY), link.count(Code::GET_VERSION)), (6, 1));
    assert!(started.elapsed() >= 6 * Duration::from_micros(1 << 15));
}

#[tokio::test(start_paused = true)]
async fn a_kept_promise_is_not_noted_and_an_endless_one_is_given_up() {
    let deferring = |times, rdt_exponent| {
        let deferral = Some(Deferral { times, rdt_exponent, rdt_multiplier: 4 });
        Link::to(configured(Config { deferral, ..Config::default() }))
    };
    assert!(passed(&deferring(1, 20).attest().await).notes.is_empty());
    for rdt_exponent in [0, 20, 255] {
        let started = Instant::now();
        assert_ends(&deferring(u32::MAX, rdt_exponent).attest().await, Failed, "past the limit");
        assert!(started.elapsed() <= Duration::from_secs(30));
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_device_is_asked_again() {
    let (mut device, mut requests) = (device(None), 0);
    let link = Link::scripted(move |request| {
        requests += 1;
        Some(if requests % 3 == 0 { device.handle(request) } else { vec![request[0], 0x7f, 0x03, 0] })
    });
    passed(&link.attest().await);
    let always = Link::scripted(|request| Some(vec![request[0], 0x7f, 0x03, 0]));
    assert_ends(&always.attest().await, Failed, "refused GET_VERSION with Busy");
}

#[tokio::test(start_paused = true)]
async fn a_lost_answer_or_a_reset_starts_the_conversation_again() {
    for reset in [false, true] {
        let (mut device, mut requests) = (device(None), 0);
        let link = Link::scripted(move |request| {
            requests += 1;
            let answer = device.handle(request);
            if requests == 6 && reset {
                device.reset();
            }
            (requests != 6 || reset).then_some(answer)
        });
        passed(&link.attest().await);
        assert_eq!(link.count(Code::GET_VERSION), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn silence_is_no_verdict() {
    let (link, started) = (Link::scripted(|_| None), Instant::now());
    assert!(link.try_attest(&Plan::default()).await.is_err());
    assert_eq!((link.count(Code::GET_VERSION), started.elapsed()), (3, Duration::from_secs(2)));
}

#[tokio::test(start_paused = true)]
async fn a_chain_that_never_ends_is_given_up() {
    let mut device = device(None);
    let link = Link::scripted(move |request| match Code(request[1]) {
        Code::GET_CERTIFICATE => Some(vec![0x12, 0x02, 0, 0, 1, 0, 9, 0, 0xaa]),
        _ => Some(device.handle(request)),
    });
    assert_ends(&link.attest().await, Failed, "do not add up");
}
