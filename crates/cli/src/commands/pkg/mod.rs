//! `sideband pkg`: PLDM firmware update packages.

mod damage;
mod manifest;
mod show;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use sideband_bench::files;
use sideband_sim::image::{self, SampleOptions};
use sideband_wire::package::{Component, Package};

use super::board;
use super::simulation::DEFAULT_BOARD;
use crate::output::{Outcome, print, printable};

const MAX_MANIFEST_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Check a package, and list its devices and components
    Show(show::Args),
    /// Make a package from a manifest
    Build {
        /// In TOML. It names the images by paths from its own folder
        manifest: PathBuf,
        #[command(flatten)]
        output: Output,
    },
    /// Make a signed package that a board's simulated devices take
    Sample(Sample),
}

#[derive(clap::Args)]
struct Output {
    /// The package to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    damage: damage::Args,
}

#[derive(clap::Args)]
struct Sample {
    /// An example board's name, or a board's folder
    #[arg(default_value = DEFAULT_BOARD)]
    board: String,
    /// Of every component. The devices start at 1.0.0
    #[arg(long, value_name = "V")]
    version: String,
    /// The bytes that each device takes, such as 32768, 512KiB or 8MiB
    #[arg(long, value_name = "BYTES", default_value_t = SampleOptions::DEFAULT_SIZE, value_parser = byte_count)]
    size: u32,
    /// Of the header. From 2, the package also has an image for downstream devices
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=4))]
    revision: u8,
    /// Ask the devices to activate it at once, in place of waiting for a reset
    #[arg(long)]
    self_contained: bool,
    /// A Linux source tree, for a board that uses the kernel's own device tree
    #[arg(long, value_name = "DIR")]
    kernel: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

pub(crate) fn run(args: Args) -> Result<Outcome> {
    match args.action {
        Action::Show(args) => show::run(&args),
        Action::Build { manifest, output } => build(&manifest, &output),
        Action::Sample(args) => sample(args),
    }
}

fn byte_count(text: &str) -> Result<u32, String> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let factor = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return Err("give a whole number of bytes, KiB, MiB or GiB".into()),
    };
    digits
        .parse::<u32>()
        .ok()
        .and_then(|count| count.checked_mul(factor))
        .ok_or("give a size below 4 GiB".into())
}

fn sample(args: Sample) -> Result<Outcome> {
    let Sample { board, version, size, revision, self_contained, kernel, output } = args;
    let Some(board) = board::load(&board, kernel.as_deref())? else { return Ok(Outcome::FailedCheck) };
    // One package for every SKU.
    let mut sku = board.platform().default_sku.clone();
    sku.slots.extend(board.platform().other_skus.iter().flat_map(|other| other.slots.clone()));
    let package = image::sample(&sku, &SampleOptions { version, size, revision, self_contained });
    output.write(package.map_err(anyhow::Error::msg)?, |_, component, out| {
        Ok(image::write_image(component, out)?)
    })
}

fn build(path: &Path, output: &Output) -> Result<Outcome> {
    let source = files::read_to_check(path, MAX_MANIFEST_BYTES)?;
    let folder = path.parent().unwrap_or(Path::new(""));
    let parse = || manifest::parse(&source?, folder).with_context(|| path.display().to_string());
    let (package, images) = match parse() {
        Ok(parsed) => parsed,
        Err(error) => {
            format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", printable(line)));
            return Ok(Outcome::FailedCheck);
        }
    };
    let out = output.out.canonicalize().ok();
    let is_input = |input: &Path| out.is_some() && input.canonicalize().ok() == out;
    ensure!(!is_input(path) && !images.iter().any(|image| is_input(image)), "--out names one of the inputs");
    output.write(package, |position, component, out| {
        let image = images.get(position).context("an image is missing")?;
        let copied = File::open(image).and_then(|mut file| io::copy(&mut file, out));
        let copied = copied.with_context(|| format!("cannot copy {}", image.display()))?;
        ensure!(copied == u64::from(component.size), "{} changed while it was read", image.display());
        Ok(())
    })
}

impl Output {
    /// Leaves a whole package, or what was there before.
    fn write(
        &self,
        package: Package,
        write_image: impl Fn(usize, &Component, &mut BufWriter<&File>) -> Result<()>,
    ) -> Result<Outcome> {
        let draft = self.out.with_added_extension("part");
        let write = || {
            let file = File::options().read(true).write(true).create(true).truncate(true).open(&draft)?;
            let mut out = BufWriter::new(&file);
            out.write_all(&package.encode_header()?)?;
            for (position, component) in package.components.iter().enumerate() {
                write_image(position, component, &mut out)?;
            }
            out.flush()?;
            self.damage.seal(package.clone(), &file)?;
            std::fs::rename(&draft, &self.out)?;
            anyhow::Ok(file.metadata()?.len())
        };
        let size = write().inspect_err(|_| drop(std::fs::remove_file(&draft)));
        let size = size.with_context(|| format!("cannot write {}", self.out.display()))?;
        let (count, damage) = (package.components.len(), self.damage.described());
        let plural = if count == 1 { "" } else { "s" };
        print(&format!("wrote {}: {size} bytes, {count} component{plural}{damage}\n", self.out.display()))?;
        Ok(Outcome::Good)
    }
}
