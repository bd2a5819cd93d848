//! Whole files, replaced atomically.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::StoreError;

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// A state folder. Clones share one write lock and one [`Store::cut_off`].
#[derive(Debug, Clone)]
pub struct Store {
    folder: Arc<Path>,
    /// Held for the length of each write.
    powered: Arc<Mutex<bool>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Public,
    /// Mode 0600, from the moment that the file exists.
    Secret,
}

/// The right to write. No other write, and no cut, happens while it is held.
pub(crate) struct Writer<'a> {
    store: &'a Store,
    _powered: MutexGuard<'a, bool>,
}

impl Store {
    /// Creates the folder if it is missing.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, StoreError> {
        let folder = folder.as_ref();
        create_folder(folder).map_err(failed("create", folder))?;
        Ok(Self { folder: folder.into(), powered: Arc::new(Mutex::new(true)) })
    }

    /// Where the file `name`, such as `tls/cert.pem`, lies.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    /// `None` if there is no such file.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>, StoreError> {
        let path = self.checked_path(name)?;
        let mut bytes = Vec::new();
        match File::open(&path).and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
        {
            Ok(size) if size > MAX_FILE_BYTES => Err(StoreError::TooLarge { path }),
            Ok(_) => Ok(Some(bytes)),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failed("read", &path)(error)),
        }
    }

    /// Writes a file whose format is someone else's, such as PEM. Ours are [`crate::Document`]s.
    pub fn write(&self, name: &str, bytes: &[u8], access: Access) -> Result<(), StoreError> {
        self.writer()?.replace(name, bytes, access)
    }

    /// A missing file is no error.
    pub fn remove(&self, name: &str) -> Result<(), StoreError> {
        self.writer()?.remove(name)
    }

    /// Simulates a power cut: once this returns, no write through this store or its clones lands.
    /// [`Store::open`] gives a store that works again.
    pub fn cut_off(&self) {
        *self.powered() = false;
    }

    pub(crate) fn writer(&self) -> Result<Writer<'_>, StoreError> {
        let powered = self.powered();
        if *powered { Ok(Writer { store: self, _powered: powered }) } else { Err(StoreError::CutOff) }
    }

    fn powered(&self) -> MutexGuard<'_, bool> {
        self.powered.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn checked_path(&self, name: &str) -> Result<PathBuf, StoreError> {
        let inside =
            !name.is_empty() && Path::new(name).components().all(|c| matches!(c, Component::Normal(_)));
        if inside { Ok(self.path(name)) } else { Err(StoreError::BadName(name.to_owned())) }
    }
}

impl Writer<'_> {
    /// To a file that exists. A cut may leave part of `bytes`.
    pub(crate) fn append(&self, name: &str, bytes: &[u8]) -> Result<(), StoreError> {
        let path = self.store.checked_path(name)?;
        let mut file = OpenOptions::new().append(true).open(&path).map_err(failed("write", &path))?;
        let length = file.metadata().map_err(failed("write", &path))?.len();
        if length.saturating_add(bytes.len() as u64) > MAX_FILE_BYTES as u64 {
            return Err(StoreError::TooLarge { path });
        }
        file.write_all(bytes).and_then(|()| file.sync_data()).map_err(failed("write", &path))
    }

    /// A missing file is no error.
    pub(crate) fn remove(&self, name: &str) -> Result<(), StoreError> {
        let path = self.store.checked_path(name)?;
        match fs::remove_file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => {
                removed.and_then(|()| File::open(parent(&path))?.sync_all()).map_err(failed("remove", &path))
            }
        }
    }

    pub(crate) fn replace(&self, name: &str, bytes: &[u8], access: Access) -> Result<(), StoreError> {
        let path = self.store.checked_path(name)?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(StoreError::TooLarge { path });
        }
        if self.store.read(name).is_ok_and(|old| old.as_deref() == Some(bytes)) {
            return Ok(());
        }
        // One fixed name, so that cuts cannot fill the flash with leftovers.
        let draft = path.with_added_extension("new");
        replace_through(&draft, &path, bytes, access).map_err(|error| {
            let _ = fs::remove_file(&draft);
            failed("write", &path)(error)
        })
    }
}

fn replace_through(draft: &Path, path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    create_folder(parent(path))?;
    // A leftover would keep its own mode. If it cannot be removed, creating the draft says so.
    let _ = fs::remove_file(draft);
    let mode = if access == Access::Secret { 0o600 } else { 0o644 };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(draft)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(draft, path)?;
    File::open(parent(path))?.sync_all()
}

/// A new folder survives a cut only once its parent is synced.
fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    if parent(folder) != folder && !parent(folder).exists() {
        create_folder(parent(folder))?;
    }
    fs::create_dir_all(folder)?;
    File::open(parent(folder))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { action, path: path.to_owned(), cause }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use super::*;

    #[test]
    fn a_secret_is_private_even_after_a_cut_left_a_public_draft() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().join("a/b")).unwrap();
        store.write("tls/key.pem.new", b"half", Access::Public).unwrap();
        store.write("tls/key.pem", b"key", Access::Secret).unwrap();
        assert_eq!(fs::metadata(store.path("tls/key.pem")).unwrap().mode() & 0o777, 0o600);
        assert_eq!(store.read("tls/key.pem").unwrap().unwrap(), b"key");
        assert_eq!(store.read("tls/key.pem.new").unwrap(), None);
    }

    #[test]
    fn the_same_bytes_are_not_written_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let inode_after = |bytes: &[u8]| {
            store.write("file", bytes, Access::Public).unwrap();
            fs::metadata(store.path("file")).unwrap().ino()
        };
        let first = inode_after(b"one");
        assert_eq!(inode_after(b"one"), first);
        assert_ne!(inode_after(b"two"), first);
    }

    #[test]
    fn nothing_lands_after_a_cut_until_the_folder_is_opened_again() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        store.write("file", b"old", Access::Public).unwrap();
        store.clone().cut_off();
        assert!(matches!(store.write("file", b"new", Access::Public), Err(StoreError::CutOff)));
        let store = Store::open(&folder).unwrap();
        assert_eq!(store.read("file").unwrap().unwrap(), b"old");
        store.write("file", b"new", Access::Public).unwrap();
    }

    #[test]
    fn names_outside_the_folder_and_large_files_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path().join("state")).unwrap();
        let beside = folder.path().join("beside");
        for name in ["", "../beside", beside.to_str().unwrap()] {
            assert!(matches!(store.write(name, b"", Access::Public), Err(StoreError::BadName(_))), "{name}");
        }
        let large = vec![0; MAX_FILE_BYTES + 1];
        assert!(matches!(store.write("file", &large, Access::Public), Err(StoreError::TooLarge { .. })));
        store.write("file", &large[1..], Access::Public).unwrap();
        assert_eq!(store.read("file").unwrap().unwrap().len(), 1 << 20);
        fs::write(store.path("file"), large).unwrap();
        assert!(matches!(store.read("file"), Err(StoreError::TooLarge { .. })));
    }
}
