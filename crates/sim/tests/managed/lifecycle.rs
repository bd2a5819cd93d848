//! Devices that come, go, restart and are exchanged, and their FRUs.

use sideband_model::event::EventKind;
use sideband_model::inventory::ModuleState::*;
use sideband_model::inventory::{Absence, AttestationStatus};
use sideband_model::platform::{AddressWidth, FruSource};
use sideband_sim::Fault;
use tokio::time::Instant;

use crate::boards::flat;
use crate::rig::{Rig, wait, with_fault};

#[tokio::test(start_paused = true)]
async fn every_slot_is_attested_and_its_readings_change() {
    let rig = Rig::ready(flat(8), "default").await;
    let values = || -> Vec<f64> {
        let modules = rig.modules();
        modules
            .iter()
            .flat_map(|m| m.sensors.iter())
            .map(|s| s.reading(Instant::now()).value.unwrap())
            .collect()
    };
    assert!(
        rig.modules()
            .iter()
            .all(|m| m.attestation.status == AttestationStatus::Passed && m.defects.is_empty())
    );
    let before = values();
    wait(1.5).await;
    assert!(before.iter().zip(values()).filter(|(before, after)| *before != after).count() >= 200);
}

#[tokio::test(start_paused = true)]
async fn a_silent_device_loses_its_readings_keeps_its_identity_and_comes_back() {
    let rig = Rig::ready(flat(3), "default").await;
    rig.inject("OAM_1", Fault::Silent);
    rig.until(10, |rig| rig.fresh("OAM_1") == 0 && rig.state("OAM_1") == Degraded).await;
    wait(60.0).await;
    assert_eq!((rig.state("OAM_1"), rig.reading("OAM_1", "GPU_Temp")), (Degraded, Err(Absence::Stale)));
    assert_eq!(rig.serial("OAM_1").as_deref(), Some("SIMA0001"));
    assert_eq!((rig.fresh("OAM_0"), rig.fresh("OAM_2")), (34, 34));
    rig.clear("OAM_1");
    rig.until(8, |rig| rig.fresh("OAM_1") == 34).await;
}

#[tokio::test(start_paused = true)]
async fn a_module_is_present_then_starting_ready_degraded_and_gone() {
    let rig = Rig::start(flat(1), &with_fault(Fault::SlowBoot));
    wait(10.0).await;
    assert_eq!((rig.state("OAM_0"), rig.serial("OAM_0").as_deref()), (Present, Some("SIMA0000")));
    rig.until_all_ready(15).await;
    rig.inject("OAM_0", Fault::Removed);
    rig.until(10, |rig| rig.state("OAM_0") == Gone).await;
    wait(20.0).await;
    let states = rig.events("OAM_0", |_| true).into_iter().filter_map(|event| match event {
        EventKind::StateChanged { state, .. } => Some(state),
        _ => None,
    });
    assert_eq!(states.collect::<Vec<_>>(), [Present, Starting, Ready, Degraded, Gone]);
    assert_eq!(rig.handle.networks.leased_eids(), []);
}

#[tokio::test(start_paused = true)]
async fn an_empty_slot_stays_absent_until_a_module_is_put_in() {
    let rig = Rig::start(flat(2), &with_fault(Fault::Removed));
    wait(30.0).await;
    assert_eq!((rig.state("OAM_1"), rig.module("OAM_1").health()), (Absent, None));
    rig.clear("OAM_1");
    rig.until_all_ready(4).await;
}

#[tokio::test(start_paused = true)]
async fn removal_at_any_step_of_discovery_is_survived() {
    let rig = Rig::ready(flat(1), "default").await;
    let start = Instant::now();
    rig.inject("OAM_0", Fault::Reset);
    rig.until_back("OAM_0").await;
    // Each exchange takes at least 3 ms.
    for millis in (0..start.elapsed().as_millis() as u64).step_by(3) {
        rig.clear("OAM_0");
        rig.inject("OAM_0", Fault::Reset);
        rig.until(10, |rig| rig.state("OAM_0") == Starting && rig.module("OAM_0").eid.is_some()).await;
        wait(millis as f64 / 1000.0).await;
        let was_ready = rig.state("OAM_0") == Ready;
        rig.inject("OAM_0", Fault::Removed);
        rig.until(20, |rig| rig.state("OAM_0") == Gone).await;
        assert_eq!(rig.fresh("OAM_0"), 0);
        if was_ready {
            assert!(millis > 300, "only {millis} ms of discovery were tried");
            break;
        }
    }
    rig.clear("OAM_0");
    rig.until_all_ready(15).await;
    assert_eq!(rig.events("OAM_0", |event| event.to_string().contains("panicked")), []);
}

#[tokio::test(start_paused = true)]
async fn a_panic_costs_its_device_a_restart_and_the_others_nothing() {
    let rig = Rig::ready(flat(3), "default").await;
    wait(5.0).await;
    let others = || ["OAM_0", "OAM_2"].map(|slot| (rig.fresh(slot), rig.events(slot, |_| true)));
    let before = others();
    *rig.trap.lock().unwrap() = Some(rig.module("OAM_1").slot.fru.clone());
    rig.until(120, |rig| {
        assert_eq!(others(), before);
        rig.attestations("OAM_1") == 2 && rig.state("OAM_1") == Ready
    })
    .await;
    assert_eq!(rig.events("OAM_1", |event| event.to_string().contains("panicked")).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn with_a_zero_uuid_a_reset_and_a_swap_are_told_apart_by_serial_and_both_attested() {
    let rig = Rig::ready(flat(1), "zero-uuid").await;
    let replacements = || rig.events("OAM_0", |event| matches!(event, EventKind::Replaced { .. }));
    assert_eq!(rig.module("OAM_0").uuid, None);
    rig.until(30, |rig| rig.attestations("OAM_0") == 2).await;
    assert_eq!(replacements(), []);
    rig.inject("OAM_0", Fault::SwappedCard);
    rig.until(30, |rig| rig.attestations("OAM_0") == 3).await;
    assert_eq!(replacements(), [EventKind::Replaced { old: "SIMA0000".into(), new: "SIMB0000".into() }]);
}

#[tokio::test(start_paused = true)]
async fn a_restart_is_noticed_without_discovery_notify_even_if_the_eid_survives() {
    let scenario = format!("[devices]\ndiscovery_notify = false\n{}", with_fault(Fault::FixedEid));
    let rig = Rig::ready(flat(1), &scenario).await;
    rig.inject("OAM_0", Fault::Reset);
    rig.until_back("OAM_0").await;
    assert_eq!(rig.attestations("OAM_0"), 2);
}

#[tokio::test(start_paused = true)]
async fn names_follow_the_slot_whatever_the_order_of_discovery() {
    let rig = Rig::ready(flat(3), "[[fault]]\nname = 'slow-boot'\ntarget = 'OAM_0'").await;
    assert!(rig.module("OAM_0").eid > rig.module("OAM_2").eid);
    assert_eq!(["OAM_0", "OAM_2"].map(|slot| rig.serial(slot).unwrap()), ["SIMA0000", "SIMA0002"]);
}

#[tokio::test(start_paused = true)]
async fn expected_power_off_is_no_failure_and_power_on_rediscovers() {
    let rig = Rig::ready(flat(1), "default").await;
    rig.handle.power.send_replace(false);
    rig.inject("OAM_0", Fault::Silent);
    wait(30.0).await;
    let module = rig.module("OAM_0");
    assert_eq!(
        (module.state, module.health(), module.sensors.len(), rig.fresh("OAM_0")),
        (PoweredOff, None, 34, 0)
    );
    assert_eq!(rig.serial("OAM_0").as_deref(), Some("SIMA0000"));
    rig.clear("OAM_0");
    rig.handle.power.send_replace(true);
    rig.until_all_ready(3).await;
    assert_eq!(
        rig.events("OAM_0", |event| matches!(event, EventKind::StateChanged { state: Degraded, .. })),
        []
    );
}

#[tokio::test(start_paused = true)]
async fn a_virtual_fru_that_fails_is_kept_as_stale_until_it_recovers() {
    let rig = Rig::ready(flat(2), "default").await;
    let is_stale = |rig: &Rig, slot| rig.module(slot).asset.as_ref().unwrap().stale;
    wait(10.0).await;
    rig.inject("OAM_0", Fault::FruSilent);
    rig.until(65, |rig| is_stale(rig, "OAM_0")).await;
    assert_eq!((rig.serial("OAM_0").as_deref(), rig.state("OAM_0")), (Some("SIMA0000"), Ready));
    assert!(!is_stale(&rig, "OAM_1"), "the same address on another mux channel");
    rig.clear("OAM_0");
    rig.until(6, |rig| !is_stale(rig, "OAM_0")).await;
}

#[tokio::test(start_paused = true)]
async fn every_kind_of_fru_source_gives_the_same_asset() {
    let mut board = flat(5);
    let slots = &mut board.default_sku.slots;
    if let FruSource::Eeprom { address_width, size, .. } = &mut slots[1].fru {
        (*address_width, *size) = (AddressWidth::OneByte, 512);
    }
    slots[2].fru = FruSource::File { path: "/sys/bus/i3c/devices/0-1/eeprom".into() };
    slots[3].fru = FruSource::Device;
    let rig = Rig::ready(board, &with_fault(Fault::FruSilent)).await;
    for (number, module) in rig.modules().iter().enumerate() {
        let mut expected = rig.module("OAM_0").asset.clone().unwrap();
        expected.serial_number = Some(format!("SIMA000{number}"));
        assert_eq!(module.asset, Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_at_any_step_of_identification_costs_no_sensor_for_good() {
    let rig = Rig::ready(flat(1), "default").await;
    let mut mistaken = 0;
    for millis in (0..40).step_by(2) {
        rig.inject("OAM_0", Fault::Reset);
        while rig.module("OAM_0").attestation.finished.is_some() {
            wait(0.001).await;
        }
        wait(f64::from(millis) / 1000.0).await;
        // As long as one request waits, with its retries.
        rig.inject("OAM_0", Fault::Silent);
        wait(0.8).await;
        rig.clear("OAM_0");
        rig.until_all_ready(30).await;
        mistaken += usize::from(rig.module("OAM_0").sensors.len() < 34);
        rig.until(40, |rig| rig.state("OAM_0") == Ready && rig.fresh("OAM_0") == 34).await;
    }
    assert!(mistaken > 0, "no pause fell on a request of PLDM's discovery");
}
