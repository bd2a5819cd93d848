//! Devices with nothing wrong, and what a run leaves behind.

use std::sync::atomic::Ordering;

use sideband_bus::{Endpoint, Priority};
use sideband_conform::Profile::{Draft, Reviewed};
use sideband_conform::Verdict::{NotApplicable, Pass, Skipped};
use sideband_conform::{DEVICE_RULES, Options, Switch};
use sideband_model::platform::SlotKind;
use sideband_wire::pldm::Number;
use sideband_wire::pldm::effecter::{GetNumericEffecterValue, SetNumericEffecterValue};
use sideband_wire::pldm::firmware::GetFirmwareParameters;
use sideband_wire::pldm::sensor::{EventEnable, SensorEnable, SensorOperation, SetNumericSensorEnable};

use crate::boards::{bridged, flat};
use crate::rig::{Bench, complaints, ids};

const NONE: [&str; 0] = [];

#[tokio::test(start_paused = true)]
async fn a_read_only_run_skips_what_it_cannot_see() {
    let bench = Bench::one_card("", &[]).await;
    let report = bench.judge(&bench.read_only()).await;
    assert_eq!(complaints(&report), NONE);
    assert_eq!(report.results.len(), DEVICE_RULES.len());
    let skipped = ["FRU-2", "FRU-3", "FRU-4", "FRU-5", "FRU-7", "MCTP-3", "MCTP-4", "MCTP-5", "VDM-3"];
    assert_eq!(ids(&report, Reviewed, Skipped), skipped);
    assert!(ids(&report, Draft, Skipped).contains(&"FRU-1"));

    let report = bench.judge(&Options { only: vec!["SPDM".into()], ..Options::default() }).await;
    assert_eq!(ids(&report, Reviewed, Skipped), ["SPDM-2"], "no root was given");
}

async fn card(bench: &Bench) -> Endpoint {
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    bench.session.endpoint(bench.session.discover().await.unwrap().last().unwrap())
}

#[tokio::test(start_paused = true)]
async fn with_everything_allowed_every_rule_passes_and_all_is_put_back() {
    for scenario in ["", "serial = true\ndevices.acknowledge_vendor_events = true"] {
        let bench = Bench::one_card(scenario, &[]).await;
        let cap = SetNumericEffecterValue { effecter_id: 1, value: Number::U32(432_100) };
        card(&bench).await.call(Priority::Control, cap).await.unwrap();

        let report = bench.judge(&bench.everything()).await;
        assert_eq!(complaints(&report), NONE, "{scenario}");
        assert_eq!(ids(&report, Reviewed, Skipped), NONE, "{scenario}");
        assert_eq!(ids(&report, Draft, Skipped), ["FRU-6"]);
        let checks = report.results.iter().flat_map(|result| &result.checks);
        let names: Vec<_> = checks.filter(|check| check.is_met()).map(|check| check.name.as_str()).collect();
        for done in
            ["After activation", "Discovery after a reset", "Discovery after an AC cycle", "Moving cap 1"]
        {
            assert!(names.contains(&done), "{done}");
        }

        let card = card(&bench).await;
        let cap = card.call(Priority::Control, GetNumericEffecterValue { effecter_id: 1 }).await.unwrap();
        assert_eq!(cap.present_value, Number::U32(432_100));
        let firmware = card.call(Priority::Control, GetFirmwareParameters {}).await.unwrap();
        assert_eq!((firmware.active.text().as_deref(), firmware.pending.text()), (Some("1.0.0"), None));
    }
}

#[tokio::test(start_paused = true)]
async fn an_update_with_no_way_back_is_never_activated() {
    let bench = Bench::one_card("", &[]).await;
    let report =
        bench.judge(&Options { only: vec!["PLDM-10".into()], restore: None, ..bench.everything() }).await;
    assert_eq!((complaints(&report), ids(&report, Draft, Pass)), (vec![], vec!["PLDM-10"]));
    assert_eq!(report.results[0].measurements.len(), 2, "both components were transferred");
    let firmware = card(&bench).await.call(Priority::Control, GetFirmwareParameters {}).await.unwrap();
    assert_eq!((firmware.active.text().as_deref(), firmware.pending.text()), (Some("1.0.0"), None));
}

#[tokio::test(start_paused = true)]
async fn bridges_switches_and_retimers_have_no_failure_on_either_link() {
    let mut sku = bridged().default_sku;
    sku.slots[1].kind = SlotKind::Retimer;
    sku.slots[2].kind = SlotKind::PcieSwitch;
    for (scenario, bridges) in [("", 2), ("serial = true", 3)] {
        let bench = Bench::new(&sku, scenario, &[]).await;
        let report = bench.judge(&bench.read_only()).await;
        assert_eq!(complaints(&report), NONE, "{scenario}");
        let count = |verdict, id| ids(&report, Draft, verdict).into_iter().filter(|it| *it == id).count();
        assert_eq!(count(Pass, "MCTP-2"), 4 + bridges);
        assert_eq!((count(Pass, "PLDM-6"), count(NotApplicable, "PLDM-6")), (2, 2));
    }
}

#[tokio::test(start_paused = true)]
async fn vendor_rules_follow_the_binding() {
    for (binding, verdict, rules) in [("iana", Pass, 3), ("none", NotApplicable, 4)] {
        let bench = Bench::one_card(&format!("devices.vendor_binding = '{binding}'"), &[]).await;
        let report = bench.judge(&Options { only: vec!["VDM".into()], ..bench.everything() }).await;
        assert!(!report.failed() && report.count(verdict) >= rules, "{:#?}", complaints(&report));
    }
}

#[tokio::test(start_paused = true)]
async fn a_power_command_that_fails_is_no_verdict_and_the_power_is_restored() {
    let bench = Bench::one_card("", &[]).await;
    let mut options = Options { only: vec!["MCTP-4".into()], ac_power: None, ..bench.everything() };
    let Switch { off, on } = options.main_power.take().unwrap();
    let off: sideband_conform::Hook = Box::new(move || {
        let cut = off();
        Box::pin(async { cut.await.and(Err("the relay is stuck".to_owned())) })
    });
    options.main_power = Some(Switch { off, on });
    let report = bench.judge(&options).await;
    assert_eq!(
        (report.results[0].verdict, report.results[0].reason.as_deref()),
        (Skipped, Some("the relay is stuck"))
    );
    assert!(*bench.hardware.device_power().borrow());
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_run_changes_nothing_more() {
    let bench = Bench::new(&flat(1).default_sku, "", &[0x30]).await;
    let (options, power) = (bench.everything(), bench.hardware.device_power());
    options.interrupted.store(true, Ordering::Relaxed);
    assert_eq!(bench.judge(&options).await.count(Skipped), DEVICE_RULES.len());
    assert!(!power.has_changed().unwrap());
}

#[tokio::test(start_paused = true)]
async fn sensors_that_are_disabled_show_no_rate() {
    let bench = Bench::one_card("", &[]).await;
    let card = card(&bench).await;
    let found = bench.session.discover().await.unwrap();
    let (_, twin) = bench.session.survey(&found[0], &bench.read_only().policy, &[]).await;
    for sensor_id in twin.readings.into_keys() {
        let enable = SensorEnable {
            operational_state: SensorOperation::DISABLED,
            event_message_enable: EventEnable::NO_CHANGE,
        };
        card.call(Priority::Control, SetNumericSensorEnable { sensor_id, enable }).await.unwrap();
    }
    let report = bench.judge(&Options { only: vec!["PLDM-2".into()], ..bench.read_only() }).await;
    assert_eq!(ids(&report, Reviewed, Skipped), ["PLDM-2"]);
}

#[tokio::test(start_paused = true)]
async fn a_cycle_that_cuts_nothing_and_an_image_on_a_disk_pass_nothing() {
    let bench = Bench::one_card("", &[]).await;
    let mut options = Options { only: vec!["FRU-2".into(), "MCTP-3".into()], ..bench.everything() };
    let idle: sideband_conform::Hook = Box::new(|| Box::pin(std::future::ready(Ok::<(), String>(()))));
    options.ac_power.as_mut().unwrap().off = idle;
    options.fru.as_mut().unwrap().is_copy = true;
    assert_eq!(ids(&bench.judge(&options).await, Reviewed, Skipped), ["FRU-2", "MCTP-3"]);
}
