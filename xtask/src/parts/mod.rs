//! `cargo xtask parts`: what an image needs beside the board, built from Debian's packages.

mod daemon;
pub(crate) mod debian;
mod kernel;
pub(crate) mod root;
mod u_boot;

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sideband_board::{Board, Report, Soc};

use crate::tools;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A board's folder, or the name of a built-in board
    #[arg(default_value = "arm-node")]
    board: String,
    /// More for U-Boot's device tree, such as the u-boot-key.dtsi of `sideband image --key`
    #[arg(long, value_name = "FILE")]
    u_boot_dtsi: Option<PathBuf>,
    /// Build only sideband-bench, for the board's SoC
    #[arg(long, conflicts_with = "u_boot_dtsi")]
    bench: bool,
}

/// A processor, as Rust, GCC and Debian name it.
pub(crate) struct Architecture {
    rust: &'static str,
    gnu: &'static str,
    debian: &'static str,
}

impl Architecture {
    pub(crate) fn of(soc: Soc) -> Self {
        let (rust, gnu, debian) = match soc {
            Soc::Ast2500 => ("arm-unknown-linux-gnueabi", "arm-linux-gnueabi", "armel"),
            Soc::Ast2600 => ("armv7-unknown-linux-gnueabihf", "arm-linux-gnueabihf", "armhf"),
            Soc::Ast2700 | Soc::Npcm845 => ("aarch64-unknown-linux-gnu", "aarch64-linux-gnu", "arm64"),
        };
        Self { rust, gnu, debian }
    }

    fn install_compiler(&self) -> Result<()> {
        tools::debian_packages(&[&format!("gcc-{}", self.gnu), &format!("libc6-dev-{}-cross", self.debian)])
    }
}

/// Sources, build folders and finished parts. Checkouts can share it, one at a time.
pub(crate) struct Cache {
    folder: PathBuf,
    _lock: File,
}

impl Cache {
    /// In SIDEBAND_PARTS_CACHE, or else under `target`.
    pub(crate) fn open() -> Result<Self> {
        match std::env::var_os("SIDEBAND_PARTS_CACHE") {
            Some(folder) => Self::at(Path::new(&folder)),
            None => Self::at(&tools::cache_dir("parts")?),
        }
    }

    fn at(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        if lock.try_lock().is_err() {
            println!("Waiting for another build in {}", folder.display());
            lock.lock()?;
        }
        Ok(Self { folder: folder.canonicalize()?, _lock: lock })
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// The folder `name`, which `fill` makes afresh unless it was finished for this `version`.
    pub(crate) fn kept(
        &self,
        name: &str,
        version: &str,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let (folder, stamp) = (self.path(name), self.path(&format!("{name}.version")));
        if !folder.is_dir() || fs::read_to_string(&stamp).ok().as_deref() != Some(version) {
            fs::write(&stamp, "")?;
            empty_folder(&folder)?;
            fill(&folder)?;
            fs::write(stamp, version)?;
        }
        Ok(folder)
    }

    /// One folder for each set of `inputs`, so that going back to a board builds nothing.
    fn built(
        &self,
        name: &str,
        inputs: impl Hash,
        fill: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let mut hasher = DefaultHasher::new();
        inputs.hash(&mut hasher);
        self.kept(&format!("{name}-{:016x}", hasher.finish()), "finished", fill)
    }
}

fn empty_folder(folder: &Path) -> Result<()> {
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    Ok(fs::create_dir_all(folder)?)
}

pub(crate) fn run(args: &Args) -> Result<()> {
    if args.bench {
        println!("Copy this to the BMC: {}", bench(&args.board)?.display());
        return Ok(());
    }
    let extra_nodes = args.u_boot_dtsi.as_ref().map(fs::read_to_string).transpose();
    let parts = build(&args.board, &extra_nodes.context("cannot read --u-boot-dtsi")?.unwrap_or_default())?;
    println!("The parts are in {0}. Next:\n  sideband image {1} --parts {0}", parts.display(), args.board);
    Ok(())
}

/// Fills `target/parts/BOARD`, and returns it.
pub(crate) fn build(board: &str, u_boot_nodes: &str) -> Result<PathBuf> {
    let cache = Cache::open()?;
    let linux = kernel::source(&cache)?;
    let board = load(board, Some(&linux))?;
    let (soc, out) = (board.soc(), tools::target_dir().join("parts").join(&board.platform().board));
    let architecture = Architecture::of(soc);
    empty_folder(&out)?;
    let has_sources = matches!(soc, Soc::Ast2500 | Soc::Ast2600);
    if has_sources {
        for built in [kernel::build(&cache, &linux, &board)?, u_boot::build(&cache, &board, u_boot_nodes)?] {
            tools::run(Command::new("cp").arg("-rT").arg(built).arg(&out))?;
        }
        std::os::unix::fs::symlink(&linux, out.join("linux"))?;
    }
    println!("Root file system: BusyBox and glibc for {}", architecture.debian);
    root::build(&cache, &architecture, &out.join("rootfs"))?;
    fs::copy(daemon::build(&cache, &architecture, "sideband-bmc")?, out.join("sideband-bmc"))?;
    if !has_sources {
        println!(
            "Debian's Linux and U-Boot cannot run an {soc} board: add its vendor's Image and u-boot.bin."
        );
    }
    Ok(out)
}

/// The daemon alone, cross-built.
pub(crate) fn daemon_for(soc: Soc) -> Result<PathBuf> {
    daemon::build(&Cache::open()?, &Architecture::of(soc), "sideband-bmc")
}

pub(crate) fn bench(board: &str) -> Result<PathBuf> {
    let cache = Cache::open()?;
    let board = load(board, None).or_else(|_| load(board, Some(&kernel::source(&cache)?)))?;
    daemon::build(&cache, &Architecture::of(board.soc()), "sideband-bench")
}

/// Linux 6.1 describes only the older SoCs in full, so the others are read with their outlines.
fn load(name: &str, linux: Option<&Path>) -> Result<Board> {
    let outlined = Board::load(name, None, &mut Report::default()).ok().flatten();
    if let Some(board) = outlined.filter(|it| matches!(it.soc(), Soc::Ast2700 | Soc::Npcm845)) {
        return Ok(board);
    }
    let mut report = Report::default();
    let board = Board::load(name, linux, &mut report)?;
    board.with_context(|| format!("the board has errors\n{}", report.render(false)))
}

/// Runs a Kbuild `make` on every core, with its output in `log` and a count of its steps on the terminal.
fn make_with_progress(make: &mut Command, log: &Path) -> Result<()> {
    let mut file = File::create(log)?;
    make.arg(format!("-j{}", std::thread::available_parallelism()?));
    let mut child =
        make.stdout(Stdio::piped()).stderr(file.try_clone()?).spawn().context("cannot run make")?;
    for (line, count) in BufReader::new(child.stdout.take().context("no pipe")?).lines().zip(1..) {
        writeln!(file, "{}", line?)?;
        if count % 100 == 0 {
            println!("  {count} steps");
        }
    }
    ensure!(child.wait()?.success(), "the build failed: see {}", log.display());
    Ok(())
}

/// Kconfig drops, without a word, an option that it does not know or whose dependencies are off.
fn check_options(fragment: &str, config: &Path) -> Result<()> {
    let config = fs::read_to_string(config)?;
    let is_lost =
        |line: &&str| line.starts_with("CONFIG_") && !config.lines().any(|it| it.eq_ignore_ascii_case(line));
    let lost: Vec<_> = fragment.lines().filter(is_lost).collect();
    ensure!(lost.is_empty(), "these options did not take effect: {}", lost.join(", "));
    Ok(())
}
