//! Writing a link's packets to a pcap file.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use sideband_wire::mctp::Packet;
use sideband_wire::mctp::pcap::{self, Captured};
use tokio::time::Instant;

/// About four minutes of a busy 400 kHz SMBus.
pub const DEFAULT_LIMIT: u64 = 16 << 20;
/// Packets that may wait for a slow disk. More are left out of the capture: the bus never waits.
const BACKLOG: usize = 4096;

/// A file that any number of links write to. It is complete once the last of them is dropped.
pub struct Capture {
    records: Option<mpsc::SyncSender<Vec<u8>>>,
    writer: Option<JoinHandle<()>>,
    left_out: AtomicU64,
    started: (Instant, Duration),
}

/// Where a link keeps its capture, if it has one.
#[derive(Default)]
pub(crate) struct Tap(OnceLock<Arc<Capture>>);

struct Files {
    path: PathBuf,
    file: File,
    size: u64,
    limit: u64,
}

impl Capture {
    /// At `limit` bytes the file becomes `FILE.1` and a new one starts, so the latest traffic is always kept.
    pub fn create(path: &Path, limit: u64) -> io::Result<Arc<Self>> {
        let mut files = Files::start(path.into(), limit).map_err(|cause| {
            io::Error::new(cause.kind(), format!("cannot write the capture {}: {cause}", path.display()))
        })?;
        let (records, queue) = mpsc::sync_channel::<Vec<u8>>(BACKLOG);
        let writer = std::thread::Builder::new().name("capture".into()).spawn(move || {
            if let Err(error) = queue.iter().try_for_each(|record| files.append(&record)) {
                tracing::warn!("the capture {} ends here: {error}", files.path.display());
            }
        })?;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Ok(Arc::new(Self {
            records: Some(records),
            writer: Some(writer),
            left_out: AtomicU64::new(0),
            started: (Instant::now(), now),
        }))
    }

    fn record(&self, sent: bool, address: Option<u8>, packet: Packet) {
        let time = self.started.1 + self.started.0.elapsed();
        let record = Captured { time, sent, address, packet }.record();
        if let Some(Err(mpsc::TrySendError::Full(_))) = self.records.as_ref().map(|it| it.try_send(record))
            && self.left_out.fetch_add(1, Relaxed) == 0
        {
            tracing::warn!("the capture's file is slower than the bus, so packets are left out");
        }
    }
}

impl Drop for Capture {
    fn drop(&mut self) {
        self.records = None;
        let _ = self.writer.take().map(JoinHandle::join);
    }
}

impl Tap {
    /// A link keeps the first capture that it is given.
    pub(crate) fn attach(&self, capture: &Arc<Capture>) {
        self.0.get_or_init(|| capture.clone());
    }

    pub(crate) fn record(&self, sent: bool, address: Option<u8>, packet: impl FnOnce() -> Packet) {
        if let Some(capture) = self.0.get() {
            capture.record(sent, address, packet());
        }
    }
}

impl Files {
    fn start(path: PathBuf, limit: u64) -> io::Result<Self> {
        // Firmware images and device logs pass through it.
        let mut file = File::options().write(true).create(true).truncate(true).mode(0o600).open(&path)?;
        let header = pcap::file_header();
        file.write_all(&header)?;
        // A pipe to Wireshark takes no room.
        let (path, limit) =
            if file.metadata()?.is_file() { (path.canonicalize()?, limit) } else { (path, u64::MAX) };
        Ok(Self { path, file, size: header.len() as u64, limit })
    }

    fn append(&mut self, record: &[u8]) -> io::Result<()> {
        if self.size + record.len() as u64 > self.limit {
            std::fs::rename(&self.path, self.path.with_added_extension("1"))?;
            *self = Self::start(self.path.clone(), self.limit)?;
        }
        self.size += record.len() as u64;
        self.file.write_all(record)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::os::fd::AsRawFd;

    use sideband_wire::mctp::{Eid, Message, Tag};

    use super::*;

    fn record_number(capture: &Capture, number: &[u8]) {
        let tag = Tag { owner: true, value: 0 };
        let message = Message { destination: Eid(9), source: Eid(8), tag, bytes: number.into() };
        capture.record(true, None, message.packets(0).next().unwrap());
    }

    #[tokio::test]
    async fn a_full_file_is_set_aside_and_the_latest_packets_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bus.pcap");
        let capture = Capture::create(&path, 1000).unwrap();
        for number in 0..=200 {
            record_number(&capture, &[number]);
        }
        drop(capture);
        let files = ["bus.pcap.1", "bus.pcap"].map(|name| std::fs::read(folder.path().join(name)).unwrap());
        assert!(files.iter().all(|file| file.len() <= 1000));
        let kept = files.iter().flat_map(|file| pcap::read(file).unwrap());
        let kept: Vec<_> = kept.map(|record| record.unwrap().packet.payload[0]).collect();
        assert!(kept.len() > 25);
        assert_eq!(kept, Vec::from_iter(201 - kept.len() as u8..=200));
        assert_eq!(folder.path().read_dir().unwrap().count(), 2);
    }

    #[test]
    fn by_default_a_file_is_full_at_16_mib() {
        let folder = tempfile::tempdir().unwrap();
        let mut files = Files::start(folder.path().join("bus.pcap"), DEFAULT_LIMIT).unwrap();
        let header = pcap::file_header().len();
        files.append(&vec![0; (16 << 20) - header]).unwrap();
        files.append(&[0]).unwrap();
        let size = |name| folder.path().join(name).metadata().unwrap().len() as usize;
        assert_eq!([size("bus.pcap.1"), size("bus.pcap")], [16 << 20, header + 1]);
    }

    #[tokio::test]
    async fn packets_beyond_the_backlog_of_a_stalled_disk_are_left_out() {
        let (mut reader, writer) = io::pipe().unwrap();
        let path = format!("/dev/fd/{}", writer.as_raw_fd());
        let capture = Capture::create(Path::new(&path), DEFAULT_LIMIT).unwrap();
        drop(writer);
        // Far more than the pipe and the backlog hold together, while nothing reads.
        (0..u16::MAX).for_each(|number| record_number(&capture, &number.to_le_bytes()));
        let left_out = capture.left_out.load(Relaxed) as usize;
        let closing = std::thread::spawn(|| drop(capture));
        let mut file = Vec::new();
        reader.read_to_end(&mut file).unwrap();
        closing.join().unwrap();
        let kept = Vec::from_iter(pcap::read(&file).unwrap().map(|it| it.unwrap().packet.payload));
        assert!(left_out > 0 && kept.len() + left_out == usize::from(u16::MAX), "{left_out}");
        assert!((0..4096u16).all(|number| kept[usize::from(number)] == number.to_le_bytes()));
    }
}
