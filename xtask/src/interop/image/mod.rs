//! Our images, under the tools of U-Boot, squashfs and MTD.
//!
//! The root file system is Debian's BusyBox. The kernel, U-Boot and the daemon are stand-ins, since building
//! them is for `boot-test`.

mod flash;
mod netboot;
mod signatures;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use sideband_board::Soc;

pub(super) use flash::{deploy_folder, every_soc};
pub(super) use netboot::clients;
pub(super) use signatures::check as signatures;

use super::Bench;
use crate::parts::{Architecture, Cache, root};
use crate::{linux, tools};

/// A scratch folder with a board's parts. Each program runs in it.
struct Workshop<'a> {
    bench: &'a Bench,
    board: &'a str,
    folder: PathBuf,
}

impl<'a> Workshop<'a> {
    fn new(bench: &'a Bench, suite: &str, board: &'a str, soc: Soc) -> Result<Self> {
        let folder = tools::scratch_dir(&format!("image-{suite}-{board}"))?;
        let parts = folder.join("parts");
        root::build(&Cache::open()?, &Architecture::of(soc), &parts.join("rootfs"))?;
        fs::copy(parts.join("rootfs/bin/busybox"), parts.join("sideband-bmc"))?;
        fs::write(parts.join("u-boot.bin"), "a boot loader")?;
        let is_32_bit = matches!(soc, Soc::Ast2500 | Soc::Ast2600);
        fs::write(parts.join(if is_32_bit { "zImage" } else { "Image" }), "a stand-in kernel")?;
        if is_32_bit {
            std::os::unix::fs::symlink(linux::tree()?, parts.join("linux"))?;
        }
        Ok(Self { bench, board, folder })
    }

    fn sideband(&self, command: &str, options: &str) -> Command {
        let mut sideband = self.bench.sideband();
        sideband.current_dir(&self.folder).args([command, self.board]).args(options.split(' '));
        sideband
    }

    /// No word of `line` may have a space in it.
    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap_or_default());
        command.current_dir(&self.folder).args(words);
        command
    }

    fn run(&self, line: &str) -> Result<String> {
        Ok(tools::run(&mut self.command(line))?.trim_end().to_owned())
    }

    fn read(&self, file: impl AsRef<Path>) -> Result<Vec<u8>> {
        Ok(fs::read(self.folder.join(file))?)
    }

    fn write(&self, file: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
        let path = self.folder.join(file);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        Ok(fs::write(path, bytes)?)
    }
}
