//! One field of an area, in each of its encodings (section 13).

use super::END_OF_FIELDS;

pub(super) const LENGTH_MASK: u8 = 0x3f;
const BINARY: u8 = 0x00;
const BCD_PLUS: u8 = 0x40;
const SIX_BIT: u8 = 0x80;
const TEXT: u8 = 0xc0;
const BCD_DIGITS: &str = "0123456789 -.";

/// Strings are as stored, with any padding. [`Field::text`] is what the writer meant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Field {
    /// Latin-1, or UTF-16 in an area whose language is not English.
    Text(String),
    /// Packed ASCII, from space to `_`.
    SixBit(String),
    /// Digits, space, `-` and `.`, two to a byte.
    BcdPlus(String),
    Binary(Vec<u8>),
}

impl Default for Field {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

impl From<&str> for Field {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Field {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl Field {
    /// Up to any NUL, without the spaces around it. Binary data are given in hex.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) | Self::SixBit(text) | Self::BcdPlus(text) => {
                text.split('\0').next().unwrap_or_default().trim().to_owned()
            }
            Self::Binary(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect(),
        }
    }

    pub(super) fn is_text(type_length: u8) -> bool {
        type_length & !LENGTH_MASK == TEXT
    }

    /// What is no character in its encoding becomes U+FFFD.
    pub(super) fn decode(type_length: u8, bytes: &[u8], wide: bool) -> Self {
        match type_length & !LENGTH_MASK {
            BINARY => Self::Binary(bytes.to_vec()),
            BCD_PLUS => {
                let digit = |n: u8| BCD_DIGITS.chars().nth(n.into()).unwrap_or(char::REPLACEMENT_CHARACTER);
                Self::BcdPlus(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xf)]).collect())
            }
            SIX_BIT => Self::SixBit(
                regroup(bytes, 8, 6).take(bytes.len() * 8 / 6).map(|c| char::from(c + b' ')).collect(),
            ),
            _ if wide => {
                let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(u16::from_le_bytes).collect();
                Self::Text(String::from_utf16_lossy(&units))
            }
            _ => Self::Text(bytes.iter().copied().map(char::from).collect()),
        }
    }

    /// The type and length byte, then the data.
    pub(super) fn encode(&self, wide: bool) -> Result<Vec<u8>, String> {
        let (kind, bytes) = match self {
            Self::Binary(bytes) => (BINARY, bytes.clone()),
            Self::BcdPlus(text) => {
                let digit = |c| BCD_DIGITS.find(c).and_then(|digit| u8::try_from(digit).ok());
                let mut digits = codes(text, digit, "BCD plus, which has digits, space, '-' and '.'")?;
                digits.extend(digit(' '));
                (BCD_PLUS, digits.as_chunks().0.iter().map(|[high, low]| high << 4 | low).collect())
            }
            Self::SixBit(text) => {
                let code = |c| u8::try_from(c).ok()?.checked_sub(b' ').filter(|code| *code < 64);
                (
                    SIX_BIT,
                    regroup(&codes(text, code, "6-bit ASCII, which has no lower case")?, 6, 8).collect(),
                )
            }
            Self::Text(text) if wide => (TEXT, text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Self::Text(text) => (TEXT, codes(text, |c| u8::try_from(c).ok(), "Latin-1")?),
        };
        match u8::try_from(bytes.len()).ok().filter(|length| *length <= LENGTH_MASK) {
            None => Err(format!("it takes {} bytes, and a field holds {LENGTH_MASK}", bytes.len())),
            // Text of one byte would read as the end of the area.
            Some(length) if kind | length == END_OF_FIELDS => Ok([&[TEXT | 2], &*bytes, b" "].concat()),
            Some(length) => Ok([&[kind | length], &*bytes].concat()),
        }
    }
}

fn codes(text: &str, code: impl Fn(char) -> Option<u8>, encoding: &str) -> Result<Vec<u8>, String> {
    text.chars().map(|c| code(c).ok_or_else(|| format!("{c:?} cannot be written in {encoding}"))).collect()
}

/// Repacks groups of `from` bits as groups of `to`, lowest bit first. The last is filled with zeros.
fn regroup(groups: &[u8], from: usize, to: usize) -> impl Iterator<Item = u8> {
    let bit = move |at: usize| groups.get(at / from).map_or(0, |group| group >> (at % from) & 1);
    (0..(groups.len() * from).div_ceil(to)).map(move |group| (0..to).map(|n| bit(group * to + n) << n).sum())
}
