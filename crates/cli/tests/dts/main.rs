//! `sideband dts`. `cargo xtask interop` holds it against Linux's own boards and against `dtc`.

#![cfg(test)]

use std::process::{Command, Output};

use serde_json::{Value, json};

fn dts(files: &[(&str, &str)], args: &[&str]) -> Output {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    Command::new(env!("CARGO_BIN_EXE_sideband")).current_dir(&folder).arg("dts").args(args).output().unwrap()
}

fn facts(source: &str) -> Value {
    let output = dts(&[("a.dts", source)], &["a.dts", "--json"]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn the_language_is_read_as_dtc_reads_it() {
    let facts = facts(include_str!("language.dts"));
    assert_eq!(facts["model"], "tab\t quote\" hexA octalA // no comment");
    assert_eq!(facts["compatible"], json!(["first", "second", "two", "/spi/flash@0", "/gpio"]));
    let partitions = facts["flashes"][0]["partitions"].as_array().unwrap();
    let found: Vec<_> = partitions
        .iter()
        .map(|it| format!("{} {} {}", it["node"].as_str().unwrap(), it["offset"], it["size"]))
        .collect();
    let expected = "precedence 6 5, logic 1 2, choice 3 5, negative 4294967295 4294967040, literals 8 31, \
                    macros 65536 32, widths 65538 3, wide 1 5, reborn 6 6, used 5 5";
    assert_eq!(found.join(", "), expected);
    assert_eq!(
        facts["gpio_controllers"][0]["names"],
        json!([{"line": 1, "name": "A B"}, {"line": 3, "name": "c-d"}])
    );
    assert_eq!(facts["gpio_controllers"][0]["enabled"], true);
}

#[test]
fn each_soc_names_its_pins_its_own_way() {
    let expander =
        "i2c3 { mux@70 { reg = <0x70>; i2c@2 { reg = <2>; chip: gpio@2a { reg = <0x2a>; }; }; }; }; &chip";
    for (include, chip, line, expected) in [
        ("aspeed-g5", "gpio", 215, json!(["GPIOAA7", "in/out"])),
        ("aspeed-g5", "gpio", 176, json!(["GPIOW0", "in"])),
        ("aspeed-g5", "gpio", 220, json!([null, null])),
        ("aspeed-g5", "sgpio", 17, json!(["SGPIO_B0_OUT", "out"])),
        ("aspeed-g6", "gpio0", 24, json!(["GPIOD0", "in/out"])),
        ("aspeed-g6", "gpio1", 35, json!(["GPIO18E3", "in/out"])),
        ("aspeed-g6", "sgpiom1", 2, json!(["SGPIO1_A1_IN", "in"])),
        ("aspeed-g6", expander, 5, json!(["I2C3_70_2_2A_P5", "in/out"])),
        ("aspeed-g7", "gpio1", 34, json!(["GPIOE2", "in/out"])),
        ("aspeed-g7", "gpio1", 192, json!(["GPIOY0", "in"])),
        ("aspeed-g7", "gpio0", 11, json!(["GPIO18B3", "in/out"])),
        ("nuvoton-npcm845", "gpio1", 5, json!(["GPIO37", "in/out"])),
    ] {
        let names = "\"\", ".repeat(line);
        let facts = facts(&format!(
            "/dts-v1/;\n#include \"{include}.dtsi\"\n&{chip} {{ gpio-line-names = {names}\"X\"; }};"
        ));
        assert_eq!(
            json!([facts["gpio_pins"][0]["pin"], facts["gpio_pins"][0]["direction"]]),
            expected,
            "{include} {chip}"
        );
    }
}

#[test]
fn includes_of_every_kind_are_found() {
    let files = [
        ("a.dts", "/dts-v1/;\n#include <b.h>\n/include/ \"c.dtsi\"\n/ { compatible = NAME; };"),
        ("inc/b.h", "#define NAME \"named\""),
        ("inc/c.dtsi", "/* plain */ / { model = /incbin/(\"model.txt\", 1, 3), [00]; }; // text"),
        ("inc/model.txt", "abcde"),
    ];
    let shown = String::from_utf8(dts(&files, &["a.dts", "-I", "inc"]).stdout).unwrap();
    assert!(shown.starts_with("Model       bcd\nCompatible  named\n"), "{shown}");
}

#[test]
fn mistakes_keep_their_file_and_line_through_the_preprocessor() {
    let deep = format!("/ {{ {}", "a { ".repeat(100));
    let nested = format!("/ {{ a = <{}1>; }};", "(".repeat(100));
    for (line, says) in [
        ("/ { a = <1>\nb; };", "expected `;`"),
        ("/ { a = <GPIO_ACTIVE_LO>; };", "not a number or a defined macro"),
        ("/ { a = <(1 / 0)>; };", "division by zero"),
        ("/ { a = <&uart>; uart1: b { }; };", "did you mean `uart1`?"),
        ("/ { x: a { }; x: b { }; };", "two nodes have the label"),
        ("/ { a { }; a { }; };", "defined twice"),
        ("/ { a { }; b; };", "follows a node"),
        ("/ { a = \"open; };", "never closed"),
        ("#include \"gone.h\"", "cannot find the include"),
        ("/plugin/;", "overlay"),
        (&deep, "deeper than the limit"),
        (&nested, "deeper than the limit"),
    ] {
        let files = [
            ("a.dts", "/dts-v1/;\n#include \"b.dtsi\"\n"),
            ("b.dtsi", &format!("/*\n*/{}{line}\n", "\n".repeat(20))),
        ];
        let output = dts(&files, &["a.dts"]);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(1) && said.contains(says) && said.contains("--> b.dtsi:22:"),
            "{said}"
        );
    }
}

#[test]
fn a_missing_file_is_wrong_usage() {
    assert_eq!(dts(&[], &["a.dts"]).status.code(), Some(2));
}
