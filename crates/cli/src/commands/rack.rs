//! `sideband rack`: many of `sideband run`, each a process of its own, and a Prometheus configuration for them.

use std::convert::Infallible;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use sideband_bmc::process::{self, PASSWORD_VARIABLE};
use sideband_redfish::CERTIFICATE_FILE;
use sideband_service::ADMIN;
use sideband_store::{Access, Store};
use tokio::time::sleep;

use super::board;
use super::run::{PASSWORD_FILE, admin_password, quote_path};
use super::simulation::Simulation;
use crate::output::{self, Outcome};

const ALERTS: &str = include_str!("../../../../monitoring/alerts.yml");
const ALERTS_FILE: &str = "alerts.yml";
const CONFIGURATION_FILE: &str = "prometheus.yml";
const CERTIFICATES_FILE: &str = "certificates.pem";
const LOG_FILE: &str = "run.log";
const LOOK_INTERVAL: Duration = Duration::from_millis(250);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An example board's name, or a board's folder
    #[arg(default_value = "arm-node")]
    board: String,
    /// How many to start
    #[arg(long, value_name = "COUNT", default_value_t = 36, value_parser = clap::value_parser!(u16).range(1..=99))]
    nodes: u16,
    /// The first node's port, from which the others count up. With 0, each takes any free one
    #[arg(long, value_name = "PORT", default_value_t = 9401)]
    first_port: u16,
    /// The SKU of every node, in place of the board's default
    #[arg(long, value_name = "ID")]
    chassis_id: Option<String>,
    /// For every node: a built-in scenario, or a scenario file
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    scenario: String,
    /// Holds each node's state folder, and Prometheus's files
    #[arg(long, value_name = "DIR", default_value = ".sideband/rack")]
    state: PathBuf,
}

/// Stopped when dropped.
struct Node {
    name: String,
    state: PathBuf,
    process: Child,
}

pub(crate) fn run(args: &Args) -> Result<Outcome> {
    ensure!(
        args.first_port.checked_add(args.nodes - 1).is_some(),
        "the last node's port would be above 65535"
    );
    // A mistake in the board or the scenario is said once, and not by every node.
    let Some(board) = board::load(&args.board, None)? else { return Ok(Outcome::FailedCheck) };
    let Some(simulation) = Simulation::of(&board, args.chassis_id.as_deref(), &args.scenario, &args.state)?
    else {
        return Ok(Outcome::FailedCheck);
    };
    process::run_until_stopped(serve(args, &simulation))?;
    eprintln!("\nStopped.");
    Ok(Outcome::Good)
}

async fn serve(args: &Args, Simulation { state, platform, .. }: &Simulation) -> Result<Infallible> {
    let store = Store::open(state)?;
    let lock = File::create(state.join("rack.lock"))?;
    ensure!(
        lock.try_lock().is_ok(),
        "a rack is running in {} already. Give another --state",
        state.display()
    );
    let (password, _) = admin_password(&store)?;
    store.write(PASSWORD_FILE, password.as_bytes(), Access::Secret)?;
    eprintln!("Starting {} nodes of {}.", args.nodes, platform.board);
    let nodes = (0..args.nodes).map(|index| Node::start(args, state, index, &password));
    let mut nodes = nodes.collect::<Result<Vec<_>>>()?;
    let (mut targets, mut certificates) = (Vec::new(), String::new());
    for node in &mut nodes {
        targets.push((node.name.clone(), node.address().await?));
        certificates += &fs::read_to_string(node.state.join(CERTIFICATE_FILE))?;
    }
    let configuration = configuration(state, &targets);
    for (name, text) in
        [(CERTIFICATES_FILE, &*certificates), (ALERTS_FILE, ALERTS), (CONFIGURATION_FILE, &configuration)]
    {
        fs::write(state.join(name), text)
            .with_context(|| format!("cannot write {name} in {}", state.display()))?;
    }
    output::print(&configuration)?;
    let (folder, first) = (quote_path(&args.state), targets.first().map_or("", |(_, address)| address));
    let sku = process::choose_sku(platform, args.chassis_id.as_deref());
    eprintln!(
        "\nEvery node is up. The first is https://{first}/. The password of {ADMIN} is in {folder}/{PASSWORD_FILE}.\n"
    );
    eprintln!("In another terminal, try:");
    eprintln!(
        "  prometheus --config.file {folder}/{CONFIGURATION_FILE} --storage.tsdb.path {folder}/tsdb --web.listen-address 127.0.0.1:9090"
    );
    if let Some(slot) = sku.slots.first() {
        eprintln!("  sideband inject --state {folder}/node01 fault {} overheat", slot.name);
    }
    eprintln!("\nPress Ctrl-C to stop.");
    // As in a real rack, the others go on when one dies.
    while !nodes.is_empty() {
        sleep(LOOK_INTERVAL).await;
        nodes.retain_mut(|node| node.check().inspect_err(|error| eprintln!("{error}")).is_ok());
    }
    bail!("every node has ended")
}

impl Node {
    fn start(args: &Args, rack: &Path, index: u16, password: &str) -> Result<Self> {
        let name = format!("node{:02}", index + 1);
        let (state, port) =
            (rack.join(&name), if args.first_port == 0 { 0 } else { args.first_port + index });
        // The node would say so too, and advise a flag that a rack does not have.
        TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .with_context(|| format!("{name} cannot have port {port}. Give another --first-port"))?;
        Store::open(&state)?;
        let log = File::create(state.join(LOG_FILE))?;
        let mut command = Command::new(std::env::current_exe()?);
        command.args([
            "run",
            &args.board,
            "--scenario",
            &args.scenario,
            "--listen",
            &format!("127.0.0.1:{port}"),
        ]);
        command
            .args(args.chassis_id.iter().flat_map(|id| ["--chassis-id", id.as_str()]))
            .arg("--state")
            .arg(&state);
        command.env(PASSWORD_VARIABLE, password).stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        Ok(Self { process: command.spawn().with_context(|| format!("cannot start {name}"))?, name, state })
    }

    fn log(&self) -> String {
        fs::read_to_string(self.state.join(LOG_FILE)).unwrap_or_default()
    }

    fn check(&mut self) -> Result<()> {
        let Some(status) = self.process.try_wait()? else { return Ok(()) };
        bail!(
            "{} has ended ({status}). It last said: {}",
            self.name,
            self.log().lines().next_back().unwrap_or("nothing")
        )
    }

    /// Once its slots have come up.
    async fn address(&mut self) -> Result<String> {
        loop {
            if let Some((address, _)) =
                self.log().split_once("Redfish  https://").and_then(|(_, url)| url.split_once('/'))
            {
                return Ok(address.into());
            }
            sleep(LOOK_INTERVAL).await;
            self.check()?;
        }
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), Signal::TERM);
            let _ = self.process.wait();
        }
    }
}

fn configuration(state: &Path, targets: &[(String, String)]) -> String {
    // A JSON string is a YAML one, whatever a path holds.
    let path = |name: &str| json!(state.join(name).to_string_lossy());
    let (alerts, certificates, password) = (path(ALERTS_FILE), path(CERTIFICATES_FILE), path(PASSWORD_FILE));
    let mut text = format!(
        "\
global:
  scrape_interval: 5s
  evaluation_interval: 5s
rule_files:
  - {alerts}
scrape_configs:
  - job_name: sideband
    scheme: https
    tls_config:
      ca_file: {certificates}
    basic_auth:
      username: {ADMIN}
      password_file: {password}
    static_configs:
"
    );
    for (name, address) in targets {
        text += &format!("      - {{targets: [\"{address}\"], labels: {{instance: {name}}}}}\n");
    }
    text
}
