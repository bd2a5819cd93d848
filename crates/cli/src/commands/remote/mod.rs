//! What the commands for any Redfish BMC share: logging in, and following a task.

pub(super) mod cap;
pub(super) mod conform;
pub(super) mod dump;
pub(super) mod logs;
mod readings;
pub(super) mod reset;
pub(super) mod status;
pub(super) mod top;
mod tree;
pub(super) mod update;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use sideband_bmc::process::PASSWORD_VARIABLE;
use sideband_client::http::Url;
use sideband_client::{Answer, ClientError, Redfish, Trust};
use sideband_redfish::CERTIFICATE_FILE;
use tokio::time::{Instant, sleep};

use super::run::PASSWORD_FILE;
use crate::output::{Outcome, printable};

const ROOT: &str = "/redfish/v1";
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A BMC may restart in the middle of a task.
const OUTAGE_PATIENCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Login {
    /// The BMC, such as https://bmc.example
    #[arg(long, env = "SIDEBAND_URL")]
    url: String,
    #[command(flatten)]
    credentials: Credentials,
}

#[derive(clap::Args)]
#[group(skip)]
struct Credentials {
    /// The account on the BMC
    #[arg(long, env = "SIDEBAND_USER", default_value = "admin")]
    user: String,
    /// Other users of this machine can see an argument. Without any, it is asked for
    #[arg(long, env = "SIDEBAND_PASSWORD", hide_env_values = true)]
    password: Option<String>,
    /// Trust the BMC's own certificate, or its issuer's, in place of this machine's roots
    #[arg(long, visible_alias = "ca", value_name = "PEM", env = "SIDEBAND_CACERT")]
    cacert: Option<PathBuf>,
    /// Trust any certificate, and so send the password to anyone in between
    #[arg(long, short = 'k')]
    insecure: bool,
    /// Take the certificate and the password from the state folder of `sideband run`
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

impl Login {
    /// Runs `work` with the client and the service's root.
    fn with_service<T>(&self, work: impl AsyncFnOnce(&Redfish, &Value) -> Result<T>) -> Result<T> {
        self.credentials.with_service(&self.url, work)
    }
}

impl Credentials {
    fn with_service<T>(&self, url: &str, work: impl AsyncFnOnce(&Redfish, &Value) -> Result<T>) -> Result<T> {
        let text = if url.contains("://") { url.into() } else { format!("https://{url}") };
        let url = Url::parse(&text).context("give a URL such as https://bmc.example, without credentials")?;
        let trust = if url.is_https { self.trust()? } else { Trust::Anyone };
        let client = Redfish::new(url, trust, &self.user, &self.password()?);
        let run = async {
            let root = client.get(ROOT).await.map_err(|error| match error.to_string() {
                said if said.contains("certificate") => {
                    anyhow!("{said}. Give the BMC's certificate with --cacert")
                }
                said => anyhow!(said),
            })?;
            work(&client, &root).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // The BMC's own words are in these.
        runtime.block_on(run).map_err(|error| anyhow!(printable(&format!("{error:#}"))))
    }

    fn trust(&self) -> Result<Trust> {
        let given = self.cacert.clone().or_else(|| Some(self.state.as_ref()?.join(CERTIFICATE_FILE)));
        Ok(match given {
            _ if self.insecure => Trust::Anyone,
            Some(path) => {
                let found = rustls_native_certs::load_certs_from_paths(Some(&path), None);
                if let Some(error) = found.errors.first() {
                    bail!("cannot read {}: {error}", path.display());
                }
                ensure!(!found.certs.is_empty(), "{} holds no certificate in PEM", path.display());
                Trust::Only(found.certs)
            }
            None => Trust::Only(rustls_native_certs::load_native_certs().certs),
        })
    }

    fn password(&self) -> Result<String> {
        if let (None, Some(path)) =
            (&self.password, self.state.as_ref().map(|state| state.join(PASSWORD_FILE)))
        {
            let kept =
                std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
            return Ok(kept.trim_end_matches(['\r', '\n']).into());
        }
        if let Some(password) = self.password.clone().or_else(|| std::env::var(PASSWORD_VARIABLE).ok()) {
            return Ok(password);
        }
        let terminal = console::Term::stderr();
        ensure!(terminal.is_term(), "give the password in SIDEBAND_PASSWORD");
        terminal.write_str(&format!("Password for {}: ", self.user))?;
        Ok(terminal.read_secure_line()?)
    }
}

/// A property by its path, such as `Status/State`.
fn text<'a>(resource: &'a Value, path: &str) -> Option<&'a str> {
    resource.pointer(&format!("/{path}"))?.as_str()
}

fn list<'a>(resource: &'a Value, path: &str) -> &'a [Value] {
    resource.pointer(&format!("/{path}")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn number(resource: &Value, path: &str) -> Option<f64> {
    resource.pointer(&format!("/{path}"))?.as_f64()
}

/// For a table's cell.
fn or_dash(text: Option<&str>) -> String {
    text.filter(|text| !text.is_empty()).unwrap_or("-").into()
}

fn is_running(task: &Value) -> bool {
    text(task, "TaskState")
        .is_some_and(|state| !["Completed", "Exception", "Killed", "Cancelled"].contains(&state))
}

fn has_succeeded(task: &Value) -> bool {
    text(task, "TaskState") == Some("Completed") && text(task, "TaskStatus") != Some("Critical")
}

/// Gives the task once it has ended. `None` if the BMC did the work without one.
async fn follow(client: &Redfish, answer: Answer, mut show: impl FnMut(&Value)) -> Result<Option<Value>> {
    let described = text(&answer.body, "@odata.id").filter(|_| answer.body.get("TaskState").is_some());
    let monitor = answer.location.as_deref().filter(|_| answer.status == 202);
    let Some(mut uri) = described.or(monitor).map(str::to_owned) else { return Ok(None) };
    let mut last_heard = Instant::now();
    loop {
        match client.get(&uri).await {
            Ok(task) if task.get("TaskState").is_none() => return Ok(None),
            Ok(task) => {
                show(&task);
                if !is_running(&task) {
                    return Ok(Some(task));
                }
                (uri, last_heard) = (text(&task, "@odata.id").map_or(uri, str::to_owned), Instant::now());
            }
            Err(ClientError::Unreachable { .. }) if last_heard.elapsed() < OUTAGE_PATIENCE => {}
            Err(ClientError::Refused { status, .. })
                if status == 503 && last_heard.elapsed() < OUTAGE_PATIENCE => {}
            Err(error) => return Err(error).with_context(|| format!("the task {uri} may still be running")),
        }
        sleep(POLL_INTERVAL).await;
    }
}

/// All but those that only say that the task began or ended, or how far it was.
fn findings(task: &Value) -> impl Iterator<Item = &Value> {
    list(task, "Messages").iter().filter(|message| {
        !text(message, "MessageId").is_some_and(|id| id.starts_with("TaskEvent.") && !id.ends_with("Aborted"))
    })
}

/// One line for each finding, and each resolution once.
fn outcome_text(task: &Value) -> String {
    let mut lines: Vec<_> = findings(task).filter_map(|message| text(message, "Message")).collect();
    for resolution in findings(task).filter_map(|message| text(message, "Resolution")) {
        if !resolution.starts_with("None") && !lines.contains(&resolution) {
            lines.push(resolution);
        }
    }
    lines.into_iter().map(|line| printable(line) + "\n").collect()
}

/// Waits for a change to end, if the BMC made a task of it. A failure of the task has then been said.
async fn finish(client: &Redfish, answer: Answer) -> Result<Outcome> {
    let Some(task) = follow(client, answer, |_| {}).await?.filter(|task| !has_succeeded(task)) else {
        return Ok(Outcome::Good);
    };
    eprintln!("error: the BMC's task failed. {}", outcome_text(&task).replace('\n', " ").trim_end());
    Ok(Outcome::FailedCheck)
}

/// Sideband's way to control a device that its attestation policy refuses.
fn with_force(mut body: Value, force: bool) -> Value {
    if let Some(fields) = body.as_object_mut().filter(|_| force) {
        fields.insert("Oem".into(), json!({"Sideband": {"Force": true}}));
    }
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of a BMC that takes connections, and says nothing.
    pub(super) fn client_of_a_silent_bmc() -> (Redfish, std::net::TcpListener) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = Url::parse(&format!("http://{}", listener.local_addr().unwrap())).unwrap();
        (Redfish::new(url, Trust::Anyone, "admin", "any"), listener)
    }

    #[tokio::test(start_paused = true)]
    async fn a_task_is_followed_through_five_minutes_of_silence_and_no_more() {
        let ((client, _bmc), start) = (client_of_a_silent_bmc(), Instant::now());
        let accepted =
            Answer { status: 202.try_into().unwrap(), location: Some("/task".into()), body: Value::Null };
        let error = follow(&client, accepted, |_| {}).await.unwrap_err();
        assert_eq!(error.to_string(), "the task /task may still be running");
        // The request that is under way by then has its own time.
        assert!((300..=420).contains(&start.elapsed().as_secs()), "{:?}", start.elapsed());
    }
}
