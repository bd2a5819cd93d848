//! What the assembly line writes into the board's EEPROM: chassis ID, serial number, MACs and first password.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::str::FromStr;
use std::{fmt, io};

use sideband_model::platform::{BoardEeprom, Region};

use crate::i2c::I2c;

const ERASED: u8 = 0xff;

/// A field that is blank, or that the board does not have, is `None` or empty.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identity {
    pub chassis_id: Option<String>,
    pub serial_number: Option<String>,
    pub macs: Vec<Mac>,
    /// In the PHC string format.
    pub password_hash: Option<String>,
}

/// An address that a network interface can have as its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mac([u8; 6]);

#[derive(Debug, thiserror::Error)]
pub enum UnfitField {
    #[error("this board's EEPROM has no field for the {0}: {1} is empty")]
    Missing(&'static str, &'static str),
    #[error("the {name} takes {size} bytes, and its field holds {room}")]
    TooLong { name: &'static str, size: usize, room: usize },
}

impl Identity {
    /// From the file that the kernel's EEPROM driver offers.
    pub fn of_board(layout: &BoardEeprom, i2c: &dyn I2c) -> io::Result<Self> {
        Self::read(layout, &File::open(eeprom_file(layout, i2c)?)?)
    }

    /// Leaves the other fields alone, and reads this one back.
    pub(crate) fn write_chassis_id(layout: &BoardEeprom, i2c: &dyn I2c, id: &str) -> io::Result<()> {
        let eeprom = File::options().read(true).write(true).open(eeprom_file(layout, i2c)?)?;
        let identity = Self { chassis_id: Some(id.into()), ..Self::default() };
        for (offset, bytes) in identity.encode(layout).map_err(io::Error::other)? {
            eeprom.write_all_at(&bytes, offset)?;
        }
        let is_held = Self::read(layout, &eeprom)?.chassis_id == identity.chassis_id;
        is_held.then_some(()).ok_or_else(|| io::Error::other("it reads back wrong: is it write-protected?"))
    }

    /// Reads only the fields, since a whole part takes seconds.
    pub fn read(layout: &BoardEeprom, eeprom: &File) -> io::Result<Self> {
        let field = |region: Option<Region>| {
            let Region { offset, length } = region.unwrap_or(Region { offset: 0, length: 0 });
            let mut bytes = vec![0; length.min(layout.size) as usize];
            eeprom.read_exact_at(&mut bytes, offset.into()).map(|()| bytes)
        };
        Ok(Self {
            // U-Boot's script also takes a space or a line's end as the ID's end.
            chassis_id: text(&field(layout.chassis_id)?, b' '),
            serial_number: text(&field(layout.serial_number)?, 0x1f),
            macs: field(layout.mac_addresses)?.as_chunks().0.iter().map_while(|it| Mac::new(*it)).collect(),
            password_hash: text(&field(layout.password_hash)?, b' '),
        })
    }

    /// A whole EEPROM that holds nothing else.
    pub fn image(&self, layout: &BoardEeprom) -> Result<Vec<u8>, UnfitField> {
        let mut image = vec![ERASED; layout.size as usize];
        for (offset, bytes) in self.encode(layout)? {
            image.iter_mut().skip(offset as usize).zip(bytes).for_each(|(place, byte)| *place = byte);
        }
        Ok(image)
    }

    /// The offset and bytes of each field that is set, padded to the field's end.
    pub fn encode(&self, layout: &BoardEeprom) -> Result<Vec<(u64, Vec<u8>)>, UnfitField> {
        let bytes = |text: &Option<String>| text.clone().unwrap_or_default().into_bytes();
        let macs = self.macs.iter().flat_map(|mac| mac.0).collect();
        let fields = [
            ("chassis ID", "EEPROM_CHASSIS_ID_OFFSET", layout.chassis_id, bytes(&self.chassis_id)),
            ("serial number", "EEPROM_SERIAL_OFFSET", layout.serial_number, bytes(&self.serial_number)),
            ("list of MAC addresses", "EEPROM_MAC_OFFSET", layout.mac_addresses, macs),
            ("password's hash", "EEPROM_PASSWORD_OFFSET", layout.password_hash, bytes(&self.password_hash)),
        ];
        let given = fields.into_iter().filter(|(.., bytes)| !bytes.is_empty());
        given
            .map(|(name, knob, region, mut bytes)| {
                let region = region.ok_or(UnfitField::Missing(name, knob))?;
                let (size, room) = (bytes.len(), region.length as usize);
                if size > room {
                    return Err(UnfitField::TooLong { name, size, room });
                }
                bytes.resize(room, ERASED);
                Ok((region.offset.into(), bytes))
            })
            .collect()
    }
}

fn eeprom_file(layout: &BoardEeprom, i2c: &dyn I2c) -> io::Result<PathBuf> {
    let path = i2c.eeprom_file(&layout.device);
    path.ok_or_else(|| io::Error::other(format!("no EEPROM answers at {}", layout.device)))
}

/// Up to the first byte that is erased, or no greater than `end`.
fn text(field: &[u8], end: u8) -> Option<String> {
    let bytes = field.split(|byte| *byte <= end || *byte == ERASED).next()?;
    Some(String::from_utf8_lossy(bytes.trim_ascii()).into_owned()).filter(|text| !text.is_empty())
}

impl Mac {
    fn new(bytes: [u8; 6]) -> Option<Self> {
        (bytes != [0; 6] && bytes[0] & 1 == 0).then_some(Self(bytes))
    }
}

impl FromStr for Mac {
    type Err = &'static str;

    /// With colons, hyphens, dots or nothing between the digits, as labels and scanners give them.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 6];
        hex::decode_to_slice(text.trim().replace([':', '-', '.'], ""), &mut bytes)
            .map_err(|_| "a MAC address is 12 hex digits, such as 02:00:00:12:34:56")?;
        Self::new(bytes).ok_or("an interface cannot have a multicast or all-zero address")
    }
}

impl fmt::Display for Mac {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.map(|byte| format!("{byte:02x}")).join(":"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_ends_at_any_padding() {
        for field in [&b"ASRR"[..], b"ASRR\0x", b"ASRR\xff\xff", b"ASRR  ", b"ASRR\r\n"] {
            assert_eq!(text(field, b' ').as_deref(), Some("ASRR"));
        }
        assert_eq!(text(b"SN 12 \0", 0x1f).as_deref(), Some("SN 12"));
        assert_eq!(text(&[ERASED; 4], b' '), None);
    }

    #[test]
    fn a_mac_is_read_as_labels_print_it() {
        for label in ["02:00:00:AB:cd:01", "02-00-00-ab-cd-01", "0200.00ab.cd01", "020000ABCD01\r\n"] {
            assert_eq!(label.parse::<Mac>().unwrap().to_string(), "02:00:00:ab:cd:01");
        }
        for unfit in ["ff:ff:ff:ff:ff:ff", "01:00:5e:00:00:01", "000000000000", "02:00:00"] {
            assert!(unfit.parse::<Mac>().is_err(), "{unfit}");
        }
    }
}
