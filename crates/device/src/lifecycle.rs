//! Finding a slot's device, and finding it again whenever it is lost, reset or replaced.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use sideband_bus::Endpoint;
use sideband_bus::owner::{Announcement, Locator};
use sideband_model::command::{Command, Refusal};
use sideband_model::inventory::ModuleState;
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::{Instant, sleep, sleep_until};

use crate::fru::{self, Source};
use crate::session::{End, Session};
use crate::slot::SlotState;

/// The wait between attempts doubles from the first to the last. It is also the least time between two
/// discoveries, however often a device announces itself.
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LAST_BACKOFF: Duration = Duration::from_secs(4);
/// A device that has stayed up for this long is looked for again at once.
const STABLE: Duration = Duration::from_secs(10);

pub(crate) struct Lifecycle {
    slot: Arc<SlotState>,
    locator: Locator,
    commands: mpsc::Receiver<Command>,
    power: watch::Receiver<bool>,
    /// Whether a device has answered since the daemon started or the power last changed.
    has_answered: bool,
}

impl Lifecycle {
    pub(crate) fn new(
        slot: Arc<SlotState>,
        locator: Locator,
        commands: mpsc::Receiver<Command>,
        power: watch::Receiver<bool>,
    ) -> Self {
        Self { slot, locator, commands, power, has_answered: false }
    }

    pub(crate) fn slot(&self) -> Arc<SlotState> {
        self.slot.clone()
    }

    pub(crate) async fn run(mut self) -> Infallible {
        let (mut backoff, mut power) = (FIRST_BACKOFF, self.power.clone());
        loop {
            let started = Instant::now();
            let end = tokio::select! {
                end = AssertUnwindSafe(self.serve_one_device()).catch_unwind() => {
                    end.unwrap_or_else(|_| End::Lost("its task panicked, which is a fault in Sideband".into()))
                }
                Ok(()) = power.changed() => End::PowerChanged,
            };
            if started.elapsed() > STABLE || end == End::PowerChanged {
                backoff = FIRST_BACKOFF;
            }
            self.report(end);
            refusing(&mut self.commands, sleep_until(started + backoff)).await;
            backoff = LAST_BACKOFF.min(backoff * 2);
        }
    }

    fn report(&mut self, end: End) {
        self.slot.forget_readings();
        let (state, cause) = match end {
            End::Lost(cause) => (ModuleState::Degraded, cause),
            End::Restarted(cause) => (ModuleState::Starting, cause.into()),
            End::PowerChanged => {
                self.has_answered = false;
                if self.slot.module().state == ModuleState::Absent {
                    return;
                }
                let state = if *self.power.borrow() { ModuleState::Present } else { ModuleState::PoweredOff };
                (state, "the power has changed".into())
            }
        };
        self.slot.set_state(state, Some(cause));
    }

    async fn serve_one_device(&mut self) -> End {
        let endpoint = self.find().await;
        self.has_answered = true;
        // What was announced before now has been answered by finding the device.
        let mut announcements = self.locator.announcements();
        let doubt = Notify::new();
        let listen = async {
            loop {
                match announcements.next(Some(&endpoint)).await {
                    Announcement::Nearby => doubt.notify_one(),
                    Announcement::Own => return End::Restarted("it has announced itself again"),
                    Announcement::Withdrawn => {
                        return End::Lost("the bus's owner has removed its endpoint".into());
                    }
                }
            }
        };
        let serve = async {
            match refusing(&mut self.commands, Session::start(&self.slot, endpoint.clone(), &doubt)).await {
                Ok(session) => session.run(&mut self.commands).await,
                Err(end) => end,
            }
        };
        tokio::select! {
            biased;
            end = listen => end,
            end = serve => end,
        }
    }

    /// Tries until the device answers. Meanwhile its FRU says whether anything is in the slot.
    async fn find(&mut self) -> Endpoint {
        let Self { slot, locator, commands, power, has_answered } = self;
        let search = async {
            let mut backoff = FIRST_BACKOFF;
            loop {
                let mut announcements = locator.announcements();
                let (source, located) = tokio::join!(fru::read_source(slot), locator.locate());
                let cause = match located {
                    Ok(endpoint) => return endpoint,
                    Err(cause) => cause.to_string(),
                };
                if !*power.borrow() && source != Source::Silent {
                    slot.shared.last_known.recall(slot, source == Source::Answers);
                }
                let state = match (source, *has_answered) {
                    (Source::Silent | Source::None, false) if slot.module().state == ModuleState::Absent => {
                        ModuleState::Absent
                    }
                    _ if !*power.borrow() => ModuleState::PoweredOff,
                    (Source::Answers | Source::None, true) => ModuleState::Degraded,
                    (Source::Answers | Source::None, false) => ModuleState::Present,
                    (Source::Silent, _) => ModuleState::Gone,
                };
                if state == ModuleState::Gone {
                    *has_answered = false;
                    locator.release();
                }
                slot.set_state(state, Some(cause));
                sleep(FIRST_BACKOFF).await;
                let _ = tokio::time::timeout(backoff - FIRST_BACKOFF, announcements.next(None)).await;
                backoff = LAST_BACKOFF.min(backoff * 2);
            }
        };
        refusing(commands, search).await
    }
}

/// Runs `work`, and meanwhile tells every caller that the device is not ready.
async fn refusing<T>(commands: &mut mpsc::Receiver<Command>, work: impl Future<Output = T>) -> T {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            biased;
            done = &mut work => return done,
            Some(command) = commands.recv() => drop(command.reply.send(Err(Refusal::NotReady))),
        }
    }
}
