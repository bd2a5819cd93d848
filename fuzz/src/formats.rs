//! The small readers: captures, event streams, U-Boot's environment and ELF. Each gets every input.

use std::io;
use std::sync::Mutex;

use sideband_client::Framing;
use sideband_host::driver::Flash;
use sideband_host::update::environment::{Environment, TRIAL};
use sideband_model::platform::BootEnvironment;
use sideband_wire::checksum::crc32;
use sideband_wire::mctp::pcap;

pub fn all(input: &[u8]) {
    capture(input);
    event_stream(input);
    environment(input);
    sideband_image::elf::parse(input);
}

fn capture(file: &[u8]) {
    for first in pcap::read(file).into_iter().flatten().flatten() {
        let again = pcap::read(&[pcap::file_header(), first.record()].concat()).unwrap().next();
        assert_eq!(again.unwrap().unwrap().packet, first.packet);
    }
}

fn event_stream(stream: &[u8]) {
    let events = |piece: usize| {
        let mut framing = Framing::default();
        stream.chunks(piece).for_each(|piece| framing.take(piece).unwrap());
        Vec::from_iter(std::iter::from_fn(|| framing.pop()))
    };
    assert_eq!(events(7), events(usize::MAX), "events depend on how the stream was cut");
}

/// With a good checksum, which no mutation would find.
fn environment(variables: &[u8]) {
    let stored = [&crc32(variables).to_le_bytes(), variables].concat();
    let layout = BootEnvironment { size: stored.len() as u32, second_copy: None };
    let chip = Chip(Mutex::new(stored));
    let mut environment = Environment::read(&chip, layout).unwrap();
    environment.set(TRIAL, Some("b"));
    if environment.save(&chip).is_ok() {
        assert_eq!(Environment::read(&chip, layout).unwrap().get(TRIAL), Some("b"));
    }
}

struct Chip(Mutex<Vec<u8>>);

impl Flash for Chip {
    fn size(&self) -> u64 {
        self.0.lock().unwrap().len() as u64
    }

    fn erase_block(&self) -> u32 {
        1
    }

    fn read(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        bytes.copy_from_slice(&self.0.lock().unwrap()[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn erase(&self, offset: u64, length: u32) -> io::Result<()> {
        self.write(offset, &vec![0xff; length as usize])
    }

    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.0.lock().unwrap()[offset as usize..][..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}
