//! One device's part of a job: ask where it stands, take the next step, and again.

use std::sync::Arc;
use std::time::Duration;

use sideband_bus::{CallError, Priority};
use sideband_model::platform::BusOwner;
use sideband_model::update::{DeviceJob, Job, Part, Phase, Remedy, Round};
use sideband_wire::command::Request;
use sideband_wire::pldm::firmware::*;
use tokio::time::{Instant, sleep, timeout};

use super::job::CANCELLED;
use super::requests::Requests;
use super::{Staged, Updater};
use crate::firmware;
use crate::session::{End, Session};

/// For firmware that is changed by another way, as from the host. Devices that were found together take turns.
const REREAD_INTERVAL: Duration = Duration::from_secs(60);
const REREAD_STAGGER: Duration = Duration::from_millis(170);
/// Steps in a row that may change nothing, and the pause after one that failed (UA_T1, UA_T4).
const MAX_STUMBLES: u32 = 8;
pub(super) const RETRY_PAUSE: Duration = Duration::from_secs(2);

pub(super) struct Agent<'a> {
    pub(super) session: &'a Session<'a>,
    pub(super) updater: &'a Updater,
    pub(super) staged: Result<Arc<Staged>, String>,
    pub(super) requests: &'a Requests,
    /// The versions that the session's attestation is about.
    pub(super) discovered_with: &'a [Option<String>],
    pub(super) force: bool,
    /// The part whose ApplyComplete has come.
    pub(super) applied: Option<usize>,
    /// What the device said that it needs before its first request for data.
    pub(super) erase_time: Duration,
    pub(super) resends: u32,
    /// The device has agreed to activate, in this session.
    pub(super) has_activated: bool,
    pub(super) waiting_since: Option<Instant>,
}

pub(super) enum Next {
    Step,
    /// The device is at work, and the step has a deadline of its own.
    Wait,
    /// It runs new firmware, so all that is known of it is to be found out again.
    Rediscover,
}

/// A step's failure, after which the device is asked again where it stands.
pub(super) struct Stumble(pub(super) String);

impl<T: ToString> From<T> for Stumble {
    fn from(cause: T) -> Self {
        Self(cause.to_string())
    }
}

pub(crate) fn has_work(job: &Job, slot: &str) -> bool {
    !job.ended && job.devices.get(slot).is_some_and(|device| !device.is_over())
}

/// Ends when the device runs other firmware than it was discovered with.
pub(crate) async fn run(session: &Session<'_>) -> End {
    let (updater, slot) = (&session.slot.shared.updater, session.slot.slot.name.as_str());
    let discovered_with = running(session);
    let interval = REREAD_INTERVAL + REREAD_STAGGER * (session.endpoint.eid().0 % 32).into();
    let mut is_free = updater.updates.look(|job| has_work(job, slot));
    loop {
        super::ending::confirm_staged(session).await;
        is_free = is_free || cancel_leftovers(session).await;
        let mut jobs = updater.updates.watch();
        if timeout(interval, jobs.wait_for(|job| has_work(job, slot))).await.is_ok() {
            if let Next::Rediscover = work(session, &discovered_with).await {
                return End::Restarted("it has activated new firmware");
            }
            is_free = cancel_leftovers(session).await;
        }
        // Silence has cast doubt on the device.
        let _ = session.doubting(firmware::read(session.slot, &session.endpoint, &session.identity).await);
        if running(session) != discovered_with {
            return End::Restarted("its firmware has changed");
        }
    }
}

pub(super) fn running(session: &Session<'_>) -> Vec<Option<String>> {
    session.slot.module().firmware.iter().map(|entry| entry.active.clone()).collect()
}

/// `false` if the device may still be in update mode. Beside another bus owner, an update that is not in the journal
/// may be that owner's.
async fn cancel_leftovers(session: &Session<'_>) -> bool {
    let (updater, slot) = (&session.slot.shared.updater, &session.slot.slot.name);
    let is_begun =
        updater.updates.look(|job| job.devices.get(slot).is_some_and(|device| device.may_be_updating));
    if !(is_begun || owns_bus(session)) || !session.identity.offers::<CancelUpdate>() {
        return true;
    }
    for _ in 0..MAX_STUMBLES {
        let is_out =
            match session.call(Priority::Control, GetStatus {}).await.map(|status| status.current_state) {
                Ok(State::IDLE | State::ACTIVATE) => true,
                Ok(_) => cancel(session).await.is_ok(),
                Err(error) => !error.is_silence(),
            };
        if is_out {
            if is_begun {
                updater.updates.note(|job| {
                    job.devices.get_mut(slot).into_iter().for_each(|it| it.may_be_updating = false)
                });
                updater.save_or_warn().await;
            }
            return true;
        }
        sleep(RETRY_PAUSE).await;
    }
    session.slot.report_defect("it does not leave update mode, and is asked again every minute".into());
    false
}

fn owns_bus(session: &Session<'_>) -> bool {
    session.endpoint.bus().settings.owner == BusOwner::Sideband
}

pub(super) async fn cancel(session: &Session<'_>) -> Result<(), CallError> {
    let cancelled = session.call(Priority::Control, CancelUpdate {}).await?;
    if cancelled.non_functioning_indication != 0 {
        session.slot.report_defect(format!(
            "after a cancelled update, the components in bitmap {:#x} do not work until they are updated",
            cancelled.non_functioning_bitmap
        ));
    }
    Ok(())
}

async fn work(session: &Session<'_>, discovered_with: &[Option<String>]) -> Next {
    let (updater, slot) = (&session.slot.shared.updater, session.slot.slot.name.as_str());
    let (task, force) = updater.updates.look(|job| (job.task.clone(), job.force));
    let is_wanted = || updater.updates.look(|job| job.task == task && has_work(job, slot));
    let (mut package, mut jobs) = (updater.staged.subscribe(), updater.updates.watch());
    let staged = loop {
        let staged = package.borrow_and_update().clone();
        match staged {
            _ if !is_wanted() => return Next::Step,
            Some(staged) => break staged,
            None => tokio::select! { _ = package.changed() => {}, _ = jobs.changed() => {} },
        }
    };
    let mut agent = Agent {
        session,
        updater,
        staged,
        requests: &session.signals.update_requests,
        discovered_with,
        force,
        applied: None,
        erase_time: Duration::ZERO,
        resends: 0,
        has_activated: false,
        waiting_since: None,
    };
    let mut stumbles = 0;
    while is_wanted() {
        let before = agent.job();
        let cause = match agent.step(&before).await {
            Ok(Next::Rediscover) => return Next::Rediscover,
            Ok(Next::Wait) => {
                sleep(Duration::from_millis(500)).await;
                continue;
            }
            Ok(Next::Step) => "the device does not move on".into(),
            Err(Stumble(cause)) => {
                sleep(RETRY_PAUSE).await;
                cause
            }
        };
        let marks = |job: &DeviceJob| {
            job.parts.iter().map(|part| (part.stage.clone(), part.sent)).collect::<Vec<_>>()
        };
        stumbles = if marks(&agent.job()) == marks(&before) { stumbles + 1 } else { 0 };
        if stumbles > MAX_STUMBLES && is_wanted() {
            agent.give_up(&cause, Remedy::Inspect).await;
        }
    }
    Next::Step
}

impl Agent<'_> {
    async fn step(&mut self, job: &DeviceJob) -> Result<Next, Stumble> {
        // An activation cannot be taken back, so it is seen through.
        if job.phase != Phase::Activating {
            let needs_package = job.parts.iter().any(|part| part.bytes_left() > 0);
            match &self.staged {
                _ if self.is_cancelled() => return Ok(self.give_up(CANCELLED, Remedy::Retry).await),
                Err(cause) if needs_package => return Ok(self.give_up(cause, Remedy::Retry).await),
                _ => {}
            }
        }
        let status = self.call(GetStatus {}).await?;
        match (status.current_state, job.phase) {
            (State::IDLE, Phase::Closed | Phase::Opening) => self.open_round(job).await,
            (State::IDLE, Phase::Open | Phase::Activating) => self.compare_versions(job, &status).await,
            (State::ACTIVATE, _) if self.may_wait(job) => Ok(Next::Wait),
            (State::ACTIVATE, _) => Ok(self.give_up("its activation does not end", Remedy::Inspect).await),
            _ if job.rounds_opened == 0 && !owns_bus(self.session) => {
                Ok(self.give_up("another agent is updating the device", Remedy::Retry).await)
            }
            (_, Phase::Closed | Phase::Opening) | (State::LEARN, _) => {
                cancel(self.session).await?;
                Ok(Next::Step)
            }
            (State::READY, _) => self.go_on(job, &status).await,
            _ => self.follow(job).await,
        }
    }

    pub(super) async fn call<R: Request>(&self, request: R) -> Result<R::Response, CallError> {
        self.session.call(Priority::Control, request).await
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.updater.updates.look(|job| job.cancelled)
    }

    pub(super) fn job(&self) -> DeviceJob {
        self.updater
            .updates
            .look(|job| job.devices.get(&self.session.slot.slot.name).cloned().unwrap_or_default())
    }

    pub(super) fn change(&self, change: impl FnOnce(&mut DeviceJob)) {
        let slot = &self.session.slot.slot.name;
        self.updater.updates.change(|job| job.devices.get_mut(slot).map_or((), change));
    }

    pub(super) fn change_part(&self, position: usize, change: impl FnOnce(&mut Part)) {
        self.change(|job| job.parts.get_mut(position).map_or((), change));
    }

    pub(super) async fn fail_part(&self, position: usize, cause: String, remedy: Remedy) -> Next {
        self.change_part(position, |part| part.fail(cause, remedy));
        self.updater.save_or_warn().await;
        Next::Step
    }

    /// Takes the device out of update mode first, so that the job does not end with it there.
    pub(super) async fn give_up(&self, cause: &str, remedy: Remedy) -> Next {
        cancel_leftovers(self.session).await;
        self.change(|job| job.fail_the_rest(cause, remedy));
        self.updater.save_or_warn().await;
        Next::Step
    }
}

/// The round that is not over, or the next.
pub(super) fn round(job: &DeviceJob) -> Option<Round> {
    job.parts.iter().find(|part| !part.stage.is_over()).map(|part| part.round)
}

/// Its parts that are not over, each with its position.
pub(super) fn open_parts(job: &DeviceJob) -> impl Iterator<Item = (usize, &Part)> + Clone + Send {
    let round = round(job);
    job.parts.iter().enumerate().filter(move |(_, part)| Some(part.round) == round && !part.stage.is_over())
}
