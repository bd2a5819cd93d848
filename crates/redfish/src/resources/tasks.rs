//! The task service: work that outlasts its request.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use hyper::StatusCode;
use serde_json::Value;
use sideband_service::{Privilege, Task, TaskState, lock};

use super::{Content, Site, Timestamp, View, aggregation, update};
use crate::call::{Call, Outcome, Reply};
use crate::failure::{Failure, message_object};
use crate::messages;
use crate::router::{Access, Router, Work};
use crate::schema::{self, link, merge, without_nulls};

pub(super) const TASK_SERVICE: &str = "/redfish/v1/TaskService";
const TASKS: &str = "/redfish/v1/TaskService/Tasks";
const MONITORS: &str = "/redfish/v1/TaskService/TaskMonitors";
const MAX_RESULTS: usize = 16;

/// What the latest actions gave back. It may be large, so it is not written to flash.
#[derive(Default)]
pub(super) struct Results(Mutex<BTreeMap<u64, Value>>);

pub(super) fn routes(router: &mut Router) {
    router.fixed(TASK_SERVICE, |_| service());
    router.fixed(TASKS, |view| {
        schema::TASK.collection(TASKS, "Tasks", view.site.service.tasks().ids().into_iter().map(uri))
    });
    router.at(&format!("{TASKS}/{{}}"), |view, [id]| {
        find(view, id).map(|(id, task)| describe(view, id, &task))
    });
    router
        .at(&format!("{MONITORS}/{{}}"), |view, [id]| {
            find(view, id).map(|(id, task)| Content::Outcome(monitor(view, id, task)))
        })
        .owned_by(|view, [id]| Some(find(view, id)?.1.owner))
        .delete(Access::OwnerOr(Privilege::ConfigureManager), cancel);
}

async fn cancel(call: Call, [id]: [String; 1]) -> Outcome {
    let running = find(&call.view(), &id).filter(|(_, task)| task.state == TaskState::Running);
    if let Some((id, _)) = &running
        && let Some(outcome) = aggregation::cancel(&call.site, *id).await
    {
        return outcome;
    }
    match running.is_some_and(|(id, _)| update::cancel(&call.site, id)) {
        true => Ok(Reply::Done),
        false => Err(Failure::new(StatusCode::CONFLICT, &messages::CANNOT_BE_DELETED, &[])
            .with_detail("Only an update of devices that is running can be cancelled.")),
    }
}

pub(crate) fn uri(id: u64) -> String {
    format!("{TASKS}/{id}")
}

pub(crate) fn monitor_uri(id: u64) -> String {
    format!("{MONITORS}/{id}")
}

/// Records a running task. Its work can give percent and messages through [`sideband_service::Tasks`].
pub(crate) async fn begin(call: &Call, name: &str) -> u64 {
    let site = &call.site;
    let task = Task {
        name: name.into(),
        owner: call.caller.user.to_string(),
        privilege: call.privilege,
        method: call.method.to_string(),
        target: call.uri.clone(),
        state: TaskState::Running,
        started: site.inventory.clock().now(),
        ended: None,
        percent: 0,
        notices: Vec::new(),
        location: None,
    };
    let id = site.service.tasks().add(task).await;
    site.service
        .event_log()
        .add([site.entry(messages::TASK_STARTED.with(&[&id.to_string()]), &uri(id))])
        .await;
    id
}

/// Runs `work`, and records how it ended. This also picks up a task that a restart interrupted.
pub(crate) fn follow(site: &Arc<Site>, id: u64, work: impl Future<Output = Outcome> + Send + 'static) {
    follow_boxed(site, id, Box::pin(work));
}

/// Not generic, so that the daemon has one copy of it.
fn follow_boxed(site: &Arc<Site>, id: u64, work: Work<Outcome>) {
    let own = site.clone();
    site.detach(async move {
        let site = own;
        site.service.tasks().resume(id).await;
        let outcome = work.await;
        if let Ok(Reply::Json(result)) = &outcome {
            let mut results = lock(&site.task_results.0);
            results.insert(id, result.clone());
            if results.len() > MAX_RESULTS {
                results.pop_first();
            }
        }
        let ended = site.inventory.clock().now();
        let ending = if outcome.is_ok() { &messages::TASK_COMPLETED } else { &messages::TASK_ABORTED };
        let end = |task: &mut Task| {
            (task.state, task.ended) = (TaskState::Completed, ended);
            match outcome {
                Ok(Reply::Created(uri)) => task.location = Some(uri),
                Ok(Reply::Json(_)) => task.location = Some(monitor_uri(id)),
                Ok(_) => {}
                Err(failure) => {
                    task.state = TaskState::Failed(failure.status.as_u16());
                    task.notices.extend(failure.notices);
                }
            }
        };
        site.service.tasks().update(id, end).await;
        site.service.event_log().add([site.entry(ending.with(&[&id.to_string()]), &uri(id))]).await;
    });
}

fn find(view: &View, id: &str) -> Option<(u64, Task)> {
    let id = super::number(id)?;
    Some((id, view.site.service.tasks().get(id)?))
}

fn service() -> Value {
    let properties = json!({
        "ServiceEnabled": true,
        "CompletedTaskOverWritePolicy": "Oldest",
        "LifeCycleEventOnTaskStateChange": true,
        "Status": {"State": "Enabled", "Health": "OK"},
        "Tasks": link(TASKS),
    });
    schema::TASK_SERVICE.resource(TASK_SERVICE, "Task Service", properties)
}

fn describe(view: &View, id: u64, task: &Task) -> Value {
    let number = id.to_string();
    let (state, status, ending) = match task.state {
        TaskState::Running => ("Running", "OK", None),
        TaskState::Completed => ("Completed", "OK", Some(messages::TASK_COMPLETED.with(&[&number]))),
        TaskState::Failed(_) => ("Exception", "Critical", Some(messages::TASK_ABORTED.with(&[&number]))),
        TaskState::Interrupted => {
            ("Exception", "Critical", Some(messages::TASK_ABORTED.explained(&[&number], INTERRUPTED)))
        }
    };
    let started = messages::TASK_STARTED.with(&[&number]);
    let notices = [&started].into_iter().chain(&task.notices).chain(&ending);
    let properties = json!({
        "TaskState": state,
        "TaskStatus": status,
        "PercentComplete": if task.state == TaskState::Completed { 100 } else { task.percent },
        "StartTime": task.started.and_then(Timestamp::new),
        "EndTime": task.ended.and_then(Timestamp::new),
        "TaskMonitor": monitor_uri(id),
        "Messages": Value::from_iter(notices.map(message_object)),
        "Payload": {
            "HttpOperation": task.method,
            "TargetUri": task.target,
            "HttpHeaders": Value::from_iter(task.location.iter().map(|uri| format!("Location: {uri}"))),
        },
    });
    schema::TASK.resource(
        &uri(id),
        &task.name,
        without_nulls(merge(properties, update::task_properties(view, id, task))),
    )
}

const INTERRUPTED: &str = "The BMC restarted, so the work may or may not have been done.";

/// The answer that the request would have got by waiting.
fn monitor(view: &View, id: u64, task: Task) -> Outcome {
    if !view.caller.is_some_and(|caller| caller.may(task.privilege) || *caller.user == task.owner) {
        return Err(Failure::forbidden());
    }
    match (task.state, task.location) {
        (TaskState::Running, _) => Ok(Reply::Task(id)),
        (TaskState::Completed, None) => Ok(Reply::Done),
        (TaskState::Completed, Some(uri)) if uri != monitor_uri(id) => Ok(Reply::Created(uri)),
        (TaskState::Completed, Some(uri)) => {
            lock(&view.site.task_results.0).get(&id).cloned().map(Reply::Json).ok_or_else(|| {
                Failure::new(StatusCode::GONE, &messages::RESOURCE_MISSING, &[&uri]).with_detail(format!(
                    "Only the last {MAX_RESULTS} results are kept, until a restart. Ask again."
                ))
            })
        }
        (TaskState::Failed(status), _) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
            Err(Failure { status, ..Failure::of_several(task.notices) })
        }
        (TaskState::Interrupted, _) => {
            Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, &messages::OPERATION_FAILED, &[])
                .with_detail(INTERRUPTED))
        }
    }
}
