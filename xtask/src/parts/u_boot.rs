//! Debian's U-Boot: an Aspeed evaluation board's configuration, with the board's fragments and no patch.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use sideband_board::{Board, Soc};

use super::{Architecture, Cache, check_options, debian, make_with_progress};
use crate::tools;

/// The prompt must take the lines of `sideband netboot`. Probing for cards would drive the board's pins.
const OPTIONS: &str = "CONFIG_SYS_CBSIZE=1024\nCONFIG_SYS_PBSIZE=1044\n# CONFIG_MMC is not set\n\
    # CONFIG_CMD_EXT4 is not set\n# CONFIG_FS_EXT4 is not set\n# CONFIG_ENV_IS_NOWHERE is not set\n";

/// A folder with `u-boot.bin`, its SPL included, and `u-boot.config`.
pub(super) fn build(cache: &Cache, board: &Board, extra_nodes: &str) -> Result<PathBuf> {
    let (soc, source) = (board.soc(), debian::u_boot_source(cache)?);
    let (options, nodes) = (board.u_boot_fragment() + OPTIONS, board.u_boot_nodes() + extra_nodes);
    cache.built("u-boot", (soc.name(), &options, &nodes), |out| {
        println!("U-Boot: building, which takes about 600 steps the first time");
        let architecture = Architecture::of(soc);
        architecture.install_compiler()?;
        let (objects, dtsi) = (cache.path(&format!("u-boot-build-{soc}")), cache.path("board.dtsi"));
        let make = || {
            let mut make = Command::new("make");
            make.arg("-C").arg(&source).arg(format!("O={}", objects.display()));
            make.args(["DTC=dtc", &format!("CROSS_COMPILE={}-", architecture.gnu)])
                .env("SOURCE_DATE_EPOCH", "0");
            make
        };
        let defaults = fs::read_to_string(source.join(format!("configs/evb-{soc}_defconfig")))?;
        let include = format!("CONFIG_DEVICE_TREE_INCLUDES=\"{}\"\n", dtsi.display());
        fs::create_dir_all(&objects)?;
        fs::write(&dtsi, &nodes)?;
        // Of two settings, the last counts.
        fs::write(objects.join(".config"), defaults + &options + &include)?;
        tools::run(make().arg("olddefconfig"))?;
        check_options(&options, &objects.join(".config"))?;
        make_with_progress(&mut make(), &cache.path("u-boot.log"))?;
        let built = if soc == Soc::Ast2600 { "u-boot-with-spl.bin" } else { "u-boot.bin" };
        fs::copy(objects.join(built), out.join("u-boot.bin"))?;
        fs::copy(objects.join(".config"), out.join("u-boot.config"))?;
        Ok(())
    })
}
