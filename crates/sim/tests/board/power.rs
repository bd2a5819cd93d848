//! Switching the host: by a button line on `arm-node`, and by a held line on `ubb8`.

use std::time::Duration;

use futures_util::future::join_all;
use sideband_host::Service;
use sideband_model::board::PowerAction::*;
use sideband_model::board::{BoardAction, BoardRefusal, SettingsChange};
use sideband_model::inventory::{BootSpan, BootTarget};
use sideband_model::platform::GpioRole;
use sideband_model::platform::RestorePolicy::{AlwaysOff, AlwaysOn, LastState};
use sideband_sim::Fault;

use crate::rig::{Rig, Setup, wait};

#[tokio::test(start_paused = true)]
async fn each_action_ends_in_its_state() {
    let both =
        [(ForceOff, false), (ForceOff, false), (On, true), (On, true), (Cycle, true), (ForceRestart, true)];
    let graceful = [(GracefulRestart, true), (GracefulShutdown, false), (PushButton, true)];
    for (board, more, falls) in [("arm-node", &graceful[..], 4), ("ubb8", &[], 2)] {
        let rig = Setup::without_slots(board).start().await;
        for (action, is_on) in both.iter().chain(more) {
            rig.power(*action).await.unwrap();
            assert_eq!((rig.is_on(), rig.board().is_host_on()), (*is_on, Some(*is_on)), "{board} {action:?}");
        }
        assert_eq!(rig.events("the host is off"), falls);
        assert_eq!(rig.power(Nmi).await, Err(BoardRefusal::Unsupported));
    }
}

#[tokio::test(start_paused = true)]
async fn power_good_that_never_comes_is_a_failure_and_the_line_is_let_go() {
    for board in ["arm-node", "ubb8"] {
        let rig = Setup::without_slots(board).start().await;
        rig.power(ForceOff).await.unwrap();
        rig.inject("host", Fault::Silent);
        let failure = rig.power(On).await.unwrap_err().to_string();
        assert_eq!(failure, "power-good did not come within 10000 ms");
        assert_eq!((rig.events(&failure), rig.baseboard.seen().outputs[&GpioRole::PowerControl]), (1, false));
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_ignores_a_graceful_restart_can_be_forced_off_and_stays_off() {
    let rig = Rig::arm_node().await;
    rig.inject("host", Fault::Silent);
    let force = async {
        wait(20.0).await;
        let (off, second) = tokio::join!(rig.power(ForceOff), rig.power(Cycle));
        rig.clear("host");
        assert!(off.is_ok() && matches!(second, Err(BoardRefusal::NotNow(_))));
    };
    let (restart, ()) = tokio::join!(rig.power(GracefulRestart), force);
    assert_eq!((restart.is_err(), rig.is_on()), (true, false));
}

#[tokio::test(start_paused = true)]
async fn a_restart_of_the_daemon_or_the_bmc_never_moves_the_host() {
    for (board, is_on) in [("arm-node", true), ("arm-node", false), ("ubb8", true), ("ubb8", false)] {
        let mut rig = Setup::without_slots(board).start().await;
        let policy =
            SettingsChange { restore: Some(if is_on { AlwaysOff } else { AlwaysOn }), ..Default::default() };
        rig.act(BoardAction::Set(policy)).await.unwrap();
        rig.power(Cycle).await.unwrap();
        rig.power(if is_on { On } else { ForceOff }).await.unwrap();
        let power = rig.hardware.device_power();
        rig.stop_daemon().await;
        rig.start_daemon(rig.baseboard.drivers());
        wait(10.0).await;
        rig.reboot().await;
        assert_eq!((power.has_changed().unwrap(), rig.board().is_host_on()), (false, Some(is_on)), "{board}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_restore_policy_answers_the_return_of_ac_power() {
    let mut rig = Rig::arm_node().await;
    let cases = [
        (LastState, On, true),
        (LastState, ForceOff, false),
        (AlwaysOn, ForceOff, true),
        (AlwaysOff, On, false),
    ];
    for (policy, before, after) in cases {
        rig.act(BoardAction::Set(SettingsChange { restore: Some(policy), ..Default::default() }))
            .await
            .unwrap();
        rig.power(before).await.unwrap();
        wait(0.1).await;
        rig.cycle_ac().await;
        assert_eq!(rig.is_on(), after, "{policy:?} after {before:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_host_that_falls_with_the_ac_was_on_and_one_that_shut_itself_down_was_off() {
    let mut rig = Rig::arm_node().await;
    for (seconds_off, after) in [(0.5, true), (10.0, false)] {
        rig.hardware.set_device_power(false).unwrap();
        wait(seconds_off).await;
        rig.cycle_ac().await;
        assert_eq!(rig.is_on(), after);
    }
}

#[tokio::test(start_paused = true)]
async fn the_buttons_reach_the_host_and_a_boot_override_for_once_is_used_up() {
    let rig = Rig::arm_node().await;
    let press = async |button, seconds| {
        rig.inject(button, Fault::Pressed);
        wait(seconds).await;
        rig.clear(button);
        wait(1.0).await;
    };
    let host = || rig.board().host.clone().unwrap();
    press("reset_button", 0.2).await;
    assert_eq!((host().is_on, host().post_complete), (Some(true), Some(false)));
    press("power_button", 5.0).await;
    assert!(!rig.is_on());
    let (boot_target, boot_span) = (Some(BootTarget::Network), Some(BootSpan::Once));
    rig.act(BoardAction::Set(SettingsChange { boot_target, boot_span, ..Default::default() })).await.unwrap();
    press("power_button", 0.2).await;
    assert_eq!((rig.is_on(), host().boot.span), (true, BootSpan::Once));
    rig.until(5.0, |_| host().post_complete == Some(true)).await;
    assert_eq!(host().boot.span, BootSpan::Never);
}

#[tokio::test(start_paused = true)]
async fn services_that_are_off_touch_nothing() {
    let without = vec![Service::Power, Service::Fans, Service::Leds, Service::Bios, Service::Hook];
    let setup = Setup { without, chassis_id: Some("2OU2N-ARM"), ..Setup::without_slots("arm-node") };
    let mut rig = setup.start().await;
    assert_eq!(rig.power(ForceOff).await, Err(BoardRefusal::Unsupported));
    assert!(rig.reading("CPU0_Temp").value.is_ok());
    rig.stop_daemon().await;
    let seen = rig.baseboard.seen();
    assert!(
        seen.outputs.is_empty()
            && seen.duties.is_empty()
            && seen.leds.is_empty()
            && seen.last_program.is_none()
    );
}

/// <https://github.com/openbmc/openbmc/issues/2946>
#[tokio::test(start_paused = true)]
async fn power_and_cooling_go_on_when_nothing_can_be_stored() {
    let rig = Rig::arm_node().await;
    let once = SettingsChange { boot_span: Some(BootSpan::Once), ..Default::default() };
    rig.act(BoardAction::Set(once)).await.unwrap();
    rig.store.cut_off();
    let change = SettingsChange { restore: Some(AlwaysOff), ..Default::default() };
    assert!(rig.act(BoardAction::Set(change)).await.is_err());
    assert_eq!(rig.board().host.as_ref().unwrap().restore, LastState);
    rig.power(Cycle).await.unwrap();
    rig.inject("Inlet_Temp", Fault::Overheat);
    rig.until(2.0, |rig| rig.duty("FAN1") == 100).await;
    // Or the host would install itself again at every boot.
    rig.until(5.0, |rig| rig.board().host.as_ref().unwrap().boot.span == BootSpan::Never).await;
    assert_eq!(rig.events("settings cannot be kept"), 1);
}

#[tokio::test(start_paused = true)]
async fn requests_to_shut_down_that_the_host_ignores_do_not_keep_force_off_waiting() {
    let rig = Rig::arm_node().await;
    rig.inject("host", Fault::Silent);
    let ask = async |second: u8| {
        wait(second.into()).await;
        rig.power(GracefulShutdown).await
    };
    let force = async {
        wait(20.0).await;
        tokio::time::timeout(Duration::from_secs(10), rig.power(ForceOff)).await
    };
    let (asked, forced) = tokio::join!(join_all((0..12).map(ask)), force);
    assert_eq!((forced, asked.last()), (Ok(Ok(())), Some(&Ok(()))));
}

#[tokio::test(start_paused = true)]
async fn on_does_not_turn_a_graceful_restart_into_a_shutdown() {
    let rig = Rig::arm_node().await;
    let on = async {
        wait(0.5).await;
        rig.power(On).await
    };
    assert_eq!(tokio::join!(rig.power(GracefulRestart), on), (Ok(()), Ok(())));
    assert!(rig.is_on());
}

#[tokio::test(start_paused = true)]
async fn a_first_start_that_fails_does_not_use_up_the_restore_policy() {
    let mut rig = Rig::arm_node().await;
    rig.store.cut_off();
    rig.stop_daemon().await;
    rig.baseboard.lose_power();
    rig.start_daemon(rig.baseboard.boot());
    rig.stop_daemon().await;
    rig.start_daemon(rig.baseboard.drivers());
    rig.until(3.0, Rig::is_on).await;
}

#[tokio::test(start_paused = true)]
async fn a_factory_reset_does_not_switch_the_host_on() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.default_sku.power.as_mut().unwrap().restore = AlwaysOn;
    let mut rig = setup.start().await;
    rig.act(BoardAction::Set(SettingsChange { restore: Some(LastState), ..Default::default() }))
        .await
        .unwrap();
    rig.power(ForceOff).await.unwrap();
    rig.store.request_factory_reset().unwrap();
    rig.stop_daemon().await;
    assert!(sideband_host::finish_factory_reset(&rig.store).unwrap());
    rig.reboot().await;
    assert_eq!((rig.is_on(), rig.board().host.as_ref().unwrap().restore), (false, AlwaysOn));
}

#[tokio::test(start_paused = true)]
async fn a_graceful_shutdown_is_awaited_for_300_seconds() {
    let rig = Rig::arm_node().await;
    rig.inject("host", Fault::Silent);
    let start = tokio::time::Instant::now();
    let failure = rig.power(GracefulShutdown).await.unwrap_err().to_string();
    assert_eq!((&*failure, rig.is_on()), ("the host did not shut down in 300 s", true));
    assert!((300..302).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn a_ninth_command_that_would_wait_is_refused() {
    let rig = Rig::arm_node().await;
    let mut expected = vec![Ok(()); 8];
    expected.push(Err(BoardRefusal::NotNow("8 commands are already waiting".into())));
    assert_eq!(join_all((0..9).map(|_| rig.act(BoardAction::Identify(true)))).await, expected);
}
