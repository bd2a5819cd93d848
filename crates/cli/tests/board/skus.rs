//! SKUs as differences from the base.

use serde_json::json;

use crate::rig::{DTS, KNOBS, Rig, TOML};

#[test]
fn a_sku_holds_only_its_differences() {
    let rig = Rig::new();
    rig.write("hooks/small.sh", "").add(
        TOML,
        "[[skus]]\nchassis_id = \"SMALL\"\nhook = \"small.sh\"\nremove = [\"slots.SLOT_1\", \"fans.FAN1\"]\n\
         sensors.Inlet_Temp.warning = 35",
    );
    let platform = rig.platform();
    let (base, small) = (&platform["default_sku"], &platform["other_skus"][0]);
    assert_eq!((&base["chassis_id"], base["slots"].as_array().unwrap().len()), (&json!(null), 2));
    assert_eq!(
        (&small["slots"][0]["processor"], &small["zones"][0]["fans"]),
        (&json!("GPU_2"), &json!(["FAN2"]))
    );
    let thresholds = &small["sensors"][0]["thresholds"];
    assert_eq!((&thresholds["upper_warning"], &thresholds["upper_critical"]), (&json!(35.0), &json!(45.0)));
    let listed: serde_json::Value = serde_json::from_str(&rig.generated("config.json")).unwrap();
    assert_eq!(listed, json!([{"chassisid": "SMALL", "run": "small.sh"}]));
}

#[test]
fn every_sku_is_checked_against_its_own_dts() {
    let rig = Rig::new();
    rig.write("lite.dts", format!("#include \"{DTS}\"\n/delete-node/ &inlet;\n"));
    rig.add(TOML, "[[skus]]\nchassis_id = \"LITE\"\ndts = \"lite.dts\"").assert_error(
        TOML,
        "Inlet_Temp",
        r#""skus":["LITE"]"#,
    );
    rig.write(
        "lite.dts",
        format!("#include \"{DTS}\"\n&fmc {{ flash@0 {{ /delete-node/ partitions; }}; }};\n"),
    );
    rig.assert_error(TOML, "lite.dts", "another flash layout");
}

#[test]
fn mistakes_in_skus() {
    for (lines, line, says) in [
        ("chassis_id = \"A\"\n[[skus]]\nchassis_id = \"A\" # again", "again", "`A` is repeated"),
        ("chassis_id = \"SEVENTEEN-LETTERS\"", "SEVENTEEN", "17 bytes, and its field holds 16"),
        ("chassis_id = \"A; reset\"", "reset", "cannot be a chassis ID"),
        ("chassis_id = \"A\"\nhook = \"gone.sh\"", "gone", "no `hooks/gone.sh`"),
        ("chassis_id = \"A\"\nhook = \"../x\"", "../x", "not a plain file name"),
        ("chassis_id = \"A\"\ndts = \"dem.dts\"", "dem.dts", "did you mean `demo.dts`?"),
        ("chassis_id = \"A\"\nremove = [\"fans.FAN_1\"]", "remove", "did you mean `FAN1`?"),
        ("chassis_id = \"A\"\nfans.FAN1.pmw = 3", "pmw", "did you mean `pwm`?"),
        ("chassis_id = \"A\"\nenclosure = \"Box\"", "Box", "MULTI_NODE_COUNT"),
    ] {
        Rig::new().add(TOML, &format!("[[skus]]\n{lines}")).assert_error(TOML, line, says);
    }
    let rig = Rig::new();
    rig.add(TOML, "[[skus]]\nchassis_id = \"A\"").add(KNOBS, "EEPROM_CHASSIS_ID_OFFSET = \"\"");
    rig.assert_error(TOML, "chassis_id", "no chassis ID can be read");
}

#[test]
fn a_list_in_config_json_is_read_as_well() {
    let rig = Rig::new();
    rig.write("hooks/a.sh", "").add(TOML, "[[skus]]\nchassis_id = \"A\"\nremove = [\"power\"]");
    rig.write("config.json", "[{ \"chassisid\": \"A\", \"run\": \"a.sh\" },\n{ \"chassisid\": \"B\" }]");
    let skus = &rig.platform()["other_skus"];
    assert_eq!(json!([skus[0]["hook"], skus[0]["power"], skus[1]["chassis_id"]]), json!(["a.sh", null, "B"]));
    rig.replace("config.json", "\"B\" }", "\"A\"  }").assert_error("config.json", "\"A\"  }", "repeated");
    rig.write("config.json", "[\n// none yet\n]").assert_error("config.json", "none yet", "no comments");
}
