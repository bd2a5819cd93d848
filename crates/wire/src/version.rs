//! Specification versions. MCTP and PLDM send the same four bytes in opposite orders.

use std::fmt;

use crate::{DecodeError, Reader, Wire};

/// Each part is BCD, with `F` above a single digit. An update of `FF` is absent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    major: u8,
    minor: u8,
    update: u8,
    alpha: u8,
}

impl Version {
    /// From single digits.
    pub const fn new(major: u8, minor: u8, update: u8) -> Self {
        Self { major: 0xf0 | major, minor: 0xf0 | minor, update: 0xf0 | update, alpha: 0 }
    }

    /// Major, minor and update, for comparing.
    pub fn numbers(self) -> (u8, u8, u8) {
        let number = |bcd: u8| match bcd {
            0xff => 0,
            0xf0.. => bcd & 0x0f,
            _ => (bcd >> 4) * 10 + (bcd & 0x0f),
        };
        (number(self.major), number(self.minor), number(self.update))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (major, minor, update) = self.numbers();
        write!(f, "{major}.{minor}")?;
        if self.update != 0xff {
            write!(f, ".{update}")?;
        }
        if self.alpha.is_ascii_alphabetic() {
            write!(f, "{}", char::from(self.alpha))?;
        }
        Ok(())
    }
}

macro_rules! ordered_version {
    ($($name:ident [$($part:ident),*];)*) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq)]
        pub struct $name(pub Version);

        impl Wire for $name {
            fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
                let [$($part),*] = reader.read(name)?;
                let version = Version { $($part),* };
                reader.explain(|| Some(version));
                Ok(Self(version))
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.extend([$(self.0.$part),*]);
            }
        }
    )*};
}

ordered_version! {
    MctpVersion [major, minor, update, alpha];
    PldmVersion [alpha, update, minor, major];
}
