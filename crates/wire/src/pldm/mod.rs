//! PLDM: base (DSP0240), monitoring and control (DSP0248), FRU data (DSP0257), firmware (DSP0267) and
//! files (DSP0242).

pub mod base;
pub mod effecter;
pub mod event;
pub mod file;
pub mod firmware;
pub mod fru;
mod number;
pub mod pdr;
pub mod piece;
pub mod repository;
pub mod sensor;
pub mod text;
pub mod vocabulary;

pub use number::{DataSize, Number};

use crate::{DecodeError, Reader, Wire, codes};

codes! {
    pub struct PldmType(u8) {
        BASE = 0 "base",
        PLATFORM = 2 "monitoring and control",
        FRU = 4 "FRU data",
        FIRMWARE = 5 "firmware update",
        FILE = 7 "file transfer",
    }
    /// The part that a request asks for.
    pub struct TransferOperation(u8) { NEXT = 0 "next part", FIRST = 1 "first part", ACKNOWLEDGE = 2 "acknowledge" }
    /// The part that a response holds, in types 0, 4 and 5.
    pub struct TransferFlag(u8) {
        START = 1 "start", MIDDLE = 2 "middle", END = 4 "end", WHOLE = 5 "start and end", COMPLETE = 8 "complete",
    }
    /// The same in type 2, which numbers the first two differently.
    pub struct PlatformTransferFlag(u8) {
        START = 0 "start", MIDDLE = 1 "middle", END = 4 "end", WHOLE = 5 "start and end",
    }
}

macro_rules! transfer_parts {
    ($($flag:ty),*) => {$(
        impl $flag {
            pub fn new(first: bool, last: bool) -> Self {
                match (first, last) {
                    (true, true) => Self::WHOLE,
                    (true, false) => Self::START,
                    (false, false) => Self::MIDDLE,
                    (false, true) => Self::END,
                }
            }

            pub fn is_last(self) -> bool {
                self == Self::END || self == Self::WHOLE
            }
        }
    )*};
}

transfer_parts!(TransferFlag, PlatformTransferFlag);

/// Item n is bit n % 8 of byte n / 8.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Bitmap<const BYTES: usize>(pub [u8; BYTES]);

impl<const BYTES: usize> Bitmap<BYTES> {
    pub fn of(items: impl IntoIterator<Item = u8>) -> Self {
        let mut bytes = [0; BYTES];
        for item in items {
            if let Some(byte) = bytes.get_mut(usize::from(item / 8)) {
                *byte |= 1 << (item % 8);
            }
        }
        Self(bytes)
    }

    pub fn contains(&self, item: u8) -> bool {
        bit_is_set(&self.0, item)
    }

    pub fn items(&self) -> impl Iterator<Item = u8> {
        (0..=u8::MAX).filter(|&item| self.contains(item))
    }
}

fn bit_is_set(bitmap: &[u8], item: u8) -> bool {
    bitmap.get(usize::from(item / 8)).is_some_and(|byte| byte >> (item % 8) & 1 != 0)
}

impl<const BYTES: usize> Wire for Bitmap<BYTES> {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let bitmap = Self(reader.read(name)?);
        reader.explain(|| Some(format!("{:?}", bitmap.items().collect::<Vec<_>>())));
        Ok(bitmap)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.0);
    }
}
