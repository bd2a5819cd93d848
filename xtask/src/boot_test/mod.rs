//! `cargo xtask boot-test`: real images, on QEMU's AST2600 and AST2500.

mod bench;
mod bmc;
mod board;
mod flash;
pub(crate) mod footprint;
mod network;
mod qmp;
mod u_boot;
mod update;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

use crate::tools::PASSWORD;
use crate::{parts, tools};

/// A check's name, its board, and the check, which says what it found.
type Check = (&'static str, &'static str, fn(&Lab) -> Result<String>);

const CHECKS: &[Check] = &[
    ("provisioned-unit", "arm-node", flash::provisioned_unit),
    ("blank-unit", "arm-node", flash::blank_unit),
    ("full-rwfs", "arm-node", flash::full_rwfs),
    ("network", "arm-node", network::check),
    ("signed", "arm-node", u_boot::signed),
    ("recovery", "arm-node", u_boot::recovery),
    ("board-hardware", "arm-node", board::check),
    ("bmc-update", "arm-node", update::check),
    ("bench", "arm-node", bench::check),
    ("ast2500", "romed8hm3", flash::ast2500),
];
const FLASH_SIZE: usize = 64 << 20;
/// In OpenBMC's layout of 64 MiB, where the rwfs comes last.
const RWFS_OFFSET: usize = 0x2a0_0000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Run only the checks whose names start with one of these
    #[arg(long, value_name = "NAME", default_value = "", value_delimiter = ',')]
    only: Vec<String>,
}

/// One check's folder, in which each program runs.
struct Lab<'a> {
    programs: &'a Path,
    board: &'a str,
    folder: PathBuf,
}

impl<'a> Lab<'a> {
    fn new(programs: &'a Path, board: &'a str, name: &str, parts: &Path) -> Result<Self> {
        let folder = tools::scratch_dir(&format!("boot-{name}"))?;
        // Where the commands look by default.
        fs::create_dir_all(folder.join("target/parts"))?;
        std::os::unix::fs::symlink(parts, folder.join("target/parts").join(board))?;
        Ok(Self { programs, board, folder })
    }

    fn sideband(&self, command: &str, options: &str) -> Command {
        let mut sideband = Command::new(self.programs.join("sideband"));
        sideband.current_dir(&self.folder).args([command, self.board]).args(options.split_whitespace());
        sideband.env("SIDEBAND_ADMIN_PASSWORD", PASSWORD);
        sideband
    }

    fn shell(&self, line: &str) -> Result<String> {
        tools::run(Command::new("sh").current_dir(&self.folder).args(["-ec", line]))
    }

    /// `key.pem` and `other.pem`, to sign with.
    fn make_keys(&self) -> Result<()> {
        tools::debian_packages(&["openssl"])?;
        self.shell("openssl genrsa -out key.pem 2048; openssl genrsa -out other.pem 2048").map(drop)
    }

    /// Outside the rwfs, the unit's flash must be what `sideband image` builds.
    fn check_flash(&self) -> Result<()> {
        tools::run(&mut self.sideband("image", "--out image"))?;
        let [built, used] = ["image/flash.mtd", "unit/emulated.mtd"].map(|it| fs::read(self.folder.join(it)));
        ensure!(built?.get(..RWFS_OFFSET) == used?.get(..RWFS_OFFSET), "the flash differs outside the rwfs");
        Ok(())
    }
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let is_wanted = |(name, ..): &&Check| args.only.iter().any(|start| name.starts_with(start));
    let checks: Vec<_> = CHECKS.iter().filter(is_wanted).collect();
    ensure!(!checks.is_empty(), "no check's name starts with {:?}", args.only);
    tools::debian_packages(&["qemu-system-arm", "curl"])?;
    let programs = tools::build_programs()?;
    let mut failed = 0;
    for checks in checks.chunk_by(|a, b| a.1 == b.1) {
        let Some((_, board, _)) = checks.first() else { continue };
        let parts = parts::build(board, "")?;
        for (name, _, check) in checks {
            let lab = Lab::new(&programs, board, name, &parts)?;
            let started = Instant::now();
            match check(&lab) {
                Ok(found) => println!("ok      {name} ({:.0?}): {found}", started.elapsed()),
                Err(error) => {
                    failed += 1;
                    println!("FAILED  {name}: {error:#}");
                }
            }
        }
    }
    println!("boot-test: {} passed, {failed} failed", checks.len() - failed);
    ensure!(failed == 0, "{failed} checks failed");
    Ok(())
}
