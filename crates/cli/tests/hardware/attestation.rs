//! Signed measurements and trusted roots. Their signatures meet an outside verifier in `cargo xtask interop`.

use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::rig::{Rig, pick};

const INTEGRITY: &str = "ComponentIntegrity/GPU_1";
const SIGNED: &str = "ComponentIntegrity/GPU_1/Actions/ComponentIntegrity.SPDMGetSignedMeasurements";
const ROOTS: &str = "Managers/BMC/SecurityPolicy/SPDM/TrustedCertificates";
const RESPONDER: &str = "/SPDM/IdentityAuthentication/ResponderAuthentication";

fn bytes(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

fn covers(evidence: &Value, nonce: [u8; 32]) -> bool {
    bytes(&evidence["SignedMeasurements"]).windows(32).any(|window| window == nonce)
}

#[test]
fn measurements_are_signed_over_the_callers_nonce_or_refused_with_the_reason() {
    let rig = Rig::start("arm-node", "");
    for indices in [json!([255]), json!([17, 2]), json!([0])] {
        let signed =
            rig.finish("POST", SIGNED, json!({"Nonce": "A5".repeat(32), "MeasurementIndices": indices}));
        assert!(signed.status == 200 && covers(&signed.body, [0xa5; 32]), "{}", signed.body);
        let chain = rig.follow(&signed.body["Certificate"]);
        assert_eq!(pick(&chain, ["CertificateType", "SPDM/SlotId"]), json!(["PEMchain", 0]));
    }
    for (body, outcome) in [
        (json!({"Nonce": "a5"}), "400 ActionParameterValueFormatError"),
        (json!({"Nonce": "é".repeat(32)}), "400 ActionParameterValueFormatError"),
        (json!({"SlotId": 8}), "400 ActionParameterValueOutOfRange"),
        (json!({"MeasurementIndices": []}), "400 ActionParameterValueError"),
        (json!({"MeasurementIndices": [1, 1]}), "400 ActionParameterValueError"),
        (json!({"MeasurementIndices": [1, 255]}), "400 ActionParameterValueError"),
        (json!({"nonce": "a5".repeat(32)}), "400 ActionParameterUnknown"),
        (json!({"SlotId": 3}), "400 OperationFailed"),
        (json!({"MeasurementIndices": [1, 99]}), "400 OperationFailed"),
    ] {
        assert_eq!(rig.finish("POST", SIGNED, body.clone()).outcome(), outcome, "{body}");
    }

    let advertised =
        rig.get(INTEGRITY)["Actions"]["Oem"]["#OCPGPUMgmtWG.SPDMGetRawBitStream"]["target"].clone();
    let drafted = format!("{INTEGRITY}/Actions/OCPGPUMgmtWG.ComponentIntegrity.v1_0_0.SPDMGetRawBitStream");
    for action in [advertised.as_str().unwrap(), &drafted] {
        let raw = rig.finish("POST", action, json!({"MeasurementIndices": [1]})).body;
        assert_eq!(bytes(&raw["Measurements"][0]["Measurement"]), b"simulated boot ROM");
        assert_eq!(raw["Measurements"][0]["Oem"]["OCPGPUMgmtWG"]["OCPMeasurementType"], "RawBitStream");
    }
}

#[test]
fn a_slow_device_gives_its_measurements_through_a_task() {
    let rig = Rig::start("arm-node", "[devices]\nanswer_ms = 40\nthermal_sensors = 1");
    // Each index is one more exchange.
    let request = json!({"Nonce": "3c".repeat(32), "MeasurementIndices": Vec::from_iter(1..=4)});
    let queued = std::thread::scope(|scope| {
        let callers = [(); 6].map(|()| scope.spawn(|| rig.send("POST", SIGNED, request.clone())));
        callers.map(|caller| caller.join().unwrap())
    });
    let task = queued.iter().find(|reply| reply.status == 202).unwrap();
    assert!(covers(&rig.finish("GET", &task.location, Value::Null).body, [0x3c; 32]));
}

#[test]
fn an_added_root_vouches_for_a_device_through_a_restart_until_it_is_removed() {
    let rig = Rig::start("arm-node", "[[fault]]\nname = 'unknown-vendor'\ntarget = 'SLOT_1'");
    let until_verdict = |verdict: Value| {
        rig.until(INTEGRITY, |it| {
            it["LastUpdated"].is_string() && it.pointer(RESPONDER).unwrap()["VerificationStatus"] == verdict
        })
    };
    let chain = rig.follow(&until_verdict(Value::Null).pointer(RESPONDER).unwrap()["ComponentCertificate"]);
    let chain = chain["CertificateString"].as_str().unwrap();
    let (_, root) = chain.split_at(chain.rfind("-----BEGIN").unwrap());
    let add =
        |text: &str| rig.send("POST", ROOTS, json!({"CertificateString": text, "CertificateType": "PEM"}));

    let built_in = rig.get(ROOTS)["Members"][0]["@odata.id"].clone();
    assert_eq!(
        rig.send("DELETE", built_in.as_str().unwrap(), Value::Null).outcome(),
        "409 ResourceCannotBeDeleted"
    );
    for wrong in ["", "hello", chain] {
        assert_eq!(add(wrong).outcome(), "400 PropertyValueError");
    }
    let added = add(&format!("\u{feff}Vendor root\r\n{}", root.replace('\n', "\r\n")));
    assert_eq!((added.status, &added.body["CertificateString"]), (201, &json!(root)));
    assert_eq!(add(root).outcome(), "409 ResourceAlreadyExists");
    until_verdict(json!("Success"));

    rig.inject("ac-off");
    rig.inject("ac-on");
    rig.until(&added.location, |kept| kept["CertificateString"] == root);
    // This vendor makes a new root at each start, so the one that was kept now shows the device to be an impostor.
    until_verdict(json!("Failed"));
    assert_eq!(rig.send("DELETE", &added.location, Value::Null).status, 200);
    until_verdict(Value::Null);
}

#[test]
fn a_root_over_16_kib_and_a_33rd_are_refused() {
    let rig = Rig::start("arm-node", "");
    let built_in = rig.follow(&rig.get(ROOTS)["Members"][0]);
    let lines = built_in["CertificateString"].as_str().unwrap().lines();
    let der = bytes(&lines.filter(|line| !line.starts_with('-')).collect::<String>().into());
    // Nothing checks a root's own signature, so another last byte makes another root.
    let add = |number: u8, length: usize| {
        let mut der = der.clone();
        *der.last_mut().unwrap() ^= number;
        let pem = format!(
            "-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n",
            BASE64_STANDARD.encode(der)
        );
        rig.send(
            "POST",
            ROOTS,
            json!({"CertificateString": format!("{pem:length$}"), "CertificateType": "PEM"}),
        )
    };
    assert_eq!(add(1, (16 << 10) + 1).outcome(), "400 PropertyValueError");
    for number in 1..=32 {
        assert_eq!(add(number, 16 << 10).status, 201);
    }
    assert_eq!(add(33, 0).outcome(), "409 CreateLimitReachedForResource");
}

#[test]
fn a_refused_device_is_attested_on_request_and_takes_only_forced_controls() {
    let folder = TempDir::new().unwrap();
    let ubb8 = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../boards/meta-ast2600/meta-ubb8");
    let board = folder.path().join("meta-ast2600/meta-ubb8");
    fs::create_dir_all(board.join("classes")).unwrap();
    for file in ["classes/prjconfig.bbclass", "ubb8.dts"] {
        fs::copy(ubb8.join(file), board.join(file)).unwrap();
    }
    let platform = "system = 'UBB'\nbuses.smbus.i2c = 'i2c1'\nattestation.policy = 'enforce'\n\
                    slots.OAM_0 = { address = 0x30, fru = 'oam0_fru' }";
    fs::write(board.join("platform.toml"), platform).unwrap();
    let rig = Rig::start(board.to_str().unwrap(), "[[fault]]\nname = 'bad-signature'\ntarget = 'OAM_0'");
    let integrity = "ComponentIntegrity/GPU_0";
    let before = rig.until(integrity, |it| it["Status"]["Health"] == "Critical");
    rig.until_all_are("Enabled");

    let attest = before["Actions"]["Oem"]["#Sideband.Attest"]["target"].as_str().unwrap();
    assert_eq!(rig.finish("POST", attest, json!({})).outcome(), "200 Success");
    let after = rig.get(integrity);
    assert!(after["LastUpdated"].as_str() > before["LastUpdated"].as_str());
    assert_eq!(after["Status"]["Health"], "Critical");

    let cap = "Chassis/OAM_0/Controls/Power_Cap";
    for (method, uri, mut body, watts) in [
        ("PATCH", cap, json!({"SetPoint": 300}), 300.0),
        ("POST", &format!("{cap}/Actions/Control.ResetToDefaults"), json!({}), 700.0),
        ("POST", "Systems/UBB/Processors/GPU_0/Actions/Processor.ResetToDefaults", json!({}), 700.0),
    ] {
        assert_eq!(rig.finish(method, uri, body.clone()).outcome(), "409 OperationFailed", "{uri}");
        body["Oem"] = json!({"Sideband": {"Force": true}});
        assert_eq!(rig.finish(method, uri, body).status, 200, "{uri}");
        rig.until(cap, |cap| cap["SetPoint"] == watts);
    }
    let audit = rig.get("Managers/BMC/LogServices/AuditLog/Entries").to_string();
    assert_eq!(audit.matches("Oem/Sideband/Force").count(), 3, "{audit}");
}
