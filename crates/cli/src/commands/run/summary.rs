//! What `run` prints once the slots have come up.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use sideband_model::inventory::{Inventory, Module, ModuleState, Topology};
use sideband_redfish::CERTIFICATE_FILE;
use sideband_service::{ADMIN, Service};
use tokio::time::{sleep, timeout};

use super::PASSWORD_FILE;
use crate::output;

/// A slot that has not answered by then is shown as it is, and so is one that is still starting at the limit.
const FIRST_ANSWER: Duration = Duration::from_secs(3);
const LIMIT: Duration = Duration::from_secs(30);

pub(super) struct Login<'a> {
    pub(super) lan: &'a super::lan::Args,
    pub(super) service: Service,
    pub(super) address: SocketAddr,
    pub(super) state: &'a Path,
    /// `None` if it is not to be shown.
    pub(super) password: Option<String>,
}

pub(super) async fn print_when_settled(inventory: &Inventory, login: Option<&Login<'_>>) -> Result<()> {
    let mut topology = inventory.watch();
    let all = |topology: &Topology, test: fn(ModuleState) -> bool| {
        topology.modules.iter().all(|module| test(module.state))
    };
    let _ =
        timeout(FIRST_ANSWER, topology.wait_for(|now| all(now, |state| state == ModuleState::Ready))).await;
    let _ = timeout(LIMIT, topology.wait_for(|now| all(now, |state| state != ModuleState::Starting))).await;
    // Lets the log's last line out first.
    sleep(Duration::from_millis(10)).await;
    let topology = inventory.topology();
    let hints = login.map(|login| hints(&topology, login)).transpose()?;
    output::print(&format!("\n{}\n{}", slots(&topology), hints.unwrap_or_default()))
}

fn slots(topology: &Topology) -> String {
    if topology.modules.is_empty() {
        return "This board has no accelerator slots.\n".to_owned();
    }
    let row = |module: &Module| {
        let asset = module.asset.clone().unwrap_or_default();
        let known = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        [
            module.slot.name.clone(),
            module.state.name().into(),
            known(asset.model),
            known(asset.serial_number),
            known(module.firmware_version.clone()),
            module.attestation.status.name().into(),
            module.sensors.len().to_string(),
        ]
    };
    let titles = ["SLOT", "STATE", "MODEL", "SERIAL", "FIRMWARE", "ATTESTATION", "SENSORS"].map(String::from);
    output::table(std::iter::once(titles).chain(topology.modules.iter().map(|module| row(module))))
}

fn hints(
    topology: &Topology,
    Login { lan, service, address, state, password }: &Login<'_>,
) -> Result<String> {
    let host = if address.ip().is_unspecified() {
        format!("localhost:{}", address.port())
    } else {
        address.to_string()
    };
    let url = format!("https://{host}/redfish/v1");
    let (account, user) = match password {
        Some(password) => (format!("password {password}"), quote(&format!("{ADMIN}:{password}"))),
        None => {
            let file = quote_path(&state.join(PASSWORD_FILE));
            ("with the password that you chose".into(), format!("\"{ADMIN}:$(cat {file})\""))
        }
    };
    let curl = |path: &str| {
        format!(
            "  curl --cacert {} -u {user} {}\n",
            quote_path(&state.join(CERTIFICATE_FILE)),
            quote(&format!("{url}/{path}"))
        )
    };
    let mut text = format!(
        "Redfish  {url}\nWeb page https://{host}/\nAccount  {ADMIN}, {account}\n\nIn another terminal, try:\n"
    );
    match topology.modules.iter().find(|module| !module.sensors.is_empty()) {
        Some(module) => {
            let (slot, program) = (&module.slot.name, quote_path(&std::env::current_exe()?));
            let sensor = module.sensors.first().map_or("", |sensor| &sensor.info.id);
            text +=
                &(curl(&format!("Chassis/{slot}/Sensors/{sensor}")) + &curl("ComponentIntegrity?$expand=."));
            for action in [format!("fault {slot} overheat"), format!("clear {slot}")] {
                text += &format!("  {program} inject --state {} {action}\n", quote_path(state));
            }
        }
        None => text += &curl("Chassis"),
    }
    text += &lan.hints(service, &quote_path(&state.join(PASSWORD_FILE)));
    Ok(text + "\nPress Ctrl-C to stop.\n")
}

pub(crate) fn quote_path(path: &Path) -> String {
    quote(&path.to_string_lossy())
}

/// For a POSIX shell.
fn quote(word: &str) -> String {
    let is_plain = word.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:+@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}
