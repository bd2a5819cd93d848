//! All that goes on with one device, from when it is found until it is lost or restarts.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};
use sideband_bus::{CallError, Endpoint, Priority};
use sideband_model::command::Command;
use sideband_model::inventory::ModuleState;
use sideband_wire::command::Request;
use sideband_wire::mctp::MessageType;
use sideband_wire::mctp::control::GetEndpointId;
use sideband_wire::pldm::base::GetTid;
use tokio::sync::{Mutex, Notify, mpsc, watch};
use tokio::time::{sleep, timeout};

use crate::attestation::Attester;
use crate::description::Description;
use crate::events::{self, Signals};
use crate::identity::{Identity, Terminus};
use crate::slot::SlotState;
use crate::vendor::Vendor;
use crate::{control, diagnostics, firmware, fru, poll, repository, update};

/// A device that restarts quickly behind a bridge, or keeps its EID, shows it only by having lost its TID.
const IDENTITY_CHECK: Duration = Duration::from_secs(2);
/// For devices that change their description, or a power cap, without an event.
const HOUSEKEEPING: Duration = Duration::from_secs(30);
/// However often a device announces changes, it is not read again more often than this.
const MIN_REREAD_INTERVAL: Duration = Duration::from_secs(1);

/// Why a session is over.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum End {
    Lost(String),
    Restarted(&'static str),
    PowerChanged,
}

impl From<CallError> for End {
    fn from(error: CallError) -> Self {
        Self::Lost(error.to_string())
    }
}

pub(crate) struct Session<'a> {
    pub(crate) slot: &'a SlotState,
    pub(crate) endpoint: Endpoint,
    pub(crate) identity: Identity,
    pub(crate) vendor: Option<Vendor>,
    pub(crate) attester: Attester,
    pub(crate) description: watch::Sender<Arc<Description>>,
    pub(crate) signals: Signals,
    /// Held for each command. It holds the caps that have been reported as not restored.
    pub(crate) controlling: Mutex<BTreeSet<u16>>,
    /// Thermal and power readings are behind their schedule.
    pub(crate) behind: AtomicBool,
    /// Asks for a check that the device is still there, and has not restarted.
    pub(crate) doubt: &'a Notify,
}

/// Splits silence, which ends discovery, from a bad answer, which costs that item alone.
pub(crate) fn answered<T>(result: Result<T, CallError>) -> Result<Result<T, CallError>, CallError> {
    match result {
        Err(error) if error.is_silence() => Err(error),
        answer => Ok(answer),
    }
}

impl<'a> Session<'a> {
    /// Nothing that the device says of its sensors is asked for before it has been attested.
    pub(crate) async fn start(
        slot: &'a SlotState,
        endpoint: Endpoint,
        doubt: &'a Notify,
    ) -> Result<Self, End> {
        slot.start_discovery(endpoint.eid().0);
        let identity = Identity::discover(&endpoint).await?;
        fru::read_device(slot, &endpoint, &identity).await?;
        slot.set_uuid(identity.uuid);
        firmware::read(slot, &endpoint, &identity).await?;
        let session = Self {
            vendor: Vendor::choose(&identity.vendors),
            attester: Attester::default(),
            description: watch::Sender::default(),
            signals: Signals::default(),
            controlling: Mutex::default(),
            behind: AtomicBool::new(false),
            slot,
            endpoint,
            identity,
            doubt,
        };
        if session.attest().await.is_err() {
            session.check_identity().await?;
        }
        session.describe().await?;
        Ok(session)
    }

    pub(crate) async fn run(&self, commands: &mut mpsc::Receiver<Command>) -> End {
        self.slot.set_state(ModuleState::Ready, None);
        // Each has a waker of its own, so that a reading does not make all of them look for work.
        let mut others = FuturesUnordered::from_iter([
            events::run(self).boxed(),
            control::serve(self, commands).boxed(),
            update::agent::run(self).boxed(),
            diagnostics::serve(self).map(|never| match never {}).boxed(),
            self.watch_identity().boxed(),
            self.keep_house().boxed(),
            fru::watch(self.slot).boxed(),
            self.attest_periodically().map(|never| match never {}).boxed(),
            Vendor::poll_telemetry(self).map(|never| match never {}).boxed(),
        ]);
        tokio::select! {
            biased;
            never = poll::run(self) => match never {},
            end = others.select_next_some() => end,
        }
    }

    /// A call whose silence casts doubt on the device, without ending the session by itself.
    pub(crate) async fn call<R: Request>(
        &self,
        priority: Priority,
        request: R,
    ) -> Result<R::Response, CallError> {
        self.doubting(self.endpoint.call(priority, request).await)
    }

    pub(crate) fn doubting<T>(&self, result: Result<T, CallError>) -> Result<T, CallError> {
        if result.as_ref().is_err_and(CallError::is_silence) {
            self.doubt.notify_one();
        }
        result
    }

    /// Probes by EID, so that it works behind a bridge.
    pub(crate) async fn check_identity(&self) -> Result<(), End> {
        let Some(terminus) = &self.identity.terminus else {
            return Ok(answered(self.endpoint.call(Priority::Control, GetEndpointId {}).await).map(drop)?);
        };
        match answered(self.endpoint.call(Priority::Control, GetTid {}).await)? {
            Ok(now) if now.tid != terminus.tid => Err(End::Restarted("it has lost its terminus ID")),
            _ => Ok(()),
        }
    }

    async fn watch_identity(&self) -> End {
        loop {
            let is_in_doubt = timeout(IDENTITY_CHECK, self.doubt.notified()).await.is_ok();
            // On a dead device, PLDM requests wait their turn behind readings that each run out of time.
            let probe = async || answered(self.endpoint.call(Priority::Control, GetEndpointId {}).await);
            if is_in_doubt
                && probe().await.is_err()
                && let Err(silence) = probe().await
            {
                return silence.into();
            }
            // A noisy bus loses one whole call now and then, and that is no reason to attest again.
            let checked = match self.check_identity().await {
                Err(End::Lost(_)) => self.check_identity().await,
                checked => checked,
            };
            if let Err(end) = checked {
                return end;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// Reads the device's description and every sensor once, and only then shows them.
    async fn describe(&self) -> Result<(), End> {
        let repository = repository::read(self).await?;
        let mut description = Description::from_records(self.slot, repository);
        if let Some(vendor) = self.vendor.as_ref().filter(|_| description.jobs.is_empty()) {
            vendor.describe_sensors(self, &mut description).await?;
        }
        poll::read_all(self, &description).await?;
        self.slot.update(|module| description.publish(module));
        self.description.send_replace(Arc::new(description));
        Ok(())
    }

    async fn keep_house(&self) -> End {
        loop {
            control::restore_caps(self).await;
            sleep(MIN_REREAD_INTERVAL).await;
            let announced = timeout(HOUSEKEEPING, self.signals.repository_changed.notified()).await.is_ok();
            // A device that missed its first PLDM request must not go without sensors for good.
            let lacks_terminus = self.identity.speaks(MessageType::PLDM) && self.identity.terminus.is_none();
            if lacks_terminus && Terminus::discover(&self.endpoint).await.is_ok() {
                return End::Restarted("it answers PLDM now");
            }
            let known = self.description.borrow().fingerprint.clone();
            let changed = announced || repository::fingerprint(self).await.is_ok_and(|now| now != known);
            if changed && let Err(end) = self.describe().await {
                return end;
            }
        }
    }
}
