//! What `run`, `sim` and `inject` share: choosing a board, a scenario and a state folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, bail};
use sideband_bench::{files, output};
use sideband_board::Board;
use sideband_model::platform::{Platform, Sku};
use sideband_probe::twin::{self, TwinFile};
use sideband_sim::inject::InjectSocket;
use sideband_sim::pki::Pki;
use sideband_sim::{Baseboard, Hardware, SCENARIOS, Scenario, SimError};
use sideband_store::Store;

use super::board;

/// Holds one state folder for each board, unless `--state` is given.
pub(super) const STATE_ROOT: &str = ".sideband";
pub(super) const DEFAULT_BOARD: &str = "ubb8";
const MAX_SCENARIO_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    /// An example board's name, or a board's folder
    #[arg(default_value = DEFAULT_BOARD)]
    board: String,
    /// The SKU to be, in place of the board's default
    #[arg(long, value_name = "ID")]
    chassis_id: Option<String>,
    /// A built-in scenario, such as `reference` or `overheating`, or a scenario file
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    scenario: String,
    /// Put the devices that `sideband probe --record` saved in the board's slots. May be repeated
    #[arg(long, value_name = "[SLOT=]FILE")]
    twin: Vec<String>,
    /// The folder for keys, accounts and settings [default: .sideband/BOARD]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// A Linux source tree, for a board that uses the kernel's own device tree
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
}

impl Args {
    /// For another board, as it comes, that runs beside this one.
    pub(super) fn for_companion(&self, board: &str, state: PathBuf) -> Self {
        let (scenario, kernel) = ("default".into(), self.kernel.clone());
        Self { board: board.into(), chassis_id: None, scenario, twin: Vec::new(), state: Some(state), kernel }
    }
}

/// The checked inputs of a simulation.
pub(super) struct Simulation {
    pub(super) platform: Platform,
    pub(super) chassis_id: Option<String>,
    pub(super) state: PathBuf,
    pub(super) scenario: Scenario,
}

pub(super) struct Started {
    pub(super) hardware: Arc<Hardware>,
    pub(super) socket: InjectSocket,
    pub(super) root_pem: String,
}

impl Simulation {
    /// `None` if the board or the scenario is wrong, which has then been said.
    pub(super) fn load(args: &Args) -> Result<Option<Self>> {
        let Some(board) = board::load(&args.board, args.kernel.as_deref())? else { return Ok(None) };
        let state = args.state.clone().unwrap_or_else(|| Path::new(STATE_ROOT).join(&board.platform().board));
        let written = || std::fs::read_to_string(state.join("sim").join(Baseboard::CHASSIS_ID_FILE)).ok();
        let chassis_id = args.chassis_id.clone().or_else(written);
        let simulation = Self::of(&board, chassis_id.as_deref(), &args.scenario, &state)?;
        simulation.map_or(Ok(None), |simulation| simulation.with_twins(args, chassis_id.as_deref()))
    }

    fn with_twins(mut self, args: &Args, chassis_id: Option<&str>) -> Result<Option<Self>> {
        let chosen = chassis_id.and_then(|id| self.platform.sku(id.trim()));
        for given in &args.twin {
            let in_slot = given.split_once('=').filter(|_| !Path::new(given).exists());
            let (slot, path) = in_slot.map_or((None, given.as_str()), |(slot, path)| (Some(slot), path));
            let file = TwinFile::parse(&files::read_text(Path::new(path), twin::MAX_FILE_BYTES)?);
            let sku = chosen.unwrap_or(&self.platform.default_sku);
            match file.and_then(|file| self.scenario.add_twins(sku, slot, file)) {
                Ok(slots) => output::print(&format!("{path} stands in for {}\n", slots.join(", ")))?,
                Err(why) => {
                    eprintln!("error: twin {given}: {why}");
                    return Ok(None);
                }
            }
        }
        Ok(Some(self))
    }

    /// For a board that has been read.
    pub(super) fn of(
        board: &Board,
        chassis_id: Option<&str>,
        name: &str,
        state: &Path,
    ) -> Result<Option<Self>> {
        let (mut platform, state) = (board.platform().clone(), std::path::absolute(state)?);
        let sku = chassis_id.and_then(|id| platform.sku(id.trim())).unwrap_or(&platform.default_sku);
        let scenario = read_scenario(name)?.and_then(|scenario| {
            Hardware::check(sku, &scenario).map_err(|error| error.to_string())?;
            Ok(scenario)
        });
        platform.update.staging = state.join("staging");
        let report = |error: &String| eprintln!("error: scenario {name}: {error}");
        let Ok(scenario) = scenario.inspect_err(report) else { return Ok(None) };
        for sku in std::iter::once(&mut platform.default_sku).chain(&mut platform.other_skus) {
            *sku = scenario.fit(sku);
        }
        Ok(Some(Self { platform, chassis_id: chassis_id.map(String::from), state, scenario }))
    }

    /// Takes the state folder, and makes the simulator's keys in it if they are not there.
    pub(super) fn start(&self, sku: &Sku, on_serial: &[String]) -> Result<Started, SimError> {
        Store::open(&self.state).map_err(sideband_sim::pki::PkiError::from)?;
        let socket = InjectSocket::open(&self.state)?;
        let pki = Pki::open(self.state.join("sim"))?;
        let root_pem = pki.root_pem().to_owned();
        Ok(Started { hardware: Hardware::new(sku, &self.scenario, pki, on_serial)?, socket, root_pem })
    }
}

/// The inner error is about what the file holds.
fn read_scenario(name: &str) -> Result<Result<Scenario, String>> {
    if let Some(scenario) = Scenario::built_in(name) {
        return Ok(Ok(scenario));
    }
    if !Path::new(name).exists() {
        let names: Vec<_> = SCENARIOS.iter().map(|(name, _)| *name).collect();
        bail!("there is no scenario or file {name:?}. The built-in scenarios are: {}", names.join(", "));
    }
    let text = files::read_to_check(Path::new(name), MAX_SCENARIO_BYTES)?.map_err(|why| why.to_string());
    Ok(text.and_then(|text| Scenario::parse(&text)))
}
