//! The SNMP agent. `async-snmp` speaks the protocol, and is started afresh whenever who may use it changes.

mod engine;
mod entities;
mod mib;
mod system;
#[cfg(test)]
mod tests;
mod traps;

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use async_snmp::{
    Agent, AgentBuilder, Auth, AuthProtocol, AuthoritativeEngine, MasterKeys, NotificationSinkId, Oid,
    PrivProtocol, SecurityLevel, SecurityModel, UsmConfig, VacmBuilder,
};
use sideband_service::{Protocol, SnmpKeys, TrapSender, TrapTarget};

use crate::lan::{self, Listen, Listener, Pace};
use crate::{Gateway, Parts};
use mib::Mib;

const STANDARD_PORT: u16 = 161;
const INTERNET: [u32; 4] = [1, 3, 6, 1];
/// What waits here is what a flood has to be worked off before a real request.
const RECEIVE_BUFFER_BYTES: usize = 64 * 1024;

type Failure = Box<dyn std::error::Error + Send + Sync>;

struct Server {
    parts: Parts,
    uuid: [u8; 16],
    /// Made at the first start.
    running: Option<Running>,
}

struct Running {
    engine: AuthoritativeEngine,
    mib: Arc<Mib>,
    traps: traps::Feed,
}

/// Who may ask, and who is told.
#[derive(Clone, PartialEq)]
struct Setup {
    users: Vec<(String, SnmpKeys)>,
    communities: Vec<String>,
    targets: Vec<TrapTarget>,
}

impl Gateway {
    /// `uuid` is the manager's, from which the first engine ID is made.
    pub fn serve_snmp(&mut self, listen: Listen, uuid: [u8; 16]) {
        let parts = self.parts.clone();
        let by_board = parts.platform.hardware.snmp.as_ref().map(|snmp| (!snmp.is_off, snmp.port));
        let ip = listen.offer(&parts, Protocol::Snmp, by_board.unwrap_or((false, STANDARD_PORT)));
        self.add(lan::supervise(parts.clone(), ip, Server { parts, uuid, running: None }));
    }
}

impl Listener for Server {
    const PROTOCOL: Protocol = Protocol::Snmp;
    const NAME: &'static str = "SNMP";
    type Setup = Setup;

    fn setup(parts: &Parts) -> Setup {
        let (accounts, settings) = (parts.service.accounts(), parts.service.protocols().settings());
        let by_board = parts.platform.hardware.snmp.as_ref().is_some_and(|snmp| snmp.allow_v2c);
        let allows_v2c = settings.allow_v2c.unwrap_or(by_board);
        let is_allowed = |target: &&TrapTarget| allows_v2c || matches!(target.sender, TrapSender::Account(_));
        Setup {
            users: accounts
                .names()
                .into_iter()
                .filter_map(|it| Some((it.clone(), accounts.snmp_keys(&it)?)))
                .collect(),
            communities: settings.communities.iter().filter(|_| allows_v2c).cloned().collect(),
            targets: settings.traps.values().filter(is_allowed).cloned().collect(),
        }
    }

    async fn serve(
        &mut self,
        address: SocketAddr,
        setup: Setup,
        bound: impl FnOnce(u16) + Send,
    ) -> Result<Infallible, String> {
        self.run(address, setup, bound).await.map_err(|failure| failure.to_string())
    }
}

impl Server {
    async fn run(
        &mut self,
        address: SocketAddr,
        setup: Setup,
        bound: impl FnOnce(u16),
    ) -> Result<Infallible, Failure> {
        let parts = &self.parts;
        let running = match self.running.take() {
            Some(running) => running,
            None => Running {
                traps: traps::Feed::new(parts),
                engine: engine::start(parts, self.uuid).await?,
                mib: Arc::new(Mib::new(parts.clone())),
            },
        };
        let Running { engine, mib, traps } = self.running.insert(running);
        parts
            .service
            .protocols()
            .offer(Protocol::Snmp, |offer| offer.engine_id = Some(engine.engine_id().into()));
        let builder = Agent::builder()
            .bind(address.to_string())
            .authoritative_engine(engine.clone())
            .recv_buffer_size(Some(RECEIVE_BUFFER_BYTES))
            .max_concurrent_requests(Some(1))
            .handler(mib::ROOT.into(), mib.clone());
        // Each passphrase is hashed into a megabyte.
        let admitting = tokio::task::spawn_blocking(move || admit(builder, address, setup)).await?;
        let agent = admitting?.build().await?;
        bound(agent.local_addr().port());
        tokio::select! {
            stopped = paced(agent.run()) => Err(stopped.map_or_else(Into::into, |()| "it stopped".into())),
            never = traps.send(parts, &agent, mib) => Ok(never),
            never = mib.follow(&agent) => Ok(never),
        }
    }
}

/// With one request at a time, the agent takes at most one each time that it is polled.
async fn paced<T>(work: impl Future<Output = T>) -> T {
    let (mut work, mut pace) = (pin!(work), Pace::new());
    loop {
        pace.step().await;
        let mut was_polled = false;
        let one_step = std::future::poll_fn(|context| match std::mem::replace(&mut was_polled, true) {
            true => Poll::Ready(None),
            false => work.as_mut().poll(context).map(Some),
        });
        if let Some(outcome) = one_step.await {
            return outcome;
        }
    }
}

/// Version 3 gets nothing without both authentication and privacy, and version 1 gets nothing at all.
fn admit(mut builder: AgentBuilder, own: SocketAddr, setup: Setup) -> Result<AgentBuilder, Failure> {
    const ALL: &str = "all";
    let mut access = VacmBuilder::new()
        .view(ALL, |view| view.include(Oid::from(INTERNET)))
        .access("users", SecurityModel::Usm, SecurityLevel::AuthPriv, |it| {
            it.read_view(ALL).write_view(ALL).notify_view(ALL)
        })
        .access("communities", SecurityModel::V2c, SecurityLevel::NoAuthNoPriv, |it| {
            it.read_view(ALL).notify_view(ALL)
        });
    let mut senders = Vec::new();
    for (name, SnmpKeys { authentication, privacy }) in setup.users {
        let keys = MasterKeys::new(AuthProtocol::Sha256, authentication.as_bytes())?
            .with_privacy(PrivProtocol::Aes128, privacy.as_bytes())?;
        builder = builder.usm_user(name.clone(), |user| user.with_master_keys(keys.clone()))?;
        access = access.group(name.clone(), SecurityModel::Usm, "users");
        senders.push((name, keys));
    }
    for community in setup.communities {
        access = access.group(community.clone(), SecurityModel::V2c, "communities");
        builder = builder.community(community);
    }
    for (place, TrapTarget { address, sender, .. }) in setup.targets.into_iter().enumerate() {
        if own.is_ipv4() && address.is_ipv6() {
            tracing::warn!("no trap can reach {address} from {own}");
            continue;
        }
        let auth = match sender {
            TrapSender::Community(community) => {
                access = access.group(community.clone(), SecurityModel::V2c, "communities");
                Auth::v2c(community)
            }
            TrapSender::Account(name) => {
                let Some((_, keys)) = senders.iter().find(|(user, _)| *user == name) else { continue };
                UsmConfig::new(name).with_master_keys(keys.clone())?.into()
            }
        };
        builder = builder.trap_sink(NotificationSinkId::new(place.to_string())?, address.to_string(), auth);
    }
    Ok(builder.vacm(|_| access))
}
