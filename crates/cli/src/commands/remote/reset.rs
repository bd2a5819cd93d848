//! `sideband reset`: the `Reset` action of a system, processor, chassis or manager.

use std::io::{IsTerminal, stdin};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::tree::{self, Tree};
use super::{Login, finish, list, text, with_force};
use crate::output::{Outcome, print, print_json, printable, table};

const ACTIONS: [&str; 4] = ["#ComputerSystem.Reset", "#Processor.Reset", "#Chassis.Reset", "#Manager.Reset"];
/// Without `--type`, the first of these that the target takes.
const RESTARTS: [&str; 2] = ["GracefulRestart", "ForceRestart"];

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    login: Login,
    /// The ID or URI of a system, processor, chassis or manager. Without it, they are listed
    target: Option<String>,
    /// Redfish's ResetType, such as On or ForceOff [default: GracefulRestart, or else ForceRestart]
    #[arg(long = "type", value_name = "TYPE", requires = "target")]
    kind: Option<String>,
    /// Do not ask first. It asks only at a terminal
    #[arg(long, short)]
    yes: bool,
    /// On Sideband, reset a device although the attestation policy refuses it
    #[arg(long, requires = "target")]
    force: bool,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    args.login.with_service(async |client, root| {
        let tree = Tree { client, root };
        let systems = tree.top("Systems").await?;
        let processors = tree.below(&systems, "Processors").await?;
        let mut all = [systems, processors, tree.top("Chassis").await?, tree.top("Managers").await?].concat();
        all.retain(|resource| action(resource).is_some());
        let Some(name) = &args.target else { return show_all(tree, &all, args.json).await };
        let target = tree::choose(&all, name, "can be reset", |resource| resource)?;
        let (id, uri) = (tree::id(target), tree::uri(target));
        let kind = choose_type(id, args.kind.as_deref(), &types(tree, target).await?)?;
        if !args.yes && stdin().is_terminal() {
            eprint!(
                "{}",
                printable(&format!("{kind} of {uri}. Work that runs on it may be lost. Go on? [y/N] "))
            );
            let answer = stdin().lines().next().transpose()?.unwrap_or_default();
            ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was reset");
        }
        let action =
            action(target).and_then(|action| text(action, "target")).context("its action has no target")?;
        let answer = client.post(action, &with_force(json!({"ResetType": kind}), args.force)).await?;
        let outcome = finish(client, answer).await?;
        if args.json {
            print_json(&json!({"id": id, "uri": uri, "type": kind, "accepted": outcome == Outcome::Good}))?;
        } else if outcome == Outcome::Good {
            print(&(printable(&format!("{id}: the BMC has accepted {kind}")) + "\n"))?;
        }
        Ok(outcome)
    })
}

fn action(resource: &Value) -> Option<&Value> {
    ACTIONS.iter().find_map(|name| resource.get("Actions")?.get(name))
}

/// Empty if the BMC does not say.
async fn types(tree: Tree<'_>, resource: &Value) -> Result<Vec<String>> {
    let names =
        |values: &[Value]| values.iter().filter_map(Value::as_str).map(String::from).collect::<Vec<_>>();
    let action = action(resource).unwrap_or(&Value::Null);
    let listed = list(action, "ResetType@Redfish.AllowableValues");
    let Some(info) = text(action, "@Redfish.ActionInfo").filter(|_| listed.is_empty()) else {
        return Ok(names(listed));
    };
    let info = tree.client.get(info).await?;
    let parameter = list(&info, "Parameters").iter().find(|it| text(it, "Name") == Some("ResetType"));
    Ok(parameter.map(|it| names(list(it, "AllowableValues"))).unwrap_or_default())
}

fn choose_type(id: &str, wanted: Option<&str>, allowed: &[String]) -> Result<String> {
    let wanted = wanted.map_or(RESTARTS.to_vec(), |wanted| vec![wanted]);
    let found = wanted.into_iter().find_map(|wanted| match allowed {
        [] => Some(wanted.to_owned()),
        _ => allowed.iter().find(|kind| kind.eq_ignore_ascii_case(&wanted.replace('-', ""))).cloned(),
    });
    found.with_context(|| format!("{id} takes only these, by --type: {}", allowed.join(", ")))
}

async fn show_all(tree: Tree<'_>, all: &[Value], json: bool) -> Result<Outcome> {
    let types = tree::all(all.iter().map(|resource| types(tree, resource))).await?;
    let each = all.iter().zip(types).map(|(it, types)| (tree::id(it), tree::uri(it), types));
    if json {
        print_json(&Value::from_iter(
            each.map(|(id, uri, types)| json!({"id": id, "uri": uri, "types": types})),
        ))?;
    } else {
        let rows = each.map(|(id, uri, types)| [id.into(), uri.into(), types.join(", ")]);
        print(&table(std::iter::once(["ID", "URI", "TYPES"].map(String::from)).chain(rows)))?;
    }
    Ok(Outcome::Good)
}
