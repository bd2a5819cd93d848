//! Carrying out commands. Nothing counts as done until it has been read back from the device.

use std::time::Duration;

use sideband_bus::{CallError, Priority::Control};
use sideband_model::command::{Action, Command, Outcome, Refusal};
use sideband_model::event::EventKind;
use sideband_wire::Counted;
use sideband_wire::pldm::effecter::*;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep};

use crate::description::{Cap, Trigger};
use crate::session::{End, Session};
use crate::stored_caps::StoredCap;

const READ_BACK_INTERVAL: Duration = Duration::from_millis(100);
const SETTLING_TIME: Duration = Duration::from_secs(5);

/// Tells the caller the outcome when it is dropped, also if the session ends in the middle of a command.
struct Waiting {
    reply: Option<oneshot::Sender<Outcome>>,
    outcome: Outcome,
}

impl Drop for Waiting {
    fn drop(&mut self) {
        // A caller that has given up changes nothing.
        let _ = self.reply.take().map(|reply| reply.send(self.outcome.clone()));
    }
}

fn not_done(error: CallError) -> Refusal {
    Refusal::Device(error.to_string())
}

/// Ends when a command has restarted the device.
pub(crate) async fn serve(session: &Session<'_>, commands: &mut mpsc::Receiver<Command>) -> End {
    while let Some(Command { caller, action, force, deadline, reply }) = commands.recv().await {
        if Instant::now() >= deadline {
            continue;
        }
        let _turn = session.controlling.lock().await;
        let mut caller_waiting = Waiting { reply: Some(reply), outcome: Err(Refusal::Unfinished) };
        let outcome = carry_out(session, &action, force, &mut caller_waiting).await;
        match &outcome {
            Ok(_) => tracing::info!("{}: {action:?} for {caller:?}: done", session.slot.slot.name),
            Err(refusal) => {
                tracing::warn!("{}: {action:?} for {caller:?}: {refusal}", session.slot.slot.name)
            }
        }
        let has_restarted = action == Action::Reset && outcome.is_ok();
        caller_waiting.outcome = outcome;
        if has_restarted {
            return End::Restarted("it was reset");
        }
    }
    std::future::pending().await
}

async fn carry_out(session: &Session<'_>, action: &Action, force: bool, caller: &mut Waiting) -> Outcome {
    let (description, name) = (session.description.borrow().clone(), &session.slot.slot.name);
    let stored = &session.slot.shared.caps;
    let done = match action {
        Action::Measure(request) => return session.measure(request).await.map(Some),
        Action::Attest => session.attest().await.map_err(|silence| Refusal::Device(silence.to_string())),
        _ if !force && !session.is_trusted() => Err(Refusal::NotTrusted),
        Action::SetPowerCap { cap: id, watts } => {
            let cap = description.caps.iter().find(|cap| cap.info.id == *id).ok_or(Refusal::Unsupported)?;
            set_cap(session, cap, *watts).await?;
            let entry = StoredCap { watts: *watts, forced: force };
            stored.change(name, |caps| caps.extend([(id.clone(), entry)])).await.map_err(Refusal::NotStored)
        }
        Action::Reset => reset(session, description.reset.ok_or(Refusal::Unsupported)?, caller).await,
        Action::ResetToDefaults => {
            let trigger = description.reset_to_defaults.ok_or(Refusal::Unsupported)?;
            pull(session, trigger).await.map_err(not_done)?;
            // A device may restart to do this, which ends the session before anything can be read back.
            caller.outcome = Ok(None);
            let forgotten = stored.change(name, |caps| caps.clear()).await;
            settle(|| has_taken(session, trigger)).await?;
            for cap in &description.caps {
                read_cap(session, cap).await.map_err(not_done)?;
            }
            forgotten.map_err(Refusal::NotStored)
        }
    };
    done.map(|()| None)
}

/// Asks `is_done` until it says so.
async fn settle<F: Future<Output = Result<bool, Refusal>>>(is_done: impl Fn() -> F) -> Result<(), Refusal> {
    let start = Instant::now();
    while !is_done().await? {
        if start.elapsed() >= SETTLING_TIME {
            return Err(Refusal::Device(format!(
                "it agreed, and had not done so after {} s",
                SETTLING_TIME.as_secs()
            )));
        }
        sleep(READ_BACK_INTERVAL).await;
    }
    Ok(())
}

async fn set_cap(session: &Session<'_>, cap: &Cap, watts: f64) -> Result<(), Refusal> {
    let (min, max) = (cap.info.min, cap.info.max);
    let value = cap.scale.raw(watts, cap.size).filter(|_| (min..=max).contains(&watts));
    let value = value.ok_or(Refusal::OutOfRange { value: watts, min, max })?;
    let effecter_id = cap.effecter_id;
    if read_cap(session, cap).await.map_err(not_done)?.operational_state == EffecterOperation::DISABLED {
        let enable =
            SetNumericEffecterEnable { effecter_id, operational_state: EffecterOperation::UPDATE_PENDING };
        session.call(Control, enable).await.map_err(not_done)?;
    }
    session.call(Control, SetNumericEffecterValue { effecter_id, value }).await.map_err(not_done)?;
    settle(|| async {
        let now = read_cap(session, cap).await.map_err(not_done)?;
        Ok(is_enabled(now.operational_state) && now.present_value == value)
    })
    .await
}

fn is_enabled(operation: EffecterOperation) -> bool {
    matches!(operation, EffecterOperation::SETTLED | EffecterOperation::UPDATE_PENDING)
}

/// Also puts what it reads in the inventory.
async fn read_cap(session: &Session<'_>, cap: &Cap) -> Result<EffecterValue, CallError> {
    let value = session.call(Control, GetNumericEffecterValue { effecter_id: cap.effecter_id }).await?;
    let present = is_enabled(value.operational_state).then(|| cap.scale.value(value.present_value));
    if session
        .slot
        .module()
        .power_caps
        .iter()
        .any(|known| known.id == cap.info.id && known.present != present)
    {
        session.slot.update(|module| {
            module
                .power_caps
                .iter_mut()
                .filter(|known| known.id == cap.info.id)
                .for_each(|known| known.present = present);
        });
    }
    Ok(value)
}

/// Reads every cap, and sets again any that differs from what an operator has set.
pub(crate) async fn restore_caps(session: &Session<'_>) {
    let mut failed = session.controlling.lock().await;
    let description = session.description.borrow().clone();
    for cap in &description.caps {
        let Ok(now) = read_cap(session, cap).await else { continue };
        let Some(StoredCap { watts, forced }) =
            session.slot.shared.caps.get(&session.slot.slot.name, &cap.info.id)
        else {
            continue;
        };
        if is_enabled(now.operational_state) && cap.scale.raw(watts, cap.size) == Some(now.present_value) {
            continue;
        }
        let restored = if forced || session.is_trusted() {
            set_cap(session, cap, watts).await
        } else {
            Err(Refusal::NotTrusted)
        };
        match restored {
            Ok(()) => failed.retain(|id| *id != cap.effecter_id),
            Err(refusal) if failed.insert(cap.effecter_id) => {
                session.slot.raise(EventKind::PowerCapNotRestored {
                    cap: cap.info.id.clone(),
                    cause: refusal.to_string(),
                });
            }
            Err(_) => {}
        }
    }
}

async fn pull(
    session: &Session<'_>,
    Trigger { effecter_id, members, member, state }: Trigger,
) -> Result<(), CallError> {
    let request = |index| match index == member {
        true => StateRequest { set_request: SetRequest::SET, state },
        false => StateRequest { set_request: SetRequest::NO_CHANGE, state: 0 },
    };
    session
        .call(
            Control,
            SetStateEffecterStates { effecter_id, states: Counted((0..members).map(request).collect()) },
        )
        .await
}

async fn has_taken(session: &Session<'_>, trigger: Trigger) -> Result<bool, Refusal> {
    let states = session
        .call(Control, GetStateEffecterStates { effecter_id: trigger.effecter_id })
        .await
        .map_err(not_done)?;
    match states.states.0.get(trigger.member).map(|state| state.operational_state) {
        Some(operation) if is_enabled(operation) => Ok(operation == EffecterOperation::SETTLED),
        Some(operation) => Err(Refusal::Device(format!("its effecter is {operation}"))),
        None => Err(Refusal::Device("its effecter gives no state".into())),
    }
}

/// The read-back of a reset is the restart itself: the device goes silent, or loses its terminus ID.
async fn reset(session: &Session<'_>, trigger: Trigger, caller: &mut Waiting) -> Result<(), Refusal> {
    pull(session, trigger).await.map_err(not_done)?;
    // If the session ends first, that is the restart too.
    caller.outcome = Ok(None);
    settle(|| async { Ok(session.check_identity().await.is_err()) }).await
}
