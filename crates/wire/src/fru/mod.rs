//! IPMI FRU images (Platform Management FRU Information Storage Definition 1.0, revision 1.3), and
//! the DSP0220 files that may follow them.
//!
//! ```
//! use sideband_wire::fru::{self, Fru, ProductArea};
//!
//! let product = ProductArea { name: "GX100".into(), serial_number: "0042".into(), ..Default::default() };
//! let image = Fru { product: Some(product), ..Default::default() }.encode()?;
//! let read = fru::decode(&image)?;
//! assert_eq!(read.fru.product.map(|product| product.name.text()).as_deref(), Some("GX100"));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod areas;
mod date;
mod decode;
mod encode;
mod field;
mod files;
mod record;
#[cfg(test)]
mod tests;
mod warning;

pub use areas::{BoardArea, ChassisArea, ChassisType, InfoArea, Language, ProductArea};
pub use date::Date;
pub use decode::{Decoded, MAX_IMAGE_BYTES, MAX_RECORDS, NotFru, decode, spans};
pub use encode::EncodeError;
pub use field::Field;
pub use files::File;
pub use record::{Record, RecordType};
pub use warning::{Area, Warning, WarningKind};

#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Fru {
    /// Without its version byte. It has no length of its own, so it is read back with its padding.
    pub internal_use: Option<Vec<u8>>,
    pub chassis: Option<ChassisArea>,
    pub board: Option<BoardArea>,
    pub product: Option<ProductArea>,
    /// Without the DSP0220 pointer, which `files` implies.
    pub records: Vec<Record>,
    pub files: Vec<File>,
}

/// Areas start at multiples of this, and count their length in it.
const BLOCK: usize = 8;
const FORMAT_VERSION: u8 = 1;
const RECORD_VERSION: u8 = 2;
const LAST_RECORD: u8 = 0x80;
const END_OF_FIELDS: u8 = 0xc1;

/// The byte that makes `bytes` sum to zero.
fn checksum(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum.wrapping_sub(*byte))
}
