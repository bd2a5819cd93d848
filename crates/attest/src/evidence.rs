//! The record of a conversation, and its file format.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sideband_wire::spdm::{Code, Nonce};

use crate::FormatError;
use crate::policy::{check_version, without_bom};

const FORMAT_VERSION: u64 = 1;

/// Everything that a verdict rests on.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Evidence {
    pub subject: Subject,
    /// The nonces that the collector chose. The signatures must cover them.
    pub nonces: Vec<Nonce>,
    /// As they were on the wire, in order.
    pub messages: Vec<Message>,
}

/// What the device is said to be, which selects its reference values.
#[derive(Debug, Clone, PartialEq, Eq, Default)]
pub struct Subject {
    pub model: Option<String>,
    pub firmware_version: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Message {
    pub direction: Direction,
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Request,
    Response,
}

/// Other programs' recordings have only `messages`, and keys of their own, which are ignored.
#[derive(Serialize, Deserialize)]
struct File {
    /// Ours only if it is a whole number. A recording may give its SPDM version here.
    #[serde(default)]
    version: serde_json::Value,
    model: Option<String>,
    firmware_version: Option<String>,
    #[serde(default)]
    nonces: Vec<Hex>,
    messages: Vec<FileMessage>,
}

#[derive(Serialize, Deserialize)]
struct FileMessage {
    direction: Direction,
    /// For people.
    #[serde(skip_deserializing)]
    name: Option<&'static str>,
    hex: Hex,
}

impl Evidence {
    pub fn from_json(text: &str) -> Result<Self, FormatError> {
        let file: File = serde_json::from_str(without_bom(text))?;
        file.version.as_u64().map_or(Ok(()), |found| check_version(found, FORMAT_VERSION))?;
        let nonce =
            |Hex(bytes)| Nonce::try_from(bytes).map_err(|_| FormatError::new("a nonce must be 32 bytes"));
        let message = |message: FileMessage| Message { direction: message.direction, bytes: message.hex.0 };
        Ok(Self {
            subject: Subject { model: file.model, firmware_version: file.firmware_version },
            nonces: file.nonces.into_iter().map(nonce).collect::<Result<_, _>>()?,
            messages: file.messages.into_iter().map(message).collect(),
        })
    }

    pub fn to_json(&self) -> String {
        let message = |Message { direction, bytes }: &Message| FileMessage {
            direction: *direction,
            name: Code::of(bytes).and_then(Code::name),
            hex: Hex(bytes.clone()),
        };
        let file = File {
            version: FORMAT_VERSION.into(),
            model: self.subject.model.clone(),
            firmware_version: self.subject.firmware_version.clone(),
            nonces: self.nonces.iter().map(|nonce| Hex(nonce.to_vec())).collect(),
            messages: self.messages.iter().map(message).collect(),
        };
        format!("{:#}\n", serde_json::json!(file))
    }
}

/// Bytes in JSON. They are read in either case, with or without spaces.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Hex(pub(crate) Vec<u8>);

impl Serialize for Hex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&hex::encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Hex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let digits: String = String::deserialize(deserializer)?.split_whitespace().collect();
        hex::decode(digits)
            .map(Self)
            .map_err(|why| de::Error::custom(format!("not hexadecimal bytes: {why}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recording_by_another_program_is_read() {
        let text = "\u{feff}{\"tool\": 1, \"version\": \"1.2\",\r\n\"messages\": [{\"direction\": \"request\", \"name\": 7, \"hex\": \"12 E0 0000\"}]}";
        let evidence = Evidence::from_json(text).unwrap();
        assert_eq!(
            evidence.messages,
            [Message { direction: Direction::Request, bytes: vec![0x12, 0xe0, 0, 0] }]
        );
        assert_eq!(Evidence::from_json(&evidence.to_json()).unwrap(), evidence);
    }

    #[test]
    fn errors_name_the_cause() {
        let error = |text| Evidence::from_json(text).unwrap_err().to_string();
        assert!(error(r#"{"version": 2, "messages": []}"#).contains("format version 2"));
        let bad_hex = error("{\"messages\": [\n{\"direction\": \"request\", \"hex\": \"1g\"}]}");
        assert!(bad_hex.contains("not hexadecimal") && bad_hex.contains("line 2"), "{bad_hex}");
    }
}
