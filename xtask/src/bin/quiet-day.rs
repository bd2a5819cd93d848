//! `quiet-day STATE HOURS`: the whole daemon on `ubb8` under the reference load, with clients, on a paused clock.
//!
//! Prints a line of JSON for each hour, for `cargo xtask bench`.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sideband_bmc::{Daemon, Drivers, Machine};
use sideband_board::{Board, Report};
use sideband_client::http::Url;
use sideband_client::{Redfish, Trust};
use sideband_host::Claim;
use sideband_host::identity::Identity;
use sideband_sim::pki::Pki;
use sideband_sim::{Baseboard, Hardware, Scenario};
use sideband_store::Store;
use tokio::net::TcpListener;
use tokio::time::{interval, sleep};

const PASSWORD: &str = "only-on-loopback";
const CLIENTS: usize = 16;
const MINUTE: Duration = Duration::from_secs(60);
/// By now, all that discovery learns has been saved.
const SETTLED: Duration = Duration::from_secs(120);

#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1);
    let (state, hours) = arguments.next().zip(arguments.next()).context("usage: quiet-day STATE HOURS")?;
    let (state, hours) = (PathBuf::from(state), hours.parse()?);
    let board = Board::load("ubb8", None, &mut Report::default())?.context("the board has errors")?;
    let (mut platform, scenario) =
        (board.platform().clone(), Scenario::built_in("reference").context("no scenario")?);
    platform.default_sku = scenario.fit(&platform.default_sku);
    platform.update.staging = state.join("staging");

    let (sku, pki) = (&platform.default_sku, Pki::open(state.join("sim"))?);
    let extra_roots = vec![pki.root_pem().to_owned()];
    let hardware = Hardware::new(sku, &scenario, pki, &[])?;
    let baseboard = Baseboard::new(&platform, hardware.clone(), 0, state.join("sim/update-key.pem"));
    let (links, far_ends) = hardware.links();
    let drivers =
        Drivers { links, fru: hardware.fru_reader(), extra_roots, extra_references: hardware.references() };
    let board = Claim::take(sku, Identity::default(), baseboard.boot(), &[]);
    let (flash, listener) = (state.join("bmc"), TcpListener::bind("127.0.0.1:0").await?);
    let url = Url::parse(&format!("https://{}", listener.local_addr()?)).context("no URL")?;
    let machine = Machine { board, watchdog: None, built: None };
    let daemon = Daemon::new(&platform, sku, drivers, machine, Store::open(&flash)?, listener)?;
    daemon.service.accounts().create_admin(PASSWORD).await?;

    tokio::spawn(far_ends);
    tokio::spawn(async move { baseboard.run().await });
    let clients = (0..CLIENTS).zip(sku.slots.iter().cycle()).map(|(_, slot)| scrape(&url, &slot.name));
    let clients = try_join_all(clients);
    tokio::select! {
        never = daemon.run() => match never {},
        Err(failed) = clients => Err(failed),
        watched = watch(&flash, hours) => watched,
    }
}

/// Once a minute, on a new connection.
async fn scrape(url: &Url, slot: &str) -> Result<Infallible> {
    let client = Redfish::new(url.clone(), Trust::Anyone, "admin", PASSWORD);
    loop {
        sleep(MINUTE).await;
        client.get(&format!("/redfish/v1/Chassis/{slot}")).await?;
        let sensors = client.get(&format!("/redfish/v1/Chassis/{slot}/Sensors?$expand=.")).await?;
        let members = sensors.get("Members").and_then(Value::as_array).into_iter().flatten();
        let live = members.filter(|it| it.get("Reading").is_some_and(Value::is_number)).count();
        ensure!(live == 64, "{slot} has only {live} fresh readings");
    }
}

async fn watch(flash: &Path, hours: u32) -> Result<()> {
    sleep(SETTLED).await;
    let (mut known, mut minutes) = (BTreeMap::new(), interval(MINUTE));
    note_changes(flash, &mut known, &mut Vec::new())?;
    minutes.tick().await;
    for _ in 0..hours {
        let mut written = Vec::new();
        for _ in 0..60 {
            minutes.tick().await;
            note_changes(flash, &mut known, &mut written)?;
        }
        let status = fs::read_to_string("/proc/self/status")?;
        let heap = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.split_whitespace().next());
        println!("{}", json!({"heap_kib": heap.context("no RssAnon")?.parse::<u64>()?, "written": written}));
    }
    Ok(())
}

/// Any write, even of the same bytes or of a file that is removed again, moves a file's or a folder's change time.
fn note_changes(
    path: &Path,
    known: &mut BTreeMap<PathBuf, (i64, i64)>,
    changed: &mut Vec<PathBuf>,
) -> Result<()> {
    let facts = fs::metadata(path)?;
    let time = (facts.ctime(), facts.ctime_nsec());
    if known.insert(path.into(), time) != Some(time) {
        changed.push(path.into());
    }
    if facts.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| note_changes(&entry?.path(), known, changed))?;
    }
    Ok(())
}
