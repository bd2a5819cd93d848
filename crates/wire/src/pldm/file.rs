//! Type 7: opening and closing a device's files (DSP0242 1.0). They are read with type 0's MultipartReceive.

use super::PldmType;
use crate::command::{Protocol, commands};
use crate::{codes, layout};

commands! {
    Protocol::Pldm(PldmType::FILE);
    0x01 "DfOpen" Open => Opened,
    0x02 "DfClose" Close => (),
    0x03 "DfHeartbeat" Heartbeat => HeartbeatInterval,
    0x10 "DfProperties" GetProperty => Property,
}

codes! {
    pub struct FileClass(u8) {
        OEM = 0 "OEM", BOOT_LOG = 1 "boot log", DIAGNOSTIC_LOG = 4 "diagnostic log", CRASH_DUMP = 5 "crash dump",
        SECURITY_LOG = 6 "security log", FRU = 7 "FRU data", TELEMETRY = 8 "telemetry file",
        TELEMETRY_LOG = 9 "telemetry log", DIRECTORY = 0xff "directory",
    }
}

layout! {
    /// Attributes of 0 open it for reading, shared.
    pub struct Open { pub file_identifier: u16, pub attributes: u16 }
    pub struct Opened { pub file_descriptor: u16 }
    pub struct Close { pub file_descriptor: u16, pub options: u16 }
    pub struct Heartbeat { pub file_descriptor: u16, pub requester_max_interval: u32 }
    pub struct HeartbeatInterval { pub responder_max_interval: u32 }
    pub struct GetProperty { pub property: u32 }
    pub struct Property { pub value: u32 }
}
