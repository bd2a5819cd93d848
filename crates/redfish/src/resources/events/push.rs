//! Delivering one subscription's events, in order, with retries.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sideband_service::{ServiceError, lock};
use tokio::sync::Notify;

use super::Stored;
use super::feed::{Feed, Item};
use super::post::post;
use super::subscriptions::uri;
use crate::messages;
use crate::resources::Site;

pub(super) const LONGEST_PAUSE_SECONDS: u32 = 600;

/// Named as in the schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
pub(super) enum RetryPolicy {
    TerminateAfterRetries,
    SuspendRetries,
    RetryForever,
    #[default]
    RetryForeverWithBackoff,
}

#[derive(Debug, PartialEq, Eq)]
enum Next {
    RetryAfter(Duration),
    Suspend,
    Terminate,
}

#[derive(Default)]
pub(super) struct Delivery {
    pub(super) trouble: Mutex<Option<Trouble>>,
    retry_now: Notify,
    stop: Notify,
}

/// Why the last attempt failed.
#[derive(Clone)]
pub(super) struct Trouble {
    pub(super) cause: String,
    pub(super) is_suspended: bool,
}

impl RetryPolicy {
    fn after(self, failures: u32, service: &Stored) -> Next {
        let pause =
            |seconds: u32| Next::RetryAfter(Duration::from_secs(seconds.min(LONGEST_PAUSE_SECONDS).into()));
        match self {
            Self::TerminateAfterRetries if failures > service.retry_attempts => Next::Terminate,
            Self::SuspendRetries if failures > service.retry_attempts => Next::Suspend,
            Self::RetryForeverWithBackoff => {
                pause(service.retry_seconds.saturating_mul(2u32.saturating_pow(failures - 1)))
            }
            _ => pause(service.retry_seconds),
        }
    }
}

pub(super) fn start(site: &Arc<Site>, id: u64) {
    let Some(wants_reports) = site.events.stored.get().subscriptions.get(&id).map(|it| it.wants_reports)
    else {
        return;
    };
    let (mut feed, delivery, own) =
        (Feed::new(site, !wants_reports, wants_reports), Arc::<Delivery>::default(), site.clone());
    lock(&site.events.deliveries).insert(id, delivery.clone());
    site.detach(async move {
        let deliver_all =
            async { while deliver(&own, id, &delivery, &feed.next(&own).await).await.is_some() {} };
        tokio::select! {
            () = deliver_all => {}
            () = delivery.stop.notified() => {}
        }
        lock(&own.events.deliveries).remove(&id);
    });
}

/// Ends a pause or a suspension.
pub(super) fn retry_now(site: &Site, id: u64) {
    lock(&site.events.deliveries).get(&id).inspect(|delivery| delivery.retry_now.notify_waiters());
}

pub(super) async fn remove(site: &Site, id: u64) -> Result<(), ServiceError> {
    forget(site, id).await?;
    lock(&site.events.deliveries).get(&id).inspect(|delivery| delivery.stop.notify_one());
    Ok(())
}

async fn forget(site: &Site, id: u64) -> Result<(), ServiceError> {
    let remove = |stored: &mut Stored| Ok::<_, ServiceError>(stored.subscriptions.remove(&id));
    site.events.stored.change(remove).await.map(drop)
}

/// `None` once the subscription has ended.
async fn deliver(site: &Site, id: u64, delivery: &Delivery, item: &Item) -> Option<()> {
    let mut failures = 0u32;
    loop {
        // A change during an attempt counts too: it may be the certificate that the attempt lacked.
        let changed = delivery.retry_now.notified();
        let stored = site.events.stored.get();
        let subscription = stored.subscriptions.get(&id)?;
        if item.facts(site).is_some_and(|facts| !subscription.wants(&facts)) {
            return Some(());
        }
        let Err(problem) = post(subscription, item.payload(site, &subscription.context)).await else {
            *lock(&delivery.trouble) = None;
            return Some(());
        };
        failures = failures.saturating_add(1);
        let next = subscription.policy.after(failures, &stored);
        let trouble = Trouble { cause: problem.to_string(), is_suspended: next == Next::Suspend };
        if lock(&delivery.trouble).replace(trouble).is_none() {
            tracing::warn!("cannot send events to subscription {id}: {problem}");
        }
        match next {
            Next::RetryAfter(pause) => drop(tokio::time::timeout(pause, changed).await),
            Next::Suspend => {
                changed.await;
                failures = 0;
            }
            Next::Terminate => {
                if let Err(error) = forget(site, id).await {
                    tracing::error!("{error}");
                }
                let notice = messages::SUBSCRIPTION_ENDED
                    .explained(&[], &format!("Subscription {id} could not be reached: {problem}."));
                site.service.audit_log().add([site.entry(notice, &uri(id))]).await;
                return None;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_double_up_to_a_bound_and_the_other_policies_give_up_after_their_retries() {
        let after = |policy: RetryPolicy, failures| policy.after(failures, &Stored::default());
        let pause = |seconds| Next::RetryAfter(Duration::from_secs(seconds));
        assert_eq!(
            [1, 2, 3, 8, u32::MAX].map(|n| after(RetryPolicy::default(), n)),
            [5, 10, 20, 600, 600].map(pause)
        );
        assert_eq!(after(RetryPolicy::RetryForever, 1000), pause(5));
        assert_eq!([5, 6].map(|n| after(RetryPolicy::SuspendRetries, n)), [pause(5), Next::Suspend]);
        assert_eq!([5, 6].map(|n| after(RetryPolicy::TerminateAfterRetries, n)), [pause(5), Next::Terminate]);
    }
}
