//! What an administrator has chosen for IPMI and SNMP. Redfish writes it, and the gateway follows it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use sideband_store::{Access, Document, Store, StoreError};
use tokio::sync::watch;

use crate::{Kept, ServiceError, lock};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protocol {
    Ipmi,
    Snmp,
}

/// What is `None` is as the board says.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ProtocolSettings {
    pub ipmi: PortChoice,
    pub snmp: PortChoice,
    pub allow_v2c: Option<bool>,
    pub communities: Vec<String>,
    pub contact: Option<String>,
    pub location: Option<String>,
    pub last_trap_id: u64,
    pub traps: BTreeMap<u64, TrapTarget>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PortChoice {
    pub enabled: Option<bool>,
    pub port: Option<u16>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct TrapTarget {
    pub address: SocketAddr,
    pub sender: TrapSender,
    pub context: String,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrapSender {
    /// Version 3, with this account's keys.
    Account(String),
    Community(String),
}

/// A protocol that this daemon can serve.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Offer {
    pub enabled: bool,
    pub port: u16,
    /// It is enabled, and could not be started.
    pub is_failing: bool,
    /// SNMP's, once it has run.
    pub engine_id: Option<Vec<u8>>,
}

impl Document for ProtocolSettings {
    const NAME: &'static str = "protocols.json";
    const VERSION: u32 = 1;
    const ACCESS: Access = Access::Secret;
}

pub struct Protocols {
    settings: Kept<ProtocolSettings>,
    offers: Mutex<BTreeMap<Protocol, Offer>>,
    changes: watch::Sender<()>,
}

impl Protocols {
    pub(crate) fn open(store: &Store, changes: watch::Sender<()>) -> Result<Self, StoreError> {
        Ok(Self { settings: Kept::open(store)?, offers: Mutex::default(), changes })
    }

    pub fn settings(&self) -> std::sync::Arc<ProtocolSettings> {
        self.settings.get()
    }

    pub async fn change<R, E: From<ServiceError>>(
        &self,
        change: impl FnOnce(&mut ProtocolSettings) -> Result<R, E>,
    ) -> Result<R, E> {
        self.settings.change(change).await.inspect(|_| self.changes.send_replace(()))
    }

    /// Wakes when these settings or the accounts change.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// For the protocol's server: what the board says of it, and how it fares.
    pub fn offer(&self, protocol: Protocol, describe: impl FnOnce(&mut Offer)) {
        describe(lock(&self.offers).entry(protocol).or_default());
    }

    /// With the administrator's choices. `None` if the daemon was built without it.
    pub fn get(&self, protocol: Protocol) -> Option<Offer> {
        let (offer, settings) = (lock(&self.offers).get(&protocol)?.clone(), self.settings());
        let choice = match protocol {
            Protocol::Ipmi => settings.ipmi,
            Protocol::Snmp => settings.snmp,
        };
        Some(Offer {
            enabled: choice.enabled.unwrap_or(offer.enabled),
            port: choice.port.unwrap_or(offer.port),
            ..offer
        })
    }
}
