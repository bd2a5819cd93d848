//! `sideband cap`: lists a Redfish BMC's power caps, or sets one and reads it back.

use std::str::FromStr;

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::readings::quantity;
use super::tree::{self, Tree};
use super::{Login, finish, number, text, with_force};
use crate::output::{Outcome, print, print_json, table};

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    /// The ID or URI of a chassis or a processor. Without it, every cap is listed
    target: Option<String>,
    /// The new cap in watts, or `default`. Without it, the present one is shown
    watts: Option<Wanted>,
    /// On Sideband, set it although the attestation policy refuses the device
    #[arg(long, requires = "watts")]
    force: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Wanted {
    Watts(u32),
    Default,
}

/// Where a cap is written.
#[derive(Clone, Copy)]
enum Form {
    Control,
    Metrics,
    /// The older `Power`.
    Power,
}

#[derive(Serialize)]
struct Cap {
    id: String,
    uri: String,
    power_watts: Option<f64>,
    cap_watts: Option<f64>,
    min_watts: Option<f64>,
    max_watts: Option<f64>,
    default_watts: Option<f64>,
    /// A cap that is set, and switched off.
    disabled: bool,
    #[serde(skip)]
    owner: Value,
    #[serde(skip)]
    setting: (Form, String),
}

impl FromStr for Wanted {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("default") {
            return Ok(Self::Default);
        }
        let watts = text.trim_end_matches(['W', 'w']).trim().parse().ok().filter(|watts| *watts > 0);
        watts.map(Self::Watts).ok_or("give whole watts above zero, such as 450, or `default`")
    }
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    args.login.with_service(async |client, root| {
        let tree = Tree { client, root };
        let owners =
            [tree.top("Chassis").await?, tree.below(&tree.top("Systems").await?, "Processors").await?]
                .concat();
        let caps: Vec<_> =
            tree::all(owners.iter().map(|owner| read(tree, owner))).await?.into_iter().flatten().collect();
        let Some(target) = &args.target else {
            ensure!(!caps.is_empty() || args.json, "this BMC has nothing that has a power cap");
            if args.json { print_json(&caps) } else { print(&rows(&caps)) }?;
            return Ok(Outcome::Good);
        };
        let cap = tree::choose(&caps, target, "has a power cap", |cap| &cap.owner)?;
        let show =
            |cap: &Cap| if args.json { print_json(cap) } else { print(&rows(std::slice::from_ref(cap))) };
        let Some(wanted) = args.watts else { return show(cap).map(|()| Outcome::Good) };
        let watts = cap.admit(wanted)?;
        let answer =
            client.patch_current(&cap.setting.1, &with_force(cap.request(watts), args.force)).await?;
        if finish(client, answer).await? == Outcome::FailedCheck {
            return Ok(Outcome::FailedCheck);
        }
        let after = read(tree, &cap.owner).await?.context("the cap has gone since it was set")?;
        show(&after)?;
        if after.cap_watts != Some(watts.into()) {
            eprintln!("note: asked for {watts} W, and the BMC now says {}", quantity(after.cap_watts, "W"));
        }
        Ok(Outcome::Good)
    })
}

async fn read(tree: Tree<'_>, owner: &Value) -> Result<Option<Cap>> {
    let metrics = tree.follow(owner.get("EnvironmentMetrics")).await?;
    let mut power_watts = number(&metrics, "PowerWatts/Reading");
    let (limit, setting) = if let Some(excerpt) = metrics.get("PowerLimitWatts").filter(|it| it.is_object()) {
        // By DMTF's privileges an operator may set a processor's metrics, but no control.
        match text(excerpt, "DataSourceUri").filter(|_| owner.get("ChassisType").is_some()) {
            Some(control) => (tree.client.get(control).await?, (Form::Control, control.into())),
            None => (excerpt.clone(), (Form::Metrics, tree::uri(&metrics).into())),
        }
    } else {
        let power = tree.follow(owner.get("Power")).await?;
        let Some(limit) = power.pointer("/PowerControl/0/PowerLimit") else { return Ok(None) };
        power_watts = number(&power, "PowerControl/0/PowerConsumedWatts");
        (json!({"SetPoint": limit.get("LimitInWatts")}), (Form::Power, tree::uri(&power).into()))
    };
    Ok(Some(Cap {
        id: tree::id(owner).into(),
        uri: tree::uri(owner).into(),
        power_watts,
        cap_watts: number(&limit, "SetPoint"),
        min_watts: number(&limit, "AllowableMin"),
        max_watts: number(&limit, "AllowableMax"),
        default_watts: number(&limit, "DefaultSetPoint"),
        disabled: text(&limit, "ControlMode") == Some("Disabled"),
        owner: owner.clone(),
        setting,
    }))
}

impl Cap {
    fn admit(&self, wanted: Wanted) -> Result<u32> {
        let watts = match wanted {
            Wanted::Watts(watts) => watts,
            Wanted::Default => {
                self.default_watts.with_context(|| format!("the BMC names no default for {}", self.id))?
                    as u32
            }
        };
        let range = self.min_watts.unwrap_or(0.0)..=self.max_watts.unwrap_or(f64::MAX);
        let [min, max] = [self.min_watts, self.max_watts].map(|limit| quantity(limit, "W"));
        ensure!(range.contains(&f64::from(watts)), "{} takes a cap from {min} to {max}", self.id);
        Ok(watts)
    }

    fn request(&self, watts: u32) -> Value {
        let control = match self.disabled {
            true => json!({"SetPoint": watts, "ControlMode": "Automatic"}),
            false => json!({"SetPoint": watts}),
        };
        match self.setting.0 {
            Form::Control => control,
            Form::Metrics => json!({"PowerLimitWatts": control}),
            Form::Power => json!({"PowerControl": [{"PowerLimit": {"LimitInWatts": watts}}]}),
        }
    }
}

fn rows(caps: &[Cap]) -> String {
    let row = |cap: &Cap| {
        let [power, limit, min, max, default] =
            [cap.power_watts, cap.cap_watts, cap.min_watts, cap.max_watts, cap.default_watts]
                .map(|it| quantity(it, "W"));
        [cap.id.clone(), power, if cap.disabled { "off".into() } else { limit }, min, max, default]
    };
    let titles = ["ID", "POWER", "CAP", "MIN", "MAX", "DEFAULT"].map(String::from);
    table(std::iter::once(titles).chain(caps.iter().map(row)))
}
