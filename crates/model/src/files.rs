//! Reading a file that a command line names. It may be huge, or a device that never ends, so each read has a limit.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

/// Of a file of root certificates.
pub const MAX_ROOT_BYTES: u64 = 1 << 20;
/// Of a `platform.json`.
pub const MAX_PLATFORM_BYTES: u64 = 8 << 20;
/// Of a file of SPDM evidence or reference values.
pub const MAX_EVIDENCE_BYTES: u64 = 8 << 20;
const FIRST_STEP: u64 = 8 << 10;

/// The first `limit` bytes. Every error of this module names the file.
pub fn read_start(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let read = || {
        let (file, mut bytes) = (File::open(path)?, Vec::new());
        // The room doubles, but never past the limit, as that of `read_to_end` alone would.
        let mut step = file.metadata()?.len().saturating_add(1).max(FIRST_STEP).min(limit);
        while step > 0 {
            bytes.try_reserve_exact(step as usize)?;
            let is_full = (&file).take(step).read_to_end(&mut bytes)? as u64 == step;
            let held = bytes.len() as u64;
            step = if is_full { held.min(limit - held) } else { 0 };
        }
        io::Result::Ok(bytes)
    };
    read().map_err(|cause| failure(path, cause.kind(), cause))
}

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // A device or a pipe gives no size, and is found out by reading.
    if !path.metadata().is_ok_and(|facts| facts.is_file() && facts.len() > limit) {
        let bytes = read_start(path, limit + 1)?;
        if bytes.len() as u64 <= limit {
            return Ok(bytes);
        }
    }
    let limit = match limit % (1 << 20) {
        0 => format!("{} MiB", limit >> 20),
        _ => format!("{limit} bytes"),
    };
    Err(failure(path, ErrorKind::FileTooLarge, format!("it is larger than the limit of {limit}")))
}

pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    String::from_utf8(read(path, limit)?)
        .map_err(|cause| failure(path, ErrorKind::InvalidData, format!("{cause}: save it as UTF-8")))
}

/// For a command that judges the file. The inner error is about what it holds: too much, or no text.
pub fn read_to_check(path: &Path, limit: u64) -> io::Result<io::Result<String>> {
    match read_text(path, limit) {
        Err(error) if !matches!(error.kind(), ErrorKind::FileTooLarge | ErrorKind::InvalidData) => Err(error),
        text => Ok(text),
    }
}

fn failure(path: &Path, kind: ErrorKind, cause: impl std::fmt::Display) -> io::Error {
    io::Error::new(kind, format!("cannot read {}: {cause}", path.display()))
}
