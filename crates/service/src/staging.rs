//! Where an upload waits for the devices. It goes to a file as it arrives, so its size costs no memory.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// Written at a time.
const BLOCK_BYTES: usize = 256 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum StagingError {
    #[error("it is larger than the limit of {0} bytes")]
    TooLarge(u64),
    #[error("it takes {needed} bytes, and the staging folder has room for {free}")]
    NoRoom { needed: u64, free: u64 },
    #[error("it cannot be written to the staging folder: {0}")]
    Io(#[from] io::Error),
}

pub struct Staging {
    path: PathBuf,
    max_bytes: u64,
    turn: Arc<Mutex<()>>,
}

/// The one upload that may be under way. Dropping it removes the file, unless that was [`Draft::keep`]t.
pub struct Draft {
    path: Option<PathBuf>,
    file: Arc<File>,
    block: Vec<u8>,
    size: u64,
    max_bytes: u64,
    _turn: Turn,
}

pub struct Turn(#[expect(dead_code, reason = "held to keep others out")] OwnedMutexGuard<()>);

/// For the daemon's user alone, as it may be under a folder that others share.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

/// Never through a link that someone has left in its place.
pub(crate) fn create_private_file(path: &Path) -> io::Result<File> {
    path.parent().map(create_private_folder).transpose()?;
    let _ = fs::remove_file(path);
    File::options().write(true).create_new(true).mode(0o600).open(path)
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

impl Staging {
    pub fn new(folder: &Path, max_bytes: u64) -> Self {
        Self { path: folder.join("package"), max_bytes, turn: Arc::default() }
    }

    /// For a start that finds no job: a power cut may have left half an upload.
    pub fn discard(&self) {
        let _ = fs::remove_file(&self.path);
    }

    /// `None` while another upload is under way.
    pub fn turn(&self) -> Option<Turn> {
        self.turn.clone().try_lock_owned().ok().map(Turn)
    }

    /// `at_least` is what is known of its size, which is checked before a byte is written.
    pub async fn begin(&self, turn: Turn, at_least: u64) -> Result<Draft, StagingError> {
        if at_least > self.max_bytes {
            return Err(StagingError::TooLarge(self.max_bytes));
        }
        let path = self.path.clone();
        let create = move || {
            let file = create_private_file(&path)?;
            let disk = rustix::fs::fstatvfs(&file)?;
            Ok((Arc::new(file), disk.f_bavail.saturating_mul(disk.f_frsize)))
        };
        let (file, free) = blocking(create).await?;
        let draft = Draft {
            path: Some(self.path.clone()),
            file,
            block: Vec::new(),
            size: 0,
            max_bytes: self.max_bytes,
            _turn: turn,
        };
        if at_least > free { Err(StagingError::NoRoom { needed: at_least, free }) } else { Ok(draft) }
    }
}

impl Draft {
    pub async fn write(&mut self, bytes: &[u8]) -> Result<(), StagingError> {
        self.size += bytes.len() as u64;
        if self.size > self.max_bytes {
            return Err(StagingError::TooLarge(self.max_bytes));
        }
        if self.block.len() + bytes.len() > BLOCK_BYTES {
            self.flush().await?;
        }
        self.block.extend_from_slice(bytes);
        Ok(())
    }

    async fn flush(&mut self) -> io::Result<()> {
        let (file, mut block) = (self.file.clone(), std::mem::take(&mut self.block));
        let write = move || {
            (&*file).write_all(&block)?;
            block.clear();
            Ok(block)
        };
        self.block = blocking(write).await?;
        Ok(())
    }

    /// Ends when the file would outlast a power cut, on storage that does.
    pub async fn finish(&mut self) -> Result<(), StagingError> {
        self.flush().await?;
        let (file, folder) =
            (self.file.clone(), self.path.as_ref().and_then(|path| Some(path.parent()?.to_owned())));
        let sync = move || {
            file.sync_all().and_then(|()| folder.map_or(Ok(()), |folder| File::open(folder)?.sync_all()))
        };
        Ok(blocking(sync).await?)
    }

    pub fn path(&self) -> &Path {
        self.path.as_deref().unwrap_or(Path::new(""))
    }

    /// Hands the file to `take`, before another upload can start.
    pub fn keep<T>(mut self, take: impl FnOnce(PathBuf) -> T) -> T {
        take(self.path.take().unwrap_or_default())
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = self.path.as_ref().map(fs::remove_file);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_that_cannot_fit_is_refused_first_and_a_dropped_one_leaves_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let staging = Staging::new(&folder.path().join("new"), u64::MAX);
        let refused = staging.begin(staging.turn().unwrap(), u64::MAX).await;
        assert!(matches!(refused, Err(StagingError::NoRoom { .. })));

        let mut draft = staging.begin(staging.turn().unwrap(), 0).await.unwrap();
        assert!(staging.turn().is_none());
        draft.file = File::options().write(true).open("/dev/full").unwrap().into();
        draft.write(b"image").await.unwrap();
        assert!(draft.finish().await.unwrap_err().to_string().contains("No space left"));
        drop(draft);
        assert!(staging.turn().is_some() && !staging.path.exists());
    }
}
