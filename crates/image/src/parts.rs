//! What goes into an image and is not made from the board: a folder of our own layout, or Yocto's deploy folder.

use std::fs;
use std::path::{Path, PathBuf};

use crate::tree::{Tree, read_file};
use crate::{Error, Result, squashfs};

/// For each part, the names that are tried in turn. `*` stands for any text.
const KERNEL: &[&str] = &["zImage", "Image", "Image.gz", "linux.bin", "fitImage-linux.bin*"];
const U_BOOT: &[&str] = &["u-boot-with-spl.bin", "image-u-boot", "u-boot.bin"];
const ROOTFS: &[&str] = &["rootfs", "image-rofs", "*.squashfs-xz", "*.squashfs"];
/// Where the AST2600's SPL looks for U-Boot proper.
const SPL_ROOM: usize = 64 << 10;

pub struct Parts {
    pub(crate) kernel: Vec<u8>,
    pub(crate) u_boot: Vec<u8>,
    pub(crate) rootfs: Tree,
    /// `None` if the root file system has its own, or is another firmware's.
    pub(crate) daemon: Option<Vec<u8>>,
    /// The `.config` files that the two were built with, where the folder has them.
    pub(crate) kernel_config: Option<String>,
    pub(crate) u_boot_config: Option<String>,
}

impl Parts {
    pub fn read(folder: &Path) -> Result<Self> {
        let entries = fs::read_dir(folder).map_err(|error| {
            let help = "`cargo xtask parts BOARD` builds a folder of parts";
            Error::CannotRun(format!("cannot read the parts in {}: {error}\nhelp: {help}", folder.display()))
        })?;
        let mut names: Vec<_> =
            entries.flatten().filter_map(|it| it.file_name().into_string().ok()).collect();
        names.sort();
        let folder = Folder { path: folder, names };
        let [kernel, u_boot, rootfs] = [("kernel", KERNEL), ("U-Boot", U_BOOT), ("root file system", ROOTFS)]
            .map(|(part, names)| {
                folder.find(names)?.ok_or_else(|| {
                    let (folder, names) = (folder.path.display(), names.join(", "));
                    Error::CannotRun(format!("{folder} has no {part}: none of {names} is there"))
                })
            });
        let (kernel, u_boot, rootfs) = (kernel?, u_boot?, rootfs?);
        let optional = |name| folder.find(&[name])?.as_deref().map(read).transpose();
        let config =
            |name| Ok::<_, Error>(optional(name)?.map(|it| String::from_utf8_lossy(&it).into_owned()));
        Ok(Self {
            kernel: read(&kernel)?,
            u_boot: match optional("u-boot-spl.bin")?.filter(|_| u_boot.ends_with("u-boot.bin")) {
                Some(spl) => after_spl(spl, read(&u_boot)?)?,
                None => read(&u_boot)?,
            },
            rootfs: if rootfs.is_dir() { Tree::read_folder(&rootfs)? } else { squashfs::read(&rootfs)? },
            daemon: optional("sideband-bmc")?,
            kernel_config: config("kernel.config")?,
            u_boot_config: config("u-boot.config")?,
        })
    }
}

struct Folder<'a> {
    path: &'a Path,
    names: Vec<String>,
}

impl Folder<'_> {
    fn find(&self, patterns: &[&str]) -> Result<Option<PathBuf>> {
        for pattern in patterns {
            let fits = |name: &&String| match pattern.split_once('*') {
                Some((start, end)) => name.starts_with(start) && name.ends_with(end),
                None => name == pattern,
            };
            let mut found: Vec<_> = self.names.iter().filter(fits).map(|name| self.path.join(name)).collect();
            // Yocto keeps files with a date in their name, and links to the newest.
            if found.iter().any(|path| path.is_symlink()) {
                found.retain(|path| path.is_symlink());
            }
            found.dedup_by_key(|path| path.canonicalize().ok());
            if let [first, second, ..] = found.as_slice() {
                let (first, second, name) =
                    (first.display(), second.display(), patterns.first().unwrap_or(pattern));
                return Err(Error::CannotRun(format!(
                    "both {first} and {second} could be meant\nhelp: link the right one as `{name}`"
                )));
            }
            if !found.is_empty() {
                return Ok(found.pop());
            }
        }
        Ok(None)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    let bytes = Some(read_file(path)?).filter(|bytes| !bytes.is_empty());
    bytes.ok_or_else(|| Error::Refused(format!("{} is empty", path.display())))
}

fn after_spl(mut spl: Vec<u8>, u_boot: Vec<u8>) -> Result<Vec<u8>> {
    if spl.len() > SPL_ROOM {
        let excess = spl.len() - SPL_ROOM;
        return Err(Error::Refused(format!("u-boot-spl.bin is {excess} bytes larger than its 64 KiB")));
    }
    spl.resize(SPL_ROOM, 0xff);
    Ok([spl, u_boot].concat())
}
