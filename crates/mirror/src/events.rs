//! The AMC's event stream. Each event says what to read again, and is handed on.

use std::convert::Infallible;
use std::time::Duration;

use serde_json::Value;
use sideband_client::http::Problem;
use sideband_client::{ClientError, EventTooLarge};
use tokio::sync::mpsc;

use crate::readings::PATIENCE;
use crate::{Mirror, items, text};

const RETRY: Duration = Duration::from_secs(5);
/// For an AMC that has no stream, or none to spare. The walks still find its changes.
const RETRY_AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(crate) async fn follow(
    mirror: &Mirror,
    records: &mpsc::Sender<Value>,
    last_seen: &mut Option<String>,
) -> Infallible {
    loop {
        let pause = match listen(mirror, records, last_seen).await {
            Ok(()) => RETRY,
            Err(cause) => {
                tracing::debug!("{}: no events: {cause}", mirror.names.source());
                if cause.is::<EventTooLarge>() {
                    *last_seen = None;
                    RETRY
                } else if matches!(cause.downcast_ref(), Some(ClientError::Refused { .. })) {
                    // It may be the ID that is refused.
                    if last_seen.take().is_some() { RETRY } else { RETRY_AFTER_REFUSAL }
                } else {
                    RETRY
                }
            }
        };
        tokio::time::sleep(pause).await;
    }
}

async fn listen(
    mirror: &Mirror,
    records: &mpsc::Sender<Value>,
    last_seen: &mut Option<String>,
) -> Result<(), Problem> {
    let mut reader = mirror.reader(PATIENCE);
    let service = reader.get_if_there("/redfish/v1/EventService").await?.unwrap_or_default();
    let Some(uri) = text(&service, "/ServerSentEventUri") else {
        tokio::time::sleep(RETRY_AFTER_REFUSAL).await;
        return Ok(());
    };
    let mut stream = mirror.client().events(uri, last_seen.as_deref()).await?;
    while let Some(event) = stream.next().await? {
        let mut payload: Value = serde_json::from_str(&event.data).unwrap_or_default();
        mirror.names.import(&mut payload);
        for record in items(&payload, "Events") {
            // First, so that whoever hears of the event finds what it tells of.
            match text(record, "/OriginOfCondition/@odata.id") {
                Some(origin) => mirror.refresh(&mut reader, origin.split('#').next().unwrap_or(origin)).await,
                None => mirror.stirred.notify_one(),
            }
            records.send(record.clone()).await?;
        }
        *last_seen = event.id;
    }
    Ok(())
}
