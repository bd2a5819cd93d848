//! `sideband-bmc` or `sideband-bench`, cross-built.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Architecture, Cache};
use crate::tools;

pub(super) fn build(cache: &Cache, architecture: &Architecture, program: &str) -> Result<PathBuf> {
    let (target, compiler) = (architecture.rust, format!("{}-gcc", architecture.gnu));
    println!("{program}: building for {target}");
    architecture.install_compiler()?;
    let mut cargo = tools::cargo();
    cargo.args(["rustc", "--package", program, "--bin", program]);
    cargo.args(["--profile", "firmware", "--target", target, "--target-dir"]).arg(cache.path("daemon"));
    let name = target.replace('-', "_");
    cargo
        .env(format!("CC_{name}"), &compiler)
        .env(format!("CARGO_TARGET_{}_LINKER", name.to_uppercase()), &compiler);
    if target.starts_with("armv7") {
        // Thumb-2, as Debian's armhf has it. Rust's own Thumb target needs NEON, which the AST2600 lacks.
        cargo.env(format!("CARGO_TARGET_{}_RUSTFLAGS", name.to_uppercase()), "-Ctarget-feature=+thumb-mode");
    }
    // The daemon gets no feature that only the workstation tool asks for.
    cargo.env_remove("CARGO_RESOLVER_FEATURE_UNIFICATION");
    choose_standard_library(cache, target, &mut cargo)?;
    // The copies of a generic function then lie together, where they compress better.
    cargo.args(["--", "-Clink-arg=-Wl,--sort-section=name"]);
    ensure!(cargo.status()?.success(), "the build of {program} failed");
    Ok(cache.path("daemon").join(target).join("firmware").join(program))
}

/// One that is built here gets the daemon's profile, and no reader of debug symbols, which the daemon lacks anyway.
fn choose_standard_library(cache: &Cache, target: &str, cargo: &mut Command) -> Result<()> {
    let sysroot = tools::run(Command::new("rustc").args(["--print", "sysroot"]))?;
    let has = |part: &str| Path::new(sysroot.trim()).join("lib/rustlib").join(part).exists();
    if !has("src/rust/library") {
        if has(target) {
            println!("After `rustup component add rust-src`, the program would be smaller.");
            return Ok(());
        }
        let source = standard_library_source(cache).with_context(|| {
            format!("Rust has no standard library for {target}: run `rustup component add rust-src`, or install micromamba")
        })?;
        cargo.env("__CARGO_TESTS_ONLY_SRC_ROOT", source);
    }
    cargo
        .args(["-Zbuild-std=std,panic_unwind", "-Zbuild-std-features=panic-unwind"])
        .env("RUSTC_BOOTSTRAP", "1");
    Ok(())
}

/// From conda-forge, for a toolchain that rustup cannot add to.
fn standard_library_source(cache: &Cache) -> Result<PathBuf> {
    let rustc = tools::run(Command::new("rustc").arg("--version"))?;
    let version = rustc.split(' ').nth(1).context("rustc gives no version")?;
    let installed = cache.kept("rust-src", version, |folder| {
        // It takes only a folder that it makes.
        std::fs::remove_dir(folder)?;
        let mut create = Command::new("micromamba");
        create.args(["create", "--yes", "--no-deps", "--channel", "conda-forge", "--prefix"]).arg(folder);
        tools::run(create.arg(format!("rust-src={version}"))).map(drop)
    });
    Ok(installed?.join("lib/rustlib/src/rust/library"))
}
