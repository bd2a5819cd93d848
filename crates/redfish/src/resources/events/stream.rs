//! Server-sent events. A stream is a subscription for as long as it is open.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use hyper::body::Bytes;
use serde_json::Value;
use sideband_service::{Caller, lock};
use tokio::sync::{mpsc, oneshot};

use super::feed::{Feed, Item};
use super::subscriptions::{limit_reached, uri};
use crate::failure::Failure;
use crate::messages;
use crate::query::{Filter, Query};
use crate::resources::Site;
use crate::schema;

const MAX_STREAMS: usize = 16;
/// Well within a connection's patience, and that of common proxies.
const KEEP_ALIVE: Duration = Duration::from_secs(20);
pub(super) const FILTER_PROPERTIES: [&str; 6] = [
    "EventFormatType",
    "MessageId",
    "MetricReportDefinition",
    "OriginResource",
    "RegistryPrefix",
    "ResourceType",
];

#[derive(Default)]
pub(super) struct Streams {
    opened: u64,
    /// Removing one ends it.
    pub(super) open: BTreeMap<String, Stream>,
}

pub(super) struct Stream {
    pub(super) owner: String,
    _alive: oneshot::Sender<()>,
}

pub(super) fn describe(id: &str) -> Value {
    let properties = json!({
        "Context": id,
        "Destination": "redfish-sse://",
        "Protocol": "Redfish",
        "SubscriptionType": "SSE",
        "Status": {"State": "Enabled", "Health": "OK"},
    });
    schema::EVENT_DESTINATION.resource(&uri(id), "Event Stream", properties)
}

/// `last_seen` is the client's `Last-Event-ID`. Metric reports are sent only to a filter that names them.
pub(crate) fn open_stream(
    site: &Arc<Site>,
    caller: &Caller,
    query: Query,
    last_seen: Option<&str>,
) -> Result<mpsc::Receiver<Bytes>, Failure> {
    let (is_filter_at_most, filter) = (query.is_filter_at_most(), query.filter);
    let named = filter.iter().flat_map(Filter::properties).collect::<Vec<_>>();
    if !is_filter_at_most || !named.iter().all(|name| FILTER_PROPERTIES.contains(name)) {
        let detail = format!("It takes only a $filter of: {}.", FILTER_PROPERTIES.join(", "));
        return Err(Failure::bad_request(&messages::QUERY_NOT_ON_RESOURCE, &[]).with_detail(detail));
    }
    let mut feed = Feed::new(
        site,
        true,
        named.iter().any(|name| matches!(*name, "EventFormatType" | "MetricReportDefinition")),
    );
    if let Some(id) = last_seen.filter(|id| !id.is_empty()) {
        let unknown =
            || Failure::bad_header(StatusCode::BAD_REQUEST, "Last-Event-ID", "Give the id of an event.");
        feed.cursor = id.split('-').next().and_then(|number| number.parse().ok()).ok_or_else(unknown)?;
    }

    let mut streams = lock(&site.events.streams);
    if streams.open.len() >= MAX_STREAMS {
        return Err(limit_reached(MAX_STREAMS));
    }
    streams.opened += 1;
    let (id, owner) = (format!("SSE-{}", streams.opened), caller.user.to_string());
    let ((alive, removed), (sender, chunks)) = (oneshot::channel(), mpsc::channel(1));
    streams.open.insert(id.clone(), Stream { owner: owner.clone(), _alive: alive });
    let own = site.clone();
    site.detach(async move {
        tokio::select! {
            _ = send_all(&own, (&id, &owner), feed, filter, &sender) => {}
            () = sender.closed() => {}
            _ = removed => {}
        }
        lock(&own.events.streams).open.remove(&id);
    });
    Ok(chunks)
}

/// Ends when the client goes, or its account does. As the standard asks, it outlives the session that opened it.
async fn send_all(
    site: &Site,
    (id, owner): (&str, &str),
    mut feed: Feed,
    filter: Option<Filter>,
    sender: &mpsc::Sender<Bytes>,
) -> Option<()> {
    let mut chunk = String::from(":\n\n");
    for sequence in 1u64.. {
        site.service.accounts().caller(owner)?;
        sender.send(chunk.into()).await.ok()?;
        let wanted = async {
            loop {
                let item = feed.next(site).await;
                if filter
                    .as_ref()
                    .is_none_or(|filter| item.facts(site).is_none_or(|facts| filter.matches(&facts)))
                {
                    return item;
                }
            }
        };
        chunk = match tokio::time::timeout(KEEP_ALIVE, wanted).await {
            Err(_) => ":\n\n".into(),
            Ok(item) => {
                // Every id starts with the log's, so that any of them can be resumed from.
                let suffix =
                    if matches!(item, Item::Event(..)) { String::new() } else { format!("-{sequence}") };
                format!("id: {}{suffix}\ndata: {}\n\n", feed.cursor, item.payload(site, id))
            }
        };
    }
    None
}
