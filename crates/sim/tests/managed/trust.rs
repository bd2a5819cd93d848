//! When a device is attested, and what a verdict leads to.

use sideband_attest::Evidence;
use sideband_model::command::{Action, Refusal};
use sideband_model::event::EventKind;
use sideband_model::inventory::AttestationStatus::*;
use sideband_model::inventory::{Check, ModuleState};
use sideband_model::platform::AttestationPolicy;
use sideband_sim::Fault;

use crate::boards::flat;
use crate::control::{cap, cap_at};
use crate::rig::{Rig, wait, with_fault};

#[tokio::test(start_paused = true)]
async fn each_flaw_gets_its_own_verdict_and_the_device_is_still_polled() {
    let rig = Rig::ready(flat(1), "default").await;
    let failed = |check: &Check| matches!(check, Check::Failed(_));
    // Whether the chain, the signature and a measurement fail.
    for (fault, status, parts) in [
        (Fault::BadSignature, Failed, [false, true, false]),
        (Fault::ReplayedSignature, Failed, [false, true, false]),
        (Fault::ChangedMeasurement, Failed, [false, false, true]),
        (Fault::ExpiredCertificate, Failed, [true, false, false]),
        (Fault::UntrustedCertificate, Failed, [true, false, false]),
        (Fault::UnknownVendor, Unverified, [false; 3]),
        (Fault::NotReady, Passed, [false; 3]),
    ] {
        rig.clear("OAM_0");
        rig.inject("OAM_0", fault);
        rig.until_back("OAM_0").await;
        wait(10.0).await;
        let attestation = rig.module("OAM_0").attestation.clone();
        let report = attestation.report.unwrap();
        let found = [
            failed(&report.chain),
            failed(&report.signature),
            report.measurements.iter().any(|m| failed(&m.verdict)),
        ];
        assert_eq!((attestation.status, found, rig.fresh("OAM_0")), (status, parts, 34), "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn no_reading_is_shown_before_the_verdict() {
    let rig = Rig::start(flat(1), &with_fault(Fault::NotReady));
    rig.until(10, |rig| rig.fresh("OAM_0") > 0 || rig.module("OAM_0").attestation.status != Pending).await;
    assert_eq!((rig.module("OAM_0").attestation.status, rig.fresh("OAM_0")), (Passed, 0));
}

#[tokio::test(start_paused = true)]
async fn enforcement_refuses_control_unless_forced_and_never_stops_cooling() {
    let reporting = Rig::ready(flat(1), &with_fault(Fault::BadSignature)).await;
    assert_eq!(reporting.command("OAM_0", cap_at(300.0), false).await, Ok(()));

    let mut board = flat(1);
    board.attestation.policy = AttestationPolicy::Enforce;
    let rig = Rig::ready(board, "default").await;
    rig.command("OAM_0", cap_at(400.0), false).await.unwrap();
    rig.inject("OAM_0", Fault::BadSignature);
    rig.until_back("OAM_0").await;
    wait(5.0).await;
    assert_eq!((cap(&rig), rig.fresh("OAM_0")), (Some(700.0), 34));
    assert_eq!(rig.events("OAM_0", |event| matches!(event, EventKind::PowerCapNotRestored { .. })).len(), 1);
    for action in [cap_at(300.0), Action::Reset, Action::ResetToDefaults] {
        assert_eq!(rig.command("OAM_0", action, false).await, Err(Refusal::NotTrusted));
    }
    assert_eq!(rig.command("OAM_0", cap_at(300.0), true).await, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_device_is_attested_on_request_and_periodically_without_news_being_made_of_it() {
    let mut board = flat(1);
    board.attestation.interval_seconds = 60;
    let rig = Rig::ready(board, "default").await;
    let file = rig.state.path().join(sideband_device::evidence_file("OAM_0"));
    let (finished, saved) = (|| rig.module("OAM_0").attestation.finished, std::fs::read(&file).unwrap());
    let first = finished();
    assert_eq!(rig.command("OAM_0", Action::Attest, false).await, Ok(()));
    let second = finished();
    wait(61.0).await;
    assert!(first < second && second < finished());
    assert_eq!((rig.attestations("OAM_0"), rig.state("OAM_0")), (1, ModuleState::Ready));
    assert_eq!(std::fs::read(&file).unwrap(), saved, "an unchanged result is not written again");
}

#[tokio::test(start_paused = true)]
async fn saved_evidence_gives_the_same_verdict_offline() {
    let rig = Rig::ready(flat(2), &with_fault(Fault::ChangedMeasurement)).await;
    for (slot, status) in [("OAM_0", Passed), ("OAM_1", Failed)] {
        let text =
            std::fs::read_to_string(rig.state.path().join(sideband_device::evidence_file(slot))).unwrap();
        let verdict = sideband_attest::verify(
            &Evidence::from_json(&text).unwrap(),
            &rig.policy,
            rig.inventory.clock().now(),
        );
        assert_eq!(verdict.status, status);
    }
}
