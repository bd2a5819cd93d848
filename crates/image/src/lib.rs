//! A checked board and its parts, to firmware: a flash image, a release folder or a network boot.
//!
//! Everything is built in memory from its inputs alone, so the same inputs give the same bytes.

mod agreement;
mod device_trees;
pub mod elf;
mod environment;
mod fdt;
mod firmware;
mod fit;
mod initramfs;
mod jffs2;
mod key;
pub mod netboot;
mod parts;
pub mod release;
mod rootfs;
mod soc;
mod squashfs;
mod tree;

use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

pub use firmware::{Firmware, Options, Placed};
pub use key::SigningKey;
pub use parts::Parts;
pub use tree::Tree;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The inputs were read, and do not make a working image.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    CannotRun(String),
    #[error(transparent)]
    Board(#[from] sideband_board::LoadError),
}

pub type Result<T> = std::result::Result<T, Error>;

/// For `map_err`: says what could not be done to which file.
fn cannot<E: std::fmt::Display>(verb: &str, path: &Path) -> impl FnOnce(E) -> Error {
    move |cause| Error::CannotRun(format!("cannot {verb} {}: {cause}", path.display()))
}

fn sha256(bytes: &[u8]) -> ring::digest::Digest {
    ring::digest::digest(&ring::digest::SHA256, bytes)
}

/// A reader sees the old file or the new one, never half of it.
pub fn write_file(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let write = || -> io::Result<()> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(PermissionsExt::from_mode(mode))?;
        Ok(file.persist(&path).map(drop)?)
    };
    write().map_err(cannot("write", path))
}
