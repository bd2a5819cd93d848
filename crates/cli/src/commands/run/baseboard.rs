//! `sideband run --baseboard`: a second board, which the first is told to aggregate as an operator would tell it.

use std::convert::Infallible;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use sideband_bmc::process;
use sideband_client::http::Url;
use sideband_client::{Redfish, Trust};
use sideband_redfish::CERTIFICATE_FILE;
use sideband_service::ADMIN;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, timeout};

use super::{Args, PASSWORD_FILE, simulate};
use crate::commands::simulation::Simulation;
use crate::output;

const SOURCES: &str = "/redfish/v1/AggregationService/AggregationSources";
/// For the host to take the source, and then to read it.
const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(250);

pub(super) struct Baseboard {
    args: Args,
    simulation: Simulation,
}

/// `None` if the board is wrong, which has then been said.
pub(super) fn load(args: &Args, board: &str, host: &Simulation) -> Result<Option<Baseboard>> {
    let simulation = args.simulation.for_companion(board, host.state.join("baseboard"));
    let listen = (Ipv4Addr::LOCALHOST, 0).into();
    let args = Args {
        simulation,
        listen,
        without: Vec::new(),
        serve_mctp: Default::default(),
        baseboard: None,
        lan: Default::default(),
        #[cfg(feature = "dbus")]
        dbus: None,
        capturing: Default::default(),
    };
    Ok(Simulation::load(&args.simulation)?.map(|simulation| Baseboard { args, simulation }))
}

impl Baseboard {
    pub(super) async fn beside(&self, args: &Args, host: &Simulation) -> Result<Infallible> {
        let listeners = (process::listen(args.listen).await?, process::listen(self.args.listen).await?);
        let (host_address, address) = (listeners.0.local_addr()?, listeners.1.local_addr()?);
        let (host_settled, settled) = (Notify::new(), Notify::new());
        let introduce = async {
            // The host then finds every module at its first reading.
            tokio::join!(host_settled.notified(), settled.notified());
            let start = Instant::now();
            let name = loop {
                match self.introduce(address, host, host_address).await {
                    Ok(name) => break name,
                    Err(error) if start.elapsed() > PATIENCE => {
                        return Err(error.context("cannot add the baseboard"));
                    }
                    Err(_) => sleep(POLL).await,
                }
            };
            let Simulation { platform, state, .. } = &self.simulation;
            output::print(&format!(
                "\nBaseboard {} is shown at https://{host_address}/redfish/v1/Systems/{name}_{}\n\
                 To lose it: sideband inject --state {} ac-off\n",
                platform.board,
                platform.system,
                state.display()
            ))?;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            failed = Box::pin(simulate(args, host, listeners.0, &host_settled)) => failed,
            failed = Box::pin(simulate(&self.args, &self.simulation, listeners.1, &settled)) => failed,
            failed = introduce => failed,
        }
    }

    /// Gives the source's name: that of the host's first baseboard, if its files have one.
    async fn introduce(&self, address: SocketAddr, host: &Simulation, mut at: SocketAddr) -> Result<String> {
        let read = |state: &Path, name: &str| {
            std::fs::read_to_string(state.join(name))
                .with_context(|| format!("cannot read {name} in {}", state.display()))
        };
        if at.ip().is_unspecified() {
            at.set_ip(if at.is_ipv4() { Ipv4Addr::LOCALHOST.into() } else { Ipv6Addr::LOCALHOST.into() });
        }
        let certificates = pem::parse_many(read(&host.state, CERTIFICATE_FILE)?)?;
        let trust = Trust::Only(certificates.into_iter().map(|it| it.into_contents().into()).collect());
        let url = Url::parse(&format!("https://{at}")).context("the host's address is no URL")?;
        let client = Redfish::new(url, trust, ADMIN, &read(&host.state, PASSWORD_FILE)?);
        let source = json!({
            "HostName": format!("https://{address}"),
            "UserName": ADMIN,
            "Password": read(&self.simulation.state, PASSWORD_FILE)?,
            "Oem": {"Sideband": {"CertificateString": read(&self.simulation.state, CERTIFICATE_FILE)?}},
        });
        let known = client.get(SOURCES).await?;
        let answer = match known.pointer("/Members/0/@odata.id").and_then(|uri| uri.as_str()) {
            Some(uri) => client.patch(uri, &source).await?,
            None => client.post(SOURCES, &source).await?,
        };
        let name = answer.body.get("Id").and_then(|id| id.as_str()).context("the source has no Id")?;
        // One that is slow or lost is no reason to stop, and the host's log tells of it.
        let _ = timeout(PATIENCE, until_online(&client, name)).await;
        Ok(name.into())
    }
}

async fn until_online(client: &Redfish, source: &str) {
    let is_online = |source: Value| source.pointer("/Status/State").is_some_and(|state| state == "Enabled");
    while !client.get(&format!("{SOURCES}/{source}")).await.is_ok_and(is_online) {
        sleep(POLL).await;
    }
}
