//! Parts, keys, EEPROM images and passwords that are huge or endless.

use std::fs::{self, File};
use std::os::unix::fs::symlink;

use crate::rig::{Rig, ended};

const IMAGE: &str = "image meta-demo --parts parts";
const TOO_LARGE: &str = "holds more than the limit of 512 MiB";

fn sparse(rig: &Rig, file: &str, size: u64) {
    File::create(rig.path(file)).unwrap().set_len(size).unwrap();
}

/// A squashfs 4.0 with uncompressed tables, whose one file is a hole of so many MiB.
fn squashfs_with_hole(mebibytes: u32) -> Vec<u8> {
    let halves = |values: &[u16]| Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()));
    let words = |values: &[u32]| Vec::from_iter(values.iter().flat_map(|it| it.to_le_bytes()));
    let table =
        |parts: &[Vec<u8>]| [halves(&[0x8000 | parts.concat().len() as u16]), parts.concat()].concat();
    let inodes = table(&[
        halves(&[1, 0o755, 0, 0]),
        words(&[0, 1, 0, 2, 24, 3]),
        halves(&[2, 0o644, 0, 0]),
        words(&[0, 2, 96, u32::MAX, 0, mebibytes << 20]),
        words(&vec![0; mebibytes as usize]),
    ]);
    let listing = table(&[words(&[0, 0, 2]), halves(&[32, 0, 2, 0]), b"a".into()]);
    let owners = table(&[words(&[0])]);
    let listing_at = 96 + inodes.len() as u64;
    let owners_at = listing_at + listing.len() as u64;
    let index_at = owners_at + owners.len() as u64;
    let places = [0, index_at + 8, index_at, u64::MAX, 96, listing_at, u64::MAX, u64::MAX];
    let header = [words(&[0x7371_7368, 2, 0, 1 << 20, 0]), halves(&[4, 20, 0, 1, 4, 0])].concat();
    [header, places.map(u64::to_le_bytes).concat(), inodes, listing, owners, owners_at.to_le_bytes().into()]
        .concat()
}

#[test]
fn a_huge_part_or_root_is_refused() {
    for part in ["zImage", "u-boot.bin", "sideband-bmc", "rootfs/bin/busybox"] {
        let rig = Rig::new();
        sparse(&rig, &format!("parts/{part}"), (512 << 20) + 1);
        rig.assert_says(IMAGE, 1, TOO_LARGE);
    }
}

#[test]
fn a_small_squashfs_that_unpacks_to_too_much_is_refused() {
    let rig = Rig::new();
    fs::remove_dir_all(rig.path("parts/rootfs")).unwrap();
    rig.write("parts/image-rofs", squashfs_with_hole(1)).assert_says(IMAGE, 1, "has no /sbin/init");
    rig.write("parts/image-rofs", squashfs_with_hole(513)).assert_says(IMAGE, 1, TOO_LARGE);
}

#[test]
fn a_huge_or_endless_hook_is_refused() {
    let (rig, hook) = (Rig::new(), "meta-demo/hooks/a");
    rig.write("meta-demo/config.json", r#"[{"chassisid": "A", "run": "a"}]"#).write(hook, "");
    sparse(&rig, hook, (512 << 20) + 1);
    rig.assert_says(IMAGE, 1, TOO_LARGE);
    fs::remove_file(rig.path(hook)).unwrap();
    symlink("/dev/zero", rig.path(hook)).unwrap();
    rig.assert_says(IMAGE, 1, "is not a regular file");
}

#[test]
fn an_endless_key_is_refused() {
    Rig::new().assert_says(&format!("{IMAGE} --key /dev/zero"), 2, "larger than the limit of 1 MiB");
}

#[test]
fn an_eeprom_image_of_another_size_is_not_booted() {
    let rig = Rig::new();
    rig.set_knob("FLASH_SIZE", "32768");
    // An outline is never booted.
    rig.write(
        "meta-demo/demo.dts",
        rig.text("meta-demo/demo.dts") + "/ { /delete-property/ sideband,outline; };",
    );
    sparse(&rig, "huge", 1 << 40);
    for file in ["huge", "/dev/zero"] {
        let boot = format!("boot meta-demo --parts parts --listen 127.0.0.1:0 --eeprom {file}");
        rig.assert_says(&boot, 1, "but this board's EEPROM has");
    }
}

#[test]
fn a_long_or_endless_password_is_refused() {
    let rig = Rig::new();
    let provision = |input: &str, status| {
        let mut command = rig.command("provision arm-node --eeprom unit.bin --create --password-stdin");
        ended(&command.stdin(File::open(rig.path(input)).unwrap()).output().unwrap(), status)
    };
    rig.write("longest", "x".repeat(256)).write("long", "x".repeat(257)).write("wide", "€".repeat(999));
    for input in ["long", "wide", "/dev/zero"] {
        assert!(provision(input, 1).contains("1 to 256 bytes"), "{input}");
    }
    provision("longest", 0);
}
