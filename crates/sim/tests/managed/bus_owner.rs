//! EIDs, bridges and networks.

use std::collections::BTreeSet;

use sideband_model::event::EventKind;
use sideband_model::inventory::ModuleState::*;
use sideband_model::platform::{BusOwner, Medium};
use sideband_sim::Fault;

use crate::boards::{bridged, flat};
use crate::rig::{Rig, wait, with_fault};

fn eids(rig: &Rig) -> Vec<u8> {
    rig.modules().iter().map(|module| module.eid.unwrap()).collect()
}

fn bridge_losses(rig: &Rig, bridge: &str) -> usize {
    rig.events(bridge, |event| matches!(event, EventKind::BridgeLost { .. })).len()
}

#[tokio::test(start_paused = true)]
async fn nested_bridges_get_pools_and_each_network_has_its_own_eids() {
    let rig = Rig::ready(bridged(), "default").await;
    let eids = eids(&rig);
    assert_eq!((eids[..4].iter().collect::<BTreeSet<_>>().len(), eids[4]), (4, 9));
    for (number, module) in rig.modules().iter().enumerate() {
        assert_eq!(rig.serial(&module.slot.name), Some(format!("SIMA000{number}")));
        assert_eq!(rig.fresh(&module.slot.name), 34);
    }
    let leased = rig.handle.networks.leased_eids();
    assert_eq!(leased.iter().filter(|(.., holder)| holder == "outer").count(), 5);
}

#[tokio::test(start_paused = true)]
async fn a_restarted_daemon_keeps_every_eid() {
    let rig = Rig::ready(bridged(), "default").await;
    let before = eids(&rig);
    assert_eq!(eids(&rig.restart().await), before);
}

#[tokio::test(start_paused = true)]
async fn a_device_that_claims_the_bmcs_eid_is_given_another_and_both_are_named() {
    let rig = Rig::ready(flat(1), &with_fault(Fault::EidClash)).await;
    let clashes = rig.events("OAM_0", |event| matches!(event, EventKind::EidClash { .. }));
    assert_eq!(clashes, [EventKind::EidClash { eid: 8, holder: "the BMC".into(), reassigned: 9 }]);
}

#[tokio::test(start_paused = true)]
async fn static_and_unchangeable_eids_are_kept_from_the_others() {
    let mut board = flat(3);
    board.default_sku.slots[1].attachment.static_eid = Some(9);
    assert_eq!(eids(&Rig::ready(board, &with_fault(Fault::FixedEid)).await), [10, 9, 202]);
}

#[tokio::test(start_paused = true)]
async fn a_clash_that_cannot_be_mended_names_the_holder_and_costs_that_device_alone() {
    let mut board = flat(2);
    board.default_sku.slots[0].attachment.static_eid = Some(201);
    let rig = Rig::start(board, &with_fault(Fault::FixedEid));
    wait(10.0).await;
    assert_eq!((rig.state("OAM_0"), rig.state("OAM_1")), (Ready, Present));
    assert_eq!(
        rig.module("OAM_1").cause.as_deref(),
        Some("it will not give up EID 201, which belongs to OAM_0")
    );
}

#[tokio::test(start_paused = true)]
async fn a_dead_bridge_is_reported_once_as_the_cause() {
    let rig = Rig::ready(bridged(), "default").await;
    rig.inject("outer", Fault::Silent);
    wait(60.0).await;
    assert_eq!((bridge_losses(&rig, "outer"), bridge_losses(&rig, "inner")), (1, 0));
    for slot in ["OAM_1", "OAM_2", "OAM_3"] {
        assert_eq!(rig.module(slot).cause.as_deref(), Some("bridge outer cannot be reached"));
    }
    assert_eq!((rig.fresh("OAM_0"), rig.fresh("OAM_4")), (34, 34));
    rig.clear("outer");
    rig.until_all_ready(15).await;
    assert_eq!(rig.events("outer", |event| *event == EventKind::BridgeBack).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_restart_behind_a_bridge_rediscovers_that_device_alone() {
    let rig = Rig::ready(bridged(), "default").await;
    rig.inject("OAM_2", Fault::Reset);
    rig.until_back("OAM_2").await;
    wait(10.0).await;
    assert_eq!(["OAM_0", "OAM_1", "OAM_2", "OAM_3"].map(|slot| rig.attestations(slot)), [1, 1, 2, 1]);
    assert_eq!(bridge_losses(&rig, "outer") + bridge_losses(&rig, "inner"), 0);
}

#[tokio::test(start_paused = true)]
async fn a_bridge_that_restarts_gets_its_pool_again() {
    let rig = Rig::ready(bridged(), "default").await;
    let before = eids(&rig);
    rig.inject("outer", Fault::Reset);
    wait(15.0).await;
    rig.until_all_ready(0).await;
    assert_eq!(eids(&rig), before);
    assert_eq!(["OAM_1", "OAM_2", "OAM_3"].map(|slot| rig.fresh(slot)), [34; 3]);
}

#[tokio::test(start_paused = true)]
async fn with_another_bus_owner_no_eid_is_assigned() {
    let mut board = bridged();
    board.default_sku.buses.iter_mut().for_each(|bus| bus.owner = BusOwner::External);
    let rig = Rig::ready(board, "default").await;
    assert!(eids(&rig).iter().all(|eid| *eid >= 32), "those that the simulated owner gives");
    assert_eq!(rig.handle.networks.leased_eids(), []);
}

#[tokio::test(start_paused = true)]
async fn a_serial_line_reaches_one_device_or_a_bridge_to_many() {
    let mut board = flat(1);
    board.default_sku.buses[0].medium = Medium::Serial { device: "/dev/ttyS0".into() };
    board.default_sku.slots[0].attachment.address = None;
    assert_eq!(Rig::ready(board, "default").await.fresh("OAM_0"), 34);

    let rig = Rig::ready(flat(3), "dead-bridge").await;
    assert_eq!(rig.serial("OAM_2").as_deref(), Some("SIMA0002"));
    rig.until(30, |rig| bridge_losses(rig, "smbus") == 1).await;
    rig.until_all_ready(45).await;
}

#[tokio::test(start_paused = true)]
async fn late_replies_are_dropped_and_counted_and_exhaust_nothing() {
    let rig = Rig::ready(flat(1), "default").await;
    rig.inject("OAM_0", Fault::Late);
    wait(300.0).await;
    let report = &rig.inventory.buses()[0];
    assert!(report.late_replies > 100 && report.timeouts > 32, "{report:?}");
    assert_eq!(rig.fresh("OAM_0"), 0);
    rig.clear("OAM_0");
    rig.until_all_ready(10).await;
}

#[tokio::test(start_paused = true)]
async fn lost_and_damaged_frames_cost_retries_and_not_the_device() {
    for scenario in ["lossy", "wrong-pec"] {
        let rig = Rig::ready(flat(1), scenario).await;
        wait(120.0).await;
        let report = &rig.inventory.buses()[0];
        assert!(report.retries > 20 && (report.bad_frames > 20) == (scenario == "wrong-pec"), "{report:?}");
        assert_eq!((rig.state("OAM_0"), rig.fresh("OAM_0")), (Ready, 34), "{scenario}");
        assert_eq!(rig.module("OAM_0").attestation.status.name(), "passed", "{scenario}");
    }
}
