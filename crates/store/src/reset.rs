//! Factory reset. It is asked for with a mark and done at the next start, so a power cut cannot leave it half done.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use crate::{Access, Store, StoreError};

const MARK: &str = "factory-reset";
const FOLDERS: [&str; 3] = ["evidence", "logs", "tls"];
/// How every [`crate::Document`] starts, before its number.
const DOCUMENT_START: &[u8] = b"{\n  \"version\": ";

impl Store {
    pub fn request_factory_reset(&self) -> Result<(), StoreError> {
        self.write(MARK, b"", Access::Public)
    }

    /// Call this before anything is read. Says whether a reset was due. Files of other kinds are left alone.
    pub fn finish_factory_reset(&self) -> Result<bool, StoreError> {
        if self.read(MARK)?.is_none() {
            return Ok(false);
        }
        let failed = |path: &Path, cause| StoreError::Io { action: "clear", path: path.into(), cause };
        let folder = self.path("");
        for entry in fs::read_dir(&folder).map_err(|cause| failed(&folder, cause))? {
            let path = entry.map_err(|cause| failed(&folder, cause))?.path();
            remove_if_ours(&path).map_err(|cause| failed(&path, cause))?;
        }
        self.remove(MARK).map(|()| true)
    }
}

fn remove_if_ours(path: &Path) -> io::Result<()> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if FOLDERS.contains(&&*name) {
        return fs::remove_dir_all(path);
    }
    // A write that was cut short may have left a draft.
    if !name.trim_end_matches(".new").ends_with(".json") || name == "platform.json" || !path.is_file() {
        return Ok(());
    }
    let mut start = Vec::new();
    fs::File::open(path)?.take(DOCUMENT_START.len() as u64 + 1).read_to_end(&mut start)?;
    let is_document = matches!(start.strip_prefix(DOCUMENT_START), Some([b'0'..=b'9']));
    if is_document || start.is_empty() { fs::remove_file(path) } else { Ok(()) }
}
