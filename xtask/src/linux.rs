//! The device trees of Debian's Linux 6.1, and the kernel's own way of compiling one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use crate::tools;

const ARCHIVE: &str = "/usr/src/linux-source-6.1.tar.xz";
const WANTED: [&str; 4] = [
    "*/arch/arm/boot/dts/*",
    "*/arch/arm64/boot/dts/nuvoton/*",
    "*/include/dt-bindings/*",
    "*/include/uapi/linux/input-event-codes.h",
];

/// Installs the source and `dtc`, and unpacks what a dts can include. That is kept until the package changes.
pub(crate) fn tree() -> Result<PathBuf> {
    tools::debian_packages(&["linux-source-6.1", "device-tree-compiler", "xz-utils"])?;
    let version = tools::run(Command::new("dpkg-query").args([
        "--show",
        "--showformat=${Version}",
        "linux-source-6.1",
    ]))?;
    let folder = tools::cache_dir(&format!("linux-dts-{version}"))?;
    let (_turn, stamp) = (tools::take_turn("linux-dts")?, folder.join("unpacked"));
    if !stamp.exists() {
        let mut tar = Command::new("tar");
        tools::run(
            tar.args(["-xf", ARCHIVE, "--strip-components=1", "--wildcards", "-C"]).arg(&folder).args(WANTED),
        )?;
        std::fs::write(stamp, "")?;
    }
    Ok(folder)
}

/// Compiles a dts as the kernel's build does.
pub(crate) fn compile(kernel: &Path, dts: &Path, dtb: &Path) -> Result<()> {
    let preprocessed = dtb.with_extension("pre");
    let mut cpp = Command::new("cc");
    cpp.args(["-E", "-nostdinc", "-undef", "-D__DTS__", "-x", "assembler-with-cpp"]);
    for folder in ["include", "arch/arm/boot/dts"] {
        cpp.arg("-I").arg(kernel.join(folder));
    }
    tools::run(cpp.arg(dts).arg("-o").arg(&preprocessed))?;
    tools::run(Command::new("dtc").args(["-q", "-I", "dts", "-O", "dtb", "-o"]).arg(dtb).arg(preprocessed))?;
    Ok(())
}

/// The example boards whose SoC this kernel describes, each with its dts files.
pub(crate) const EXAMPLES: [(&str, &[&str]); 3] = [
    ("ubb8", &["boards/meta-ast2600/meta-ubb8/ubb8.dts"]),
    (
        "arm-node",
        &[
            "boards/meta-ast2600/meta-arm-node/arm-node.dts",
            "boards/meta-ast2600/meta-arm-node/arm-node-2ou2n.dts",
        ],
    ),
    ("romed8hm3", &["boards/meta-ast2500/meta-romed8hm3/romed8hm3.dts"]),
];
