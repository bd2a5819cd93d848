//! `cargo xtask dist`: the release archive, and a trial of each way to install.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::background::Background;
use crate::programs::Programs;
use crate::tools;

const SHIPPED: [&str; 4] = ["LICENSE", "README.md", "docs", "monitoring"];
const COMPLETIONS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/sideband"),
    ("fish", "share/fish/vendor_completions.d/sideband.fish"),
    ("zsh", "share/zsh/site-functions/_sideband"),
];
/// How the files start that a crate's licence asks us to pass on.
const NOTICES: [&str; 4] = ["COPYING", "COPYRIGHT", "LICEN", "NOTICE"];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Also try `cargo install --git` on this checkout's last commit, which builds it again
    #[arg(long)]
    try_cargo_install: bool,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let host = tools::run(Command::new("rustc").args(["--print", "host-tuple"]))?;
    let name = format!("sideband-{}-{}", env!("CARGO_PKG_VERSION"), host.trim());
    let staged = tools::scratch_dir("dist")?;
    fill(&staged.join(&name), host.trim())?;
    let archive = pack(&staged, &name)?;

    let elsewhere = tempfile::tempdir()?;
    tools::run(Command::new("tar").arg("-xf").arg(&archive).current_dir(&elsewhere))?;
    println!("ok      {}: {}", archive.display(), main_job(&elsewhere.path().join(name))?);
    if args.try_cargo_install {
        let (root, url) = (tempfile::tempdir()?, format!("file://{}", tools::workspace_root().display()));
        let mut cargo = tools::cargo();
        cargo.args(["install", "--locked", "--git", &url, "sideband", "--root", "."]).current_dir(&root);
        // In the checkout's own folder, Cargo could take what is already built there for this.
        ensure!(cargo.arg("--target-dir").arg(tools::cache_dir("install")?).status()?.success(), "it failed");
        println!("ok      cargo install --locked --git {url} sideband: {}", main_job(root.path())?);
    }
    Ok(())
}

/// Laid out like `/usr/local`.
fn fill(folder: &Path, host: &str) -> Result<()> {
    let place = |path: &str| {
        let path = folder.join(path);
        fs::create_dir_all(path.with_file_name("")).map(|()| path)
    };
    let tool = place("bin/sideband")?;
    fs::copy(Programs::default().tool()?, &tool)?;
    for (shell, path) in COMPLETIONS {
        fs::write(place(path)?, tools::run(Command::new(&tool).args(["completions", shell]))?)?;
    }
    tools::run(Command::new(&tool).args(["man", "--out"]).arg(place("share/man/man1")?))?;
    let notices = place("share/doc/sideband/THIRD-PARTY.txt")?;
    fs::write(&notices, third_party_notices(host)?)?;
    let mut copy = Command::new("cp");
    copy.arg("--recursive").args(SHIPPED).arg(notices.with_file_name(""));
    tools::run(copy.current_dir(tools::workspace_root())).map(drop)
}

/// Each text once, after the crates that it came with.
fn third_party_notices(host: &str) -> Result<String> {
    let linked = "tree --locked --package sideband --edges normal,no-proc-macro --prefix none";
    let linked = tools::run(tools::cargo().args(linked.split(' ')))?;
    let known = "metadata --locked --format-version 1 --filter-platform";
    let known = tools::run_json(tools::cargo().args(known.split(' ')).arg(host))?;
    let (mut list, mut texts) = (String::new(), BTreeMap::<String, Vec<String>>::new());
    for package in known.get("packages").and_then(Value::as_array).context("no packages")? {
        let field = |key| package.get(key).and_then(Value::as_str).unwrap_or_default();
        let name = format!("{} v{}", field("name"), field("version"));
        if field("source").is_empty() || !linked.lines().any(|line| line == name) {
            continue;
        }
        list += &format!("{name}: {} {}\n", field("license"), field("repository"));
        for file in fs::read_dir(Path::new(field("manifest_path")).with_file_name(""))? {
            let file = file?;
            let upper = file.file_name().to_string_lossy().to_uppercase();
            if file.path().is_file() && NOTICES.iter().any(|start| upper.starts_with(start)) {
                texts.entry(fs::read_to_string(file.path())?).or_default().push(name.clone());
            }
        }
    }
    ensure!(!texts.is_empty(), "no crate has a licence file");
    let texts: String =
        texts.iter().map(|(text, crates)| format!("\n\n==== {}\n\n{text}", crates.join(", "))).collect();
    Ok(format!("sideband links these crates. The licence files that they ship follow.\n\n{list}{texts}"))
}

/// The same files give the same bytes. Their checksum is written beside them.
fn pack(staged: &Path, name: &str) -> Result<PathBuf> {
    let (out, file) = (tools::target_dir().join("dist"), format!("{name}.tar.gz"));
    fs::create_dir_all(&out)?;
    let mut git = Command::new("git");
    let committed =
        tools::run(git.args(["log", "-1", "--format=@%ct"]).current_dir(tools::workspace_root()))?;
    let mut tar = Command::new("tar");
    tar.args("--create --gzip --sort=name --owner=0 --group=0 --numeric-owner --mode=go=rX".split(' '));
    tools::run(
        tar.args(["--mtime", committed.trim(), "--file"]).arg(out.join(&file)).arg(name).current_dir(staged),
    )?;
    let checksum = tools::run(Command::new("sha256sum").arg(&file).current_dir(&out))?;
    fs::write(out.join(format!("{file}.sha256")), checksum)?;
    Ok(out.join(file))
}

/// `sideband run`, in the folder that it was installed to, with nothing of our environment but the path.
fn main_job(installed: &Path) -> Result<String> {
    let mut run = Command::new(installed.join("bin/sideband"));
    run.args(["run", "--listen", "127.0.0.1:0"]).current_dir(installed);
    run.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    let mut run = Background::start(&mut run, installed.join("run.log"))?;
    let log = run.printed("Press Ctrl-C")?;
    let is_good =
        |line: &&str| line.starts_with("OAM_") && line.contains(" ready ") && line.contains(" passed ");
    ensure!(log.lines().filter(is_good).count() == 8, "it printed:\n{log}");
    let line = log.lines().find(|line| line.starts_with("  curl ") && line.contains("/Sensors/"));
    let mut shell = Command::new("sh");
    shell
        .args(["-c", line.context("it printed no line to try")?])
        .current_dir(installed)
        .env("no_proxy", "*");
    let sensor = tools::run_json(&mut shell)?;
    let reading = sensor.get("Reading").and_then(Value::as_f64).context("the sensor has no reading")?;
    Ok(format!("outside the checkout, `sideband run` attested 8 GPUs, and its curl line read {reading}"))
}
