//! The first user space: BusyBox from the root file system, and the script that mounts that file system.

use std::io::{self, Write};

use liblzma::stream::{Check, Stream};
use liblzma::write::XzEncoder;
use sideband_board::Board;

use crate::rootfs::DHCP_EVENT;
use crate::soc::boot_facts;
use crate::tree::Tree;
use crate::{Error, Result, elf};

const BUSYBOX: &str = "bin/busybox";
const APPLETS: [&str; 15] = [
    "sh",
    "cat",
    "echo",
    "grep",
    "hexdump",
    "ip",
    "ln",
    "mkdir",
    "mount",
    "rm",
    "sleep",
    "switch_root",
    "test",
    "udhcpc",
    "umount",
];

pub(crate) fn build(board: &Board, rootfs: &Tree, time: u32) -> Result<Vec<u8>> {
    let mut tree = Tree::default();
    let libraries = elf::libraries(rootfs, BUSYBOX, boot_facts(board.soc()).machine)?;
    for path in libraries.into_iter().chain([BUSYBOX.into()]) {
        tree.add_file(&path, 0o755, rootfs.file(&path).unwrap_or_default());
    }
    APPLETS.iter().for_each(|applet| tree.add_link(format!("bin/{applet}"), "busybox"));
    tree.add_file("init", 0o755, include_str!("../scripts/init"));
    tree.add_file("bin/dhcp-event", 0o755, DHCP_EVENT);
    tree.add_file("etc/board", 0o644, settings(board));
    archive(&tree, time).map_err(|error| Error::CannotRun(format!("cannot make the initramfs: {error}")))
}

/// Shell variables for `init`, all made from numbers.
fn settings(board: &Board) -> String {
    let eeprom = board.platform().hardware.eeprom.as_ref();
    let Some((device, macs)) = eeprom.and_then(|it| Some((&it.device, it.mac_addresses?))) else {
        return "mac_offsets=\n".into();
    };
    let muxes: String =
        device.muxes.iter().map(|it| format!("*-{:04x}/channel-{}/", it.address, it.channel)).collect();
    let offsets: Vec<_> = (0..macs.length / 6).map(|index| (macs.offset + 6 * index).to_string()).collect();
    format!(
        "eeprom='/sys/bus/i2c/devices/i2c-{}/{muxes}*-{:04x}/eeprom'\nmac_offsets='{}'\n",
        device.bus,
        device.address,
        offsets.join(" ")
    )
}

fn archive(tree: &Tree, time: u32) -> io::Result<Vec<u8>> {
    // The kernel's xz decoder knows no other check.
    let mut archive = XzEncoder::new_stream(Vec::new(), Stream::new_easy_encoder(2, Check::Crc32)?);
    for ((path, entry), inode) in tree.entries().zip(1..) {
        let header =
            cpio::NewcBuilder::new(&path.to_string_lossy()).ino(inode).mode(entry.mode()).mtime(time);
        let mut member = header.write(&mut archive, entry.data().len() as u32);
        member.write_all(entry.data())?;
        member.finish()?;
    }
    cpio::newc::trailer(archive)?.finish()
}
