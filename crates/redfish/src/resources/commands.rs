//! Passing a request on to devices, and saying in Redfish's words why one did not do it.

use std::time::Duration;

use hyper::StatusCode;
use sideband_model::command::{Action, Refusal};
use sideband_model::inventory::ModuleState;

use super::View;
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;

/// A command may wait behind a full queue, on a slow bus.
pub(super) const PATIENCE: Duration = Duration::from_secs(60);
const RETRY_AFTER_SECONDS: u64 = 5;
const FORCE: &str = "Oem/Sideband/Force";

/// Whether the request is to reach even a device that the attestation policy refuses.
pub(super) fn is_forced(body: &mut Body) -> Result<bool, Failure> {
    Ok(body.optional(FORCE)?.unwrap_or(false))
}

/// Gives each slot its action, all at once. None is sent unless all the devices are ready.
pub(super) async fn run(call: &Call, name: &str, orders: Vec<(String, Action)>, force: bool) -> Outcome {
    orders.iter().try_for_each(|(slot, _)| require_ready(&call.view(), slot))?;
    let count = orders.len();
    let start = |(slot, action): (String, Action)| {
        let (commands, user) = (call.site.commands.clone(), call.caller.user.clone());
        call.site.spawn(async move {
            let done = commands.run(&slot, &user, action, force, PATIENCE).await;
            done.map(|()| Reply::Done).map_err(|refusal| refused(&slot, &refusal))
        })
    };
    let running: Vec<_> = orders.into_iter().map(start).collect();
    let all = async move {
        let mut failures = Vec::new();
        for outcome in running {
            failures.extend(outcome.await.err());
        }
        let done = count - failures.len();
        let all = failures.into_iter().reduce(|mut all, one| {
            all.notices.extend(one.notices);
            all
        });
        match all {
            None => Ok(Reply::Done),
            Some(failure) if done == 0 => Err(failure),
            Some(failure) => Err(failure.with_detail(format!("The other {done} of {count} devices did it."))),
        }
    };
    call.finish_or_task(name, all).await
}

pub(super) fn require_ready(view: &View, slot: &str) -> Result<(), Failure> {
    let state = view.module(slot).map_or(ModuleState::Absent, |module| module.state);
    let message = match state {
        ModuleState::Ready => return Ok(()),
        ModuleState::PoweredOff => &messages::IN_STANDBY,
        _ => &messages::IN_TRANSITION,
    };
    Err(Failure::new(StatusCode::CONFLICT, message, &[]).with_detail(format!("{slot} is {}.", state.name())))
}

pub(super) fn refused(slot: &str, refusal: &Refusal) -> Failure {
    let failed = |status| Failure::new(status, &messages::OPERATION_FAILED, &[]);
    let failure = match refusal {
        Refusal::Busy => Failure::busy(RETRY_AFTER_SECONDS),
        Refusal::NotReady => Failure::new(StatusCode::CONFLICT, &messages::IN_TRANSITION, &[]),
        Refusal::Unfinished => {
            Failure::new(StatusCode::INTERNAL_SERVER_ERROR, &messages::OPERATION_TIMEOUT, &[])
        }
        Refusal::NoSuchSlot(_) => failed(StatusCode::NOT_FOUND),
        Refusal::NotTrusted => {
            let detail = format!("{slot}: {refusal}. To go ahead anyway, set {FORCE} to true.");
            return failed(StatusCode::CONFLICT).with_detail(detail);
        }
        Refusal::Unsupported | Refusal::Incapable(_) | Refusal::OutOfRange { .. } => {
            failed(StatusCode::BAD_REQUEST)
        }
        Refusal::Device(_) | Refusal::NotStored(_) => failed(StatusCode::INTERNAL_SERVER_ERROR),
    };
    failure.with_detail(format!("{slot}: {refusal}."))
}

/// The slot of the processor or switch that a URI has named.
pub(super) fn slot_of(call: &Call, device: &str) -> Result<String, Failure> {
    let slot = call.view().module_of_processor(device).map(|module| module.slot.name.clone());
    slot.ok_or_else(|| Failure::not_found(&call.uri))
}
