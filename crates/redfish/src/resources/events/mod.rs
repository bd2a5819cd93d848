//! The event service. Every event goes to the event log, and each subscriber follows that log at its own pace.

mod feed;
mod hardware;
mod post;
mod push;
mod stream;
mod subscriptions;
mod traps;
mod trust;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_service::Privilege::ConfigureManager;
use sideband_service::{Entry, Kept};
use sideband_store::{Access, Document, Store, StoreError};

use super::{Content, Site, View, audit, managers, registries};
use crate::body::clipped;
use crate::call::{Call, Outcome, Reply};
use crate::messages;
use crate::router::Router;
use crate::schema::{self, action};
pub(crate) use stream::open_stream;
use subscriptions::Subscription;

const EVENT_SERVICE: &str = "/redfish/v1/EventService";
pub(crate) const STREAM: &str = "/redfish/v1/EventService/SSE";
const SUBMIT_TEST: &str = "EventService.SubmitTestEvent";
/// Of text that a device or a client gave.
const MAX_TEXT_CHARS: usize = 300;

pub(super) struct Events {
    stored: Kept<Stored>,
    deliveries: Mutex<BTreeMap<u64, Arc<push::Delivery>>>,
    streams: Mutex<stream::Streams>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    retry_attempts: u32,
    retry_seconds: u32,
    last_id: u64,
    subscriptions: BTreeMap<u64, Subscription>,
}

impl Default for Stored {
    fn default() -> Self {
        Self { retry_attempts: 5, retry_seconds: 5, last_id: 0, subscriptions: BTreeMap::new() }
    }
}

impl Document for Stored {
    const NAME: &'static str = "subscriptions.json";
    const VERSION: u32 = 1;
    // Subscribers' headers hold their credentials.
    const ACCESS: Access = Access::Secret;
}

impl Events {
    pub(super) fn open(store: &Store) -> Result<Self, StoreError> {
        Ok(Self { stored: Kept::open(store)?, deliveries: Mutex::default(), streams: Mutex::default() })
    }
}

pub(super) fn routes(router: &mut Router) {
    router
        .fixed(EVENT_SERVICE, service)
        .patch(ConfigureManager, set_retries)
        .action(SUBMIT_TEST, ConfigureManager, submit_test)
        .linked();
    router.fixed(STREAM, |_| Content::EventStream);
    subscriptions::routes(router);
    trust::routes(router);
}

/// Starts recording and delivering. What happens from now on is not missed, though the server may not run yet.
pub(super) fn start(site: &Arc<Site>) {
    site.events.stored.get().subscriptions.keys().for_each(|id| push::start(site, *id));
    let (events, lockouts) = (site.inventory.events().listen(), site.service.accounts().lockouts());
    let (own, write_failure) = (site.clone(), site.service.write_failure());
    site.detach(async move {
        let version = format!("It has started, with firmware {}.", own.platform.firmware_version);
        let started =
            own.entry(messages::STATE_CHANGED.explained(&["BMC", "Enabled"], &version), managers::BMC);
        own.service.event_log().add([started.clone()]).await;
        own.service.audit_log().add([started]).await;
        tokio::join!(
            hardware::record(&own, events),
            audit::record_lockouts(&own, lockouts),
            managers::record_flash_health(&own, write_failure)
        );
    });
}

fn service(view: &View) -> Value {
    let stored = view.site.events.stored.get();
    let properties = json!({
        "ServiceEnabled": true,
        "Status": {"State": "Enabled", "Health": "OK"},
        "DeliveryRetryAttempts": stored.retry_attempts,
        "DeliveryRetryIntervalSeconds": stored.retry_seconds,
        "EventFormatTypes": ["Event", "MetricReport"],
        "RegistryPrefixes": Vec::from_iter(registries::prefixes()),
        "ResourceTypes": feed::RESOURCE_TYPES,
        "Severities": feed::SEVERITIES,
        "SubordinateResourcesSupported": true,
        "ServerSentEventUri": STREAM,
        "SSEFilterPropertiesSupported": Value::from_iter(stream::FILTER_PROPERTIES.map(|name| (name, true))),
        "Actions": action(EVENT_SERVICE, SUBMIT_TEST, json!({})),
    });
    schema::EVENT_SERVICE.resource(EVENT_SERVICE, "Event Service", properties)
}

async fn set_retries(mut call: Call, []: [String; 0]) -> Outcome {
    let attempts = call.body.within("DeliveryRetryAttempts", 0..=100)?;
    let seconds = call.body.within("DeliveryRetryIntervalSeconds", 1..=push::LONGEST_PAUSE_SECONDS)?;
    call.body.finish()?;
    let change = |stored: &mut Stored| {
        stored.retry_attempts = attempts.unwrap_or(stored.retry_attempts);
        stored.retry_seconds = seconds.unwrap_or(stored.retry_seconds);
        Ok(Reply::Done)
    };
    call.site.events.stored.change(change).await
}

/// The message must be one of ours, so that a test event is as well formed as a real one.
async fn submit_test(mut call: Call, []: [String; 0]) -> Outcome {
    let body = &mut call.body;
    let id = body.optional("MessageId")?.unwrap_or_else(|| messages::TEST.id.to_owned());
    let message =
        messages::ALL.iter().find(|message| feed::unversioned(message.id) == feed::unversioned(&id));
    let message = message.ok_or_else(|| {
        body.not_in_list("MessageId")
            .with_detail(format!("Give one that this service sends, such as {}.", messages::TEST.id))
    })?;
    let arguments: Vec<String> = body.optional("MessageArgs")?.unwrap_or_default();
    let types = message.parameter_types();
    let fits = |(argument, kind): (&String, &&str)| {
        argument.len() <= MAX_TEXT_CHARS && (*kind == "string" || argument.parse().is_ok_and(f64::is_finite))
    };
    if arguments.len() != types.len() || !arguments.iter().zip(&types).all(fits) {
        return Err(body
            .invalid("MessageArgs")
            .with_detail(format!("The message takes [{}].", types.join(", "))));
    }
    let text: String = body.optional("Message")?.unwrap_or_default();
    let origin = body.optional("OriginOfCondition")?.unwrap_or_else(|| managers::BMC.to_owned());
    // Clients send these out of habit. The registry and the log decide them.
    for decided in ["EventId", "EventType", "EventTimestamp", "Severity", "MessageSeverity"] {
        body.optional::<String>(decided)?;
    }
    body.finish()?;
    if !super::is_hardware(&origin) || call.view().find(&origin).is_none() {
        return Err(call
            .body
            .invalid("OriginOfCondition")
            .with_detail("Give the URI of a piece of hardware."));
    }
    let detail = format!("{} sent this as a test. {}", call.caller.user, clipped(&text, MAX_TEXT_CHARS));
    let notice = message.explained(&Vec::from_iter(arguments.iter().map(String::as_str)), detail.trim_end());
    call.site
        .service
        .event_log()
        .add([Entry { by: Some(call.by()), ..call.site.entry(notice, &origin) }])
        .await;
    Ok(Reply::Done)
}
