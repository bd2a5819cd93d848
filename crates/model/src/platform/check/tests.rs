use serde_json::{Value, json};

use crate::platform::Platform;

fn document() -> Value {
    let slot = |n: u8, attachment: Value| {
        json!({"name": format!("S{n}"), "processor": format!("GPU_{n}"), "label": "", "kind": "card",
               "attachment": attachment, "fru": {"kind": "device"}})
    };
    json!({
        "version": 1, "board": "b", "model": "m", "firmware_version": "1.0.0", "system": "System",
        "attestation": {"policy": "report", "interval_seconds": 60, "trusted_roots": [], "reference_values": []},
        "default_sku": {
            "buses": [{"name": "smbus", "bits_per_second": 100_000, "network": 1, "local_eid": 8, "owner": "sideband",
                       "medium": {"kind": "i2c", "bus": 1, "muxes": [], "local_address": 16}}],
            "bridges": [{"name": "outer", "attachment": {"bus": "smbus", "address": 32, "static_eid": 20}},
                        {"name": "inner", "attachment": {"bus": "smbus", "bridge": "outer", "address": 48}}],
            "slots": [slot(0, json!({"bus": "smbus", "address": 48, "static_eid": 9})),
                      slot(1, json!({"bus": "smbus", "bridge": "inner", "address": 48}))],
        },
        "other_skus": [],
    })
}

#[test]
fn a_description_of_accelerators_alone_loads_and_round_trips() {
    let platform = Platform::from_json(&document().to_string()).unwrap();
    assert_eq!(platform.default_sku.slots.len(), 2);
    assert_eq!(Platform::from_json(&serde_json::to_string(&platform).unwrap()).unwrap(), platform);
}

#[test]
fn a_newer_version_is_refused_by_name_whatever_its_shape() {
    let error = Platform::from_json(r#"{"version": 2, "skus": 7}"#).unwrap_err().to_string();
    assert!(error.contains("has version 2"), "{error}");
}

#[test]
fn edits_that_break_a_platform_are_named() {
    for (pointer, value, expected) in [
        ("/system", json!("a/b"), "cannot name the system"),
        ("/default_sku/slots/0/name", json!("../x"), "cannot be a name"),
        ("/default_sku/slots/1/name", json!("S0"), "the same name"),
        ("/default_sku/slots/1/processor", json!("GPU_0"), "the processor `GPU_0`"),
        ("/default_sku/slots/0/attachment/bus", json!("other"), "the bus `other`, which is not defined"),
        ("/default_sku/slots/1/attachment/bridge", json!("gone"), "the bridge `gone`"),
        ("/default_sku/slots/0/attachment/address", json!(32), "`outer` and `S0` both have the address 0x20"),
        ("/default_sku/slots/0/attachment/address", json!(16), "the BMC's own address"),
        ("/default_sku/slots/0/attachment/address", json!(0xa0), "which no device can have"),
        ("/default_sku/slots/0/attachment/static_eid", json!(20), "EID 20 in network 1"),
        ("/default_sku/slots/0/attachment/static_eid", json!(8), "the BMC's own EID"),
        ("/default_sku/bridges/0/attachment", json!({"bus": "smbus", "bridge": "inner"}), "behind itself"),
        ("/default_sku/buses/0/bits_per_second", json!(0), "a rate of zero"),
        (
            "/other_skus",
            json!([{"chassis_id": "A", "hook": "../sh", "buses": [], "bridges": [], "slots": []}]),
            "hook",
        ),
    ] {
        let mut document = document();
        *document.pointer_mut(pointer).unwrap() = value;
        let error = Platform::from_json(&document.to_string()).unwrap_err().to_string();
        assert!(error.contains(expected), "{pointer}: {error}");
    }
}
