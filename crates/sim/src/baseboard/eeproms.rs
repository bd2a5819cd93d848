//! The board's own FRU, its components' FRUs, and its power IC.

use std::io;

use futures_util::future::BoxFuture;
use sideband_host::eeprom::{FruError, FruReader};
use sideband_host::i2c::I2c;
use sideband_model::platform::{FruSource, I2cDevice};
use sideband_wire::fru::{self, Decoded, Fru, ProductArea};

use super::{Baseboard, no_answer};
use crate::Fault;

/// PMBus's MFR_REVISION, and an SMBus block.
const REVISION: (u8, &[u8]) = (0x9b, b"\x04SIM1");

fn image(model: &str, serial: &str) -> Vec<u8> {
    let product = ProductArea {
        manufacturer: "Sideband Simulator".into(),
        name: model.into(),
        part_number: "SIM-0000".into(),
        serial_number: format!("SIM-{serial}").as_str().into(),
        ..ProductArea::default()
    };
    // A name that is too long for a FRU leaves the EEPROM blank.
    Fru { product: Some(product), ..Fru::default() }.encode().unwrap_or_default()
}

impl Baseboard {
    fn contents(&self, device: &I2cDevice, address: &[u8]) -> Option<Vec<u8>> {
        let hardware = &self.platform.hardware;
        if hardware.power_ic.as_ref().is_some_and(|part| part.device == *device) {
            return (address == [REVISION.0]).then(|| REVISION.1.into());
        }
        let eeprom = hardware.eeprom.as_ref().filter(|eeprom| eeprom.device == *device)?;
        let offset = address.iter().fold(0, |offset, byte| offset << 8 | u32::from(*byte));
        let fru = image(&self.platform.model, &format!("NODE{}", self.position));
        Some(fru.into_iter().skip(offset.checked_sub(eeprom.fru?.offset)? as usize).collect())
    }
}

impl I2c for Baseboard {
    fn write_read<'a>(
        &'a self,
        device: &'a I2cDevice,
        write: &'a [u8],
        read: &'a mut [u8],
    ) -> BoxFuture<'a, io::Result<()>> {
        let bytes = self.answer("").and_then(|()| self.contents(device, write).ok_or_else(no_answer));
        Box::pin(std::future::ready(bytes.map(|bytes| {
            read.fill(0xff);
            read.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte);
        })))
    }
}

impl FruReader for Baseboard {
    fn read<'a>(&'a self, source: &'a FruSource) -> BoxFuture<'a, Result<Decoded, FruError>> {
        let part = self.sku().components.iter().find(|part| part.fru.as_ref() == Some(source));
        Box::pin(std::future::ready(match part.filter(|part| !self.has(&part.name, Fault::Removed)) {
            Some(part) => fru::decode(&image(&format!("Simulated {:?}", part.kind), &part.name))
                .map_err(|cause| FruError::NotFru { place: part.name.clone(), cause }),
            None => Err(FruError::Unreadable { place: "an empty socket".into(), cause: no_answer() }),
        }))
    }
}
