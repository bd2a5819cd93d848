//! Lenient reading. Each area, record and file stands or falls alone, and each fault is a warning.

mod areas;
mod records;

use std::ops::Range;

use super::WarningKind::*;
use super::{Area, BLOCK, FORMAT_VERSION, Fru, Warning, WarningKind, checksum, files};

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
}
