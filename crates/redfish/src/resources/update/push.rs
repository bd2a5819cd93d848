//! A package that the client sends.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use hyper::{StatusCode, header};
use multer::{Field, Multipart};
use sideband_service::Draft;
use tokio::sync::Mutex;

use super::{Order, TASK_NAME, board, hand_over, resolve, take_turn};
use crate::body::{Body, Purpose, shortened};
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::request::{Upload, json};
use crate::resources::{aggregation, tasks};

/// Of a multipart body, all that is not the package: boundaries, headers and parameters.
const MAX_WRAPPING_BYTES: usize = 256 * 1024;
/// The parser may also hold a piece of the package, until it knows that no boundary starts there.
const MAX_HELD_BYTES: usize = MAX_WRAPPING_BYTES + 64 * 1024;
const TOO_MUCH_WRAPPING: &str = "over 256 KiB of it lie outside UpdateFile";
/// For reading the rest of a refused body.
const DRAIN_TIME: Duration = Duration::from_secs(120);

pub(super) async fn whole_body(call: Call, []: [String; 0]) -> Outcome {
    accept(call, async |call, upload| {
        let (site, mut upload) = (&call.site, upload.lock().await);
        if upload
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/"))
        {
            let detail = "Send the package alone, or send the form to MultipartHttpPushUri.";
            return Err(Failure::bad_header(StatusCode::UNSUPPORTED_MEDIA_TYPE, "Content-Type", detail));
        }
        let turn = take_turn(site)?;
        let settings = site.updating.settings.get();
        let mut draft = site.updating.staging.begin(turn, upload.length().unwrap_or(0)).await?;
        while let Some(chunk) = upload.chunk().await? {
            draft.write(&chunk).await?;
        }
        site.inventory.settle().await;
        let targets = resolve(&call.view(), &settings.push_targets).map_err(|why| {
            Failure::bad_request(&messages::PROPERTY_VALUE_ERROR, &["HttpPushUriTargets"]).with_detail(why)
        })?;
        let own = board::only_target(&call.view(), &settings.push_targets);
        if settings.push_deferred && !board::can_wait(own) {
            let refusal = Failure::bad_request(&messages::PROPERTY_VALUE_ERROR, &["HttpPushUriOptions"]);
            return Err(refusal.with_detail(board::AT_ONCE));
        }
        let forwarded = aggregation::update_of(&call.view(), &settings.push_targets).ok().flatten();
        Ok((
            draft,
            Order { own, forwarded, targets, force: settings.push_force, deferred: settings.push_deferred },
        ))
    })
    .await
}

pub(super) async fn multipart(call: Call, []: [String; 0]) -> Outcome {
    accept(call, receive_parts).await
}

async fn accept(
    mut call: Call,
    receive: impl AsyncFnOnce(&Call, Arc<Mutex<Upload>>) -> Result<(Draft, Order), Failure>,
) -> Outcome {
    let upload = call.upload.take().ok_or_else(|| Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[]))?;
    let (length, waits_for_leave) = (upload.length(), upload.headers.contains_key(header::EXPECT));
    let upload = Arc::new(Mutex::new(upload));
    let (mut draft, order) = receive(&call, upload.clone()).await.inspect_err(|_| {
        // Most clients read no answer until they have sent all, and closing now would lose them the cause.
        call.site.detach(async move {
            let mut upload = upload.lock().await;
            let has_begun = !waits_for_leave || length.is_none() || upload.length() != length;
            let drain = async { while has_begun && let Ok(Some(_)) = upload.chunk().await {} };
            let _ = tokio::time::timeout(DRAIN_TIME, drain).await;
        });
    })?;
    draft.finish().await?;
    let task = tasks::begin(&call, TASK_NAME).await;
    tasks::follow(&call.site, task, hand_over(&call.site, task, draft, order));
    Ok(Reply::Task(task))
}

fn unreadable(why: impl std::fmt::Display) -> Failure {
    Failure::bad_request(&messages::UNRECOGNIZED_BODY, &[])
        .with_detail(format!("As multipart/form-data: {}.", shortened(&why.to_string())))
}

/// The two parts may come in either order.
async fn receive_parts(call: &Call, upload: Arc<Mutex<Upload>>) -> Result<(Draft, Order), Failure> {
    let site = &call.site;
    let (boundary, length) = {
        let upload = upload.lock().await;
        let media_type = upload.headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
        (multer::parse_boundary(media_type.unwrap_or_default()), upload.length().unwrap_or(0))
    };
    let boundary = boundary.map_err(|_| {
        Failure::bad_header(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "Content-Type",
            "Send multipart/form-data, with a boundary.",
        )
    })?;
    let at_least = length.saturating_sub(MAX_WRAPPING_BYTES as u64);
    let mut draft = site.updating.staging.begin(take_turn(site)?, at_least).await?;

    // The parser holds whatever it cannot place yet, so what it has been given and has not given back is counted.
    let held = Arc::new(AtomicUsize::new(0));
    let chunks = futures_util::stream::try_unfold((upload, held.clone()), async |(upload, held)| {
        // It also reads for as long as there is something to read.
        tokio::task::yield_now().await;
        let Some(chunk) = upload.lock().await.chunk().await.map_err(|_| "it was cut short")? else {
            return Ok(None);
        };
        match held.fetch_add(chunk.len(), Relaxed) {
            ..MAX_HELD_BYTES => Ok(Some((chunk, (upload, held)))),
            _ => Err(TOO_MUCH_WRAPPING),
        }
    });
    let (mut parts, mut has_file, mut order) = (Multipart::new(chunks, boundary), false, None);
    while let Some(mut part) = parts.next_field().await.map_err(parse_failure)? {
        match part.name().unwrap_or_default() {
            "UpdateFile" if !has_file => {
                while let Some(chunk) = part.chunk().await.map_err(parse_failure)? {
                    held.fetch_sub(chunk.len(), Relaxed);
                    draft.write(&chunk).await?;
                }
                has_file = true;
            }
            "UpdateParameters" if order.is_none() => order = Some(read_parameters(call, part).await?),
            name @ ("UpdateFile" | "UpdateParameters") => {
                return Err(Failure::bad_request(&messages::PROPERTY_DUPLICATE, &[name]));
            }
            name => return Err(Failure::bad_request(&messages::PROPERTY_UNKNOWN, &[name])),
        }
    }
    if held.load(Relaxed) > MAX_WRAPPING_BYTES {
        return Err(unreadable(TOO_MUCH_WRAPPING));
    } else if !has_file {
        return Err(Failure::bad_request(&messages::PROPERTY_MISSING, &["UpdateFile"]));
    }
    Ok((draft, order.unwrap_or_default()))
}

fn parse_failure(error: multer::Error) -> Failure {
    match error {
        multer::Error::StreamReadFailed(cause) => unreadable(cause),
        error => unreadable(error),
    }
}

async fn read_parameters(call: &Call, part: Field<'_>) -> Result<Order, Failure> {
    let bytes = part.bytes().await.map_err(parse_failure)?;
    let mut body = Body::new(json::parse_object(&bytes)?, Purpose::Create);
    call.site.inventory.settle().await;
    let order = Order::read(&call.site, &mut body)?;
    body.finish()?;
    call.body.adopt(&body);
    Ok(order)
}
