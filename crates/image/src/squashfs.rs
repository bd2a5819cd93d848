//! The read-only root file system, compressed with xz.

use std::fs::File;
use std::io::{BufReader, Cursor, Read};
use std::path::Path;

use backhand::{BackhandError, FilesystemReader, FilesystemWriter, InnerNode, NodeHeader};
use tracing::subscriber::NoSubscriber;

use crate::tree::{Content, Entry, MAX_BYTES, Tree, too_large};
use crate::{Error, Result, cannot};

pub(crate) fn write(tree: &Tree, time: u32) -> Result<Vec<u8>> {
    let write = || -> std::result::Result<_, BackhandError> {
        let mut writer = FilesystemWriter::default();
        writer.set_time(time);
        writer.set_root_mode(0o755);
        for (path, entry) in tree.entries() {
            let header = NodeHeader::new(entry.permissions, entry.uid, entry.gid, time);
            match &entry.content {
                Content::Folder => writer.push_dir(path, header)?,
                Content::File(bytes) => writer.push_file(bytes.as_slice(), path, header)?,
                Content::Link(target) => writer.push_symlink(target, path, header)?,
            }
        }
        let mut image = Cursor::new(Vec::new());
        writer.write(&mut image)?;
        Ok(image.into_inner())
    };
    // The library logs each of its steps.
    tracing::subscriber::with_default(NoSubscriber::new(), write)
        .map_err(|error| Error::CannotRun(format!("cannot make the squashfs: {error}")))
}

pub(crate) fn read(path: &Path) -> Result<Tree> {
    let damaged =
        |why: String| Error::Refused(format!("{} is not a squashfs with xz: {why}", path.display()));
    let file = BufReader::new(File::open(path).map_err(cannot("read", path))?);
    let image = FilesystemReader::from_reader(file).map_err(|error| damaged(error.to_string()))?;
    // A small image can hold much, so the sizes that it states are added up before anything is unpacked.
    let sizes = image.files().map(|node| match &node.inner {
        InnerNode::File(file) => file.file_len() as u64,
        _ => 0,
    });
    if sizes.fold(0, u64::saturating_add) > MAX_BYTES {
        return Err(too_large(path));
    }
    let mut tree = Tree::default();
    for node in image.files() {
        let content = match &node.inner {
            InnerNode::Dir(_) => Content::Folder,
            InnerNode::Symlink(link) => Content::Link(link.link.clone()),
            InnerNode::File(file) => {
                let mut bytes = Vec::with_capacity(file.file_len());
                let read = image.file(file).reader().take(file.file_len() as u64).read_to_end(&mut bytes);
                read.map_err(|error| damaged(error.to_string()))?;
                Content::File(bytes.into())
            }
            _ => continue,
        };
        let NodeHeader { permissions, uid, gid, .. } = node.header;
        tree.add(&node.fullpath, Entry { content, permissions: permissions & 0o7777, uid, gid });
    }
    Ok(tree)
}
