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
    Silent "silent" Lasting "answers nothing; on a bridge, nothing behind it answers either",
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
    Stall "stall" Lasting "stands still, if it is a fan",
    Pressed "pressed" Lasting "is held down, if it is a button or a switch",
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
