//! A file system in memory, from which each archive and image is written.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use crate::{Error, Result, cannot};

/// Four times the largest flash in OpenBMC's layouts.
pub(crate) const MAX_BYTES: u64 = 512 << 20;
/// As in Linux.
const MAX_LINKS: usize = 40;

/// Paths have no leading `/`, and each folder comes before what it holds.
#[derive(Debug, Clone, Default)]
pub struct Tree(BTreeMap<PathBuf, Entry>);

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub(crate) content: Content,
    pub(crate) permissions: u16,
    pub(crate) uid: u32,
    pub(crate) gid: u32,
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Folder,
    /// Shared, so that a copy of a tree costs only its names.
    File(Arc<Vec<u8>>),
    Link(PathBuf),
}

impl Entry {
    fn of_root(content: Content, permissions: u16) -> Self {
        Self { content, permissions, uid: 0, gid: 0 }
    }

    /// `st_mode`.
    pub(crate) fn mode(&self) -> u32 {
        let kind = match self.content {
            Content::Folder => 0o040000,
            Content::File(_) => 0o100000,
            Content::Link(_) => 0o120000,
        };
        kind | u32::from(self.permissions)
    }

    /// What cpio and JFFS2 store as its data.
    pub(crate) fn data(&self) -> &[u8] {
        match &self.content {
            Content::Folder => &[],
            Content::File(bytes) => bytes,
            Content::Link(target) => target.as_os_str().as_encoded_bytes(),
        }
    }
}

pub(crate) fn too_large(source: &Path) -> Error {
    Error::Refused(format!("{} holds more than the limit of {} MiB", source.display(), MAX_BYTES >> 20))
}

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    match path.metadata().map_err(cannot("read", path))? {
        facts if !facts.is_file() => Err(Error::Refused(format!("{} is not a regular file", path.display()))),
        facts if facts.len() > MAX_BYTES => Err(too_large(path)),
        _ => fs::read(path).map_err(cannot("read", path)),
    }
}

impl Tree {
    /// Everything becomes root's. Device nodes are left out, since the kernel provides `/dev`.
    pub fn read_folder(root: &Path) -> Result<Self> {
        let (mut tree, mut folders, mut total) = (Self::default(), vec![PathBuf::new()], 0);
        while let Some(folder) = folders.pop() {
            let place = root.join(&folder);
            let items = fs::read_dir(&place).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
            for item in items.map_err(cannot("read", &place))? {
                let (source, path) = (item.path(), folder.join(item.file_name()));
                let facts = item.metadata().map_err(cannot("read", &source))?;
                total += facts.len();
                let content = if total > MAX_BYTES {
                    return Err(too_large(root));
                } else if facts.is_dir() {
                    folders.push(path.clone());
                    Content::Folder
                } else if facts.is_symlink() {
                    Content::Link(source.read_link().map_err(cannot("read", &source))?)
                } else if facts.is_file() {
                    Content::File(read_file(&source)?.into())
                } else {
                    continue;
                };
                tree.0.insert(path, Entry::of_root(content, facts.permissions().mode() as u16 & 0o7777));
            }
        }
        Ok(tree)
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = (&Path, &Entry)> {
        self.0.iter().map(|(path, entry)| (path.as_path(), entry))
    }

    /// Follows links as the board would, so that none leads out of the tree.
    fn resolve(&self, path: &Path) -> PathBuf {
        let (mut done, mut rest, mut links) = (PathBuf::new(), path.to_owned(), 0);
        loop {
            let mut components = rest.components();
            match components.next() {
                None => return done,
                Some(Component::Normal(name)) => done.push(name),
                Some(Component::ParentDir) => _ = done.pop(),
                Some(Component::RootDir) => done.clear(),
                Some(_) => {}
            }
            rest = components.as_path().to_owned();
            if let Some(Entry { content: Content::Link(target), .. }) = self.0.get(&done)
                && links < MAX_LINKS
            {
                (rest, links) = (target.join(rest), links + 1);
                done.pop();
            }
        }
    }

    pub(crate) fn file(&self, path: impl AsRef<Path>) -> Option<&[u8]> {
        match &self.0.get(&self.resolve(path.as_ref()))?.content {
            Content::File(bytes) => Some(bytes),
            _ => None,
        }
    }

    /// Makes each missing folder on the way, and returns the path that it really has.
    pub(crate) fn add_folder(&mut self, path: impl AsRef<Path>) -> PathBuf {
        let real = self.resolve(path.as_ref());
        for folder in real.ancestors().filter(|it| !it.as_os_str().is_empty()) {
            if !matches!(self.0.get(folder), Some(Entry { content: Content::Folder, .. })) {
                self.0.insert(folder.into(), Entry::of_root(Content::Folder, 0o755));
            }
        }
        real
    }

    pub(crate) fn add(&mut self, path: &Path, entry: Entry) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return };
        let path = self.add_folder(folder).join(name);
        let is_folder = |entry: &Entry| matches!(entry.content, Content::Folder);
        if !is_folder(&entry) && self.0.get(&path).is_some_and(is_folder) {
            self.0.retain(|inside, _| !inside.starts_with(&path));
        }
        self.0.insert(path, entry);
    }

    pub fn add_file(&mut self, path: impl AsRef<Path>, permissions: u16, bytes: impl Into<Vec<u8>>) {
        self.add(path.as_ref(), Entry::of_root(Content::File(Arc::new(bytes.into())), permissions));
    }

    pub(crate) fn add_link(&mut self, path: impl AsRef<Path>, target: impl Into<PathBuf>) {
        self.add(path.as_ref(), Entry::of_root(Content::Link(target.into()), 0o777));
    }

    /// The same files, inside a folder.
    pub(crate) fn under(&self, folder: &str) -> Self {
        let mut tree = Self::default();
        self.entries().for_each(|(path, entry)| tree.add(&Path::new(folder).join(path), entry.clone()));
        tree
    }

    /// Of every name, mode, owner and content.
    pub(crate) fn sha256(&self) -> String {
        let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
        for (path, entry) in self.entries() {
            let (mode, size) = (entry.mode(), entry.data().len());
            digest.update(path.as_os_str().as_encoded_bytes());
            digest.update(format!("\0{mode:o} {} {} {size}\0", entry.uid, entry.gid).as_bytes());
            digest.update(entry.data());
        }
        hex::encode(digest.finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn links_are_followed_and_stay_inside() {
        let mut tree = Tree::default();
        tree.add_link("lib", "usr/lib");
        tree.add_link("out", "../../usr");
        tree.add_link("loop", "/loop");
        tree.add_file("lib/a", 0o644, "a");
        assert_eq!(tree.file("/out/lib/a"), Some(&b"a"[..]));
        assert_eq!(tree.file("loop"), None);
        let paths: Vec<_> = tree.entries().map(|(path, _)| path.to_str().unwrap()).collect();
        assert_eq!(paths, ["lib", "loop", "out", "usr", "usr/lib", "usr/lib/a"]);
    }
}
