//! Flash chips and partitions, through the MTD character device.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use rustix::ioctl::{Opcode, Setter, ioctl, opcode};

use super::{at, entries, missing, number, read, write};
use crate::driver::Flash;

/// `struct erase_info_user` of `mtd-abi.h`.
#[repr(C)]
struct EraseInfo {
    start: u32,
    length: u32,
}

const MEMERASE: Opcode = opcode::write::<EraseInfo>(b'M', 2);

pub(super) struct Mtd {
    device: File,
    size: u64,
    erase_block: u32,
}

impl Mtd {
    pub(super) fn open(root: &Path, label: &str) -> io::Result<Self> {
        let found = find(root, label).or_else(|| probe(root, label).and_then(|()| find(root, label)));
        let folder = found.ok_or_else(|| missing(format!("no flash labelled {label} answers")))?;
        let path = root.join("dev").join(folder.file_name().unwrap_or_default());
        Ok(Self {
            device: File::options().read(true).write(true).open(&path).map_err(at(path.display()))?,
            size: number(&folder.join("size"))?,
            erase_block: number(&folder.join("erasesize"))?,
        })
    }
}

fn find(root: &Path, label: &str) -> Option<PathBuf> {
    let is_it = |folder: &PathBuf| read(&folder.join("name")).is_ok_and(|name| name == label);
    entries(&root.join("sys/class/mtd")).into_iter().find(is_it)
}

/// A chip that was the host's when the kernel started has no driver yet.
fn probe(root: &Path, label: &str) -> Option<()> {
    let has_label = |node: &Path| read(&node.join("label")).is_ok_and(|it| it == label);
    for chip in entries(&root.join("sys/bus/spi/devices")) {
        let node = chip.join("of_node");
        if has_label(&node) || entries(&node.join("partitions")).iter().any(|it| has_label(it)) {
            return write(&root.join("sys/bus/spi/drivers_probe"), chip.file_name()?.to_str()?).ok();
        }
    }
    None
}

impl Flash for Mtd {
    fn size(&self) -> u64 {
        self.size
    }

    fn erase_block(&self) -> u32 {
        self.erase_block
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.device.read_exact_at(bytes, offset).map_err(at(format!("reading at {offset:#x}")))
    }

    #[expect(unsafe_code, reason = "erasing is an ioctl")]
    fn erase(&self, offset: u64, length: u32) -> io::Result<()> {
        let info = EraseInfo { start: offset.try_into().map_err(io::Error::other)?, length };
        // SAFETY: MEMERASE only reads one `erase_info_user`, whose layout `EraseInfo` has.
        let erased = unsafe { ioctl(&self.device, Setter::<MEMERASE, EraseInfo>::new(info)) };
        erased.map_err(io::Error::from).map_err(at(format!("erasing at {offset:#x}")))
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.device.write_all_at(bytes, offset).map_err(at(format!("writing at {offset:#x}")))
    }
}
