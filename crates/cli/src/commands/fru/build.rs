//! `sideband fru build`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use sideband_bench::files;
use sideband_wire::fru::{self, MAX_IMAGE_BYTES};

use super::description;
use crate::output::{Outcome, print, printable};

const MAX_DESCRIPTION_BYTES: u64 = 1 << 20;
const ERASED: u8 = 0xff;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The description, in TOML
    file: PathBuf,
    /// The image to write, or an EEPROM's file in sysfs
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The EEPROM's size: refuse a larger image, and fill a smaller one with 0xff
    #[arg(long, value_name = "BYTES", value_parser = clap::value_parser!(u32).range(8..=MAX_IMAGE_BYTES as i64))]
    size: Option<u32>,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let source = files::read_to_check(&args.file, MAX_DESCRIPTION_BYTES)?;
    let is_source =
        args.out.canonicalize().is_ok_and(|out| args.file.canonicalize().is_ok_and(|file| file == out));
    ensure!(!is_source, "--out names the description itself");

    let build = || checked_image(args, &source?).with_context(|| args.file.display().to_string());
    let image = match build() {
        Ok(image) => image,
        Err(error) => {
            format!("error: {error:#}").lines().for_each(|line| eprintln!("{}", printable(line)));
            return Ok(Outcome::FailedCheck);
        }
    };
    write(&args.out, &image).with_context(|| format!("cannot write {}", args.out.display()))?;

    let found = files::read_start(&args.out, image.len() as u64)?;
    if let Some(offset) = (0..image.len()).find(|at| found.get(*at) != image.get(*at)) {
        eprintln!(
            "error: {} reads back differently at byte {offset}. Is it write-protected?",
            args.out.display()
        );
        return Ok(Outcome::FailedCheck);
    }
    print(&format!("wrote {} bytes to {}, and read them back\n", image.len(), args.out.display()))?;
    Ok(Outcome::Good)
}

/// The image, once it has passed what `fru show --strict` asks.
fn checked_image(args: &Args, text: &str) -> Result<Vec<u8>> {
    let mut image = description::parse(text, args.file.parent().unwrap_or(Path::new("")))?.encode()?;
    if let Some(size) = args.size {
        ensure!(image.len() <= size as usize, "the image takes {} bytes, and --size is {size}", image.len());
        image.resize(size as usize, ERASED);
    }
    if let Some(warning) = fru::decode(&image)?.warnings.first() {
        bail!("the image would be read with a warning: {warning}");
    }
    Ok(image)
}

/// In place, because an EEPROM's file cannot be replaced by renaming.
fn write(path: &Path, image: &[u8]) -> Result<()> {
    let mut file = File::create(path)?;
    // An ordinary file is empty now. An EEPROM's keeps its size and its contents.
    let capacity = file.metadata()?.len();
    ensure!(
        capacity == 0 || capacity >= image.len() as u64,
        "it holds {capacity} bytes, and the image takes {}",
        image.len()
    );
    Ok(file.write_all(image)?)
}
