//! `read-with-nv-redfish URL USER PASSWORD CERTIFICATE` prints how many of each thing the client could parse.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nv_redfish::ServiceRoot;
use nv_redfish::bmc_http::reqwest::Client;
use nv_redfish::bmc_http::{BmcCredentials, CacheSettings, HttpBmc};

type Bmc = HttpBmc<Client>;

#[derive(Default)]
struct Tally(BTreeMap<&'static str, usize>);

impl Tally {
    fn add<T>(&mut self, what: &'static str, found: impl IntoIterator<Item = T>) -> Vec<T> {
        let found = Vec::from_iter(found);
        *self.0.entry(what).or_default() += found.len();
        found
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let Ok([_, url, user, password, certificate]) = <[_; 5]>::try_from(Vec::from_iter(std::env::args()))
    else {
        bail!("give URL USER PASSWORD CERTIFICATE");
    };
    let certificate = reqwest::Certificate::from_pem(&std::fs::read(certificate)?)?;
    let client = Client::with_client(reqwest::Client::builder().add_root_certificate(certificate).build()?);
    let credentials = BmcCredentials::new(user, password);
    let bmc = Arc::new(Bmc::new(client, url.parse()?, credentials, CacheSettings::default()));
    let root = ServiceRoot::new(bmc.clone()).await?;

    let mut tally = Tally::default();
    tally.add("managers", root.managers().await?.context("no Managers")?.members().await?);
    read_systems(&root, &mut tally).await?;
    read_chassis(&root, &mut tally).await?;
    read_fabrics(&root, &mut tally).await?;
    read_integrity(&root, &bmc, &mut tally).await?;
    println!("{}", serde_json::to_string(&tally.0)?);
    Ok(())
}

async fn read_systems(root: &ServiceRoot<Bmc>, tally: &mut Tally) -> Result<()> {
    for system in root.systems().await?.context("no Systems")?.members().await? {
        for processor in tally.add("processors", system.processors().await?.unwrap_or_default()) {
            tally.add("processor metrics", processor.metrics().await?);
            tally.add("processor power limits", processor.environment_power_limit_control().await?);
        }
        for memory in tally.add("memories", system.memory_modules().await?.unwrap_or_default()) {
            tally.add("memory metrics", memory.metrics().await?);
        }
    }
    Ok(())
}

async fn read_chassis(root: &ServiceRoot<Bmc>, tally: &mut Tally) -> Result<()> {
    for chassis in tally.add("chassis", root.chassis().await?.context("no Chassis")?.members().await?) {
        tally.add("assemblies", chassis.assembly().await?.context("no Assembly")?.assemblies().await?);
        tally.add("controls", chassis.controls().await?.unwrap_or_default());
        tally.add("environment metrics", chassis.environment_metrics().await?);
        if let Some(devices) = chassis.pcie_devices().await? {
            let devices = devices.members().await?;
            tally.add("firmware versions", devices.iter().filter_map(|device| device.firmware_version()));
        }
        for sensor in chassis.sensor_links().await?.unwrap_or_default() {
            tally.add("sensors", [sensor.fetch().await?]);
        }
    }
    Ok(())
}

async fn read_fabrics(root: &ServiceRoot<Bmc>, tally: &mut Tally) -> Result<()> {
    for fabric in tally.add("fabrics", root.fabrics().await?.context("no Fabrics")?.members().await?) {
        let switches = fabric.switches().await?.context("no Switches")?.members().await?;
        for switch in tally.add("switches", switches) {
            tally.add("switch ports", switch.ports().await?.context("no Ports")?.members().await?);
        }
    }
    Ok(())
}

async fn read_integrity(root: &ServiceRoot<Bmc>, bmc: &Bmc, tally: &mut Tally) -> Result<()> {
    for device in root.component_integrity().await?.context("no ComponentIntegrity")?.members().await? {
        tally.add("certificates", device.component_certificate().await?);
        let mut action = device.spdm_get_signed_measurements(Some("5a".repeat(32)), None, None).await?;
        while tally.add("signed measurements", action.poll_result(bmc).await?).is_empty() {
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    }
    Ok(())
}
