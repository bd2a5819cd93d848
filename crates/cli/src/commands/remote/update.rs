//! `sideband update`: sends a package to a Redfish BMC, and follows the task.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Cursor, Read};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use sideband_client::{Answer, ClientError, Payload, Redfish};
use sideband_wire::package::{Layer, Package};

use super::{Login, findings, follow, has_succeeded, list, outcome_text, text};
use crate::output::{Outcome, print, print_json, printable, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A PLDM package, or any other image that the BMC takes
    file: PathBuf,
    #[command(flatten)]
    login: Login,
    /// Update only this: an ID in the firmware inventory, a chassis's or processor's ID, or a URI
    #[arg(long, value_name = "ID|URI")]
    target: Vec<String>,
    /// Also send the same version or an older one, and update devices that fail attestation
    #[arg(long)]
    force: bool,
    /// Say what would change, and send nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the finished task, or what would change, as one JSON document
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let open = || File::open(&args.file).with_context(|| format!("cannot read {}", args.file.display()));
    let package = match Package::read(open()?) {
        Ok(package) => Some(package),
        Err(error) if error.layer == Layer::IDENTIFIER && !args.dry_run => None,
        Err(error) => {
            ensure!(error.layer != Layer::FILE, "{}: {}", args.file.display(), error.why);
            eprintln!("error: {}: {error}. Nothing was sent", args.file.display());
            return Ok(Outcome::FailedCheck);
        }
    };
    args.login.with_service(async |client, root| {
        let service =
            client.follow(root.get("UpdateService")).await?.context("the BMC has no UpdateService")?;
        let inventory = client.members(service.get("FirmwareInventory")).await?;
        let mut targets = Vec::new();
        for target in &args.target {
            targets.push(target_uri(client, root, &inventory, target).await?);
        }
        let (file, limit) = (open()?, service.get("MaxImageSizeBytes").and_then(Value::as_u64));
        let size = file.metadata()?.len();
        if let Some(limit) = limit.filter(|limit| size > *limit) {
            eprintln!("error: the file has {size} bytes, and the BMC takes {limit}. Nothing was sent");
            return Ok(Outcome::FailedCheck);
        }
        match package.filter(|_| args.dry_run) {
            Some(package) => {
                let is_all = covers_all(client, &targets).await?;
                dry_run(&args, &package, &inventory, if is_all { &[] } else { &targets })
            }
            None => update(&args, client, &service, (file, size), &targets).await,
        }
    })
}

async fn target_uri(client: &Redfish, root: &Value, inventory: &[Value], target: &str) -> Result<String> {
    if target.starts_with('/') {
        return Ok(target.trim_end_matches('/').into());
    }
    let chassis = client.follow(root.get("Chassis")).await?.unwrap_or_default();
    let related = || inventory.iter().flat_map(|member| list(member, "RelatedItem"));
    let uris = || {
        inventory
            .iter()
            .chain(list(&chassis, "Members"))
            .chain(related())
            .filter_map(|link| text(link, "@odata.id"))
    };
    let id = |uri: &str| uri.trim_end_matches('/').rsplit('/').next().unwrap_or_default().to_owned();
    let found = uris().find(|uri| id(uri).eq_ignore_ascii_case(target));
    let known = || Vec::from_iter(BTreeSet::from_iter(uris().map(id))).join(", ");
    Ok(found
        .with_context(|| {
            format!("the BMC has no firmware, chassis or processor {target:?}. It has: {}", known())
        })?
        .into())
}

/// A system, or a chassis that holds others, stands for all that is in it. A target that is not there is an error.
async fn covers_all(client: &Redfish, targets: &[String]) -> Result<bool> {
    let mut is_all = false;
    for target in targets {
        let resource = client.get(target).await?;
        is_all |= text(&resource, "@odata.type").is_some_and(|kind| kind.starts_with("#ComputerSystem."))
            || !list(&resource, "Links/Contains").is_empty();
    }
    Ok(is_all)
}

/// Redfish does not show a device's descriptors, so this matches by component identifier alone.
fn dry_run(args: &Args, package: &Package, inventory: &[Value], targets: &[String]) -> Result<Outcome> {
    let mut rows = Vec::new();
    for member in inventory.iter().filter(|member| member.get("Updateable") == Some(&Value::Bool(true))) {
        let related =
            list(member, "RelatedItem").iter().chain([member]).filter_map(|link| text(link, "@odata.id"));
        let is_target =
            targets.is_empty() || { related }.any(|uri| targets.iter().any(|target| target == uri));
        let number = text(member, "SoftwareId")
            .and_then(|id| u16::from_str_radix(id.trim_start_matches("0x"), 16).ok());
        let images =
            package.components.iter().filter(|component| is_target && Some(component.identifier) == number);
        let mut versions: Vec<_> = images.filter_map(|component| component.version.text()).collect();
        versions.dedup();
        let (active, pending) = (text(member, "Version"), text(member, "Oem/Sideband/PendingVersion"));
        let change = match versions.as_slice() {
            [] if is_target => "not in the package",
            [] => "not a target",
            [only] if !args.force && pending == Some(only) => "staged already",
            [only] if !args.force && pending.is_none() && active == Some(only) => "same version",
            _ => "update",
        };
        rows.push(json!({"id": member.get("Id"), "active": active, "pending": pending, "package": versions.join(" or "), "change": change}));
    }
    let count = rows.iter().filter(|row| text(row, "change") == Some("update")).count();
    if args.json {
        return print_json(&json!({"firmware": rows})).map(|()| Outcome::Good);
    }
    let columns = ["id", "active", "pending", "package", "change"];
    let cells = |row: &Value| {
        columns.map(|key| text(row, key).filter(|cell| !cell.is_empty()).unwrap_or("-").to_owned())
    };
    print(&table([columns.map(str::to_uppercase)].into_iter().chain(rows.iter().map(cells))))?;
    print(&format!(
        "\n{count} would be offered, going by component identifiers. A device may still decline an older version.\nNothing was sent.\n"
    ))?;
    Ok(Outcome::Good)
}

async fn update(
    args: &Args,
    client: &Redfish,
    service: &Value,
    file: (File, u64),
    targets: &[String],
) -> Result<Outcome> {
    let mut bars = Bars::new()?;
    let answer =
        match send(client, service, (bars.upload(file.1).wrap_read(file.0), file.1), targets, args.force)
            .await?
        {
            Err(ClientError::Refused { status, messages, .. }) if [400, 413].contains(&status.as_u16()) => {
                eprintln!("error: the BMC refuses the update. {}", printable(&messages.join(". ")));
                return Ok(Outcome::FailedCheck);
            }
            answer => answer?,
        };
    let task = follow(client, answer, |task| bars.show(task)).await?;
    bars.all.clear()?;
    let Some(task) = task else {
        let said =
            if args.json { "{}\n" } else { "The BMC has taken the file, and gives no task to follow.\n" };
        return print(said).map(|()| Outcome::Good);
    };
    if args.json { print_json(&task) } else { print(&outcome_text(&task)) }?;
    Ok(if has_succeeded(&task) { Outcome::Good } else { Outcome::FailedCheck })
}

/// By multipart push, or else by the older way.
async fn send(
    client: &Redfish,
    service: &Value,
    (file, size): (impl Read + Send + 'static, u64),
    targets: &[String],
    force: bool,
) -> Result<Result<Answer, ClientError>> {
    if let Some(uri) = text(service, "MultipartHttpPushUri") {
        let boundary = hex::encode(sideband_service::random::<16>()?);
        // Some BMCs refuse a parameter that they do not know.
        let parameters = if force {
            json!({"Targets": targets, "ForceUpdate": true})
        } else {
            json!({"Targets": targets})
        };
        let head = format!(
            "--{boundary}\r\nContent-Disposition: form-data; name=\"UpdateParameters\"\r\nContent-Type: application/json\r\n\r\n\
             {parameters}\r\n--{boundary}\r\nContent-Disposition: form-data; name=\"UpdateFile\"; filename=\"update.bin\"\r\n\
             Content-Type: application/octet-stream\r\n\r\n"
        );
        let tail = format!("\r\n--{boundary}--\r\n");
        let payload = Payload {
            media_type: format!("multipart/form-data; boundary={boundary}"),
            length: (head.len() + tail.len()) as u64 + size,
            reader: Box::new(Cursor::new(head).chain(file.take(size)).chain(Cursor::new(tail))),
        };
        return Ok(client.post(uri, payload).await);
    }
    let uri = text(service, "HttpPushUri").context("the BMC takes no upload: it has no push URI")?;
    let mut settings = serde_json::Map::new();
    if !targets.is_empty() || !list(service, "HttpPushUriTargets").is_empty() {
        settings.insert("HttpPushUriTargets".into(), targets.into());
    }
    if force || service.pointer("/HttpPushUriOptions/ForceUpdate") == Some(&Value::Bool(true)) {
        settings.insert("HttpPushUriOptions".into(), json!({"ForceUpdate": force}));
    }
    if !settings.is_empty() {
        client
            .patch(text(service, "@odata.id").context("the UpdateService has no URI")?, &settings.into())
            .await?;
    }
    let payload = Payload {
        media_type: "application/octet-stream".into(),
        length: size,
        reader: Box::new(file.take(size)),
    };
    Ok(client.post(uri, payload).await)
}

/// One bar for the whole task, and one for each device. They show only on a terminal.
struct Bars {
    all: MultiProgress,
    style: ProgressStyle,
    by_name: BTreeMap<String, ProgressBar>,
}

impl Bars {
    fn new() -> Result<Self> {
        let style = ProgressStyle::with_template("{prefix:16} [{bar:30}] {percent:>3}%  {wide_msg}")?
            .progress_chars("=> ");
        Ok(Self { all: MultiProgress::new(), style, by_name: BTreeMap::new() })
    }

    fn bar(&mut self, name: &str) -> ProgressBar {
        let new = || {
            self.all.add(ProgressBar::new(100).with_style(self.style.clone()).with_prefix(printable(name)))
        };
        self.by_name.entry(name.into()).or_insert_with(new).clone()
    }

    fn upload(&mut self, size: u64) -> ProgressBar {
        let bar = self.bar("Upload");
        bar.set_length(size);
        bar
    }

    fn show(&mut self, task: &Value) {
        let percent = |of: &Value| of.get("PercentComplete").and_then(Value::as_u64).unwrap_or(0);
        let left = task.pointer("/Oem/Sideband/SecondsLeft").and_then(Value::as_u64).map(Duration::from_secs);
        let whole = self.bar("All");
        whole.set_position(percent(task));
        whole.set_message(left.map(|left| format!("about {} left", HumanDuration(left))).unwrap_or_default());
        let said = |message: &Value| printable(text(message, "Message").unwrap_or_default());
        let devices = list(task, "Oem/Sideband/Devices");
        for device in devices {
            let is_about = |message: &&Value| {
                list(message, "MessageArgs").iter().any(|id| list(device, "Firmware").contains(id))
            };
            let message =
                findings(task).filter(is_about).min_by_key(|message| Step::of(message).map(|step| step.rank));
            let bar = self.bar(text(device, "Name").unwrap_or_default());
            bar.set_position(percent(device));
            bar.set_message(message.map(said).unwrap_or_default());
        }
        // Other BMCs tell of each device only in messages.
        for (message, step) in
            findings(task).filter(|_| devices.is_empty()).filter_map(|it| Some((it, Step::of(it)?)))
        {
            let bar = self.bar(
                list(message, "MessageArgs")
                    .get(step.device_argument)
                    .and_then(Value::as_str)
                    .unwrap_or_default(),
            );
            bar.set_position(step.percent.unwrap_or(percent(task)));
            bar.set_message(said(message));
        }
    }
}

/// What a message of the Update registry says of a device.
struct Step {
    device_argument: usize,
    /// `None` in the transfer, which is as far as the task is.
    percent: Option<u64>,
    /// Of a device's messages, the lowest is shown.
    rank: u8,
}

impl Step {
    fn of(message: &Value) -> Option<Self> {
        let (device_argument, percent, rank) =
            match text(message, "MessageId")?.strip_prefix("Update.")?.rsplit('.').next()? {
                "TransferFailed" | "VerificationFailed" | "ApplyFailed" | "ActivateFailed" => {
                    (1, Some(100), 0)
                }
                "TransferringToComponent" => (1, None, 1),
                "VerifyingAtComponent" | "InstallingOnComponent" | "ApplyingOnComponent" => (1, Some(95), 2),
                "TargetDetermined" => (0, None, 3),
                "AwaitToActivate" => (1, Some(100), 4),
                "UpdateSuccessful" | "UpdateSkipped" | "UpdateSkippedSameVersion" => (0, Some(100), 4),
                _ => return None,
            };
        Some(Self { device_argument, percent, rank })
    }
}
