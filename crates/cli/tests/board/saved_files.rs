//! Files as people really save them: the clean result, or an error with file and line.

use crate::rig::{DTS, KNOBS, Rig, TOML, text};

#[test]
fn crlf_and_a_byte_order_mark_change_nothing() {
    let rig = Rig::new();
    rig.add(KNOBS, "LONG = \"a \\\n b\"");
    let clean = [rig.generated("prjconfig.hpp"), rig.generated("platform.json")];
    for file in [KNOBS, DTS, TOML] {
        rig.write(file, format!("\u{feff}{}", rig.read(file).replace('\n', "\r\n")));
    }
    assert_eq!([rig.generated("prjconfig.hpp"), rig.generated("platform.json")], clean);
    rig.assert_warning(KNOBS, "LONG", "BitBake refuses it");
}

#[test]
fn a_lone_cr_ends_a_line() {
    let rig = Rig::new();
    let clean = rig.generated("platform.json");
    for file in [KNOBS, DTS, TOML] {
        rig.write(file, rig.read(file).replace('\n', "\r"));
    }
    assert_eq!(rig.generated("platform.json"), clean);
}

#[test]
fn typographic_quotes_are_named() {
    Rig::new().replace(DTS, "\"PWR_GOOD\"", "“PWR_GOOD”").assert_error(DTS, "PWR_GOOD", "typographic quote");
    Rig::new().replace(DTS, "\"rgmii\"", "\"rgmii”").assert_error(DTS, "rgmii", "typographic quote");
    Rig::new().replace(TOML, "\"inlet\"", "“inlet”").assert_error(TOML, "inlet", "typographic quote");
    Rig::new()
        .add(KNOBS, "A\u{a0}?= \"1\"\nB ?=\u{a0}\"1\"")
        .diagnostics()
        .iter()
        .for_each(|it| assert!(it.to_string().contains("U+00A0")));
}

#[test]
fn text_that_is_not_utf8_is_placed() {
    Rig::new().write(TOML, b"\n# 40 \xb0C\n").assert_error(TOML, "40", "not UTF-8");
    // The SKU needs knobs of the unread file, and is not blamed for lacking them.
    let rig = Rig::new();
    rig.add(TOML, "[[skus]]\nchassis_id = \"A\"").write(KNOBS, b"\n# 40 \xb0C\n");
    rig.assert_error(KNOBS, "40", "not UTF-8");
}

#[test]
fn include_cycles_end() {
    Rig::new().add(DTS, "#include \"demo.dts\"").assert_error(DTS, "\"demo.dts\"", "include cycle");
    let rig = Rig::new();
    rig.write("loop.dtsi", "#include \"loop.dtsi\"\n#include \"loop.dtsi\"\n")
        .add(DTS, "#include \"loop.dtsi\"");
    rig.assert_error("loop.dtsi", "#include", "include cycle");
    rig.write("loop.dtsi", "/include/ \"loop.dtsi\"\n").assert_error(
        "loop.dtsi",
        "/include/",
        "include cycle",
    );
    let rig = Rig::new();
    rig.write("a.inc", "require b.inc").write("b.inc", "include a.inc").add(KNOBS, "require a.inc");
    rig.assert_error("b.inc", "a.inc", "include cycle");
}

#[test]
fn huge_numbers_are_placed() {
    Rig::new().replace(DTS, "<400000>", "<99999999999999999999999>").assert_error(
        DTS,
        "9999",
        "at most 64 bits",
    );
    Rig::new().replace(DTS, "<400000>", "<0x100061a80>").assert_error(
        DTS,
        "0x100061a80",
        "does not fit in 32 bits",
    );
    Rig::new().replace(TOML, "= 200", "= 9999999999999999999999999999999999999999999").assert_error(
        TOML,
        "9999",
        "overflowed",
    );
}

#[test]
fn a_file_cannot_drive_the_terminal() {
    let rig = Rig::new();
    rig.add(KNOBS, "NOTE = \"\x1b[2J\u{9b}\"");
    let shown = text(&rig.board(&["show"]).stdout);
    rig.add(KNOBS, "VER_AUX = \"\x1b[2J\u{9b}\"");
    let refused = text(&rig.board(&["check"]).stderr);
    for output in [shown, refused] {
        assert!(output.contains("[2J") && !output.contains(['\x1b', '\u{9b}']), "{output}");
    }
}
