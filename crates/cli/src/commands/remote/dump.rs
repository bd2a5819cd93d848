//! `sideband dump`: has a Redfish BMC collect diagnostic data, and downloads it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use sideband_client::Redfish;

use super::{Login, follow, has_succeeded, list, outcome_text, text};
use crate::output::{Outcome, print, print_json, printable};

const COLLECT: &str = "Actions/#LogService.CollectDiagnosticData/target";

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    #[arg(value_enum, default_value = "devices")]
    kind: Kind,
    /// Collect a vendor's own OEMDiagnosticDataType, in place of KIND
    #[arg(long, value_name = "TYPE", conflicts_with = "kind")]
    oem: Option<String>,
    /// The log service to ask [default: the first of a system, or of a manager, that collects]
    #[arg(long, value_name = "URI")]
    service: Option<String>,
    /// The file to write [default: dump-ID.tar, if there is no such file]
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Kind {
    /// The logs that the accelerators keep
    Devices,
    /// The BMC's own logs and state
    Manager,
    /// A test of each device's link, identity, attestation and sensors
    SelfTest,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let request = match (&args.oem, args.kind) {
        (Some(oem), _) => json!({"DiagnosticDataType": "OEM", "OEMDiagnosticDataType": oem}),
        (None, Kind::SelfTest) => {
            json!({"DiagnosticDataType": "OEM", "OEMDiagnosticDataType": "DiagnosticType=SelfTest"})
        }
        (None, Kind::Devices) => json!({"DiagnosticDataType": "Device"}),
        (None, Kind::Manager) => json!({"DiagnosticDataType": "Manager"}),
    };
    args.login.with_service(async |client, root| {
        let service = match &args.service {
            Some(uri) => client.get(uri).await?,
            None => {
                find_service(client, root, if args.kind == Kind::Manager { "Managers" } else { "Systems" })
                    .await?
            }
        };
        let answer = client
            .post(text(&service, COLLECT).context("that log service collects nothing")?, &request)
            .await?;
        let created = answer.location.clone().filter(|_| answer.status == 201);
        let bar = ProgressBar::new(100).with_style(
            ProgressStyle::with_template("Collecting [{bar:30}] {percent:>3}%")?.progress_chars("=> "),
        );
        let show =
            |task: &Value| bar.set_position(task.get("PercentComplete").and_then(Value::as_u64).unwrap_or(0));
        let task = follow(client, answer, show).await?;
        bar.finish_and_clear();
        if let Some(failed) = task.as_ref().filter(|task| !has_succeeded(task)) {
            bail!("the BMC could not collect it. {}", outcome_text(failed).replace('\n', " ").trim_end());
        }
        let headers = task.iter().flat_map(|task| list(task, "Payload/HttpHeaders"));
        let location = headers.filter_map(|header| header.as_str()?.strip_prefix("Location:")).next_back();
        let entry = client
            .get(location.or(created.as_deref()).context("the BMC does not say where the dump is")?.trim())
            .await?;
        let id: String =
            text(&entry, "Id").unwrap_or_default().chars().filter(char::is_ascii_alphanumeric).collect();
        let path = args.out.clone().unwrap_or_else(|| format!("dump-{id}.tar").into());
        let attachment = text(&entry, "AdditionalDataURI").context("the dump's entry has no attachment")?;
        ensure!(
            args.out.is_some() || !path.exists(),
            "{} exists. Give --out, or fetch {attachment}",
            path.display()
        );
        let size = download(client, attachment, &path).await?;

        let warning = text(&entry, "Message")
            .filter(|_| text(&entry, "Severity").is_some_and(|severity| severity != "OK"));
        if args.json {
            print_json(
                &json!({"file": path, "size": size, "entry": entry.get("@odata.id"), "warning": warning}),
            )?;
        } else {
            print(&format!(
                "wrote {}: {size} bytes\n{}",
                path.display(),
                warning.map(|it| printable(it) + "\n").unwrap_or_default()
            ))?;
        }
        Ok(if warning.is_some() && args.kind == Kind::SelfTest {
            Outcome::FailedCheck
        } else {
            Outcome::Good
        })
    })
}

async fn find_service(client: &Redfish, root: &Value, branch: &str) -> Result<Value> {
    for owner in client.members(root.get(branch)).await? {
        let mut services = client.members(owner.get("LogServices")).await?.into_iter();
        if let Some(service) = services.find(|service| text(service, COLLECT).is_some()) {
            return Ok(service);
        }
    }
    bail!("no log service under {branch} collects diagnostic data. Name one with --service")
}

/// Leaves the whole file, or what was there before.
async fn download(client: &Redfish, uri: &str, path: &Path) -> Result<u64> {
    let draft = path.with_added_extension("part");
    let fetch = async {
        let mut file = File::create(&draft)?;
        client.download(uri, |bytes| anyhow::Ok(file.write_all(bytes)?)).await?;
        std::fs::rename(&draft, path)?;
        anyhow::Ok(file.metadata()?.len())
    };
    let size = fetch.await.inspect_err(|_| drop(std::fs::remove_file(&draft)));
    size.with_context(|| format!("cannot download {uri} to {}", path.display()))
}
