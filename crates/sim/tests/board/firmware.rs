//! Updating the BIOS and the power IC.

use sideband_model::board::{BoardAction, BoardRefusal, PowerAction};
use sideband_model::inventory::FirmwareKind::{self, Bios, Bmc, PowerIc};
use sideband_model::platform::GpioRole;
use sideband_sim::Fault;

use crate::rig::{Rig, Setup};

/// As large as the simulated chip, and mostly erased.
pub(crate) fn bios() -> Vec<u8> {
    let mut image = vec![0xff; 8 << 20];
    image[0x2_0000..][..4].copy_from_slice(b"BIOS");
    image
}

pub(crate) async fn update(rig: &Rig, kind: FirmwareKind, image: &[u8]) -> Result<(), BoardRefusal> {
    let file = rig.state.path().join("image");
    std::fs::write(&file, image).unwrap();
    rig.act(BoardAction::Update(kind, file)).await
}

fn has_the_flash(rig: &Rig) -> bool {
    rig.baseboard.seen().outputs[&GpioRole::BiosSpiSelect]
}

#[tokio::test(start_paused = true)]
async fn the_host_is_off_for_a_bios_update_only_if_the_board_says_so() {
    for force_host_off in [true, false] {
        let mut setup = Setup::without_slots("arm-node");
        setup.platform.hardware.bios_update.as_mut().unwrap().force_host_off = force_host_off;
        let (rig, image) = (setup.start().await, bios());
        let meanwhile = async {
            rig.until(10.0, |rig| rig.board().firmware(Bios).unwrap().progress.is_some()).await;
            rig.power(PowerAction::On).await
        };
        let updated = if force_host_off {
            let (updated, switched) = tokio::join!(update(&rig, Bios, &image), meanwhile);
            assert!(matches!(switched, Err(BoardRefusal::NotNow(_))));
            updated
        } else {
            update(&rig, Bios, &image).await
        };
        assert_eq!((updated, has_the_flash(&rig), rig.is_on()), (Ok(()), false, true));
        assert_eq!(rig.events("the host is off"), usize::from(force_host_off));
        assert!(rig.baseboard.flash_contents("bios").unwrap() == image[..0x3_0000]);
    }
}

#[tokio::test(start_paused = true)]
async fn the_flash_goes_back_to_the_host_on_every_path() {
    let mut rig = Rig::arm_node().await;
    let refusal = update(&rig, Bios, b"short").await.unwrap_err();
    assert_eq!(refusal.to_string(), "a BIOS image is the whole chip of 8388608 bytes, and this has 5");
    assert_eq!((has_the_flash(&rig), rig.events("the host is off")), (false, 0));

    rig.inject("bios", Fault::Silent);
    assert!(update(&rig, Bios, &bios()).await.is_err());
    assert_eq!((has_the_flash(&rig), rig.is_on()), (false, true));

    rig.clear("bios");
    rig.inject("bios", Fault::WornFlash);
    let refusal = update(&rig, Bios, &bios()).await.unwrap_err();
    assert_eq!(refusal.to_string(), "the block at 0x20000 reads back wrong");
    assert_eq!((has_the_flash(&rig), rig.is_on()), (false, false));

    // The daemon is stopped in the middle of a write.
    rig.clear("bios");
    let is_writing = || rig.board().firmware(Bios).unwrap().progress > Some(0);
    let image = bios();
    tokio::select! {
        ended = update(&rig, Bios, &image) => panic!("{ended:?}"),
        () = async { while !is_writing() { tokio::task::yield_now().await } } => assert!(has_the_flash(&rig)),
    }
    rig.stop_daemon().await;
    assert!(!has_the_flash(&rig));
    rig.reboot().await;
    assert!(rig.board().firmware(Bios).unwrap().is_damaged);
    update(&rig, Bios, &image).await.unwrap();
    assert!(!rig.board().firmware(Bios).unwrap().is_damaged);
}

#[tokio::test(start_paused = true)]
async fn a_power_ic_is_written_by_the_boards_command_or_not_at_all() {
    let rig = Rig::arm_node().await;
    assert_eq!(rig.board().firmware(PowerIc).unwrap().version.as_deref(), Some("SIM1"));
    assert_eq!(update(&rig, PowerIc, b"x").await, Err(BoardRefusal::Unsupported));

    let mut setup = Setup::without_slots("arm-node");
    setup.platform.hardware.power_ic.as_mut().unwrap().update_command =
        vec!["vr-tool".into(), "--burn".into()];
    let rig = setup.start().await;
    let (_, during_a_cycle) =
        tokio::join!(biased; rig.power(PowerAction::Cycle), update(&rig, PowerIc, b"x"));
    assert!(matches!(during_a_cycle, Err(BoardRefusal::NotNow(_))));
    update(&rig, PowerIc, b"x").await.unwrap();
    let file = rig.state.path().join("image");
    assert_eq!(
        rig.baseboard.seen().last_program.unwrap().words,
        ["vr-tool", "--burn", file.to_str().unwrap()]
    );
}

#[tokio::test(start_paused = true)]
async fn a_bmc_with_no_key_takes_no_update() {
    let rig = Rig::arm_node().await;
    assert!(update(&rig, Bmc, b"x").await.unwrap_err().to_string().contains("has no key"));
    assert_eq!(rig.baseboard.flash_contents("alt-rofs").unwrap(), b"");
}
