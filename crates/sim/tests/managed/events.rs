//! PLDM events, pushed and polled.

use sideband_model::event::EventKind;
use sideband_model::inventory::Health;
use sideband_sim::Fault;

use crate::boards::{bridged, flat};
use crate::rig::{Rig, wait};

async fn delivering(events: &str) -> Rig {
    let rig = Rig::ready(flat(1), &format!("[devices]\nevents = '{events}'")).await;
    wait(2.0).await;
    rig
}

#[tokio::test(start_paused = true)]
async fn a_repository_change_is_followed_at_once_with_events_and_within_the_minute_without() {
    for (events, seconds) in [("pushed", 2), ("polled", 3), ("none", 35)] {
        let rig = delivering(events).await;
        rig.inject("OAM_0", Fault::ExtraSensor);
        rig.until(seconds, |rig| rig.module("OAM_0").sensors.len() == 35).await;
        assert!(rig.reading("OAM_0", "Mezzanine_Temp").is_ok() && rig.attestations("OAM_0") == 1, "{events}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_of_several_parts_arrives_once() {
    for events in ["pushed", "polled"] {
        let rig = delivering(events).await;
        rig.inject("OAM_0", Fault::Cper);
        wait(10.0).await;
        let expected =
            EventKind::DeviceError { code: None, text: "a platform error record of 512 bytes".into() };
        assert_eq!(
            rig.events("OAM_0", |event| matches!(event, EventKind::DeviceError { .. })),
            [expected],
            "{events}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn events_cross_bridges() {
    let rig = Rig::ready(bridged(), "default").await;
    wait(2.0).await;
    rig.inject("OAM_3", Fault::Cper);
    rig.until(1, |rig| {
        !rig.events("OAM_3", |event| matches!(event, EventKind::DeviceError { .. })).is_empty()
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn overheating_is_announced_once_for_each_step_up_and_down() {
    let rig = Rig::ready(flat(1), "overheating").await;
    rig.until(30, |rig| rig.module("OAM_0").health() == Some(Health::Critical)).await;
    wait(70.0).await;
    assert_eq!(rig.module("OAM_0").health(), Some(Health::Ok));
    let steps = rig.events("OAM_0", |_| true).into_iter().filter_map(|event| match event {
        EventKind::SensorHealthChanged { sensor, to, .. } if sensor == "GPU_Hotspot_Temp" => Some(to),
        _ => None,
    });
    let steps: Vec<_> = steps.filter(|to| *to != Health::Warning).collect();
    assert_eq!(steps, [Health::Critical, Health::Ok]);
}

#[tokio::test(start_paused = true)]
async fn each_change_of_a_link_is_announced_once_by_its_state_sensor_or_else_by_vendor_messages() {
    for scenario in ["", "[devices]\npldm_monitoring = false"] {
        let rig = Rig::ready(flat(1), scenario).await;
        wait(30.0).await;
        rig.inject("OAM_0", Fault::LinkDown);
        wait(30.0).await;
        let expected = EventKind::LinkChanged { is_pcie: false, port: 0, is_up: false };
        assert_eq!(
            rig.events("OAM_0", |event| matches!(event, EventKind::LinkChanged { .. })),
            [expected],
            "{scenario}"
        );
    }
}
