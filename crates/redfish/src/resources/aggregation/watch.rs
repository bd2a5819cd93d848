//! Running one source's mirror, and recording what happens to it.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use sideband_mirror::{Link, Mirror};
use sideband_model::inventory::Heat;
use sideband_service::{Entry, Notice, lock};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Running, is_about_a_task, notice_of, sources};
use crate::messages;
use crate::resources::Site;

/// Each is a write to flash, and pushes one of this BMC's own events out of the log.
const MAX_EVENTS_A_MINUTE: usize = 200;
const MINUTE: Duration = Duration::from_secs(60);

/// Starts or stops the source's mirror, as its settings now ask.
pub(super) fn restart(site: &Arc<Site>, id: &str) {
    let mut running = lock(&site.aggregation.running);
    running.remove(id);
    site.inventory.report_heat(id, sources::ids(site).contains(id).then_some(Heat::Awaited));
    let Some(login) = sources::login(site, id) else { return };
    let outline = site.aggregation.remembered.get().outlines.get(id).cloned().unwrap_or_default();
    let mirror = Arc::new(Mirror::new(id, login, &outline, site.inventory.clone()));
    let ((alive, removed), (sender, records), own) = (oneshot::channel(), mpsc::channel(16), site.clone());
    running.insert(id.into(), Running { mirror: mirror.clone(), _alive: alive });
    site.detach(async move {
        tokio::select! {
            biased;
            _ = removed => {}
            () = record_link(&own, &mirror) => {}
            () = keep_outline(&own, &mirror) => {}
            () = record_events(&own, mirror.names.source(), records) => {}
            never = mirror.run(sender) => match never {},
        }
    });
}

pub(super) fn loss(cause: &str) -> String {
    format!("It cannot be read: {cause}.")
}

async fn record_link(site: &Site, mirror: &Mirror) {
    let (id, mut link, mut recorded) = (mirror.names.source(), mirror.link(), None);
    loop {
        let now = link.borrow_and_update().clone();
        let notice = match now {
            Link::Starting => None,
            Link::Online => Some(messages::STATE_CHANGED.with(&[id, "Enabled"])),
            Link::Lost(_) if site.inventory.board().is_host_on() == Some(false) => {
                Some(messages::POWERED_OFF.with(&[id]))
            }
            Link::Lost(cause) => Some(messages::HEALTH_CRITICAL.explained(&[id, "Critical"], &loss(&cause))),
        };
        // An outage is one event, however its cause changes.
        if let Some(notice) = notice.filter(|it| recorded.replace(it.id.clone()).as_ref() != Some(&it.id)) {
            tracing::info!("{}", notice.text);
            site.service.event_log().add([site.entry(notice, &sources::uri(id))]).await;
        }
        // An AMC that was off with the host, and stays silent once the host is on, has failed.
        let _ = tokio::time::timeout(MINUTE, link.changed()).await;
    }
}

async fn keep_outline(site: &Site, mirror: &Mirror) {
    let (id, mut walks) = (mirror.names.source(), mirror.walks());
    while walks.changed().await.is_ok() {
        let outline = mirror.outline();
        if site.aggregation.remembered.get().outlines.get(id) != Some(&outline) {
            site.aggregation
                .remember(|remembered| drop(remembered.outlines.insert(id.into(), outline)))
                .await;
        }
    }
}

async fn record_events(site: &Site, id: &str, mut records: mpsc::Receiver<Value>) {
    let (mut since, mut count) = (Instant::now(), 0);
    while let Some(record) = records.recv().await {
        let Some(notice) = notice_of(&record).filter(|notice| !is_about_a_task(notice)) else { continue };
        if since.elapsed() >= MINUTE {
            (since, count) = (Instant::now(), 0);
        }
        count += 1;
        let entry = if count <= MAX_EVENTS_A_MINUTE {
            let origin = record.pointer("/OriginOfCondition/@odata.id").and_then(Value::as_str);
            let origin = origin.filter(|uri| sideband_mirror::source_of(uri) == Some(id));
            let resolution = notice.resolution.clone();
            let notice = Notice { text: format!("{} Reported by {id}.", notice.text), ..notice };
            Entry { resolution, ..site.entry(notice, origin.unwrap_or(&sources::uri(id))) }
        } else if count == MAX_EVENTS_A_MINUTE + 1 {
            let detail = format!("{id} sends over {MAX_EVENTS_A_MINUTE} a minute. Its own log has them.");
            site.entry(messages::EVENTS_LOST.explained(&[], &detail), &sources::uri(id))
        } else {
            continue;
        };
        site.service.event_log().add([entry]).await;
    }
}
