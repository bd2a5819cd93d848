//! `sideband status`: each system and chassis of a Redfish BMC, and what is wrong.

use anyhow::Result;
use serde::Serialize;
use serde_json::Value;

use super::readings::{self, Vitals, health, quantity, rank};
use super::tree::{self, Tree};
use super::{Login, list, or_dash, text};
use crate::output::{Outcome, print, print_json, printable, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    /// Exit with 1 if anything has the health Warning or Critical
    #[arg(long)]
    check: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report {
    systems: Vec<Summary>,
    managers: Vec<Summary>,
    chassis: Vec<Chassis>,
}

#[derive(Serialize)]
struct Summary {
    id: String,
    uri: String,
    state: Option<String>,
    health: Option<String>,
    power_state: Option<String>,
    model: Option<String>,
    serial_number: Option<String>,
    firmware_version: Option<String>,
    problems: Vec<String>,
}

#[derive(Serialize)]
struct Chassis {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    vitals: Vitals,
    attestation: Option<&'static str>,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    let report = args.login.with_service(async |client, root| survey(Tree { client, root }).await)?;
    if args.json {
        print_json(&report)?;
    } else {
        print(&report.text())?;
    }
    Ok(if args.check && report.everything().any(Summary::is_ailing) {
        Outcome::FailedCheck
    } else {
        Outcome::Good
    })
}

async fn survey(tree: Tree<'_>) -> Result<Report> {
    let (chassis, integrities) = (tree.top("Chassis").await?, tree.top("ComponentIntegrity").await?);
    Ok(Report {
        systems: tree.top("Systems").await?.iter().map(Summary::of).collect(),
        managers: tree.top("Managers").await?.iter().map(Summary::of).collect(),
        chassis: tree::all(chassis.iter().map(|chassis| examine(tree, chassis, &integrities))).await?,
    })
}

async fn examine(tree: Tree<'_>, chassis: &Value, integrities: &[Value]) -> Result<Chassis> {
    let (mut summary, processor) = (Summary::of(chassis), readings::processor(tree, chassis).await?);
    let device = match list(chassis, "Links/Switches") {
        [only] if processor.is_null() => tree.follow(Some(only)).await?,
        _ => processor.clone(),
    };
    summary.firmware_version = text(&device, "FirmwareVersion").map(Into::into);
    if summary.is_ailing() {
        for sensor in readings::sensors(tree, chassis).await? {
            if let Some(health) = sensor.health.filter(|health| rank(health) > 0) {
                summary.problems.push(format!(
                    "{} is {health}, at {}",
                    sensor.name,
                    quantity(sensor.reading, &sensor.units)
                ));
            }
        }
    }
    let is_of_it = |integrity: &&Value| {
        let target = text(integrity, "TargetComponentURI");
        // A chassis of one device may be attested as any of its parts. A server's TPM does not speak for the server.
        let below = format!("{}/", tree::uri(chassis));
        let is_part = |target: &str| !device.is_null() && target.starts_with(&below);
        target.is_some_and(|target| [chassis, &device].map(tree::uri).contains(&target) || is_part(target))
    };
    let attestation = integrities.iter().find(is_of_it).map(|integrity| {
        match text(integrity, "SPDM/IdentityAuthentication/ResponderAuthentication/VerificationStatus") {
            // A device that is silent, off or gone keeps its last verdict.
            Some("Success") if summary.state.as_deref().is_some_and(|state| state != "Enabled") => {
                "passed earlier"
            }
            Some("Success") => "passed",
            Some("Failed") => "failed",
            None if text(integrity, "Status/State") == Some("Starting") => "pending",
            _ => "unverified",
        }
    });
    Ok(Chassis { summary, vitals: readings::vitals(tree, chassis, &processor).await?, attestation })
}

impl Summary {
    fn of(resource: &Value) -> Self {
        let said = |path| text(resource, path).map(String::from);
        let conditions = list(resource, "Status/Conditions").iter();
        Self {
            id: tree::id(resource).into(),
            uri: tree::uri(resource).into(),
            state: said("Status/State"),
            health: health(resource).map(Into::into),
            power_state: said("PowerState"),
            model: said("Model"),
            serial_number: said("SerialNumber"),
            firmware_version: said("FirmwareVersion").or_else(|| said("BiosVersion")),
            problems: conditions
                .filter_map(|it| Some(text(it, "Message").or(text(it, "MessageId"))?.into()))
                .collect(),
        }
    }

    fn is_ailing(&self) -> bool {
        self.health.as_deref().is_some_and(|health| rank(health) > 0)
    }
}

impl Report {
    fn everything(&self) -> impl Iterator<Item = &Summary> {
        self.systems.iter().chain(&self.managers).chain(self.chassis.iter().map(|chassis| &chassis.summary))
    }

    fn text(&self) -> String {
        let cell = |text: &Option<String>| or_dash(text.as_deref());
        let owner = |kind: &str, it: &Summary| {
            let [power, health, model, serial, firmware] =
                [&it.power_state, &it.health, &it.model, &it.serial_number, &it.firmware_version].map(cell);
            [kind.into(), it.id.clone(), power, health, model, serial, firmware]
        };
        let owners = std::iter::once(
            ["KIND", "ID", "POWER", "HEALTH", "MODEL", "SERIAL", "FIRMWARE"].map(String::from),
        )
        .chain(self.systems.iter().map(|it| owner("system", it)))
        .chain(self.managers.iter().map(|it| owner("manager", it)));
        let chassis = self.chassis.iter().map(|Chassis { summary, vitals, attestation }| {
            [
                summary.id.clone(),
                cell(&summary.state),
                cell(&summary.health),
                quantity(vitals.temperature_celsius, "Cel"),
                quantity(vitals.power_watts, "W"),
                quantity(vitals.power_cap_watts, "W"),
                or_dash(*attestation),
                cell(&summary.firmware_version),
                cell(&summary.model),
                cell(&summary.serial_number),
            ]
        });
        let titles = [
            "CHASSIS",
            "STATE",
            "HEALTH",
            "TEMP",
            "POWER",
            "CAP",
            "ATTESTATION",
            "FIRMWARE",
            "MODEL",
            "SERIAL",
        ];
        let problems: String = self
            .everything()
            .flat_map(|it| {
                it.problems.iter().map(|problem| printable(&format!("{}: {problem}", it.id)) + "\n")
            })
            .collect();
        let parts =
            [table(owners), table(std::iter::once(titles.map(String::from)).chain(chassis)), problems];
        parts.join("\n").trim_end().to_owned() + "\n"
    }
}
