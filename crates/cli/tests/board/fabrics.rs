//! Switches, retimers, the links between slots, and PCI addresses.

use serde_json::json;

use crate::rig::{Rig, TOML};

const WIRING: &str = r#"
[buses]
smbus = { i2c = "i2c1" }
[slots]
CARD_0 = { address = 0x30, pci_address = "0001:1B:00.0" }
CARD_1 = { address = 0x31, pci_address = "0a:1f.7" }
SW_0 = { address = 0x40, kind = "pcie_switch" }
[fabrics.Host]
protocol = "pcie"
links = [["SW_0.1", "CARD_0.0"], ["SW_0.2", "CARD_1.0"]]
[fabrics.Peers]
protocol = "ualink"
links = [["CARD_0.0", "CARD_1.3"]]
"#;

fn wired() -> Rig {
    let rig = Rig::new();
    rig.write(TOML, WIRING);
    rig
}

#[test]
fn links_and_addresses_reach_the_platform_and_a_sku_loses_those_of_its_missing_slots() {
    let rig = wired();
    rig.add(TOML, "[[skus]]\nchassis_id = \"ONE\"\nremove = [\"slots.CARD_1\"]").assert_clean();
    let platform = rig.platform();
    let (base, small) = (&platform["default_sku"], &platform["other_skus"][0]);
    assert_eq!(base["slots"][2]["processor"], "SW_0");
    assert_eq!(base["pci_addresses"]["CARD_0"], json!({"segment": 1, "bus": 27, "device": 0, "function": 0}));
    assert_eq!(
        base["pci_addresses"]["CARD_1"],
        json!({"segment": 0, "bus": 10, "device": 31, "function": 7})
    );
    assert_eq!(
        base["fabrics"][1]["links"],
        json!([[{"slot": "CARD_0", "port": 0}, {"slot": "CARD_1", "port": 3}]])
    );
    let left = json!([[{"slot": "SW_0", "port": 1}, {"slot": "CARD_0", "port": 0}]]);
    assert_eq!(small["fabrics"], json!([{"name": "Host", "protocol": "pcie", "links": left}]));
}

#[test]
fn each_mistake_is_named_on_its_line() {
    for (right, wrong, says) in [
        ("\"CARD_1.3\"", "\"CARD_1\"", "is not a port"),
        ("\"CARD_1.3\"", "\"CARD_1.64\"", "limit of 64 ports"),
        ("\"CARD_1.3\"", "\"CARD_1.3\", \"CARD_1.4\"", "two ends"),
        ("\"CARD_1.3\"", "\"SW_0.3\"", "another protocol"),
        ("SW_0.2", "SW_0.1", "is in two links"),
        ("SW_0.2", "SW_0.0", "no single upstream port"),
        ("0a:1f.7", "0a:1f", "is not a PCI address"),
        ("0a:1f.7", "0a:20.0", "devices end at 1f"),
        ("0a:1f.7", "1:1b:0.0", "the PCI address 0001:1b:00.0"),
    ] {
        wired().replace(TOML, right, wrong).assert_error(TOML, wrong, says);
    }
    wired().replace(TOML, "CARD_1.3", "CRAD_1.3").assert_warning(TOML, "CRAD_1", "did you mean `CARD_1`?");
}
