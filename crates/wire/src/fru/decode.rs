//! Lenient reading. Each area, record and file stands or falls alone, and each fault is a warning.

use std::ops::Range;

use super::WarningKind::*;
use super::field::LENGTH_MASK;
use super::files::{self, ENTRY_BYTES, Entry, TABLE_HEADER_BYTES, TableHeader};
use super::{
    Area, BLOCK, BoardArea, ChassisArea, ChassisType, Date, END_OF_FIELDS, FORMAT_VERSION, Field, File, Fru,
    InfoArea, LAST_RECORD, Language, ProductArea, RECORD_VERSION, Record, RecordType, Warning, WarningKind,
    checksum,
};
use crate::Wire;

/// What IPMI's 16-bit offsets, and an EEPROM's, can reach.
pub const MAX_IMAGE_BYTES: usize = 1 << 16;
pub const MAX_RECORDS: usize = 256;
/// An internal-use area that comes last has no end. This is as long as any other area can be.
const MAX_INTERNAL_USE_BYTES: usize = 255 * BLOCK;
/// EEPROMs that start with a vendor's marker, and where their FRU lies.
const MOVED_HEADERS: &[(&[u8], usize)] = &[(b"$TYAN$", 0x6000), (b"GIGABYTE", 0x4000)];

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Decoded {
    pub fru: Fru,
    pub warnings: Vec<Warning>,
}

impl Decoded {
    /// Whether what was read from `area` may not be what was written.
    pub fn is_damaged(&self, area: Area) -> bool {
        self.warnings.iter().any(|w| w.area == area && matches!(w.kind, BadChecksum | CutShort))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NotFru {
    #[error("no FRU data: the 8-byte header at byte {offset} is cut short after {found} bytes")]
    CutShort { offset: usize, found: usize },
    #[error("no FRU data: the header is blank, as in an EEPROM that was never programmed")]
    Blank,
    #[error("no FRU data: the header starts with {0:#04x}, not with format version 0x01")]
    Version(u8),
    #[error("no FRU data: the header's checksum is wrong, and it points to no sound area")]
    Checksum,
}

pub fn decode(image: &[u8]) -> Result<Decoded, NotFru> {
    let mut decoder = Decoder::new(image);
    Ok(Decoded { fru: decoder.fru()?, warnings: decoder.warnings })
}

/// The parts of `image` that [`decode`] looks at. Each depends only on the bytes of those before it, so
/// a slow source can be read sparsely: fetch the first span that is still missing, and ask again.
pub fn spans(image: &[u8]) -> Vec<Range<usize>> {
    let mut decoder = Decoder::new(image);
    let _ = decoder.fru();
    decoder.spans
}

struct Decoder<'a> {
    image: &'a [u8],
    spans: Vec<Range<usize>>,
    warnings: Vec<Warning>,
    /// The area being read.
    area: Area,
    /// Where each area whose checksum holds lies.
    sound: Vec<(Area, Range<usize>)>,
}

/// An area's bytes between its length and its fields, then each field's offset, type and data.
type RawArea<'a, const LEAD: usize> = ([u8; LEAD], Vec<(usize, u8, &'a [u8])>);

impl<'a> Decoder<'a> {
    fn new(image: &'a [u8]) -> Self {
        Self { image, spans: Vec::new(), warnings: Vec::new(), area: Area::Header, sound: Vec::new() }
    }

    /// As many of these bytes as the image has.
    fn take(&mut self, offset: usize, size: usize) -> &'a [u8] {
        let span = offset.min(self.image.len())..offset.saturating_add(size).min(self.image.len());
        self.spans.push(span.clone());
        self.image.get(span).unwrap_or_default()
    }

    /// All of these bytes, or a warning.
    fn take_all(&mut self, offset: usize, size: usize, what: &str) -> Option<&'a [u8]> {
        let left = self.image.len().saturating_sub(offset);
        if left < size {
            self.warn(CutShort, offset, format!("{what} needs {size} bytes, and the image has {left} left"));
        }
        (left >= size).then(|| self.take(offset, size))
    }

    fn take_array<const N: usize>(&mut self, offset: usize, what: &str) -> Option<[u8; N]> {
        self.take_all(offset, N, what)?.try_into().ok()
    }

    fn warn(&mut self, kind: WarningKind, offset: usize, detail: impl Into<String>) {
        self.warnings.push(Warning { kind, area: self.area, offset, detail: detail.into() });
    }

    fn check_sum(&mut self, offset: usize, bytes: &[u8], stored: u8) -> bool {
        let right = checksum(bytes);
        if stored != right {
            self.warn(
                BadChecksum,
                offset,
                format!("the checksum is {stored:#04x}, and should be {right:#04x}"),
            );
        }
        stored == right
    }

    fn fru(&mut self) -> Result<Fru, NotFru> {
        let start = self.take(0, BLOCK);
        let base =
            MOVED_HEADERS.iter().find(|(marker, _)| start.starts_with(marker)).map_or(0, |(_, at)| *at);
        if base != 0 {
            self.warn(HeaderMoved, base, "the FRU lies behind a vendor's marker, not at byte 0");
        }
        let header = self.take(base, BLOCK);
        let &[version, internal_use, chassis, board, product, records, pad, sum] = header else {
            return Err(NotFru::CutShort { offset: base, found: header.len() });
        };
        if header == [0; BLOCK] || header == [0xff; BLOCK] {
            return Err(NotFru::Blank);
        } else if version & 0xf != FORMAT_VERSION {
            return Err(NotFru::Version(version));
        }
        let summed = [version, internal_use, chassis, board, product, records, pad];
        let header_is_sound = self.check_sum(base + BLOCK - 1, &summed, sum);
        let starts = [internal_use, chassis, board, product, records]
            .map(|blocks| (blocks != 0).then(|| base + usize::from(blocks) * BLOCK));
        if starts.iter().all(Option::is_none) {
            self.warn(NoAreas, base, "the header points to no area");
        }

        let [internal_use, chassis, board, product, records] = starts;
        let mut fru = Fru {
            chassis: chassis.and_then(|start| self.chassis(start)),
            board: board.and_then(|start| self.board(start)),
            product: product.and_then(|start| self.product(start)),
            ..Fru::default()
        };
        if !header_is_sound && self.sound.is_empty() {
            return Err(NotFru::Checksum);
        }
        fru.internal_use = internal_use.and_then(|start| {
            self.internal_use(start, starts.into_iter().flatten().filter(|other| *other > start).min())
        });
        fru.records = records.map(|start| self.records(start)).unwrap_or_default();
        if let Some(table) = fru.records.iter().find_map(files::pointed_at) {
            fru.files = self.files(base.saturating_add(table as usize)).unwrap_or_default();
            fru.records.retain(|record| files::pointed_at(record) != Some(table));
        }
        Ok(fru)
    }

    /// Warns if `span` reaches into an area that is known to be where the header says.
    fn overlaps(&mut self, span: Range<usize>) -> bool {
        let other = self.sound.iter().find(|(_, other)| span.start < other.end && other.start < span.end);
        let Some(&(other, _)) = other else { return false };
        self.warn(Overlap, span.start, format!("it shares its bytes with the {} area", other.name()));
        true
    }

    fn check_version(&mut self, offset: usize, version: u8) {
        if version & 0xf != FORMAT_VERSION {
            self.warn(UnknownVersion, offset, format!("the format version is {version:#04x}, not 0x01"));
        }
    }

    fn internal_use(&mut self, start: usize, end: Option<usize>) -> Option<Vec<u8>> {
        self.area = Area::InternalUse;
        if self.overlaps(start..start + 1) {
            return None;
        }
        let [version] = self.take_array(start, "the area")?;
        self.check_version(start, version);
        Some(self.take(start + 1, end.map_or(MAX_INTERNAL_USE_BYTES, |end| end - start) - 1).to_vec())
    }

    fn chassis(&mut self, start: usize) -> Option<ChassisArea> {
        let ([kind], fields) = self.raw_area(Area::Chassis, start)?;
        let area = ChassisArea { kind: ChassisType(kind), ..Default::default() };
        Some(self.fill(area, start, Language::ENGLISH, fields))
    }

    fn board(&mut self, start: usize) -> Option<BoardArea> {
        let ([language, date @ ..], fields) = self.raw_area::<4>(Area::Board, start)?;
        let area =
            BoardArea { language: Language(language), date: Date::from_bytes(date), ..Default::default() };
        Some(self.fill(area, start, Language(language), fields))
    }

    fn product(&mut self, start: usize) -> Option<ProductArea> {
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

    fn records(&mut self, start: usize) -> Vec<Record> {
        self.area = Area::Records;
        let (mut records, mut offset) = (Vec::new(), start);
        while let Some((record, is_last)) = self.record(offset, records.is_empty()) {
            offset += 5 + record.data.len();
            records.push(record);
            if is_last {
                break;
            } else if records.len() == MAX_RECORDS {
                self.warn(TooMany, offset, format!("only the first {MAX_RECORDS} records are read"));
                break;
            }
        }
        records
    }

    fn record(&mut self, offset: usize, is_first: bool) -> Option<(Record, bool)> {
        if self.overlaps(offset..offset + 1) {
            return None;
        }
        let header = self.take_array(offset, "a record's header")?;
        let [kind, flags, length, data_sum, _] = header;
        if !is_first && (header == [0; 5] || header == [0xff; 5]) {
            self.warn(MissingEnd, offset, "blank bytes follow a record that is not marked as the last");
            return None;
        } else if checksum(&header) != 0 || flags & 0xf != RECORD_VERSION {
            self.warn(BadRecordHeader, offset, "no record starts here, so none after it can be found");
            return None;
        }
        let record = Record {
            kind: RecordType(kind),
            data: self.take_all(offset + 5, length.into(), "a record")?.to_vec(),
        };
        self.check_sum(offset + 3, &record.data, data_sum);
        let needed = record.kind.fixed_size();
        if record.data.len() < needed {
            self.warn(
                BadLength,
                offset + 2,
                format!("a record of type {kind:#04x} needs {needed} bytes, not {length}"),
            );
        }
        Some((record, flags & LAST_RECORD != 0))
    }

    fn files(&mut self, table: usize) -> Option<Vec<File>> {
        self.area = Area::Files;
        let header = TableHeader::decode(self.take_all(table, TABLE_HEADER_BYTES, "the file table")?).ok()?;
        if (header.identifier, header.version) != (files::TABLE_IDENTIFIER, files::TABLE_VERSION) {
            self.warn(UnknownVersion, table, "the pointer leads to no DSP0220 table of version 1");
            return None;
        }
        // Entries that all name the same bytes must not multiply the memory that an image takes.
        let mut room = self.image.len();
        let mut found = Vec::new();
        for index in 0..usize::from(header.count) {
            let at = table + TABLE_HEADER_BYTES + index * ENTRY_BYTES;
            let entry = self.take_all(at, ENTRY_BYTES, "a file entry").and_then(|b| Entry::decode(b).ok());
            let Some(Entry { format, version, size, offset, flags, context, crc, .. }) = entry else { break };
            let start = table.saturating_add(offset as usize);
            let Some(data) = self.take_all(start, size as usize, &format!("file {index}")) else { continue };
            let Some(left) = room.checked_sub(data.len()) else {
                self.warn(Overlap, at, "the files together are larger than the image");
                break;
            };
            room = left;
            if flags & File::CHECKSUM_PRESENT != 0 && files::CRC.checksum(data) != crc {
                self.warn(BadChecksum, start, format!("file {index} does not match its CRC-32"));
            }
            found.push(File { format, version, flags, context, data: data.to_vec() });
        }
        Some(found)
    }
}
