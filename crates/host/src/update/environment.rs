//! U-Boot's environment in SPI flash: a CRC-32, a flag if there are two copies, and `name=value` strings.

use std::io;

use crc::{CRC_32_ISO_HDLC, Crc};
use sideband_model::platform::BootEnvironment;

use crate::driver::Flash;

pub const PARTITION: &str = "u-boot-env";
/// The image that is known to work.
pub const BANK: &str = "bank";
/// The image to boot once. U-Boot removes this before it tries.
pub const TRIAL: &str = "trial";

const CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);
/// U-Boot's flags for SPI flash. Clearing a bit needs no erase, so one copy replaces the other in one step.
const ACTIVE: u8 = 1;
const OBSOLETE: u8 = 0;
const MAX_BYTES: u32 = 1 << 20;

pub struct Environment {
    layout: BootEnvironment,
    /// Of the copy that was read.
    offset: u64,
    variables: Vec<Vec<u8>>,
}

impl Environment {
    /// Has no variables. Saving it writes the second copy.
    pub fn blank(layout: BootEnvironment) -> Self {
        Self { layout, offset: 0, variables: Vec::new() }
    }

    /// The copy that U-Boot would take.
    pub fn read(flash: &dyn Flash, layout: BootEnvironment) -> io::Result<Self> {
        let copy = |offset| -> io::Result<Option<(u8, Self)>> {
            let mut bytes = vec![0; layout.size.min(MAX_BYTES) as usize];
            flash.read(offset, &mut bytes)?;
            Ok(decode(&bytes, layout).map(|(flag, variables)| (flag, Self { layout, offset, variables })))
        };
        let newest = match (copy(0)?, layout.second_copy.map(copy).transpose()?.flatten()) {
            (Some((0, first)), Some((255, _))) => first,
            (Some((255, _)), Some((0, second))) => second,
            (Some((older, _)), Some((newer, second))) if newer > older => second,
            (Some((_, only)), _) | (None, Some((_, only))) => only,
            (None, None) => return Err(io::Error::other("U-Boot's environment is blank or damaged")),
        };
        Ok(newest)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let mut texts = self.variables.iter().rev().filter_map(|variable| str::from_utf8(variable).ok());
        texts.find_map(|text| text.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn set(&mut self, name: &str, value: Option<&str>) {
        self.variables.retain(|variable| !variable.starts_with(format!("{name}=").as_bytes()));
        self.variables.extend(value.map(|value| format!("{name}={value}").into_bytes()));
    }

    /// With two copies, a power cut leaves the old one or the new.
    pub fn save(self, flash: &dyn Flash) -> io::Result<()> {
        let Self { layout, offset: old, variables } = self;
        let flag: &[u8] = if layout.second_copy.is_some() { &[ACTIVE] } else { &[] };
        let room = (layout.size.min(MAX_BYTES) as usize).saturating_sub(4 + flag.len());
        let mut data = variables.join(&0);
        if data.len() + 2 > room {
            return Err(io::Error::other("U-Boot's environment is full"));
        }
        data.resize(room, 0);
        let bytes = [&CRC.checksum(&data).to_le_bytes(), flag, &data].concat();
        let new = layout.second_copy.filter(|_| old == 0).unwrap_or(0);
        flash.erase(new, layout.size.next_multiple_of(flash.erase_block().max(1)))?;
        flash.write(new, &bytes)?;
        let mut found = vec![0; bytes.len()];
        flash.read(new, &mut found)?;
        if found != bytes {
            return Err(io::Error::other("U-Boot's environment reads back wrong"));
        }
        if new == old { Ok(()) } else { flash.write(old + 4, &[OBSOLETE]) }
    }
}

fn decode(bytes: &[u8], layout: BootEnvironment) -> Option<(u8, Vec<Vec<u8>>)> {
    let (sum, rest) = bytes.split_first_chunk()?;
    let (flag, data) = if layout.second_copy.is_some() { rest.split_first()? } else { (&ACTIVE, rest) };
    let variables = data.split(|byte| *byte == 0).take_while(|variable| !variable.is_empty());
    (u32::from_le_bytes(*sum) == CRC.checksum(data)).then(|| (*flag, variables.map(Vec::from).collect()))
}
