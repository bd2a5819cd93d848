//! What every request is answered from.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;

use sideband_model::board::BoardCommands;
use sideband_model::command::Commands;
use sideband_model::diagnostics::Diagnostics;
use sideband_model::inventory::{Board, Inventory, Module, Topology};
use sideband_model::platform::{Platform, Sku};
use sideband_model::trust::TrustedRoots;
use sideband_model::update::Updates;
use sideband_service::{Caller, Dumps, Entry, Notice, Service, ServiceError};
use sideband_store::Store;
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;

use super::sensors::SensorCache;
use super::{
    Content, Timestamp, aggregation, chassis, dumps, events, root, systems, tasks, telemetry, update,
};
use crate::StartError;
use crate::call::Outcome;
use crate::handshakes::Handshakes;
use crate::request::{Turns, Unsent};
use crate::router::{Found, Router, Work};
use crate::tls::Tls;

/// What the rest of the daemon gives the Redfish service.
pub struct Parts {
    pub store: Store,
    pub service: Service,
    pub platform: Arc<Platform>,
    pub inventory: Inventory,
    pub commands: Commands,
    pub board: BoardCommands,
    /// The one of the platform's that this board is.
    pub sku: Sku,
    pub roots: Arc<dyn TrustedRoots>,
    pub updates: Updates,
    pub diagnostics: Diagnostics,
}

pub(crate) struct Site {
    pub(crate) service: Service,
    pub(crate) platform: Arc<Platform>,
    pub(crate) inventory: Inventory,
    pub(super) commands: Commands,
    pub(super) board: BoardCommands,
    pub(super) store: Store,
    pub(super) sku: Sku,
    pub(super) roots: Arc<dyn TrustedRoots>,
    pub(super) sensors: SensorCache,
    /// Of each slot in every topology.
    positions: HashMap<String, usize>,
    pub(super) updates: Updates,
    pub(super) updating: update::Updating,
    pub(super) diagnostics: Diagnostics,
    pub(super) dumps: Dumps,
    pub(super) dump_queue: Arc<Semaphore>,

    pub(crate) router: Router,
    pub(crate) uuid: String,
    pub(super) task_results: tasks::Results,
    pub(super) events: events::Events,
    pub(super) telemetry: telemetry::Telemetry,
    pub(super) aggregation: aggregation::Aggregation,
    pub(super) port: u16,
    pub(super) started: Instant,
    pub(crate) tls: Tls,
    pub(crate) handshakes: Handshakes,
    pub(crate) turns: Turns,
    pub(crate) unsent: Unsent,
    /// To the server, which owns every task.
    background: mpsc::UnboundedSender<Work<()>>,
}

/// The site at one moment, so that the parts of an answer agree.
pub(crate) struct View<'a> {
    pub(crate) site: &'a Site,
    pub(crate) caller: Option<&'a Caller>,
    pub(super) topology: Arc<Topology>,
    pub(super) board: Arc<Board>,
    pub(super) now: Instant,
}

impl Site {
    pub(crate) fn open(
        parts: Parts,
        listen: SocketAddr,
        background: mpsc::UnboundedSender<Work<()>>,
    ) -> Result<Arc<Self>, StartError> {
        let (uuid, limits) = (root::service_uuid(&parts.store)?, &parts.platform.update);
        // Daemons on one machine may be given the same folder.
        let staging = limits.staging.join(&uuid);
        let modules = &parts.inventory.topology().modules;
        let site = Arc::new(Self {
            positions: modules.iter().map(|module| module.slot.name.clone()).zip(0..).collect(),
            updates: parts.updates,
            updating: update::Updating::open(&parts.store, &staging, limits.max_package_bytes)?,
            diagnostics: parts.diagnostics,
            dumps: Dumps::open(&parts.store, &staging, limits.max_dump_bytes)?,
            dump_queue: dumps::queue(),
            service: parts.service,
            platform: parts.platform,
            inventory: parts.inventory,
            commands: parts.commands,
            board: parts.board,
            store: parts.store.clone(),
            sku: parts.sku,
            roots: parts.roots,
            sensors: SensorCache::default(),

            router: super::router(),
            uuid,
            task_results: tasks::Results::default(),
            events: events::Events::open(&parts.store)?,
            telemetry: telemetry::Telemetry::open(&parts.store)?,
            aggregation: aggregation::Aggregation::open(&parts.store)?,
            port: listen.port(),
            started: Instant::now(),
            tls: Tls::open(&parts.store, listen.ip())?,
            handshakes: Handshakes::new(),
            turns: Turns::default(),
            unsent: Unsent::default(),
            background,
        });
        events::start(&site);
        telemetry::start(&site);
        update::start(&site);
        aggregation::start(&site);
        Ok(site)
    }

    /// For a log, about what is at `origin` now.
    pub(crate) fn entry(&self, notice: Notice, origin: &str) -> Entry {
        Entry {
            time: self.inventory.clock().now(),
            notice,
            origin: Some(origin.into()),
            resolution: None,
            by: None,
        }
    }

    pub(crate) fn view<'a>(&'a self, caller: Option<&'a Caller>) -> View<'a> {
        View {
            site: self,
            caller,
            topology: self.inventory.topology(),
            board: self.inventory.board(),
            now: Instant::now(),
        }
    }

    /// Runs `work` for as long as the server lives.
    pub(crate) fn detach(&self, work: impl Future<Output = ()> + Send + 'static) {
        // If the server is gone, so is everything that could wait for this.
        let _ = self.background.send(Box::pin(work));
    }

    /// Starts `work` now. Dropping the result does not stop it.
    pub(crate) fn spawn<F: Future<Output = Outcome> + Send + 'static>(
        &self,
        work: F,
    ) -> impl Future<Output = Outcome> + use<F> {
        let (sender, receiver) = oneshot::channel();
        self.detach(async { drop(sender.send(work.await)) });
        async { receiver.await.map_err(|_| ServiceError::Internal("its handler did not finish".into()))? }
    }
}

impl<'a> View<'a> {
    pub(crate) fn find<'p>(&self, path: &'p str) -> Option<Found<'p>>
    where
        'a: 'p,
    {
        let Some(mut found) = self.site.router.find(self, path) else { return aggregation::find(self, path) };
        aggregation::add_members(self, path, &mut found.content);
        Some(found)
    }

    /// The resource at `path`, if the caller may read it.
    pub(crate) fn read(&self, path: &str) -> Option<Content> {
        let found = self.find(path)?;
        (found.admits(self, found.route.read?) && found.content.odata_type().is_some())
            .then_some(found.content)
    }

    pub(super) fn modules(&self) -> impl Iterator<Item = &Module> {
        self.topology.modules.iter().map(|module| &**module)
    }

    pub(super) fn module(&self, slot: &str) -> Option<&Module> {
        self.topology.modules.get(*self.site.positions.get(slot)?).map(|module| &**module)
    }

    pub(super) fn module_of_processor(&self, name: &str) -> Option<&Module> {
        self.modules().find(|module| module.slot.processor == name)
    }

    /// By the URI of its chassis, or of its processor or other device.
    pub(super) fn module_at(&self, uri: &str) -> Option<&Module> {
        self.modules().find(|module| {
            [chassis::module_uri(module), systems::device_uri(self, module)].iter().any(|own| own == uri)
        })
    }

    /// Until the first discovery is over, a client would see only some of the devices.
    pub(super) fn is_starting(&self) -> bool {
        !self.site.inventory.has_settled()
    }

    /// `Some` if `id` names the system, and so its chassis.
    pub(super) fn system(&self, id: &str) -> Option<&Self> {
        (id == self.site.platform.system).then_some(self)
    }

    /// `None` while the wall clock is unset.
    pub(super) fn time_of(&self, instant: Instant) -> Option<Timestamp> {
        Timestamp::new(self.site.inventory.clock().at(instant)?)
    }
}
