//! Read-only NFSv3 for one folder. Links are handed to the client, and never followed here.
//!
//! A handle stands for a path, not an inode. An editor that saves by renaming would otherwise make the handle
//! stale, and an overlay on NFS does not recover from that.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use nfs3_server::nfs3_types::nfs3::{fattr3, filename3, ftype3, nfspath3, nfsstat3, nfstime3, specdata3};
use nfs3_server::vfs::{DirEntryPlus, FileHandleU64, NextResult, NfsReadFileSystem, ReadDirPlusIterator};

use crate::sha256;

/// What the server announces as its largest read.
const MAX_READ: u32 = 1 << 20;

type Answer<T> = Result<T, nfsstat3>;

pub(super) struct Folder {
    /// Has no link in it.
    root: PathBuf,
    paths: Mutex<HashMap<u64, PathBuf>>,
}

fn status(error: io::Error) -> nfsstat3 {
    match error.kind() {
        io::ErrorKind::NotFound => nfsstat3::NFS3ERR_NOENT,
        io::ErrorKind::PermissionDenied => nfsstat3::NFS3ERR_ACCES,
        io::ErrorKind::NotADirectory => nfsstat3::NFS3ERR_NOTDIR,
        _ => nfsstat3::NFS3ERR_IO,
    }
}

/// Everything is root's on the board, whoever owns it here.
fn attributes(handle: FileHandleU64, facts: &Metadata) -> fattr3 {
    let time =
        |seconds: i64, nanoseconds: i64| nfstime3 { seconds: seconds as u32, nseconds: nanoseconds as u32 };
    // Unlike the time of modification, this one moves even when a tool such as `cp -p` puts an old time back.
    let changed = time(facts.ctime(), facts.ctime_nsec());
    fattr3 {
        type_: match facts.file_type() {
            kind if kind.is_dir() => ftype3::NF3DIR,
            kind if kind.is_symlink() => ftype3::NF3LNK,
            _ => ftype3::NF3REG,
        },
        mode: facts.mode() & 0o7777,
        nlink: 1,
        uid: 0,
        gid: 0,
        size: facts.len(),
        used: facts.len(),
        rdev: specdata3::default(),
        fsid: 0,
        fileid: handle.as_u64(),
        atime: changed,
        mtime: changed,
        ctime: changed,
    }
}

impl Folder {
    pub(super) fn new(root: PathBuf) -> Self {
        let folder = Self { root, paths: Mutex::default() };
        // A board that mounted from an earlier run still holds that run's handles.
        let mut pending = vec![folder.root.clone()];
        while let Some(path) = pending.pop() {
            folder.handle(&path);
            if !path.is_symlink() {
                pending.extend(fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path()));
            }
        }
        folder
    }

    fn paths(&self) -> MutexGuard<'_, HashMap<u64, PathBuf>> {
        self.paths.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn handle(&self, path: &Path) -> FileHandleU64 {
        let digest = sha256(path.as_os_str().as_bytes());
        let id = u64::from_le_bytes(digest.as_ref().first_chunk().copied().unwrap_or_default());
        self.paths().insert(id, path.to_owned());
        id.into()
    }

    /// Stale if it is gone, or if a folder on the way has since become a link.
    fn find(&self, handle: &FileHandleU64) -> Answer<(PathBuf, Metadata)> {
        let path = self.paths().get(&handle.as_u64()).cloned();
        let is_direct =
            |path: &PathBuf| path.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it));
        let found =
            path.filter(is_direct).and_then(|path| path.symlink_metadata().ok().map(|facts| (path, facts)));
        found.ok_or(nfsstat3::NFS3ERR_STALE)
    }

    fn find_folder(&self, handle: &FileHandleU64) -> Answer<PathBuf> {
        let (path, facts) = self.find(handle)?;
        if facts.is_dir() { Ok(path) } else { Err(nfsstat3::NFS3ERR_NOTDIR) }
    }
}

impl NfsReadFileSystem for Folder {
    type Handle = FileHandleU64;

    fn root_dir(&self) -> FileHandleU64 {
        self.handle(&self.root)
    }

    async fn lookup(&self, folder: &FileHandleU64, name: &filename3<'_>) -> Answer<FileHandleU64> {
        let mut path = self.find_folder(folder)?;
        match name.as_ref() {
            b".." if path != self.root => _ = path.pop(),
            b"." | b".." => {}
            name if name.is_empty() || name.contains(&b'/') => return Err(nfsstat3::NFS3ERR_NOENT),
            name => path.push(OsStr::from_bytes(name)),
        }
        path.symlink_metadata().map_err(status)?;
        Ok(self.handle(&path))
    }

    async fn getattr(&self, handle: &FileHandleU64) -> Answer<fattr3> {
        Ok(attributes(*handle, &self.find(handle)?.1))
    }

    async fn read(&self, handle: &FileHandleU64, offset: u64, count: u32) -> Answer<(Vec<u8>, bool)> {
        let (path, facts) = self.find(handle)?;
        if !facts.is_file() {
            return Err(nfsstat3::NFS3ERR_INVAL);
        }
        let (mut file, mut bytes) = (File::open(path).map_err(status)?, Vec::new());
        file.seek(SeekFrom::Start(offset)).map_err(status)?;
        let size = file.take(count.min(MAX_READ).into()).read_to_end(&mut bytes).map_err(status)?;
        Ok((bytes, offset.saturating_add(size as u64) >= facts.len()))
    }

    async fn readdirplus(
        &self,
        folder: &FileHandleU64,
        cookie: u64,
    ) -> Answer<impl ReadDirPlusIterator<FileHandleU64>> {
        let entries = fs::read_dir(self.find_folder(folder)?).map_err(status)?;
        let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let entries = paths.into_iter().zip(1..).skip_while(move |(_, position)| *position <= cookie);
        Ok(Listing(entries.filter_map(|(path, cookie)| {
            let handle = self.handle(&path);
            Some(DirEntryPlus {
                fileid: handle.as_u64(),
                name: path.file_name()?.as_bytes().to_vec().into(),
                cookie,
                name_attributes: Some(attributes(handle, &path.symlink_metadata().ok()?)),
                name_handle: Some(handle),
            })
        })))
    }

    async fn readlink(&self, handle: &FileHandleU64) -> Answer<nfspath3<'_>> {
        let target = self.find(handle)?.0.read_link().map_err(|_| nfsstat3::NFS3ERR_INVAL)?;
        Ok(target.into_os_string().into_vec().into())
    }
}

struct Listing<I>(I);

impl<I: Iterator<Item = DirEntryPlus<FileHandleU64>> + Send + Sync> ReadDirPlusIterator<FileHandleU64>
    for Listing<I>
{
    async fn next(&mut self) -> NextResult<DirEntryPlus<FileHandleU64>> {
        self.0.next().map_or(NextResult::Eof, NextResult::Ok)
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[tokio::test]
    async fn nothing_outside_the_folder_is_served() {
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().canonicalize().unwrap();
        let root = outside.join("root");
        fs::create_dir_all(root.join("etc")).unwrap();
        fs::write(outside.join("note"), "outside").unwrap();
        fs::write(root.join("etc/note"), "inside").unwrap();
        symlink(&outside, root.join("up")).unwrap();
        symlink(outside.join("note"), root.join("link")).unwrap();
        let folder = Folder::new(root.clone());

        for path in ["../note", "etc/../../note", "up/note"] {
            assert!(folder.lookup_by_path(path).await.is_err(), "{path}");
        }
        assert!(folder.lookup(&folder.root_dir(), &b"../note"[..].into()).await.is_err());
        assert!(folder.read(&folder.lookup_by_path("link").await.unwrap(), 0, 99).await.is_err());

        let note = folder.lookup_by_path("etc/note").await.unwrap();
        assert_eq!(Folder::new(root.clone()).read(&note, 0, 99).await.unwrap(), (b"inside".to_vec(), true));
        fs::remove_dir_all(root.join("etc")).unwrap();
        symlink(&outside, root.join("etc")).unwrap();
        assert_eq!(folder.read(&note, 0, 99).await, Err(nfsstat3::NFS3ERR_STALE));
    }
}
