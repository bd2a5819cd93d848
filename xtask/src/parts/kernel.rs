//! Debian's Linux 6.1, as one kernel for both Aspeed SoCs.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sideband_board::{Board, Soc};

use super::{Architecture, Cache, check_options, make_with_progress};
use crate::tools;

const PACKAGE: &str = "linux-source-6.1";

fn version() -> Result<String> {
    tools::run(Command::new("dpkg-query").args(["--show", "--showformat=${Version}", PACKAGE]))
}

pub(super) fn source(cache: &Cache) -> Result<PathBuf> {
    tools::debian_packages(&[PACKAGE, "xz-utils", "device-tree-compiler"])?;
    cache.kept("linux", &version()?, |folder| {
        println!("Kernel: unpacking {PACKAGE}");
        // What was built from an earlier version may look newer than these files.
        super::empty_folder(&cache.path("linux-build"))?;
        let mut tar = Command::new("tar");
        tar.args(["-xf", &format!("/usr/src/{PACKAGE}.tar.xz"), "--strip-components=1", "-C"]).arg(folder);
        tools::run(&mut tar).map(drop)
    })
}

/// A folder with `zImage` and `kernel.config`. A board that needs another driver compiles only that.
pub(super) fn build(cache: &Cache, source: &Path, board: &Board) -> Result<PathBuf> {
    let fragments = include_str!("aspeed.cfg").to_owned() + &board.kernel_fragment();
    let options: BTreeSet<_> = fragments.lines().filter(|line| line.starts_with("CONFIG_")).collect();
    let options: String = options.into_iter().map(|line| format!("{line}\n")).collect();
    cache.built("kernel", (version()?, &options), |out| {
        println!("Kernel: building, which takes about 1500 steps the first time");
        let architecture = Architecture::of(Soc::Ast2600);
        architecture.install_compiler()?;
        tools::debian_packages(&["make", "bc", "bison", "flex"])?;
        let (objects, wanted) = (cache.path("linux-build"), cache.path("kernel.cfg"));
        let make = || {
            let mut make = Command::new("make");
            make.arg("-C").arg(source).arg(format!("O={}", objects.display()));
            make.args(["ARCH=arm", &format!("CROSS_COMPILE={}-", architecture.gnu)]);
            // So that the kernel says nothing of this machine or this day.
            make.envs([("KBUILD_BUILD_TIMESTAMP", "@0"), ("KBUILD_BUILD_VERSION", "1")]);
            make.envs([("KBUILD_BUILD_USER", "sideband"), ("KBUILD_BUILD_HOST", "sideband")]);
            make
        };
        fs::write(&wanted, &options)?;
        tools::run(make().env("KCONFIG_ALLCONFIG", &wanted).arg("allnoconfig"))?;
        check_options(&options, &objects.join(".config"))?;
        make_with_progress(make().arg("zImage"), &cache.path("kernel.log"))?;
        fs::copy(objects.join("arch/arm/boot/zImage"), out.join("zImage"))?;
        fs::copy(objects.join(".config"), out.join("kernel.config"))?;
        Ok(())
    })
}
