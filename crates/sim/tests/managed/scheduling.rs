//! Who gets the bus.

use std::time::Duration;

use sideband_model::command::Action;
use sideband_model::event::EventKind;
use sideband_model::inventory::{ModuleState, Quantity};
use sideband_sim::Fault;
use tokio::time::Instant;

use crate::boards::flat;
use crate::control::cap_at;
use crate::rig::{Rig, wait};

/// The longest that any thermal or power sensor of these slots went unread. A read that falls between two
/// looks is missed, so this can only err on the long side.
pub(crate) async fn longest_gap(rig: &Rig, slots: std::ops::Range<usize>, seconds: u32) -> Duration {
    let modules = rig.modules();
    let sensors = modules[slots].iter().flat_map(|module| module.sensors.iter());
    let thermal =
        sensors.filter(|sensor| matches!(sensor.info.quantity, Quantity::Celsius | Quantity::Watts));
    let mut last_reads: Vec<_> =
        thermal.map(|sensor| (sensor, sensor.reading(Instant::now()).taken.unwrap())).collect();
    let mut longest = Duration::ZERO;
    for _ in 0..seconds * 2 {
        wait(0.5).await;
        for (sensor, last) in &mut last_reads {
            let taken = sensor.reading(Instant::now()).taken.unwrap();
            longest = longest.max(taken - std::mem::replace(last, taken)).max(taken.elapsed());
        }
    }
    longest
}

#[tokio::test(start_paused = true)]
async fn under_the_reference_load_no_sensor_waits_a_second_in_ten_minutes() {
    let rig = Rig::ready(flat(8), "reference").await;
    assert!(rig.modules().iter().all(|module| module.sensors.len() == 64));
    let before = rig.hardware.time_used("smbus").unwrap();
    let account = || rig.handle.networks.buses().next().unwrap().time_used().as_secs_f64() / 600.0;
    let (account_before, gap) = (account(), longest_gap(&rig, 0..8, 600).await);
    let load = (rig.hardware.time_used("smbus").unwrap() - before).as_secs_f64() / 600.0;
    let report = &rig.inventory.buses()[0];
    println!("longest gap {gap:?}, load {load:.3}, {report:?}");
    assert!(gap <= Duration::from_secs(1));
    assert!(
        (0.46..0.6).contains(&load) && (account() - account_before - load).abs() < 0.01,
        "the daemon's estimate is the wire's"
    );
    assert!(!report.overloaded && report.period.unwrap() <= Duration::from_secs(1) && report.retries <= 8);
}

#[tokio::test(start_paused = true)]
async fn nor_with_one_device_hung_and_another_attested_without_pause() {
    let rig = Rig::ready(flat(8), "reference").await;
    rig.inject("OAM_7", Fault::Silent);
    let mut attestations = 0;
    let attest = async {
        loop {
            rig.command("OAM_0", Action::Attest, false).await.unwrap();
            attestations += 1;
        }
    };
    let gap = tokio::select! { gap = longest_gap(&rig, 0..7, 600) => gap, never = attest => never };
    println!("longest gap {gap:?}, over {attestations} attestations");
    assert!(
        gap <= Duration::from_secs(1) && attestations > 600 && rig.state("OAM_7") == ModuleState::Degraded
    );
}

#[tokio::test(start_paused = true)]
async fn nor_while_half_the_devices_are_discovered_again() {
    let rig = Rig::ready(flat(8), "reference").await;
    ["OAM_4", "OAM_5", "OAM_6", "OAM_7"].iter().for_each(|slot| rig.inject(slot, Fault::Reset));
    assert!(longest_gap(&rig, 0..4, 20).await <= Duration::from_secs(1));
    assert_eq!((rig.attestations("OAM_7"), rig.state("OAM_7")), (2, ModuleState::Ready));
}

#[tokio::test(start_paused = true)]
async fn a_slow_device_is_named_and_slows_no_other() {
    let rig = Rig::start(flat(4), "slow");
    rig.until_all_ready(60).await;
    assert!(longest_gap(&rig, 0..3, 60).await <= Duration::from_secs(1));
    assert!(rig.module("OAM_3").defects[0].contains("too slowly"));
    assert!(rig.fresh("OAM_3") == 34 && !rig.inventory.buses()[0].overloaded);
}

#[tokio::test(start_paused = true)]
async fn a_bus_that_is_too_slow_says_so_once_and_still_takes_commands() {
    let mut board = flat(8);
    board.default_sku.buses[0].bits_per_second = 100_000;
    let rig = Rig::start(board, "reference");
    rig.until_all_ready(600).await;
    wait(30.0).await;
    let report = &rig.inventory.buses()[0];
    assert!(report.overloaded && report.load > 0.95, "{report:?}");
    assert!((1.8..2.6).contains(&report.period.unwrap().as_secs_f64()), "{report:?}");
    assert_eq!(rig.events("smbus", |event| matches!(event, EventKind::BusOverloaded { .. })).len(), 1);
    assert_eq!(rig.command("OAM_0", cap_at(300.0), false).await, Ok(()));
}
