//! Diagnostic dumps: tar files, each with a manifest, in a capped folder.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sideband_store::{Document, Store, StoreError};
use tokio::sync::{Mutex, MutexGuard};

use crate::Kept;
use crate::staging::{blocking, create_private_file};

/// Beyond this, or beyond the board's cap on their bytes, the oldest makes room.
pub const MAX_DUMPS: usize = 16;
const MANIFEST_VERSION: u32 = 1;
/// Kept free for the manifest, for each file that it lists.
const BYTES_TO_LIST: u64 = 512;
const TAR_BLOCK: u64 = 512;
const MAX_NAME_CHARS: usize = 64;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dump {
    /// The log service that collected it.
    pub service: String,
    pub kind: String,
    pub created: Option<SystemTime>,
    pub size: u64,
    /// What a reader should know first, such as that a log is missing.
    pub warning: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct DumpsFile {
    last_id: u64,
    dumps: BTreeMap<u64, Dump>,
}

impl Document for DumpsFile {
    const NAME: &'static str = "dumps.json";
    const VERSION: u32 = 1;
}

pub struct Dumps {
    folder: PathBuf,
    max_bytes: u64,
    index: Kept<DumpsFile>,
    collecting: Mutex<()>,
}

/// A dump that is being written.
pub struct Archive<'a> {
    dumps: &'a Dumps,
    tar: Option<tar::Builder<File>>,
    created: Option<SystemTime>,
    size: u64,
    files: Vec<Value>,
    missing: usize,
    _turn: MutexGuard<'a, ()>,
}

impl Dumps {
    /// The folder may be in memory, and then a restart has emptied it.
    pub fn open(store: &Store, staging: &Path, max_bytes: u64) -> Result<Self, StoreError> {
        let (folder, mut file) = (staging.join("dumps"), store.load::<DumpsFile>()?.unwrap_or_default());
        file.dumps
            .retain(|id, dump| fs::metadata(path(&folder, *id)).is_ok_and(|found| found.len() == dump.size));
        for found in fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if !file.dumps.keys().any(|id| path(&folder, *id) == found) {
                let _ = fs::remove_file(found);
            }
        }
        Ok(Self { folder, max_bytes, index: Kept::holding(store, file), collecting: Mutex::new(()) })
    }

    /// Oldest first.
    pub fn list(&self) -> BTreeMap<u64, Dump> {
        self.index.get().dumps.clone()
    }

    pub fn path(&self, id: u64) -> PathBuf {
        path(&self.folder, id)
    }

    pub async fn remove(&self, goes: impl Fn(u64, &Dump) -> bool) {
        let gone = self
            .index
            .record(|file| Vec::from_iter(file.dumps.extract_if(.., |id, dump| goes(*id, dump))))
            .await;
        let paths: Vec<_> = gone.iter().map(|(id, _)| self.path(*id)).collect();
        // What cannot be removed now goes at the next start.
        let _ = blocking(|| paths.into_iter().try_for_each(fs::remove_file)).await;
    }

    /// Waits for its turn: dumps are collected one at a time.
    pub async fn begin(&self, created: Option<SystemTime>) -> io::Result<Archive<'_>> {
        let turn = self.collecting.lock().await;
        let draft = self.folder.join("draft");
        let tar = Some(tar::Builder::new(blocking(move || create_private_file(&draft)).await?));
        Ok(Archive {
            dumps: self,
            tar,
            created,
            size: 4 * TAR_BLOCK,
            files: Vec::new(),
            missing: 0,
            _turn: turn,
        })
    }

    async fn make_room(&self, bytes: u64) {
        let (mut used, mut kept) = (bytes, 1);
        let newest_first = self.list().into_iter().rev();
        let last_to_go = { newest_first }.find(|(_, dump)| {
            (used, kept) = (used + dump.size, kept + 1);
            used > self.max_bytes || kept > MAX_DUMPS
        });
        if let Some((last, _)) = last_to_go {
            self.remove(|id, _| id <= last).await;
        }
    }
}

fn path(folder: &Path, id: u64) -> PathBuf {
    folder.join(format!("{id}.tar"))
}

/// A device names its own files, and the name must not lead anywhere.
fn plain(name: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' };
    let name: String = name.chars().take(MAX_NAME_CHARS).map(plain).collect();
    if name.starts_with(|c: char| c.is_ascii_alphanumeric()) { name } else { format!("_{name}") }
}

impl Archive<'_> {
    /// A file that could not be had, or does not fit, is listed with the cause.
    pub async fn add(
        &mut self,
        folder: Option<&str>,
        name: &str,
        class: &str,
        content: Result<Vec<u8>, String>,
    ) -> io::Result<()> {
        let mut name = folder.into_iter().chain([name]).map(plain).collect::<Vec<_>>().join("/");
        if self.files.iter().any(|file| file.get("name").is_some_and(|taken| *taken == name)) {
            name = format!("{name}.{}", self.files.len());
        }
        self.size += BYTES_TO_LIST;
        let max_bytes = self.dumps.max_bytes;
        let grown =
            |content: &[u8]| self.size + (content.len() as u64).next_multiple_of(TAR_BLOCK) + 3 * TAR_BLOCK;
        let too_large = || format!("the dump would exceed the limit of {max_bytes} bytes");
        match content
            .and_then(|content| if grown(&content) <= max_bytes { Ok(content) } else { Err(too_large()) })
        {
            Ok(content) => {
                let sha256 = hex::encode(digest(&SHA256, &content));
                self.size = grown(&content);
                self.files
                    .push(json!({"name": name, "class": class, "size": content.len(), "sha256": sha256}));
                self.append(name, content).await
            }
            Err(error) => {
                self.missing += 1;
                self.files.push(json!({"name": name, "class": class, "error": error}));
                Ok(())
            }
        }
    }

    async fn append(&mut self, name: String, content: Vec<u8>) -> io::Result<()> {
        self.dumps.make_room(self.size).await;
        let mut tar = self.tar.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(
            self.created.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_secs(),
        );
        self.tar = Some(
            blocking(move || tar.append_data(&mut header, name, content.as_slice()).map(|()| tar)).await?,
        );
        Ok(())
    }

    /// Gives the dump's ID.
    pub async fn finish(mut self, service: &str, kind: &str, warning: Option<String>) -> io::Result<u64> {
        let manifest = json!({"version": MANIFEST_VERSION, "kind": kind, "files": self.files});
        self.append("manifest.json".into(), format!("{manifest:#}\n").into()).await?;
        let (tar, id) = (
            self.tar.take().ok_or(io::ErrorKind::BrokenPipe)?,
            self.dumps.index.get().last_id.saturating_add(1),
        );
        let (draft, path) = (self.dumps.folder.join("draft"), self.dumps.path(id));
        let close = move || {
            let file = tar.into_inner()?;
            file.sync_all()?;
            fs::rename(draft, path)?;
            Ok(file.metadata()?.len())
        };
        let missing =
            (self.missing > 0).then(|| format!("{} files are missing. The manifest says why.", self.missing));
        let (size, warning) = (blocking(close).await?, warning.or(missing));
        let dump = Dump { service: service.into(), kind: kind.into(), created: self.created, size, warning };
        self.dumps.index.record(|file| (file.last_id, _) = (id, file.dumps.insert(id, dump))).await;
        Ok(id)
    }
}

impl Drop for Archive<'_> {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.dumps.folder.join("draft"));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn storage_is_capped_names_stay_inside_and_lost_files_are_forgotten() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let dumps = Dumps::open(&store, folder.path(), 100_000).unwrap();
        for _ in 0..3 {
            let mut archive = dumps.begin(None).await.unwrap();
            for size in [40_000, 100_000] {
                archive.add(Some("OAM_0"), "../../etc/passwd", "log", Ok(vec![1; size])).await.unwrap();
            }
            archive.finish("system", "Device", None).await.unwrap();
        }
        assert_eq!(Vec::from_iter(dumps.list().into_keys()), [2, 3]);
        assert!(!dumps.path(1).exists() && dumps.list()[&3].warning.is_some());
        let mut tar = tar::Archive::new(File::open(dumps.path(3)).unwrap());
        let names = tar.entries().unwrap().map(|entry| entry.unwrap().path().unwrap().display().to_string());
        assert_eq!(Vec::from_iter(names), ["OAM_0/_.._.._etc_passwd", "manifest.json"]);

        fs::remove_file(dumps.path(2)).unwrap();
        assert_eq!(
            Vec::from_iter(Dumps::open(&store, folder.path(), 100_000).unwrap().list().into_keys()),
            [3]
        );
    }
}
