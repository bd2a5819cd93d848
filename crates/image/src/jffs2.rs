//! A formatted JFFS2 for NOR flash, little-endian, as `linux/jffs2.h` lays it out.
//!
//! Linux erases each block that has no cleanmarker, which on a blank chip takes minutes at the first boot.

use std::collections::HashMap;
use std::path::Path;

use crc::{Algorithm, CRC_32_ISO_HDLC, Crc};

use crate::tree::{Entry, Tree};

const MAGIC: u16 = 0x1985;
const CLEANMARKER: u16 = 0x2003;
const DIRENT: u16 = 0xe001;
const INODE: u16 = 0xe002;
const HEADER_SIZE: usize = 12;
const INODE_SIZE: usize = 68;
const ROOT_INODE: u32 = 1;
/// No node's data may cross a page of its file.
const PAGE: usize = 4096;
const CRC: Crc<u32> = Crc::<u32>::new(&Algorithm { init: 0, xorout: 0, ..CRC_32_ISO_HDLC });

/// The blocks that Linux keeps free for collecting garbage, as `jffs2_calc_trigger_levels` reckons them.
pub(crate) fn reserved_bytes(size: usize, erase_block: usize) -> usize {
    2 * erase_block + (size / 50 + size / erase_block * 100).next_multiple_of(erase_block)
}

/// The blocks that hold `files`, the last one cut short.
pub(crate) fn nodes(files: &Tree, erase_block: usize, time: u32) -> Vec<u8> {
    let mut log = Log { bytes: Vec::new(), erase_block, time };
    let mut inodes = HashMap::new();
    for ((path, entry), inode) in files.entries().zip(ROOT_INODE + 1..) {
        inodes.insert(path, inode);
        let parent = path.parent().and_then(|it| inodes.get(it)).copied().unwrap_or(ROOT_INODE);
        log.name(parent, path, inode, entry);
        log.contents(inode, entry);
    }
    log.bytes
}

/// Fills the partition with clean blocks.
pub(crate) fn pad(mut nodes: Vec<u8>, size: usize, erase_block: usize) -> Vec<u8> {
    while nodes.len().next_multiple_of(erase_block) < size {
        start_block(&mut nodes, erase_block);
    }
    nodes.resize(size, 0xff);
    nodes
}

fn start_block(bytes: &mut Vec<u8>, erase_block: usize) {
    bytes.resize(bytes.len().next_multiple_of(erase_block), 0xff);
    bytes.extend(header(CLEANMARKER, HEADER_SIZE));
}

fn header(kind: u16, length: usize) -> Vec<u8> {
    let mut header = [MAGIC.to_le_bytes(), kind.to_le_bytes()].concat();
    header.extend((length as u32).to_le_bytes());
    header.extend(CRC.checksum(&header).to_le_bytes());
    header
}

fn words<const N: usize>(words: [u32; N]) -> impl Iterator<Item = u8> {
    words.into_iter().flat_map(u32::to_le_bytes)
}

struct Log {
    bytes: Vec<u8>,
    erase_block: usize,
    time: u32,
}

impl Log {
    fn room(&self) -> usize {
        self.bytes.len().next_multiple_of(self.erase_block) - self.bytes.len()
    }

    /// No node may cross an erase block.
    fn make_room(&mut self, size: usize) {
        if self.room() < size {
            start_block(&mut self.bytes, self.erase_block);
        }
    }

    fn append(&mut self, node: &[u8]) {
        self.make_room(node.len());
        self.bytes.extend(node);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0xff);
    }

    fn name(&mut self, parent: u32, path: &Path, inode: u32, entry: &Entry) {
        let name = path.file_name().unwrap_or_default().as_encoded_bytes();
        let mut node = header(DIRENT, 40 + name.len());
        // A folder's entries need rising versions, and inode numbers rise.
        node.extend(words([parent, inode, inode, self.time]));
        node.extend([name.len() as u8, (entry.mode() >> 12) as u8, 0, 0]);
        node.extend(words([CRC.checksum(&node), CRC.checksum(name)]));
        self.append(&[&node, name].concat());
    }

    fn contents(&mut self, inode: u32, entry: &Entry) {
        let (size, mut rest) = (entry.data().len(), entry.data());
        for version in 1.. {
            let offset = size - rest.len();
            let wanted = rest.len().min(PAGE - offset % PAGE);
            // Only a file's data may be split, and only into pieces that are worth a header.
            let is_file = entry.mode() >> 12 == 0o10;
            self.make_room(INODE_SIZE + if is_file { wanted.min(128) } else { wanted });
            let (data, later) = rest.split_at(wanted.min(self.room() - INODE_SIZE));
            let (length, time) = (data.len() as u32, self.time);
            let mut node = header(INODE, INODE_SIZE + data.len());
            node.extend(words([inode, version, entry.mode(), entry.gid << 16 | entry.uid & 0xffff]));
            // The last word says that nothing is compressed.
            node.extend(words([size as u32, time, time, time, offset as u32, length, length, 0]));
            node.extend(words([CRC.checksum(data), CRC.checksum(&node)]));
            self.append(&[&node, data].concat());
            rest = later;
            if rest.is_empty() {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `mkfs.jffs2 -l` writes.
    const MARKER: &[u8] = b"\x85\x19\x03\x20\x0c\0\0\0\xb1\xb0\x1e\xe4";

    #[test]
    fn every_block_starts_with_a_cleanmarker_and_no_node_crosses_one() {
        let mut files = Tree::default();
        files.add_file("a/large", 0o644, vec![7; 70_000]);
        files.add_file("a/empty", 0o600, "");
        for erase_block in [0x1000, 0x10000] {
            let image = pad(nodes(&files, erase_block, 0), 0x40000, erase_block);
            assert_eq!(image.len(), 0x40000);
            let mut data = 0;
            for mut block in image.chunks(erase_block) {
                assert!(block.starts_with(MARKER));
                while block.starts_with(&MARKER[..2]) {
                    let length = u32::from_le_bytes(block[4..8].try_into().unwrap()) as usize;
                    data += if block[2] == 2 { length - INODE_SIZE } else { 0 };
                    block = &block[length.next_multiple_of(4)..];
                }
                assert!(block.iter().all(|byte| *byte == 0xff));
            }
            assert_eq!(data, 70_000);
        }
    }
}
