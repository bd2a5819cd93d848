//! Rule against fault.

use sideband_conform::Verdict::{self, Fail, Pass, Warn};
use sideband_conform::{DEVICE_RULES, Options, Profile};
use sideband_sim::Fault::{self, *};

use crate::rig::{Bench, verdict};

/// Nothing outside a device shows who else reads its FRU.
const UNOBSERVABLE: &[&str] = &["FRU-6"];

/// A rule, the faults, and its verdict under the reviewed and the draft profile.
const TABLE: &[(&str, &[Fault], Verdict, Verdict)] = &[
    ("FRU-1", &[FruSilent, NoPldmFru], Fail, Fail),
    ("FRU-1", &[FruSilent], Warn, Fail),
    ("FRU-2", &[FruNeedsPower], Fail, Fail),
    ("FRU-3", &[FruBadChecksum], Fail, Fail),
    ("FRU-4", &[FruNoBoard], Fail, Fail),
    ("FRU-5", &[FruNoSerial], Fail, Fail),
    ("FRU-7", &[FruBadFile], Fail, Fail),
    ("FRU-7", &[FruNoPointer], Warn, Fail),
    ("FRU-8", &[EndlessTransfer], Fail, Fail),
    ("FRU-8", &[NoPldmFru], Warn, Warn),
    ("MCTP-1", &[OldMctp], Fail, Fail),
    ("MCTP-1", &[EarlyMctp], Warn, Pass),
    ("MCTP-2", &[FixedEid], Fail, Fail),
    ("MCTP-3", &[StaysDown], Fail, Fail),
    ("MCTP-4", &[StaysDown], Fail, Fail),
    ("MCTP-5", &[DeafInEnumeration], Fail, Fail),
    ("MCTP-6", &[NoVersionCommand], Fail, Fail),
    ("MCTP-6", &[LaxLengths], Fail, Fail),
    ("MCTP-7", &[NoVendorList], Fail, Fail),
    ("MCTP-7", &[ZeroUuid], Fail, Fail),
    ("MCTP-8", &[IgnoresUnknown], Fail, Fail),
    ("SPDM-1", &[OldSpdm], Fail, Fail),
    ("SPDM-1", &[SpdmAnyOrder], Fail, Fail),
    ("SPDM-2", &[BadSignature], Fail, Fail),
    ("SPDM-2", &[ExpiredCertificate], Fail, Fail),
    ("SPDM-2", &[UntrustedCertificate], Fail, Fail),
    ("SPDM-2", &[UnknownVendor], Fail, Fail),
    ("SPDM-3", &[ReplayedSignature], Fail, Fail),
    ("SPDM-3", &[NotReady], Pass, Pass),
    ("PLDM-1", &[OldPldm], Fail, Fail),
    ("PLDM-1", &[LaxLengths], Fail, Fail),
    ("PLDM-1", &[MalformedPdr], Fail, Fail),
    ("PLDM-1", &[EndlessTransfer], Fail, Fail),
    ("PLDM-2", &[Slow], Fail, Fail),
    ("PLDM-3", &[NoController], Fail, Fail),
    ("PLDM-4", &[NonsenseLimits], Fail, Fail),
    ("PLDM-4", &[FailedSensor], Warn, Warn),
    ("PLDM-5", &[NoHealth], Fail, Fail),
    ("PLDM-5", &[SimpleHealth], Pass, Fail),
    ("PLDM-6", &[NoPowerCap], Fail, Fail),
    ("PLDM-6", &[StuckCap], Fail, Fail),
    ("PLDM-7", &[MisplacedReset], Fail, Fail),
    ("PLDM-7", &[IgnoresReset], Fail, Fail),
    ("PLDM-8", &[WrongContainer], Fail, Fail),
    ("PLDM-9", &[OrphanSensor], Fail, Fail),
    ("PLDM-10", &[UpdateAnyOrder], Fail, Fail),
    ("PLDM-10", &[StalledUpdate], Fail, Fail),
    ("PLDM-10", &[OverreachingUpdate], Fail, Fail),
    ("PLDM-10", &[WornFlash], Fail, Fail),
    ("PLDM-10", &[RollsBack], Fail, Fail),
    ("PLDM-11", &[BadFileCrc], Fail, Fail),
    ("VDM-1", &[NoVendorList], Fail, Fail),
    ("VDM-2", &[GenericVendorErrors], Fail, Fail),
    ("VDM-3", &[NoEventRetry], Fail, Fail),
    ("VDM-4", &[SlowVendor], Fail, Fail),
];

#[test]
fn each_rule_that_can_be_observed_has_a_fault_that_fails_it() {
    let has_fault = |id: &&str| {
        TABLE.iter().any(|(rule, _, reviewed, draft)| rule == id && [*reviewed, *draft] == [Fail; 2])
    };
    let without: Vec<_> = DEVICE_RULES.iter().map(|rule| rule.id).filter(|id| !has_fault(id)).collect();
    assert_eq!(without, UNOBSERVABLE);
}

#[tokio::test(start_paused = true)]
async fn each_fault_gives_its_verdict() {
    let mut wrong = Vec::new();
    for (rule, faults, reviewed, draft) in TABLE {
        let bench = Bench::one_card("", faults).await;
        let report = bench.judge(&Options { only: vec![(*rule).to_owned()], ..bench.everything() }).await;
        let [result] = report.results.as_slice() else { panic!("{rule} gave {:?}", report.results) };
        let verdicts = [Profile::Reviewed, Profile::Draft].map(|profile| verdict(result, profile));
        println!("{rule} {faults:?}: {:?}", result.reason);
        if verdicts != [*reviewed, *draft] {
            wrong.push(format!("{rule} with {faults:?}: {verdicts:?}, {:?}", result.reason));
        }
        for check in result.checks.iter().filter(|check| check.verdict(Profile::Draft) == Fail) {
            assert!(!check.expected.is_empty() && !check.got.is_empty(), "{check:?}");
        }
        assert!(!bench.hardware.is_updating(crate::rig::SLOT).unwrap(), "{faults:?} left it in update mode");
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[tokio::test(start_paused = true)]
async fn a_failure_has_the_bytes_of_both_sides() {
    let bench = Bench::one_card("", &[OldMctp]).await;
    let report = bench.judge(&Options { only: vec!["mctp-1".into()], ..bench.read_only() }).await;
    let check = &report.results[0].checks[0];
    assert_eq!((check.expected.as_str(), check.got.as_str()), ("1.3.1 or later", "1.2.0"));
    assert_eq!(check.bytes[0].sent[2..], [0x04, 0xff]);
    assert_eq!(check.bytes[0].received.as_ref().unwrap()[2..], [0x04, 0, 1, 0xf1, 0xf2, 0xf0, 0]);
}

#[tokio::test(start_paused = true)]
async fn the_time_measured_is_the_devices_own() {
    let bench = Bench::one_card("devices.answer_ms = 40", &[]).await;
    let report = bench.judge(&Options { only: vec!["VDM-4".into()], ..bench.read_only() }).await;
    let slowest = report.results[0].measurements.last().unwrap();
    assert!((40.0..42.0).contains(&slowest.value), "{slowest:?}");
}
