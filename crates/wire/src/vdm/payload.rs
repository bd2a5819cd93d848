//! What follows a vendor message's header. Numbers here are little-endian.

use super::Format;
use crate::command::CompletionCode;
use crate::{DecodeError, Reader, Rest, Wire, layout, write_sized};

/// Reads the size of a request's data, and then the data with `read`.
pub fn read_request<T>(
    reader: &mut Reader<'_>,
    format: Format,
    read: impl FnOnce(&mut Reader<'_>) -> Result<T, DecodeError>,
) -> Result<T, DecodeError> {
    let size = match format {
        Format::Short => reader.read::<u8>("size")?.into(),
        Format::Long => {
            reader.read::<u8>("reserved")?;
            let size: u16 = reader.read("size")?;
            reader.read::<u16>("reserved")?;
            size
        }
    };
    reader.within("data", size.into(), read)
}

pub fn encode_request(format: Format, data: &[u8]) -> Rest {
    let mut out = Vec::new();
    match format {
        Format::Short => write_sized::<u8>(data, &mut out),
        Format::Long => {
            let size = u16::try_from(data.len()).unwrap_or(u16::MAX);
            (0u8, (size, 0u16)).write(&mut out);
            out.extend(data.iter().take(size.into()));
        }
    }
    Rest(out)
}

/// What follows completion code 0 in a plain response.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Data(pub Vec<u8>);

impl Wire for Data {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        reader.read::<u16>("reserved")?;
        Ok(Self(reader.sized_bytes::<u16>("size", "data")?.to_vec()))
    }

    fn write(&self, out: &mut Vec<u8>) {
        0u16.write(out);
        write_sized::<u16>(&self.0, out);
    }
}

/// What follows completion code 0 in an aggregate response. Only the request says which kind comes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Aggregate(pub Vec<Sample>);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sample {
    pub tag: u8,
    /// An invalid sample still takes its bytes.
    pub valid: bool,
    /// Up to seven bytes, or a power of two up to 128.
    pub value: Vec<u8>,
}

impl Sample {
    pub const UUID: u8 = 0xfe;
    const LENGTH_IS_PLAIN: u8 = 0x80;
}

impl Wire for Aggregate {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        let count: u16 = reader.read("count")?;
        reader.list(count.into(), |item| item.read(name)).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let count = u16::try_from(self.0.len()).unwrap_or(u16::MAX);
        count.write(out);
        self.0.iter().take(count.into()).for_each(|sample| sample.write(out));
    }
}

impl Wire for Sample {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        let (tag, flags): (u8, u8) = (reader.read("tag")?, reader.read("sample_flags")?);
        let (valid, length) = (flags & 1 != 0, usize::from(flags >> 1 & 7));
        let size = if flags & Self::LENGTH_IS_PLAIN != 0 { length } else { 1 << length };
        reader.explain(|| Some(format!("{}, {size} bytes", if valid { "valid" } else { "invalid" })));
        Ok(Self { tag, valid, value: reader.bytes("value", size)?.to_vec() })
    }

    fn write(&self, out: &mut Vec<u8>) {
        let (length, size) = match self.value.len() {
            size @ (0 | 3 | 5..=7) => (Self::LENGTH_IS_PLAIN | (size as u8) << 1, size),
            size => {
                let exponent = size.ilog2().min(7);
                ((exponent as u8) << 1, 1 << exponent)
            }
        };
        out.extend([self.tag, length | u8::from(self.valid)]);
        out.extend(self.value.iter().take(size));
    }
}

/// What follows an event's flags, which stand in the header's `command`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    pub id: u8,
    pub class: u8,
    pub state: u16,
    pub data: Vec<u8>,
}

impl Event {
    /// The flag that asks for an acknowledgement.
    pub const ACKNOWLEDGE: u8 = 0x10;
}

impl Wire for Event {
    fn read(reader: &mut Reader<'_>, _: &'static str) -> Result<Self, DecodeError> {
        Ok(Self {
            id: reader.read("event_id")?,
            class: reader.read("event_class")?,
            state: reader.read("event_state")?,
            data: reader.sized_bytes::<u8>("size", "data")?.to_vec(),
        })
    }

    fn write(&self, out: &mut Vec<u8>) {
        ([self.id, self.class], self.state).write(out);
        write_sized::<u8>(&self.data, out);
    }
}

layout! {
    /// The data of the event that ends a long-running command.
    pub struct LongResult { pub instance: u8, pub code: CompletionCode, pub reason: u16, pub data: Rest }
}
