//! `sideband pkg`, as a user runs it.

#![cfg(test)]

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

const MANIFEST: &str = r#"
revision = 4
name = "bundle 7"
released = 2027-01-02T03:04:05Z

[[components]]
file = "gpu.bin"
identifier = 0x10
version = "7.0"
stamp = 7
activation = ["self-contained", "ac-cycle"]

[[components]]
file = "vr.bin"
identifier = 1
version = "β"

[[devices]]
version = "7.0"
descriptors = [{ pci_vendor = 0x1234 }, { vendor = { title = "SKU", data = "01 02" } }]
components = ["gpu.bin"]
package_data = "aabb"

[[downstream]]
descriptors = [{ uuid = "00112233-4455-6677-8899-aabbccddeeff" }]
components = ["vr.bin"]
self_contained_from = { version = "3", stamp = 3 }
"#;

/// The exit status, what was printed, and the errors.
fn pkg(folder: &Path, arguments: &str) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sideband"));
    let output = command.current_dir(folder).arg("pkg").args(arguments.split(' ')).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

fn show(folder: &Path) -> (i32, Value) {
    let (status, printed, _) = pkg(folder, "show out --json");
    (status, serde_json::from_str(&printed).unwrap())
}

fn folder_with(manifest: &str) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in [("m.toml", manifest), ("gpu.bin", "abc"), ("vr.bin", "regulator")] {
        fs::write(folder.path().join(name), content).unwrap();
    }
    folder
}

#[test]
fn a_manifest_gives_its_package_however_it_was_saved() {
    let folder = folder_with(&format!("\u{feff}{}", MANIFEST.replace('\n', "\r\n")));
    assert_eq!(pkg(folder.path(), "build m.toml --out out").0, 0);
    let (status, shown) = show(folder.path());
    assert_eq!(
        (status, &shown["released"], &shown["components"][1]["version"]),
        (0, &json!("2027-01-02T03:04:05"), &json!("β"))
    );
    assert_eq!(
        shown["components"][0]["sha256"],
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
    );
    assert_eq!(shown["components"][0]["requested_activation_method"], 0x22);
    assert_eq!(
        [&shown["devices"][0]["descriptors"][0]["data"], &shown["devices"][0]["descriptors"][1]["data"]],
        ["3412", "0103534b550102"]
    );
    assert_eq!(shown["downstream_devices"][0]["applicable_components"], json!([1]));
}

#[test]
fn a_mistake_in_a_manifest_gets_its_line_and_leaves_the_old_package() {
    for (from, to, line, says) in [
        ("revision = 4", "revision = 5", 2, "1 to 4"),
        ("revision = 4", "revision = 1", 24, "revision = 2"),
        ("file = \"gpu.bin\"", "file = \"lost.bin\"", 6, "lost.bin"),
        ("[\"vr.bin\"]", "[\"vr\"]", 24, "no component has the file"),
        ("0x10", "0x10000", 8, "u16"),
        ("aabb\"", "aab\"", 22, "not hex"),
        ("stamp = 7", "stamps = 7", 10, "unknown field"),
    ] {
        let folder = folder_with(&MANIFEST.replace(from, to));
        fs::write(folder.path().join("out"), "old").unwrap();
        let (status, _, said) = pkg(folder.path(), "build m.toml --out out");
        assert!(status == 1 && said.contains(&format!("line {line}")) && said.contains(says), "{said}");
        assert_eq!(fs::read(folder.path().join("out")).unwrap(), b"old");
    }
    assert_eq!(pkg(folder_with(MANIFEST).path(), "build m.toml --out gpu.bin").0, 2);
}

#[test]
fn one_layer_is_damaged_and_the_others_stay_valid() {
    let folder = folder_with(MANIFEST);
    let damaged = |damage: &str| {
        assert_eq!(
            pkg(folder.path(), format!("sample --version 2 --revision 4 --out out {damage}").trim_end()).0,
            0
        );
        show(folder.path())
    };
    for layer in ["identifier", "header-checksum", "header", "length", "payload-checksum"] {
        let (status, shown) = damaged(&format!("--damage {layer}"));
        assert_eq!((status, shown["error"]["layer"].as_str()), (1, Some(layer)));
    }
    let (_, sound) = damaged("");
    for damage in ["image", "signature"] {
        let (status, shown) = damaged(&format!("--damage {damage} --component 0x11"));
        let differs = |position: usize| shown["components"][position] != sound["components"][position];
        assert_eq!((status, differs(0), differs(1)), (0, false, true));
    }
    let (status, foreign) = damaged("--damage descriptors");
    assert!(
        status == 0
            && foreign["devices"][0] != sound["devices"][0]
            && foreign["components"] == sound["components"]
    );
}

#[test]
fn a_sample_has_the_size_that_was_asked_for_each_device() {
    let folder = folder_with("");
    assert_eq!(pkg(folder.path(), "sample ubb8 --version 2.0.0 --size 100KiB --out out").0, 0);
    let (_, shown) = show(folder.path());
    for device in shown["devices"].as_array().unwrap() {
        let positions = device["applicable_components"].as_array().unwrap().iter();
        let sizes =
            positions.map(|it| shown["components"][it.as_u64().unwrap() as usize]["size"].as_u64().unwrap());
        assert_eq!(sizes.sum::<u64>(), 100 * 1024);
    }
    assert_eq!(shown["devices"].as_array().unwrap().len(), 3);
    assert_eq!(pkg(folder.path(), "sample --version 2 --size 5 --out out").0, 2);
}
