//! Updating the BMC itself.

use sideband_model::board::BoardRefusal;
use sideband_model::inventory::FirmwareKind::Bmc;

use crate::firmware::update;
use crate::rig::{Rig, Setup, wait};

/// Version 2.0 for `arm-node`, with images of a few bytes. Signed by `openssl dgst -sha256 -sign`, with a key that
/// was then thrown away, and packed by GNU tar.
const RELEASE: &[u8] = include_bytes!("release.tar");
const ROOT: &str = "rofsgood\n";

fn place_of(text: &str) -> usize {
    RELEASE.windows(text.len()).position(|bytes| bytes == text.as_bytes()).unwrap()
}

async fn with_its_key(setup: Setup) -> Rig {
    let (rig, end) = (setup.start().await, "-----END PUBLIC KEY-----");
    let key = &RELEASE[place_of("-----BEGIN")..place_of(end) + end.len()];
    std::fs::write(rig.state.path().join("key"), key).unwrap();
    rig
}

async fn refusal(rig: &Rig, tar: &[u8]) -> String {
    let Err(BoardRefusal::WrongImage(why)) = update(rig, Bmc, tar).await else {
        panic!("it was not refused")
    };
    assert!(["alt-kernel", "alt-rofs"].iter().all(|it| rig.baseboard.flash_contents(it).unwrap().is_empty()));
    why
}

#[tokio::test(start_paused = true)]
async fn nothing_is_written_of_a_release_that_is_altered_cut_short_or_for_another_machine() {
    let rig = with_its_key(Setup::without_slots("arm-node")).await;
    for (place, signature) in [
        (place_of(ROOT), "image-rofs.sig"),
        (place_of("version=2.0"), "MANIFEST.sig"),
        // The contents of a signature follow its header.
        (place_of("image-u-boot.sig") + 512, "image-full.sig"),
    ] {
        let mut tar = RELEASE.to_vec();
        tar[place] ^= 1;
        let why = refusal(&rig, &tar).await;
        assert!(why.starts_with(&format!("{signature} does not verify")), "{why}");
    }
    refusal(&rig, &RELEASE[..RELEASE.len() / 2]).await;

    let other = with_its_key(Setup::without_slots("ubb8")).await;
    assert_eq!(refusal(&other, RELEASE).await, r#"it is for the machine "arm-node", and this is "ubb8""#);
}

/// Each member of the release is a header and one block.
const MEMBER: usize = 1024;
const MEMBERS: usize = 13;

#[tokio::test(start_paused = true)]
async fn members_after_the_64th_are_not_read() {
    let rig = with_its_key(Setup::without_slots("arm-node")).await;
    let of = |members: usize| [&RELEASE[..MEMBER].repeat(members - MEMBERS), RELEASE].concat();
    assert_eq!(refusal(&rig, &of(65)).await, "it has no publickey.sig");
    update(&rig, Bmc, &of(64)).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_manifest_or_a_signature_over_4_kib_is_refused() {
    let rig = with_its_key(Setup::without_slots("arm-node")).await;
    for name in ["MANIFEST", "image-full.sig"] {
        for (size, why) in
            [(4096, "does not verify"), (4097, "is 1 bytes too large"), (1u64 << 32, "too large")]
        {
            let mut header = RELEASE[place_of(name)..][..512].to_vec();
            header[124..135].copy_from_slice(format!("{size:011o}").as_bytes());
            header[148..156].fill(b' ');
            let checksum: u32 = header.iter().copied().map(u32::from).sum();
            header[148..155].copy_from_slice(format!("{checksum:06o}\0").as_bytes());
            // The later of two members with one name counts.
            let refusal = refusal(&rig, &[&RELEASE[..MEMBERS * MEMBER], &header, &[0; 8192]].concat()).await;
            assert!(refusal.contains(name) && refusal.contains(why), "{refusal}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_image_is_kept_only_once_it_has_run_for_a_while() {
    let mut rig = with_its_key(Setup::without_slots("arm-node")).await;
    for (seconds_up, outcome) in [(5.0, [1, 0]), (20.0, [1, 1])] {
        update(&rig, Bmc, RELEASE).await.unwrap();
        assert_eq!(rig.board().firmware(Bmc).unwrap().pending.as_deref(), Some("2.0"));
        rig.reboot().await;
        wait(seconds_up).await;
        rig.cycle_ac().await;
        assert_eq!(["2.0 did not come up", "is kept"].map(|text| rig.events(text)), outcome);
    }
    let roots = ["rofs", "alt-rofs"].map(|label| rig.baseboard.flash_contents(label).unwrap());
    assert_eq!(roots, ["", ROOT].map(str::as_bytes));
}
