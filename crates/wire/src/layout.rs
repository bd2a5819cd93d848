//! Declaring a layout once, for both directions.

use crate::{DecodeError, Reader, Value};

/// A value with one wire form. Bare integers are little-endian.
pub trait Wire: Sized {
    /// `name` labels the value if it is a single field. A structure names its own fields.
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError>;

    fn write(&self, out: &mut Vec<u8>);

    /// Decodes the start of `bytes`. Trailing bytes are tolerated, since later versions append fields.
    fn decode(bytes: &[u8]) -> Result<Self, DecodeError> {
        Reader::new(bytes).read("message")
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

macro_rules! little_endian {
    ($($number:ty => $variant:ident),*) => {$(
        impl Wire for $number {
            fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
                let listed = |bytes| Value::$variant(Self::from_le_bytes(bytes).into());
                reader.take_array(name, listed).map(Self::from_le_bytes)
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}

little_endian!(u8 => Unsigned, u16 => Unsigned, u32 => Unsigned, u64 => Unsigned);
little_endian!(i8 => Signed, i16 => Signed, i32 => Signed, i64 => Signed, f32 => Float);

macro_rules! big_endian {
    ($($name:ident($number:ty)),*) => {$(
        /// A big-endian integer.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
        pub struct $name(pub $number);

        impl Wire for $name {
            fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
                let listed = |bytes| Value::Unsigned(<$number>::from_be_bytes(bytes).into());
                reader.take_array(name, listed).map(|bytes| Self(<$number>::from_be_bytes(bytes)))
            }

            fn write(&self, out: &mut Vec<u8>) {
                out.extend(self.0.to_be_bytes());
            }
        }
    )*};
}

big_endian!(Be16(u16), Be32(u32));

impl<const N: usize> Wire for [u8; N] {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        reader.take_array(name, |bytes| Value::Bytes(bytes.to_vec()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self);
    }
}

/// An empty body.
impl Wire for () {
    fn read(_: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        Ok(())
    }

    fn write(&self, _: &mut Vec<u8>) {}
}

/// One value after another.
impl<A: Wire, B: Wire> Wire for (A, B) {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        Ok((reader.read(name)?, reader.read(name)?))
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.write(out);
        self.1.write(out);
    }
}

/// Writes a size of type `S`, then the bytes: as many as `S` can count.
pub(crate) fn write_sized<S: Into<u64>>(bytes: &[u8], out: &mut Vec<u8>) {
    let size = (bytes.len() as u64).min(u64::MAX >> (64 - 8 * size_of::<S>()));
    out.extend(size.to_le_bytes().iter().take(size_of::<S>()));
    out.extend(bytes.iter().take(size as usize));
}

/// A last field that is there only if bytes are left.
impl<T: Wire> Wire for Option<T> {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        (!reader.is_empty()).then(|| reader.read(name)).transpose()
    }

    fn write(&self, out: &mut Vec<u8>) {
        if let Some(value) = self {
            value.write(out);
        }
    }
}

/// Bytes that run to the end of the message.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Rest(pub Vec<u8>);

impl Wire for Rest {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        Ok(Self(reader.rest(name)?.to_vec()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(&self.0);
    }
}

/// A one-byte count, then that many items. No more than 255 are written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Counted<T>(pub Vec<T>);

impl<T: Wire> Wire for Counted<T> {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let count: u8 = reader.read("count")?;
        reader.list(count.into(), |item| item.read(name)).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let count = u8::try_from(self.0.len()).unwrap_or(u8::MAX);
        out.push(count);
        self.0.iter().take(count.into()).for_each(|item| item.write(out));
    }
}

/// Declares structures whose fields follow each other on the wire.
#[macro_export]
macro_rules! layout {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident { $($(#[$field_meta:meta])* pub $field:ident: $kind:ty),* $(,)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq)]
        pub struct $name { $($(#[$field_meta])* pub $field: $kind),* }

        impl $crate::Wire for $name {
            fn read(_reader: &mut $crate::Reader<'_>, _: &'static str) -> Result<Self, $crate::DecodeError> {
                Ok(Self { $($field: _reader.read(stringify!($field))?),* })
            }

            fn write(&self, _out: &mut Vec<u8>) {
                $($crate::Wire::write(&self.$field, _out);)*
            }
        }
    )*};
}

/// Declares numbers with named values. A value without a name is kept, not refused.
#[macro_export]
macro_rules! codes {
    ($(
        $(#[$meta:meta])*
        pub struct $name:ident($number:ty) { $($constant:ident = $value:literal $text:literal),* $(,)? }
    )*) => {$(
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Default)]
        pub struct $name(pub $number);

        impl $name {
            $(pub const $constant: Self = Self($value);)*

            pub fn name(self) -> Option<&'static str> {
                match self.0 {
                    $($value => Some($text),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                match self.name() {
                    Some(name) => f.write_str(name),
                    None => write!(f, "{:#04x}", self.0),
                }
            }
        }

        impl $crate::Wire for $name {
            fn read(reader: &mut $crate::Reader<'_>, name: &'static str) -> Result<Self, $crate::DecodeError> {
                let code = Self(reader.read(name)?);
                reader.explain(|| code.name());
                Ok(code)
            }

            fn write(&self, out: &mut Vec<u8>) {
                $crate::Wire::write(&self.0, out);
            }
        }
    )*};
}
