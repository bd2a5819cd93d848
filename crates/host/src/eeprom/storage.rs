//! Bytes at an offset, from a file or straight from an EEPROM.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::Arc;

use sideband_model::platform::{AddressWidth, I2cDevice};
use tokio::sync::OwnedMutexGuard;

use crate::i2c::I2c;

/// One transfer. Every controller can do it, and it keeps a shared bus for under 4 ms at 100 kHz.
pub(super) const CHUNK: usize = 32;

pub(super) enum Storage<'a> {
    /// A read that hangs in the kernel keeps `turn`, so that retries do not pile up threads behind it.
    File {
        path: PathBuf,
        turn: Arc<OwnedMutexGuard<()>>,
    },
    Eeprom {
        i2c: &'a dyn I2c,
        device: &'a I2cDevice,
        width: AddressWidth,
    },
}

impl Storage<'_> {
    /// The [`CHUNK`] at `offset`, or `size` bytes of it. A file may end sooner.
    pub(super) async fn read(&self, offset: u16, size: usize) -> io::Result<Vec<u8>> {
        match self {
            Self::File { path, turn } => {
                let (path, turn) = (path.clone(), turn.clone());
                let read = move || {
                    let _turn = turn;
                    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
                    file.seek(SeekFrom::Start(offset.into()))?;
                    file.take(size as u64).read_to_end(&mut bytes)?;
                    Ok(bytes)
                };
                tokio::task::spawn_blocking(read).await?
            }
            Self::Eeprom { i2c, device, width } => {
                let [high, low] = offset.to_be_bytes();
                let mut bytes = vec![0; size];
                match width {
                    AddressWidth::TwoBytes => i2c.write_read(device, &[high, low], &mut bytes).await?,
                    // A 24C04, 24C08 or 24C16 answers at one address for each 256 bytes.
                    AddressWidth::OneByte => {
                        let page =
                            I2cDevice { address: device.address.saturating_add(high), ..(*device).clone() };
                        i2c.write_read(&page, &[low], &mut bytes).await?;
                    }
                }
                Ok(bytes)
            }
        }
    }
}
