//! The system's event log and the manager's audit log.

use serde_json::Value;
use sideband_service::Privilege::ConfigureComponents;
use sideband_service::{Entry, Log};
use sideband_store::LOG_CAPACITY;

use super::{Content, Timestamp, View, dumps, managers};
use crate::call::{Call, Outcome, Reply};
use crate::messages;
use crate::router::Router;
use crate::schema::{self, action, link, merge, without_nulls};

const CLEAR: &str = "LogService.ClearLog";

struct LogService<'a> {
    uri: String,
    log: &'a Log,
    name: &'static str,
    description: &'static str,
    purpose: &'static str,
}

pub(super) fn routes(router: &mut Router) {
    let (of_system, of_manager) =
        ("/redfish/v1/Systems/{}/LogServices", format!("{}/LogServices", managers::BMC));
    router.at(of_system, |view, [system]| Some(collection(&event_log(view.system(system)?)))).linked();
    router
        .at(&format!("{of_system}/EventLog"), |view, [system]| {
            let service = event_log(view.system(system)?);
            Some(merge(service.describe(view), json!({"Actions": action(&service.uri, CLEAR, json!({}))})))
        })
        .action(CLEAR, ConfigureComponents, clear);
    router.at(&format!("{of_system}/EventLog/Entries"), |view, [system]| {
        Some(event_log(view.system(system)?).entries())
    });
    router.at(&format!("{of_system}/EventLog/Entries/{{}}"), |view, [system, id]| {
        event_log(view.system(system)?).entry(view, id)
    });

    router.fixed(&of_manager, |view| collection(&audit_log(view))).linked();
    router.fixed(&format!("{of_manager}/AuditLog"), |view| audit_log(view).describe(view));
    router.fixed(&format!("{of_manager}/AuditLog/Entries"), |view| audit_log(view).entries());
    router.at(&format!("{of_manager}/AuditLog/Entries/{{}}"), |view, [id]| audit_log(view).entry(view, id));
}

pub(super) fn event_uri(view: &View, id: u64) -> String {
    event_log(view).entry_uri(id)
}

fn event_log<'a>(view: &View<'a>) -> LogService<'a> {
    LogService {
        uri: format!("/redfish/v1/Systems/{}/LogServices/EventLog", view.site.platform.system),
        log: view.site.service.event_log(),
        name: "Event Log",
        description: "What happened to the hardware and to tasks",
        purpose: "Operations",
    }
}

fn audit_log<'a>(view: &View<'a>) -> LogService<'a> {
    LogService {
        uri: format!("{}/LogServices/AuditLog", managers::BMC),
        log: view.site.service.audit_log(),
        name: "Audit Log",
        description: "Who changed what",
        purpose: "Security",
    }
}

fn collection(member: &LogService) -> Value {
    let uri = member.uri.rsplit_once('/').map_or("", |(parent, _)| parent);
    let dumps = dumps::uri(uri.trim_end_matches("/LogServices"));
    merge(
        schema::LOG_SERVICE.collection(uri, "Log Services", [member.uri.clone(), dumps]),
        json!({"Description": "The logs that are kept"}),
    )
}

async fn clear(call: Call, [_]: [String; 1]) -> Outcome {
    call.body.finish()?;
    let notice =
        messages::RESOURCE_CHANGED.explained(&[], &format!("{} cleared this log.", call.caller.user));
    let entry = Entry { by: Some(call.by()), ..call.site.entry(notice, &event_log(&call.view()).uri) };
    call.site.service.event_log().clear(entry).await?;
    Ok(Reply::Done)
}

impl LogService<'_> {
    fn entries_uri(&self) -> String {
        format!("{}/Entries", self.uri)
    }

    fn entry_uri(&self, id: u64) -> String {
        format!("{}/Entries/{id}", self.uri)
    }

    fn describe(&self, view: &View) -> Value {
        let properties = json!({
            "Description": self.description,
            "ServiceEnabled": true,
            "Status": {"State": "Enabled", "Health": "OK"},
            "LogEntryType": "Event",
            "LogPurposes": [self.purpose],
            "MaxNumberOfRecords": LOG_CAPACITY,
            "OverWritePolicy": "WrapsWhenFull",
            "Persistency": true,
            "DateTime": view.time_of(view.now),
            "DateTimeLocalOffset": "+00:00",
            "Entries": link(self.entries_uri()),
        });
        schema::LOG_SERVICE.resource(&self.uri, self.name, properties)
    }

    fn entries(&self) -> Content {
        let members = self.log.ids().into_iter().map(|id| self.entry_uri(id));
        let collection = schema::LOG_ENTRY.collection(&self.entries_uri(), "Entries", members);
        Content::Inlined(merge(collection, json!({"Description": "Oldest first"})))
    }

    fn entry(&self, view: &View, id: &str) -> Option<Value> {
        let id = super::number(id)?;
        let entry = self.log.get(id)?;
        // What it was about may be gone, and a link must lead somewhere.
        let origin = entry
            .origin
            .as_ref()
            .filter(|uri| view.find(uri).is_some_and(|found| found.route.read.is_some()));
        let (user, address) = entry.by.clone().unzip();
        let properties = json!({
            "EntryType": "Event",
            "Created": entry.time.and_then(Timestamp::new),
            "Severity": entry.notice.severity,
            "MessageId": entry.notice.id,
            "Message": entry.notice.text,
            "MessageArgs": entry.notice.arguments,
            "Resolution": entry.resolution.as_deref().unwrap_or("None."),
            "Username": user,
            "OriginatorType": address.as_ref().map(|_| "Client"),
            "Originator": address,
            "Links": origin.map(|uri| json!({"OriginOfCondition": link(uri)})),
        });
        Some(schema::LOG_ENTRY.resource(&self.entry_uri(id), "Log Entry", without_nulls(properties)))
    }
}
