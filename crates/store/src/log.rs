//! A bounded log: a ring of small files that are only ever appended to or started afresh.
//!
//! A segment is the line `sideband-log 1`, then one line for each record: a CRC-32 in hex of the rest of the line,
//! the record's number and its JSON. A power cut costs at most the records that were being written.

use std::collections::BTreeMap;

use crc::{CRC_32_ISO_HDLC, Crc};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Access, Store, StoreError};

const MAGIC: &str = "sideband-log ";
const VERSION: u32 = 1;
const SEGMENT_RECORDS: u64 = 128;
/// One more than the capacity needs, since starting a segment empties it.
const SEGMENTS: u64 = 9;
pub const LOG_CAPACITY: usize = (SEGMENT_RECORDS * (SEGMENTS - 1)) as usize;
static CRC: Crc<u32> = Crc::<u32>::new(&CRC_32_ISO_HDLC);

pub struct LogFiles {
    store: Store,
    name: String,
    /// The segment that can be appended to, counted from the log's beginning.
    started: Option<u64>,
}

impl LogFiles {
    /// Also gives the newest [`LOG_CAPACITY`] records, by number. A damaged record is left out, and so
    /// is a segment that is too large to read, which must not keep the daemon from starting.
    pub fn open<T: DeserializeOwned>(
        store: &Store,
        name: &str,
    ) -> Result<(Self, BTreeMap<u64, T>), StoreError> {
        let mut log = Self { store: store.clone(), name: name.into(), started: None };
        let mut records = BTreeMap::new();
        for file in (0..SEGMENTS).map(|segment| log.file(segment)) {
            let bytes = match store.read(&file) {
                Err(StoreError::TooLarge { .. }) => continue,
                read => read?.unwrap_or_default(),
            };
            let text = String::from_utf8_lossy(&bytes);
            let version = text.lines().next().and_then(|line| line.strip_prefix(MAGIC)?.parse::<u64>().ok());
            if let Some(found) = version.filter(|found| *found > VERSION.into()) {
                return Err(StoreError::Newer { path: store.path(&file), found, known: VERSION });
            }
            records.extend(text.lines().filter_map(decode));
        }
        while records.len() > LOG_CAPACITY {
            records.pop_first();
        }
        log.started = records.keys().next_back().map(|number| number / SEGMENT_RECORDS);
        Ok((log, records))
    }

    /// Numbers must rise. Records that share a segment share one write.
    pub fn append(&mut self, records: &[(u64, impl Serialize)]) -> Result<(), StoreError> {
        let writer = self.store.writer()?;
        for batch in records.chunk_by(|(a, _), (b, _)| a / SEGMENT_RECORDS == b / SEGMENT_RECORDS) {
            let segment = batch.first().map_or(0, |(number, _)| number / SEGMENT_RECORDS);
            let lines: String = batch.iter().filter_map(|(number, record)| encode(*number, record)).collect();
            if self.started == Some(segment) {
                writer.append(&self.file(segment), lines.as_bytes())?;
            } else {
                let bytes = format!("{MAGIC}{VERSION}{lines}").into_bytes();
                writer.replace(&self.file(segment), &bytes, Access::Secret)?;
                self.started = Some(segment);
            }
        }
        Ok(())
    }

    /// Leaves only `record`, from which the numbers go on after a restart.
    pub fn clear(&mut self, number: u64, record: impl Serialize) -> Result<(), StoreError> {
        let earlier = self.started.take();
        self.append(&[(number, record)]).inspect_err(|_| self.started = earlier)?;
        let writer = self.store.writer()?;
        (1..SEGMENTS).try_for_each(|ahead| writer.remove(&self.file(number / SEGMENT_RECORDS + ahead)))
    }

    fn file(&self, segment: u64) -> String {
        format!("logs/{}.{}", self.name, segment % SEGMENTS)
    }
}

/// The line break comes first, so that a record never joins the torn end of another.
fn encode(number: u64, record: &impl Serialize) -> Option<String> {
    let line = format!("{number} {}", serde_json::to_string(record).ok()?);
    Some(format!("\n{:08x} {line}", CRC.checksum(line.as_bytes())))
}

fn decode<T: DeserializeOwned>(line: &str) -> Option<(u64, T)> {
    let (crc, rest) = line.split_once(' ')?;
    let (number, json) = rest.split_once(' ')?;
    let is_whole = u32::from_str_radix(crc, 16) == Ok(CRC.checksum(rest.as_bytes()));
    is_whole.then(|| Some((number.parse().ok()?, serde_json::from_str(json).ok()?)))?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(store: &Store) -> (LogFiles, Vec<(u64, String)>) {
        let (log, records) = LogFiles::open(store, "test").unwrap();
        (log, records.into_iter().collect())
    }

    fn records(numbers: impl IntoIterator<Item = u64>) -> Vec<(u64, String)> {
        numbers.into_iter().map(|number| (number, format!("line\n{number}"))).collect()
    }

    #[test]
    fn the_newest_records_survive_in_a_bounded_number_of_files_until_cleared() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        for start in (1..3000).step_by(300) {
            open(&store).0.append(&records(start..start + 300)).unwrap();
        }
        let (mut log, kept) = open(&store);
        assert_eq!(kept, records(3001 - LOG_CAPACITY as u64..3001));
        assert_eq!(std::fs::read_dir(store.path("logs")).unwrap().count(), SEGMENTS as usize);
        log.clear(3001, "line\n3001").unwrap();
        log.append(&records([3002])).unwrap();
        assert_eq!(open(&store).1, records([3001, 3002]));
    }

    #[test]
    fn a_cut_at_any_byte_costs_only_the_record_being_written() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        open(&store).0.append(&records([1, 2])).unwrap();
        let whole = store.read("logs/test.0").unwrap().unwrap();
        for length in whole.iter().rposition(|byte| *byte == b'\n').unwrap()..whole.len() {
            std::fs::write(store.path("logs/test.0"), &whole[..length]).unwrap();
            open(&store).0.append(&records([3])).unwrap();
            assert_eq!(open(&store).1, records([1, 3]), "cut at {length}");
        }
    }

    #[test]
    fn a_segment_cannot_outgrow_what_can_be_read_and_one_that_has_costs_only_its_records() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        let (mut log, text) = (open(&store).0, "a".repeat(400_000));
        for number in [1, 2] {
            log.append(&[(number, &text)]).unwrap();
        }
        assert!(matches!(log.append(&[(3, &text)]), Err(StoreError::TooLarge { .. })));
        log.append(&records([4, SEGMENT_RECORDS])).unwrap();
        let numbers = || Vec::from_iter(open(&store).1.into_iter().map(|(number, _)| number));
        assert_eq!(numbers(), [1, 2, 4, SEGMENT_RECORDS]);
        std::fs::write(store.path("logs/test.0"), text.repeat(3)).unwrap();
        assert_eq!(numbers(), [SEGMENT_RECORDS]);
    }

    #[test]
    fn a_newer_format_is_not_touched() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder).unwrap();
        store.write("logs/test.4", b"sideband-log 2\n", Access::Secret).unwrap();
        assert!(matches!(LogFiles::open::<String>(&store, "test"), Err(StoreError::Newer { found: 2, .. })));
    }
}
