//! The slots' FRU sources. EEPROMs are read by the daemon's own driver, over simulated I2C.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use sideband_host::eeprom::{Eeproms, FruError, FruReader};
use sideband_host::i2c::I2c;
use sideband_model::platform::{AddressWidth, FruSource, I2cDevice};
use sideband_wire::fru::{self, Decoded};

use crate::Hardware;

/// Nine bits at 100 kHz.
const BYTE_TIME: Duration = Duration::from_micros(90);
/// What one address byte reaches. A larger part answers at several I2C addresses.
const PAGE: usize = 256;

struct FruSources {
    hardware: Arc<Hardware>,
    eeproms: Eeproms,
}

impl Hardware {
    pub fn fru_reader(self: &Arc<Self>) -> Arc<dyn FruReader> {
        Arc::new(FruSources { hardware: self.clone(), eeproms: Eeproms::new(self.clone()) })
    }

    /// The image of the EEPROM that answers at `target`, and where in it `address` points.
    fn addressed(&self, target: &I2cDevice, address: &[u8]) -> Option<(Vec<u8>, usize)> {
        self.sku.slots.iter().find_map(|slot| {
            let FruSource::Eeprom { device, address_width, size } = &slot.fru else { return None };
            let same_bus = (device.bus, &device.muxes) == (target.bus, &target.muxes);
            let page = usize::from(target.address.checked_sub(device.address).filter(|_| same_bus)?);
            let offset = match (address_width, address) {
                (AddressWidth::OneByte, &[low]) if page * PAGE < *size as usize => {
                    page * PAGE + usize::from(low)
                }
                (AddressWidth::TwoBytes, &[high, low]) if page == 0 => u16::from_be_bytes([high, low]).into(),
                _ => return None,
            };
            Some((self.eeprom(&slot.name)?, offset))
        })
    }
}

impl I2c for Hardware {
    fn write_read<'a>(
        &'a self,
        device: &'a I2cDevice,
        write: &'a [u8],
        read: &'a mut [u8],
    ) -> BoxFuture<'a, io::Result<()>> {
        Box::pin(async move {
            let (image, offset) = self.addressed(device, write).ok_or_else(no_answer)?;
            tokio::time::sleep(BYTE_TIME * (2 + write.len() + read.len()) as u32).await;
            for (index, byte) in read.iter_mut().enumerate() {
                *byte = image.get(offset + index).copied().unwrap_or(0xff);
            }
            Ok(())
        })
    }
}

fn no_answer() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "nothing answers")
}

impl FruReader for FruSources {
    fn read<'a>(&'a self, source: &'a FruSource) -> BoxFuture<'a, Result<Decoded, FruError>> {
        // A file's path means something on the board, not on the machine that simulates it.
        let FruSource::File { path } = source else { return self.eeproms.read(source) };
        let place = path.display().to_string();
        let slot = self.hardware.sku.slots.iter().find(|slot| slot.fru == *source);
        Box::pin(std::future::ready(match slot.and_then(|slot| self.hardware.eeprom(&slot.name)) {
            Some(image) => fru::decode(&image).map_err(|cause| FruError::NotFru { place, cause }),
            None => Err(FruError::Unreadable { place, cause: no_answer() }),
        }))
    }
}
