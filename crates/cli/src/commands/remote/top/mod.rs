//! `sideband top`: every chassis, or one's sensors, with their recent history.

mod history;
mod screen;

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use anyhow::{Context, Result};
use console::style;
use serde::Serialize;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::time::{Instant, sleep_until, timeout};

use super::logs::may_pass;
use super::readings::{self, Sensor, Vitals, health, quantity};
use super::tree::{self, Tree};
use super::{Login, or_dash, text};
use crate::output::{Outcome, print_more, printable, table};
use history::Histories;
use screen::Screen;

/// A round that takes longer counts as a lost connection.
const PATIENCE: Duration = Duration::from_secs(15);
/// What a row takes beside its name and its sparklines.
const FIXED_WIDTH: usize = 42;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    /// The ID or URI of a chassis, to watch each of its sensors
    chassis: Option<String>,
    /// Seconds between samples
    #[arg(long, value_name = "SECONDS", default_value_t = 2, value_parser = clap::value_parser!(u64).range(1..=3600))]
    interval: u64,
    /// Print so many samples one after another, and stop
    #[arg(long, short = 'n', value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Print one line of JSON for each sample
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Sample {
    Chassis(Vec<Row>),
    Sensors(Vec<Sensor>),
}

#[derive(Serialize)]
struct Row {
    id: String,
    state: Option<String>,
    health: Option<String>,
    #[serde(flatten)]
    vitals: Vitals,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    args.login.with_service(async |client, root| {
        let tree = Tree { client, root };
        let all = tree.top("Chassis").await?;
        let only = args
            .chassis
            .as_ref()
            .map(|name| tree::choose(&all, name, "is a chassis", |it| it))
            .transpose()?;
        if stdout().is_terminal() && !args.json && args.count.is_none() {
            let screen = Screen::open()?;
            tokio::select! {
                ended = watch(tree, only, args, Some(&screen)) => ended?,
                ended = screen.quit() => ended?,
            }
        } else {
            watch(tree, only, args, None).await?;
        }
        Ok(Outcome::Good)
    })
}

async fn watch(tree: Tree<'_>, only: Option<&Value>, args: &Args, screen: Option<&Screen>) -> Result<()> {
    let (mut histories, mut processors) = (Histories::default(), Vec::new());
    let mut last = (String::new(), String::new());
    for left in (0..args.count.unwrap_or(u64::MAX)).rev() {
        let next = Instant::now() + Duration::from_secs(args.interval);
        let taken =
            timeout(PATIENCE, sample(tree, only, &mut processors)).await.context("the BMC does not answer");
        let now = OffsetDateTime::now_utc().replace_nanosecond(0)?.format(&Rfc3339)?;
        let room = screen.map_or(100, Screen::width).saturating_sub(FIXED_WIDTH);
        let shown = match taken.and_then(|taken| taken) {
            Ok(sample) if args.json => {
                json!({"time": now, (if only.is_some() { "sensors" } else { "chassis" }): sample}).to_string()
            }
            Ok(sample) => {
                last = (now, sample.draw(&mut histories, room));
                let title =
                    printable(&format!("{} at {}", only.map_or(args.login.url.as_str(), tree::id), last.0));
                format!("{title}{}\n\n{}", if screen.is_some() { "  q quits" } else { "" }, coloured(&last.1))
            }
            Err(error) if screen.is_none() || !may_pass(&error) => return Err(error),
            Err(error) => {
                histories.miss();
                let alarm = printable(&format!("STALE since {}: {error}", last.0));
                let old = last.1.lines().map(|line| format!("{}\n", style(line).dim()));
                format!("{}\n\n{}", style(alarm).red().reverse(), old.collect::<String>())
            }
        };
        if !print_more(&screen.map_or_else(|| format!("{shown}\n"), |screen| screen.frame(&shown)))?
            || left == 0
        {
            break;
        }
        sleep_until(next).await;
    }
    Ok(())
}

/// `processors` keeps each chassis's processor, by the link to it, from one round to the next.
async fn sample(
    tree: Tree<'_>,
    only: Option<&Value>,
    processors: &mut Vec<(Value, Value)>,
) -> Result<Sample> {
    if let Some(chassis) = only {
        return Ok(Sample::Sensors(readings::sensors(tree, chassis).await?));
    }
    let all = tree.top("Chassis").await?;
    let links = |chassis: &Value| chassis.pointer("/Links/Processors").cloned().unwrap_or_default();
    if !all.iter().map(links).eq(processors.iter().map(|(link, _)| link.clone())) {
        let found = tree::all(all.iter().map(|chassis| readings::processor(tree, chassis))).await?;
        *processors = all.iter().map(links).zip(found).collect();
    }
    let rows = all.iter().zip(processors.iter()).map(|(chassis, (_, processor))| async move {
        Ok::<_, anyhow::Error>(Row {
            id: tree::id(chassis).into(),
            state: text(chassis, "Status/State").map(Into::into),
            health: health(chassis).map(Into::into),
            vitals: readings::vitals(tree, chassis, processor).await?,
        })
    });
    Ok(Sample::Chassis(tree::all(rows).await?))
}

impl Sample {
    /// `room` is for the name and the sparklines of a row.
    fn draw(&self, histories: &mut Histories, room: usize) -> String {
        match self {
            Self::Chassis(rows) => {
                let room = room
                    .saturating_sub(rows.iter().map(|row| row.id.len()).fold("CHASSIS".len(), usize::max));
                let titles = ["CHASSIS", "HEALTH", "TEMP", "", "POWER", "CAP", ""].map(String::from);
                table(std::iter::once(titles).chain(rows.iter().map(|Row { id, state, health, vitals }| {
                    let state = match state.as_deref() {
                        Some("Enabled") => None,
                        Some("UnavailableOffline") => Some("Offline"),
                        Some("StandbyOffline") => Some("Off"),
                        other => other,
                    };
                    [
                        id.clone(),
                        format!("{:8}", or_dash(state.or(health.as_deref()))),
                        format!("{:>8}", quantity(vitals.temperature_celsius, "Cel")),
                        histories.add(format!("{id} temperature"), vitals.temperature_celsius, room / 2),
                        format!("{:>6}", quantity(vitals.power_watts, "W")),
                        format!("{:>6}", quantity(vitals.power_cap_watts, "W")),
                        histories.add(format!("{id} power"), vitals.power_watts, room / 2),
                    ]
                })))
            }
            Self::Sensors(sensors) => {
                let room = room.saturating_sub(sensors.iter().map(|it| it.name.len()).max().unwrap_or(0));
                let titles = ["SENSOR", "HEALTH", "READING", ""].map(String::from);
                table(std::iter::once(titles).chain(sensors.iter().enumerate().map(|(index, sensor)| {
                    [
                        sensor.name.clone(),
                        or_dash(sensor.health.as_deref()),
                        quantity(sensor.reading, &sensor.units),
                        histories.add(format!("{index} {}", sensor.name), sensor.reading, room),
                    ]
                })))
            }
        }
    }
}

fn coloured(table: &str) -> String {
    let line = |(index, line): (usize, &str)| {
        let has = |word: &str| line.contains(&format!("  {word}  "));
        let styled = match index {
            0 => style(line).bold(),
            _ if has("Critical") || has("Offline") => style(line).red(),
            _ if has("Warning") => style(line).yellow(),
            _ => style(line),
        };
        format!("{styled}\n")
    };
    table.lines().enumerate().map(line).collect()
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;
    use crate::commands::remote::tests::client_of_a_silent_bmc;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        top: Args,
    }

    #[tokio::test(start_paused = true)]
    async fn a_round_is_given_up_after_15_seconds() {
        let ((client, _bmc), start) = (client_of_a_silent_bmc(), Instant::now());
        let (root, line) =
            (json!({"Chassis": {"@odata.id": "/c"}}), Line::parse_from(["top", "--url", "unused"]));
        let error = watch(Tree { client: &client, root: &root }, None, &line.top, None).await.unwrap_err();
        assert_eq!((error.to_string().as_str(), start.elapsed().as_secs()), ("the BMC does not answer", 15));
    }
}
