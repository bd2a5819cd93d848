//! The `Dump` log services of the system and the manager.

mod collect;

use serde_json::Value;
use sideband_service::Privilege::{self, ConfigureComponents, ConfigureManager};
use sideband_service::{Dump, MAX_DUMPS};

use super::{Content, Timestamp, View, managers, systems, tasks};
use crate::body::Reference;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::request::{Download, Origin};
use crate::router::Router;
use crate::schema::{self, action, link, merge, without_nulls};
use collect::Kind;

const COLLECT: &str = "LogService.CollectDiagnosticData";
const CLEAR: &str = "LogService.ClearLog";
const SELF_TEST: &str = "DiagnosticType=SelfTest";
/// That may be under way or waiting.
const MAX_COLLECTIONS: usize = 4;

pub(super) fn routes(router: &mut Router) {
    add(router, "Systems", ConfigureComponents, systems::system_uri);
    add(router, "Managers", ConfigureManager, |_| managers::BMC.into());
}

fn add(router: &mut Router, branch: &str, privilege: Privilege, owner: fn(&View) -> String) {
    let service = move |view: &View, id: &str| {
        let owner = owner(view);
        (owner.rsplit('/').next() == Some(id)).then(|| uri(&owner))
    };
    let pattern = uri(&format!("/redfish/v1/{branch}/{{}}"));
    router
        .at(&pattern, move |view, [id]| Some(describe(view, &service(view, id)?)))
        .action(COLLECT, privilege, move |call, [_]| start(uri(&owner(&call.view())), call))
        .action(CLEAR, privilege, move |call, [_]| clear(uri(&owner(&call.view())), call));
    router.at(&format!("{pattern}/Entries"), move |view, [id]| Some(entries(view, &service(view, id)?)));
    router
        .at(&format!("{pattern}/Entries/{{}}"), move |view, [id, dump]| {
            let (id, dump) = find(view, &service(view, id)?, dump)?;
            Some(entry(id, &dump))
        })
        .delete(privilege, async |call: Call, [_, dump]: [String; 2]| {
            call.site.dumps.remove(|id, _| Some(id) == super::number(&dump)).await;
            Ok(Reply::Done)
        });
    router.at(&format!("{pattern}/Entries/{{}}/attachment"), move |view, [id, dump]| {
        let (id, _) = find(view, &service(view, id)?, dump)?;
        let (path, name) = (view.site.dumps.path(id), format!("dump-{id}.tar"));
        Some(Content::File(Download { origin: Origin::File(path), media_type: "application/x-tar", name }))
    });
}

/// Of a system or a manager.
pub(super) fn uri(owner: &str) -> String {
    format!("{owner}/LogServices/Dump")
}

fn entry_uri(service: &str, id: u64) -> String {
    format!("{service}/Entries/{id}")
}

fn find(view: &View, service: &str, id: &str) -> Option<(u64, Dump)> {
    view.site.dumps.list().remove_entry(&super::number(id)?).filter(|(_, dump)| dump.service == service)
}

fn describe(view: &View, uri: &str) -> Value {
    let choices = json!({
        "DiagnosticDataType@Redfish.AllowableValues": ["Device", "Manager", "OEM"],
        "OEMDiagnosticDataType@Redfish.AllowableValues": [SELF_TEST],
    });
    let properties = json!({
        "Description": "Logs and self tests, collected on request",
        "ServiceEnabled": true,
        "Status": {"State": "Enabled", "Health": "OK"},
        "LogEntryType": "Event",
        "LogPurposes": ["Diagnostic"],
        "MaxNumberOfRecords": MAX_DUMPS,
        "OverWritePolicy": "WrapsWhenFull",
        "DateTime": view.time_of(view.now),
        "DateTimeLocalOffset": "+00:00",
        "Entries": link(format!("{uri}/Entries")),
        "Actions": merge(action(uri, COLLECT, choices), action(uri, CLEAR, json!({}))),
    });
    schema::LOG_SERVICE.resource(uri, "Dumps", properties)
}

fn entries(view: &View, service: &str) -> Content {
    let ids = view.site.dumps.list().into_iter().filter(|(_, dump)| dump.service == service);
    let members = ids.map(|(id, _)| entry_uri(service, id));
    let collection = schema::LOG_ENTRY.collection(&format!("{service}/Entries"), "Entries", members);
    Content::Inlined(merge(collection, json!({"Description": "Oldest first"})))
}

fn entry(id: u64, dump: &Dump) -> Value {
    let (uri, is_self_test) = (entry_uri(&dump.service, id), dump.kind == Kind::SelfTest.name());
    let notice = messages::RESOURCE_CREATED.explained(&[], dump.warning.as_deref().unwrap_or_default());
    let properties = json!({
        "EntryType": "Event",
        "Created": dump.created.and_then(Timestamp::new),
        "Severity": if dump.warning.is_some() { "Warning" } else { "OK" },
        "MessageId": notice.id,
        "Message": notice.text,
        "MessageArgs": notice.arguments,
        "DiagnosticDataType": if is_self_test { "OEM" } else { &dump.kind },
        "OEMDiagnosticDataType": is_self_test.then_some(SELF_TEST),
        "AdditionalDataURI": format!("{uri}/attachment"),
        "AdditionalDataSizeBytes": dump.size,
    });
    schema::LOG_ENTRY.resource(&uri, "Dump", without_nulls(properties))
}

async fn clear(service: String, call: Call) -> Outcome {
    call.body.finish()?;
    call.site.dumps.remove(|_, dump| dump.service == service).await;
    Ok(Reply::Done)
}

async fn start(service: String, mut call: Call) -> Outcome {
    let kinds = [("Device", Kind::Device), ("Manager", Kind::Manager), ("OEM", Kind::SelfTest)];
    let kind = call
        .body
        .choice("DiagnosticDataType", &kinds)?
        .ok_or_else(|| call.body.missing("DiagnosticDataType"))?;
    if kind == Kind::SelfTest {
        call.body
            .choice("OEMDiagnosticDataType", &[(SELF_TEST, ())])?
            .ok_or_else(|| call.body.missing("OEMDiagnosticDataType"))?;
    } else if call
        .body
        .optional::<Option<String>>("OEMDiagnosticDataType")?
        .flatten()
        .is_some_and(|text| !text.is_empty())
    {
        return Err(call.body.invalid("OEMDiagnosticDataType").with_detail("It goes with the type OEM."));
    }
    let only = call.body.optional::<Reference>("TargetDevice")?.map(|target| {
        let slot = call.view().module_at(&target.uri).map(|module| module.slot.name.clone());
        slot.ok_or_else(|| {
            call.body.invalid("TargetDevice").with_detail("Name a module's chassis or its processor.")
        })
    });
    let only = only.transpose()?;
    call.body.finish()?;
    let place = call.site.dump_queue.clone().try_acquire_owned().map_err(|_| Failure::busy(10))?;
    let (site, task) = (call.site.clone(), tasks::begin(&call, "Collect Diagnostic Data").await);
    tasks::follow(&call.site, task, async move {
        let collected = collect::run(&site, task, (&service, kind), only.as_deref()).await;
        drop(place);
        collected.map(|id| Reply::Created(entry_uri(&service, id))).map_err(|why| {
            Failure::no_room(format!("The dump cannot be written to the staging folder: {why}."))
        })
    });
    Ok(Reply::Task(task))
}

pub(super) fn queue() -> std::sync::Arc<tokio::sync::Semaphore> {
    tokio::sync::Semaphore::new(MAX_COLLECTIONS).into()
}
