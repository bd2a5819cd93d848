//! From power-on until every device has been attested and read, on a paused clock.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use sideband_bmc::Drivers;
use sideband_board::{Board, Report};
use sideband_model::WallClock;
use sideband_model::inventory::{AttestationStatus, Inventory, ModuleState, Topology};
use sideband_model::platform::Platform;
use sideband_sim::pki::Pki;
use sideband_sim::{Hardware, Scenario};
use sideband_store::Store;
use tokio::time::{Instant, timeout};

use super::Args;
use super::table::{Row, SECONDS};
use crate::rack::REFERENCE;
use crate::tools;

const PATIENCE: Duration = Duration::from_secs(60);

struct Taken {
    clock: Duration,
    bus: Duration,
}

pub(super) fn run(args: &Args) -> Result<Vec<Row>> {
    let folder = tools::scratch_dir("bench-bring-up")?;
    REFERENCE.write_board(&args.programs.tool()?, &folder)?;
    let board = Board::load(&folder.join("rack").to_string_lossy(), None, &mut Report::default())?;
    let platform = board.context("the board has errors")?.platform().clone();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().start_paused(true).build()?;
    let together = runtime.block_on(bring_up(&platform, &folder.join("together")))?;
    // Together, the first to be ready are polled while the others start. Those bytes need not move.
    let mut needed = Duration::ZERO;
    for slot in &platform.default_sku.slots {
        let mut alone = platform.clone();
        alone.default_sku.slots = vec![slot.clone()];
        needed += runtime.block_on(bring_up(&alone, &folder.join(&slot.name)))?.bus;
    }
    Ok(vec![
        Row::new("From power-on to 8 devices attested and read", together.clock.as_secs_f64(), SECONDS)
            .beside(needed.as_secs_f64(), "the bus time of their bytes")
            .at_most_times(1.25),
    ])
}

async fn bring_up(platform: &Platform, state: &Path) -> Result<Taken> {
    let (sku, pki) = (&platform.default_sku, Pki::open(state.join("sim"))?);
    let extra_roots = vec![pki.root_pem().to_owned()];
    let scenario = Scenario::parse(&REFERENCE.scenario()).map_err(anyhow::Error::msg)?;
    let (hardware, start) = (Hardware::new(sku, &scenario, pki, &[])?, Instant::now());
    let (links, far_ends) = hardware.links();
    let drivers =
        Drivers { links, fru: hardware.fru_reader(), extra_roots, extra_references: hardware.references() };
    let inventory = Inventory::new(&sku.slots, WallClock::starting_at(SystemTime::now()));
    let devices = sideband_bmc::devices(platform, sku, drivers, Store::open(state)?, inventory.clone())?;
    let is_ready = |it: &Topology| it.modules.iter().all(|module| module.state == ModuleState::Ready);
    let mut changes = inventory.watch();
    tokio::select! {
        never = far_ends => match never {},
        never = devices.run() => match never {},
        ready = timeout(PATIENCE, changes.wait_for(|it| is_ready(it))) => drop(ready??),
    }
    for module in &inventory.topology().modules {
        let read = module.sensors.iter().filter(|it| it.reading(Instant::now()).value.is_ok()).count();
        let is_whole =
            module.attestation.status == AttestationStatus::Passed && read == REFERENCE.sensors_a_device;
        ensure!(is_whole, "{} is not attested and read", module.slot.name);
    }
    Ok(Taken { clock: start.elapsed(), bus: hardware.time_used("bus0").context("no bus")? })
}
