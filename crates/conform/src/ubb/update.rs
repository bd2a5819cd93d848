//! UBB-6: firmware update. Nothing is updated, so this judges what is offered.

use serde_json::Value;

use super::tree::{Resource, Tree, check_all, shown};
use crate::{Check, Findings};

const METHODS: [&str; 3] =
    ["MultipartHttpPushUri", "HttpPushUri", "Actions/#UpdateService.SimpleUpdate/target"];

pub(super) fn check(tree: &Tree, findings: &mut Findings) {
    let services = tree.all("UpdateService");
    let Some(service) = services.first() else {
        return findings.add(Check::new("UpdateService", false, "an update service", "none"));
    };
    let mut add = |name, met, expected, got: String| {
        findings.add(Check::new(name, met, expected, got).with([service.exchange()]))
    };
    let enabled = service.at("ServiceEnabled");
    add("ServiceEnabled", enabled != Some(&Value::Bool(false)), "not false", shown(enabled));
    let offered = Vec::from_iter(METHODS.iter().filter_map(|path| service.text(path)));
    add(
        "Ways to update",
        !offered.is_empty(),
        "MultipartHttpPushUri, HttpPushUri or SimpleUpdate",
        format!("{offered:?}"),
    );
    let inventory = tree.members(service, "FirmwareInventory");
    let updateable =
        Vec::from_iter(inventory.iter().filter(|item| item.at("Updateable") == Some(&Value::Bool(true))));
    add(
        "FirmwareInventory",
        !updateable.is_empty(),
        "an item that is Updateable",
        format!("{} of {}", updateable.len(), inventory.len()),
    );

    let gpus = tree.gpus();
    let is_covered = |gpu: &Resource| {
        let is_its = |uri: &str| uri == gpu.uri || gpu.links("Links/Chassis").any(|chassis| chassis == uri);
        updateable.iter().any(|item| item.links("RelatedItem").any(is_its))
    };
    let uncovered =
        Vec::from_iter(gpus.iter().filter(|gpu| !is_covered(gpu)).map(|gpu| (*gpu, "none".to_owned())));
    if !gpus.is_empty() {
        findings.add(
            check_all(
                "Each GPU's firmware",
                "an Updateable item whose RelatedItem names it",
                gpus.len(),
                &uncovered,
            )
            .advisory(),
        );
    }
    findings.add(Check::skipped("An update", "these rules change nothing: try one with `sideband update`"));
}
