//! Running programs, and installing the ones that the checks need.

use std::cell::RefCell;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};

/// Of `admin`, in the daemons that the tasks start.
pub(crate) const PASSWORD: &str = "only-on-loopback";

pub(crate) fn workspace_root() -> PathBuf {
    let mut root = PathBuf::from(env!("CARGO_MANIFEST_DIR"));
    root.pop();
    root
}

pub(crate) fn target_dir() -> PathBuf {
    workspace_root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// A folder that is kept between runs, for whatever is slow to fetch or unpack.
pub(crate) fn cache_dir(name: &str) -> Result<PathBuf> {
    let path = target_dir().join("xtask").join(name);
    std::fs::create_dir_all(&path).with_context(|| format!("cannot create {}", path.display()))?;
    Ok(path)
}

thread_local! {
    /// Where [`scratch_dir`] works. Suites that run side by side share helpers, so each runner has its own.
    pub(crate) static SCRATCH: RefCell<String> = RefCell::new("scratch".into());
}

/// An empty folder. It outlives the run, so that a failure can be looked into.
pub(crate) fn scratch_dir(name: &str) -> Result<PathBuf> {
    let name = format!("{}/{name}", SCRATCH.with_borrow(String::clone));
    std::fs::remove_dir_all(cache_dir(&name)?)?;
    cache_dir(&name)
}

/// Runs a program to its end, whatever its exit status.
pub(crate) fn capture(command: &mut Command) -> Result<Output> {
    command.output().with_context(|| format!("cannot run {:?}", command.get_program()))
}

/// Runs a program that must succeed, and returns its standard output.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    let Output { status, stdout, stderr } = capture(command)?;
    let (stdout, stderr) = (String::from_utf8_lossy(&stdout), String::from_utf8_lossy(&stderr));
    ensure!(status.success(), "{command:?} ended with {status}\n{stdout}{stderr}");
    Ok(stdout.into_owned())
}

/// Straight to the server, which must have `certificate`. A refusal is a failure, with the answer as its output.
pub(crate) fn curl(certificate: &Path) -> Command {
    let mut curl = Command::new("curl");
    curl.args(["--silent", "--show-error", "--fail-with-body", "--noproxy", "*", "--cacert"])
        .arg(certificate);
    curl
}

pub(crate) fn run_json(command: &mut Command) -> Result<serde_json::Value> {
    serde_json::from_str(&run(command)?).with_context(|| format!("{command:?} did not print JSON"))
}

pub(crate) fn read_json<T: serde::de::DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    serde_json::from_str(&text).with_context(|| format!("cannot parse {}", path.display()))
}

/// In the workspace's root.
pub(crate) fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // `cargo run` has set these for us. Build scripts watch them, so handing them on would build all TLS code again.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace_root());
    cargo
}

/// Builds the workspace's programs, and returns the folder that holds them.
pub(crate) fn build_programs() -> Result<PathBuf> {
    // Naming a test gives every crate the features that it has under `cargo test`, so that none is built twice.
    let build = "build --workspace --bin sideband --bin sideband-bmc --bin sideband-bench --test run";
    ensure!(cargo().args(build.split(' ')).status()?.success(), "the build failed");
    Ok(target_dir().join("debug"))
}

/// Held while installing, since suites run side by side. The lock is named after what is being installed.
pub(crate) fn take_turn(name: &str) -> Result<File> {
    let file = File::create(cache_dir("locks")?.join(name))?;
    file.lock()?;
    Ok(file)
}

/// Installs those of these Debian packages that are missing, which needs root.
pub(crate) fn debian_packages(packages: &[&str]) -> Result<()> {
    let _turn = take_turn("apt")?;
    let installed = |package: &&str| {
        let status =
            run(Command::new("dpkg-query").args(["--show", "--showformat=${db:Status-Status}", package]));
        status.is_ok_and(|status| status == "installed")
    };
    let missing: Vec<&str> = packages.iter().copied().filter(|package| !installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let apt =
        |args: &[&str]| run(Command::new("apt-get").env("DEBIAN_FRONTEND", "noninteractive").args(args));
    apt(&["update"])
        .and_then(|_| apt(&[&["install", "--yes", "--no-install-recommends"], missing.as_slice()].concat()))
        .with_context(|| {
            format!("install these Debian packages and run this again: {}", missing.join(" "))
        })?;
    Ok(())
}

/// Installs Python packages into an environment of their own, and returns its `bin` folder.
pub(crate) fn python_packages(environment: &str, packages: &[&str]) -> Result<PathBuf> {
    let name = format!("python-{environment}");
    let (_turn, folder) = (take_turn(&name)?, cache_dir(&name)?);
    let (stamp, wanted) = (folder.join("installed"), packages.join("\n"));
    if std::fs::read_to_string(&stamp).ok().as_ref() != Some(&wanted) {
        run(Command::new("python3").args(["-m", "venv"]).arg(&folder))?;
        run(Command::new(folder.join("bin/pip")).args(["install", "--quiet"]).args(packages))?;
        std::fs::write(stamp, wanted)?;
    }
    Ok(folder.join("bin"))
}
