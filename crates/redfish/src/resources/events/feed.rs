//! What one subscriber has yet to be sent.

use std::sync::Arc;

use serde_json::Value;
use sideband_service::Entry;
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::messages;
use crate::resources::telemetry::{self, Report};
use crate::resources::{Site, Timestamp, logs};
use crate::schema::{self, link, merge, without_nulls};

pub(super) const SEVERITIES: [&str; 3] = ["OK", "Warning", "Critical"];
/// Of the resources that events are about.
pub(super) const RESOURCE_TYPES: [&str; 9] = [
    "Chassis",
    "ComponentIntegrity",
    "LogService",
    "Manager",
    "PCIeDevice",
    "Port",
    "Processor",
    "Sensor",
    "Task",
];

pub(super) struct Feed {
    /// The last entry of the event log that was taken.
    pub(super) cursor: u64,
    wants_events: bool,
    reports: Option<Receiver<Arc<Report>>>,
}

pub(super) enum Item {
    Event(u64, Arc<Entry>),
    /// Events left the log before they were taken. No filter holds this back.
    Loss,
    Report(Arc<Report>),
}

/// `Base.Success`, from an ID with or without a version.
pub(super) fn unversioned(id: &str) -> String {
    let mut parts = id.split('.');
    format!("{}.{}", parts.next().unwrap_or_default(), parts.next_back().unwrap_or_default())
}

impl Feed {
    /// Of what happens from now on.
    pub(super) fn new(site: &Site, wants_events: bool, wants_reports: bool) -> Self {
        Self {
            cursor: site.service.event_log().last_id(),
            wants_events,
            reports: wants_reports.then(|| site.telemetry.listen()),
        }
    }

    /// Nothing is lost if this is dropped while it waits.
    pub(super) async fn next(&mut self, site: &Site) -> Item {
        let log = site.service.event_log();
        // A client may resume from an ID that this log never gave.
        if self.cursor > log.last_id() {
            self.cursor = log.ids().first().map_or(0, |oldest| oldest - 1);
            return Item::Loss;
        }
        let report = async {
            loop {
                match self.reports.as_mut()?.recv().await {
                    Ok(report) => return Some(report),
                    // A newer report says more than the ones that were missed.
                    Err(RecvError::Lagged(_)) => {}
                    Err(RecvError::Closed) => return None,
                }
            }
        };
        tokio::select! {
            (id, entry) = log.after(self.cursor), if self.wants_events => {
                let is_next = id - self.cursor == 1;
                self.cursor = if is_next { id } else { id - 1 };
                if is_next { Item::Event(id, entry) } else { Item::Loss }
            }
            Some(report) = report => Item::Report(report),
            else => std::future::pending().await,
        }
    }
}

impl Item {
    /// What filters look at.
    pub(super) fn facts(&self, site: &Site) -> Option<Value> {
        Some(match self {
            Self::Loss => return None,
            Self::Report(report) => {
                json!({"EventFormatType": "MetricReport", "MetricReportDefinition": telemetry::definition_uri(&report.id)})
            }
            Self::Event(_, entry) => {
                let view = site.view(None);
                let origin = entry.origin.as_ref().and_then(|uri| view.find(uri));
                let odata_type = origin.as_ref().and_then(|found| found.content.odata_type());
                json!({
                    "EventFormatType": "Event",
                    "MessageId": [entry.notice.id, unversioned(&entry.notice.id)],
                    "RegistryPrefix": entry.notice.id.split('.').next(),
                    "Severity": entry.notice.severity,
                    "OriginResource": entry.origin,
                    "ResourceType": odata_type.and_then(|name| name.rsplit('.').next()),
                })
            }
        })
    }

    /// One line of JSON.
    pub(super) fn payload(&self, site: &Site, context: &str) -> String {
        let (id, record) = match self {
            Self::Report(report) => return merge(report.tree(), json!({"Context": context})).to_string(),
            Self::Loss => {
                let entry = site.entry(messages::EVENTS_LOST.with(&[]), super::EVENT_SERVICE);
                ("Loss".into(), record(&entry))
            }
            Self::Event(id, entry) => {
                let logged = json!({"EventId": id.to_string(), "LogEntry": link(logs::event_uri(&site.view(None), *id))});
                (id.to_string(), merge(record(entry), logged))
            }
        };
        json!({"@odata.type": schema::EVENT.odata_type(), "Id": id, "Name": "Event", "Context": context, "Events": [record]}).to_string()
    }
}

fn record(entry: &Entry) -> Value {
    without_nulls(json!({
        "MemberId": "0",
        // These two are deprecated, and still all that many listeners read.
        "EventType": "Alert",
        "Severity": entry.notice.severity,
        "EventTimestamp": entry.time.and_then(Timestamp::new),
        "MessageId": entry.notice.id,
        "Message": entry.notice.text,
        "MessageArgs": entry.notice.arguments,
        "MessageSeverity": entry.notice.severity,
        "Resolution": entry.resolution,
        "OriginOfCondition": entry.origin.as_ref().map(link),
    }))
}
