use std::fs::File;

use serde_json::{Value, json};

use crate::rig::{Rig, ended};

const PROVISION: &str = "provision arm-node --eeprom unit.bin";

#[test]
fn each_field_lands_at_its_knobs_offset_and_nothing_else_changes() {
    let rig = Rig::new();
    rig.write("unit.bin", vec![0x55; 0x4000]).write("password", "\u{feff}first password\r\n");
    let fields = "--chassis-id 2OU2N-ARM --serial SN123 --mac 02-00-00-AB-CD-01 --password-stdin --json";
    let mut provision = rig.command(&format!("{PROVISION} {fields}"));
    let said = ended(&provision.stdin(File::open(rig.path("password")).unwrap()).output().unwrap(), 0);
    let expected = json!({
        "chassis_id": "2OU2N-ARM", "serial_number": "SN123", "macs": ["02:00:00:ab:cd:01"],
        "has_password": true, "password": null,
    });
    assert_eq!(serde_json::from_str::<Value>(&said).unwrap(), expected);

    let mut eeprom = rig.read("unit.bin");
    for (offset, length, start) in [
        (0x3e00, 128, &b"$argon2id$v=19$"[..]),
        (0x3f40, 32, b"SN123\xff"),
        (0x3f60, 16, b"2OU2N-ARM\xff"),
        (0x3f80, 6, b"\x02\0\0\xab\xcd\x01"),
    ] {
        assert!(eeprom[offset..].starts_with(start), "{offset:#x}");
        eeprom[offset..offset + length].fill(0x55);
    }
    assert!(eeprom == [0x55; 0x4000]);

    rig.run(&format!("{PROVISION} --chassis-id ASRR"), 0);
    assert!(rig.read("unit.bin")[0x3f60..].starts_with(b"ASRR\xff\xff"));
    rig.assert_says(PROVISION, 0, "SN123");
}

#[test]
fn one_unfit_field_leaves_the_eeprom_as_it_was() {
    let rig = Rig::new();
    rig.assert_says(PROVISION, 2, "--create starts an image");
    rig.assert_says(&format!("{PROVISION} --create"), 0, "(blank)");
    for (fields, words) in [
        ("--serial 1 --chassis-id OTHER", "\"OTHER\" is not one of this board's"),
        ("--chassis-id ASRR --serial 123456789012345678901234567890123", "takes 33 bytes"),
        ("--serial 1 --mac 020000000001 --mac 020000000002", "its field holds 6"),
        ("--serial 1 --password-stdin", "nothing was written"),
    ] {
        rig.assert_says(&format!("{PROVISION} {fields}"), 1, words);
        assert!(rig.read("unit.bin") == [0xff; 0x4000]);
    }
    rig.write("unit.bin", [0; 256]).assert_says(&format!("{PROVISION} --serial 1"), 1, "has 256 bytes");
    assert!(rig.read("unit.bin") == [0; 256]);
}
