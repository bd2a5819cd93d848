//! Numbers whose width and sign an earlier field gives.

use crate::{DecodeError, Reader, Wire};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DataSize {
    U8,
    S8,
    U16,
    S16,
    U32,
    S32,
    /// In range fields only.
    F32,
    U64,
    S64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Number {
    U8(u8),
    S8(i8),
    U16(u16),
    S16(i16),
    U32(u32),
    S32(i32),
    F32(f32),
    U64(u64),
    S64(i64),
}

use DataSize::{F32, S8, S16, S32, S64, U8, U16, U32, U64};

/// Indexed by wire value. The two lists part at 6.
const VALUE_SIZES: &[DataSize] = &[U8, S8, U16, S16, U32, S32, U64, S64];
const RANGE_FORMATS: &[DataSize] = &[U8, S8, U16, S16, U32, S32, F32, U64, S64];

impl DataSize {
    pub(crate) fn read_range_format(reader: &mut Reader<'_>) -> Result<Self, DecodeError> {
        Self::read_from(RANGE_FORMATS, reader, "range_field_format")
    }

    pub(crate) fn write_range_format(self, out: &mut Vec<u8>) {
        self.write_from(RANGE_FORMATS, out);
    }

    fn read_from(list: &[Self], reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let code: u8 = reader.read(name)?;
        let size =
            *list.get(usize::from(code)).ok_or_else(|| reader.invalid(name, format!("{code} is no size")))?;
        reader.explain(|| Some(format!("{size:?}").to_lowercase()));
        Ok(size)
    }

    fn write_from(self, list: &[Self], out: &mut Vec<u8>) {
        out.push((0..).zip(list).find(|(_, size)| **size == self).map_or(u8::MAX, |(code, _)| code));
    }

    pub fn bytes(self) -> usize {
        match self {
            U8 | S8 => 1,
            U16 | S16 => 2,
            U32 | S32 | F32 => 4,
            U64 | S64 => 8,
        }
    }

    pub fn read_number(self, reader: &mut Reader<'_>, name: &'static str) -> Result<Number, DecodeError> {
        Ok(match self {
            U8 => Number::U8(reader.read(name)?),
            S8 => Number::S8(reader.read(name)?),
            U16 => Number::U16(reader.read(name)?),
            S16 => Number::S16(reader.read(name)?),
            U32 => Number::U32(reader.read(name)?),
            S32 => Number::S32(reader.read(name)?),
            F32 => Number::F32(reader.read(name)?),
            U64 => Number::U64(reader.read(name)?),
            S64 => Number::S64(reader.read(name)?),
        })
    }

    pub(crate) fn read_numbers<const N: usize>(
        self,
        reader: &mut Reader<'_>,
        names: [&'static str; N],
    ) -> Result<[Number; N], DecodeError> {
        let mut numbers = [Number::U8(0); N];
        for (number, name) in numbers.iter_mut().zip(names) {
            *number = self.read_number(reader, name)?;
        }
        Ok(numbers)
    }

    /// The nearest number of this size, or `None` if `value` is out of its range.
    pub fn nearest(self, value: f64) -> Option<Number> {
        let whole = value.is_finite().then(|| value.round() as i128)?;
        Some(match self {
            U8 => Number::U8(whole.try_into().ok()?),
            S8 => Number::S8(whole.try_into().ok()?),
            U16 => Number::U16(whole.try_into().ok()?),
            S16 => Number::S16(whole.try_into().ok()?),
            U32 => Number::U32(whole.try_into().ok()?),
            S32 => Number::S32(whole.try_into().ok()?),
            F32 => Number::F32(value as f32),
            U64 => Number::U64(whole.try_into().ok()?),
            S64 => Number::S64(whole.try_into().ok()?),
        })
    }
}

impl Wire for DataSize {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        Self::read_from(VALUE_SIZES, reader, name)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.write_from(VALUE_SIZES, out);
    }
}

impl Number {
    pub fn size(self) -> DataSize {
        match self {
            Self::U8(_) => U8,
            Self::S8(_) => S8,
            Self::U16(_) => U16,
            Self::S16(_) => S16,
            Self::U32(_) => U32,
            Self::S32(_) => S32,
            Self::F32(_) => F32,
            Self::U64(_) => U64,
            Self::S64(_) => S64,
        }
    }

    pub fn to_f64(self) -> f64 {
        match self {
            Self::U8(value) => value.into(),
            Self::S8(value) => value.into(),
            Self::U16(value) => value.into(),
            Self::S16(value) => value.into(),
            Self::U32(value) => value.into(),
            Self::S32(value) => value.into(),
            Self::F32(value) => as_written(value),
            Self::U64(value) => value as f64,
            Self::S64(value) => value as f64,
        }
    }

    /// Writes the value without its size.
    pub fn write_value(self, out: &mut Vec<u8>) {
        match self {
            Self::U8(value) => value.write(out),
            Self::S8(value) => value.write(out),
            Self::U16(value) => value.write(out),
            Self::S16(value) => value.write(out),
            Self::U32(value) => value.write(out),
            Self::S32(value) => value.write(out),
            Self::F32(value) => value.write(out),
            Self::U64(value) => value.write(out),
            Self::S64(value) => value.write(out),
        }
    }
}

/// A data size, then the value.
impl Wire for Number {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        reader.read::<DataSize>("data_size")?.read_number(reader, name)
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.size().write(out);
        self.write_value(out);
    }
}

/// The shortest decimal that gives this `f32`: a resolution of 0.1, not 0.10000000149.
pub(crate) fn as_written(value: f32) -> f64 {
    value.to_string().parse().unwrap_or(value.into())
}
