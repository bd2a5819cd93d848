//! Resetting the BMC.

use sideband_model::inventory::{BoardFirmware, FirmwareKind};

use crate::rig::{BASIC, Rig};

#[tokio::test]
async fn only_a_forced_reset_cuts_a_bios_update_short() {
    let rig = Rig::start().await;
    let bios = BoardFirmware {
        kind: FirmwareKind::Bios,
        version: None,
        pending: None,
        is_updateable: true,
        is_damaged: true,
        progress: Some(40),
    };
    rig.inventory.update_board(|board| board.firmware = vec![bios]);
    for (action, kind, status) in [
        ("Reset", "GracefulRestart", 409),
        ("ResetToDefaults", "ResetAll", 409),
        ("Reset", "ForceRestart", 200),
    ] {
        let path = format!("/redfish/v1/Managers/BMC/Actions/Manager.{action}");
        let reply = rig.send("POST", &path, BASIC, &format!(r#"{{"ResetType": "{kind}"}}"#)).await;
        assert_eq!(reply.status, status, "{kind}: {}", reply.text);
    }
    assert!(!rig.store.finish_factory_reset().unwrap());
}
