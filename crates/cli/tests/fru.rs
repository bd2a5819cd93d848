//! `sideband fru`, as a user runs it.

#![cfg(test)]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

const CARD: &str = r#"
[chassis]
type = "rack-mount chassis"
serial_number = { bcd_plus = "12-34" }

[board]
manufactured = 2028-02-29T10:30:00+01:00
manufacturer = { six_bit = "ACME" }
name = "Café"
part_number = "000000"

[product]
name = "GX100"
version = "A"
custom = [{ hex = "02:00:5e" }]

[[records]]
type = "dc_load"
values = { output = 1, nominal_mv = -12000 }
"#;

struct Folder(TempDir);

struct Run {
    status: i32,
    stdout: String,
    stderr: String,
}

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn fru(&self, arguments: &str) -> Run {
        let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
        let output = command.current_dir(&self.0).arg("fru").args(arguments.split(' ')).output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Run { status: output.status.code().unwrap(), stdout, stderr }
    }

    fn build(&self, description: &str) -> Vec<u8> {
        self.write("card.toml", description);
        let run = self.fru("build card.toml --out card.bin");
        assert_eq!(run.status, 0, "{}", run.stderr);
        self.read("card.bin")
    }

    fn show(&self, image: &[u8]) -> Value {
        self.write("card.bin", image);
        let run = self.fru("show card.bin --json");
        assert_eq!(run.status, 0, "{}", run.stderr);
        serde_json::from_str(&run.stdout).unwrap()
    }
}

#[test]
fn what_is_built_is_shown() {
    let folder = Folder::new();
    folder.write("general.dat", "abc");
    let file = "[[files]]\nformat = \"a4f59e2c-b8a9-4fad-b092-41332c90e65b\"\npath = \"general.dat\"";
    let shown = folder.show(&folder.build(&format!("{CARD}{file}")));
    for (pointer, expected) in [
        ("/chassis/type", json!(0x17)),
        ("/chassis/serial_number", json!("12-34")),
        ("/board/manufactured", json!("2028-02-29T09:30:00Z")),
        ("/board/manufactured_inferred", json!(true)),
        ("/board/fields/0", json!({"name": "manufacturer", "encoding": "six_bit", "stored": "ACME"})),
        ("/board/name", json!("Café")),
        ("/board/part_number", json!("000000")),
        ("/product/version", json!("A")),
        ("/product/custom", json!(["02005e"])),
        ("/records/0/values/nominal_mv", json!(-12000)),
        ("/files/0/hex", json!("616263")),
        ("/warnings", json!([])),
    ] {
        assert_eq!(shown.pointer(pointer), Some(&expected), "{pointer}");
    }
    assert_eq!(folder.fru("show card.bin --strict").status, 0);
}

#[test]
fn a_description_saved_by_another_editor_gives_the_same_image() {
    let folder = Folder::new();
    assert_eq!(folder.build(&format!("\u{feff}{}", CARD.replace('\n', "\r\n"))), folder.build(CARD));
    assert_eq!(folder.build(&CARD.replace('é', "e\u{301}")), folder.build(CARD));
}

#[test]
fn a_wrong_checksum_and_a_wrong_offset_lose_no_area_and_fail_only_when_strict() {
    let folder = Folder::new();
    let mut image = folder.build(CARD);
    let sound = folder.show(&image);
    let board_checksum = usize::from(image[4]) * 8 - 1;
    image[board_checksum] ^= 1;
    image[7] = image[7].wrapping_add(image[5] - image[2]);
    image[5] = image[2];

    let shown = folder.show(&image);
    for area in ["chassis", "board", "product"] {
        assert_eq!(shown[area], sound[area]);
    }
    let names: Vec<_> =
        shown["warnings"].as_array().unwrap().iter().map(|w| json!([w["name"], w["area"]])).collect();
    assert_eq!(names, [json!(["bad-checksum", "board"]), json!(["overlap", "records"])]);
    let strict = folder.fru("show card.bin --strict");
    assert_eq!(strict.status, 1);
    assert!(strict.stdout.contains(&format!("warning: bad-checksum (board, byte {board_checksum})")));
}

#[test]
fn a_wrong_description_is_named_and_the_old_image_stays() {
    let folder = Folder::new();
    let old = folder.build(CARD);
    for (description, expected) in [
        ("[board]\nserial = \"1\"", "line 2"),
        ("[board]\n\nserial_number = 42", "line 3"),
        ("[board]\nmanufactured = 1999-01-01", "from 2006-01-01"),
        ("[board]\nmanufactured = \"01/02/2026\"", "such as 2026-03-01"),
        ("[board]\nname = { six_bit = \"low\" }", "board.name: 'l' cannot be written in 6-bit ASCII"),
        (
            "[[records]]\ntype = 2\nvalues = { volts = 12 }",
            "records[0]: this type of record has no value \"volts\"",
        ),
        ("version = 2", "only version = 1"),
        ("", "no-areas"),
        (CARD, "--size is 128"),
    ] {
        folder.write("card.toml", description);
        let run = folder.fru("build card.toml --out card.bin --size 128");
        assert!(run.status == 1 && run.stderr.contains(expected), "{description}: {}", run.stderr);
        assert_eq!(folder.read("card.bin"), old);
    }
    assert_eq!(folder.fru("build card.toml --out ./card.toml").status, 2);
    assert_eq!(folder.read("card.toml"), CARD.as_bytes());
}

#[test]
fn a_write_that_does_not_land_is_noticed() {
    let folder = Folder::new();
    folder.write("card.toml", CARD);
    let run = folder.fru("build card.toml --out /dev/null");
    assert!(run.status == 1 && run.stderr.contains("reads back differently at byte 0"), "{}", run.stderr);
}

#[test]
fn a_blank_image_fails_the_check_and_a_missing_one_cannot_be_checked() {
    let folder = Folder::new();
    folder.write("blank.bin", [0xff; 256]);
    let run = folder.fru("show blank.bin --json");
    let document: Value = serde_json::from_str(&run.stdout).unwrap();
    assert!(run.status == 1 && document["error"].as_str().unwrap().contains("blank"));
    assert_eq!(folder.fru("show missing.bin").status, 2);
}

#[test]
fn text_in_an_image_cannot_drive_the_terminal() {
    let folder = Folder::new();
    let mut image = folder.build(CARD);
    let name = image.windows(5).position(|window| window == b"GX100").unwrap();
    image[name..name + 4].copy_from_slice(b"\x1b[2J");
    folder.write("card.bin", image);
    assert!(folder.fru("show card.bin").stdout.contains(r"\u{1b}[2J0"));
}
