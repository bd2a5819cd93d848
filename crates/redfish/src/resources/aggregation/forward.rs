//! Sending a change on to the AMC, and following the task that it becomes there.

use std::sync::Arc;
use std::time::Duration;

use hyper::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_client::Payload;
use sideband_client::http::Response;
use sideband_mirror::{Answer, Fault, Link, Mirror, Reader};
use sideband_service::{Notice, TaskState};
use tokio::time::{Instant, sleep, timeout};

use super::{is_about_a_task, notice_of, watch};
use crate::call::{Call, Outcome, Reply, TASK_AFTER};
use crate::failure::Failure;
use crate::messages;
use crate::resources::{Site, tasks};

const PATIENCE: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(500);
/// An update may restart the AMC, which then goes on with its task.
const LONGEST_SILENCE: Duration = Duration::from_secs(900);
const MAX_NOTICES: usize = 64;
const RETRY_AFTER_SECONDS: u64 = 10;

/// By the AMC's own URIs. It may give either alone.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RemoteTask {
    source: String,
    task: Option<String>,
    monitor: Option<String>,
}

pub(super) async fn change(mut call: Call, [uri]: [String; 1]) -> Outcome {
    let mirror = call.site.aggregation.mirror_of(&uri).ok_or_else(|| Failure::not_found(&uri))?;
    let theirs = mirror.names.theirs(&uri).ok_or_else(|| Failure::not_found(&uri))?;
    check_online(&mirror)?;
    if call.site.service.tasks().is_full() {
        return Err(Failure::busy(RETRY_AFTER_SECONDS).with_detail("Too many tasks are running."));
    }
    let mut body = call.body.take_all();
    mirror.names.export(&mut body);
    let (method, own) = (call.method.clone(), mirror.clone());
    let payload = (method != Method::DELETE).then(|| Payload::from(&body));
    let mut sending = Box::pin(async move { send(&own, &method, &theirs, payload).await });
    let early = match timeout(TASK_AFTER, &mut sending).await.ok().transpose()? {
        Some(mut answer) if answer.status != StatusCode::ACCEPTED => {
            mirror.names.import(&mut answer.body);
            let remarks = notices(answer.body.get("@Message.ExtendedInfo"));
            remarks.into_iter().for_each(|notice| call.body.remark(notice));
            let reply = conclude(&mirror, &uri, answer).await?;
            return Ok(if call.method == Method::PATCH { Reply::Done } else { reply });
        }
        early => early,
    };
    let (id, site) = (tasks::begin(&call, "Forwarded Request").await, call.site.clone());
    tasks::follow(&call.site, id, async move {
        let answer = match early {
            Some(answer) => answer,
            None => sending.await?,
        };
        see_through(&site, id, &mirror, &uri, answer).await
    });
    Ok(Reply::Task(id))
}

/// So that nobody waits for an AMC that is known to be lost.
pub(super) fn check_online(mirror: &Mirror) -> Result<(), Failure> {
    let detail = match &*mirror.link().borrow() {
        Link::Online => return Ok(()),
        Link::Starting => "It is being read.".into(),
        Link::Lost(cause) => watch::loss(cause),
    };
    Err(Failure::busy(RETRY_AFTER_SECONDS)
        .with_detail(format!("{} is offline. {detail}", mirror.names.source())))
}

fn bad_gateway(source: &str, cause: impl std::fmt::Display) -> Failure {
    Failure::new(StatusCode::BAD_GATEWAY, &messages::OPERATION_FAILED, &[])
        .with_detail(format!("At {source}: {cause}."))
}

pub(super) async fn send(
    mirror: &Mirror,
    method: &Method,
    theirs: &str,
    payload: Option<Payload>,
) -> Result<Answer, Failure> {
    let source = mirror.names.source();
    let unsure =
        |cause: &dyn std::fmt::Display| bad_gateway(source, format!("{cause}. It may or may not be done"));
    let response =
        mirror.client().send(method, theirs, &[], payload).await.map_err(|cause| unsure(&cause))?;
    let answer = timeout(PATIENCE, Answer::read(response)).await.map_err(|late| unsure(&late))?;
    answer.map_err(|cause| unsure(&cause))
}

pub(super) async fn download(mirror: &Mirror, uri: &str) -> Result<Response, Failure> {
    check_online(mirror)?;
    let (source, theirs) = (mirror.names.source(), mirror.names.theirs(uri).unwrap_or_default());
    match mirror.client().send(&Method::GET, &theirs, &[], None).await {
        Ok(response) if response.status == StatusCode::OK => Ok(response),
        Ok(response) => Err(bad_gateway(source, format!("it answers with {}", response.status))),
        Err(cause) => Err(bad_gateway(source, cause)),
    }
}

fn notices(messages: Option<&Value>) -> Vec<Notice> {
    let all = messages.and_then(Value::as_array).into_iter().flatten().filter_map(notice_of);
    let mut notices = Vec::from_iter(all.filter(|notice| !is_about_a_task(notice)));
    if notices.len() > MAX_NOTICES {
        notices.sort_by_key(|notice| notice.severity == "OK");
        notices.truncate(MAX_NOTICES);
    }
    notices
}

/// The AMC's last word on a request for our `uri`, with our names in it, as ours. What it changed is read first.
async fn conclude(mirror: &Mirror, uri: &str, answer: Answer) -> Outcome {
    let (Answer { status, location, body, .. }, source) = (answer, mirror.names.source());
    let told = notices(body.pointer("/error/@Message.ExtendedInfo"));
    // Our client's credentials are good, and must not be told otherwise.
    if matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
        return Err(bad_gateway(source, format!("it answers this BMC's account with {status}")));
    } else if (status.is_client_error() || status.is_server_error()) && !told.is_empty() {
        return Err(Failure { status, ..Failure::of_several(told) });
    } else if !status.is_success() {
        return Err(bad_gateway(source, format!("it answers with {status}")));
    }
    let mut reader = mirror.reader(TASK_AFTER);
    let changed = uri.split("/Actions/").next().unwrap_or(uri);
    let made = location.filter(|_| status == StatusCode::CREATED).and_then(|it| mirror.names.ours(&it));
    for uri in made.as_deref().into_iter().chain([changed]) {
        mirror.refresh(&mut reader, uri).await;
    }
    // A member that has come or gone changes its collection.
    let is_gone = mirror.get(changed, false, Instant::now()).is_none();
    if let Some((collection, _)) =
        made.as_deref().or(is_gone.then_some(changed)).and_then(|it| it.rsplit_once('/'))
    {
        mirror.refresh(&mut reader, collection).await;
    }
    let is_result = body.is_object() && body.get("error").is_none() && body.get("@odata.id").is_none();
    Ok(made.map_or(if is_result { Reply::Json(body) } else { Reply::Done }, Reply::Created))
}

/// The rest of our task `id`, once the AMC has given its first answer.
pub(super) async fn see_through(
    site: &Site,
    id: u64,
    mirror: &Mirror,
    uri: &str,
    mut answer: Answer,
) -> Outcome {
    if answer.status != StatusCode::ACCEPTED {
        mirror.names.import(&mut answer.body);
        return conclude(mirror, uri, answer).await;
    }
    let task = answer.body.get("@odata.id").and_then(Value::as_str).map(String::from);
    let remote = RemoteTask { source: mirror.names.source().into(), task, monitor: answer.location };
    site.aggregation.remember(|remembered| drop(remembered.tasks.insert(id, remote.clone()))).await;
    follow(site, id, &remote).await
}

/// Picks up the tasks that a restart interrupted.
pub(super) fn resume(site: &Arc<Site>) {
    for (id, remote) in site.aggregation.remembered.get().tasks.clone() {
        if site.service.tasks().get(id).is_some_and(|task| task.state == TaskState::Interrupted) {
            let own = site.clone();
            tasks::follow(site, id, async move { follow(&own, id, &remote).await });
        }
    }
}

async fn follow(site: &Site, id: u64, remote: &RemoteTask) -> Outcome {
    let (mut heard, mut connection) = (Instant::now(), None);
    let outcome = loop {
        sleep(POLL).await;
        let Some(mirror) = site.aggregation.mirror(&remote.source) else {
            break Err(bad_gateway(&remote.source, "it is no longer a source"));
        };
        let mut reader = connection.take().unwrap_or_else(|| mirror.reader(PATIENCE));
        if check_online(&mirror).is_ok() {
            match look(site, id, &mirror, &mut reader, remote).await {
                Ok(Some(outcome)) => break outcome,
                Ok(None) => (heard, connection) = (Instant::now(), Some(reader)),
                Err(fault) => tracing::debug!("task {id}: {fault}"),
            }
        }
        if heard.elapsed() > LONGEST_SILENCE {
            let minutes = LONGEST_SILENCE.as_secs() / 60;
            break Err(bad_gateway(
                &remote.source,
                format!("nothing is known of the task after {minutes} minutes"),
            ));
        }
    };
    site.aggregation.remember(|remembered| drop(remembered.tasks.remove(&id))).await;
    outcome
}

/// Copies the task's progress. `None` while it runs.
async fn look(
    site: &Site,
    id: u64,
    mirror: &Mirror,
    reader: &mut Reader,
    remote: &RemoteTask,
) -> Result<Option<Outcome>, Fault> {
    let mut has_succeeded = None;
    if let Some(uri) = &remote.task {
        let Answer { status, body: mut task, .. } = reader.ask(uri).await?;
        if status == StatusCode::NOT_FOUND {
            return Ok(Some(Err(bad_gateway(&remote.source, "it no longer knows the task"))));
        } else if status != StatusCode::OK {
            return Err(Fault::Refused(uri.clone(), status));
        }
        mirror.names.import(&mut task);
        let percent = task.get("PercentComplete").and_then(Value::as_u64).unwrap_or(0).min(100) as u8;
        site.service.tasks().tell(id, percent, notices(task.get("Messages"))).await;
        has_succeeded = Some(match task.get("TaskState").and_then(Value::as_str) {
            Some("Completed") => task.get("TaskStatus").is_none_or(|status| status != "Critical"),
            Some("Exception" | "Killed" | "Cancelled") => false,
            _ => return Ok(None),
        });
    }
    let mut result = None;
    if let Some(uri) = &remote.monitor {
        result = Some(reader.ask(uri).await?);
    }
    let target = site.service.tasks().get(id).map(|task| task.target).unwrap_or_default();
    Ok(Some(match (has_succeeded, result) {
        (None, Some(answer)) if answer.status == StatusCode::ACCEPTED => return Ok(None),
        (None, None) => Err(bad_gateway(&remote.source, "it accepted the request, and named no task")),
        (Some(false), result) => {
            mirror.refresh(reader, &target).await;
            let status =
                result.map(|answer| answer.status).filter(|status| matches!(status.as_u16(), 400 | 409));
            Err(Failure {
                status: status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                ..Failure::of_several(Vec::new())
            })
        }
        (_, Some(mut answer)) if has_succeeded.is_none() || answer.status.is_success() => {
            mirror.names.import(&mut answer.body);
            conclude(mirror, &target, answer).await
        }
        // A service may forget a monitor once its task has ended.
        _ => {
            mirror.refresh(reader, &target).await;
            Ok(Reply::Done)
        }
    }))
}

/// `None` if our task follows none of an AMC's.
pub(in crate::resources) async fn cancel(site: &Site, id: u64) -> Option<Outcome> {
    let RemoteTask { source, task, monitor } = site.aggregation.remembered.get().tasks.get(&id)?.clone();
    let (mirror, uri) = (site.aggregation.mirror(&source)?, monitor.or(task)?);
    let cancelling = async {
        check_online(&mirror)?;
        conclude(&mirror, "", send(&mirror, &Method::DELETE, &uri, None).await?).await
    };
    Some(cancelling.await)
}
