//! Baseboards that a host's BMC aggregates.

use serde_json::json;

use crate::rig::{Rig, TOML};

const ADDED: &str = r#"
[baseboards]
AMC = { url = "https://192.0.2.1", user = "host" }
AMC-2 = { url = "https://[2001:db8::1]:8443" }
"#;

fn with_baseboards() -> Rig {
    let rig = Rig::new();
    rig.add(TOML, ADDED);
    rig
}

#[test]
fn baseboards_reach_the_platform() {
    let rig = with_baseboards();
    rig.assert_clean();
    let first = json!({"name": "AMC", "url": "https://192.0.2.1", "user": "host"});
    assert_eq!(rig.platform()["default_sku"]["baseboards"][0], first);
}

#[test]
fn each_mistake_is_named_on_its_line() {
    for (right, wrong, says) in [
        ("AMC-2", "AMC_2", "has a name that cannot be used"),
        ("https://192.0.2.1", "http://192.0.2.1", "has a URL that cannot be used"),
        ("https://192.0.2.1", "https://host:secret@192.0.2.1", "has a URL that cannot be used"),
        ("user = \"host\"", "password = \"x\"", "password"),
    ] {
        with_baseboards().replace(TOML, right, wrong).assert_error(TOML, wrong, says);
    }
}
