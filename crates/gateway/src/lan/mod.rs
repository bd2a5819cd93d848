//! What IPMI and SNMP share.

pub(crate) mod catalogue;
pub(crate) mod numbers;
#[cfg(test)]
pub(crate) mod rig;

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use sideband_service::{Entry, Notice, Protocol, ServiceError, off_thread};
use sideband_store::{Document, Store};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use crate::Parts;

/// The port may be free by then.
const RETRY: Duration = Duration::from_secs(5);
const PACE_PERIOD: Duration = Duration::from_millis(10);
const STEPS_IN_A_PERIOD: u32 = 20;

/// Where a protocol listens.
#[derive(Debug, Clone, Copy)]
pub enum Listen {
    /// If and on which port the board and the administrator say.
    AsSet(IpAddr),
    /// Here, in place of what the board says. Port 0 takes a free one.
    At(SocketAddr),
}

/// A protocol's server, which runs while it is switched on.
pub(crate) trait Listener {
    const PROTOCOL: Protocol;
    const NAME: &'static str;
    /// Whatever needs a new start when it changes.
    type Setup: PartialEq + Clone + Send + Sync;

    fn setup(parts: &Parts) -> Self::Setup;
    /// Calls `bound` with its port, and returns only if it fails.
    fn serve(
        &mut self,
        address: SocketAddr,
        setup: Self::Setup,
        bound: impl FnOnce(u16) + Send,
    ) -> impl Future<Output = Result<Infallible, String>> + Send;
}

impl Listen {
    /// Tells Redfish of the protocol, and gives the address to bind.
    pub(crate) fn offer(self, parts: &Parts, protocol: Protocol, by_board: (bool, u16)) -> IpAddr {
        let (ip, chosen) = match self {
            Self::AsSet(ip) => (ip, by_board),
            Self::At(address) => (address.ip(), (true, address.port())),
        };
        parts.service.protocols().offer(protocol, |offer| (offer.enabled, offer.port) = chosen);
        ip
    }
}

/// Starts, moves and stops a server as its settings change.
pub(crate) async fn supervise<L: Listener>(parts: Parts, ip: IpAddr, mut server: L) -> Infallible {
    let protocols = parts.service.protocols();
    let wanted = || protocols.get(L::PROTOCOL).filter(|it| it.enabled).map(|it| (it.port, L::setup(&parts)));
    let (mut changes, mut last_failure) = (protocols.changes(), None);
    loop {
        let Some((port, setup)) = wanted() else {
            // The service holds the sender.
            let _ = changes.changed().await;
            continue;
        };
        let address = SocketAddr::new(ip, port);
        let bound = |bound| {
            tracing::info!("serving {} on UDP {}", L::NAME, SocketAddr::new(ip, bound));
            last_failure = None;
            protocols.offer(L::PROTOCOL, |offer| {
                offer.is_failing = false;
                offer.port = if port == 0 { bound } else { offer.port };
            });
        };
        let outdated = async {
            // Port 0 is replaced by the one that was bound.
            let is_same = |(new, same): (u16, L::Setup)| {
                same == setup && (new == port || port == 0 && is_free(&parts, L::PROTOCOL))
            };
            while wanted().is_some_and(is_same) {
                let _ = changes.changed().await;
            }
        };
        let failure = tokio::select! {
            Err(failure) = server.serve(address, setup.clone(), bound) => Some(failure),
            () = outdated => None,
        };
        let Some(failure) = failure else {
            // Lets the tasks that share the old socket end.
            sleep(PACE_PERIOD).await;
            continue;
        };
        if last_failure.as_ref() != Some(&failure) {
            tracing::warn!("cannot serve {} on UDP {address}: {failure}", L::NAME);
        }
        last_failure = Some(failure);
        protocols.offer(L::PROTOCOL, |offer| offer.is_failing = true);
        let _ = timeout(RETRY, changes.changed()).await;
    }
}

/// Whether no administrator has chosen the port.
fn is_free(parts: &Parts, protocol: Protocol) -> bool {
    let settings = parts.service.protocols().settings();
    (if protocol == Protocol::Ipmi { settings.ipmi } else { settings.snmp }).port.is_none()
}

/// Keeps a flood to 2,000 packets a second. The kernel drops the rest, which costs the daemon's thread nothing.
pub(crate) struct Pace {
    period_ends: Instant,
    steps: u32,
}

impl Pace {
    pub(crate) fn new() -> Self {
        Self { period_ends: Instant::now(), steps: 0 }
    }

    pub(crate) async fn step(&mut self) {
        if self.steps >= STEPS_IN_A_PERIOD {
            sleep_until(self.period_ends).await;
        }
        if Instant::now() >= self.period_ends {
            *self = Self { period_ends: Instant::now() + PACE_PERIOD, steps: 0 };
        }
        self.steps += 1;
    }
}

/// An entry for a log, as Redfish words a change.
pub(crate) fn change_entry(parts: &Parts, user: &str, from: IpAddr, detail: &str) -> Entry {
    let notice = Notice {
        id: "ResourceEvent.1.4.ResourceChanged".into(),
        severity: "OK".into(),
        text: format!("A resource has changed. {detail}"),
        arguments: Vec::new(),
        resolution: None,
    };
    let by = Some((user.into(), from.to_canonical().to_string()));
    Entry { time: parts.inventory.clock().now(), notice, origin: None, resolution: None, by }
}

pub(crate) async fn audit(parts: &Parts, user: &str, from: IpAddr, what: &str) {
    let detail = format!("{user} from {}: {what}", from.to_canonical());
    tracing::info!("{detail}");
    parts.service.audit_log().add([change_entry(parts, user, from, &detail)]).await;
}

/// For a file that can be made again.
pub(crate) fn load_or_default<T: Document + Default>(store: &Store) -> T {
    store.load().inspect_err(|error| tracing::warn!("{error}")).ok().flatten().unwrap_or_default()
}

pub(crate) async fn save<T: Document + Send + 'static>(store: &Store, document: T) {
    let store = store.clone();
    if let Err(error) = off_thread(move || store.save(&document).map_err(ServiceError::from)).await {
        tracing::warn!("{error}");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_flood_is_paced_and_a_trickle_is_not() {
        let (mut pace, start) = (Pace::new(), Instant::now());
        for _ in 0..2001 {
            pace.step().await;
        }
        assert_eq!(start.elapsed(), Duration::from_secs(1));
        for _ in 0..100 {
            sleep(Duration::from_millis(1)).await;
            pace.step().await;
        }
        assert_eq!(start.elapsed(), Duration::from_millis(1100));
    }
}
