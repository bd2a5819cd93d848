//! The built-in boards, `board new`, and what stops the tool from running.

use std::fs;

use serde_json::Value;

use crate::rig::{DTS, Rig, TOML, text};

const BOARDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../boards");

fn run(rig: &Rig, args: &[&str]) -> (Option<i32>, String) {
    let output = rig.sideband(args).output().unwrap();
    (output.status.code(), text(&output.stdout) + &text(&output.stderr))
}

#[test]
fn the_examples_are_built_in_and_clean() {
    let rig = Rig::new();
    let listed = run(&rig, &["board", "list"]).1;
    assert_eq!(listed.lines().count(), 5);
    for name in listed.lines().filter_map(|line| line.split(' ').next()) {
        let (status, said) = run(&rig, &["board", "check", "--strict", name]);
        match name {
            "romed8hm3" => assert!(status == Some(2) && said.contains("--kernel DIR"), "{said}"),
            _ => assert_eq!(status, Some(0), "{said}"),
        }
    }
}

#[test]
fn a_copy_of_ubb8_with_four_slots_has_four_gpus() {
    let rig = Rig::at("four", "ast2600");
    fs::remove_file(rig.path("four.dts")).unwrap();
    for file in ["ubb8.dts", "classes/prjconfig.bbclass", TOML] {
        let original = fs::read_to_string(format!("{BOARDS}/meta-ast2600/meta-ubb8/{file}")).unwrap();
        let is_kept = |line: &&str| !("OAM_4".."OAM_8").contains(line);
        rig.write(file, original.lines().filter(is_kept).collect::<Vec<_>>().join("\n"));
    }
    let platform = rig.platform();
    let slots = platform["default_sku"]["slots"].as_array().unwrap();
    assert_eq!(
        slots.iter().map(|slot| &slot["processor"]).collect::<Vec<_>>(),
        ["GPU_0", "GPU_1", "GPU_2", "GPU_3", "SWITCH_0", "SWITCH_1", "RETIMER_0", "RETIMER_1"]
    );
    assert_eq!(slots[3]["fru"]["device"]["muxes"][0]["channel"], 3);
    assert_eq!(platform["default_sku"]["fabrics"][1]["links"].as_array().unwrap().len(), 6);
}

#[test]
fn a_new_board_is_clean_on_each_soc() {
    for (soc, pin) in
        [("ast2500", "GPIOA1"), ("ast2600", "GPIOA1"), ("ast2700", "GPIOA1"), ("npcm845", "GPIO1")]
    {
        let rig = Rig::at("demo", soc);
        rig.assert_clean();
        assert!(rig.generated("prjconfig.inc").contains(&format!("GPIO_PWR_GOOD = \"{pin}\"")));
        assert_eq!(rig.knobs()["SOC_NAME"]["value"], soc);
    }
}

#[test]
fn new_never_overwrites() {
    let rig = Rig::new();
    rig.write(TOML, "# mine");
    assert_eq!(rig.board(&["new", "--soc", "ast2500"]).status.code(), Some(2));
    assert_eq!(rig.read(TOML), "# mine");
}

#[test]
fn a_board_in_another_socs_folder_is_refused() {
    Rig::at("meta-ast2500/meta-demo", "ast2600").assert_error(DTS, "compatible", "move it to meta-ast2600");
}

#[test]
fn a_kernel_trees_includes_come_before_the_outlines() {
    let rig = Rig::new();
    rig.write("../linux/include/dt-bindings/gpio/gpio.h", "#error from the kernel");
    let output = rig.board(&["check", "--kernel", "linux"]);
    assert!(
        text(&output.stderr).contains("linux/include/dt-bindings/gpio/gpio.h:1"),
        "{}",
        text(&output.stderr)
    );
}

#[test]
fn what_stops_the_tool_is_named_with_what_to_do() {
    let rig = Rig::new();
    let output = rig.sideband(&["board", "check"]).env("PATH", "").output().unwrap();
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("install a C compiler"));
    for (args, says) in [
        (&["board", "check", "ubb9"][..], "did you mean `ubb8`?"),
        (&["board", "check", "."], "holds platform.toml"),
        (&["board", "check", "--kernel", "."], "not a Linux source tree"),
        (&["board", "gen", "--out", "meta-demo"], "is a board's folder"),
        (&["board", "new", "my board", "--soc", "ast2600"], "cannot name a board"),
    ] {
        let (status, said) = run(&rig, args);
        assert!(status == Some(2) && said.contains(says), "{said}");
    }
}

#[test]
fn the_published_schema_is_current() {
    let published: Value =
        serde_json::from_slice(&fs::read(format!("{BOARDS}/platform.schema.json")).unwrap()).unwrap();
    let current: Value = serde_json::from_str(&run(&Rig::new(), &["board", "schema"]).1).unwrap();
    assert!(published == current, "run `sideband board schema > boards/platform.schema.json`");
}
