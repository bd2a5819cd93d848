//! The file that `probe --record` writes and the simulator loads: what devices said of themselves, byte for byte.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sideband_wire::fru::MAX_IMAGE_BYTES;

const VERSION: u64 = 1;
/// A device with 4096 records takes about 2 MiB.
pub const MAX_FILE_BYTES: u64 = 32 << 20;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TwinFile {
    version: u64,
    pub devices: Vec<Twin>,
}

#[derive(Debug, Clone, PartialEq, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Twin {
    /// Where it was. It takes the slot that has this address, if there is one.
    #[serde(default)]
    pub address: Option<u8>,
    /// By sensor ID, in each sensor's unit. One that has been edited replaces the recorded answer.
    #[serde(default)]
    pub readings: BTreeMap<u16, f64>,
    /// Empty if none was given.
    #[serde(default, with = "hex")]
    pub eeprom: Vec<u8>,
    /// In the repository's order, malformed ones too.
    #[serde(default)]
    pub pdrs: Vec<Record>,
    pub answers: Vec<Answer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Record {
    /// What it was asked for by, which is 0 for the first.
    pub handle: u32,
    #[serde(with = "hex")]
    pub bytes: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    /// For people.
    #[serde(default)]
    pub command: String,
    /// From the message type byte, with instance ID 0.
    #[serde(with = "hex")]
    pub request: Vec<u8>,
    /// From the completion code.
    #[serde(with = "hex")]
    pub response: Vec<u8>,
}

impl TwinFile {
    pub fn new(devices: Vec<Twin>) -> Self {
        Self { version: VERSION, devices }
    }

    /// The error names the line, where there is one.
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let text = text.trim_start_matches('\u{feff}');
        let Head { version } =
            serde_json::from_str(text).map_err(|why| format!("it is not a twin: {why}"))?;
        if version != VERSION {
            return Err(format!("it is a twin of version {version}, and this build reads version {VERSION}"));
        }
        let file: Self = serde_json::from_str(text).map_err(|why| why.to_string())?;
        match file.devices.iter().position(|twin| twin.eeprom.len() > MAX_IMAGE_BYTES) {
            Some(index) => Err(format!("the EEPROM of device {} is over {MAX_IMAGE_BYTES} bytes", index + 1)),
            None if file.devices.is_empty() => Err("it holds no device".into()),
            None => Ok(file),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_VERSION: &str = r#"{"version": 1, "devices": [{
        "address": 29, "readings": {"7": 41.5}, "eeprom": "01FF", "pdrs": [{"handle": 0, "bytes": "0100"}],
        "answers": [{"command": "GetTID", "request": "01800002", "response": "0009"}]}]}"#;

    #[test]
    fn the_first_version_opens_however_it_was_saved() {
        let file = TwinFile::parse(FIRST_VERSION).unwrap();
        let twin = &file.devices[0];
        assert_eq!(
            (twin.readings[&7], &*twin.eeprom, &*twin.answers[0].response),
            (41.5, &[1, 0xff][..], &[0, 9][..])
        );
        assert_eq!(TwinFile::parse(&format!("\u{feff}{}", FIRST_VERSION.replace('\n', "\r\n"))), Ok(file));
    }

    #[test]
    fn a_mistake_is_named() {
        for (right, wrong, said) in [
            ("\"version\": 1", "\"version\": 2", "version 2"),
            ("0009", "009", "line 3"),
            ("readings", "reading", "unknown field `reading`"),
            ("\"version\": 1,", "", "not a twin"),
        ] {
            let error = TwinFile::parse(&FIRST_VERSION.replace(right, wrong)).unwrap_err();
            assert!(error.contains(said), "{error}");
        }
    }
}
