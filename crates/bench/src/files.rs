//! The files that a command is given, and those that it leaves.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
pub use sideband_model::files::*;

/// Opened before a long run, so that a wrong path costs nothing. Unless it is filled, it is left as it was.
pub(crate) struct Destination {
    path: PathBuf,
    file: File,
    is_new_and_empty: bool,
}

impl Destination {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let is_new_and_empty = path.symlink_metadata().is_err();
        let file = File::options().append(true).create(true).open(path);
        let file = file.with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self { path: path.into(), file, is_new_and_empty })
    }

    pub(crate) fn fill(mut self, text: &str) -> Result<()> {
        let mut write = || {
            if self.file.metadata()?.is_file() {
                self.file.set_len(0)?;
            }
            self.file.write_all(text.as_bytes())
        };
        write().with_context(|| format!("cannot write {}", self.path.display()))?;
        self.is_new_and_empty = false;
        Ok(())
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        if self.is_new_and_empty {
            let _ = std::fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_that_fails_leaves_an_earlier_report_and_makes_no_empty_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("report");
        drop(Destination::open(&path).unwrap());
        assert!(!path.exists());
        Destination::open(&path).unwrap().fill("the first").unwrap();
        drop(Destination::open(&path).unwrap());
        assert_eq!(read_text(&path, 99).unwrap(), "the first");
        Destination::open(&path).unwrap().fill("next").unwrap();
        assert_eq!(read_text(&path, 99).unwrap(), "next");
    }
}
