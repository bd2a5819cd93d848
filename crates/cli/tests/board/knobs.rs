//! Layers, BitBake's operators, and the types of knobs.

use crate::rig::{KNOBS, Rig};

/// Each `#=` line gives the value that BitBake itself gives.
const OPERATORS: &str = include_str!("operators.inc");

#[test]
fn each_operator_has_bitbakes_meaning() {
    let rig = Rig::new();
    rig.write("classes/operators.inc", OPERATORS).add(KNOBS, "require operators.inc");
    rig.write("classes/extra.bbclass", "INHERITED .= \"once\"").write("conf/extra.inc", "INCLUDED .= \"x\"");
    let knobs = rig.knobs();
    let expected: Vec<_> =
        OPERATORS.lines().filter_map(|line| line.strip_prefix("#= ")?.split_once(' ')).collect();
    assert!(expected.len() > 25);
    for (name, value) in expected {
        assert_eq!(knobs[name]["value"].to_string(), value, "{name}");
    }
}

#[test]
fn the_board_overrides_its_soc_which_overrides_the_common_layer() {
    let rig = Rig::at("tree/meta-ast2500/meta-demo", "ast2500");
    let origin = |name: &str| {
        let knob = &rig.knobs()[name];
        format!("{} {}:{}", knob["value"], knob["origins"][0]["file"], knob["origins"][0]["line"])
            .replace('"', "")
    };
    assert_eq!(origin("FLASH_SIZE"), "32768 <built-in>/meta-ast2500/meta-common/classes/prjconfig.bbclass:5");
    rig.write("../../meta-common/classes/prjconfig.bbclass", "SITE ?= \"common\"\nVER_AUX ??= \"7\"");
    assert_eq!(origin("VER_AUX"), "7 tree/meta-common/classes/prjconfig.bbclass:2");
    rig.write("../meta-common/classes/prjconfig.bbclass", "SITE ?= \"soc\"");
    assert_eq!(origin("SITE"), "soc tree/meta-ast2500/meta-common/classes/prjconfig.bbclass:1");
    rig.add(KNOBS, "SITE ?= \"board\"");
    assert_eq!(origin("SITE"), "board tree/meta-ast2500/meta-demo/classes/prjconfig.bbclass:1");
    assert_eq!(rig.knobs()["MC_FW_VERSION"]["value"], "1.0.7");
    rig.replace(KNOBS, "SITE ?=", "SITE ??=").assert_warning(KNOBS, "SITE", "has no effect");
}

#[test]
fn what_cannot_be_read_is_refused_by_name() {
    for (line, says) in [
        ("A = \"${@d.getVar('B')}\"", "inline Python"),
        ("A:ast2600 = \"1\"", "the override `:ast2600`"),
        ("A_append = \"1\"", "old override syntax"),
        ("A = 1", "not quoted properly"),
        ("A = \"1\" # why", "not quoted properly"),
        ("A ?= “1”", "typographic quote"),
        ("  A = \"1\"", "indented"),
        ("A = \"${A}\"", "refers to itself"),
        ("require missing.inc", "cannot find `missing.inc`"),
        ("require prjconfig.bbclass", "include cycle"),
        ("inherit_defer x", "`inherit_defer`"),
        ("VER_AUX = \"99999999999999999999999\"", "from 0 to 4294967295"),
        ("MINE = \"99999999999999999999999\"", "overflows 64 bits"),
        ("EEPROM_I2C_ADDRESS = \"0xae\"", "from 0x08 to 0x77"),
        ("FAN1_DEFAULT_DUTY = \"101\"", "from 0 to 100"),
        ("MACHINE = \"../x\"", "file names"),
        ("PWMIC_FW_I2C_BUS = \"6\"", "PWMIC_FW_SLAVE_ADDR is not"),
        ("MAC_COUNT = \"2\"", "a second time"),
    ] {
        Rig::new().add(KNOBS, line).assert_error(KNOBS, line, says);
    }
}

#[test]
fn functions_are_skipped_by_name_and_their_bodies_set_nothing() {
    for (lines, says) in [
        ("do_install:append() {\nINSIDE=\"1\"\n}", "the shell function `do_install:append`"),
        ("python () {\n    INSIDE = \"1\"\n}", "an anonymous Python function"),
        ("def helper(d):\n    INSIDE = \"1\"\n", "the Python function `helper`"),
        ("inherit deploy", "the class `deploy`"),
    ] {
        let rig = Rig::new();
        rig.add(KNOBS, lines).assert_warning(KNOBS, lines.lines().next().unwrap(), says);
        assert!(rig.knobs()["INSIDE"].is_null());
    }
}

#[test]
fn a_near_miss_warns_and_a_boards_own_knob_does_not() {
    for (name, meant) in [
        ("VER_MAJR", "VER_MAJOR"),
        ("EEPROM_I2C_ADDR", "EEPROM_I2C_ADDRESS"),
        ("FAN1_DEFAULT_DUTTY", "FAN1_DEFAULT_DUTY"),
    ] {
        Rig::new().add(KNOBS, &format!("{name} ?= \"1\"")).assert_warning(
            KNOBS,
            name,
            &format!("did you mean `{meant}`?"),
        );
    }
    let rig = Rig::new();
    rig.add(KNOBS, "CPLD_BUS ?= \"4\"\nCPLD_BUS[knob] = \"0..15\"\nBUZZER ?= \"1\"").assert_clean();
    rig.replace(KNOBS, "\"4\"", "\"16\"").assert_error(KNOBS, "CPLD_BUS", "from 0 to 15");
}

#[test]
fn a_value_that_doubles_itself_is_stopped() {
    let doubling = |seed: &str| {
        (1..31).fold(format!("A0 = \"{seed}\""), |text, n| {
            format!("{text}\nA{n} = \"${{A{0}}}${{A{0}}}\"", n - 1)
        })
    };
    for seed in ["x", ""] {
        let found = Rig::new().add(KNOBS, &doubling(seed)).diagnostics();
        assert!(found[0]["message"].as_str().unwrap().contains("limit"), "{}", found[0]);
    }
}

#[test]
fn the_openbmc_knobs_reach_the_daemon() {
    let rig = Rig::new();
    for (knob, field) in [("DBUS_SUPPORTED", "dbus"), ("OPENBMC_GUEST", "openbmc_guest")] {
        assert_eq!(rig.platform()["hardware"][field], false);
        rig.add(KNOBS, &format!("{knob} ?= \"1\""));
        assert_eq!(rig.platform()["hardware"][field], true);
    }
}
