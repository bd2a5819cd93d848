//! `sideband completions` and `sideband man`: both are made from the arguments' own descriptions.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Cli;
use crate::output::{Outcome, print};

#[derive(clap::Args)]
pub(crate) struct Completions {
    shell: clap_complete::Shell,
}

#[derive(clap::Args)]
pub(crate) struct Pages {
    /// The folder to write them to, such as ~/.local/share/man/man1
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
}

pub(crate) fn completions(args: &Completions) -> Result<Outcome> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "sideband", &mut script);
    print(&String::from_utf8(script)?)?;
    Ok(Outcome::Good)
}

pub(crate) fn pages(Pages { out }: &Pages) -> Result<Outcome> {
    std::fs::create_dir_all(out)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), out))
        .with_context(|| format!("cannot write to {}", out.display()))?;
    print(&format!("Wrote sideband.1, and a page for each command, to {}\n", out.display()))?;
    Ok(Outcome::Good)
}
