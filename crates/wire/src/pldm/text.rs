//! PLDM's forms of text. Bytes that are not valid in their encoding become U+FFFD.

use crate::{DecodeError, Reader, Value, Wire, codes};

codes! {
    pub struct StringType(u8) {
        UNKNOWN = 0 "unknown", ASCII = 1 "ASCII", UTF8 = 2 "UTF-8", UTF16 = 3 "UTF-16",
        UTF16LE = 4 "UTF-16LE", UTF16BE = 5 "UTF-16BE",
    }
}

impl StringType {
    /// Without any NULs at the end.
    pub fn text(self, bytes: &[u8]) -> String {
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
            String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
        };
        let text = match (self, bytes) {
            (Self::UTF16, [0xff, 0xfe, rest @ ..]) | (Self::UTF16LE, rest) => utf16(rest, u16::from_le_bytes),
            (Self::UTF16, [0xfe, 0xff, rest @ ..]) | (Self::UTF16 | Self::UTF16BE, rest) => {
                utf16(rest, u16::from_be_bytes)
            }
            _ => String::from_utf8_lossy(bytes).into_owned(),
        };
        text.trim_end_matches('\0').to_owned()
    }

    pub(crate) fn read_text(
        self,
        reader: &mut Reader<'_>,
        name: &'static str,
        size: usize,
    ) -> Result<String, DecodeError> {
        reader.take(name, size, |bytes| Value::Text(self.text(bytes))).map(|bytes| self.text(bytes))
    }
}

/// As much as fits a field and reads back the same. Text that was read can outgrow its field, since U+FFFD has 3 bytes.
pub(crate) fn fitted(text: &str, bytes: u8) -> &str {
    text.get(..text.floor_char_boundary(bytes.into())).unwrap_or_default().trim_end_matches('\0')
}

/// ASCII that ends with a zero byte.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AsciiZ(pub String);

/// Big-endian UTF-16 that ends with a zero unit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Utf16Z(pub String);

/// Looks for the terminator only at whole units from the start.
fn read_terminated(
    reader: &mut Reader<'_>,
    name: &'static str,
    unit: usize,
    encoding: StringType,
) -> Result<String, DecodeError> {
    let units =
        reader.peek().chunks_exact(unit).take_while(|unit| unit.iter().any(|&byte| byte != 0)).count();
    encoding.read_text(reader, name, (units + 1) * unit)
}

impl Wire for AsciiZ {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        read_terminated(reader, name, 1, StringType::ASCII).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.0.bytes().chain([0]));
    }
}

impl Wire for Utf16Z {
    fn read(reader: &mut Reader<'_>, name: &'static str) -> Result<Self, DecodeError> {
        read_terminated(reader, name, 2, StringType::UTF16BE).map(Self)
    }

    fn write(&self, out: &mut Vec<u8>) {
        out.extend(self.0.encode_utf16().chain([0]).flat_map(u16::to_be_bytes));
    }
}
