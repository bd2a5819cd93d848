//! The registries that our messages come from. DMTF publishes their files, so we only point to them.

use serde_json::Value;

use crate::messages::REGISTRIES;
use crate::router::Router;
use crate::schema;

const FILES: &str = "/redfish/v1/Registries";

pub(super) fn routes(router: &mut Router) {
    router
        .fixed(FILES, |_| schema::REGISTRY_FILE.collection(FILES, "Registries", prefixes().map(uri)))
        .linked();
    router.at(&uri("{}"), |_, [wanted]| {
        prefixes().zip(REGISTRIES).find(|(prefix, _)| *prefix == wanted).map(file)
    });
}

pub(super) fn prefixes() -> impl Iterator<Item = &'static str> {
    REGISTRIES.iter().filter_map(|id| id.split('.').next())
}

fn uri(prefix: &str) -> String {
    format!("{FILES}/{prefix}")
}

fn file((prefix, id): (&str, &&str)) -> Value {
    let properties = json!({
        "Registry": id.rsplit_once('.').map(|(without_errata, _)| without_errata),
        "Languages": ["en"],
        "Location": [{"Language": "en", "PublicationUri": format!("https://redfish.dmtf.org/registries/{id}.json")}],
    });
    schema::REGISTRY_FILE.resource(&uri(prefix), &format!("{prefix} Message Registry"), properties)
}
