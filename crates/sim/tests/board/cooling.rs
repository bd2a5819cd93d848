//! The fan loop, closed by the simulator's thermal model.

use sideband_host::Service;
use sideband_model::board::PowerAction;
use sideband_model::inventory::{Absence, EntityKind, Health, Heat, ModuleState};
use sideband_model::platform::{ControlLaw, Zone};
use sideband_sim::Fault;
use tokio::time::Instant;

use crate::rig::{Rig, Setup, wait};

/// Of the simulated GPU.
const WARNING: f64 = 85.0;

fn hottest(rig: &Rig) -> f64 {
    let (topology, now) = (rig.inventory.topology(), Instant::now());
    topology.modules[0].hottest(EntityKind::Accelerator, now).unwrap().reading(now).value.unwrap()
}

/// The temperature and the duty in each second after the step.
async fn step_to_full_load(setup: Setup, seconds: usize) -> Vec<(f64, f64)> {
    let rig = setup.start().await;
    ["SLOT_1", "SLOT_2"].iter().for_each(|slot| rig.inject(slot, Fault::Idle));
    wait(40.0).await;
    ["SLOT_1", "SLOT_2"].iter().for_each(|slot| {
        rig.clear(slot);
        rig.inject(slot, Fault::FullLoad);
    });
    let mut trace = Vec::new();
    for _ in 0..seconds {
        wait(1.0).await;
        trace.push((hottest(&rig), rig.duty("FAN2").into()));
    }
    assert_eq!(rig.events("failsafe"), 0);
    trace
}

fn range(values: impl Iterator<Item = f64>) -> (f64, f64) {
    values.fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)))
}

#[tokio::test(start_paused = true)]
async fn a_step_to_full_load_settles_below_the_warning_without_oscillating() {
    let trace = step_to_full_load(Setup::of("arm-node"), 200).await;
    let (_, peak) = range(trace.iter().map(|it| it.0));
    let settled = trace.iter().rposition(|(heat, _)| (heat - 75.0).abs() > 1.0).unwrap() + 1;
    let (slowest, fastest) = range(trace[140..].iter().map(|it| it.1));
    println!("peak {peak:.1} °C; within 1 °C of 75 after {settled} s; duty {slowest} to {fastest}%");
    assert!(peak < WARNING && settled < 140 && fastest - slowest <= 4.0, "{trace:?}");
    // It comes down from its one peak, and never swings below.
    let top = trace.iter().position(|(heat, _)| *heat == peak).unwrap();
    assert!(trace[top..].iter().all(|(heat, _)| *heat > 74.0), "{trace:?}");
}

#[tokio::test(start_paused = true)]
async fn the_same_step_passes_the_warning_if_no_loop_follows_the_cards() {
    let mut setup = Setup::of("arm-node");
    setup.platform.default_sku.zones[0].loops.retain(|control| control.slots.is_empty());
    assert!(step_to_full_load(setup, 60).await.last().unwrap().0 > WARNING);
}

#[tokio::test(start_paused = true)]
async fn a_dead_sensor_card_or_fan_takes_its_zone_to_failsafe_within_3_s() {
    let rig = Setup::of("arm-node").start().await;
    let faults = [
        ("Inlet_Temp", Fault::Silent),
        ("FAN1", Fault::Stall),
        ("FAN1", Fault::Silent),
        ("SLOT_2", Fault::Silent),
    ];
    // At several phases of the polling.
    for (count, (part, fault)) in (1..).zip(faults.iter().cycle().take(12)) {
        wait(0.37 * count as f64).await;
        assert!(rig.duty("FAN2") < 100);
        rig.inject(part, *fault);
        rig.until(3.0, |rig| rig.duty("FAN2") == 100).await;
        assert_eq!(rig.board().zones[0].health(), Health::Warning);
        rig.clear(part);
        rig.until(30.0, |rig| rig.events("main: follows its temperatures again") == count).await;
        assert_eq!(rig.events("main: runs at its failsafe duty"), count);
    }
}

#[tokio::test(start_paused = true)]
async fn a_zone_is_critical_once_more_fans_fail_than_it_can_spare() {
    let rig = Rig::arm_node().await;
    ["FAN1", "FAN4"].iter().for_each(|fan| rig.inject(fan, Fault::Stall));
    rig.until(3.0, |rig| rig.board().zones[0].health() == Health::Critical).await;
    rig.until(1.0, |rig| rig.baseboard.seen().leds["fault"]).await;
    assert_eq!(rig.events("FAN4: it has stalled: 0 RPM, and 500 is the least"), 1);
}

#[tokio::test(start_paused = true)]
async fn overheat_raises_the_fans_and_an_event() {
    let rig = Setup::of("arm-node").start().await;
    assert!(rig.duty("FAN2") < 60);
    rig.inject("SLOT_1", Fault::Overheat);
    rig.until(15.0, |rig| rig.duty("FAN2") == 100 && rig.events("SLOT_1: GPU_Temp reads") > 0).await;
    assert_eq!(rig.events("failsafe"), 0);
}

/// <https://github.com/openbmc/phosphor-pid-control/issues/7>
#[tokio::test(start_paused = true)]
async fn a_steady_reading_is_not_stale_and_one_that_stops_is_null() {
    let rig = Rig::arm_node().await;
    for _ in 0..60 {
        wait(1.0).await;
        assert_eq!((rig.reading("Inlet_Temp").value, rig.duty("FAN1")), (Ok(24.0), 34));
    }
    rig.inject("Inlet_Temp", Fault::Silent);
    wait(4.5).await;
    let reading = rig.reading("Inlet_Temp");
    assert_eq!((reading.value, reading.taken.unwrap().elapsed().as_secs()), (Err(Absence::Stale), 5));
    assert_eq!(rig.events("Inlet_Temp: cannot be read"), 1);
}

/// <https://github.com/openbmc/phosphor-pid-control/issues/34>
#[tokio::test(start_paused = true)]
async fn a_safe_duty_comes_first_and_last_and_a_missing_sensor_affects_only_its_zone() {
    let mut setup = Setup::without_slots("arm-node");
    let sku = &mut setup.platform.default_sku;
    let mut rear = Zone { name: "rear".into(), failsafe_duty: 90, ..sku.zones[0].clone() };
    (rear.fans, sku.zones[0].fans) = (vec!["FAN3".into()], vec!["FAN2".into()]);
    rear.loops.truncate(1);
    rear.loops[0].sensors = vec!["Outlet_Temp".into()];
    rear.loops[0].law = ControlLaw::Curve { points: vec![(0.0, 45.0)] };
    sku.zones.push(rear);
    let mut rig = setup.start().await;
    let duties = |rig: &Rig| ["FAN1", "FAN2", "FAN3"].map(|fan| rig.duty(fan));
    assert_eq!(duties(&rig), [30, 34, 45]);
    rig.stop_daemon().await;
    assert_eq!(duties(&rig), [30, 100, 90]);

    rig.baseboard.lose_power();
    let claim = rig.claim(rig.baseboard.drivers());
    assert_eq!(duties(&rig), [30, 100, 90]);
    drop(claim);
    std::fs::write(rig.state.path().join("board.json"), "{").unwrap();
    rig.inject("Outlet_Temp", Fault::Silent);
    rig.reboot().await;
    assert_eq!(duties(&rig), [30, 34, 90]);
    assert_eq!(rig.events("board.json is damaged"), 1);
}

#[tokio::test(start_paused = true)]
async fn cards_that_lose_and_regain_power_are_found_again_with_no_alarm() {
    let rig = Setup::of("arm-node").start().await;
    rig.power(PowerAction::GracefulShutdown).await.unwrap();
    wait(3.0).await;
    assert!(rig.all_modules_are(ModuleState::PoweredOff));
    assert_eq!((rig.reading("CPU0_Temp").value, rig.duty("FAN2")), (Err(Absence::Disabled), 34));
    rig.power(PowerAction::On).await.unwrap();
    rig.until(1.0, |rig| [rig.duty("FAN1"), rig.duty("FAN2")] == [34, 50]).await;
    rig.until(20.0, |rig| rig.all_modules_are(ModuleState::Ready) && rig.duty("FAN2") < 50).await;
    assert_eq!(
        (rig.events("failsafe"), rig.events("cannot be read"), rig.reading("P12V").value),
        (0, 0, Ok(12.0))
    );
}

#[tokio::test(start_paused = true)]
async fn only_the_owning_node_drives_the_shared_fans() {
    for (position, without, driven) in [(0, vec![], 4), (1, vec![], 0), (0, vec![Service::Fans], 0)] {
        let setup =
            Setup { chassis_id: Some("2OU2N-ARM"), position, without, ..Setup::without_slots("arm-node") };
        let mut rig = setup.start().await;
        rig.stop_daemon().await;
        assert_eq!((rig.board().position, rig.baseboard.seen().duties.len()), (Some(position), driven));
    }
}

#[tokio::test(start_paused = true)]
async fn a_failure_never_slows_the_fans_of_a_zone_that_is_too_hot() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.default_sku.zones[0].failsafe_duty = 80;
    let rig = setup.start().await;
    rig.inject("FAN1", Fault::Stall);
    rig.until(3.0, |rig| rig.duty("FAN2") == 80).await;
    rig.inject("Inlet_Temp", Fault::Overheat);
    rig.until(3.0, |rig| rig.duty("FAN2") == 100).await;
}

#[tokio::test(start_paused = true)]
async fn the_fans_do_not_slow_down_until_a_card_that_was_lost_gives_a_temperature() {
    let rig = Setup::of("arm-node").start().await;
    let state = |rig: &Rig| rig.inventory.topology().modules[0].state;
    rig.inject("SLOT_1", Fault::Silent);
    rig.until(20.0, |rig| state(rig) == ModuleState::Degraded && rig.duty("FAN2") == 100).await;
    rig.clear("SLOT_1");
    rig.until(20.0, |rig| state(rig) == ModuleState::Starting).await;
    rig.until(60.0, |rig| rig.duty("FAN2") < 100).await;
    assert_eq!(state(&rig), ModuleState::Ready);
    assert!(hottest(&rig) < WARNING);
}

#[tokio::test(start_paused = true)]
async fn fans_that_stop_with_the_host_have_not_failed() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.default_sku.fans.iter_mut().for_each(|fan| fan.host_on_only = true);
    let rig = setup.start().await;
    rig.power(PowerAction::ForceOff).await.unwrap();
    wait(20.0).await;
    assert_eq!(rig.reading("FAN1_Speed").value, Err(Absence::Disabled));
    rig.inject("FAN1", Fault::Stall);
    rig.power(PowerAction::On).await.unwrap();
    assert_eq!(rig.events("failsafe"), 0);
    rig.until(8.0, |rig| rig.events("FAN1: it has stalled") == 1).await;
    assert_eq!(rig.board().zones[0].failed_fans, 1);
}

#[tokio::test(start_paused = true)]
async fn a_baseboard_drives_the_fans_by_its_hottest_accelerator_and_its_silence_is_a_failsafe() {
    let rig = Setup::of("arm-node").start().await;
    ["SLOT_1", "SLOT_2"].iter().for_each(|slot| rig.inject(slot, Fault::Idle));
    let hear = async |celsius, seconds| {
        for _ in 0..seconds {
            let heat = Heat::Hottest { celsius, heard: Instant::now(), is_whole: true };
            rig.inventory.report_heat("AMC", Some(heat));
            wait(1.0).await;
        }
        rig.duty("FAN2")
    };
    let (cool, hot) = (hear(50.0, 30).await, hear(90.0, 5).await);
    assert!(cool < 60 && hot > cool + 20, "{cool}% and then {hot}%");
    assert_eq!(rig.events("failsafe"), 0);
    wait(4.0).await;
    assert_eq!(rig.inventory.board().zones[0].failsafe.as_deref(), Some("AMC gives no temperature"));
    rig.inventory.report_heat("AMC", None);
    wait(1.0).await;
    assert_eq!(rig.inventory.board().zones[0].failsafe, None);
}
