//! Every way of wiring an accelerator, and the files that attestation needs.

use serde_json::json;

use crate::rig::{DTS, Rig, TOML};

/// Twelve bytes shaped like a certificate, which is all that a board check looks for.
pub(crate) const CERTIFICATE: &str =
    "-----BEGIN CERTIFICATE-----\nMIIACAAAAAAAAAAA\n-----END CERTIFICATE-----\n";

#[test]
fn facts_that_the_dts_holds_come_from_it() {
    let rig = Rig::new();
    rig.add(
        DTS,
        r#"&slot2_fru { compatible = "atmel,24c02"; }; &i2c1 { mctp@10 { reg = <0x40000011>; }; };"#,
    );
    let sku = &rig.platform()["default_sku"];
    assert_eq!(sku["buses"][0]["bits_per_second"], 400_000);
    assert_eq!(sku["buses"][0]["medium"]["local_address"], 0x11);
    let geometry =
        |slot: usize| json!([sku["slots"][slot]["fru"]["size"], sku["slots"][slot]["fru"]["address_width"]]);
    assert_eq!([geometry(0), geometry(1)], [json!([8192, "two_bytes"]), json!([256, "one_byte"])]);
}

#[test]
fn every_medium_nested_bridges_and_each_fru_source() {
    let rig = Rig::new();
    rig.add(DTS, r#"&uart1 { status = "okay"; current-speed = <921600>; };"#).write(
        TOML,
        r#"
        attestation = { policy = "enforce", interval_seconds = 60 }
        [buses]
        smbus = { i2c = "i2c1", owner = "external" }
        uart = { serial = "uart1", network = 2, local_eid = 9 }
        usb = { kernel = "mctpusb0" }
        [bridges]
        inner = { bridge = "outer", address = 0x20 }
        outer = { bus = "uart", eid = 20 }
        [slots]
        A = { bus = "smbus", address = 0x30, eid = 20, fru = "i2c2/0x50" }
        B = { bridge = "inner", address = 0x30, fru = "/sys/bus/i3c/eeprom" }
        C7 = { bus = "usb" }
        "#,
    );
    let platform = rig.platform();
    let sku = &platform["default_sku"];
    let each = |list: &str, pointer: &str| {
        json!(sku[list].as_array().unwrap().iter().map(|it| it.pointer(pointer)).collect::<Vec<_>>())
    };
    assert_eq!(sku["buses"][1]["medium"], json!({"kind": "serial", "device": "/dev/ttyS0"}));
    assert_eq!(each("buses", "/bits_per_second"), json!([400_000, 921_600, 12_000_000]));
    assert_eq!(each("buses", "/owner"), json!(["external", "sideband", "sideband"]));
    assert_eq!(each("slots", "/attachment/bus"), json!(["smbus", "uart", "usb"]));
    assert_eq!(each("slots", "/fru/kind"), json!(["eeprom", "file", "device"]));
    assert_eq!(each("slots", "/processor"), json!(["GPU_0", "GPU_1", "GPU_7"]));
    assert_eq!(platform["attestation"]["policy"], "enforce");

    rig.replace(TOML, "bus = \"usb\"", "bus = \"usb\", eid = 20").assert_error(
        TOML,
        "C7",
        "EID 20 in network 1",
    );
    rig.replace(TOML, "bus = \"usb\", eid = 20", "bridge = \"iner\"").assert_error(
        TOML,
        "C7",
        "did you mean `inner`?",
    );
    rig.replace(TOML, "bridge = \"iner\"", "").assert_error(TOML, "C7", "which bus");
    rig.replace(TOML, "C7 = {  }", "").replace(TOML, "bus = \"uart\", eid = 20", "bridge = \"inner\"");
    assert!(rig.diagnostics()[0]["message"].as_str().unwrap().contains("behind itself"));
}

#[test]
fn a_bus_may_be_a_mux_channel() {
    let rig = Rig::new();
    rig.add(DTS, r#"&i2c1 { mux@70 { compatible = "nxp,pca9543"; reg = <0x70>; i2c@1 { reg = <1>; mctp-controller; }; }; };"#);
    let bus = &rig.replace(TOML, "\"i2c1\"", "\"i2c1/0x70.1\"").platform()["default_sku"]["buses"][0];
    assert_eq!(
        (&bus["medium"]["muxes"], &bus["bits_per_second"]),
        (&json!([{"address": 0x70, "channel": 1}]), &json!(400_000))
    );
    rig.replace(TOML, "0x70.1", "0x70.0").assert_warning(TOML, "smbus", "no MCTP interface");
    rig.replace(TOML, "0x70.0", "0x70.2").assert_error(TOML, "smbus", "has no channel 2");
}

#[test]
fn quirks_correct_a_models_limits_and_must_be_in_order() {
    let rig = Rig::new();
    rig.add(TOML, "[quirks.\"GX 1.0\"]\nGPU_Temp = { max = 125, lower_warning = 5, critical = 90.5 }");
    let quirk = &rig.platform()["quirks"][0];
    let limits = &quirk["sensors"]["GPU_Temp"];
    assert_eq!(
        json!([
            quirk["model"],
            limits["min"],
            limits["max"],
            limits["lower_warning"],
            limits["upper_critical"]
        ]),
        json!(["GX 1.0", null, 125.0, 5.0, 90.5])
    );
    for (line, says) in [
        ("T = { max = 80, critical = 90 }", "`max` is 80, which is below `critical`"),
        ("T = { lower_warning = 5, warning = 5 }", "no normal range"),
        ("T = { min = 0, max = 0 }", "no normal range"),
        ("T = { critcal = 90 }", "did you mean `critical`?"),
        ("\"GPU Temp\" = { max = 1 }", "cannot be a sensor's ID"),
    ] {
        Rig::new().add(TOML, &format!("[quirks.GX]\n{line}")).assert_error(TOML, line, says);
    }
}

#[test]
fn roots_and_reference_values_are_carried_and_a_private_key_is_not() {
    let rig = Rig::new();
    rig.write("trust/vendor.pem", format!("subject=Vendor\r\n{}", CERTIFICATE.replace('\n', "\r\n")));
    rig.write("reference/gpu.json", r#"{"model": "X"}"#);
    let settings = &rig.platform()["attestation"];
    assert_eq!(
        (&settings["trusted_roots"], &settings["reference_values"]),
        (&json!([CERTIFICATE]), &json!([{"model": "X"}]))
    );

    rig.write("reference/gpu.json", "{\n\"model\": X}").assert_error(
        "reference/gpu.json",
        "model",
        "not JSON",
    );
    rig.write("reference/gpu.json", "{}");
    let with_key = CERTIFICATE.to_owned() + &CERTIFICATE.replace("CERTIFICATE", "PRIVATE KEY");
    rig.write("trust/vendor.pem", with_key).assert_error(
        "trust/vendor.pem",
        "BEGIN PRIVATE",
        "not a certificate",
    );
    rig.write("trust/vendor.pem", CERTIFICATE.replace("AAAA\n", "\n")).assert_error(
        "trust/vendor.pem",
        "BEGIN",
        "cut short",
    );
}
