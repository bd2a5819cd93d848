//! `sideband-bench`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;
use sideband_bench::output::{self, Outcome};
use sideband_bench::{conform, files, probe, provision};
use sideband_model::platform::Platform;

/// Inspect and judge MCTP devices, and provision a unit, from a BMC or an evaluation board.
///
/// Exit status: 0 good, 1 the input or device failed the check, 2 wrong usage or cannot run.
#[derive(Parser)]
#[command(name = "sideband-bench", version)]
enum Command {
    /// Show what is on a link, or record it as a twin
    Probe(probe::Args),
    /// Judge devices by each clause of OCP's specification
    Conform {
        /// kernel:INTERFACE, serial:PATH or smbus:PATH; or a FRU image, to judge that alone
        #[arg(value_name = "LINK|FILE", required_unless_present = "fru")]
        target: Option<String>,
        #[command(flatten)]
        args: Box<conform::Args>,
    },
    /// Write a unit's chassis ID, serial number, MAC and first password to its EEPROM, and read them back
    Provision {
        /// The board's platform.json, from `sideband board gen`
        #[arg(long, value_name = "FILE", default_value = "/usr/share/sideband/platform.json")]
        platform: PathBuf,
        #[command(flatten)]
        args: provision::Args,
    },
}

fn main() -> ExitCode {
    output::exit_code(match Command::parse() {
        Command::Probe(args) => probe::run(&args),
        Command::Conform { target, args } => conform::devices(target.as_deref(), *args),
        Command::Provision { platform, args } => provision(&platform, &args),
    })
}

fn provision(path: &Path, args: &provision::Args) -> Result<Outcome> {
    let platform = Platform::from_json(&files::read_text(path, files::MAX_PLATFORM_BYTES)?);
    provision::run(args, &platform.with_context(|| path.display().to_string())?)
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn no_two_arguments_conflict() {
        Command::command().debug_assert();
    }

    #[test]
    fn an_endless_platform_file_is_refused() {
        let line = "sideband-bench provision --platform /dev/zero --eeprom none";
        let Command::Provision { platform, args } = Command::parse_from(line.split(' ')) else { panic!() };
        let said = provision(&platform, &args).err().unwrap().to_string();
        assert_eq!(said, "cannot read /dev/zero: it is larger than the limit of 8 MiB");
    }
}
