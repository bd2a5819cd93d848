//! The chain of multi-records, and the files that one of them may point to.

use super::{Decoder, MAX_RECORDS};
use crate::Wire;
use crate::fru::WarningKind::*;
use crate::fru::files::{self, ENTRY_BYTES, Entry, TABLE_HEADER_BYTES, TableHeader};
use crate::fru::{Area, File, LAST_RECORD, RECORD_VERSION, Record, RecordType, checksum};

impl Decoder<'_> {
    pub(super) fn records(&mut self, start: usize) -> Vec<Record> {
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

    pub(super) fn files(&mut self, table: usize) -> Option<Vec<File>> {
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
            // OCP's packing tool sums a file before it compresses it, and we do not unpack.
            let is_checkable = flags & (File::CHECKSUM_PRESENT | File::ENCODING) == File::CHECKSUM_PRESENT;
            if is_checkable && files::CRC.checksum(data) != crc {
                self.warn(BadChecksum, start, format!("file {index} does not match its CRC-32"));
            }
            found.push(File { format, version, flags, context, data: data.to_vec() });
        }
        Some(found)
    }
}
