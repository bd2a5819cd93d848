//! The update service. A package is staged here, and handed to the devices as a job that a task reports.

mod board;
mod inventory;
mod progress;
mod pull;
mod push;

use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sideband_model::inventory::FirmwareKind;
use sideband_model::update::Job;
use sideband_service::Privilege::ConfigureComponents;
use sideband_service::{Draft, Kept, Staging, StagingError, TaskState, Turn};
use sideband_store::{Document, Store, StoreError};
use tokio::sync::watch;

pub(super) use inventory::uri as firmware_uri;
pub(super) use progress::task_properties;

use super::aggregation::{self, ForwardedUpdate};
use super::{Site, View, tasks};
use crate::body::Body;
use crate::call::{Call, Outcome, Reply};
use crate::failure::Failure;
use crate::messages;
use crate::resources::trusted_servers::TrustedServers;
use crate::router::{Router, Work};
use crate::schema::{self, action, link};

const SERVICE: &str = "/redfish/v1/UpdateService";
const PUSH: &str = "/redfish/v1/UpdateService/update";
const MULTIPART_PUSH: &str = "/redfish/v1/UpdateService/update-multipart";
const SIMPLE_UPDATE: &str = "UpdateService.SimpleUpdate";
const TASK_NAME: &str = "Firmware Update";
/// Each with whether it puts activation off.
const APPLY_TIMES: [(&str, bool); 2] = [("Immediate", false), ("OnReset", true)];
const MAX_TARGETS: usize = 256;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
struct Settings {
    /// As they were given. They are kept, so that a restart cannot widen an update to every device.
    push_targets: Vec<String>,
    push_targets_busy: bool,
    push_force: bool,
    push_deferred: bool,
    push_options_busy: bool,
    trust_any_server: bool,
    /// PEM texts.
    server_certificates: TrustedServers,
}

impl Document for Settings {
    const NAME: &'static str = "update-service.json";
    const VERSION: u32 = 1;
}

pub(super) struct Updating {
    staging: Staging,
    settings: Kept<Settings>,
    /// The last task that was cancelled, for one that is still fetching its package.
    cancelled: watch::Sender<u64>,
}

/// What is asked for beside the package.
#[derive(Default)]
struct Order {
    /// The one target, if it is the board's own.
    own: Option<FirmwareKind>,
    /// If the targets are an AMC's.
    forwarded: Option<ForwardedUpdate>,
    targets: Option<Vec<String>>,
    force: bool,
    deferred: bool,
}

impl Updating {
    pub(super) fn open(store: &Store, folder: &Path, max_bytes: u64) -> Result<Self, StoreError> {
        Ok(Self {
            staging: Staging::new(folder, max_bytes),
            settings: Kept::open(store)?,
            cancelled: watch::Sender::new(0),
        })
    }
}

pub(super) fn routes(router: &mut Router) {
    router.oem_schema(
        "Sideband_v1.xml",
        &["Sideband", "Sideband.v1_0_0"],
        include_str!("../../../csdl/Sideband_v1.xml"),
    );
    router.fixed(SERVICE, service).linked().patch(ConfigureComponents, configure).action(
        SIMPLE_UPDATE,
        ConfigureComponents,
        pull::simple_update,
    );
    router.fixed(PUSH, service).upload(ConfigureComponents, push::whole_body);
    router.fixed(MULTIPART_PUSH, service).upload(ConfigureComponents, push::multipart);
    inventory::routes(router);
    pull::routes(router);
}

/// Picks up the task of a job that a restart interrupted.
pub(super) fn start(site: &Arc<Site>) {
    let (task, has_ended) = site.updates.look(|job| (super::number(&job.task), job.ended));
    if has_ended {
        site.updating.staging.discard();
    }
    let is_unfinished =
        |id: &u64| site.service.tasks().get(*id).is_some_and(|task| task.state == TaskState::Interrupted);
    if let Some(id) = task.filter(is_unfinished) {
        tasks::follow(site, id, progress::report(site.clone(), id));
    }
}

/// Says whether the task is an update of devices. What is already staged on a device stays so.
pub(super) fn cancel(site: &Site, id: u64) -> bool {
    let is_update =
        site.service.tasks().get(id).is_some_and(|task| task.name == TASK_NAME) && !board::is_writing(site);
    if is_update {
        site.updating.cancelled.send_modify(|last| *last = id.max(*last));
        site.updates.cancel(&id.to_string());
    }
    is_update
}

fn service(view: &View) -> Value {
    let settings = view.site.updating.settings.get();
    let properties = json!({
        "ServiceEnabled": true,
        "Status": {"State": if view.is_starting() { "Starting" } else { "Enabled" }, "Health": "OK"},
        "MaxImageSizeBytes": view.site.platform.update.max_package_bytes,
        "MultipartHttpPushUri": MULTIPART_PUSH,
        "HttpPushUri": PUSH,
        "HttpPushUriTargets": settings.push_targets,
        "HttpPushUriTargetsBusy": settings.push_targets_busy,
        "HttpPushUriOptions": {
            "ForceUpdate": settings.push_force,
            "HttpPushUriApplyTime": {"ApplyTime": if settings.push_deferred { "OnReset" } else { "Immediate" }},
        },
        "HttpPushUriOptionsBusy": settings.push_options_busy,
        "VerifyRemoteServerCertificate": !settings.trust_any_server,
        "RemoteServerCertificates": link(pull::CERTIFICATES),
        "FirmwareInventory": link(inventory::FIRMWARE),
        "SoftwareInventory": link(inventory::SOFTWARE),
        "Actions": action(SERVICE, SIMPLE_UPDATE, json!({"TransferProtocol@Redfish.AllowableValues": pull::PROTOCOLS})),
    });
    schema::UPDATE_SERVICE.resource(SERVICE, "Update Service", properties)
}

async fn configure(mut call: Call, []: [String; 0]) -> Outcome {
    let targets: Option<Vec<String>> = call.body.optional("HttpPushUriTargets")?;
    if let Some(uris) = &targets {
        resolve(&call.view(), uris)
            .map_err(|why| call.body.invalid("HttpPushUriTargets").with_detail(why))?;
    }
    let deferred = call.body.choice("HttpPushUriOptions/HttpPushUriApplyTime/ApplyTime", &APPLY_TIMES)?;
    let mut flag = |name| call.body.optional::<bool>(name);
    let (targets_busy, options_busy) = (flag("HttpPushUriTargetsBusy")?, flag("HttpPushUriOptionsBusy")?);
    let (force, verify) = (flag("HttpPushUriOptions/ForceUpdate")?, flag("VerifyRemoteServerCertificate")?);
    call.body.finish()?;
    let change = |settings: &mut Settings| {
        settings.push_targets = targets.unwrap_or_else(|| settings.push_targets.clone());
        settings.push_targets_busy = targets_busy.unwrap_or(settings.push_targets_busy);
        settings.push_options_busy = options_busy.unwrap_or(settings.push_options_busy);
        settings.push_deferred = deferred.unwrap_or(settings.push_deferred);
        settings.push_force = force.unwrap_or(settings.push_force);
        settings.trust_any_server = verify.map_or(settings.trust_any_server, |verify| !verify);
        Ok::<_, Failure>(())
    };
    call.site.updating.settings.change(change).await?;
    // OCP's compliance tool looks for this message in the answer.
    call.body.remark(messages::SUCCESS.with(&[]));
    Ok(Reply::Done)
}

/// The IDs of the firmware that these URIs stand for. `None` is all.
fn resolve(view: &View, uris: &[String]) -> Result<Option<Vec<String>>, String> {
    if uris.len() > MAX_TARGETS {
        return Err(format!("The limit is {MAX_TARGETS} targets."));
    }
    if aggregation::update_of(view, uris)?.is_some() {
        return Ok(Some(Vec::new()));
    }
    let unknown = |uri: &String| {
        format!(
            "'{}' is neither firmware, nor a chassis, system or processor that has some.",
            crate::body::shortened(uri)
        )
    };
    let ids = uris.iter().map(|uri| inventory::ids_at(view, uri).ok_or_else(|| unknown(uri)));
    let mut ids = ids.collect::<Result<Vec<_>, _>>()?.concat();
    ids.sort();
    ids.dedup();
    Ok((!uris.is_empty()).then_some(ids))
}

impl Order {
    /// Takes `Targets`, `ForceUpdate` and the time to apply it.
    fn read(site: &Site, body: &mut Body) -> Result<Self, Failure> {
        let uris: Vec<String> = body.optional::<Option<_>>("Targets")?.flatten().unwrap_or_default();
        let targets =
            resolve(&site.view(None), &uris).map_err(|why| body.invalid("Targets").with_detail(why))?;
        let deferred = body.choice("@Redfish.OperationApplyTime", &APPLY_TIMES)?;
        let own = board::only_target(&site.view(None), &uris);
        if deferred == Some(true) && !board::can_wait(own) {
            return Err(body.not_in_list("@Redfish.OperationApplyTime").with_detail(board::AT_ONCE));
        }
        Ok(Self {
            own,
            forwarded: aggregation::update_of(&site.view(None), &uris).ok().flatten(),
            targets,
            force: body.optional("ForceUpdate")?.unwrap_or(false),
            deferred: deferred.unwrap_or(false),
        })
    }
}

/// The right to stage a package.
fn take_turn(site: &Site) -> Result<Turn, Failure> {
    let running = site.updates.look(|job| (!job.ended).then(|| job.task.clone()));
    site.updating.staging.turn().filter(|_| running.is_none()).ok_or_else(|| {
        let detail = running.map_or("Its file is arriving, or is being written.".into(), |task| {
            format!("It is task {task}.")
        });
        Failure::new(hyper::StatusCode::CONFLICT, &messages::UPDATE_IN_PROGRESS, &[]).with_detail(detail)
    })
}

/// The draft is whole. Gives the rest of the task's work.
fn hand_over(
    site: &Arc<Site>,
    task: u64,
    draft: Draft,
    Order { own, forwarded, targets, force, deferred }: Order,
) -> Work<Outcome> {
    if let Some(update) = forwarded {
        let (site, mut cancels) = (site.clone(), site.updating.cancelled.subscribe());
        return Box::pin(async move {
            let cancelled = async { drop(cancels.wait_for(|last| *last == task).await) };
            let outcome = update.run(&site, task, draft, (force, deferred), cancelled).await;
            progress::shed_messages(&site).await;
            outcome
        });
    }
    // Clients of OpenBMC send its update tar with no target, and OCP's compliance tool sends a package to the BMC.
    let own = own.or(targets.is_none().then_some(FirmwareKind::Bmc));
    if let Some(kind) = own.filter(|kind| *kind != FirmwareKind::Bmc || board::is_tar(&draft)) {
        return Box::pin(board::write(site.clone(), task, kind, draft));
    }
    let cancelled = *site.updating.cancelled.borrow() == task;
    // No other job can have started, since the draft has held the turn.
    draft.keep(|file| {
        site.updates.submit(Job {
            task: task.to_string(),
            file,
            targets,
            force,
            deferred,
            cancelled,
            ..Job::default()
        })
    });
    Box::pin(progress::report(site.clone(), task))
}

impl From<StagingError> for Failure {
    fn from(error: StagingError) -> Self {
        match error {
            StagingError::TooLarge(limit) => Self::too_large(limit.try_into().unwrap_or(usize::MAX)),
            error => Self::no_room(format!("The package is refused: {error}.")),
        }
    }
}
