//! Each check of wiring, tripped.

use crate::rig::{DTS, KNOBS, Rig, TOML, text};

const MUX: &str = r#"&i2c6 { mux@70 { compatible = "nxp,pca9546"; reg = <0x70>;
    i2c@0 { reg = <0>; left: eeprom@50 { compatible = "atmel,24c02"; reg = <0x50>; }; };
    i2c@1 { reg = <1>; eeprom@50 { compatible = "atmel,24c64"; reg = <0x50>; }; };
}; };"#;

fn partition(node: &str, reg: &str) -> String {
    format!("&{{/ahb/spi@1e620000/flash@0/partitions}} {{ {node} {{ reg = <{reg}>; }}; }};")
}

#[test]
fn a_missing_gpio_warns_with_its_near_match_and_fails_under_strict() {
    let rig = Rig::new();
    rig.replace(TOML, "PWR_GOOD", "PWR_GOD").assert_warning(TOML, "PWR_GOD", "did you mean `PWR_GOOD`?");
    assert_eq!(rig.board(&["check", "--strict"]).status.code(), Some(1));
}

#[test]
fn every_line_that_enabled_features_need_is_listed_at_once() {
    let rig = Rig::new();
    rig.write(TOML, "[power]").add(KNOBS, "BIOS_UPDATE_SUPPORTED = \"1\"\nMULTI_NODE_COUNT = \"4\"");
    let found = format!("{:?}", rig.diagnostics());
    for needed in
        ["power-chassis-control", "power-chassis-good", "bios-spi-select", "node-id0", "node-id1", "`bios`"]
    {
        assert!(found.contains(needed), "{needed} is not in {found}");
    }
    assert!(!found.contains("node-id2"));
}

#[test]
fn a_line_with_x86_power_controls_name_is_suggested_and_not_taken() {
    let rig = Rig::new();
    rig.replace(DTS, "PWR_GOOD", "PS_PWROK").replace(TOML, "power_good = { line = \"PWR_GOOD\" }", "");
    rig.assert_warning(TOML, "[power]", "did you mean `PS_PWROK`");
}

#[test]
fn standard_line_names_need_no_roles() {
    let rig = Rig::new();
    rig.write(TOML, "[power]")
        .add(DTS, r#"&gpio0 { gpio-line-names = "", "power-chassis-good", "", "power-chassis-control"; };"#);
    assert_eq!(rig.platform()["default_sku"]["gpios"]["power_control"]["line"], 3);
}

#[test]
fn a_repeated_name_is_an_error_only_when_it_is_needed() {
    let rig = Rig::new();
    rig.add(DTS, r#"&gpio1 { gpio-line-names = "LED_IDENTIFY_N", "A B", "A B"; };"#).assert_clean();
    rig.add(DTS, r#"&gpio1 { gpio-line-names = "PWR_GOOD"; };"#).assert_error(TOML, "PWR_GOOD", "GPIO18A0");
    rig.replace(TOML, r#""PWR_GOOD""#, r#""PWR_GOOD", chip = "gpio1""#).assert_clean();
}

#[test]
fn pins_are_used_only_as_they_can_be() {
    let with_control_at = |chip: &str, line: usize| {
        let rig = Rig::new();
        let names = format!("{}\"PWR_BTN_OUT_N\"", "\"\", ".repeat(line));
        rig.replace(DTS, "\"PWR_BTN_OUT_N\"", "\"\"").replace(DTS, "\"PWR_GOOD\"", "\"\"");
        rig.add(DTS, r#"&sgpiom1 { status = "okay"; gpio-line-names = "PWR_GOOD"; };"#);
        rig.add(DTS, &format!("&{chip} {{ status = \"okay\"; gpio-line-names = {names}; }};"));
        rig
    };
    with_control_at("gpio0", 152).assert_error(TOML, "power_control", "GPIOT0 is an input-only pin");
    with_control_at("gpio0", 208).assert_error(TOML, "power_control", "no such pin");
    with_control_at("sgpiom0", 18).assert_error(TOML, "power_control", "SGPIO_B1_IN is an input-only pin");
    with_control_at("sgpiom0", 19).assert_clean();
    Rig::new().replace(DTS, "&gpio0 2 ", "&gpio0 160 ").assert_error(
        DTS,
        "identify",
        "GPIOU0 is an input-only pin",
    );
}

#[test]
fn roles_are_checked() {
    Rig::new().replace(TOML, ", active = \"low\"", "").assert_warning(
        TOML,
        "PWR_BTN_OUT_N",
        "looks active low",
    );
    let shared = "intrusion = { line = \"PWR_GOOD\" }\n[sensors]";
    Rig::new().replace(TOML, "[sensors]", shared).assert_error(TOML, "intrusion", "both use the line");
}

#[test]
fn addresses_clash_only_where_parts_hear_each_other() {
    let rig = Rig::new();
    rig.add(DTS, MUX).assert_clean();
    rig.add(DTS, "&left { compatible = \"ti,tmp75\"; reg = <0x70>; };").assert_error(
        DTS,
        "&left",
        "before the mux",
    );

    let twin = r#"&i2c0 { other@48 { compatible = "ti,tmp75"; reg = <0x48>; }; };"#;
    Rig::new().add(DTS, twin).assert_error(DTS, "other@48", "both answer at 0x48 on i2c0");
    Rig::new().add(DTS, &twin.replace("reg =", "status = \"disabled\"; reg =")).assert_clean();
    let wide = r#"&slot1_fru { compatible = "atmel,24c04"; };"#;
    Rig::new().add(DTS, wide).assert_error(DTS, "slot2_fru", "both answer at 0x51");
}

#[test]
fn a_mux_that_gpios_switch_is_understood() {
    let rig = Rig::new();
    let mux = r#"/ { mux { compatible = "i2c-mux-gpio"; i2c-parent = <&i2c0>;
        i2c@0 { reg = <0>; a@40 { compatible = "x"; reg = <0x40>; }; };
        i2c@1 { reg = <1>; b: b@40 { compatible = "x"; reg = <0x40>; }; }; }; };"#;
    rig.add(DTS, mux).assert_clean();
    rig.add(DTS, "&b { reg = <0x48>; };").assert_error(DTS, "&b", "`inlet` and `b`");
}

#[test]
fn a_mux_that_is_behind_itself_is_refused() {
    let mux = r#"/ { mux { compatible = "i2c-mux-gpio"; i2c-parent = <&own>;
        own: i2c@0 { reg = <0>; a@40 { compatible = "x"; reg = <0x40>; }; }; }; };"#;
    Rig::new().add(DTS, mux).assert_error(DTS, "a@40", "limit of 8 muxes");
}

#[test]
fn slots_and_knobs_clash_with_the_dts() {
    let part = r#"&i2c1 { sensor@31 { compatible = "ti,tmp75"; reg = <0x31>; }; };"#;
    Rig::new().add(DTS, part).assert_error(TOML, "SLOT_2", "`sensor@31` and `SLOT_2`");
    let knobs = "PWMIC_FW_I2C_BUS = \"0\"\nPWMIC_FW_SLAVE_ADDR = \"0x57\"";
    Rig::new().add(KNOBS, knobs).assert_error(KNOBS, "PWMIC_FW_SLAVE_ADDR", "both answer at 0x57");
}

#[test]
fn a_disabled_bus_is_named_with_the_line_that_enables_it() {
    let remedy = r#"&i2c9 { status = \"okay\"; };"#;
    Rig::new().replace(TOML, "\"i2c1\"", "\"i2c9\"").assert_error(TOML, "smbus", remedy);
    Rig::new().add(KNOBS, "EEPROM_I2C_BUS = \"9\"").assert_error(KNOBS, "\"9\"", remedy);
    Rig::new().add(KNOBS, "RAID_I2C_BUS_MAP = \"6 9\"").assert_error(KNOBS, "RAID", remedy);
    Rig::new().add(KNOBS, "RAID_I2C_BUS_MAP = \"40\"").assert_error(KNOBS, "RAID", "no I2C bus 40");
}

#[test]
fn partitions_must_fit_each_other_the_chip_and_its_erase_blocks() {
    for (node, reg, says) in [
        ("kernel@100000", "0x100000 0x910000", "`kernel` and `rofs` overlap by 65536 bytes"),
        ("rofs@a00000", "0xa00000 0x3600000", "`rofs` and `rwfs` overlap"),
        ("rwfs@2a00000", "0x2a00000 0x1620000", "overruns the chip by 131072 bytes"),
        ("rwfs@2a00000", "0x2a01000 0x1000000", "not an erase boundary"),
    ] {
        let rig = Rig::new();
        let found = rig.add(DTS, &partition(node, reg)).diagnostics();
        assert!(found.len() == 1 && found[0].to_string().contains(says), "{found:#?}");
        assert!(found[0].to_string().contains(DTS));
    }
    let rig = Rig::new();
    rig.add(DTS, &partition("rwfs@2a00000", "0x2a01000 0x1000000"))
        .add(KNOBS, "ERASE_BLOCK_SIZE = \"4096\"")
        .assert_clean();
}

#[test]
fn a_whole_chip_partition_and_size_zero_are_fine() {
    let rig = Rig::new();
    rig.add(DTS, &partition("bmc@0", "0 0x4000000"))
        .add(DTS, &partition("rwfs@2a00000", "0x3000000 0"))
        .assert_clean();
    assert!(rig.generated("prjconfig.inc").contains("RWFS_SIZE = \"16777216\""));
}

#[test]
fn knobs_cannot_disagree_with_the_layout() {
    Rig::new().add(KNOBS, "FLASH_ROFS_OFFSET = \"7680\"").assert_error(
        KNOBS,
        "7680",
        "the dts makes it 10240",
    );
    Rig::new().add(KNOBS, "FLASH_SIZE = \"131072\"").assert_warning(KNOBS, "FLASH_SIZE", "end at 65536 KiB");
    Rig::new().add(KNOBS, "RWFS_SIZE = \"0x1600000\"").assert_warning(KNOBS, "RWFS", "already follows");
    let found = Rig::new().add(KNOBS, "DUAL_IMAGE_SUPPORTED = \"1\"").diagnostics();
    assert!(found[0]["message"].as_str().unwrap().contains("alt-kernel"));
}

#[test]
fn the_eeprom_layout_must_fit_its_part() {
    Rig::new().add(KNOBS, "EEPROM_MAC_OFFSET = \"0x3ffe\"").assert_error(
        KNOBS,
        "0x3ffe",
        "past the EEPROM's 0x4000 bytes",
    );
    Rig::new().add(KNOBS, "EEPROM_MAC_OFFSET = \"0x3f68\"").assert_error(KNOBS, "0x3f68", "overlap");
    Rig::new().add(KNOBS, "EEPROM_I2C_ADDRESS = \"0x48\"").assert_error(KNOBS, "0x48", "not an I2C EEPROM");
    Rig::new().add(KNOBS, "EEPROM_I2C_ADDRESS = \"0x56\"").assert_warning(
        KNOBS,
        "0x56",
        "no EEPROM at i2c0/0x56",
    );
}

#[test]
fn mistakes_in_platform_toml_get_their_line_and_remedy() {
    for (old, new, says) in [
        ("fans = [\"*\"]", "fans = [\"FAN1\", \"FAN22\"]", "did you mean `FAN2`?"),
        ("sensors = [\"Inlet_Temp\"]", "sensors = [\"Inlet_Tmp\"]", "did you mean `Inlet_Temp`?"),
        ("leds = [\"identify\"]", "leds = [\"identfy\"]", "no LED is named `identfy`"),
        ("part = \"inlet\"", "part = \"inlte\"", "did you mean `inlet`?"),
        ("part = \"inlet\"", "part = \"i2c0/0x49\"", "no part at i2c0/0x49"),
        ("warning = 40", "warnign = 40", "did you mean `warning`?"),
        ("warning = 40", "warning = 50", "not above `warning`"),
        ("warning = 40", "warning = nan", "not finite"),
        ("warning = 40", "input = \"adc1\"", "has no input `adc1`"),
        ("[leds]", "[led]", "did you mean `leds`?"),
        ("pwm = 2", "pwm = 2, tach = [1]", "tachometer 1"),
        ("pwm = 2", "pwm = \"2\"", "expected a whole number"),
        ("0x31", "0x130", "from 0 to 255"),
        ("0x31", "0x30 ", "both have the address 0x30"),
        ("0x31", "0xa0", "seven-bit"),
        ("fru = \"slot2_fru\"", "fru = \"inlet\"", "not an I2C EEPROM"),
        ("kind = \"card\", address = 0x31", "kind = \"blade\", address = 0x31", "one of `module`, `card`"),
        ("i2c = \"i2c1\"", "i2c = \"i2c1\", bits_per_second = 100000", "already gives"),
    ] {
        Rig::new().replace(TOML, old, new).assert_error(TOML, new, says);
    }
    Rig::new().add(KNOBS, "NUM_FAN_SUPPORTED = \"1\"").assert_error(TOML, "FAN2", "NUM_FAN_SUPPORTED is 1");
    Rig::new().add(KNOBS, "FAN3_DEFAULT_DUTY = \"1\"").assert_warning(KNOBS, "FAN3", "not defined");
    Rig::new().write(TOML, "version = 2\nnew = 1").assert_error(TOML, "version", "has version 2");
}

#[test]
fn mistakes_in_all_three_files_are_shown_together_as_rustc_would() {
    let rig = Rig::new();
    rig.add(KNOBS, "VER_MAJOR = \"999\"").add(DTS, "&i2c99 { };").replace(TOML, "pulse_ms", "puls_ms");
    let output = rig.board(&["check"]);
    assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(1), "meta-demo: 3 errors\n"));
    let expected = "error: `VER_MAJOR` cannot be \"999\"
 --> meta-demo/classes/prjconfig.bbclass:1:13
  |
1 | VER_MAJOR = \"999\"
  |             ^^^^^
  |
  = help: use a whole number from 0 to 127
";
    assert!(text(&output.stderr).contains(expected), "{}", text(&output.stderr));
}

#[test]
fn a_role_cannot_have_the_line_of_an_led_or_hog() {
    Rig::new().replace(DTS, "&gpio0 2 ", "&gpio0 0 ").assert_error(
        TOML,
        "power_control",
        "gives to `identify`",
    );
    let hog = "&gpio0 { held { gpio-hog; gpios = <1 0>; output-high; }; };";
    Rig::new().add(DTS, hog).assert_error(TOML, "power_good", "gives to `held`");
}

#[test]
fn parts_that_linux_would_never_find_are_reported() {
    Rig::new().replace(DTS, "<0x48>", "<0x90>").assert_error(DTS, "0x90", "it is 0x48");
    let rig = Rig::new();
    rig.add(DTS, r#"&i2c5 { lost@49 { compatible = "ti,tmp75"; reg = <0x49>; }; };"#);
    rig.assert_warning(DTS, "lost@49", "never enables");
    rig.add(DTS, r#"&i2c5 { status = "disabled"; };"#).assert_clean();
}

#[test]
fn a_sensor_or_fan_needs_a_part_that_can_serve_it() {
    Rig::new().replace(TOML, "\"inlet\"", "\"slot1_fru\"").assert_error(TOML, "Inlet_Temp", "is an EEPROM");
    Rig::new().replace(TOML, "\"fan_controller\"", "\"i2c0\"").assert_error(TOML, "FAN1", "is an I2C bus");
    Rig::new().replace(DTS, "reg = <0x48>;", "").assert_error(TOML, "Inlet_Temp", "in `reg`");
    Rig::new().replace(DTS, "compatible = \"ti,tmp75\";", "").assert_error(
        TOML,
        "Inlet_Temp",
        "no `compatible`",
    );
}

#[test]
fn a_knob_spelt_as_its_macro_is_a_near_miss() {
    let knob = "CONFIG_SNMP_SUPPORTED = \"1\"";
    Rig::new().add(KNOBS, knob).assert_warning(KNOBS, knob, "did you mean `SNMP_SUPPORTED`?");
}
