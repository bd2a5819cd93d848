//! `conform`: a run of rules, its progress and its reports.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, bail, ensure};
use sideband_bus::link::LinkSpec;
use sideband_conform::report::{self, terminal};
use sideband_conform::{DeviceArgs, Profile, Progress, Report, Run, Verdict, judge_fru, judge_link};
use sideband_probe::{LinkOptions, Session};
use tokio::signal::unix::{SignalKind, signal};

use crate::files::Destination;
use crate::output::{self, Outcome, Status, printable};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    pub reports: Reports,
    #[command(flatten)]
    pub link: LinkOptions,
    #[command(flatten)]
    pub device: DeviceArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Report")]
pub struct Reports {
    /// How disputed clauses are read: `reviewed`, or `draft` for the text as written
    #[arg(long, default_value_t)]
    profile: Profile,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
    /// Write one page that needs no other file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write OCP's Test and Validation output, version 2.0
    #[arg(long, value_name = "FILE")]
    ocp: Option<PathBuf>,
}

/// Judges the devices on a link, or a FRU image alone.
pub fn devices(target: Option<&str>, mut args: Args) -> Result<Outcome> {
    let link = match target.map(|target| (target, target.parse::<LinkSpec>())) {
        Some((_, Ok(link))) => Some(link),
        Some((file, Err(_))) if args.device.fru.is_none() && Path::new(file).is_file() => {
            args.device.fru = Some(file.into());
            None
        }
        Some((target, Err(cause))) => bail!("{target:?} is no FRU file, and no link: {cause}"),
        None => None,
    };
    ensure!(
        link.is_some() || !args.device.changes_devices(),
        "resets, caps, updates and power cycles need a link"
    );
    let options = args.device.load()?;
    let name = target.or(options.fru.as_ref().map(|fru| fru.name.as_str())).unwrap_or_default();
    let outcome = crate::block_on(args.reports.of(name, async |run| {
        let Some(link) = &link else {
            judge_fru(&options, run).await;
            return Ok(());
        };
        if args.device.changes_devices() {
            stop_gently(&options.interrupted)?;
        }
        Ok(judge_link(&Session::open(link, &args.link).await?, &options, run).await?)
    }))?;
    ensure!(!options.interrupted.load(Relaxed), "the run was interrupted");
    Ok(outcome)
}

/// The first signal lets the rule in hand put back what it changed. The second ends the program.
fn stop_gently(interrupted: &Arc<AtomicBool>) -> Result<()> {
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signals, interrupted) = (signal(kind)?, interrupted.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() && !interrupted.swap(true, Relaxed) {
                eprintln!("Putting back what was changed. Press Ctrl-C again to leave it changed.");
            }
            std::process::exit(2);
        });
    }
    Ok(())
}

impl Reports {
    /// Shows each verdict as `judge` reaches it, then writes the reports that were asked for.
    pub async fn of(
        &self,
        target: &str,
        judge: impl AsyncFnOnce(&mut Run<'_>) -> Result<()>,
    ) -> Result<Outcome> {
        let [html, junit, ocp] = [&self.html, &self.junit, &self.ocp]
            .map(|path| path.as_deref().map(Destination::open).transpose());
        let (html, junit, ocp) = (html?, junit?, ocp?);
        let mut display = Display { profile: self.profile, is_quiet: self.json, ..Display::default() };
        let mut run = Run::new(target, self.profile, move |progress| display.show(progress));
        judge(&mut run).await?;
        let report = run.finish();
        ensure!(!report.results.is_empty(), "none of the rules of --only applies here");
        if self.json {
            output::print_json(&report::json(&report))?;
        } else {
            output::print_lines([String::new()].into_iter().chain(terminal::summary(&report)))?;
        }
        let write = |file: Option<Destination>, format: fn(&Report) -> String| {
            file.map_or(Ok(()), |file| file.fill(&format(&report)))
        };
        let written = [
            write(html, report::html),
            write(junit, report::junit),
            write(ocp, |report| {
                report::ocp(
                    report,
                    &without_password(std::env::args_os().map(|it| it.to_string_lossy().into())),
                )
            }),
        ];
        written.into_iter().collect::<Result<()>>()?;
        Ok(if report.failed() { Outcome::FailedCheck } else { Outcome::Good })
    }
}

/// The commands for a bench's power may hold passwords too.
fn without_password(arguments: impl Iterator<Item = String>) -> String {
    const HIDDEN: [&str; 6] =
        ["--password", "--power-off", "--power-on", "--ac-off", "--ac-on", "--pcie-rescan"];
    let mut is_value = false;
    let hide = |argument: String| match argument.split_once('=') {
        _ if std::mem::replace(&mut is_value, HIDDEN.contains(&argument.as_str())) => "***".to_owned(),
        Some((name, _)) if HIDDEN.contains(&name) => format!("{name}=***"),
        _ => argument,
    };
    Vec::from_iter(arguments.map(hide)).join(" ")
}

#[derive(Default)]
struct Display {
    profile: Profile,
    /// Standard output is kept for JSON.
    is_quiet: bool,
    planned: usize,
    finished: usize,
    subject: String,
    status: Status,
}

impl Display {
    fn show(&mut self, progress: Progress<'_>) {
        match progress {
            Progress::Planned(more) => self.planned += more,
            Progress::Started { rule, subject } => {
                self.status.show(&format!(
                    "[{}/{}] {} on {subject}",
                    self.finished + 1,
                    self.planned,
                    rule.id
                ));
            }
            Progress::Finished(_) if self.is_quiet => self.finished += 1,
            Progress::Finished(result) => {
                self.finished += 1;
                self.status.clear();
                let mut text = String::new();
                if self.subject != result.subject {
                    self.subject.clone_from(&result.subject);
                    text += &format!(
                        "{}{}\n",
                        if self.finished > 1 { "\n" } else { "" },
                        printable(&result.subject)
                    );
                }
                for (index, line) in terminal::result(result, self.profile).iter().enumerate() {
                    let margin =
                        if index == 0 { coloured(result.verdict) } else { " ".repeat(VERDICT_WIDTH + 9) };
                    text += &format!("  {margin} {}\n", printable(line));
                }
                // The summary meets the same error, and reports it.
                let _ = output::print(&text);
            }
        }
    }
}

const VERDICT_WIDTH: usize = "not-applicable".len();

fn coloured(verdict: Verdict) -> String {
    let colour = match verdict {
        Verdict::Pass => "32",
        Verdict::Fail => "1;31",
        Verdict::Warn => "33",
        Verdict::Skipped => "36",
        Verdict::NotApplicable => "2",
    };
    let wants_colour =
        std::io::IsTerminal::is_terminal(&std::io::stdout()) && std::env::var_os("NO_COLOR").is_none();
    if wants_colour {
        format!("\x1b[{colour}m{verdict:VERDICT_WIDTH$}\x1b[0m")
    } else {
        format!("{verdict:VERDICT_WIDTH$}")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_password_reaches_a_report() {
        let typed = ["conform", "--password", "a=b", "--password=c", "--ac-on", "pdu -p d", "--json"]
            .map(String::from);
        assert_eq!(
            super::without_password(typed.into_iter()),
            "conform --password *** --password=*** --ac-on *** --json"
        );
    }
}
