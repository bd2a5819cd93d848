//! Sources and other processors' packages, from this machine's Debian mirror. Its own apt lists are left alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use super::{Architecture, Cache};
use crate::tools;

const RELEASE: &str = "bookworm";

/// Downloads into `folder`, and returns the file whose name ends so.
fn download(cache: &Cache, arguments: &[&str], folder: &Path, extension: &str) -> Result<PathBuf> {
    let state = cache.path("apt");
    let apt = || {
        let mut apt = Command::new("apt-get");
        apt.current_dir(folder).arg("-c").arg(state.join("apt.conf"));
        apt
    };
    let mut fetch = apt();
    // The lists go stale when the mirror replaces a package.
    if tools::run(fetch.args(arguments)).is_err() {
        configure(&state)?;
        tools::run(apt().arg("update"))?;
        tools::run(&mut fetch)?;
    }
    let mut files = fs::read_dir(folder)?.flatten().map(|entry| entry.path());
    files.find(|path| path.extension().is_some_and(|it| it == extension)).context("apt-get fetched nothing")
}

fn configure(state: &Path) -> Result<()> {
    let format = ["indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)"];
    let sources = tools::run(Command::new("apt-get").args(format))?;
    let mirror = sources.lines().find_map(|line| line.strip_prefix(RELEASE)?.strip_prefix(' '));
    let mirror = mirror.with_context(|| format!("apt has no source for Debian 12, {RELEASE}"))?;
    for folder in ["lists/partial", "cache/archives/partial", "empty"] {
        fs::create_dir_all(state.join(folder))?;
    }
    fs::write(state.join("status"), "")?;
    let list =
        format!("deb [arch=armel,armhf,arm64] {mirror} {RELEASE} main\ndeb-src {mirror} {RELEASE} main\n");
    fs::write(state.join("sources.list"), list)?;
    let settings = format!(
        r#"Dir::Etc::sourcelist "{0}/sources.list"; Dir::Etc::sourceparts "{0}/empty"; Dir::Cache "{0}/cache";
Dir::State::lists "{0}/lists"; Dir::State::status "{0}/status"; APT::Architectures {{ "armel"; "armhf"; "arm64"; }};
"#,
        state.display()
    );
    Ok(fs::write(state.join("apt.conf"), settings)?)
}

pub(super) fn busybox(cache: &Cache, architecture: &Architecture) -> Result<PathBuf> {
    let unpacked = cache.kept(&format!("busybox-{}", architecture.debian), RELEASE, |folder| {
        let package =
            download(cache, &["download", &format!("busybox:{}", architecture.debian)], folder, "deb")?;
        tools::run(Command::new("dpkg").arg("-x").arg(package).arg(folder)).map(drop)
    });
    Ok(unpacked?.join("bin/busybox"))
}

/// Also installs what building it needs.
pub(crate) fn u_boot_source(cache: &Cache) -> Result<PathBuf> {
    tools::debian_packages(&[
        "dpkg-dev",
        "make",
        "bc",
        "bison",
        "flex",
        "libssl-dev",
        "device-tree-compiler",
    ])?;
    let unpacked = cache.kept("u-boot", RELEASE, |folder| {
        let description = download(cache, &["source", "--download-only", "u-boot"], folder, "dsc")?;
        tools::run(Command::new("dpkg-source").arg("-x").arg(description).arg(folder.join("source")))
            .map(drop)
    });
    Ok(unpacked?.join("source"))
}
