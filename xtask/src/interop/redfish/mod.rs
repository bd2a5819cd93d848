//! The live daemon before outside judges and clients, and our messages against DMTF's registries.

pub(super) mod aggregation;
pub(super) mod board;
pub(super) mod clients;
pub(super) mod conform;
mod daemon;
mod hardware;
pub(super) mod lan;
#[path = "../../../../crates/redfish/src/messages.rs"]
mod messages;
pub(super) mod privileges;
pub(super) mod protocol;
mod requests;
pub(super) mod update;
pub(super) mod validators;

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Bench;
use crate::tools;

pub(super) fn message_registries(bench: &Bench) -> Result<String> {
    let files = fs::read_dir(bench.corpus.join("redfish/registries"))?.collect::<Result<Vec<_>, _>>()?;
    for message @ messages::Message { id, severity, .. } in messages::ALL {
        let (registry, key) = id.rsplit_once('.').with_context(|| format!("{id} names no registry"))?;
        let release =
            messages::REGISTRIES.iter().find(|release| release.starts_with(&format!("{registry}.")));
        let release =
            release.with_context(|| format!("{registry} is not among the registries that are served"))?;
        let file = files.iter().find(|file| file.file_name() == *format!("{release}.json"));
        let document: Value =
            tools::read_json(&file.with_context(|| format!("there is no registry {registry}"))?.path())?;
        let entry =
            document.pointer(&format!("/Messages/{key}")).with_context(|| format!("{id} does not exist"))?;

        let arguments = message.parameter_types();
        let ours = json!([severity, arguments.len(), arguments, null]);
        let types = entry.get("ParamTypes").cloned().unwrap_or(json!([]));
        let theirs =
            json!([entry.get("MessageSeverity"), entry.get("NumberOfArgs"), types, entry.get("Deprecated")]);
        ensure!(
            ours == theirs,
            "{id}: severity, arguments and deprecation are {ours}, and should be {theirs}"
        );
    }
    Ok(format!("{} messages match their registries in ID, severity and arguments", messages::ALL.len()))
}
