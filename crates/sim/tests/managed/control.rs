//! Power caps and resets, as commands.

use sideband_model::command::{Action, Refusal};
use sideband_model::event::EventKind;
use sideband_model::inventory::ModuleState;
use sideband_sim::Fault;

use crate::boards::flat;
use crate::rig::{Rig, wait};

pub(crate) fn cap_at(watts: f64) -> Action {
    Action::SetPowerCap { cap: "Power_Cap".into(), watts }
}

pub(crate) fn cap(rig: &Rig) -> Option<f64> {
    rig.module("OAM_0").power_caps[0].present
}

#[tokio::test(start_paused = true)]
async fn a_cap_is_read_back_and_holds_the_power_down() {
    let rig = Rig::ready(flat(1), "default").await;
    assert_eq!(rig.command("OAM_0", cap_at(210.5), false).await, Ok(()));
    assert_eq!(cap(&rig), Some(210.5));
    for _ in 0..30 {
        wait(2.0).await;
        assert!(rig.reading("OAM_0", "Total_Power").unwrap() < 211.0);
    }
}

#[tokio::test(start_paused = true)]
async fn a_cap_outlasts_a_reset_and_a_restart_of_the_daemon_until_defaults_are_asked_for() {
    let rig = Rig::ready(flat(1), "default").await;
    rig.command("OAM_0", cap_at(300.0), false).await.unwrap();
    assert_eq!(rig.command("OAM_0", Action::Reset, false).await, Ok(()));
    rig.until_back("OAM_0").await;
    rig.until(2, |rig| cap(rig) == Some(300.0)).await;
    assert_eq!(rig.attestations("OAM_0"), 2);

    rig.inject("OAM_0", Fault::Reset);
    let rig = rig.restart().await;
    rig.until(2, |rig| cap(rig) == Some(300.0)).await;

    assert_eq!(rig.command("OAM_0", Action::ResetToDefaults, false).await, Ok(()));
    assert_eq!(cap(&rig), Some(700.0));
    let rig = rig.restart().await;
    wait(60.0).await;
    assert_eq!(cap(&rig), Some(700.0));
}

#[tokio::test(start_paused = true)]
async fn a_cap_that_the_device_accepts_and_ignores_is_a_failure() {
    let rig = Rig::ready(flat(1), "default").await;
    rig.command("OAM_0", cap_at(400.0), false).await.unwrap();
    rig.inject("OAM_0", Fault::StuckCap);
    assert!(matches!(rig.command("OAM_0", cap_at(300.0), false).await, Err(Refusal::Device(_))));
    assert_eq!(cap(&rig), Some(400.0));
    rig.inject("OAM_0", Fault::Reset);
    wait(120.0).await;
    assert_eq!(rig.events("OAM_0", |event| matches!(event, EventKind::PowerCapNotRestored { .. })).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn what_cannot_be_done_is_refused_by_name() {
    let rig = Rig::ready(flat(1), "default").await;
    let out_of_range = Refusal::OutOfRange { value: 701.0, min: 200.0, max: 700.0 };
    assert_eq!(rig.command("OAM_0", cap_at(701.0), false).await, Err(out_of_range));
    assert!(matches!(rig.command("OAM_0", cap_at(f64::NAN), false).await, Err(Refusal::OutOfRange { .. })));
    let unknown = Action::SetPowerCap { cap: "Fan".into(), watts: 300.0 };
    assert_eq!(rig.command("OAM_0", unknown, false).await, Err(Refusal::Unsupported));
    assert_eq!(rig.command("OAM_9", Action::Reset, false).await, Err(Refusal::NoSuchSlot("OAM_9".into())));

    rig.inject("OAM_0", Fault::Silent);
    assert!(matches!(
        rig.command("OAM_0", Action::Reset, false).await,
        Err(Refusal::Device(_) | Refusal::Unfinished)
    ));
    rig.until(10, |rig| rig.state("OAM_0") == ModuleState::Degraded).await;
    assert_eq!(rig.command("OAM_0", Action::Reset, false).await, Err(Refusal::NotReady));
}
