//! The limits of a board's files. At each a board is still read, and one step further it gets an error that names it.

use std::fs::File;
use std::process::Output;

use serde_json::json;

use crate::accelerators::CERTIFICATE;
use crate::rig::{DTS, KNOBS, Rig, TOML, text};

const MIB: usize = 1 << 20;

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

#[track_caller]
fn assert_refused(output: &Output, says: &str) {
    let said = text(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains(says), "{says:?} is not in\n{said:.2000}");
}

/// `grow` gives a new board so many of something.
#[track_caller]
fn assert_limit(limit: usize, says: &str, grow: impl Fn(&Rig, usize) -> &Rig) {
    let within = grow(&Rig::new(), limit).board(&["check"]);
    assert!(within.status.success(), "{says}: {:.2000}", text(&within.stderr));
    assert_refused(&grow(&Rig::new(), limit + 1).board(&["check"]), says);
}

/// A root and the nodes inside it, one in another, as a dtb.
fn blob(names: &[&str]) -> Vec<u8> {
    let mut structure = Vec::new();
    for name in [""].iter().chain(names) {
        structure.extend(1u32.to_be_bytes().into_iter().chain(name.bytes()).chain([0]));
        structure.resize(structure.len().next_multiple_of(4), 0);
    }
    structure.extend([2u32].repeat(names.len() + 1).into_iter().chain([9]).flat_map(u32::to_be_bytes));
    let size = structure.len() as u32;
    let header = [0xd00d_feed, 56 + size, 56, 56 + size, 40, 17, 16, 0, 0, size, 0, 0, 0, 0];
    header.into_iter().flat_map(u32::to_be_bytes).chain(structure).collect()
}

#[track_caller]
fn assert_blob_limit(within: &[&str], beyond: &[&str], says: &str) {
    let rig = Rig::new();
    let show =
        |names| rig.write("a.dtb", blob(names)).sideband(&["dts", "meta-demo/a.dtb"]).output().unwrap();
    assert!(show(within).status.success());
    assert_refused(&show(beyond), says);
}

#[test]
fn a_huge_file_is_refused() {
    for file in [KNOBS, DTS, TOML, "config.json", "trust/root.pem", "reference/gpu.json"] {
        for size in [4 * MIB as u64 + 1, 1 << 40] {
            let rig = Rig::new();
            File::create(rig.write(file, "").path(file)).unwrap().set_len(size).unwrap();
            assert_refused(&rig.board(&["check"]), "larger than the limit of 4 MiB");
        }
    }
}

#[test]
fn files_that_are_too_much_together_are_refused() {
    let rig = Rig::new();
    for number in 0..4 {
        let file = format!("reference/{number}.json");
        File::create(rig.write(&file, "").path(&file)).unwrap().set_len(4 * MIB as u64).unwrap();
    }
    assert_refused(&rig.board(&["check"]), "the board's files would pass the limit of 16 MiB");
}

#[test]
fn a_dts_that_expands_too_far_is_refused() {
    let rig = Rig::new();
    rig.write("part.dtsi", format!("\"{}\"\n", "x".repeat(MIB)))
        .add(DTS, &"#include \"part.dtsi\"\n".repeat(8));
    assert_refused(&rig.board(&["check"]), "expands to more than the limit of 8 MiB");
    let rig = Rig::new();
    rig.write("part.bin", vec![0; MIB]).add(DTS, &"/ { a = /incbin/(\"part.bin\"); };\n".repeat(8));
    assert_refused(&rig.board(&["check"]), "would pass the limit of 8 MiB");
}

#[test]
fn an_endless_include_stops_the_preprocessor() {
    let output = Rig::new().add(DTS, "#include \"/dev/zero\"").board(&["check"]);
    assert_refused(&output, "more than the limit of 512 MiB");
}

#[test]
fn a_device_tree_nests_64_deep() {
    let says = "deeper than the limit of 64";
    assert_limit(64, says, |rig, n| {
        rig.add(DTS, &format!("/ {{ {}{} }};", "a { ".repeat(n), "};".repeat(n)))
    });
    assert_limit(64, says, |rig, n| {
        rig.add(DTS, &format!("/ {{ a = <{}1{}>; }};", "(".repeat(n), ")".repeat(n)))
    });
    assert_limit(64, says, |rig, n| {
        (1..n).for_each(|at| _ = rig.write(&format!("{at}.dtsi"), format!("/include/ \"{}.dtsi\"", at + 1)));
        rig.write(&format!("{n}.dtsi"), "").add(DTS, "/include/ \"1.dtsi\"")
    });
    assert_blob_limit(&["a"; 64], &["a"; 65], says);
}

#[test]
fn a_name_in_a_device_tree_has_255_bytes() {
    assert_limit(255, "over 255 bytes", |rig, n| rig.add(DTS, &format!("/ {{ {} {{ }}; }};", "a".repeat(n))));
    assert_blob_limit(&[&"a".repeat(255)], &[&"a".repeat(256)], "up to 255 bytes");
}

#[test]
fn eight_muxes_or_bridges_may_be_in_a_row() {
    assert_limit(8, "limit of 8 muxes", |rig, n| {
        let muxes = each(n, |at| {
            format!("mux@6{at} {{ compatible = \"nxp,pca9543\"; reg = <0x6{at}>; i2c@0 {{ reg = <0>; ")
        });
        let part = "a@40 { compatible = \"x\"; reg = <0x40>; };";
        rig.add(DTS, &format!("&i2c6 {{ {muxes} {part} {} }};", "}; };".repeat(n)))
    });
    assert_limit(8, "within 8 bridges", |rig, n| {
        let inner = each(n - 1, |at| format!("b{} = {{ bridge = \"b{at}\", address = 0x20 }}\n", at + 1));
        rig.add(TOML, &format!("[bridges]\nb0 = {{ address = 0x20 }}\n{inner}"));
        rig.replace(TOML, "address = 0x31", &format!("bridge = \"b{}\", address = 0x31", n - 1))
    });
}

#[test]
fn a_chip_has_256_partitions() {
    assert_limit(256, "at most 256 partitions", |rig, n| {
        // In the room that a shorter rwfs leaves, beside the five of the layout.
        let more = each(n - 5, |at| {
            format!("p{at}@{0:x} {{ reg = <{0:#x} 0x10000>; }};\n", 0x300_0000 + (at << 16))
        });
        let rwfs = "rwfs@2a00000 { reg = <0x2a00000 0x600000>; };";
        rig.add(DTS, &format!("&{{/ahb/spi@1e620000/flash@0/partitions}} {{ {rwfs}\n{more} }};"))
    });
}

#[test]
fn class_files_and_their_statements_are_counted() {
    assert_limit(64, "limit of 64 files", |rig, n| {
        rig.write("a.inc", "").add(KNOBS, &"include a.inc\n".repeat(n - 1))
    });
    assert_limit(10_000, "limit of 10000 statements", |rig, n| rig.write(KNOBS, "NOTE = \"1\"\n".repeat(n)));
}

#[test]
fn a_knob_is_bounded_in_length_and_depth() {
    assert_limit(16 << 10, "limit of 16 KiB", |rig, n| {
        rig.add(KNOBS, &format!("NOTE = \"{}\"", "x".repeat(n)))
    });
    assert_limit(32, "deeper than the limit of 32", |rig, n| {
        rig.add(KNOBS, &(each(n - 1, |at| format!("NOTE{} = \"${{NOTE{at}}}\"\n", at + 1)) + "NOTE0 = \"x\""))
    });
}

#[test]
fn the_work_of_all_expansions_is_bounded() {
    let copies = "COPY := \"${NOTE}\"\n".repeat(1024);
    let rig = Rig::new();
    rig.add(KNOBS, &format!("NOTE = \"{}\"\n{copies}", "x".repeat(16 << 10)));
    assert_refused(&rig.board(&["check"]), "more than the limit of 16 MiB");
}

#[test]
fn entries_loops_and_skus_are_counted() {
    assert_limit(1024, "limit of 1024 entries", |rig, n| {
        let more = each(n - 1, |at| format!("S{at} = {{ part = \"inlet\" }}\n"));
        rig.replace(TOML, "[sensors]\n", &format!("[sensors]\n{more}"))
    });
    assert_limit(32, "at most 32 loops", |rig, n| {
        let more = "{ sensors = [\"Inlet_Temp\"], curve = [[20, 25], [42, 100]] },".repeat(n - 2);
        rig.replace(TOML, "loops = [", &format!("loops = [{more}"))
    });
    assert_limit(64, "limit of 64 SKUs", |rig, n| {
        rig.add(TOML, &each(n, |at| format!("[[skus]]\nchassis_id = \"S{at}\"\n")))
    });
}

#[test]
fn skus_cannot_multiply_a_huge_base() {
    let rig = Rig::new();
    rig.replace(TOML, "fans = [", &format!("fans = [{}", "\"*\", ".repeat(8000)));
    rig.add(TOML, &each(64, |at| format!("[[skus]]\nchassis_id = \"S{at}\"\n")));
    assert_refused(&rig.board(&["check"]), "more than the limit of 500000 values");
}

#[test]
fn names_and_the_precondition_are_bounded() {
    assert_limit(64, "1 to 64 ASCII", |rig, n| rig.replace(TOML, "FAN2", &"F".repeat(n)));
    assert_limit(200, "limit of 200 characters", |rig, n| {
        rig.add(TOML, &format!("[update]\npower_cycle_precondition = \"{}\"", "é".repeat(n)))
    });
}

#[test]
fn a_folder_of_roots_or_reference_values_has_256_files() {
    for (file, content) in [("trust/#.pem", CERTIFICATE), ("reference/#.json", "{}")] {
        assert_limit(256, "limit of 256 files", |rig, n| {
            (0..n).fold(rig, |rig, at| rig.write(&file.replace('#', &at.to_string()), content))
        });
    }
}

#[test]
fn only_200_problems_are_shown() {
    let rig = Rig::new();
    rig.add(KNOBS, &"require absent.inc\n".repeat(201));
    assert_eq!(rig.diagnostics().len(), 200);
    assert_refused(&rig.board(&["check"]), "only the first 200 problems are shown");
}

#[test]
fn a_toml_file_above_256_kib_gets_one_syntax_error() {
    for (padding, count) in [(1, 2), (256 << 10, 1)] {
        let rig = Rig::new();
        assert_eq!(rig.add(TOML, &format!("a =\nb =\n{}", "#".repeat(padding))).diagnostics().len(), count);
    }
}

#[test]
fn a_very_long_line_is_named_and_not_shown() {
    let output = Rig::new().write("reference/a.json", "\n".to_owned() + &"x".repeat(4097)).board(&["check"]);
    assert_refused(&output, "reference/a.json:2");
    assert!(!text(&output.stderr).contains("xxx"));
}

#[test]
fn an_import_is_bounded_in_bytes_and_records() {
    let rig = Rig::new();
    let import = |files: &[&str]| {
        rig.sideband(&["board", "import"]).args(files).current_dir(rig.path("")).output().unwrap()
    };
    assert_refused(&import(&["/dev/zero"]), "larger than the limit of 4 MiB");
    let records = |count| json!({"Exposes": vec![json!({"Name": "a", "Type": "Other"}); count]}).to_string();
    rig.write("half.json", records(2048)).write("one.json", records(1));
    assert!(import(&["half.json", "half.json"]).status.success());
    assert_refused(&import(&["half.json", "half.json", "one.json"]), "limit of 4096 entries");
}

#[test]
fn a_platform_file_that_the_daemon_would_refuse_is_reported() {
    fn with_references(rig: &Rig, length: usize) -> &Rig {
        for (name, length) in [("a", 3 * MIB), ("b", 3 * MIB), ("c", length)] {
            rig.write(&format!("reference/{name}.json"), format!("\"{}\"", "x".repeat(length)));
        }
        rig
    }
    let room = 8 * MIB - with_references(&Rig::new(), 0).generated("platform.json").len();
    assert_limit(room, "the daemon's limit of 8 MiB", with_references);
}
