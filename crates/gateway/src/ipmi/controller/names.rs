//! Names that fit a record's 16 characters, and stay distinct.

use std::collections::BTreeSet;

const MAX_CHARS: usize = 16;
const ABBREVIATIONS: [(&str, &str); 10] = [
    ("Temperature", "Temp"),
    ("Controller", "Ctlr"),
    ("Mezzanine", "Mezz"),
    ("Frequency", "Freq"),
    ("Hotspot", "Hot"),
    ("Voltage", "Volt"),
    ("Current", "Curr"),
    ("Memory", "Mem"),
    ("Board", "Brd"),
    ("Power", "Pwr"),
];

#[derive(Default)]
pub(super) struct Names(BTreeSet<String>);

impl Names {
    /// `number` tells it from an earlier name that comes out the same.
    pub(super) fn give(&mut self, slot: Option<&str>, id: &str, number: u32) -> String {
        let prefix = slot.map(|slot| format!("{} ", slot.replace('_', ""))).unwrap_or_default();
        let abbreviated =
            ABBREVIATIONS.iter().fold(id.to_owned(), |id, (long, short)| id.replace(long, short));
        let joined = abbreviated.replace('_', "");
        let consonants = joined.replace(['a', 'e', 'i', 'o', 'u'], "");
        let mut forms =
            [id, &abbreviated, &joined, &consonants].into_iter().map(|form| format!("{prefix}{form}"));
        let numbered = || {
            let suffix = format!("~{number}");
            String::from_iter(prefix.chars().chain(joined.chars()).take(MAX_CHARS - suffix.len())) + &suffix
        };
        let name =
            forms.find(|name| name.len() <= MAX_CHARS && !self.0.contains(name)).unwrap_or_else(numbered);
        self.0.insert(name.clone());
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_shortened_no_more_than_it_must_be() {
        let mut names = Names::default();
        for (slot, id, expected) in [
            (None, "Inlet_Temp", "Inlet_Temp"),
            (Some("OAM_0"), "GPU_Power", "OAM0 GPU_Power"),
            (Some("OAM_0"), "Controller_Temp", "OAM0 Ctlr_Temp"),
            (Some("OAM_0"), "GPU_Hotspot_Temp", "OAM0 GPUHotTemp"),
            (Some("OAM_0"), "GPU_Hot_Temp", "OAM0 GPUHtTmp"),
            (Some("OAM_0"), "A_VERY_LONG_NAME_1", "OAM0 AVERYLO~300"),
        ] {
            assert_eq!(names.give(slot, id, 300), expected);
        }
    }
}
