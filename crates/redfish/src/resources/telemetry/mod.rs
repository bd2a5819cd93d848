//! The telemetry service: many properties in one answer, on request or at intervals. Reports live in memory.

mod definition;
mod report;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hyper::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{Kept, lock};
use sideband_store::{Document, Store, StoreError};
use tokio::sync::{broadcast, oneshot};
use tokio::time::MissedTickBehavior;

use super::{Site, View};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::router::Router;
use crate::schema;
use definition::{BUILT_IN, Definition};
pub(super) use report::Report;

const TELEMETRY_SERVICE: &str = "/redfish/v1/TelemetryService";
const DEFINITIONS: &str = "/redfish/v1/TelemetryService/MetricReportDefinitions";
const REPORTS: &str = "/redfish/v1/TelemetryService/MetricReports";
/// Beside the built-in ones.
const MAX_DEFINITIONS: usize = 16;

pub(super) struct Telemetry {
    stored: Kept<Stored>,
    /// Removing one stops it.
    periodic: Mutex<BTreeMap<String, Periodic>>,
    sent: broadcast::Sender<Arc<Report>>,
}

struct Periodic {
    latest: Option<Arc<Report>>,
    _alive: oneshot::Sender<()>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Stored {
    definitions: BTreeMap<String, Definition>,
}

impl Document for Stored {
    const NAME: &'static str = "telemetry.json";
    const VERSION: u32 = 1;
}

impl Telemetry {
    pub(super) fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self {
            stored: Kept::open(store)?,
            periodic: Mutex::default(),
            sent: broadcast::Sender::new(MAX_DEFINITIONS),
        })
    }

    /// The reports that are to be sent as events.
    pub(super) fn listen(&self) -> broadcast::Receiver<Arc<Report>> {
        self.sent.subscribe()
    }

    fn ids(&self) -> Vec<String> {
        BUILT_IN
            .iter()
            .map(|(id, _)| (*id).into())
            .chain(self.stored.get().definitions.keys().cloned())
            .collect()
    }

    fn own_definition(&self, id: &str) -> Option<Definition> {
        self.stored.get().definitions.get(id).cloned()
    }
}

pub(super) fn routes(router: &mut Router) {
    router.fixed(TELEMETRY_SERVICE, |_| service()).linked();
    router
        .fixed(DEFINITIONS, |view| {
            let members = view.site.telemetry.ids().into_iter().map(|id| definition_uri(&id));
            schema::REPORT_DEFINITION.collection(DEFINITIONS, "Metric Report Definitions", members)
        })
        .post(ConfigureManager, create)
        .linked();
    router.at(&definition_uri("{}"), |_, [id]| Some(Definition::built_in(id)?.describe(id)));
    router
        .at(&definition_uri("{}"), |view, [id]| Some(view.site.telemetry.own_definition(id)?.describe(id)))
        .patch(ConfigureManager, enable)
        .delete(ConfigureManager, remove);
    router
        .fixed(REPORTS, |view| {
            schema::REPORT.collection(
                REPORTS,
                "Metric Reports",
                view.site.telemetry.ids().iter().map(|id| report_uri(id)),
            )
        })
        .linked();
    router.at(&report_uri("{}"), |view, [id]| report(view, id));
}

pub(super) fn start(site: &Arc<Site>) {
    site.telemetry.stored.get().definitions.keys().for_each(|id| schedule(site, id));
}

pub(super) fn definition_uri(id: &str) -> String {
    format!("{DEFINITIONS}/{id}")
}

fn report_uri(id: &str) -> String {
    format!("{REPORTS}/{id}")
}

fn service() -> Value {
    let properties = json!({
        "ServiceEnabled": true,
        "Status": {"State": "Enabled", "Health": "OK"},
        "MaxReports": BUILT_IN.len() + MAX_DEFINITIONS,
        "MinCollectionInterval": "PT1S",
    });
    schema::TELEMETRY_SERVICE.resource(TELEMETRY_SERVICE, "Telemetry Service", properties)
}

fn report(view: &View, id: &str) -> Option<Value> {
    let telemetry = &view.site.telemetry;
    let definition = Definition::built_in(id).or_else(|| telemetry.own_definition(id))?;
    let latest = lock(&telemetry.periodic).get(id).and_then(|periodic| periodic.latest.clone());
    Some(latest.map_or_else(|| report::collect(view.site, id, &definition), |report| report.tree()))
}

/// Starts or stops the definition's timer, as it now asks.
fn schedule(site: &Arc<Site>, id: &str) {
    let mut periodic = lock(&site.telemetry.periodic);
    periodic.remove(id);
    let definition = site.telemetry.own_definition(id).filter(|definition| definition.enabled);
    let Some((seconds, definition)) = definition.and_then(|it| Some((it.period_seconds?, it))) else {
        return;
    };
    let ((alive, removed), own, id) = (oneshot::channel(), site.clone(), id.to_owned());
    periodic.insert(id.clone(), Periodic { latest: None, _alive: alive });
    site.detach(async move {
        let mut ticks = tokio::time::interval(Duration::from_secs(seconds.max(1).into()));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let report_for_ever = async {
            loop {
                ticks.tick().await;
                let report = Arc::new(Report::new(&id, &report::collect(&own, &id, &definition)));
                if let Some(periodic) = lock(&own.telemetry.periodic).get_mut(&id) {
                    periodic.latest = Some(report.clone());
                }
                // Nobody listening is no error.
                let _ = definition.is_sent.then(|| own.telemetry.sent.send(report));
            }
        };
        tokio::select! {
            biased;
            _ = removed => {}
            () = report_for_ever => {}
        }
    });
}

async fn create(mut call: Call, []: [String; 0]) -> Outcome {
    let (id, definition) = Definition::read(&mut call.body)?;
    report::check(&call.site, &definition)?;
    let add = |stored: &mut Stored| {
        let unused =
            (1..).map(|number| format!("Report{number}")).find(|id| !stored.definitions.contains_key(id));
        let id = id.or(unused).unwrap_or_default();
        if Definition::built_in(&id).is_some() || stored.definitions.insert(id.clone(), definition).is_some()
        {
            Err(Failure::new(
                StatusCode::CONFLICT,
                &messages::ALREADY_EXISTS,
                &["MetricReportDefinition", "Id", &id],
            ))
        } else if stored.definitions.len() > MAX_DEFINITIONS {
            Err(Failure::full(MAX_DEFINITIONS))
        } else {
            Ok(id)
        }
    };
    let id = call.site.telemetry.stored.change(add).await?;
    schedule(&call.site, &id);
    Ok(Reply::Created(definition_uri(&id)))
}

async fn enable(mut call: Call, [id]: [String; 1]) -> Outcome {
    let enabled: Option<bool> = call.body.optional(definition::ENABLED)?;
    call.body.finish()?;
    edit(&call, &id, |stored| {
        if let Some((definition, enabled)) = stored.definitions.get_mut(&id).zip(enabled) {
            definition.enabled = enabled;
        }
    })
    .await
}

async fn remove(call: Call, [id]: [String; 1]) -> Outcome {
    edit(&call, &id, |stored| drop(stored.definitions.remove(&id))).await
}

async fn edit(call: &Call, id: &str, change: impl FnOnce(&mut Stored)) -> Outcome {
    let edit = |stored: &mut Stored| {
        change(stored);
        Ok(Reply::Done)
    };
    call.site.telemetry.stored.change(edit).await.inspect(|_| schedule(&call.site, id))
}
