//! `sideband logs`: a Redfish BMC's log entries, oldest first.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::Value;
use sideband_client::{ClientError, EventStream};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::time::{sleep, timeout};

use super::readings::rank;
use super::tree::{self, Tree};
use super::{Login, or_dash, text};
use crate::output::{Outcome, print_json, print_more, printable};

const POLL_INTERVAL: Duration = Duration::from_secs(3);
/// With a stream open, this finds only the entries that are no event.
const QUIET_INTERVAL: Duration = Duration::from_secs(30);
/// So that a burst of events costs one reading of the log.
const GATHERING: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    /// Go on printing new entries, across restarts of the BMC, until Ctrl-C
    #[arg(long, short)]
    follow: bool,
    /// Start with the last so many [default: all, or 10 with --follow]
    #[arg(long, short = 'n', value_name = "COUNT")]
    lines: Option<usize>,
    /// Leave out what is less severe
    #[arg(long, value_enum, ignore_case = true, default_value = "ok")]
    severity: Severity,
    /// The ID or URI of one log service [default: those of the systems, or else of the managers]
    #[arg(long, value_name = "ID")]
    log: Option<String>,
    /// Print one JSON document, or with --follow one for each line
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Severity {
    Ok,
    Warning,
    Critical,
}

#[derive(Clone, PartialEq, Eq, Hash, Serialize)]
struct Entry {
    uri: String,
    created: Option<String>,
    severity: Option<String>,
    message_id: Option<String>,
    message: Option<String>,
    origin: Option<String>,
    user: Option<String>,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    args.login.with_service(async |client, root| {
        let tree = Tree { client, root };
        let logs = choose_logs(tree, args.log.as_deref()).await?;
        let entries = read(tree, &logs, args.severity).await?;
        let count = args.lines.unwrap_or(if args.follow { 10 } else { usize::MAX });
        let last = entries.iter().skip(entries.len().saturating_sub(count));
        if args.json && !args.follow {
            print_json(&Vec::from_iter(last))?;
        } else if show(last, args.json)? && args.follow {
            follow(tree, &logs, entries, args).await?;
        }
        Ok(Outcome::Good)
    })
}

async fn choose_logs(tree: Tree<'_>, name: Option<&str>) -> Result<Vec<Value>> {
    let mut logs = Vec::new();
    for owners in ["Systems", "Managers", "Chassis"] {
        logs.extend(tree.below(&tree.top(owners).await?, "LogServices").await?);
        if name.is_none() {
            logs.retain(|log| log.pointer("/Actions/#LogService.CollectDiagnosticData").is_none());
            if !logs.is_empty() {
                return Ok(logs);
            }
        }
    }
    ensure!(!logs.is_empty(), "this BMC keeps no log");
    Ok(vec![tree::choose(&logs, name.unwrap_or_default(), "is a log", |log| log)?.clone()])
}

async fn read(tree: Tree<'_>, logs: &[Value], least: Severity) -> Result<Vec<Entry>> {
    let entry = |resource: &Value| {
        let said = |path| text(resource, path).map(String::from);
        Entry {
            uri: tree::uri(resource).into(),
            created: said("Created"),
            severity: said("Severity"),
            message_id: said("MessageId"),
            message: said("Message"),
            origin: said("Links/OriginOfCondition/@odata.id"),
            user: said("Username"),
        }
    };
    let mut entries: Vec<_> = tree.below(logs, "Entries").await?.iter().map(entry).collect();
    entries.retain(|entry| rank(entry.severity.as_deref().unwrap_or_default()) >= least as u8);
    // Some BMCs list the newest first. An entry without a time stays after the one before it.
    let mut last = None;
    let mut timed = Vec::from_iter(entries.into_iter().map(|entry| {
        last = entry.created.as_deref().and_then(|text| OffsetDateTime::parse(text, &Rfc3339).ok()).or(last);
        (last, entry)
    }));
    timed.sort_by_key(|(time, _)| *time);
    Ok(timed.into_iter().map(|(_, entry)| entry).collect())
}

/// `false` once nobody reads the output.
fn show<'a>(entries: impl Iterator<Item = &'a Entry>, json: bool) -> Result<bool> {
    let mut lines = String::new();
    for entry in entries {
        let is_unnamed = |user: &&String| entry.message.as_ref().is_none_or(|text| !text.contains(*user));
        let by =
            entry.user.as_ref().filter(is_unnamed).map(|user| format!(" (by {user})")).unwrap_or_default();
        let [created, severity, message] =
            [&entry.created, &entry.severity, &entry.message.clone().or(entry.message_id.clone())]
                .map(|text| or_dash(text.as_deref()));
        lines += &if json {
            serde_json::to_string(entry)?
        } else {
            printable(&format!("{created}  {severity:8}  {message}{by}"))
        };
        lines.push('\n');
    }
    print_more(&lines)
}

/// Events only say when to read the log again, so nothing is lost with a stream, or shown twice.
async fn follow(tree: Tree<'_>, logs: &[Value], shown: Vec<Entry>, args: &Args) -> Result<()> {
    let service = tree.follow(tree.root.get("EventService")).await?;
    let (mut seen, mut stream, mut is_lost) = (HashSet::<Entry>::from_iter(shown), None, false);
    loop {
        if let (None, Some(uri)) = (&stream, text(&service, "ServerSentEventUri")) {
            stream = tree.client.events(uri, None).await.ok();
        }
        match read(tree, logs, args.severity).await {
            Ok(entries) => {
                if std::mem::take(&mut is_lost) {
                    eprintln!("The BMC answers again.");
                }
                if !show(entries.iter().filter(|entry| !seen.contains(*entry)), args.json)? {
                    return Ok(());
                }
                // A BMC that is starting may show an empty log for a moment.
                if !entries.is_empty() {
                    seen = entries.into_iter().collect();
                }
            }
            Err(error) if !may_pass(&error) => return Err(error),
            Err(error) => {
                stream = None;
                if !std::mem::replace(&mut is_lost, true) {
                    eprintln!("{}. Trying again.", printable(&error.to_string()));
                }
            }
        }
        wait_for_news(&mut stream).await;
    }
}

/// Trying a wrong password again would lock the account.
pub(super) fn may_pass(error: &anyhow::Error) -> bool {
    !matches!(error.downcast_ref(), Some(ClientError::Refused { status, .. }) if status.is_client_error())
}

async fn wait_for_news(stream: &mut Option<EventStream>) {
    let Some(events) = stream else { return sleep(POLL_INTERVAL).await };
    match timeout(QUIET_INTERVAL, events.next()).await {
        Ok(Ok(Some(_))) => {
            drop(timeout(GATHERING, async { while let Ok(Some(_)) = events.next().await {} }).await)
        }
        Ok(_) => {
            *stream = None;
            sleep(POLL_INTERVAL).await;
        }
        Err(_) => {}
    }
}
