//! A job, as its task tells it: a message for each component, and an estimate.

use std::sync::Arc;
use std::time::Duration;

use hyper::StatusCode;
use serde_json::Value;
use sideband_model::update::{Failure as PartFailure, Job, Part, Rejection, Remedy, Stage, Step};
use sideband_service::{Notice, Task};

use super::{TASK_NAME, inventory};
use crate::body::clipped;
use crate::call::{Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::resources::{Site, View};

const REFRESH: Duration = Duration::from_millis(250);
/// Updates that keep all their messages. Older ones keep their first few failures, so the task file stays small.
const TOLD_IN_FULL: usize = 4;
const MAX_CAUSE_CHARS: usize = 200;

/// Ends with the job.
pub(super) async fn report(site: Arc<Site>, id: u64) -> Outcome {
    let (tasks, mut jobs) = (site.service.tasks(), site.updates.watch());
    let job = loop {
        let job = jobs.borrow_and_update().clone();
        if job.task != id.to_string() {
            return Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, &messages::OPERATION_FAILED, &[]));
        }
        let notices = notices(&site.view(None), &job);
        tasks.tell(id, job.percent(), notices).await;
        if job.ended {
            break job;
        }
        let _ = tokio::time::timeout(REFRESH, async { jobs.wait_for(|job| job.ended).await.map(drop) }).await;
    };
    shed_messages(&site).await;
    let is_the_package =
        |part: &Part| matches!(&part.stage, Stage::Failed(failure) if failure.remedy == Remedy::OtherPackage);
    let status = match &job.rejection {
        _ if !job.has_failed() => return Ok(Reply::Done),
        Some(Rejection::Damaged(_) | Rejection::Foreign) => StatusCode::BAD_REQUEST,
        None if job.parts().any(is_the_package) => StatusCode::BAD_REQUEST,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    };
    Err(Failure { status, ..Failure::of_several(Vec::new()) })
}

/// For the end of each update.
pub(super) async fn shed_messages(site: &Site) {
    let tasks = site.service.tasks();
    let updates =
        tasks.ids().into_iter().rev().filter(|id| tasks.get(*id).is_some_and(|task| task.name == TASK_NAME));
    if let Some(old) = updates.into_iter().nth(TOLD_IN_FULL) {
        tasks.update(old, Task::keep_first_failures).await;
    }
}

fn resolution(remedy: Remedy) -> &'static str {
    match remedy {
        Remedy::Retry => "Send the package again.",
        Remedy::Force => "Do not retry as it is. Send it with ForceUpdate, if this is intended.",
        Remedy::Immediate => "Do not retry as it is. Send it without OnReset, when the device may restart.",
        Remedy::OtherPackage => "Do not retry. This package will fail again: get another.",
        Remedy::Inspect => "Do not retry yet. Check the device, and collect its logs.",
    }
}

fn notices(view: &View, job: &Job) -> Vec<Notice> {
    let package = job.package.as_ref().map_or("the upload", |package| package.version.as_str());
    let refusal = |notice: Notice, remedy| Notice { resolution: Some(resolution(remedy).into()), ..notice };
    let mut notices = match &job.rejection {
        Some(Rejection::Damaged(why)) => {
            let notice =
                messages::VERIFICATION_FAILED.explained(&[package, "BMC"], &format!("It is damaged: {why}."));
            vec![refusal(notice, Remedy::OtherPackage)]
        }
        Some(Rejection::Foreign) => {
            let detail = "No target has the descriptors of a record in it, with one of its components.";
            let notice =
                messages::UPDATE_NOT_APPLICABLE.explained(&[package, &view.site.platform.system], detail);
            vec![refusal(notice, Remedy::OtherPackage)]
        }
        Some(Rejection::Local(why)) => {
            vec![refusal(
                messages::TRANSFER_FAILED.explained(&[package, "BMC"], &format!("Cause: {why}.")),
                Remedy::Retry,
            )]
        }
        None if job.package.is_none() || (job.devices.is_empty() && job.has_failed()) => Vec::new(),
        None if job.devices.is_empty() => {
            vec![messages::NO_TARGETS.explained(&[package], "No target takes an update.")]
        }
        None => job.parts().map(|part| of_part(view, part)).collect(),
    };
    let passed_over = |name: &String, why| messages::UPDATE_NOT_APPLICABLE.explained(&[package, name], why);
    let is_planned = |id: &&String| job.parts().any(|part| part.firmware == **id);
    let unfitted = job.targets.iter().flatten().filter(|id| !job.devices.is_empty() && !is_planned(id));
    notices.extend(
        unfitted
            .map(|id| messages::UPDATE_SKIPPED.explained(&[id, package], "The package has nothing for it.")),
    );
    notices.extend(job.gone.iter().map(|slot| passed_over(slot, "Its device has been taken out.")));
    notices.extend(job.unasked.iter().map(|slot| Notice {
        resolution: Some("Send the package again once the device has power and answers.".into()),
        ..passed_over(slot, "It does not answer, so its firmware is unknown.")
    }));
    notices
}

fn of_part(view: &View, part: &Part) -> Notice {
    let (image, target) = (part.version.as_str(), part.firmware.as_str());
    match &part.stage {
        Stage::Waiting => messages::TARGET_DETERMINED.with(&[target, image]),
        Stage::Transferring => messages::TRANSFERRING.with(&[image, target]),
        Stage::Verifying => messages::VERIFYING.with(&[image, target]),
        Stage::Applying | Stage::Applied => messages::APPLYING.with(&[image, target]),
        Stage::Active => messages::UPDATE_SUCCESSFUL.with(&[target, image]),
        Stage::Skipped => messages::SAME_VERSION.with(&[target, image]),
        Stage::Staged { .. } => {
            let ways = part.activation.iter().filter_map(|method| {
                Some(format!(
                    "{} ({})",
                    method.instruction()?.0,
                    inventory::precondition(view, *method)?.trim_end_matches('.')
                ))
            });
            let resolution = match Vec::from_iter(ways).as_slice() {
                [] => "The device does not say how it is activated.".into(),
                ways => format!("Activate it by {}.", ways.join(", or ")),
            };
            Notice { resolution: Some(resolution), ..messages::AWAIT_TO_ACTIVATE.with(&[image, target]) }
        }
        Stage::Failed(PartFailure { step, cause, remedy }) => {
            let message = match step {
                Step::Start | Step::Transfer => &messages::TRANSFER_FAILED,
                Step::Verify => &messages::VERIFICATION_FAILED,
                Step::Apply => &messages::APPLY_FAILED,
                Step::Activate => &messages::ACTIVATE_FAILED,
            };
            let notice =
                message.explained(&[image, target], &format!("Cause: {}.", clipped(cause, MAX_CAUSE_CHARS)));
            Notice { resolution: Some(resolution(*remedy).into()), ..notice }
        }
    }
}

/// More for the task of the latest job.
pub(in crate::resources) fn task_properties(view: &View, id: u64, task: &Task) -> Value {
    view.site.updates.look(|job| {
        if job.task != id.to_string() {
            return json!({});
        }
        let elapsed =
            task.started.and_then(|started| view.site.inventory.clock().now()?.duration_since(started).ok());
        let whole =
            job.time_left.map(|left| format!("PT{}S", (left + elapsed.unwrap_or_default()).as_secs()));
        let devices = job.devices.iter().map(|(slot, device)| {
            let firmware = Vec::from_iter(device.parts.iter().map(|part| &part.firmware));
            json!({"Name": slot, "PercentComplete": device.percent(), "Firmware": firmware})
        });
        let oem = json!({
            "@odata.type": "#Sideband.v1_0_0.Update",
            "SecondsLeft": job.time_left.map(|left| left.as_secs()),
            "Devices": Value::from_iter(devices),
        });
        json!({"EstimatedDuration": whole, "Oem": {"Sideband": oem}})
    })
}
