//! Reading FRUs from EEPROMs and files. Nothing here guesses an address width, and nothing writes.

mod asset;
mod storage;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::future::BoxFuture;
use sideband_model::platform::{AddressWidth, BoardEeprom, FruSource, Region};
use sideband_wire::fru::{self, Decoded, MAX_IMAGE_BYTES, NotFru};
use tokio::sync::OwnedMutexGuard;
use tokio::time::timeout;

pub use asset::asset;
use storage::{CHUNK, Storage};

use crate::i2c::{I2c, LinuxI2c};

/// For one transfer. The kernel's own time-out is usually 1 s.
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(2);
/// For a whole FRU, the wait for another reader included. 64 KiB take 7 s at 100 kHz.
const READ_TIMEOUT: Duration = Duration::from_secs(30);
/// A 24C16, the largest part with one address byte.
const MAX_ONE_BYTE_SIZE: usize = 2048;

pub trait FruReader: Send + Sync {
    /// [`FruSource::Device`] is not this reader's, and gives [`FruError::NoStorage`].
    fn read<'a>(&'a self, source: &'a FruSource) -> BoxFuture<'a, Result<Decoded, FruError>>;
}

/// `place` is a file's path, or the whole I2C path with its muxes.
#[derive(Debug, thiserror::Error)]
pub enum FruError {
    /// Nothing answers, as in an empty slot.
    #[error("cannot read the FRU at {place}: {cause}")]
    Unreadable { place: String, cause: io::Error },
    /// Something answers.
    #[error("{place} holds {cause}")]
    NotFru { place: String, cause: NotFru },
    #[error("this FRU has no EEPROM or file: the device itself must be asked")]
    NoStorage,
}

/// The board's FRU sources. Each has one reader at a time, and a slow one delays no other.
pub struct Eeproms {
    i2c: Arc<dyn I2c>,
    turns: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl Eeproms {
    pub fn new(i2c: Arc<dyn I2c>) -> Self {
        Self { i2c, turns: Mutex::default() }
    }

    pub fn linux() -> Self {
        Self::new(Arc::new(LinuxI2c::default()))
    }

    async fn turn(&self, place: &str) -> Arc<OwnedMutexGuard<()>> {
        let turn = self
            .turns
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(place.into())
            .or_default()
            .clone();
        Arc::new(turn.lock_owned().await)
    }

    /// The FRU in one region of the board's own EEPROM.
    pub async fn read_region(&self, eeprom: &BoardEeprom, region: Region) -> Result<Decoded, FruError> {
        let (device, address_width) = (eeprom.device.clone(), eeprom.address_width);
        let source = FruSource::Eeprom { device, address_width, size: region.length };
        self.read_from(&source, region.offset as usize).await
    }

    async fn read_from(&self, source: &FruSource, start: usize) -> Result<Decoded, FruError> {
        let read = timeout(READ_TIMEOUT, self.read_source(source, start)).await;
        read.map_err(|late| FruError::Unreadable { place: place(source), cause: late.into() })?
    }

    async fn read_source(&self, source: &FruSource, start: usize) -> Result<Decoded, FruError> {
        let image = match source {
            FruSource::Device => return Err(FruError::NoStorage),
            FruSource::File { path } => {
                let turn = self.turn(&place(source)).await;
                read_needed(&Storage::File { path: path.clone(), turn }, start, MAX_IMAGE_BYTES).await
            }
            FruSource::Eeprom { device, address_width: width, size } => {
                let turn = self.turn(&place(source)).await;
                let storage = match self.i2c.eeprom_file(device) {
                    Some(path) => Storage::File { path, turn: turn.clone() },
                    None => Storage::Eeprom { i2c: &*self.i2c, device, width: *width },
                };
                let reach = if *width == AddressWidth::OneByte { MAX_ONE_BYTE_SIZE } else { MAX_IMAGE_BYTES };
                read_needed(&storage, start, reach.min(*size as usize)).await
            }
        };
        let image = image.map_err(|cause| FruError::Unreadable { place: place(source), cause })?;
        fru::decode(&image).map_err(|cause| FruError::NotFru { place: place(source), cause })
    }
}

impl FruReader for Eeproms {
    fn read<'a>(&'a self, source: &'a FruSource) -> BoxFuture<'a, Result<Decoded, FruError>> {
        Box::pin(self.read_from(source, 0))
    }
}

fn place(source: &FruSource) -> String {
    match source {
        FruSource::Eeprom { device, .. } => device.to_string(),
        FruSource::File { path } => path.display().to_string(),
        FruSource::Device => "the device".into(),
    }
}

/// An image of `size` bytes, in which only the chunks that the decoder looks at have been fetched.
async fn read_needed(storage: &Storage<'_>, start: usize, size: usize) -> io::Result<Vec<u8>> {
    let mut image = vec![0xff; size];
    let mut fetched = vec![false; size.div_ceil(CHUNK)];
    loop {
        let spans = fru::spans(&image).into_iter().filter(|span| !span.is_empty());
        let mut needed = spans.map(|span| span.start / CHUNK..span.end.div_ceil(CHUNK));
        let missing =
            |chunks: &std::ops::Range<usize>| fetched.get(chunks.clone()).is_some_and(|f| f.contains(&false));
        let Some(chunks) = needed.find(missing) else { return Ok(image) };

        let all = image.chunks_mut(CHUNK).zip(&mut fetched).enumerate();
        let mut end = None;
        for (index, (chunk, fetched)) in
            all.take(chunks.end).skip(chunks.start).filter(|(_, (_, done))| !**done)
        {
            let offset = u16::try_from(start + index * CHUNK).map_err(io::Error::other)?;
            let bytes = timeout(TRANSFER_TIMEOUT, storage.read(offset, chunk.len())).await??;
            chunk.iter_mut().zip(&bytes).for_each(|(place, byte)| *place = *byte);
            *fetched = true;
            if bytes.len() < chunk.len() {
                end = Some(index * CHUNK + bytes.len());
                break;
            }
        }
        image.truncate(end.unwrap_or(size));
    }
}
