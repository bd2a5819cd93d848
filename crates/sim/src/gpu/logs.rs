//! The files that a simulated device keeps for diagnosis.

use sideband_responder::pldm::Files;
use sideband_wire::pldm::file::FileClass;
use sideband_wire::pldm::pdr::{Body, FileDescriptor};
use sideband_wire::pldm::vocabulary::EntityType;

use super::design;
use crate::Random;

const BOOT_LOG: u16 = 1;
const CRASH_DUMP: u16 = 2;
const MAX_SIZE: u32 = 64 * 1024;
const CRASH_DUMP_SIZE: usize = 6000;

pub(super) fn records() -> [Body; 2] {
    let files =
        [(BOOT_LOG, "boot.log", FileClass::BOOT_LOG), (CRASH_DUMP, "crash.bin", FileClass::CRASH_DUMP)];
    files.map(|(file_identifier, name, class)| {
        Body::FileDescriptor(FileDescriptor {
            terminus_handle: 0,
            file_identifier,
            entity: design::entity(EntityType::FILE, file_identifier, design::IN_CARD),
            directory_identifier: 0,
            classification: class.0,
            oem_classification: None,
            capabilities: 0,
            version: u32::MAX,
            maximum_size: MAX_SIZE,
            max_open_count: 8,
            name: name.into(),
        })
    })
}

/// The crash dump is empty until there is an error.
pub(super) fn at_boot(model: &str, serial: &str, version: &str, sensors: usize) -> Files {
    let log = format!("{model} {serial}\nstarted firmware {version}\nwatching {sensors} sensors\n");
    let mut files = Files::default();
    files.contents.extend([(BOOT_LOG, log.into_bytes()), (CRASH_DUMP, Vec::new())]);
    files
}

/// Noise, in place of a vendor's own format.
pub(super) fn crash(files: &mut Files) {
    let mut random = Random::new(0);
    files.contents.insert(CRASH_DUMP, (0..CRASH_DUMP_SIZE).map(|_| random.number() as u8).collect());
}
