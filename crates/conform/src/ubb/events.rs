//! UBB-5: the registry of GPU events. No event is provoked, so this judges what is offered and what was logged.

use super::tree::{Resource, Tree, check_all, shown, version};
use crate::{Check, Findings};

const OLDEST: [u32; 3] = [1, 3, 0];
/// DMTF's other registries that have something to say of a processor.
const STANDARD: [&str; 9] = [
    "Base",
    "Environmental",
    "Platform",
    "Power",
    "ResourceEvent",
    "SensorEvent",
    "TaskEvent",
    "Telemetry",
    "Update",
];

/// From `Platform.1.3`, `Platform.1.3.2` or `Platform.1.3.MessageKey`.
fn platform_version(name: &str) -> Option<[u32; 3]> {
    let numbers: Vec<_> = name.strip_prefix("Platform.")?.split('.').take(2).collect();
    version(&numbers.join("."))
}

pub(super) fn check(tree: &Tree, findings: &mut Findings) {
    let services = tree.all("EventService");
    let Some(service) = services.first() else {
        return findings.add(Check::new("EventService", false, "an event service", "none"));
    };
    if let Some(prefixes) = service.at("RegistryPrefixes") {
        let met = service.list("RegistryPrefixes").iter().any(|prefix| prefix == "Platform");
        let check = Check::new("RegistryPrefixes", met, "Platform among them", shown(Some(prefixes)));
        findings.add(check.with([service.exchange()]));
    }
    let files = tree.all("MessageRegistryFile");
    let names = Vec::from_iter(files.iter().filter_map(|file| file.text("Registry")));
    let listed = names.iter().filter_map(|name| platform_version(name)).max();
    let entries = tree.all("LogEntry");
    let logged: Vec<_> =
        entries.iter().filter_map(|it| Some((*it, platform_version(it.text("MessageId")?)?))).collect();
    if listed.is_some() || (logged.is_empty() && !files.is_empty()) {
        let check =
            Check::new("Registries", listed >= Some(OLDEST), "Platform 1.3.0 or later", format!("{names:?}"));
        findings.add(check.with(tree.all("MessageRegistryFileCollection").iter().map(|it| it.exchange())));
    } else if logged.is_empty() {
        findings.skip("no registry is listed and no Platform event is logged, so its version cannot be seen");
    }
    let id = |entry: &Resource| shown(entry.at("MessageId"));
    if !logged.is_empty() {
        let old =
            logged.iter().filter(|(_, version)| *version < OLDEST).map(|(entry, _)| (*entry, id(entry)));
        findings.add(check_all(
            "Logged Platform events",
            "version 1.3 or later",
            logged.len(),
            &Vec::from_iter(old),
        ));
    }
    let gpus = tree.gpus();
    let is_of_gpu = |entry: &&Resource| {
        entry.links("Links/OriginOfCondition").any(|uri| gpus.iter().any(|gpu| gpu.uri == uri))
    };
    let of_gpus: Vec<_> = entries.into_iter().filter(is_of_gpu).collect();
    if of_gpus.is_empty() {
        return findings.add(Check::skipped("Logged GPU events", "the logs hold none"));
    }
    let is_standard = |entry: &Resource| {
        STANDARD.contains(&entry.text("MessageId").and_then(|id| id.split('.').next()).unwrap_or_default())
    };
    let own = of_gpus.iter().filter(|entry| !is_standard(entry)).map(|entry| (*entry, id(entry)));
    // A vendor may have events for which DMTF has no message.
    findings.add(
        check_all("Logged GPU events", "messages of DMTF's registries", of_gpus.len(), &Vec::from_iter(own))
            .advisory(),
    );
}
