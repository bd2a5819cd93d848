//! `sideband inject`: acts on running simulated hardware.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::Subcommand;
use sideband_sim::Fault;
use sideband_sim::inject::{self, Injection, SOCKET};

use super::simulation::{DEFAULT_BOARD, STATE_ROOT};
use crate::output::{self, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The state folder of a running `sideband run` or `sideband sim` [default: the one in .sideband]
    #[arg(long, value_name = "DIR", global = true)]
    state: Option<PathBuf>,
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Cut the board's power. Under `run`, the BMC dies with it and saves nothing
    AcOff,
    /// Restore the board's power
    AcOn,
    /// Cut the devices' main power, as when the host is off. The BMC and the FRUs stay up
    PowerOff,
    /// Restore the devices' main power
    PowerOn,
    /// Give a fault to a slot's device, a bridge, or a part of the board such as a fan, a sensor or a button
    Fault {
        /// A slot, a bridge or a part of the board
        #[arg(value_name = "TARGET")]
        slot: String,
        /// Such as silent, overheat or bad-signature. `sideband inject faults` lists them
        name: Fault,
    },
    /// End one of its faults, or all
    Clear {
        /// A slot, a bridge or a part of the board
        #[arg(value_name = "TARGET")]
        slot: String,
        /// Without it, all of them end
        name: Option<Fault>,
    },
    /// List the faults
    Faults,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    let (done, injection) = match args.action {
        Action::Faults => {
            let rows = Fault::ALL
                .iter()
                .map(|fault| [fault.name().to_owned(), format!("The device {}", fault.help())]);
            return output::print(&output::table(rows)).map(|()| Outcome::Good);
        }
        Action::AcOff => ("AC power is off".into(), Injection::AcOff),
        Action::AcOn => ("AC power is on".into(), Injection::AcOn),
        Action::PowerOff => ("The devices' main power is off".into(), Injection::PowerOff),
        Action::PowerOn => ("The devices' main power is on".into(), Injection::PowerOn),
        Action::Fault { slot, name } => {
            (format!("{slot} {}", name.help()), Injection::Fault { target: slot, name })
        }
        Action::Clear { slot, name } => {
            let done = format!("{slot} is cleared of {}", name.map_or("its faults", Fault::name));
            (done, Injection::Clear { target: slot, name })
        }
    };
    let state = args.state.map_or_else(running_state, Ok)?;
    let answer = inject::send(&state, &injection).with_context(|| {
        format!(
            "no simulator answers in {}. Start `sideband run`, or give its state folder with --state",
            state.display()
        )
    })?;
    answer.map_err(|refusal| anyhow!(refusal))?;
    output::print(&(done + "\n"))?;
    Ok(Outcome::Good)
}

fn running_state() -> Result<PathBuf> {
    let folders = std::fs::read_dir(STATE_ROOT).into_iter().flatten().flatten().map(|entry| entry.path());
    let running: Vec<_> = folders.filter(|folder| folder.join(SOCKET).exists()).collect();
    match running.as_slice() {
        [] => Ok(Path::new(STATE_ROOT).join(DEFAULT_BOARD)),
        [only] => Ok(only.clone()),
        several => {
            bail!("several simulators have a socket in {STATE_ROOT}. Choose one with --state: {several:?}")
        }
    }
}
