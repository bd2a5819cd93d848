//! An update whose targets are an AMC's. Its package is staged here like any other, and then pushed there.

use std::fs::File;
use std::io::{Cursor, Read};
use std::sync::Arc;
use std::time::Duration;

use hyper::{Method, StatusCode};
use serde_json::Value;
use sideband_client::Payload;
use sideband_mirror::Mirror;
use sideband_service::{Draft, ServiceError};

use super::forward;
use crate::body::shortened;
use crate::call::Outcome;
use crate::failure::Failure;
use crate::messages;
use crate::resources::{Site, View};
use crate::router::trimmed;

const SERVICE: &str = "/redfish/v1/UpdateService";
const PATIENCE: Duration = Duration::from_secs(30);

pub(in crate::resources) struct ForwardedUpdate {
    mirror: Arc<Mirror>,
    /// By the AMC's own URIs.
    targets: Vec<String>,
}

/// `None` if no target is an AMC's. The AMC judges whether its own can be updated.
pub(in crate::resources) fn update_of(
    view: &View,
    uris: &[String],
) -> Result<Option<ForwardedUpdate>, String> {
    let is_in = |mirror: &Mirror, uri: &str| mirror.get(trimmed(uri), false, view.now).is_some();
    let find = |uri: &String| view.site.aggregation.mirror_of(uri).filter(|mirror| is_in(mirror, uri));
    let Some(mirror) = uris.iter().find_map(find) else { return Ok(None) };
    let theirs = |uri: &String| {
        mirror.names.theirs(uri).filter(|_| is_in(&mirror, uri)).ok_or_else(|| {
            format!(
                "'{}' is not of {}, as another target is. Send one update for each.",
                shortened(uri),
                mirror.names.source()
            )
        })
    };
    let targets = uris.iter().map(theirs).collect::<Result<_, _>>()?;
    Ok(Some(ForwardedUpdate { mirror, targets }))
}

impl ForwardedUpdate {
    /// The work of the task `id`. `cancelled` ends it while the package is on its way.
    pub(in crate::resources) async fn run(
        self,
        site: &Site,
        id: u64,
        draft: Draft,
        (force, deferred): (bool, bool),
        cancelled: impl Future<Output = ()>,
    ) -> Outcome {
        let Self { mirror, targets } = self;
        let failed = |detail: String| {
            let notice = messages::TRANSFER_FAILED.explained(&["the upload", mirror.names.source()], &detail);
            Failure { status: StatusCode::BAD_GATEWAY, ..Failure::of_several(vec![notice]) }
        };
        let mut parameters = json!({"Targets": targets});
        if let Some(fields) = parameters.as_object_mut() {
            fields.extend(force.then(|| ("ForceUpdate".into(), true.into())));
            fields.extend(deferred.then(|| ("@Redfish.OperationApplyTime".into(), "OnReset".into())));
        }
        let push = async {
            forward::check_online(&mirror)?;
            let service =
                mirror.reader(PATIENCE).ask(SERVICE).await.map_err(|it| failed(format!("Cause: {it}.")))?;
            let uri = service.body.get("MultipartHttpPushUri").and_then(Value::as_str);
            let uri = uri.ok_or_else(|| failed("It has no MultipartHttpPushUri.".into()))?;
            forward::send(&mirror, &Method::POST, uri, Some(form(&draft, &parameters)?)).await
        };
        let answer = tokio::select! {
            biased;
            () = cancelled => return Err(failed("The update was cancelled.".into())),
            answer = push => answer?,
        };
        drop(draft);
        forward::see_through(site, id, &mirror, SERVICE, answer).await
    }
}

fn form(draft: &Draft, parameters: &Value) -> Result<Payload, ServiceError> {
    let unreadable = |why| ServiceError::Internal(format!("cannot read {}: {why}", draft.path().display()));
    let file = File::open(draft.path()).map_err(unreadable)?;
    let size = file.metadata().map_err(unreadable)?.len();
    let boundary = hex::encode(sideband_service::random::<16>()?);
    let head = format!(
        "--{boundary}\r\nContent-Disposition: form-data; name=\"UpdateParameters\"\r\n\
         Content-Type: application/json\r\n\r\n{parameters}\r\n\
         --{boundary}\r\nContent-Disposition: form-data; name=\"UpdateFile\"; filename=\"package\"\r\n\
         Content-Type: application/octet-stream\r\n\r\n"
    );
    let tail = format!("\r\n--{boundary}--\r\n");
    Ok(Payload {
        media_type: format!("multipart/form-data; boundary={boundary}"),
        length: (head.len() + tail.len()) as u64 + size,
        reader: Box::new(Cursor::new(head).chain(file).chain(Cursor::new(tail))),
    })
}
