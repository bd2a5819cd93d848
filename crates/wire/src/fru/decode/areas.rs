//! The chassis, board and product areas.

use super::Decoder;
use crate::fru::WarningKind::*;
use crate::fru::field::LENGTH_MASK;
use crate::fru::{
    Area, BLOCK, BoardArea, ChassisArea, ChassisType, Date, END_OF_FIELDS, FORMAT_VERSION, Field, InfoArea,
    Language, ProductArea,
};

/// An area's bytes between its length and its fields, then each field's offset, type and data.
type RawArea<'a, const LEAD: usize> = ([u8; LEAD], Vec<(usize, u8, &'a [u8])>);

impl<'a> Decoder<'a> {
    pub(super) fn chassis(&mut self, start: usize) -> Option<ChassisArea> {
        let ([kind], fields) = self.raw_area(Area::Chassis, start)?;
        let area = ChassisArea { kind: ChassisType(kind), ..Default::default() };
        Some(self.fill(area, start, Language::ENGLISH, fields))
    }

    pub(super) fn board(&mut self, start: usize) -> Option<BoardArea> {
        let ([language, date @ ..], fields) = self.raw_area::<4>(Area::Board, start)?;
        let area =
            BoardArea { language: Language(language), date: Date::from_bytes(date), ..Default::default() };
        Some(self.fill(area, start, Language(language), fields))
    }

    pub(super) fn product(&mut self, start: usize) -> Option<ProductArea> {
        let ([language], fields) = self.raw_area(Area::Product, start)?;
        let area = ProductArea { language: Language(language), ..Default::default() };
        Some(self.fill(area, start, Language(language), fields))
    }

    fn raw_area<const LEAD: usize>(&mut self, area: Area, start: usize) -> Option<RawArea<'a, LEAD>> {
        self.area = area;
        let [version, blocks] = self.take_array(start, "the area's header")?;
        let size = usize::from(blocks) * BLOCK;
        if size == 0 {
            self.warn(BadLength, start + 1, "the area's length is zero");
            return None;
        }
        let bytes = self.take(start, size);
        let (body, sum) = bytes.split_at_checked(size - 1).unwrap_or((bytes, &[]));
        self.check_version(start, version);
        let is_sound = match sum {
            [sum] => self.check_sum(start + size - 1, body, *sum),
            _ => self.take_all(start, size, "the area").is_some(),
        };
        // Erased or foreign bytes would give nonsense. One sign of an area is enough to go on.
        if !is_sound && version & 0xf != FORMAT_VERSION {
            return None;
        }
        let shares_start = self.sound.iter().any(|(_, other)| other.start == start);
        if self.overlaps(start..start + size) && shares_start {
            return None;
        }
        if is_sound {
            self.sound.push((area, start..start + size));
        }

        let (lead, mut rest) = body.get(2..)?.split_first_chunk()?;
        let mut fields = Vec::new();
        loop {
            let offset = start + body.len() - rest.len();
            let Some((&type_length, after)) = rest.split_first() else {
                self.warn(MissingEnd, offset, "the area ends without the end-of-fields byte 0xc1");
                break;
            };
            if type_length == END_OF_FIELDS {
                if after.iter().any(|byte| *byte != 0) {
                    self.warn(PaddingNotZero, offset + 1, "bytes after the last field are not zero");
                }
                break;
            }
            let length = usize::from(type_length & LENGTH_MASK);
            let Some((data, after)) = after.split_at_checked(length) else {
                self.warn(BadLength, offset, format!("a field of {length} bytes runs past the area's end"));
                break;
            };
            fields.push((offset, type_length, data));
            rest = after;
        }
        if rest.is_empty() {
            // With no end marker, the padding has been read as empty fields.
            while fields.pop_if(|(_, type_length, _)| *type_length == 0).is_some() {}
        }
        Some((*lead, fields))
    }

    fn fill<A: InfoArea>(
        &mut self,
        mut area: A,
        start: usize,
        mut language: Language,
        raw: Vec<(usize, u8, &[u8])>,
    ) -> A {
        let names: Vec<_> = area.fields().into_iter().map(|(name, _)| name).collect();
        if let Some(missing @ [_, ..]) = names.get(raw.len()..) {
            self.warn(MissingFields, start, format!("the area ends before {}", missing.join(", ")));
        }
        let named = || raw.iter().zip(names.iter().copied().chain(std::iter::repeat("custom")));
        let odd = named().find(|((_, kind, data), name)| {
            Field::is_text(*kind) && language.is_wide(name) && data.len() % 2 == 1
        });
        if let Some(((offset, ..), name)) = odd {
            let why = format!("language {} means UTF-16, but {name} has an odd length", language.0);
            self.warn(BadText, *offset, why + ". The area is read as Latin-1");
            language = Language::ENGLISH;
        }
        let mut fields = named().map(|((offset, kind, data), name)| {
            let field = Field::decode(*kind, data, language.is_wide(name));
            if field.text().contains(char::REPLACEMENT_CHARACTER) {
                self.warn(BadText, *offset, format!("{name} holds a code that is no character"));
            }
            field
        });
        area.fields_mut().into_iter().zip(&mut fields).for_each(|((_, place), field)| *place = field);
        area.custom_mut().extend(fields);
        area
    }
}
