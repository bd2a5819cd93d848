//! Subscriptions, as clients make, read and change them.

use std::collections::BTreeMap;
use std::fmt::Display;

use hyper::StatusCode;
use hyper::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_service::Privilege::{ConfigureComponents, ConfigureManager};
use sideband_service::lock;

use super::feed::{RESOURCE_TYPES, SEVERITIES, unversioned};
use super::push::{self, RetryPolicy, Trouble};
use super::{Stored, stream, traps};
use crate::body::{Body, Reference, shortened};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::resources::trusted_servers::TrustedServers;
use crate::resources::{View, number, registries};
use crate::router::Access::OwnerOr;
use crate::router::{Router, trimmed};
use crate::schema::{self, action, link, links};

const SUBSCRIPTIONS: &str = "/redfish/v1/EventService/Subscriptions";
const RESUME: &str = "EventDestination.ResumeSubscription";
const MAX_SUBSCRIPTIONS: usize = 20;
/// Of a subscription's JSON, without its certificates.
const MAX_STORED_BYTES: usize = 8 * 1024;
/// They describe the message, which is ours to frame.
const OUR_HEADERS: [&str; 7] =
    ["host", "connection", "content-length", "content-type", "transfer-encoding", "upgrade", "expect"];
const POLICIES: [(&str, RetryPolicy); 4] = [
    ("TerminateAfterRetries", RetryPolicy::TerminateAfterRetries),
    ("SuspendRetries", RetryPolicy::SuspendRetries),
    ("RetryForever", RetryPolicy::RetryForever),
    ("RetryForeverWithBackoff", RetryPolicy::RetryForeverWithBackoff),
];

/// An empty list lets everything through.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Subscription {
    owner: String,
    pub(super) destination: String,
    pub(super) context: String,
    pub(super) headers: BTreeMap<String, String>,
    pub(super) policy: RetryPolicy,
    pub(super) verify: bool,
    pub(super) certificates: TrustedServers,
    pub(super) wants_reports: bool,
    report_definitions: Vec<String>,
    registry_prefixes: Vec<String>,
    message_ids: Vec<String>,
    severities: Vec<String>,
    resource_types: Vec<String>,
    origins: Vec<String>,
    with_subordinates: bool,
}

pub(super) fn routes(router: &mut Router) {
    router.fixed(SUBSCRIPTIONS, collection).post(ConfigureComponents, create).linked();
    router
        .at(&uri("{}"), |view, [id]| Some(describe(view, number(id)?, &find(view, id)?)))
        .owned_by(|view, [id]| Some(find(view, id)?.owner))
        .patch(OwnerOr(ConfigureManager), change)
        .delete(OwnerOr(ConfigureManager), remove)
        .action(RESUME, OwnerOr(ConfigureManager), resume);
    let stream_owner =
        |view: &View, id: &str| Some(lock(&view.site.events.streams).open.get(id)?.owner.clone());
    router
        .at(&uri("{}"), move |view, [id]| stream_owner(view, id).map(|_| stream::describe(id)))
        .owned_by(move |view, [id]| stream_owner(view, id))
        .delete(OwnerOr(ConfigureManager), close_stream);
    traps::routes(router);
}

pub(super) fn uri(id: impl Display) -> String {
    format!("{SUBSCRIPTIONS}/{id}")
}

pub(super) fn limit_reached(limit: usize) -> Failure {
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, &messages::SUBSCRIPTION_LIMIT, &[])
        .with_detail(format!("The limit is {limit}."))
}

pub(super) fn find(view: &View, id: &str) -> Option<Subscription> {
    view.site.events.stored.get().subscriptions.get(&number(id)?).cloned()
}

/// Then tries at once whatever is waiting, since the change may be what it waits for.
pub(super) async fn edit(
    call: &Call,
    id: &str,
    change: impl FnOnce(&mut Subscription) -> Outcome,
) -> Outcome {
    let id = number(id).ok_or_else(|| Failure::not_found(&call.uri))?;
    let edit = |stored: &mut Stored| {
        change(stored.subscriptions.get_mut(&id).ok_or_else(|| Failure::not_found(&call.uri))?)
    };
    call.site.events.stored.change(edit).await.inspect(|_| push::retry_now(&call.site, id))
}

impl Subscription {
    /// `facts` are an item's of the feed.
    pub(super) fn wants(&self, facts: &Value) -> bool {
        let fact = |pointer: &str| facts.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let lists = |list: &[String], pointer: &str| list.iter().any(|listed| listed == fact(pointer));
        let admits = |list: &[String], pointer: &str| list.is_empty() || lists(list, pointer);
        if self.wants_reports {
            return admits(&self.report_definitions, "/MetricReportDefinition");
        }
        let is_origin = |origin: &String| {
            fact("/OriginResource")
                .strip_prefix(origin)
                .is_some_and(|rest| rest.is_empty() || self.with_subordinates && rest.starts_with('/'))
        };
        // The schema joins these two lists by "or".
        let is_wanted_message = self.registry_prefixes.is_empty() && self.message_ids.is_empty()
            || lists(&self.registry_prefixes, "/RegistryPrefix")
            || self.message_ids.iter().any(|id| unversioned(id) == fact("/MessageId/1"));
        is_wanted_message
            && admits(&self.severities, "/Severity")
            && admits(&self.resource_types, "/ResourceType")
            && (self.origins.is_empty() || self.origins.iter().any(is_origin))
    }

    /// What can be changed later.
    fn read_settings(&mut self, body: &mut Body) -> Result<(), Failure> {
        if let Some(context) = body.optional::<Option<String>>("Context")? {
            self.context = context.unwrap_or_default();
        }
        self.policy = body.choice("DeliveryRetryPolicy", &POLICIES)?.unwrap_or(self.policy);
        self.verify = body.optional("VerifyCertificate")?.unwrap_or(self.verify);
        if let Some(headers) = body.optional::<Vec<BTreeMap<String, String>>>("HttpHeaders")? {
            self.headers = headers.into_iter().flatten().collect();
        }
        let is_fit = |(name, value): (&String, &String)| {
            HeaderName::try_from(name).is_ok_and(|name| !OUR_HEADERS.contains(&name.as_str()))
                && HeaderValue::try_from(value).is_ok()
        };
        // Clients often ask for the type that we send anyway.
        self.headers.retain(|name, value| {
            !(name.eq_ignore_ascii_case("content-type") && value.starts_with("application/json"))
        });
        if !self.headers.iter().all(is_fit) {
            return Err(body.invalid("HttpHeaders").with_detail(format!(
                "Each must be fit for HTTP, and none of: {}.",
                OUR_HEADERS.join(", ")
            )));
        } else if json!(Self { certificates: TrustedServers::default(), ..self.clone() }).to_string().len()
            > MAX_STORED_BYTES
        {
            return Err(Failure::too_large(MAX_STORED_BYTES));
        }
        body.finish()
    }
}

fn collection(view: &View) -> Value {
    let (stored, streams) = (view.site.events.stored.get(), lock(&view.site.events.streams));
    let members = stored
        .subscriptions
        .keys()
        .map(uri)
        .chain(streams.open.keys().map(uri))
        .chain(traps::members(view.site));
    schema::EVENT_DESTINATION.collection(SUBSCRIPTIONS, "Subscriptions", members)
}

fn describe(view: &View, id: u64, subscription: &Subscription) -> Value {
    let trouble =
        lock(&view.site.events.deliveries).get(&id).and_then(|delivery| lock(&delivery.trouble).clone());
    let status = trouble.map_or(json!({"State": "Enabled", "Health": "OK"}), |Trouble { cause, is_suspended }| {
        let notice = messages::CANNOT_CONNECT.explained(&[&subscription.destination], &format!("The last attempt failed: {cause}."));
        json!({
            "State": if is_suspended { "Disabled" } else { "Enabled" },
            "Health": notice.severity,
            "Conditions": [{"MessageId": notice.id, "Message": notice.text, "MessageArgs": notice.arguments, "Severity": notice.severity}],
        })
    });
    let properties = json!({
        "Destination": subscription.destination,
        "Context": subscription.context,
        "Protocol": "Redfish",
        "SubscriptionType": "RedfishEvent",
        "EventFormatType": if subscription.wants_reports { "MetricReport" } else { "Event" },
        "DeliveryRetryPolicy": subscription.policy,
        "VerifyCertificate": subscription.verify,
        "Certificates": link(super::trust::collection_uri(id)),
        "HttpHeaders": [],
        "MetricReportDefinitions": links(subscription.report_definitions.clone()),
        "RegistryPrefixes": subscription.registry_prefixes,
        "MessageIds": subscription.message_ids,
        "Severities": subscription.severities,
        "ResourceTypes": subscription.resource_types,
        "OriginResources": links(subscription.origins.clone()),
        "SubordinateResources": subscription.with_subordinates,
        "Status": status,
        "Actions": action(&uri(id), RESUME, json!({})),
    });
    schema::EVENT_DESTINATION.resource(&uri(id), "Subscription", properties)
}

fn read_new(call: &mut Call) -> Result<Subscription, Failure> {
    let (view, body) = (call.site.view(Some(&call.caller)), &mut call.body);
    let destination: String = body.required("Destination")?;
    sideband_client::http::Url::parse(&destination).ok_or_else(|| {
        body.invalid("Destination").with_detail("Give an https or http URL. Credentials go in HttpHeaders.")
    })?;
    body.choice("Protocol", &[("Redfish", ())])?;
    body.choice("SubscriptionType", &[("RedfishEvent", ())])?;
    // Deprecated, and still sent by many clients. All our events are alerts.
    body.choices(
        "EventTypes",
        &[
            "Alert",
            "Other",
            "StatusChange",
            "ResourceAdded",
            "ResourceRemoved",
            "ResourceUpdated",
            "MetricReport",
        ],
    )?;
    let mut references = |name: &str| {
        let given: Vec<Reference> = body.optional(name)?.unwrap_or_default();
        match given.iter().find(|reference| view.find(&reference.uri).is_none()) {
            Some(missing) => Err(body
                .invalid(name)
                .with_detail(format!("There is nothing at '{}'.", shortened(&missing.uri)))),
            None => Ok(given.iter().map(|reference| trimmed(&reference.uri).to_owned()).collect()),
        }
    };
    let mut subscription = Subscription {
        owner: call.caller.user.to_string(),
        destination,
        verify: true,
        report_definitions: references("MetricReportDefinitions")?,
        origins: references("OriginResources")?,
        with_subordinates: body.optional("SubordinateResources")?.unwrap_or(false),
        wants_reports: body
            .choice("EventFormatType", &[("Event", false), ("MetricReport", true)])?
            .unwrap_or(false),
        registry_prefixes: body.choices("RegistryPrefixes", &Vec::from_iter(registries::prefixes()))?,
        message_ids: body.optional("MessageIds")?.unwrap_or_default(),
        severities: body.choices("Severities", &SEVERITIES)?,
        resource_types: body.choices("ResourceTypes", &RESOURCE_TYPES)?,
        ..Subscription::default()
    };
    let is_sent =
        |id: &&String| messages::ALL.iter().any(|message| unversioned(message.id) == unversioned(id));
    if let Some(unknown) = subscription.message_ids.iter().find(|id| !is_sent(id)) {
        return Err(body
            .not_in_list("MessageIds")
            .with_detail(format!("This service never sends {}.", shortened(unknown))));
    }
    subscription.read_settings(body)?;
    Ok(subscription)
}

async fn create(mut call: Call, []: [String; 0]) -> Outcome {
    if traps::is_asked_for(&mut call)? {
        return traps::create(call).await;
    }
    let subscription = read_new(&mut call)?;
    let add = |stored: &mut Stored| {
        if stored.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            return Err(limit_reached(MAX_SUBSCRIPTIONS));
        }
        stored.last_id = stored.last_id.saturating_add(1);
        stored.subscriptions.insert(stored.last_id, subscription);
        Ok(stored.last_id)
    };
    let id = call.site.events.stored.change(add).await?;
    push::start(&call.site, id);
    Ok(Reply::Created(uri(id)))
}

async fn change(mut call: Call, [id]: [String; 1]) -> Outcome {
    let mut body = std::mem::take(&mut call.body);
    edit(&call, &id, |subscription| subscription.read_settings(&mut body).map(|()| Reply::Done)).await
}

async fn resume(call: Call, [id]: [String; 1]) -> Outcome {
    call.body.finish()?;
    edit(&call, &id, |_| Ok(Reply::Done)).await
}

async fn remove(call: Call, [id]: [String; 1]) -> Outcome {
    push::remove(&call.site, number(&id).ok_or_else(|| Failure::not_found(&call.uri))?).await?;
    Ok(Reply::Done)
}

async fn close_stream(call: Call, [id]: [String; 1]) -> Outcome {
    lock(&call.site.events.streams).open.remove(&id);
    Ok(Reply::Done)
}
