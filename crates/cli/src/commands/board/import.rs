//! `sideband board import`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use sideband_bench::files;
use sideband_board::{Import, Soc};

use crate::output::{self, Outcome, printable};

/// entity-manager's largest file has under 1 MiB.
const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(clap::Args)]
pub(super) struct Args {
    /// entity-manager's JSON files: a board's, and any of its chassis that bind fans to it
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Decides the labels of the ADC and the fan controller [default: ast2500]
    #[arg(long, ignore_case = true, value_parser = super::write::soc_parser())]
    soc: Option<Soc>,
    /// Write the entries to this new file, in place of standard output
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Document<'a> {
    toml: String,
    left_out: Vec<LeftOut<'a>>,
    assumptions: Vec<&'a str>,
    dts_nodes: Vec<String>,
}

#[derive(Serialize)]
struct LeftOut<'a> {
    names: Vec<&'a str>,
    reason: &'a str,
}

pub(super) fn run(args: &Args) -> Result<Outcome> {
    let files = args.files.iter().map(|path| read(path)).collect::<Result<Result<Vec<_>, _>>>()?;
    let import =
        files.and_then(|files| sideband_board::import(&files, args.soc).map_err(|it| it.to_string()));
    let import = match import {
        Ok(import) => import,
        Err(error) => {
            eprintln!("error: {}", printable(&error));
            return Ok(Outcome::FailedCheck);
        }
    };
    let document = Document::new(&import);
    if let Some(out) = &args.out {
        let written = File::create_new(out).and_then(|mut file| file.write_all(document.toml.as_bytes()));
        written.with_context(|| format!("cannot make {}", out.display()))?;
    }
    if args.json {
        return output::print_json(&document).map(|()| Outcome::Good);
    }
    if args.out.is_none() {
        output::print(&document.toml)?;
    }
    let (sensors, fans, zones) = (import.sensors.len(), import.fans.len(), import.zones.len());
    eprintln!("\nImported: sensors {sensors}, fans {fans}, zones {zones}.");
    let left_out = document.left_out.iter().map(|it| format!("{}: {}", it.names.join(", "), it.reason));
    list("Not carried over:", left_out.collect());
    list("Assumed:", document.assumptions);
    list("The dts must have these parts. Add those that `board check` finds missing:", document.dts_nodes);
    Ok(Outcome::Good)
}

/// Its name and text. The inner error is about what the file holds.
fn read(path: &Path) -> Result<Result<(String, String), String>> {
    let text = files::read_to_check(path, MAX_FILE_BYTES)?;
    Ok(text.map(|text| (path.display().to_string(), text)).map_err(|why| why.to_string()))
}

fn list(title: &str, lines: Vec<impl AsRef<str>>) {
    if !lines.is_empty() {
        eprintln!("\n{title}");
        lines.iter().for_each(|line| eprintln!("  {}", printable(line.as_ref())));
    }
}

impl<'a> Document<'a> {
    fn new(import: &'a Import) -> Self {
        let left_out = (import.left_out.iter())
            .map(|(reason, names)| LeftOut { names: names.iter().map(String::as_str).collect(), reason });
        let assumptions = import.assumptions.iter().copied().collect();
        Self { toml: import.toml(), left_out: left_out.collect(), assumptions, dts_nodes: import.dts_nodes() }
    }
}
