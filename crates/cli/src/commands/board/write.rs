//! `sideband board new` and `sideband board gen`: the commands that write files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use sideband_board::Soc;

use super::Selection;
use crate::output::{self, Outcome, printable};

#[derive(clap::Args)]
pub(super) struct NewArgs {
    /// The folder to make. Its name, less any `meta-`, names the board
    folder: PathBuf,
    /// The BMC's chip
    #[arg(long, ignore_case = true, value_parser = soc_parser())]
    soc: Soc,
}

pub(super) fn soc_parser() -> impl TypedValueParser<Value = Soc> {
    PossibleValuesParser::new(Soc::ALL.map(Soc::name))
        .try_map(|name| Soc::from_name(&name).ok_or("unknown SoC"))
}

#[derive(clap::Args)]
pub(super) struct GenArgs {
    #[command(flatten)]
    selection: Selection,
    /// Where to write them [default: generated/BOARD]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn new(NewArgs { folder, soc }: &NewArgs) -> Result<Outcome> {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.clone());
    let name = whole.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_prefix("meta-").unwrap_or(&name);
    let files = sideband_board::new_board(name, *soc).with_context(|| {
        format!("{name:?} cannot name a board: use up to 64 letters, digits, `_`, `-` and `.`")
    })?;
    for path in files.iter().map(|(name, _)| folder.join(name)) {
        ensure!(path.symlink_metadata().is_err(), "{} exists, so nothing was written", path.display());
    }
    write_all(folder, files.iter().map(|(name, text)| (name.as_str(), text)))?;
    let folder = printable(&folder.display().to_string());
    output::print(&format!("\nNext:\n  sideband board check {folder}\n  sideband run {folder}\n"))?;
    Ok(Outcome::Good)
}

pub(super) fn generate(args: &GenArgs) -> Result<Outcome> {
    let Some(board) = args.selection.load()? else { return Ok(Outcome::FailedCheck) };
    let out = args.out.clone().unwrap_or_else(|| Path::new("generated").join(&board.platform().board));
    // A board's own config.json is read as its list of SKUs.
    ensure!(
        !out.join("platform.toml").exists(),
        "{} is a board's folder: choose another for --out",
        out.display()
    );
    write_all(&out, board.generate()?.iter().map(|(name, text)| (*name, text)))?;
    Ok(Outcome::Good)
}

fn write_all<'a>(folder: &Path, files: impl Iterator<Item = (&'a str, &'a String)>) -> Result<()> {
    for (name, text) in files {
        let path = folder.join(name);
        // Leaving an unchanged header alone spares a rebuild of all that includes it.
        let unchanged = fs::read(&path).is_ok_and(|old| old == text.as_bytes());
        if !unchanged {
            replace(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        let verb = if unchanged { "unchanged" } else { "wrote" };
        output::print(&format!("{verb} {}\n", printable(&path.display().to_string())))?;
    }
    Ok(())
}

/// A build that runs beside this one sees the old file or the new, never half of one.
fn replace(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_added_extension(format!("{}.tmp", std::process::id()));
    fs::write(&draft, text)
        .and_then(|()| fs::rename(&draft, path))
        .inspect_err(|_| drop(fs::remove_file(&draft)))
}
