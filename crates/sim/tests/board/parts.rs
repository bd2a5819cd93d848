//! The SKU, components, thresholds, LEDs and the network's settings.

use sideband_model::board::BoardAction;
use sideband_model::inventory::Health;
use sideband_model::network::{HostName, NetworkChange};
use sideband_model::platform::{LedGroup, LedRole, Region};
use sideband_sim::Fault;

use crate::rig::{Rig, Setup, wait};

#[tokio::test(start_paused = true)]
async fn the_chassis_id_is_published_with_its_hook_and_a_wrong_one_is_an_event() {
    for (chassis_id, system_id, complaints) in [
        (Some("2OU2N-ARM"), "2OU2N-ARM", 0),
        (Some("ASRR"), "ASRR", 0),
        (Some("X"), "ASRR", 1),
        (None, "ASRR", 1),
    ] {
        let rig = Setup { chassis_id, position: 1, ..Setup::without_slots("arm-node") }.start().await;
        let seen = rig.baseboard.seen();
        assert_eq!((seen.system_id.unwrap(), rig.events("default SKU")), (system_id.into(), complaints));
        let hook = seen.last_program.map(|it| format!("{:?} {:?}", it.words, it.environment));
        let expected = r#"["hooks/platform_2ou2n_arm.sh"] [("SIDEBAND_SYSTEM_ID", "2OU2N-ARM"), ("SIDEBAND_NODE_POSITION", "1")]"#;
        assert_eq!(hook.as_deref(), (system_id != "ASRR").then_some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn the_boards_fru_is_read_from_its_region() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.hardware.eeprom.as_mut().unwrap().fru = Some(Region { offset: 0x1208, length: 0x400 });
    let asset = setup.start().await.board().asset.clone().unwrap();
    assert_eq!(asset.serial_number.as_deref(), Some("SIM-NODE0"));
}

#[tokio::test(start_paused = true)]
async fn presence_follows_a_line_or_else_a_fru() {
    let mut setup = Setup::without_slots("arm-node");
    setup.platform.default_sku.components.iter_mut().find(|it| it.name == "PSU2").unwrap().presence = None;
    let rig = setup.start().await;
    for (name, has_fru) in [("DIMM_L", false), ("OCP_NIC", true), ("PSU2", true)] {
        let state = |rig: &Rig| {
            let part = rig.board().components.iter().find(|part| part.name == name).unwrap().clone();
            (part.is_present.unwrap(), part.asset.is_some())
        };
        assert_eq!(state(&rig), (true, has_fru));
        rig.inject(name, Fault::Removed);
        rig.until(11.0, |rig| state(rig) == (false, false)).await;
        rig.clear(name);
        rig.until(11.0, |rig| state(rig) == (true, has_fru)).await;
    }
    assert_eq!((rig.events("was removed"), rig.events("was fitted")), (3, 3));
}

#[tokio::test(start_paused = true)]
async fn a_shared_led_shows_identify_before_fault() {
    let mut setup = Setup::without_slots("arm-node");
    let group = |role, blink| LedGroup { role, leds: vec!["status".into()], blink };
    setup.platform.default_sku.leds = vec![group(LedRole::Fault, false), group(LedRole::Identify, true)];
    let rig = setup.start().await;
    let lit_halves = async || {
        let mut lit = 0;
        wait(2.1).await;
        for _ in 0..4 {
            wait(0.5).await;
            lit += u8::from(rig.baseboard.seen().leds["status"]);
        }
        lit
    };
    assert_eq!(lit_halves().await, 0);
    rig.inject("Outlet_Temp", Fault::Overheat);
    assert_eq!((lit_halves().await, rig.reading("Outlet_Temp").health), (4, Some(Health::Critical)));
    assert_eq!(rig.events("System: Outlet_Temp reads 83: critical"), 1);
    rig.act(BoardAction::Identify(true)).await.unwrap();
    assert_eq!(lit_halves().await, 2);
    rig.inject("identify_button", Fault::Pressed);
    assert_eq!(lit_halves().await, 4);
}

#[tokio::test(start_paused = true)]
async fn network_settings_are_applied_again_at_each_boot() {
    let mut rig = Rig::arm_node().await;
    let host_name = HostName::try_from("node7".to_owned()).ok();
    rig.act(BoardAction::Network(NetworkChange { host_name: host_name.clone(), ..Default::default() }))
        .await
        .unwrap();
    rig.until(2.0, |rig| rig.baseboard.seen().network.host_name == host_name).await;
    rig.cycle_ac().await;
    assert_eq!(rig.board().network.as_ref().unwrap().status.host_name, "node7");
}
