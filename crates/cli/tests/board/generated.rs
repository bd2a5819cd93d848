//! What `board gen` writes.

use crate::rig::{DTS, KNOBS, Rig};

#[track_caller]
fn assert_lines(text: &str, lines: &[&str]) {
    for line in lines {
        assert!(text.lines().any(|it| it == *line), "{line:?} is not in\n{text}");
    }
}

#[test]
fn the_header_and_the_include_hold_knobs_and_wiring() {
    let rig = Rig::new();
    rig.add(
        KNOBS,
        "FAN1_DEFAULT_DUTY = \"30\"\nVER_MINOR = \"08\"\nOWN = \"-5\"\nCODE = \"007\"\nMODEL_NAME = \"123\"",
    );
    rig.replace(DTS, "\"LED_IDENTIFY_N\", \"\"", "\"LED_IDENTIFY_N\", \"BMC_MFG_MODE_L\"");
    assert_lines(
        &rig.generated("prjconfig.hpp"),
        &[
            "#define CONFIG_MODEL_NAME \"123\"",
            "#define CONFIG_MACHINE \"demo\"",
            "#define CONFIG_VER_MINOR 8",
            "#define CONFIG_OWN -5",
            "#define CONFIG_CODE \"007\"",
            "#define CONFIG_EEPROM_CHASSIS_ID_OFFSET 0x3f60",
            "#define CONFIG_NUM_FAN_SUPPORTED 2",
            "#define CONFIG_FAN1_DEFAULT_DUTY 30",
            "#define CONFIG_FAN2_DEFAULT_DUTY 60",
            "/* CONFIG_PWMIC_FW_I2C_BUS is not set */",
            "#define CONFIG_GPIO_BMC_MFG_MODE_L 3",
            "#define CONFIG_PARTITION_U_BOOT_ENV_OFFSET 0xe0000",
            "#define CONFIG_SPI_FMC_CS0_MAX_FREQUENCY 50000000",
            "#define CONFIG_MAC0_PHY_MODE \"rgmii\"",
        ],
    );
    assert_lines(
        &rig.generated("prjconfig.inc"),
        &[
            "GPIO_BMC_MFG_MODE_L = \"GPIOA3\"",
            "MC_FW_VERSION = \"1.08.0\"",
            "FLASH_ROFS_OFFSET = \"10240\"",
            "RWFS_SIZE = \"23068672\"",
            "ERASE_BLOCK_SIZE = \"65536\"",
        ],
    );
    assert_lines(
        &rig.generated("fw_env.config"),
        &["/dev/mtd/u-boot-env  0x00000  0x10000  0x10000", "/dev/mtd/u-boot-env  0x10000  0x10000  0x10000"],
    );
    assert_lines(
        &rig.generated("gpio.md"),
        &["| 1    | GPIOA1 | in/out | PWR_GOOD       | power_good (active high)   |"],
    );
    assert_eq!(rig.platform()["default_sku"]["fans"][0]["default_duty"], 30);
}

#[test]
fn odd_line_names_make_sound_macros() {
    let rig = Rig::new();
    let header = rig
        .add(DTS, r#"&gpio1 { gpio-line-names = "FPGA ALERT", "id-button", "ID_BUTTON", "*/ x"; };"#)
        .generated("prjconfig.hpp");
    assert_lines(
        &header,
        &[
            "#define CONFIG_GPIO_FPGA_ALERT 208",
            "#define CONFIG_GPIO_ID_BUTTON__GPIO18A1 209",
            "#define CONFIG_GPIO_ID_BUTTON__GPIO18A2 210",
            "#define CONFIG_GPIO____X 211",
        ],
    );
    assert!(!header.contains("CONFIG_GPIO_ID_BUTTON "));
}

#[test]
fn text_cannot_leave_its_string() {
    let header = Rig::new().add(KNOBS, r#"MODEL_NAME = 'a"; é??/\'"#).generated("prjconfig.hpp");
    assert_lines(&header, &[r#"#define CONFIG_MODEL_NAME "a\"; \303\251\?\?/\\""#]);
}

#[test]
fn the_same_board_gives_the_same_bytes_wherever_it_is() {
    let (here, there) = (Rig::new(), Rig::at("elsewhere/demo", "ast2600"));
    for file in ["prjconfig.hpp", "prjconfig.inc", "gpio.md", "fw_env.config", "config.json", "platform.json"]
    {
        assert_eq!(here.generated(file), there.generated(file), "{file}");
    }
}

#[test]
fn a_board_with_errors_writes_nothing() {
    let rig = Rig::new();
    assert_eq!(rig.add(KNOBS, "VER_MAJOR = \"x\"").board(&["gen", "--out", "out"]).status.code(), Some(1));
    assert!(!rig.root.path().join("out").exists());
}
