//! Holds the crates to the order of the table in `docs/architecture.md`.

use std::collections::{BTreeMap, BTreeSet};

use crate::tools;

/// A crate, and those that it must not link, even through another.
const KEPT_APART: &[(&str, &[&str])] = &[
    ("model", &["wire"]),
    ("redfish", &["wire", "bus"]),
    ("gateway", &["redfish"]),
    ("conform", &["sim", "responder"]),
    ("bench", &["board", "image", "sim"]),
    ("bmc", &["board", "image", "sim", "conform"]),
];

/// By folder, the other crates that each uses outside its tests.
fn uses() -> BTreeMap<String, BTreeSet<String>> {
    let metadata =
        tools::run_json(tools::cargo().args(["metadata", "--no-deps", "--format-version", "1"])).unwrap();
    let folder = |path: &serde_json::Value| {
        let inside =
            std::path::Path::new(path.as_str()?).strip_prefix(tools::workspace_root().join("crates")).ok()?;
        Some(inside.iter().next()?.to_str()?.to_owned())
    };
    let described = |package: &serde_json::Value| {
        let used = package["dependencies"].as_array()?.iter().filter(|it| it["kind"] != "dev");
        Some((folder(&package["manifest_path"])?, used.filter_map(|it| folder(&it["path"])).collect()))
    };
    metadata["packages"].as_array().unwrap().iter().filter_map(described).collect()
}

#[test]
fn each_crate_uses_only_those_above_it_and_none_that_it_is_kept_from() {
    let (uses, page) = (uses(), include_str!("../../docs/architecture.md"));
    let table = page.split("## Crates").nth(1).unwrap().split("\n## ").next().unwrap();
    let mut linked = BTreeMap::<&str, BTreeSet<&str>>::new();
    for name in table.lines().filter_map(|line| line.strip_prefix("| `")?.split('`').next()) {
        let mut all = BTreeSet::new();
        for used in &uses[name] {
            all.extend(
                linked.get(used.as_str()).unwrap_or_else(|| panic!("{used} is not listed above {name}")),
            );
            all.insert(used.as_str());
        }
        linked.insert(name, all);
    }
    assert_eq!(Vec::from_iter(linked.keys()), Vec::from_iter(uses.keys()), "the table must list every crate");
    for (name, forbidden) in KEPT_APART {
        assert_eq!(forbidden.iter().find(|it| linked[name].contains(*it)), None, "{name} links it");
    }
}
