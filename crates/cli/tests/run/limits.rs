//! Files and counts beyond what a command takes.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;

use sideband_wire::package::{Component, Package};
use tempfile::TempDir;

use crate::rig::sideband;

#[track_caller]
fn assert_ends(folder: &Path, line: &str, status: i32, says: &str) {
    let output = sideband(folder, &Vec::from_iter(line.split(' '))).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(status) && said.contains(says), "{line}: {}, {said}", output.status);
}

/// Runs each line with a `FILE` that is one byte too large, with a huge one, and with one that never ends.
#[track_caller]
fn assert_file_limit(mebibytes: u64, lines: &[(&str, i32)]) {
    let folder = TempDir::new().unwrap();
    let folder = folder.path();
    for (name, size) in [("large", (mebibytes << 20) + 1), ("huge", 1 << 40)] {
        File::create(folder.join(name)).unwrap().set_len(size).unwrap();
    }
    fs::write(folder.join("ca.pem"), sideband_sim::pki::Pki::in_memory().unwrap().root_pem()).unwrap();
    for (line, status) in lines {
        for file in ["large", "huge", "/dev/zero"] {
            let says = format!("cannot read {file}: it is larger than the limit of {mebibytes} MiB");
            assert_ends(folder, &line.replace("FILE", file), *status, &says);
        }
    }
}

#[test]
fn a_package_for_conform_is_bounded() {
    assert_file_limit(512, &[("conform smbus:bus --update FILE", 2)]);
}

#[test]
fn a_capture_for_decode_is_bounded() {
    assert_file_limit(64, &[("decode FILE", 2)]);
}

#[test]
fn a_twin_is_bounded() {
    assert_file_limit(32, &[("sim --link smbus:bus --twin FILE", 2)]);
}

#[test]
fn a_scenario_is_bounded() {
    assert_file_limit(1, &[("sim --link smbus:bus --scenario FILE", 1)]);
}

#[test]
fn the_files_of_attest_and_a_profile_are_bounded() {
    let service = TcpListener::bind("127.0.0.1:0").unwrap();
    let profile = format!("conform http://{} --ubb-profile FILE", service.local_addr().unwrap());
    let attest = ["FILE --root ca.pem", "none --root FILE", "none --root ca.pem --reference FILE"];
    let [evidence, root, reference] = attest.map(|files| format!("attest verify {files}"));
    assert_file_limit(8, &[(&evidence, 2), (&root, 2), (&reference, 2), (&profile, 2)]);
}

#[test]
fn descriptions_manifests_and_roots_are_bounded() {
    assert_file_limit(1, &[("fru build FILE --out out", 1), ("pkg build FILE --out out", 1)]);
    assert_file_limit(1, &[("probe smbus:bus --root FILE", 2), ("conform smbus:bus --root FILE", 2)]);
}

#[test]
fn images_that_overlap_are_hashed_up_to_16_times_the_file() {
    let folder = TempDir::new().unwrap();
    let (folder, path) = (folder.path(), folder.path().join("out"));
    assert_ends(folder, "pkg sample --version 2 --out out", 0, "");
    let (mut package, _) = Package::read_header(&File::open(&path).unwrap()).unwrap();
    let image = Component { offset: 4096, size: 1 << 17, ..package.components[0].clone() };
    package.bitmap_bytes = 3;
    for (count, status, says) in [(16, 0, ""), (17, 2, "more than 16 times the file")] {
        package.components = vec![image.clone(); count];
        let mut bytes = package.encode_header().unwrap();
        bytes.resize(image.end() as usize, 0);
        fs::write(&path, bytes).unwrap();
        assert_ends(folder, "pkg show out", status, says);
    }
}

#[test]
fn a_capture_cannot_be_made_larger_than_64_mib() {
    let line = "run --listen 127.0.0.1:0 --capture bus.pcap --capture-size 65";
    assert_ends(TempDir::new().unwrap().path(), line, 2, "65 is not in 1..=64");
}

#[test]
fn a_rack_has_99_nodes_at_most() {
    assert_ends(TempDir::new().unwrap().path(), "rack --first-port 0 --nodes 100", 2, "100 is not in 1..=99");
}

#[test]
fn the_fru_of_probe_is_bounded() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("large"), vec![0; 65_537]).unwrap();
    for file in ["large", "/dev/zero"] {
        assert_ends(folder.path(), &format!("probe smbus:bus --fru {file}"), 2, "limit of 65536 bytes");
    }
}
