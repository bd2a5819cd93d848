//! What can be made to go wrong.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// What injecting or clearing a fault does, beside the fault itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Lasts until it is cleared.
    Lasting,
    /// The same, and it is part of the device's firmware or identity, so the device restarts.
    Restarting,
    /// Happens once.
    Momentary,
}

macro_rules! faults {
    ($($variant:ident $name:literal $kind:ident $help:literal,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(try_from = "String", into = "&str")]
        pub enum Fault { $($variant),* }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn help(self) -> &'static str {
                match self { $(Self::$variant => $help),* }
            }

            pub(crate) fn kind(self) -> Kind {
                match self { $(Self::$variant => Kind::$kind),* }
            }
        }
    };
}

faults! {
    Silent "silent" Lasting "answers nothing, and passes nothing on",
    Removed "removed" Restarting "is pulled out, with its FRU",
    Reset "reset" Momentary "restarts once; a bridge too",
    SlowBoot "slow-boot" Restarting "has a readable FRU 20 s before its firmware answers",
    Slow "slow" Lasting "takes 80 ms to answer",
    Late "late" Lasting "answers after 1.2 s, when the BMC has given up",
    Lossy "lossy" Lasting "loses one message in fifty, each way",
    WrongPec "wrong-pec" Lasting "damages one frame in fifty",
    EidClash "eid-clash" Restarting "starts with EID 8",
    FixedEid "fixed-eid" Restarting "has an EID that cannot be changed",
    ZeroUuid "zero-uuid" Restarting "has a UUID of zeros",
    MarkupName "markup-name" Restarting "has a FRU whose model is a script tag, which a client must show as text",
    SwappedCard "swapped-card" Restarting "is exchanged for one with another serial number",
    FruSilent "fru-silent" Lasting "has a FRU EEPROM that does not answer",
    EndlessTransfer "endless-transfer" Restarting "has a PDR repository and a FRU table that never end",
    MalformedPdr "malformed-pdr" Restarting "has one record cut short, one with spare bytes and one with handle 0",
    NonsenseLimits "nonsense-limits" Restarting "has sensors whose limits contradict each other",
    ExtraSensor "extra-sensor" Lasting "gains a sensor, and announces the change",
    FailedSensor "failed-sensor" Lasting "has an inlet sensor that has failed",
    Overheat "overheat" Lasting "heats past its critical thresholds",
    FullLoad "full-load" Lasting "works as hard as it can",
    Idle "idle" Lasting "has no work",
    Stall "stall" Lasting "stands still, as a fan can",
    Pressed "pressed" Lasting "is held down, as a button or a switch can be",
    LinkDown "link-down" Lasting "has one link down",
    StuckCap "stuck-cap" Lasting "accepts a power cap and never applies it",
    GpuError "gpu-error" Momentary "sends a vendor error event",
    Cper "cper" Momentary "sends an error record that has to be polled for in parts",
    StalledUpdate "stalled-update" Lasting "stops asking for data in an update",
    OverreachingUpdate "overreaching-update" Lasting "asks for bytes beyond the image in an update",
    WholeSetOnly "whole-set-only" Lasting "activates no component unless all that were announced have arrived",
    WornFlash "worn-flash" Restarting "cannot write new firmware",
    RollsBack "rolls-back" Restarting "falls back to its old firmware at activation",
    BadSignature "bad-signature" Restarting "signs wrongly",
    ReplayedSignature "replayed-signature" Restarting "answers with a signature that it made for another nonce",
    ChangedMeasurement "changed-measurement" Restarting "runs firmware that differs from the reference values",
    ExpiredCertificate "expired-certificate" Restarting "has a certificate that has expired",
    UntrustedCertificate "untrusted-certificate" Restarting "has a certificate from a false root with its vendor's name",
    UnknownVendor "unknown-vendor" Restarting "has a certificate from a vendor for whom no root is trusted",
    NotReady "not-ready" Restarting "answers \"not ready\" before each signature",
    Flood "flood" Lasting "fills the bus with requests of its own, and answers nothing",
    Garbage "garbage" Lasting "cuts, pads and scrambles its answers",
    FruNeedsPower "fru-needs-power" Lasting "has a FRU that cannot be read without main power",
    FruBadChecksum "fru-bad-checksum" Lasting "has a FRU area with a wrong checksum",
    FruNoBoard "fru-no-board" Lasting "has a FRU without a board area",
    FruNoSerial "fru-no-serial" Lasting "has a FRU whose product serial number is N/A",
    FruNoPointer "fru-no-pointer" Lasting "has a FRU without DSP0220 data",
    FruBadFile "fru-bad-file" Lasting "has a DSP0220 file that does not match its CRC",
    NoPldmFru "no-pldm-fru" Lasting "does not list PLDM type 4",
    OldMctp "old-mctp" Lasting "reports MCTP 1.2.0",
    EarlyMctp "early-mctp" Lasting "reports MCTP 1.3.1",
    StaysDown "stays-down" Lasting "does not come back when main power does",
    PcieEnumeration "pcie-enumeration" Momentary "is enumerated by its host",
    DeafInEnumeration "deaf-in-enumeration" Lasting "answers nothing for a second when it is enumerated",
    NoVersionCommand "no-version-command" Lasting "lacks Get MCTP Version Support",
    NoVendorList "no-vendor-list" Lasting "lacks Get Vendor Defined Message Support",
    IgnoresUnknown "ignores-unknown" Lasting "does not answer a control command that it lacks",
    LaxLengths "lax-lengths" Lasting "reports success for a request of the wrong length",
    OldSpdm "old-spdm" Lasting "offers SPDM 1.1 alone",
    SpdmAnyOrder "spdm-any-order" Lasting "gives no error for an SPDM request out of order",
    OldPldm "old-pldm" Lasting "reports 1.0.0 for each PLDM type",
    NoController "no-controller" Restarting "leaves its management controller out of the card",
    WrongContainer "wrong-container" Restarting "has associations whose parts name another container",
    OrphanSensor "orphan-sensor" Restarting "has a sensor on an entity that does not exist",
    NoHealth "no-health" Restarting "has no health sensor on its accelerator",
    SimpleHealth "simple-health" Restarting "has no composite health sensor",
    NoPowerCap "no-power-cap" Restarting "has no power cap on the card",
    MisplacedReset "misplaced-reset" Restarting "has its reset effecters on the card",
    IgnoresReset "ignores-reset" Lasting "accepts a reset, or one to defaults, and does nothing",
    UpdateAnyOrder "update-any-order" Lasting "accepts update commands while it is idle",
    BadFileCrc "bad-file-crc" Lasting "sends parts of files with a wrong CRC",
    GenericVendorErrors "generic-vendor-errors" Lasting "gives the generic error for every bad vendor request",
    NoEventRetry "no-event-retry" Restarting "asks for vendor events to be acknowledged, and never repeats one",
    SlowVendor "slow-vendor" Lasting "takes 150 ms to answer a vendor message",
}

impl FromStr for Fault {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wanted = text.trim().to_ascii_lowercase().replace('_', "-");
        Self::ALL.iter().copied().find(|fault| fault.name() == wanted).ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|fault| fault.name()).collect();
            format!("there is no fault {text:?}. The faults are: {}", names.join(", "))
        })
    }
}

impl TryFrom<String> for Fault {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Fault> for &str {
    fn from(fault: Fault) -> Self {
        fault.name()
    }
}
